"""Once an hour, a short list of the strangers that tried a few ports. docs/reference/events.md describes it."""

import json
from collections.abc import Callable, Iterator

import numpy as np

from roadwatch.base.addresses import may_be_from_outside
from roadwatch.decode.packet import KIND_IP, SECOND, to_ip
from roadwatch.events import Sighting, Sightings
from roadwatch.incidents.protocols import service_name
from roadwatch.incidents.source import Batch
from roadwatch.meter.batch import SUBJECT, Subject

PERIOD = 3600 * SECOND
MAX_BYTES = 1200  # of the items as JSON. With the rest, 24 a day stay within a metered link's allowance.
MAX_SERVICES = 4  # in one item
_BLANK = Subject(*np.zeros(1, SUBJECT).tolist()[0])._replace(kind=KIND_IP)


class Digests:
    def __init__(
        self, report: Callable[[Sightings, int], object], is_excused: Callable[[Subject, str], bool], now: int
    ) -> None:
        """`report` is given the monotonic time too. `is_excused` tells what is declared, or is the caller's own."""
        from roadwatch.sightings.strangers import Strangers  # only a unit with a hub pays for its memory

        self._report = report
        self._is_excused = is_excused
        self._strangers = Strangers()
        self._due = now + PERIOD

    def observe(self, batch: Batch) -> None:
        rows = batch.rows.subjects
        while len(rows):  # in a replay, one batch may span many periods
            self.advance(int(rows["time"][0]))
            count = max(1, int(np.searchsorted(rows["time"], self._due)))
            self._strangers.observe(rows[:count])
            for row in batch.reported:
                self._strangers.note_reported(row.src, row.tenant)
            rows = rows[count:]

    def advance(self, now: int) -> None:
        if now >= self._due:
            self._end_period(self._due)
            self._due += (now - self._due) // PERIOD * PERIOD + PERIOD

    def finish(self, now: int) -> None:
        self.advance(now)
        self._end_period(now)

    def _end_period(self, now: int) -> None:
        digest, size = Sightings(items=[], left_out=0), 0
        for sighting in self._sightings(now):
            size += len(json.dumps(sighting)) + 2
            if size <= MAX_BYTES:
                digest["items"].append(sighting)
            else:
                digest["left_out"] += 1
        if digest["items"]:
            self._report(digest, now)

    def _sightings(self, now: int) -> Iterator[Sighting]:
        for source, tenant, time, (target, proto, port), failed in self._strangers.end_period():
            if not may_be_from_outside(to_ip(source), to_ip(target)):
                continue
            row = _BLANK._replace(
                time=time, last=time, src=source, dst=target, proto=proto, dst_port=port, tenant=tenant
            )
            if not self._is_excused(row, "Port Scan"):
                yield Sighting(
                    src_ip=str(to_ip(source)),
                    dest_ip=str(to_ip(target)),
                    services=[service_name(*one) for one in sorted(set(failed))[:MAX_SERVICES]],
                    seconds_ago=max(0, now - time) // SECOND,
                )

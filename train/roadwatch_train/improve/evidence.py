"""Learns from evidence files. Each holds one incident's packets, without the traffic that was around them.

Rows also describe that traffic. So incidents of one network that overlap in time are played together too, both as they
are and amid other hosts, or the bundle would learn to excuse them only on an otherwise empty link.
"""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

import numpy as np

from roadwatch.decode.packet import PACKET
from roadwatch.evidence.pcapng import ABOUT
from roadwatch.models.manifest import BENIGN
from roadwatch_export.stored.hashes import sha256_of
from roadwatch_train.data.captures.examples import meter_rows
from roadwatch_train.data.captures.labels import Attack, Capture
from roadwatch_train.data.captures.traffic import Traffic, read_packets
from roadwatch_train.evaluate.matching import Outcome
from roadwatch_train.evaluate.replays import loaded
from roadwatch_train.improve.rows import SUSPECT_ROWS, Lesson, Sieve, is_near_miss
from roadwatch_train.improve.simulated import amid, simulated_backgrounds
from roadwatch_train.workers.cache import Cache, pack_arrays, unpack_arrays
from roadwatch_train.workers.files import local_copy

MARK = ABOUT.partition(":")[0].encode()
MARK_WITHIN = 128  # bytes
MOST_TOGETHER, MOST_NAMED = 64, 5

log = logging.getLogger("roadwatch")


def is_false_incident(capture: Capture) -> bool:
    with capture.path.open("rb") as file:
        return not capture.attacks and MARK in file.read(MARK_WITHIN)


def warn_of_silent(outcomes: Sequence[Outcome]) -> None:
    silent = [one.capture.name for one in outcomes if not one.unmatched and is_false_incident(one.capture)]
    if silent:
        log.warning(
            "%d of the evidence files raise no incident by themselves, so those incidents may come back: %s. Evidence "
            "holds too few packets of a flood; add a full capture of such traffic, or declare it as expected",
            len(silent),
            ", ".join(silent[:MOST_NAMED] + ["and more"] * (len(silent) > MOST_NAMED)),
        )


def joint_lessons(content: bytes, captures: Sequence[Capture], executor: Executor, cache: Cache) -> list[Lesson]:
    groups = list(overlapping(list(filter(is_false_incident, captures))))
    keys = [("joint lesson", loaded(content).id, list(map(sha256_of, group))) for group in groups]
    done = cache.map(executor, partial(_joint_lesson, content), groups, keys, "Joining")
    return [Lesson(*unpack_arrays(packed)) for packed in done]


def overlapping(captures: Sequence[Capture]) -> Iterator[list[Path]]:
    times = ((capture, read_packets(capture.path)["time"]) for capture in captures)
    spans = sorted((one.network, int(at.min()), int(at.max()), one.path) for one, at in times if len(at))
    group: list[Path] = []
    until = "", 0  # the group's network, and its end
    for network, first, last, path in spans:
        if group and ((network, first) > until or len(group) == MOST_TOGETHER):
            yield group
            group = []
        group.append(path)
        until = max(until, (network, last))
    if group:
        yield group


def _joint_lesson(content: bytes, paths: list[Path]) -> bytes:
    bundle, random = loaded(content), np.random.default_rng(0)
    packets = np.concatenate([read_packets(local_copy(path)) for path in paths], dtype=PACKET)
    packets = packets[np.sort(np.unique(packets, return_index=True)[1])]  # one can be in several incidents
    # `amid` places a background about an attack, so it is given one of no hosts.
    together = Traffic(packets[np.argsort(packets["time"], kind="stable")], (Attack(BENIGN),), frozenset())
    suspects = Sieve(SUSPECT_ROWS, random)
    for traffic in (together, *(amid(together, [background], random) for background in simulated_backgrounds())):
        values = meter_rows(traffic.packets, bundle.manifest.rules).values
        values = values[is_near_miss(bundle, values)]
        suspects.add(values, np.zeros(len(values)))
    values, times = suspects.kept()
    return pack_arrays(Lesson(values, np.full(len(times), BENIGN), times))

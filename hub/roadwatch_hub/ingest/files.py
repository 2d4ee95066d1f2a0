"""Takes in EVE files, as they come off a unit: rotated, gzipped, cut short, or shared with Suricata."""

import codecs
import json
import logging
import sys
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from io import FileIO
from itertools import islice
from pathlib import Path
from typing import Any

from sqlalchemy import func, select

from roadwatch import wire
from roadwatch.capture.files.stream import DamageError, Stream
from roadwatch.errors import InputError
from roadwatch.outputs.text.summary import counted
from roadwatch_hub.accounts import audit
from roadwatch_hub.hub import Hub, Message
from roadwatch_hub.ingest.intake import BATCH, Intake
from roadwatch_hub.ingest.states import notice_silence
from roadwatch_hub.store.database import counter_values
from roadwatch_hub.store.tables import units

STANDARD_INPUT = Path("-")
LONGEST_LINE = 4 * wire.MAX_MESSAGE_BYTES  # that is read whole
# The other kinds mean something only at the moment when they come over MQTT.
EVENT_TYPES = ("alert", "stats", "inventory", "sightings")

log = logging.getLogger(__name__)


@dataclass
class Tally:
    taken: Counter[str] = field(default_factory=Counter)  # by event type, whether new or not
    units: set[str] = field(default_factory=set)
    foreign: int = 0  # other programs' events
    bad: int = 0
    new_alerts: int = 0
    new_units: int = 0


def eve_files(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the JSON files under it. The oldest come first, so that units' history is built in order."""
    files = []
    for path in paths:
        if path.is_dir():
            found = [one for one in sorted(path.rglob("*.json*")) if one.is_file() and not one.name.startswith(".")]
            if not found:
                raise InputError(f"{path}: holds no file named like eve.json")
            files += found
        elif path == STANDARD_INPUT or path.exists():
            files.append(path)
        else:
            raise InputError(f"{path}: no such file")
    return sorted(files, key=_first_time)


def import_files(hub: Hub, files: Sequence[Path]) -> Tally:
    tally, intake, before = Tally(), Intake(hub), _totals(hub)
    for path in files:
        _import_file(hub, intake, path, tally)
    if not tally.taken.total() and tally.foreign + tally.bad:
        raise InputError("found no event of roadwatch's; it takes EVE JSON, with one event on each line")
    tally.new_alerts, tally.new_units = (now - then for now, then in zip(_totals(hub), before, strict=True))
    if tally.new_alerts or tally.new_units:
        with hub.write() as db:
            detail = f"{tally.new_alerts:,} new alerts, {tally.new_units:,} new units"
            audit.record(hub, db, audit.COMMAND_LINE, "import", f"{len(files):,} files", detail)
    notice_silence(hub, tally.units)  # of the others, only the running hub knows what it could have heard
    return tally


def _import_file(hub: Hub, intake: Intake, path: Path, tally: Tally) -> None:
    batch: dict[int, Message] = {}  # by line
    bad_before, first_fault = tally.bad, None

    def skip(line: int, reason: str) -> None:
        nonlocal first_fault
        tally.bad += 1
        first_fault = min(first_fault or (line, reason), (line, reason))

    def store() -> None:
        reasons = {id(one.message): one.reason for one in intake.take(list(batch.values()))}
        for line, message in batch.items():
            if id(message) in reasons:
                skip(line, reasons[id(message)])
            else:
                tally.taken[message.event_type] += 1
                tally.units.add(message.unit)
        batch.clear()

    try:
        for number, line in _lines(path):
            if (event := _event_of(line)) is None:
                skip(number, "not a whole JSON object")
            elif not _is_ours(event) or event["event_type"] not in hub.handlers:
                tally.foreign += 1
            elif not isinstance(event.get("host"), str):
                skip(number, "it names no host")
            else:
                batch[number] = Message(event["host"], event["event_type"], line, hub.now(), "file")
            if len(batch) == BATCH:
                store()
    except DamageError as error:
        log.warning("%s: %s; what came before that was read", path, error)
    store()
    if first_fault:
        skipped = counted(tally.bad - bad_before, "line")
        log.warning("%s: skipped %s; the first is line %d: %s", path, skipped, *first_fault)


def _lines(path: Path) -> Generator[tuple[int, bytes], None, None]:
    """Numbered, and without the blank ones. A power cut may leave NULs, syslog puts a header before the JSON, and
    an array has a comma after it."""
    for number, line in enumerate(_raw_lines(path), 1):
        if line := line.rpartition(b"\0")[2].strip() or line.strip(b"\0").strip():
            yield number, line[max(0, line.find(b"{")) :].removesuffix(b",")


def _raw_lines(path: Path) -> Iterator[bytes]:
    with FileIO(sys.stdin.fileno(), closefd=False) if path == STANDARD_INPUT else FileIO(path) as file:
        stream, buffer, rest = Stream(file, lambda _: None), memoryview(bytearray(1 << 18)), b""
        stream.unzip_if_gzip()
        if stream.peek(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):  # as Windows PowerShell writes
            raise InputError(f"{path}: is UTF-16 text; save it as UTF-8")
        while count := stream.readinto(buffer):
            *lines, rest = (rest[:LONGEST_LINE] + buffer[:count]).split(b"\n")
            yield from lines
        yield rest


def _event_of(line: bytes) -> dict[str, Any] | None:
    try:
        event = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return event if isinstance(event, dict) else None


def _is_ours(event: dict[str, Any]) -> bool:
    """Suricata writes `alert` and `stats` events too."""
    match event:
        case {"event_type": "alert"}:
            return "roadwatch" in event
        case {"event_type": "stats", "stats": dict(stats)}:
            return not stats.keys().isdisjoint(("blindness", "health", "rows"))
    return event.get("event_type") in EVENT_TYPES


def _first_time(path: Path) -> str:
    """Of the file's first heartbeat. A pipe cannot be read twice, and comes first."""
    if path != STANDARD_INPUT and path.is_file():
        with suppress(DamageError), closing(_lines(path)) as lines:
            for _, line in islice(lines, 1000):
                if (event := _event_of(line)) and _is_ours(event) and event["event_type"] == "stats":
                    return str(event.get("timestamp", ""))
    return ""


def _totals(hub: Hub) -> tuple[int, int]:
    with hub.read() as db:
        return counter_values(db).get("events", 0), db.execute(select(func.count()).select_from(units)).scalar_one()

"""Reads samples and captures into one record for each unit."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from roadwatch.capture.files.reader import STDIN, read_frames
from roadwatch.decode.packet import Packets
from roadwatch.detector import Detector
from roadwatch.errors import InputError
from roadwatch.incidents.tracking.incident import MINUTE
from roadwatch.meter.batch import Values
from roadwatch.meter.decode import Decoder
from roadwatch.meter.features import DEFINITION_VERSION, FEATURE_NAMES
from roadwatch.meter.settings import FlowRules
from roadwatch.models.bundle import Bundle
from roadwatch.models.row_kinds import KIND_FLAGS
from roadwatch.outputs.text.summary import counted
from roadwatch.site.ranges.method import LONGEST_WATCHED
from roadwatch.site.sample_file import SUFFIX, read_chunk
from roadwatch.site.sampler import SampleChunk

TICK = 10 * MINUTE  # the meter's clock skips a silence much longer than this
LONGEST_SEAM = 10 * MINUTE  # between the files of one unbroken capture
OVERLAP = MINUTE

log = logging.getLogger("roadwatch")


class Record(NamedTuple):
    """The sampled rows of one unit, over the minutes for which it was watched."""

    length: int
    minutes: NDArray[np.int64]
    values: Values  # in this meter's columns, with NaN for a feature that the unit did not measure

    def part(self, start: float, end: float) -> "Record":
        """Between two shares of its length."""
        first, stop = round(start * self.length), round(end * self.length)
        inside = (first <= self.minutes) & (self.minutes < stop)
        return Record(stop - first, self.minutes[inside] - first, self.values[inside])


Player = Callable[[list[list[Path]]], Iterable[Record]]


def joined(parts: Sequence[Record | SampleChunk]) -> Record:
    """One after another."""
    starts = np.cumsum([0, *(part.length for part in parts)])
    minutes = np.concatenate([part.minutes + start for part, start in zip(parts, starts, strict=False)])
    values = [part.values if isinstance(part, Record) else _in_our_columns(part) for part in parts]
    return Record(int(starts[-1]), minutes, np.concatenate(values))


def _in_our_columns(chunk: SampleChunk) -> Values:
    columns = dict(zip(chunk.definition["features"], chunk.values.T, strict=True))
    lacking = np.full(len(chunk.values), np.nan, np.float32)
    return np.stack([columns.get(name, lacking) for name in FEATURE_NAMES], axis=1)


def _is_usable(chunk: SampleChunk, rules: FlowRules) -> bool:
    """Its features may be other ones, if they mean the same and tell the kinds of row apart."""
    definition = chunk.definition
    its_rules = asdict(FlowRules()) | definition["rules"]  # a later rule has its default, as in a bundle
    its_rules["link_rows"] = rules.link_rows  # a baseline does not judge those rows
    means_the_same = definition.get("feature_version") == DEFINITION_VERSION and its_rules == asdict(rules)
    return means_the_same and set(KIND_FLAGS) <= set(definition["features"])


def data_files(paths: Iterable[Path]) -> set[Path]:
    return {file for path in paths for file in _files(path)}


class Records:
    """The files in one folder are one unit's, unless they are captures that overlap.

    Captures are played once. Samples are read again each time round.
    """

    def __init__(self, data: set[Path], bundle: Bundle, settings: dict[str, Any], play: Player | None = None) -> None:
        """`settings` are a Detector's. `play` gives the `captured_records` of each folder's files, from elsewhere."""
        self._warned_of: set[Path] = set()
        self._rules = bundle.manifest.rules
        self._samples: dict[Path, list[Path]] = defaultdict(list)
        captures: dict[Path, list[Path]] = defaultdict(list)
        for file in sorted(data):
            (self._samples if file.suffix == SUFFIX else captures)[file.parent].append(file)
        here = (record for files in captures.values() for record in captured_records(files, bundle, settings))
        self._captured = list(play(list(captures.values())) if play else here)

    def __iter__(self) -> Iterator[Record]:
        yield from self._captured
        for folder, files in self._samples.items():
            chunks = [chunk for chunk in map(read_chunk, files) if _is_usable(chunk, self._rules)]
            if len(chunks) < len(files) and folder not in self._warned_of:
                self._warned_of.add(folder)
                log.warning(
                    "%s: left out %d of %d files, whose features are another version's or another bundle's",
                    *(folder, len(files) - len(chunks), len(files)),
                )
            if chunks:
                yield joined(chunks)


def _files(path: Path) -> list[Path]:
    if str(path) == STDIN or (path.exists() and not (path.is_file() or path.is_dir())):
        raise InputError(f"{path}: a capture is read twice, so it must be a file")
    if not path.is_dir():
        return [path.resolve()]
    patterns = f"*{SUFFIX}", "*.pcap*", "*.cap"
    found = (file for pattern in patterns for file in path.rglob(pattern))
    files = [file.resolve() for file in found if not (file.name.startswith(".") or file.is_dir())]
    if not files:
        raise InputError(f"{path}: holds no sample ({patterns[0]}) and no capture ({', '.join(patterns[1:])})")
    return files


class Unit:
    """Plays a unit's captures as its agent would have seen them, restarting it where they break off."""

    def __init__(self, bundle: Bundle, settings: dict[str, Any]) -> None:
        self.chunks: list[SampleChunk] = []
        self.incidents = 0
        self.last = 0  # packet time
        self._bundle, self._settings = bundle, settings
        self._detector: Detector | None = None

    def play(self, batches: Iterable[Packets]) -> None:
        """One capture."""
        longest = LONGEST_SEAM
        for packets in batches:
            for run in np.split(packets, np.flatnonzero(np.diff(packets["time"]) > TICK) + 1):
                self._wait_until(int(run["time"][0]), longest).feed_packets(run)
                self.last, longest = int(run["time"][-1]), LONGEST_WATCHED * MINUTE

    def _wait_until(self, stamp: int, longest: int) -> Detector:
        if stamp - self.last > longest:
            self.stop()
        if self._detector is None:
            self._detector, self.last = Detector(self._bundle, **self._settings), stamp
            self._detector.sample_into(self.chunks.append)
        for tick in range(self.last + TICK, stamp, TICK):
            self._detector.advance(tick)
        return self._detector

    def stop(self) -> None:
        if self._detector:
            self._detector.finish()
            self.incidents += self._detector.counters()["incidents"]["total"]
            self._detector = None


def captured_records(files: list[Path], bundle: Bundle, settings: dict[str, Any]) -> list[Record]:
    general = replace(bundle, manifest=replace(bundle.manifest, baseline=None))
    return [joined(chunks) for chunks in _captured_chunks(files, general, settings) if chunks]


def _captured_chunks(files: list[Path], bundle: Bundle, settings: dict[str, Any]) -> Iterator[list[SampleChunk]]:
    firsts = ((next(_packets(file), None), file) for file in files)
    waiting = sorted(((int(one["time"][0]), file) for one, file in firsts if one is not None), key=itemgetter(0))
    while waiting:
        unit, name, overlapping = Unit(bundle, settings), waiting[0][1], []
        for first, file in waiting:
            if first < unit.last - OVERLAP:
                overlapping.append((first, file))
            else:
                unit.play(_packets(file, progress=True))
        unit.stop()
        if unit.incidents:
            log.warning(
                "%s: recognised attacks are left out; `replay` shows its %s", name, counted(unit.incidents, "incident")
            )
        yield unit.chunks
        waiting = overlapping


def _packets(file: Path, *, progress: bool = False) -> Iterator[Packets]:
    return map(Decoder().decode, read_frames([file], progress=progress))

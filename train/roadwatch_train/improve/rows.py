"""The labelled rows to learn from: the user's, and simulated ones that remind the bundle of what it knew."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from roadwatch.decode.packet import PACKET, SECOND, Packets
from roadwatch.meter.batch import Rows, Values
from roadwatch.meter.dialects import create_meter
from roadwatch.meter.features import FEATURE_NAMES
from roadwatch.meter.settings import FlowRules, MeterLimits
from roadwatch.models.bundle import Bundle
from roadwatch.models.manifest import BENIGN
from roadwatch_export.stored.hashes import sha256_of
from roadwatch_train.data.captures.examples import meter_rows, thin
from roadwatch_train.data.captures.labelling import label_rows
from roadwatch_train.data.captures.labels import Capture
from roadwatch_train.data.captures.traffic import Traffic, load_traffic, lossy, one_way, packet_batches, retimed
from roadwatch_train.evaluate.replays import loaded
from roadwatch_train.improve.simulated import Draw, amid, simulated_backgrounds
from roadwatch_train.workers.cache import Cache, pack_arrays, unpack_arrays
from roadwatch_train.workers.files import local_copy

NEAR_MISS = 0.1  # an ordinary row with this chance of an attack is worth learning from
SUSPECT_ROWS, OTHER_ROWS = 600, 200  # kept of an ordinary capture
SIMULATED_ORDINARY_ROWS = 40  # kept of a simulated one, beside those that are near misses
SIFT_AT = 20_000  # rows; a long capture's are thinned as they come
BACKGROUND_PACKETS = 10_000
PACES = 0.5, 2  # at which an ordinary capture with near misses is also played
OVERLAYS = 4  # of each of the user's attacks


class Lesson(NamedTuple):
    """The rows kept from one capture."""

    values: Values
    labels: NDArray[np.str_]
    times: NDArray[np.float64]  # epoch seconds; only an ordinary capture's mean anything
    background: Packets  # an ordinary capture's first packets, to lay simulated attacks over


def own_lessons(
    content: bytes, captures: Sequence[Capture], seed: int, executor: Executor, cache: Cache
) -> list[Lesson]:
    keys = [("lesson", loaded(content).id, seed, sha256_of(one.path), one.name, one.attacks) for one in captures]
    done = cache.map(executor, partial(_own_lesson, content, seed), captures, keys, "Metering")
    return [Lesson(*unpack_arrays(packed)) for packed in done]


def simulated_lessons(
    content: bytes, draws: Sequence[Draw], backgrounds: Sequence[Packets], executor: Executor, cache: Cache
) -> list[Lesson]:
    """Attacks are also laid over the user's traffic, so that no correction can learn to trust that network as such."""
    digest = hashlib.sha256(pack_arrays(backgrounds)).hexdigest()
    keys = [("simulated lesson", loaded(content).id, draw, digest if draw.is_attack else None) for draw in draws]
    done = cache.map(executor, partial(_simulated_lesson, content, backgrounds), draws, keys, "Simulating")
    return [Lesson(*unpack_arrays(packed)) for packed in done]


def _own_lesson(content: bytes, seed: int, capture: Capture) -> bytes:
    bundle, random = loaded(content), np.random.default_rng([seed, zlib.crc32(capture.name.encode())])
    if not capture.attacks:
        return pack_arrays(_ordinary_lesson(bundle, capture, random))
    traffic = load_traffic(capture)
    forms = _forms(traffic, simulated_backgrounds(), OVERLAYS, random) if len(traffic.packets) else ()
    return pack_arrays(_lesson_of(forms, bundle.manifest.rules, random))


def _simulated_lesson(content: bytes, backgrounds: Sequence[Packets], draw: Draw) -> bytes:
    bundle, random = loaded(content), np.random.default_rng([draw.seed, zlib.crc32(draw.scene.encode())])
    _, traffic = draw.made()
    forms = _forms(traffic, backgrounds or simulated_backgrounds(), 1, random) if draw.is_attack else [traffic]
    lesson = _lesson_of(forms, bundle.manifest.rules, random)
    is_easy = (lesson.labels == BENIGN) & ~_is_near_miss(bundle, lesson.values)
    kept = ~is_easy | (random.random(len(is_easy)) * is_easy.sum() < SIMULATED_ORDINARY_ROWS)
    return pack_arrays([lesson.values[kept], lesson.labels[kept], lesson.times[kept], lesson.background])


def _forms(
    traffic: Traffic, backgrounds: Sequence[Packets], overlays: int, random: np.random.Generator
) -> Iterator[Traffic]:
    """Of an attack, so that no accident of one recording is learnt."""

    def paced() -> Traffic:
        return retimed(traffic, scale=2 ** random.uniform(-1, 1))

    yield traffic
    for _ in range(overlays):
        yield one_way(paced(), replies=False) if random.random() < 0.5 else lossy(paced(), random)
        yield amid(paced(), backgrounds, random)


def _lesson_of(forms: Iterable[Traffic], rules: FlowRules, random: np.random.Generator) -> Lesson:
    values, labels = [np.zeros((0, len(FEATURE_NAMES)), np.float32)], [np.zeros(0, object)]
    for traffic in forms:
        rows = meter_rows(traffic.packets, rules)
        kept = thin(rows.values, names := label_rows(rows, traffic), random)
        values.append(rows.values[kept])
        labels.append(names[kept])
    every = np.concatenate(labels).astype(str)
    return Lesson(np.concatenate(values), every, np.zeros(len(every)), np.zeros(0, PACKET))


def _is_near_miss(bundle: Bundle, values: Values) -> NDArray[np.bool_]:
    near = bundle.prefilter(values)[:, 0] >= bundle.manifest.thresholds.prefilter
    near[near] = bundle.classifier(values[near])[:, 0] <= 1 - NEAR_MISS
    return near


class _Sieve:
    """Keeps a varied few of any number of ordinary rows, in bounded memory."""

    def __init__(self, most: int, random: np.random.Generator) -> None:
        self._most, self._random = most, random
        self._values, self._times = [np.zeros((0, len(FEATURE_NAMES)), np.float32)], [np.zeros(0)]
        self.seen = self._waiting = 0

    def add(self, values: Values, times: NDArray[np.float64]) -> None:
        self._values.append(values)
        self._times.append(times)
        self.seen, self._waiting = self.seen + len(times), self._waiting + len(times)
        if self._waiting > SIFT_AT:
            self.kept()

    def kept(self) -> tuple[Values, NDArray[np.float64]]:
        values, times = np.concatenate(self._values), np.concatenate(self._times)
        chosen = thin(values, np.full(len(times), BENIGN, object), self._random, self._most)
        self._values, self._times, self._waiting = [values[chosen]], [times[chosen]], 0
        return self._values[0], self._times[0]


def _ordinary_lesson(bundle: Bundle, capture: Capture, random: np.random.Generator) -> Lesson:
    """It is read as a stream, since ordinary captures may be days long."""
    suspects, others = _Sieve(SUSPECT_ROWS, random), _Sieve(OTHER_ROWS, random)
    background = np.zeros(0, PACKET)
    for pace in (1, *PACES):
        origin: Any = None

        def sift(rows: Rows, pace: float = pace) -> None:
            stamps = rows.subjects["time"] - rows.subjects["offset"]
            times, near = (origin + (stamps - origin) / pace) / SECOND, _is_near_miss(bundle, rows.values)  # noqa: B023
            suspects.add(rows.values[near], times[near])
            if pace == 1:
                others.add(rows.values[~near], times[~near])

        meter = create_meter(bundle.manifest.rules, MeterLimits(), sift)
        for packets in filter(len, packet_batches(local_copy(capture.path))):
            origin = packets["time"][0] if origin is None else origin
            packets["time"] = origin + ((packets["time"] - origin) * pace).astype(np.int64)
            if pace == 1 and len(background) < BACKGROUND_PACKETS:
                background = np.concatenate([background, packets], dtype=PACKET)[:BACKGROUND_PACKETS]
            meter.feed(packets)
        meter.finish()
        if not suspects.seen:
            break
    values, times = map(np.concatenate, zip(suspects.kept(), others.kept(), strict=True))
    return Lesson(values, np.full(len(times), BENIGN), times, background)

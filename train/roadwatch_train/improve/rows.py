"""The labelled rows to learn from: the user's, and simulated ones that remind the bundle of what it knew."""

import hashlib
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roadwatch.decode.packet import SECOND, Packets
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
MOST_EASY_ROWS, SIMULATED_EASY_ROWS = 50_000, 40  # of all the user's captures, and of each simulated one
SIFT_AT = 20_000  # rows; a long capture's are thinned as they come
PACES = 0.5, 2  # at which an ordinary capture with near misses is also played
OVERLAYS = 4  # of each of the user's attacks


class Lesson(NamedTuple):
    """The rows kept from one capture."""

    values: Values
    labels: NDArray[np.str_]
    times: NDArray[np.float64]  # epoch seconds; only an ordinary capture's mean anything

    def where(self, chosen: NDArray[np.bool_]) -> "Lesson":
        return Lesson(self.values[chosen], self.labels[chosen], self.times[chosen])


def own_lessons(
    content: bytes, captures: Sequence[Capture], seed: int, executor: Executor, cache: Cache
) -> list[Lesson]:
    keys = [("lesson", loaded(content).id, seed, sha256_of(one.path), one.name, one.attacks) for one in captures]
    done = cache.map(executor, partial(_own_lesson, content, seed), captures, keys, "Metering")
    lessons, random = (Lesson(*unpack_arrays(packed)) for packed in done), np.random.default_rng(seed)
    return [_with_few_easy(loaded(content), one, MOST_EASY_ROWS / len(captures), random) for one in lessons]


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
    return pack_arrays(_with_few_easy(bundle, lesson, SIMULATED_EASY_ROWS, random))


def _with_few_easy(bundle: Bundle, lesson: Lesson, about: float, random: np.random.Generator) -> Lesson:
    """Ordinary rows that are no near misses only have to stay as they are."""
    is_easy = (lesson.labels == BENIGN) & ~is_near_miss(bundle, lesson.values)
    return lesson.where(~is_easy | (random.random(len(is_easy)) * is_easy.sum() < about))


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
    return Lesson(np.concatenate(values), every, np.zeros(len(every)))


def is_near_miss(bundle: Bundle, values: Values) -> NDArray[np.bool_]:
    near = bundle.prefilter(values)[:, 0] >= bundle.manifest.thresholds.prefilter
    near[near] = bundle.classifier(values[near])[:, 0] <= 1 - NEAR_MISS
    return near


class Sieve:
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
    suspects, others = Sieve(SUSPECT_ROWS, random), Sieve(OTHER_ROWS, random)

    def sift(values: Values, times: NDArray[np.float64]) -> None:
        near = is_near_miss(bundle, values)
        suspects.add(values[near], times[near])
        others.add(values[~near], times[~near])

    for pace in (1, *PACES):
        _stream(capture, bundle.manifest.rules, pace, sift)
        if not suspects.seen:
            break
    kept = suspects.kept(), others.kept()
    values, times = np.concatenate([one[0] for one in kept]), np.concatenate([one[1] for one in kept])
    return Lesson(values, np.full(len(times), BENIGN), times)


def _stream(
    capture: Capture, rules: FlowRules, pace: float, sink: Callable[[Values, NDArray[np.float64]], None]
) -> None:
    """Gives rows with their times in the capture as they come, since it may be days long."""
    origin = 0

    def take(rows: Rows) -> None:
        stamps = rows.subjects["time"] - rows.subjects["offset"]
        sink(rows.values, (origin + (stamps - origin) / pace) / SECOND)

    meter = create_meter(rules, MeterLimits(), take)
    for packets in filter(len, packet_batches(local_copy(capture.path))):
        origin = origin or int(packets["time"][0])
        packets["time"] = origin + ((packets["time"] - origin) * pace).astype(np.int64)
        meter.feed(packets)
    meter.finish()

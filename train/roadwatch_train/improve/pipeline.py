"""From a bundle and the user's captures to a better detector, with the measurements that show it."""

import logging
import zlib
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from roadwatch.errors import CheckError, InputError
from roadwatch.meter.features import FEATURE_NAMES
from roadwatch.models.bundle import load_bundle
from roadwatch.models.manifest import BENIGN
from roadwatch.models.session import columns_of
from roadwatch_export.bundle.improved import unverified_bundle
from roadwatch_export.bundle.ordinary import usual_values
from roadwatch_export.bundle.pack import revised
from roadwatch_export.stored.improved import ImprovedDetector
from roadwatch_export.stored.run import KeptRows
from roadwatch_train.data.balance import sample
from roadwatch_train.data.captures.labels import Capture
from roadwatch_train.detector.crossval import CHECKED_ROWS
from roadwatch_train.evaluate.evaluation import DAY, fingerprint, summarise
from roadwatch_train.evaluate.matching import Outcome
from roadwatch_train.evaluate.replays import evaluate_captures, loaded
from roadwatch_train.improve.evidence import joint_lessons, warn_of_silent
from roadwatch_train.improve.fitting import Effort, Rows, corrected
from roadwatch_train.improve.held_back import HeldBack
from roadwatch_train.improve.known_attacks import check_known_attacks
from roadwatch_train.improve.rows import Lesson, own_lessons, simulated_lessons
from roadwatch_train.improve.simulated import draws, own_backgrounds
from roadwatch_train.workers.cache import Cache

# The first is tried first. The others are for a false-alarm target, and GENTLE for when known attacks would be lost.
EFFORTS = Effort(20, -2), Effort(60, -3), Effort(240, -3, shift=1), Effort(240, -3, shift=2)
GENTLE = Effort(20, -2, is_broad=False), Effort(3, -1, is_broad=False)
ATTACKS_PER_SCENE, ORDINARY_PER_SCENE = 4, 3
SEEDS_APART, FIRST_SEED = 64, 1 << 32  # far from any that a person would give `simulate`
LEAST_CAPTURES = 3  # of a new class

Json = dict[str, Any]

log = logging.getLogger("roadwatch")


@dataclass(frozen=True)
class Request:
    content: bytes  # of the bundle to start from
    name: str
    captures: Sequence[Capture]
    seed: int = 0
    false_per_day: float | None = None


class Improvement(NamedTuple):
    detector: ImprovedDetector
    rows: KeptRows  # for `export` to check on
    results: Json


def improve(request: Request, executor: Executor, cache: Cache) -> Improvement:
    """Its results say whether it passed the check of known attacks. Raises CheckError for a target out of reach."""
    improver = _Improver(request, executor, cache)
    for effort in EFFORTS:
        if improvement := improver.attempt(effort):
            for gentler in GENTLE:
                if not improvement.results["known_attacks"]["passed"]:
                    log.info("that would lose known attacks; trying a gentler correction")
                    improvement = improver.attempt(gentler) or improvement
            return improvement
    raise CheckError(
        f"no run was written: the false alarms do not come down to {request.false_per_day:g} a day. "
        "Add captures of the traffic that raises them, or declare it as expected"
    )


class _Improver:
    def __init__(self, request: Request, executor: Executor, cache: Cache) -> None:
        self._request, self._executor, self._cache = request, executor, cache
        self._start = ImprovedDetector.from_bundle(request.content, request.name)
        self._check_request()
        # A baseline's incidents are not the classifier's, so every replay here is without it.
        self._old = revised(request.content, baseline=None) if self._start.manifest.baseline else request.content
        log.info("replaying and metering %d captures", len(request.captures))
        self._before = evaluate_captures(self._old, request.captures, executor, cache)
        self._own = own_lessons(self._old, request.captures, request.seed, executor, cache)
        self._check_lessons()
        warn_of_silent(self._before)
        self._held = HeldBack(request.captures, self._own)
        self._backgrounds = own_backgrounds(self._before)
        # Each bundle has seeds of its own, so those of the check stay fresh when its result is improved in turn.
        self._seed = FIRST_SEED + SEEDS_APART * zlib.crc32(f"{loaded(self._old).id} {request.seed}".encode())
        log.info("simulating the traffic that the bundle knows")
        scenes = draws(self._seed, ATTACKS_PER_SCENE, ORDINARY_PER_SCENE)
        self._simulated = simulated_lessons(self._old, scenes, self._backgrounds, executor, cache)

    def attempt(self, effort: Effort) -> Improvement | None:
        """None if it misses the false-alarm target."""
        request, held_back = self._request, None
        if self._held.captures:
            log.info("fitting a trial, with a quarter of the ordinary traffic held back")
            whole = [capture for capture in request.captures if capture not in self._held.captures]
            trial = self._replayed(self._fitted(self._rows(self._held.rest, whole), effort), [*self._held.captures])
            before, after = map(self._held.false_alarms, (self._before, trial))
            held_back = {"whole_captures": self._held.is_whole, "before": before, "after": after}
            if self._misses_target(after["false"], after["days"]):
                return None
        log.info("fitting to all the captures")
        detector = self._fitted(rows := self._rows(self._own, request.captures), effort)
        outcomes = self._replayed(detector, request.captures)
        ordinary = [outcome for outcome in outcomes if not outcome.capture.attacks]
        days = sum(outcome.observed.seconds for outcome in ordinary) / DAY
        if self._misses_target(sum(len(outcome.unmatched) for outcome in ordinary), days):
            return None
        log.info("checking that known attacks are still found")
        fresh = self._seed + SEEDS_APART // 2
        known = check_known_attacks(self._old, _for_replay(detector), self._backgrounds, fresh, self._executor)
        results = {
            "from": loaded(request.content).id,
            "effort": effort._asdict(),
            "target_per_day": request.false_per_day,
            "new_classes": detector.manifest.classes[len(self._start.manifest.classes) :],
            "new_features": detector.manifest.features[len(self._start.manifest.features) :],
            "own": {"before": summarise(self._before), "after": summarise(outcomes)},
            "held_back": held_back,
            "known_attacks": known,
        }
        return Improvement(self._with_provenance(detector), _rows_to_check(rows, detector), results)

    def _rows(self, lessons: Sequence[Lesson], captures: Sequence[Capture]) -> Rows:
        return Rows.of([*lessons, *joint_lessons(self._old, captures, self._executor, self._cache)], self._simulated)

    def _fitted(self, rows: Rows, effort: Effort) -> ImprovedDetector:
        """Corrections may use features that the meter has gained since the bundle was made."""
        manifest = self._start.manifest
        usual = usual_values(rows.values[rows.labels == BENIGN], FEATURE_NAMES)
        usual |= load_bundle().manifest.usual | manifest.usual  # these are of real traffic, drawn evenly
        widened = self._start.with_features(list(FEATURE_NAMES), usual)
        detector = self._executor.submit(corrected, widened, rows, effort, self._request.seed).result()
        added = detector.used_features() - set(manifest.features)
        return detector.with_features(manifest.features + [name for name in FEATURE_NAMES if name in added], usual)

    def _replayed(self, detector: ImprovedDetector, captures: Sequence[Capture]) -> list[Outcome]:
        return evaluate_captures(_for_replay(detector), captures, self._executor, self._cache)

    def _misses_target(self, false: int, days: float) -> bool:
        target = self._request.false_per_day
        if misses := target is not None and false > target * days:
            log.info("false incidents in %.3g days: %d, which is over the target", days, false)
        return misses

    def _with_provenance(self, detector: ImprovedDetector) -> ImprovedDetector:
        request, earlier = self._request, detector.manifest.provenance
        step = {"from": loaded(request.content).id, "captures": len(request.captures), "seed": request.seed}
        provenance = {name: value for name, value in earlier.items() if name != "export"} | {
            "captures": sorted({*earlier.get("captures", ()), *map(fingerprint, request.captures)}),
            "improvements": [*earlier.get("improvements", ()), step],
        }
        return replace(detector, manifest=replace(detector.manifest, provenance=provenance))

    def _check_request(self) -> None:
        captures = self._request.captures
        if self._request.false_per_day is not None and all(capture.attacks for capture in captures):
            raise InputError("a false-alarm target needs captures of ordinary traffic, labelled Benign")
        for name, count in _classes_of(captures).items():
            if name not in self._start.manifest.classes and count < LEAST_CAPTURES:
                log.warning(
                    "the new class %r has only %d of the %d captures that it needs", name, count, LEAST_CAPTURES
                )

    def _check_lessons(self) -> None:
        if not (labels := {label for lesson in self._own for label in np.unique(lesson.labels).tolist()}):
            raise InputError("the captures hold no traffic to learn from")
        for name in sorted(_classes_of(self._request.captures).keys() - labels):
            fault = f"the attacks labelled {name} give no row to learn from, as they are too small or too brief"
            if name not in self._start.manifest.classes:
                raise InputError(fault)
            log.warning("%s", fault)


def _classes_of(captures: Sequence[Capture]) -> Counter[str]:
    return Counter(name for one in captures for name in {attack.name for attack in one.attacks if attack.required})


def _for_replay(detector: ImprovedDetector) -> bytes:
    return unverified_bundle(replace(detector, manifest=replace(detector.manifest, baseline=None)))


def _rows_to_check(rows: Rows, detector: ImprovedDetector) -> KeptRows:
    classes = detector.manifest.classes
    known = rows.where(np.isin(rows.labels, classes))
    labels = np.array([classes.index(name) for name in known.labels.tolist()])
    drawn = sample(np.arange(len(labels)), labels, CHECKED_ROWS, seed=0)
    return KeptRows(known.values[drawn].take(columns_of(detector.manifest.features), axis=1), labels[drawn], classes)

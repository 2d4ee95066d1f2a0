"""Corrects a detector on labelled rows. Each correction says, row by row, how far a margin must and may move.

A margin is a log-odds: a chance of 0.12 is -2, `alert` is about 0.85, and `sure` about 3.5.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit, logsumexp

from roadwatch.meter.batch import Values
from roadwatch.meter.features import FEATURE_NAMES
from roadwatch.models.manifest import BENIGN
from roadwatch.models.session import Model
from roadwatch_export.convert.graphs import tree_graph
from roadwatch_export.stored.improved import ImprovedDetector
from roadwatch_export.stored.prefilter import Prefilter
from roadwatch_export.trees.ensemble import Trees
from roadwatch_export.trees.pruning import pruned
from roadwatch_train.improve.corrections import Numbers, Wishes, fit_correction
from roadwatch_train.improve.rows import Lesson

Mask = NDArray[np.bool_]

CLEAR, CERTAIN = 4.5, 6.0  # margins that a missed attack is raised to, and that a found one may fall to
LIFT = 1.0  # for simulated attacks that are only just found, since real ones like them have the least to spare
LEAD = 3.0  # of a row's class over all the others
UNKNOWN_CLASS = -6.0  # a new class's margin, before it has any tree
SIMULATED_WEIGHT, ATTACK_WEIGHT, WEAK_ATTACK_WEIGHT = 8.0, 10.0, 2.0  # against a row that only has to stay
FULL_WEIGHT_ROWS = 50  # more of one capture share their weight
ROUNDS, FEW_ROUNDS = 40, 16
MOST_SPLITS = 12_000  # of the classifier, which then stays within a unit's memory for models


class Effort(NamedTuple):
    """How hard the user's ordinary rows are pushed down."""

    weight: float
    margin: float
    shift: float = 0.0  # of every row, which trades weak attacks for quiet
    is_broad: bool = True  # the simulator's ordinary scenes go down too, since they cover what the captures lack


class Rows(NamedTuple):
    values: Values
    labels: NDArray[np.str_]
    captures: NDArray[np.intp]
    is_own: Mask

    @classmethod
    def of(cls, own: Sequence[Lesson], simulated: Sequence[Lesson]) -> "Rows":
        lessons = [*own, *simulated]
        captures = np.repeat(np.arange(len(lessons)), [len(lesson.labels) for lesson in lessons])
        values, labels = (
            np.concatenate([one.values for one in lessons]),
            np.concatenate([one.labels for one in lessons]),
        )
        return cls(values, labels, captures, captures < len(own))

    def where(self, chosen: Mask) -> "Rows":
        return Rows(self.values[chosen], self.labels[chosen], self.captures[chosen], self.is_own[chosen])

    def weights(self, must_move: Mask, weight: float | Numbers) -> Numbers:
        moving = np.bincount(self.captures, must_move)[self.captures]
        return np.where(must_move, weight * FULL_WEIGHT_ROWS / (moving + FULL_WEIGHT_ROWS), 1.0)


def corrected(detector: ImprovedDetector, rows: Rows, effort: Effort, seed: int) -> ImprovedDetector:
    """The detector must take all the meter's features."""
    improved = _corrected(detector, rows, effort, seed)
    if (excess := improved.classifier.splits - max(MOST_SPLITS, detector.classifier.splits)) <= 0:
        return improved
    # The older trees make room, and the corrections are fitted again to what is left of them.
    smaller = pruned(detector.classifier, max(0, detector.classifier.splits - excess))
    return _corrected(replace(detector, classifier=smaller), rows, effort, seed)


def _corrected(detector: ImprovedDetector, rows: Rows, effort: Effort, seed: int) -> ImprovedDetector:
    taught = sorted(set(rows.labels[rows.is_own].tolist()) - {BENIGN})
    is_taught = (rows.is_own & (rows.labels != BENIGN)) | np.isin(
        rows.labels, [name for name in taught if name not in detector.manifest.classes]
    )
    for name in taught:
        detector = _naming(detector, rows, name, seed)
    classifier, prefilter = detector.classifier, detector.prefilter
    if taught:
        classifier = _finding(classifier, rows, is_taught, effort, seed)
        prefilter = _passing(prefilter, rows, is_taught, detector.manifest.thresholds.prefilter, seed)
    detector = replace(detector, prefilter=prefilter, classifier=classifier)
    return replace(detector, classifier=_quieting(detector, rows, is_taught, effort, seed))


def _quieting(detector: ImprovedDetector, rows: Rows, is_taught: Mask, effort: Effort, seed: int) -> Trees:
    """Ordinary rows go down, and attacks keep what they have."""
    classifier, outputs = detector.classifier, _margins(detector.classifier, rows)
    margins, is_benign = -outputs[:, 0], rows.labels == BENIGN
    # An attack's first rows are labelled ordinary too. To push those down would lose the smallest attacks.
    is_of_ordinary = np.bincount(rows.captures, ~is_benign)[rows.captures] == 0
    is_broad = effort.is_broad and bool(np.any(rows.is_own & is_of_ordinary))
    # Heavy traffic is excused only at the cost of modest floods, so only a site that has such traffic pays it.
    taken_for = np.array(detector.manifest.classes[1:])[outputs[:, 1:].argmax(axis=1)]
    is_wanted = ~np.char.endswith(taken_for, " Flood") | np.isin(
        taken_for, taken_for[rows.is_own & is_benign & (margins > 0)]
    )
    may_fall = rows.is_own | (is_of_ordinary & is_broad & is_wanted)
    least = np.where(is_benign, -np.inf, np.minimum(LIFT * is_broad * (margins > 0), CERTAIN - margins))
    most = np.where(is_benign, np.maximum(effort.margin - margins, np.where(may_fall, -np.inf, 0)), np.inf)
    weights = rows.weights(most < 0, np.where(rows.is_own, effort.weight, SIMULATED_WEIGHT))
    weights[~is_benign & (margins > 0) & (margins < CERTAIN)] = WEAK_ATTACK_WEIGHT
    wishes = Wishes(least, most, np.where(is_taught & rows.is_own, ATTACK_WEIGHT, weights))
    quieter = _plus(classifier, 0, fit_correction(rows.values, wishes, ROUNDS, seed, is_rising=True), sign=-1)
    return quieter._replace(base=quieter.base + np.float32(effort.shift) * (np.arange(len(quieter.base)) == 0))


def _finding(classifier: Trees, rows: Rows, is_taught: Mask, effort: Effort, seed: int) -> Trees:
    """The user's attacks go up, and no ordinary row comes near an alert for that."""
    margins, is_benign = -_margins(classifier, rows)[:, 0], rows.labels == BENIGN
    least = np.where(is_taught, CLEAR - margins, np.where(is_benign, -np.inf, np.minimum(0, CERTAIN - margins)))
    most = np.where(is_benign, np.maximum(0, effort.margin - LEAD - margins), np.inf)
    wishes = Wishes(least, most, rows.weights(least > 0, ATTACK_WEIGHT))
    return _plus(classifier, 0, fit_correction(rows.values, wishes, ROUNDS, seed, is_rising=True), sign=-1)


def _passing(prefilter: Prefilter, rows: Rows, is_taught: Mask, threshold: float, seed: int) -> Prefilter:
    """The user's attacks get past the prefilter, as does all that did. Other ordinary rows would cost a unit time."""
    margins = prefilter.margins(rows.values)[:, 0] - logit(threshold)
    least = np.where(is_taught, LEAD - margins, np.where(margins > 0, np.minimum(0, LEAD - margins), -np.inf))
    most = np.where((rows.labels == BENIGN) & (margins <= 0), np.maximum(0, -1 - margins), np.inf)
    wishes = Wishes(least, most, rows.weights(least > 0, ATTACK_WEIGHT))
    correction = fit_correction(rows.values, wishes, FEW_ROUNDS, seed, is_rising=True)
    return prefilter.plus(correction) if correction else prefilter


def _naming(detector: ImprovedDetector, rows: Rows, name: str, seed: int) -> ImprovedDetector:
    """Rows of this class get its name, and other attacks do not."""
    classifier, manifest = detector.classifier, detector.manifest
    is_new = name not in manifest.classes
    if is_new:
        classifier = classifier._replace(base=np.append(classifier.base, np.float32(UNKNOWN_CLASS)))
        manifest = replace(manifest, classes=[*manifest.classes, name])
    output, attacks = manifest.classes.index(name), rows.where(rows.labels != BENIGN)
    margins, is_its = _margins(classifier, attacks), attacks.labels == name
    lead = margins[:, output] - logsumexp(np.delete(margins, [0, output], axis=1), axis=1)
    least = np.where(is_its, np.minimum(LEAD - lead, np.where(attacks.is_own | is_new, np.inf, 0)), -np.inf)
    most = np.where(is_its, np.inf, np.maximum(0, -LEAD - lead))
    wishes = Wishes(least, most, attacks.weights(least > 0, ATTACK_WEIGHT))
    correction = fit_correction(attacks.values, wishes, FEW_ROUNDS, seed, is_rising=False)
    return replace(detector, classifier=_plus(classifier, output, correction), manifest=manifest)


def _margins(trees: Trees, rows: Rows) -> Numbers:
    return Model(tree_graph(trees, "none", len(FEATURE_NAMES)))(rows.values).astype(np.float64)


def _plus(trees: Trees, output: int, correction: Trees | None, sign: int = 1) -> Trees:
    """The classifier's first output counts against an attack, hence the sign."""
    if correction is None:
        return trees
    correction.nodes["value"] *= sign
    return trees.plus(correction, output)

"""A bundle's answers for the rows of a table. `score`, `evaluate` and the Python API all come here."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roadwatch.meter.batch import Values
from roadwatch.meter.settings import NATIVE
from roadwatch.models.bundle import Bundle
from roadwatch.models.manifest import Manifest
from roadwatch.models.scoring import answers, verdicts
from roadwatch.models.table_alike import Splits
from roadwatch.models.treeshap import TreeShap
from roadwatch.tables.inputs import Inputs

MANY = 64  # rows, from which it pays to look for those that are alike


class RowScores(NamedTuple):
    answers: NDArray[np.intp]  # into `answer_names`
    scores: Values  # that a row is an attack of any class


def inputs_of(manifest: Manifest) -> Inputs:
    categories = manifest.table["categories"] if manifest.table else {}
    return Inputs(manifest.features, manifest.rules.dialect != NATIVE, categories)


def score_rows(bundle: Bundle, values: Values) -> RowScores:
    """`values` are laid out as `Bundle.as_metered` gives them.

    As on a unit, the classifier sees only the rows that the prefilter passes. The others keep the prefilter's score.
    """
    thresholds, prefilter = bundle.manifest.thresholds, bundle.prefilter(values)[:, 0]
    found = RowScores(np.zeros(len(values), np.intp), prefilter.copy())
    if len(suspects := np.flatnonzero(prefilter >= thresholds.prefilter)):
        values, prefilter = values[suspects], prefilter[suspects]
        scores, attacks = verdicts(bundle, values, prefilter, _classified(bundle, values))
        found.answers[suspects], found.scores[suspects] = answers(thresholds, prefilter, scores, attacks), scores
    return found


def _classified(bundle: Bundle, values: Values) -> Values:
    if not bundle.explainer or len(values) < MANY:
        return bundle.classifier(values)
    firsts, places = _splits_of(bundle.explainer, values.shape[1]).alike(np.ascontiguousarray(values, np.float32))
    return bundle.classifier(values[firsts])[places]


@lru_cache(2)  # `evaluate --against` has two bundles
def _splits_of(trees: TreeShap, width: int) -> Splits:
    return Splits(*trees.splits(), width)

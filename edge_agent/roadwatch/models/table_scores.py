"""A bundle's answers for the rows of a table. `score`, `evaluate` and the Python API all come here."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roadwatch.meter.batch import Values
from roadwatch.meter.settings import NATIVE
from roadwatch.models.bundle import Bundle
from roadwatch.models.manifest import Manifest
from roadwatch.models.scoring import answers, verdicts
from roadwatch.tables.inputs import Inputs


class RowScores(NamedTuple):
    answers: NDArray[np.intp]  # into `answer_names`
    scores: Values  # that a row is an attack of any class


def inputs_of(manifest: Manifest) -> Inputs:
    categories = manifest.table["categories"] if manifest.table else {}
    return Inputs(manifest.features, manifest.rules.dialect != NATIVE, categories)


def score_rows(bundle: Bundle, values: Values) -> RowScores:
    """`values` are laid out as `Bundle.as_metered` gives them."""
    prefilter = bundle.prefilter(values)[:, 0]
    scores, attacks = verdicts(bundle, values, prefilter)
    return RowScores(answers(bundle.manifest.thresholds, prefilter, scores, attacks), scores)

"""Runs rows through the prefilter and the classifier, and keeps those that are evidence of an attack."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roadwatch.decode.packet import Address
from roadwatch.meter.batch import Rows, Subject, Values
from roadwatch.meter.counts import Counts
from roadwatch.models.budget import ClassifierBudget
from roadwatch.models.bundle import Bundle
from roadwatch.models.manifest import CLASSIFIER, Manifest, Thresholds

UNNAMED = "Unnamed Attack"  # the prefilter's verdict, where the classifier gives no attack any chance
NEXT_TO_NONE = 0.02  # of the chance of an attack


class Evidence(NamedTuple):
    subject: Subject
    class_name: str
    score: float  # that it is an attack of any class
    certainty: float  # that it is of this class
    values: Values
    bundle: Bundle  # that scored it, and so can explain it
    server: Address | None = None  # that answers it, where its destination is a group
    counts: Counts | None = None


def find_evidence(
    bundle: Bundle,
    rows: Rows,
    budget: ClassifierBudget | None = None,
    is_possible: Callable[[str, Subject], bool] | None = None,
) -> list[Evidence]:
    """A row is named by its likeliest possible class, and left out if those have next to none of the chance."""
    thresholds = bundle.manifest.thresholds
    prefilter = bundle.prefilter(rows.values)[:, 0]
    suspects = (prefilter >= thresholds.prefilter).nonzero()[0]
    if budget and len(suspects):
        suspects = budget.admit(rows.subjects, suspects)
    if not len(suspects):
        return []
    scores, attacks = verdicts(bundle, rows.values.take(suspects, axis=0), prefilter[suspects])
    if not len(found_at := (scores >= thresholds.alert).nonzero()[0]):
        return []
    # One infinite score would spoil an incident's running mean for good.
    suspects, scores, attacks = suspects[found_at], np.minimum(scores[found_at], 1), attacks.take(found_at, axis=0)
    names = answer_names(bundle.manifest)[1:]
    columns = rows.subjects.take(suspects), attacks.argmax(axis=1), scores, attacks, suspects
    found = []
    for fields, best, score, chances, index in zip(*(column.tolist() for column in columns), strict=True):
        subject = Subject._make(fields)
        name, certainty = names[best], chances[best]
        if is_possible and not is_possible(name, subject):
            possible = {one: chance for one, chance in zip(names, chances, strict=False) if is_possible(one, subject)}
            if not possible or sum(possible.values()) <= NEXT_TO_NONE * sum(chances):
                continue
            name, certainty = max(possible.items(), key=lambda item: item[1])
        values, counts = rows.values[index].copy(), rows.counts_of(index)
        found.append(Evidence(subject, name, score, certainty, values, bundle, counts=counts))
    return found


def verdicts(
    bundle: Bundle, values: Values, prefilter: Values | None = None, classified: Values | None = None
) -> tuple[Values, Values]:
    """For each row, the chance of any attack, and of each. The last two are the models' scores, if at hand."""
    classified = bundle.classifier(values) if classified is None else classified
    if bundle.manifest.verdict == CLASSIFIER:
        return classifier_verdicts(classified)
    return prefilter_verdicts(bundle.prefilter(values)[:, 0] if prefilter is None else prefilter, classified)


def classifier_verdicts(probabilities: Values) -> tuple[Values, Values]:
    return 1 - probabilities[:, 0], probabilities[:, 1:]


def prefilter_verdicts(prefilter: Values, probabilities: Values) -> tuple[Values, Values]:
    """The classifier only shares the prefilter's score out. With several attacks, one more column is UNNAMED."""
    attacks = probabilities[:, 1:]
    if attacks.shape[1] == 1:
        return prefilter, prefilter[:, None]
    attacks = np.hstack([attacks, ~attacks.any(axis=1, keepdims=True)])
    return prefilter, attacks / attacks.sum(axis=1, keepdims=True) * prefilter[:, None]


def answers(thresholds: Thresholds, prefilter: Values, scores: Values, attacks: Values) -> NDArray[np.intp]:
    """What `find_evidence` makes of each row, as an index into `answer_names`."""
    return np.where((prefilter >= thresholds.prefilter) & (scores >= thresholds.alert), attacks.argmax(axis=1) + 1, 0)


def answer_names(manifest: Manifest) -> list[str]:
    return [*manifest.classes, UNNAMED]

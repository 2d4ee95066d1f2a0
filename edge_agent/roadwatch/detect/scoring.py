"""Runs rows through the gate and the namer, and keeps those that are evidence of an attack."""

from typing import NamedTuple

import numpy as np

from roadwatch.detect.bundle import Bundle
from roadwatch.meter.batch import Rows, Subject, Values


class Evidence(NamedTuple):
    subject: Subject
    class_name: str
    score: float  # that it is an attack of any class
    certainty: float  # that it is of this class
    values: Values
    bundle: Bundle  # that scored it, and so can explain it


def find_evidence(bundle: Bundle, rows: Rows) -> list[Evidence]:
    thresholds = bundle.manifest.thresholds
    suspects = np.flatnonzero(bundle.gate(rows.values)[:, 0] >= thresholds.gate)
    if not len(suspects):
        return []
    probabilities = bundle.namer(rows.values[suspects])
    scores = 1 - probabilities[:, 0]
    guilty = scores >= thresholds.alert
    suspects, scores, attacks = suspects[guilty], scores[guilty], probabilities[guilty, 1:]
    names = bundle.manifest.classes[1:]
    columns = rows.subjects[suspects], attacks.argmax(axis=1), scores, attacks.max(axis=1), suspects
    return [
        Evidence(Subject(*subject), names[best], score, certainty, rows.values[index].copy(), bundle)
        for subject, best, score, certainty, index in zip(*(column.tolist() for column in columns), strict=True)
    ]

"""A bundle's answers for rows in memory, with the reasons that an alert would give."""

from collections.abc import Iterator
from typing import Any

from roadwatch.incidents.reasons.choice import reasons_for
from roadwatch.models.bundle import Bundle
from roadwatch.models.scoring import answer_names
from roadwatch.models.table_scores import inputs_of, score_rows
from roadwatch.tables.records import input_batches

DIGITS = 6  # as `score` prints


def scored_records(bundle: Bundle, rows: Any, *, with_reasons: bool) -> Iterator[dict[str, Any]]:
    """A benign row has no reasons."""
    names = answer_names(bundle.manifest)
    for inputs in input_batches(rows, inputs_of(bundle.manifest)):
        values = bundle.as_metered(inputs)
        columns = *score_rows(bundle, values), bundle.anomaly(values)[:, 0]
        for row, answer, score, anomaly in zip(values, *(column.tolist() for column in columns), strict=True):
            yield {
                "class": names[answer],
                "score": round(score, DIGITS),
                "anomaly_score": round(anomaly, DIGITS),
                "reasons": reasons_for(bundle, row, names[answer]) if answer and with_reasons else [],
            }

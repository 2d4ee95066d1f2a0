"""SHAP over the test part: by feature, by group of features, between models, and for single cases."""

import itertools
from collections.abc import Iterable

import numpy as np
from scipy import stats

from roadwatch.meter.batch import Values
from roadwatch_export.stored.model import StoredModel
from roadwatch_train.data.balance import sample
from roadwatch_train.data.dataset import Column, Indices, Json, Scores, fingerprints
from roadwatch_train.study.models.shapley import Explanation, explain
from roadwatch_train.study.protocol.selection import STRICT
from roadwatch_train.study.results.metrics import TestPart, ranked
from roadwatch_train.study.results.page_model import packed, page_model

ROWS_AT_ONCE = 20_000
CASES_EACH, REASONS = 30, 8
TOP = 10
ADDITIVITY_TOLERANCE = 1e-3
OUTCOMES = {"false alarm": (False, True), "missed": (True, False), "caught": (True, True), "passed": (False, False)}


def overall(model: StoredModel, test: TestPart, columns: list[Column], most_rows: int | None, seed: int) -> Json:
    """Means over all the test rows. Past `most_rows` they are estimated, from a sample of each label."""
    rows = sample(np.arange(len(test.labels)), test.labels, most_rows, seed)
    stands_for = np.bincount(test.labels)[test.labels[rows]] / np.bincount(test.labels[rows])[test.labels[rows]]
    # Equal rows have equal values, and a flood is mostly equal rows.
    _, first, copies = np.unique(fingerprints(test.values[rows]), return_index=True, return_inverse=True)
    weights = np.bincount(copies, stands_for) / len(test.labels)
    group_of = {column.name: column.group for column in columns}
    groups = list(dict.fromkeys(group_of[name] for name in model.features))
    members = np.array([[group_of[name] == group for group in groups] for name in model.features], np.float64)
    by_feature, by_group, error = np.zeros(len(model.features)), np.zeros(len(groups)), 0.0
    for at in range(0, len(first), ROWS_AT_ONCE):
        some = slice(at, at + ROWS_AT_ONCE)
        explanation = _checked(model, test, rows[first[some]], seed)
        by_feature += weights[some] @ np.abs(explanation.values)
        # Values add up, so a group's own is the sum of its features', taken before the sign is dropped.
        by_group += weights[some] @ np.abs(explanation.values @ members)
        error = max(error, explanation.additivity_error)
    return {
        "method": explanation.method,
        "unit": explanation.unit,
        "rows": len(rows),
        "additivity_error": error,
        "features": ranked(model.features, by_feature),
        "groups": ranked(groups, by_group),
    }


def agreement(rankings: dict[str, dict[str, float]]) -> list[Json]:
    pairs = []
    for (one, first), (other, second) in itertools.combinations(rankings.items(), 2):
        weights = list(first.values()), [second[name] for name in first]
        spearman = float(stats.spearmanr(*weights).statistic) if all(map(np.ptp, weights)) else None
        shared = len(set(list(first)[:TOP]) & set(list(second)[:TOP]))
        pairs.append({"models": [one, other], "spearman": spearman, "shared": shared, "top": min(TOP, len(first))})
    return pairs


def cases(model: StoredModel, test: TestPart, scores: Scores, best_first: Iterable[StoredModel], seed: int) -> Json:
    """Some test rows of each outcome. They are named by file and line, never by address.

    The page scores them again with the best of the models that it can hold.
    """
    flagged = scores[:, 1] > model.thresholds[STRICT]
    chosen = [
        (outcome, int(row))
        for outcome, (attack, flag) in OUTCOMES.items()
        for row in sample(np.flatnonzero((test.attacks == attack) & (flagged == flag)), test.labels, CASES_EACH, seed)
    ]
    explanation = _checked(model, test, np.array([row for _, row in chosen]), seed)
    shown = [name for name in ("file", "row", "day", "direction", "network") if name in test.context.columns]
    listed = []
    for (outcome, row), weights in zip(chosen, explanation.values, strict=True):
        strongest = [column for column in np.argsort(-np.abs(weights), kind="stable")[:REASONS] if weights[column]]
        reasons = [
            {
                "feature": model.features[column],
                "value": float(test.values[row, column]),
                "usual": model.usual[column],
                "weight": float(weights[column]),
            }
            for column in strongest
        ]
        listed.append(
            {"outcome": outcome, "label": test.classes[test.labels[row]], "score": float(scores[row, 1])}
            | test.context[shown].row(row, named=True)
            | {"reasons": reasons, "rest": float(weights.sum() - weights[strongest].sum())}
        )
    editor = _editor(best_first, test.values[[row for _, row in chosen]])
    return {"model": model.name, "unit": explanation.unit, "base": explanation.base, "rows": listed, "editor": editor}


def _editor(best_first: Iterable[StoredModel], rows: Values) -> Json | None:
    for model in best_first:
        if held := page_model(model):
            facts = {"name": model.name, "threshold": model.thresholds[STRICT], "features": model.features}
            return facts | {"model": held, "values": packed(rows)}
    return None


def _checked(model: StoredModel, test: TestPart, rows: Indices, seed: int) -> Explanation:
    explanation = explain(model, test.values[rows], seed)
    if not explanation.additivity_error <= ADDITIVITY_TOLERANCE:
        raise ArithmeticError(f"SHAP values miss the model's output by {explanation.additivity_error:.2g}")
    return explanation

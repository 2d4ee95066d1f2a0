"""Thresholds and the choice between models: rules fixed beforehand, applied to validation rows."""

import math

import numpy as np
from sklearn.metrics import average_precision_score, f1_score

from roadwatch_export.bundle.thresholds import DIGITS, below_tie
from roadwatch_export.stored.model import BINARY
from roadwatch_train.data.dataset import Indices, Json, Scores

TARGETS = {"0.1%": 0.001, "1%": 0.01}  # false positives
STRICT, LENIENT = TARGETS
NO_SCORES = np.zeros(0)
RULES = {
    "binary": f"highest validation recall at {STRICT} false positives, to three decimals; PR-AUC breaks ties",
    "multiclass": "highest validation macro F1, to three decimals; accuracy breaks ties",
}


def thresholds_for(benign_scores: Scores, attack_scores: Scores = NO_SCORES) -> dict[str, float]:
    """The lowest thresholds that at most the target's share of benign scores exceed.

    Where most attacks are tied with the benign rows at that very score, the threshold goes below it, as `export`'s do.
    """
    benign, attacks = benign_scores.round(DIGITS), attack_scores.round(DIGITS)
    edges = {name: _edge(benign_scores, target) for name, target in TARGETS.items()}
    both = np.concatenate([benign, attacks])
    return {name: below_tie(both, attacks, np.round(edge, DIGITS)) or edge for name, edge in edges.items()}


def _edge(benign_scores: Scores, target: float) -> float:
    return float(np.sort(benign_scores)[::-1][math.floor(target * len(benign_scores))])


def _recall_at(target: float, benign: Scores, attacks: Scores) -> float:
    """Tied rows count by the share of them that the target has room for, so that a coarse model gains nothing."""
    edge = _edge(benign, target)
    room = (math.floor(target * len(benign)) - np.sum(benign > edge)) / np.sum(benign == edge)
    return float(np.mean(attacks > edge) + room * np.mean(attacks == edge))


def validate(task: str, scores: Scores, labels: Indices) -> Json:
    """`labels` index the scores' columns; one past them is a class that training lacked."""
    if task == BINARY:
        recall = _recall_at(TARGETS[STRICT], scores[labels == 0, 1], scores[labels > 0, 1])
        return {"recall": recall, "pr_auc": float(average_precision_score(labels > 0, scores[:, 1]))}
    named = scores.argmax(axis=1)
    macro_f1 = f1_score(labels, named, labels=np.unique(labels), average="macro", zero_division=0)
    return {"macro_f1": float(macro_f1), "accuracy": float(np.mean(named == labels))}


def merit(validation: Json) -> tuple[float, float]:
    first, second = validation.values()
    return round(first, 3), second

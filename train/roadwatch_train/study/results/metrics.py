"""Scores of one frozen model on the test part."""

import numpy as np
import polars as pl
from sklearn import metrics

from roadwatch_export.stored.model import BINARY, StoredModel
from roadwatch_train.data.dataset import Indices, Json, Mask, Scores, fingerprints
from roadwatch_train.evaluate.intervals import wilson
from roadwatch_train.study.models.families import FAMILIES
from roadwatch_train.study.models.shapley import own_importance
from roadwatch_train.study.protocol.experiment import Experiment
from roadwatch_train.study.protocol.training import attack_scores
from roadwatch_train.study.results import curves
from roadwatch_train.study.results.near_copies import TOLERANCE, has_near_copy

FACETS = ("day", "direction", "network")
SEARCHED_ROWS = 4000  # of the test part, for near copies


class TestPart:
    __test__ = False  # not pytest's

    def __init__(self, experiment: Experiment) -> None:
        split = experiment.split
        self.values, self.labels, self.classes = experiment.rows(split.test)
        self.context = experiment.data.context[split.test]
        self.attacks = self.labels > 0
        training = experiment.rows(split.train).values
        self.novel = ~np.isin(fingerprints(self.values), fingerprints(training))
        self._searched = np.random.default_rng(experiment.protocol.seed).permutation(len(self.labels))[:SEARCHED_ROWS]
        self._is_near = has_near_copy(self.values[self._searched], training)

    def describe(self) -> Json:
        near, attacks = self._is_near, self.attacks[self._searched]
        return {
            "rows": len(self.labels),
            "novel": share(self.novel),
            "novel_attacks": share(self.novel[self.attacks]),
            "near_copies": {
                "tolerance": TOLERANCE,
                "all": share(near),
                "attacks": share(near[attacks]),
                "benign": share(near[~attacks]),
            },
        }

    def measure(self, model: StoredModel, scores: Scores) -> Json:
        suspicion = attack_scores(scores)
        if model.task == BINARY:
            results = classification(self.attacks, suspicion > model.thresholds["default"], model.classes)
            results |= {
                "roc_auc": float(metrics.roc_auc_score(self.attacks, suspicion)),
                "pr_auc": float(metrics.average_precision_score(self.attacks, suspicion)),
                "roc": curves.roc(self.attacks, suspicion),
                "precision_recall": curves.precision_recall(self.attacks, suspicion),
                "calibration": curves.calibration(self.attacks, suspicion) if FAMILIES[model.name].supervised else None,
                "at": {name: self._at(suspicion > threshold) for name, threshold in model.thresholds.items()},
            }
        else:
            places = np.array([self.classes.index(name) for name in model.classes])
            named = places[scores.argmax(axis=1)]
            results = classification(self.labels, named, self.classes)
            results["roc_auc"] = _one_against_rest(self.labels, scores, places)
            results["novel_accuracy"] = share((named == self.labels)[self.novel])
        gains = own_importance(model)
        return results | {"importance": None if gains is None else ranked(model.features, gains)}

    def _at(self, flagged: Mask) -> Json:
        attacks, novel = self.attacks, self.novel
        benign = self.context.with_columns(flagged=flagged).filter(~attacks)
        labels, distant = np.unique(self.labels[attacks]), self._searched[~self._is_near]
        return {
            "recall": share(flagged[attacks]),
            "false_positives": share(flagged[~attacks]),
            "precision": share(attacks[flagged]),
            "novel": {"recall": share(flagged[attacks & novel]), "false_positives": share(flagged[~attacks & novel])},
            "no_near_copy": {
                "recall": share(flagged[distant][attacks[distant]]),
                "false_positives": share(flagged[distant][~attacks[distant]]),
            },
            "labels": {self.classes[label]: share(flagged[self.labels == label]) for label in labels},
            "false_positives_by": {facet: _tally(benign, facet) for facet in FACETS if facet in benign.columns},
        }


def classification(truth: Indices | Mask, named: Indices | Mask, classes: list[str]) -> Json:
    truth, named, labels = truth.astype(np.intp), named.astype(np.intp), np.arange(len(classes))
    *scores, support = metrics.precision_recall_fscore_support(truth, named, labels=labels, zero_division=0)
    each = dict(zip(("precision", "recall", "f1"), scores, strict=True))
    confusion = metrics.confusion_matrix(truth, named, labels=labels)
    tested, shown = np.flatnonzero(support), np.flatnonzero(support + confusion.sum(axis=0))
    return {
        "accuracy": float(confusion.trace() / support.sum()),
        "weighted": {name: float(np.average(values, weights=support)) for name, values in each.items()},
        "macro": {name: float(values[tested].mean()) for name, values in each.items()},
        "classes": {
            classes[label]: {name: float(values[label]) for name, values in each.items()}
            | {"recall": share(named[truth == label] == label)}
            for label in tested
        },
        "confusion": {"classes": [classes[label] for label in shown], "rows": confusion[np.ix_(shown, shown)].tolist()},
    }


def share(hits: Mask) -> Json | None:
    return wilson(hits.sum(), len(hits))


def ranked(names: list[str], weights: Scores) -> dict[str, float]:
    return {names[index]: float(weights[index]) for index in np.argsort(-weights, kind="stable")}


def _one_against_rest(labels: Indices, scores: Scores, places: Indices) -> float:
    """Weighted by support. A class that the model lacks has a constant score, and so counts as chance."""
    tested, support = np.unique(labels, return_counts=True)
    areas = [metrics.roc_auc_score(labels == label, scores[:, places == label].sum(axis=1)) for label in tested]
    return float(np.average(areas, weights=support))


def _tally(benign: pl.DataFrame, facet: str) -> Json:
    groups = benign.group_by(facet).agg(pl.col("flagged").sum(), pl.len()).sort(facet)
    return {name: wilson(hits, total) for name, hits, total in groups.iter_rows()}

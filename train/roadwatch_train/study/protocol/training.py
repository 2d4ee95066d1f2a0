"""Fits one model under one protocol. It is handed training and validation rows, and has no way to reach the others."""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import StandardScaler

from roadwatch.meter.batch import Values
from roadwatch.models.manifest import BENIGN
from roadwatch_export.stored.model import BINARY, Scaling, StoredModel, signed_log
from roadwatch_export.stored.run import KeptRows
from roadwatch_train.data.balance import class_weights, sample, smote
from roadwatch_train.data.dataset import Indices, Json
from roadwatch_train.study.models.families import FAMILIES
from roadwatch_train.study.models.fitters import TrainingSet
from roadwatch_train.study.protocol.presets import Protocol
from roadwatch_train.study.protocol.selection import merit, thresholds_for, validate

BINARY_CLASSES = [BENIGN, "Attack"]
SEARCH_ROWS = 40_000  # a larger training part is searched on a sample, then fitted whole
STOPPING_ROWS = 4_000


class Trained(NamedTuple):
    model: StoredModel
    facts: Json


@dataclass(frozen=True)
class Trainer:
    protocol: Protocol
    train: KeptRows
    validation: KeptRows
    features: list[str]
    source: Json
    deployable: bool

    def fit(self, name: str, task: str) -> Trained:
        family = FAMILIES[name]
        base = family.settings | self.protocol.settings.get(name, {})
        rows = self._sample(np.arange(len(self.train.labels)), self.protocol.cap(name))
        if not (self.protocol.search and family.search):
            return self._fit(name, task, base, rows)
        few = self._sample(rows, SEARCH_ROWS)
        trials = [self._fit(name, task, base | change, few) for change in ({}, *family.search)]
        best = max(trials, key=lambda trial: merit(trial.facts["validation"]))
        model, facts = best if len(few) == len(rows) else self._fit(name, task, best.model.settings, rows)
        search = [{key: trial.facts[key] for key in ("settings", "rows", "validation")} for trial in trials]
        return Trained(model, facts | {"search": search})

    def _sample(self, rows: Indices, limit: int | None) -> Indices:
        return sample(rows, self.train.labels, limit, self.protocol.seed)

    def _fit(self, name: str, task: str, settings: Json, rows: Indices) -> Trained:
        family, began = FAMILIES[name], time.perf_counter()
        values = self.train.values if len(rows) == len(self.train.values) else self.train.values[rows]
        classes, recode = self._classes(task)
        labels, held_labels = recode[self.train.labels[rows]], recode[self.validation.labels]
        scaling = _fit_scaling(values, self.protocol.logarithm) if family.scaled else None
        usual = np.median(values[labels == 0], axis=0).tolist()
        training = self._training_set(name, values, labels, held_labels, scaling)
        fit = family.fit(training, settings)
        facts = {"settings": settings, "rows": len(training.labels), "fit_seconds": time.perf_counter() - began}
        thresholds = {"default": fit.threshold}
        model = StoredModel(
            name,
            task,
            fit.estimator,
            scaling,
            self.features,
            classes,
            settings,
            thresholds,
            usual,
            self.source,
            self.deployable,
        )
        if len(held_labels):
            scores = model.scores(self.validation.values)
            benign, attacks = (attack_scores(scores)[side] for side in (held_labels == 0, held_labels > 0))
            targeted = thresholds_for(benign, attacks)
            model = replace(model, thresholds=thresholds | targeted)
            facts["validation_false_positives"] = {name: float(np.mean(benign > at)) for name, at in targeted.items()}
            facts["validation"] = validate(task, scores, held_labels)
        return Trained(model, facts | fit.facts | {"thresholds": model.thresholds})

    def _classes(self, task: str) -> tuple[list[str], Indices]:
        """The model's classes, and each label's place among them. Labels that training lacks come after."""
        every = np.arange(len(self.train.classes))
        if task == BINARY:
            return BINARY_CLASSES, np.minimum(every, 1)
        present = np.unique(self.train.labels)
        return [self.train.classes[label] for label in present], np.argsort([*present, *np.setdiff1d(every, present)])

    def _training_set(
        self, name: str, values: Values, labels: Indices, held: Indices, scaling: Scaling | None
    ) -> TrainingSet:
        imbalance, seed = self.protocol.imbalance if FAMILIES[name].supervised else "none", self.protocol.seed
        watched = sample(np.flatnonzero(held <= labels.max()), held, STOPPING_ROWS, seed)
        held_values = self.validation.values[watched]
        if scaling:
            values, held_values = scaling.apply(values), scaling.apply(held_values)
        if imbalance in ("smote", "both"):
            values, labels = smote(values, labels, seed)
        weights = class_weights(labels) if imbalance in ("weights", "both") else None
        return TrainingSet(values, labels, weights, (held_values, held[watched]), seed)


def attack_scores(scores: np.ndarray) -> np.ndarray:
    return np.asarray(scores[:, 1:].sum(axis=1))


def _fit_scaling(values: Values, logarithm: bool) -> Scaling:
    scaler = StandardScaler().fit(signed_log(values) if logarithm else values)
    return Scaling(logarithm, scaler.mean_.tolist(), scaler.scale_.tolist())

"""A fitted detector, and how it is kept in a training run's folder. Nothing in it is a pickle."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xgboost

from roadwatch.errors import InputError
from roadwatch.meter.batch import Values
from roadwatch.meter.features import DEFINITION_VERSION
from roadwatch.meter.settings import FlowRules
from roadwatch.models.manifest import ConfidenceMap, Thresholds
from roadwatch_export.stored.prefilter import Prefilter
from roadwatch_export.trees.ensemble import Trees, from_xgboost

RUN_FORMAT = 2  # in format 1 the prefilter is a booster
BOOSTER_FILES = {"attack_model": "judge.json", "classifier": "namer.json"}


@dataclass(frozen=True)
class FittedDetector:
    prefilter: Prefilter
    attack_model: xgboost.Booster  # whether a suspicious row is an attack
    classifier: xgboost.Booster  # which attack, if it is one
    anomaly: Trees
    features: list[str]
    classes: list[str]
    rules: FlowRules
    thresholds: Thresholds
    usual: dict[str, list[float]]
    provenance: dict[str, Any]
    confidence: ConfidenceMap | None = None  # from its cross-validation

    def probabilities(self, rows: Values) -> Values:
        """Of each class, Benign first."""
        attack = self.attack_model.inplace_predict(rows)[:, None]
        shares = self.classifier.inplace_predict(rows)[:, : len(self.classes) - 1]
        return np.hstack([1 - attack, attack * shares / shares.sum(axis=1, keepdims=True)])

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        for model, file in BOOSTER_FILES.items():
            getattr(self, model).save_model(folder / file)
        self.prefilter.save(folder / "gate.npz")
        self.anomaly.save(folder / "anomaly.npz")
        facts = {name: getattr(self, name) for name in ("features", "classes", "usual", "provenance", "confidence")}
        versions = {"format": RUN_FORMAT, "feature_version": DEFINITION_VERSION}
        settings = {"rules": asdict(self.rules), "thresholds": self.thresholds.to_fields()}
        (folder / "model.json").write_text(json.dumps(versions | settings | facts, indent=1, allow_nan=False))

    @classmethod
    def load(cls, folder: Path) -> "FittedDetector":
        try:
            facts = json.loads((folder / "model.json").read_bytes())
            run_format = facts.pop("format")
            if run_format not in (1, RUN_FORMAT) or facts.pop("feature_version") != DEFINITION_VERSION:
                raise InputError(f"{folder}: was trained by another version of roadwatch; train it again")
            facts |= {model: _read_booster(folder / file) for model, file in BOOSTER_FILES.items()}
            if run_format == 1:
                facts["prefilter"] = Prefilter(trees=from_xgboost(_read_booster(folder / "gate.json")))
            else:
                facts["prefilter"] = Prefilter.load(folder / "gate.npz")
            return cls(
                anomaly=Trees.load(folder / "anomaly.npz"),
                rules=FlowRules(**facts.pop("rules")),
                thresholds=Thresholds.from_fields(facts.pop("thresholds")),
                **facts,
            )
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{folder}: the model is damaged ({str(error).splitlines()[0]})") from error


def _read_booster(path: Path) -> xgboost.Booster:
    return xgboost.Booster(model_file=bytearray(path.read_bytes()))

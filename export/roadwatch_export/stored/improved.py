"""A detector that was read back from a bundle and given more trees, and how it is kept in a training run's folder."""

import io
import json
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.special import expit

from roadwatch.errors import InputError
from roadwatch.meter.batch import Values
from roadwatch.meter.features import DEFINITION_VERSION
from roadwatch.meter.settings import NATIVE
from roadwatch.models.bundle import PATHS, parse_bundle
from roadwatch.models.manifest import ANOMALY_MODEL, CLASSIFIER, PREFILTER, Manifest
from roadwatch.models.session import columns_of
from roadwatch_export.stored.prefilter import Prefilter
from roadwatch_export.trees.ensemble import Trees
from roadwatch_export.trees.recovery import from_graph, with_covers

FORMAT = 1
MODELS = "prefilter", "classifier", "anomaly"


@dataclass(frozen=True)
class ImprovedDetector:
    prefilter: Prefilter
    classifier: Trees  # the log-odds of Benign, then a margin for each class of attack
    anomaly: Trees
    manifest: Manifest  # but for its hashes and self-test

    @classmethod
    def from_bundle(cls, content: bytes, name: str) -> "ImprovedDetector":
        manifest = parse_bundle(content, name).manifest
        if manifest.verdict != CLASSIFIER or manifest.rules.dialect != NATIVE or PATHS not in manifest.hashes:
            raise InputError(f"{name}: is not a detector that was trained on captures, so it cannot be improved")
        with zipfile.ZipFile(io.BytesIO(content)) as file:
            try:
                prefilter = Prefilter.from_graph(file.read(f"{PREFILTER}.onnx"))
                classifier, anomaly = (from_graph(file.read(f"{role}.onnx")) for role in (CLASSIFIER, ANOMALY_MODEL))
                classifier = with_covers(classifier, np.load(io.BytesIO(file.read(PATHS)), allow_pickle=False))
            except ValueError as error:
                raise InputError(f"{name}: cannot be improved, since {error}") from error
        return cls(prefilter, classifier, anomaly, replace(manifest, hashes={}, self_test={}))

    def used_features(self) -> set[str]:
        return {self.manifest.features[column] for model in MODELS for column in getattr(self, model).used_columns()}

    def with_features(self, features: list[str], usual: dict[str, list[float]]) -> "ImprovedDetector":
        """The same models for rows of other columns, which must include all that they use."""
        used = self.used_features()
        places = columns_of([name if name in used else features[0] for name in self.manifest.features], features)
        manifest = replace(self.manifest, features=features, usual={name: usual[name] for name in features})
        prefilter = self.prefilter.moved(places, len(features))
        return ImprovedDetector(prefilter, self.classifier.moved(places), self.anomaly.moved(places), manifest)

    def probabilities(self, rows: Values) -> Values:
        margins = self.classifier.margins(rows)
        benign, odds = expit(margins[:, :1]), np.exp(margins[:, 1:] - margins[:, 1:].max(axis=1, keepdims=True))
        return np.hstack([benign, (1 - benign) * odds / odds.sum(axis=1, keepdims=True)])

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        for model in MODELS:
            getattr(self, model).save(folder / f"{model}.npz")
        facts = {"format": FORMAT, "manifest": self.manifest.to_fields()}
        (folder / "model.json").write_text(json.dumps(facts, allow_nan=False))

    @classmethod
    def load(cls, folder: Path) -> "ImprovedDetector":
        facts = json.loads((folder / "model.json").read_bytes())
        if (facts["format"], facts["manifest"]["feature_version"]) != (FORMAT, DEFINITION_VERSION):
            raise InputError(f"{folder}: was trained by another version of roadwatch; train it again")
        prefilter = Prefilter.load(folder / "prefilter.npz")
        classifier, anomaly = (Trees.load(folder / f"{model}.npz") for model in ("classifier", "anomaly"))
        return cls(prefilter, classifier, anomaly, Manifest.from_fields(facts["manifest"]))

"""A bundle's manifest. docs/reference/bundles.md describes the format."""

import dataclasses
import json
import math
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

from roadwatch.meter.settings import NO_METER, FlowRules
from roadwatch.models.table_bundles import check_table

FORMAT_VERSION = 1
BENIGN = "Benign"
LONGEST_CLASS = 255
# The roles of a bundle's models, as its members and its manifest name them.
PREFILTER, CLASSIFIER, ANOMALY_MODEL = ROLES = "gate", "namer", "anomaly"
ROLE_WORDS = {PREFILTER: "prefilter", CLASSIFIER: "classifier", ANOMALY_MODEL: "anomaly model"}  # for printed text
EXACT, LOOSEST = 1e-4, 0.05  # self-test tolerances
MOST_POINTS = 64

ConfidenceMap = list[list[float]]  # points of an incident's score and its confidence, with straight lines between


@dataclass(frozen=True)
class Thresholds:
    prefilter: float  # rows at or above it go on to the classifier
    alert: float  # rows at or above it, by the verdict's score, are evidence
    sure: float  # a few rows at or above it open an incident at once

    def __post_init__(self) -> None:
        if not all(isinstance(value, int | float) and 0 <= value <= 1 for value in asdict(self).values()):
            raise ValueError("thresholds must be from 0 to 1")

    def to_fields(self) -> dict[str, float]:
        return {PREFILTER: self.prefilter, "alert": self.alert, "sure": self.sure}

    @classmethod
    def from_fields(cls, fields: dict[str, float]) -> "Thresholds":
        others = dict(fields)
        return cls(others.pop(PREFILTER), **others)


@dataclass(frozen=True)
class Manifest:
    feature_version: int
    features: list[str]
    rules: FlowRules
    classes: list[str]  # the classifier's outputs, Benign first
    thresholds: Thresholds
    usual: dict[str, list[float]]  # by feature: low, median and high in ordinary traffic
    hashes: dict[str, str]  # SHA-256 of every other member
    self_test: dict[str, list[list[float]]]  # made-up "rows", and each model's scores for them
    provenance: dict[str, Any]
    verdict: str = CLASSIFIER  # whose score says that a row is an attack
    batch_rows: int | None = None  # for models whose working memory grows with the batch
    tolerance: float = EXACT  # of the self-test; 8-bit arithmetic rounds differently on other processors
    baseline: dict[str, Any] | None = None  # what `roadwatch baseline` learnt of a site
    confidence: ConfidenceMap | None = None  # without it, an alert's confidence is the bare score
    table: dict[str, Any] | None = None  # why it cannot run on packets, and how to read its columns of text
    format: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        if self.classes[0] != BENIGN or not all(isinstance(name, str) for name in self.classes):
            raise ValueError(f"classes must be names, {BENIGN} first")
        if not all(0 < len(name) <= LONGEST_CLASS for name in self.classes):
            raise ValueError(f"a class's name must have from 1 to {LONGEST_CLASS} characters")
        if len(self.classes) < 2 or not self.features or any(map(_repeats, (self.classes, self.features))):
            raise ValueError("there must be features and a class of attack, each named once")
        if self.verdict not in (CLASSIFIER, PREFILTER) or not 0 <= self.tolerance <= LOOSEST:
            raise ValueError("the verdict or the tolerance is out of range")
        if self.batch_rows is not None and not (isinstance(self.batch_rows, int) and self.batch_rows > 0):
            raise ValueError("batch_rows must be a positive whole number")
        if not isinstance(self.provenance, dict):
            raise ValueError("the provenance must be an object")
        if self.confidence is not None and not _is_rising_map(self.confidence):
            raise ValueError(f"confidence must be 2 to {MOST_POINTS} rising pairs of numbers, from 0 to under 1")
        if self.table is not None or self.rules.dialect == NO_METER:
            check_table(self.table, self.features, self.rules)
        for name in self.features:
            if [math.isfinite(value) for value in self.usual.get(name, ())] != [True] * 3:
                raise ValueError(f"no usual values for {name!r}")

    def to_fields(self) -> dict[str, Any]:
        fields = asdict(self) | {"thresholds": self.thresholds.to_fields()}
        for name in ("confidence", "table"):
            if fields[name] is None:
                del fields[name]  # which an earlier roadwatch would refuse
        return fields

    def to_json(self) -> bytes:
        return json.dumps(self.to_fields(), allow_nan=False, sort_keys=True).encode()

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Manifest":
        plain = dict(fields)
        rules, thresholds = FlowRules(**plain.pop("rules")), Thresholds.from_fields(plain.pop("thresholds"))
        return cls(rules=rules, thresholds=thresholds, **plain)


def unknown_keys(fields: dict[str, Any]) -> list[str]:
    """Those that a later release may have added, and that could change what the rest mean."""
    sections = {
        "": (fields, {one.name for one in dataclasses.fields(Manifest)}),
        "rules.": (fields["rules"], {one.name for one in dataclasses.fields(FlowRules)}),
        "thresholds.": (fields["thresholds"], set(Thresholds(0, 0, 0).to_fields())),
    }
    return [prefix + key for prefix, (given, known) in sections.items() for key in sorted(given.keys() - known)]


def _is_rising_map(points: ConfidenceMap) -> bool:
    is_in_range = all(len(point) == 2 and all(0 <= value < 1 for value in point) for point in points)
    return (
        is_in_range and 2 <= len(points) <= MOST_POINTS and all(a < c and b <= d for (a, b), (c, d) in pairwise(points))
    )


def _repeats(names: list[str]) -> bool:
    return len(set(names)) < len(names)

"""What is to be exported: a prefilter and a classifier, the rows to check them on, and the rest of their bundle."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from roadwatch.errors import InputError
from roadwatch.incidents.classes import ANOMALY
from roadwatch.meter.features import DEFINITION_VERSION
from roadwatch.meter.settings import NO_METER, FlowRules
from roadwatch.models.manifest import BENIGN, CLASSIFIER, PREFILTER, ConfidenceMap, Manifest, Thresholds
from roadwatch_export.bundle.ordinary import fit_anomaly, usual_values
from roadwatch_export.bundle.thresholds import Scores, carried_over, for_false_rates
from roadwatch_export.convert.ensembles import pruning_steps
from roadwatch_export.convert.families import as_prefilter, conversion_of
from roadwatch_export.convert.graphs import anomaly_graph, prefilter_graph
from roadwatch_export.convert.variant import Conversion, ModelVariant
from roadwatch_export.stored.detector import FittedDetector
from roadwatch_export.stored.model import BINARY, MULTICLASS
from roadwatch_export.stored.prefilter import Prefilter
from roadwatch_export.stored.run import CALIBRATION, DETECTOR, VALIDATION, FrozenRun, KeptRows
from roadwatch_export.trees.ensemble import from_xgboost, joined_as_classifier

UNSUPERVISED = "isolation"
PERCEPTRON_BATCH_ROWS = 64  # it works on three copies of them

# From the prefilter's scores and the verdict's: first the original's, then those to set thresholds on.
ThresholdRule = Callable[[tuple[Scores, Scores], tuple[Scores, Scores]], Thresholds]


@dataclass(frozen=True)
class Plan:
    models: dict[str, Conversion]  # by role: PREFILTER, then CLASSIFIER
    anomaly: bytes | None  # None where the prefilter is the anomaly model
    manifest: Manifest  # but for what depends on the graphs
    rows: KeptRows
    rows_are: str
    thresholds: ThresholdRule


def detector_plan(fitted: FittedDetector, rows: KeptRows) -> Plan:
    """It is pruned lightly or not at all, whatever the budgets, since cross-validation tested it so."""
    width, attacks = len(fitted.features), len(fitted.classes) - 1
    trees = joined_as_classifier(from_xgboost(fitted.attack_model), from_xgboost(fitted.classifier), attacks)
    prefilter = prefilter_conversion(fitted.prefilter, width)
    light, exact, *_ = pruning_steps(trees, "benign or softmax", width)
    return Plan(
        {PREFILTER: prefilter, CLASSIFIER: Conversion(DETECTOR, fitted.probabilities, exact, [light, exact])},
        anomaly_graph(fitted.anomaly, width),
        _manifest(fitted.features, fitted.rules, fitted.classes, fitted.usual, fitted.provenance, fitted.confidence),
        rows,
        "of the detector's training rows, so these figures show what reduction changed, and not accuracy",
        partial(_as_many_pass, fitted.thresholds),
    )


def prefilter_conversion(prefilter: Prefilter, width: int) -> Conversion:
    """It is too small to be worth reducing."""
    perceptron, trees = prefilter
    parts = [f"a perceptron of {sum(layer.size for layer in perceptron.weights):,} weights"] if perceptron else []
    parts += [f"trees of {trees.splits:,} splits"] if trees else []
    batch_rows = PERCEPTRON_BATCH_ROWS if perceptron else None
    variant = ModelVariant(" and ".join(parts), prefilter_graph(prefilter, width), True, trees, batch_rows)
    return Conversion(DETECTOR, prefilter.scores, lambda: variant, [lambda: variant])


def study_plan(run: FrozenRun, prefilter_name: str, classifier_name: str) -> Plan:
    """The prefilter is a binary model, and gives the verdict. The classifier only says which attack it is."""
    source = run.facts["source"]
    binary = run.model(prefilter_name, BINARY)
    table = None if binary.deployable else _as_table_bundle(run)
    if source["feature_version"] != DEFINITION_VERSION:
        raise InputError(f"{run.folder}: was trained by another version of roadwatch; train it again")
    classifier = run.model(classifier_name, MULTICLASS if run.has_model(classifier_name, MULTICLASS) else BINARY)
    rows, calibration = run.rows(VALIDATION), run.rows(CALIBRATION)
    ordinary = calibration.values[calibration.labels == 0]
    prefilter = as_prefilter(conversion_of(binary, calibration.values))
    unsupervised = prefilter_name == UNSUPERVISED
    classes = [BENIGN, ANOMALY] if unsupervised else classifier.classes
    usual = usual_values(ordinary, binary.features)
    rules = FlowRules(dialect=NO_METER) if table else FlowRules(**source["rules"])
    manifest = _manifest(binary.features, rules, classes, usual, _provenance(run), table=table)
    return Plan(
        {PREFILTER: prefilter, CLASSIFIER: conversion_of(classifier, calibration.values)},
        None if unsupervised else anomaly_graph(fit_anomaly(ordinary), len(binary.features)),
        replace(manifest, verdict=PREFILTER),
        rows,
        "validation rows, on which the thresholds were also set",
        lambda _, scores: for_false_rates(scores[1], rows.labels > 0, is_chance=not unsupervised),
    )


def _as_table_bundle(run: FrozenRun) -> dict[str, Any]:
    why = f"{run.folder}: its models cannot run on packets: {run.facts['obstacle']}"
    if "reading" not in run.facts:
        raise InputError(f"{why}. Train it again with this roadwatch, for a bundle that scores tables")
    if not run.facts["reading"]:
        raise InputError(f"{why}. Nor can they score a table, which lacks the columns that --windows derived")
    return {"obstacle": run.facts["obstacle"], **run.facts["reading"]}


def _as_many_pass(fitted: Thresholds, original: tuple[Scores, Scores], exported: tuple[Scores, Scores]) -> Thresholds:
    prefilter = carried_over(fitted.prefilter, original[0], exported[0])
    return Thresholds(prefilter, *(carried_over(one, original[1], exported[1]) for one in (fitted.alert, fitted.sure)))


def _provenance(run: FrozenRun) -> dict[str, Any]:
    source = run.facts["source"]
    provenance = {"run": run.sha256, "data": {name: source[name] for name in ("kind", "title", "credit")}}
    return provenance | {source["kind"]: sorted(file["sha256"][:10] for file in run.facts["data"])}


def _manifest(
    features: list[str],
    rules: FlowRules,
    classes: list[str],
    usual: dict[str, list[float]],
    provenance: dict[str, Any],
    confidence: ConfidenceMap | None = None,
    table: dict[str, Any] | None = None,
) -> Manifest:
    try:
        return Manifest(
            DEFINITION_VERSION,
            features,
            rules,
            classes,
            Thresholds(1, 1, 1),
            usual,
            {},
            {},
            provenance,
            confidence=confidence,
            table=table,
        )
    except ValueError as error:
        raise InputError(f"the run gives no bundle: {error}") from error

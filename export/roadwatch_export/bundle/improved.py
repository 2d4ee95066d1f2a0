"""The bundle of an improved detector. Its trees are packed whole, since `train` checked them so."""

from roadwatch.models.manifest import CLASSIFIER, PREFILTER
from roadwatch_export.bundle.pack import pack
from roadwatch_export.bundle.plan import Plan, prefilter_conversion
from roadwatch_export.convert.ensembles import pruning_steps
from roadwatch_export.convert.graphs import anomaly_graph
from roadwatch_export.convert.variant import Conversion
from roadwatch_export.stored.improved import ImprovedDetector
from roadwatch_export.stored.run import DETECTOR, KeptRows


def improved_plan(detector: ImprovedDetector, rows: KeptRows) -> Plan:
    return Plan(
        _conversions(detector),
        anomaly_graph(detector.anomaly, len(detector.manifest.features)),
        detector.manifest,
        rows,
        "of the rows that improved it, most of them simulated, so these figures are not its accuracy",
        lambda *_: detector.manifest.thresholds,
    )


def unverified_bundle(detector: ImprovedDetector) -> bytes:
    """With the very graphs that `export` will give."""
    variants = {role: conversion.float_variant() for role, conversion in _conversions(detector).items()}
    return pack(detector.manifest, variants, anomaly_graph(detector.anomaly, len(detector.manifest.features)))


def _conversions(detector: ImprovedDetector) -> dict[str, Conversion]:
    width = len(detector.manifest.features)
    _, exact, *_ = pruning_steps(detector.classifier, "benign or softmax", width)
    return {
        PREFILTER: prefilter_conversion(detector.prefilter, width),
        CLASSIFIER: Conversion(DETECTOR, detector.probabilities, exact, [exact]),
    }

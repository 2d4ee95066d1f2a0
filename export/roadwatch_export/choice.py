"""Which of a run's models to export."""

import logging
from importlib.util import find_spec

from roadwatch.errors import CheckError, InputError
from roadwatch.models.manifest import CLASSIFIER, PREFILTER
from roadwatch_export.bundle.improved import improved_plan
from roadwatch_export.bundle.plan import UNSUPERVISED, Plan, detector_plan, study_plan
from roadwatch_export.stored.detector import FittedDetector
from roadwatch_export.stored.improved import ImprovedDetector
from roadwatch_export.stored.model import BINARY, MULTICLASS
from roadwatch_export.stored.run import DETECTOR, DETECTOR_ROWS, FrozenRun
from roadwatch_export.verify.acceptance import accepted_bundle
from roadwatch_export.verify.limits import Costs
from roadwatch_export.verify.reduction import Rejected

SMALLER = "Try another --model, or fewer rows (`train --max-rows`)"
SMALLER_DETECTOR = "Try fewer classes"  # its size follows them, and not the rows
NEEDS_TENSORFLOW = "cnn needs TensorFlow; run `pip install '.[cnn]'` in the roadwatch checkout"

log = logging.getLogger("roadwatch")


def export_run(run: FrozenRun, name: str | None, limits: Costs, *, keep_float: bool = False) -> bytes:
    """With no name: the detector, which alone was tested on incidents; or else the best two models that pass."""
    if _has_detector(run) and name in (None, DETECTOR):
        queues = {PREFILTER: [DETECTOR], CLASSIFIER: [DETECTOR]}
    else:
        queues = _named(run, name) if name else _ranked(run)
    while True:
        prefilter, classifier = queues[PREFILTER][0], queues[CLASSIFIER][0]
        try:
            return accepted_bundle(_plan(run, prefilter, classifier), limits, keep_float=keep_float)
        except Rejected as rejection:
            queue = next((queue for queue in (queues[rejection.role], *queues.values()) if len(queue) > 1), None)
            if queue is None:
                advice = SMALLER_DETECTOR if _has_detector(run) and prefilter == DETECTOR else SMALLER
                raise CheckError(
                    f"no bundle was written: {rejection}. {advice}; --limit raises a limit for a larger unit"
                ) from rejection
            log.info("passing over %s as the prefilter with %s as the classifier: %s", prefilter, classifier, rejection)
            del queue[0]


def _has_detector(run: FrozenRun) -> bool:
    return run.has_detector or run.is_improvement


def _plan(run: FrozenRun, prefilter: str, classifier: str) -> Plan:
    if run.is_improvement:
        return improved_plan(ImprovedDetector.load(run.detector_folder()), run.rows(DETECTOR_ROWS))
    if run.has_detector and prefilter == DETECTOR:
        return detector_plan(FittedDetector.load(run.detector_folder()), run.rows(DETECTOR_ROWS))
    return study_plan(run, prefilter, classifier)


def _named(run: FrozenRun, name: str) -> dict[str, list[str]]:
    held = list(dict.fromkeys([DETECTOR] * _has_detector(run) + run.ranked(BINARY)))
    if name not in held:
        raise InputError(f"{run.folder}: holds no model named {name!r}; it has {', '.join(held) or 'none'}")
    if not _loadable(name):
        raise InputError(NEEDS_TENSORFLOW)
    return {PREFILTER: [name], CLASSIFIER: [name]}


def _ranked(run: FrozenRun) -> dict[str, list[str]]:
    """The Isolation Forest misses whole classes, so it is never chosen over a model that learnt from labels."""
    if not (binary := run.ranked(BINARY)):
        raise InputError(f"{run.folder}: holds no fitted model")
    prefilters = [name for name in binary if name != UNSUPERVISED and _loadable(name)]
    if not prefilters:
        return _named(run, binary[0])
    return {PREFILTER: prefilters, CLASSIFIER: list(filter(_loadable, run.ranked(MULTICLASS))) or prefilters[:1]}


def _loadable(name: str) -> bool:
    return name != "cnn" or all(map(find_spec, ("tensorflow", "tf2onnx")))

"""Measures the detector by incident where there are too few networks to cross-validate it."""

import logging
from collections import defaultdict
from collections.abc import Sequence

from roadwatch.errors import InputError
from roadwatch_train.data.captures.examples import make_examples
from roadwatch_train.data.captures.labels import Capture
from roadwatch_train.data.dataset import Json
from roadwatch_train.detector.crossval import as_exported
from roadwatch_train.detector.fitting import DetectorSettings, fit
from roadwatch_train.evaluate.evaluation import evaluate_capture, summarise
from roadwatch_train.run.executors import Executors

EVERY = 3  # one capture in so many of each class is held out

log = logging.getLogger("roadwatch")


def measure_held_out(captures: Sequence[Capture], settings: DetectorSettings, executors: Executors) -> Json | None:
    """Real captures are held out if there are enough, and otherwise simulated ones. None if neither are."""
    held = _chosen([one for one in captures if not one.simulated]) or _chosen(
        [one for one in captures if one.simulated]
    )
    if not held:
        return None
    log.info("fitting it again without %d captures, to measure it on them", len(held))
    # Metered again, since the run's own rows have the held-out captures laid under others.
    with executors.metering() as executor:
        rest = [capture for capture in captures if capture not in held]
        examples = make_examples(rest, settings.rules, settings.seed, executor, executors.cache)
    try:
        bundle = as_exported(fit(examples, settings, {}), examples)
    except InputError as error:
        log.warning("not measured on held-out captures: without them, %s", error)
        return None
    outcomes = [evaluate_capture(bundle, capture) for capture in held]
    return {"captures": len(held), "simulated": held[0].simulated, "alone": summarise(outcomes)}


def _chosen(captures: Sequence[Capture]) -> list[Capture]:
    by_class = defaultdict(list)
    for capture in captures:
        by_class[frozenset(attack.name for attack in capture.attacks)].append(capture)
    return [capture for alike in by_class.values() for capture in alike[EVERY - 1 :: EVERY]]

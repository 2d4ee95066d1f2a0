"""Cross-validation by network, through the whole path: meter, exported ONNX and incident layer."""

import zlib
from collections.abc import Sequence

import numpy as np

from roadwatch.detect.bundle import Bundle
from roadwatch_train.captures import scenes
from roadwatch_train.captures.evaluation import evaluate_packets
from roadwatch_train.captures.examples import Example
from roadwatch_train.captures.labels import Capture
from roadwatch_train.captures.matching import Outcome

FOLDS = 5


def folds_of(captures: Sequence[Capture]) -> list[frozenset[str]]:
    """Real networks, dealt out so that each fold has its share of attacks and of benign captures."""
    loads: dict[str, np.ndarray] = {}
    for capture in captures:
        if not capture.simulated:
            loads[capture.network] = loads.get(capture.network, 0) + np.array(
                [len(capture.attacks), not capture.attacks]
            )
    if len(loads) < 2:
        return []
    folds: list[set[str]] = [set() for _ in range(min(FOLDS, len(loads)))]
    totals = np.zeros((len(folds), 2))
    for network in sorted(loads, key=lambda network: (-loads[network].sum(), network)):
        emptiest = min(range(len(folds)), key=lambda fold: (totals[fold] @ loads[network], len(folds[fold])))
        folds[emptiest].add(network)
        totals[emptiest] += loads[network]
    return [frozenset(fold) for fold in folds if fold]


def without(examples: Sequence[Example], networks: frozenset[str]) -> list[Example]:
    """Also drops the examples in which these networks are only a background."""
    return [example for example in examples if example.networks.isdisjoint(networks)]


def evaluate_laid_over(bundle: Bundle, capture: Capture, held_out: Sequence[Capture]) -> Outcome | None:
    """The capture amid another held-out network's ordinary traffic, its victim being a busy host there."""
    random = np.random.default_rng(zlib.crc32(capture.name.encode()))
    backgrounds = [other for other in held_out if not other.attacks and other.network != capture.network]
    if not backgrounds:
        return None
    scene, background = (
        scenes.load_scene(capture),
        scenes.load_scene(backgrounds[int(random.integers(len(backgrounds)))]),
    )
    if not len(scene.packets) or not len(background.packets):
        return None
    mixed = scenes.laid_over(scene, background, random, share_host=scenes.sole_host(capture.attacks[0].victims))
    return evaluate_packets(bundle, capture, [mixed.packets])

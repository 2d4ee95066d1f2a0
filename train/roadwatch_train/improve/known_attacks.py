"""Checks that an improved bundle still finds what the old one did, on simulated attacks that neither has seen."""

import zlib
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from tqdm import tqdm

from roadwatch.decode.packet import Packets
from roadwatch_train.evaluate.evaluation import evaluate_packets
from roadwatch_train.evaluate.replays import loaded
from roadwatch_train.improve.simulated import Draw, amid, draws, simulated_backgrounds

PER_SCENE = 2  # every second one is laid over the user's traffic
PER_TASK = 8
MOST_LOST, MOST_LOST_OF_A_CLASS = 0.02, 0.2  # of those found before; a single attack may always be lost

Json = dict[str, Any]


def check_known_attacks(
    old: bytes, new: bytes, backgrounds: Sequence[Packets], first_seed: int, executor: Executor
) -> Json:
    task = partial(_replayed, old, new, backgrounds)
    fresh = draws(first_seed, attacks=PER_SCENE, ordinary=0)
    done = executor.map(task, [fresh[at : at + PER_TASK] for at in range(0, len(fresh), PER_TASK)])
    attacks = list(chain.from_iterable(tqdm(done, "Checking", -(-len(fresh) // PER_TASK), disable=None, leave=False)))
    known = [name for name in loaded(old).manifest.classes if any(attack["class"] == name for attack in attacks)]
    classes = {name: _tally([attack for attack in attacks if attack["class"] == name]) for name in known}
    total = _tally([attack for attack in attacks if attack["class"] in known])
    failed = [name for name, tally in classes.items() if _loses_too_many(tally, MOST_LOST_OF_A_CLASS)]
    return {"classes": classes, "all": total, "passed": not (failed or _loses_too_many(total, MOST_LOST))}


def _replayed(old: bytes, new: bytes, backgrounds: Sequence[Packets], fresh: Sequence[Draw]) -> list[Json]:
    attacks = []
    for draw in fresh:
        capture, traffic = draw.made()
        if draw.seed % 2 and traffic.attacks:
            random = np.random.default_rng([draw.seed, zlib.crc32(draw.scene.encode())])
            traffic = amid(traffic, backgrounds or simulated_backgrounds(), random)
        outcomes = [evaluate_packets(loaded(content), capture, [traffic.packets.copy()]) for content in (old, new)]
        for pair in zip(*(outcome.findings for outcome in outcomes), strict=True):
            found, named = [bool(one.incidents) for one in pair], [one.named for one in pair]
            attacks.append({"class": pair[0].attack.name, "found": found, "named": named})
    return attacks


def _tally(attacks: Sequence[Json]) -> Json:
    """`found` and `named` are before and after."""
    counts = {key: [sum(attack[key][side] for attack in attacks) for side in (0, 1)] for key in ("found", "named")}
    return {"attacks": len(attacks), **counts, "lost": sum(attack["found"] == [True, False] for attack in attacks)}


def _loses_too_many(tally: Json, share: float) -> bool:
    return bool(tally["lost"] > max(1, share * tally["found"][0]))

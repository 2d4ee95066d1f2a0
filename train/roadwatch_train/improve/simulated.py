"""Simulated traffic, made where it is needed. It stands in for the data that a bundle was trained on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from roadwatch.decode.packet import PACKET, Packets
from roadwatch_train.data.captures.labels import Capture, read_labels
from roadwatch_train.data.captures.traffic import Traffic, laid_over, packet_batches, read_packets, sole_host
from roadwatch_train.evaluate.matching import Outcome
from roadwatch_train.simulate import simulate
from roadwatch_train.simulate.catalog import DEFAULT_SCENES, SCENES

BACKGROUND_SCENES = "browsing", "windows-office", "busy-site", "polled-unit"
BACKGROUNDS, BACKGROUND_PACKETS = 8, 10_000  # of the user's


class Draw(NamedTuple):
    """One capture of a scene."""

    scene: str
    seed: int

    @property
    def is_attack(self) -> bool:
        return ".attacks." in SCENES[self.scene].fill.__module__

    def made(self) -> tuple[Capture, Traffic]:
        with TemporaryDirectory(prefix="roadwatch-") as folder:
            (capture,) = read_labels(simulate(Path(folder), seed=self.seed, per_scene=1, scenes=[self.scene]))
            traffic = Traffic(read_packets(capture.path), capture.attacks, frozenset())
        return replace(capture, name=f"{self.scene}, seed {self.seed}"), traffic


def draws(first_seed: int, attacks: int, ordinary: int) -> list[Draw]:
    """So many of each scene of attacks, and of each of ordinary traffic."""
    return [
        Draw(scene, first_seed + number)
        for scene in DEFAULT_SCENES
        for number in range(attacks if Draw(scene, 0).is_attack else ordinary)
    ]


@cache
def simulated_backgrounds() -> list[Packets]:
    return [Draw(scene, 0).made()[1].packets for scene in BACKGROUND_SCENES]


def own_backgrounds(outcomes: Sequence[Outcome]) -> list[Packets]:
    """The start of the ordinary captures with the most false incidents, since the corrections will be about those."""
    ordinary = [outcome for outcome in outcomes if outcome.observed.flows and not outcome.capture.attacks]
    ordinary.sort(key=lambda outcome: (len(outcome.unmatched), outcome.observed.flows), reverse=True)
    return [_first_packets(outcome.capture.path) for outcome in ordinary[:BACKGROUNDS]]


def _first_packets(path: Path) -> Packets:
    packets = np.zeros(0, PACKET)
    for batch in packet_batches(path):
        if len(packets := np.concatenate([packets, batch], dtype=PACKET)) >= BACKGROUND_PACKETS:
            break
    return packets[:BACKGROUND_PACKETS]


def amid(traffic: Traffic, backgrounds: Sequence[Packets], random: np.random.Generator) -> Traffic:
    """The attack laid over one of the backgrounds, where a lone victim takes the place of a busy host."""
    background = Traffic(backgrounds[int(random.integers(len(backgrounds)))], (), frozenset())
    return laid_over(traffic, background, random, share_host=sole_host(traffic.attacks[0].victims))

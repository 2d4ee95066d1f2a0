"""Simulated traffic, made where it is needed. It stands in for the data that a bundle was trained on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from roadwatch.decode.packet import Packets
from roadwatch_train.data.captures.labels import Capture, read_labels
from roadwatch_train.data.captures.traffic import Traffic, laid_over, read_packets, sole_host
from roadwatch_train.simulate import simulate
from roadwatch_train.simulate.catalog import DEFAULT_SCENES, SCENES

BACKGROUND_SCENES = "browsing", "windows-office", "busy-site", "polled-unit"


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


def amid(traffic: Traffic, backgrounds: Sequence[Packets], random: np.random.Generator) -> Traffic:
    """The attack laid over one of the backgrounds, where a lone victim takes the place of a busy host."""
    background = Traffic(backgrounds[int(random.integers(len(backgrounds)))], (), frozenset())
    return laid_over(traffic, background, random, share_host=sole_host(traffic.attacks[0].victims))

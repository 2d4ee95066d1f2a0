"""Has the simulator write captures, and puts them through the detector as if they had just happened."""

import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from roadwatch.blindness.rule import assess_blindness, totals_of
from roadwatch.capture.files import read_frames
from roadwatch.detector import Detector
from roadwatch.events import Alert, SightingsEvent
from roadwatch.evidence.folder import EvidenceFolder
from roadwatch.models.bundle import load_bundle

LEARNT_FROM = ("cabinet-days", "cabinet-laptop")
SCENES = (
    *("cabinet-quiet", "cabinet-scan", "cabinet-thin-scan", "cabinet-guessing", "cabinet-flood", *LEARNT_FROM),
    *("cabinet-polling", "one-way-route", "v2x-flood", "v2x-sybil"),
)
TAKES = 2  # of each scene, so that units differ a little


class Seen(NamedTuple):
    alerts: list[Alert]
    sightings: list[SightingsEvent]
    stats: dict[str, Any]
    inventory: dict[str, Any] | None


class Traffic:
    def __init__(self, folder: Path) -> None:
        self._captures, self.evidence = folder / "captures", folder / "evidence"
        self._bundle = load_bundle()

    def simulate(self) -> None:
        """By its command, since the hub imports nothing of the workstation's."""
        command = [sys.executable, "-P", "-m", "roadwatch", "simulate", "--out", str(self._captures), "--seed", "1"]
        subprocess.run([*command, "--per-scene", str(TAKES), "--scene", *SCENES], check=True, stdout=subprocess.DEVNULL)

    def play(self, scene: str, take: int, unit: str, end: float) -> Seen:
        """The packets themselves are moved in time, to end at `end`, so that evidence agrees with its alerts."""
        capture = [self._captures / scene / f"{take % TAKES}.pcap"]
        shift = int(end * 1e6) - max(int(frames.records["time"][-1]) for frames in read_frames(capture))
        detector = Detector(self._bundle, host=unit, learns=scene in LEARNT_FROM)
        alerts: list[Alert] = []
        sightings: list[SightingsEvent] = []
        detector.evidence_into(EvidenceFolder(self.evidence / unit).add)
        detector.sightings_into(sightings.append)
        for frames in read_frames(capture):
            frames.records["time"] += shift
            alerts += detector.feed(frames)
        alerts += detector.finish()
        stats = detector.counters()
        stats["blindness"] = assess_blindness(totals_of(stats))
        return Seen(alerts, sightings, dict(stats), detector.site.listing() if scene in LEARNT_FROM else None)

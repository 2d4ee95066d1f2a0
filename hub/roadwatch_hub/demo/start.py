"""Opens the demo's hub, fills it the first time, and keeps its units alive."""

import logging
from dataclasses import replace
from itertools import cycle
from pathlib import Path

from roadwatch_hub.demo import folder
from roadwatch_hub.demo.story import Story
from roadwatch_hub.demo.traffic import Traffic
from roadwatch_hub.demo.units import SimulatedUnits
from roadwatch_hub.folder import open_hub
from roadwatch_hub.hub import Feature, Hub, Task
from roadwatch_hub.settings import Settings

BEAT_SECONDS = 30
# So that there is something to see arriving.
ATTACK_SECONDS = 180
ATTACKS = (
    ("ring-10", "cabinet-scan"),
    ("bus-102", "v2x-flood"),
    ("ring-12", "cabinet-scan"),
    ("main-06", "cabinet-flood"),
)

log = logging.getLogger("roadwatch")


def open_demo(data: Path, settings: Settings) -> Hub:
    """Of the settings it takes only those of the web server and of summaries: no database, broker or webhook."""
    is_filled, traffic = folder.claim(data), Traffic(data / "units")
    hub = open_hub(data, replace(Settings(), web=settings.web, summaries=settings.summaries))
    if not is_filled:
        log.info("simulating a fleet, and replaying its captures through the detector")
        traffic.simulate()
    hub.broker = fleet = SimulatedUnits(hub, traffic)
    if is_filled:
        fleet.resume()
    else:
        Story(hub, fleet).play()
        folder.mark_filled(data)
    hub.features = [*hub.features, Feature(tasks=[Task(0.5, _Life(hub, fleet).go_on)])]
    return hub


class _Life:
    """One task does it all, since the units have one intake and it is for one thread."""

    def __init__(self, hub: Hub, fleet: SimulatedUnits) -> None:
        self._fleet, self._attacks = fleet, cycle(ATTACKS)
        self._next_beat, self._next_attack = 0.0, hub.now() + ATTACK_SECONDS

    def go_on(self, hub: Hub) -> None:
        self._fleet.answer()
        if hub.now() >= self._next_beat:
            self._next_beat = hub.now() + BEAT_SECONDS
            self._fleet.beat()
        if hub.now() >= self._next_attack:
            self._next_attack = hub.now() + ATTACK_SECONDS
            self._fleet.see(*next(self._attacks))

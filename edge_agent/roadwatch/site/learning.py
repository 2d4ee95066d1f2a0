"""All that a detector learns of its site by itself: the inventory and the ranges."""

from typing import Any

from roadwatch.site.anomalies import AnomalySource
from roadwatch.site.inventory import Inventory
from roadwatch.site.ranges.learner import RangeLearner
from roadwatch.site.state import Learner, SiteState


class Learning:
    """Incidents that `start` and `stop` close come with the detector's next alerts."""

    def __init__(self, inventory: Inventory, anomalies: AnomalySource) -> None:
        self.learners: dict[str, Learner] = {}  # none while it is off
        self._inventory, self._anomalies = inventory, anomalies

    @property
    def are_ranges_judged(self) -> bool:
        return bool(self.learners and self.learners["ranges"].progress()["judging"])

    def start(self, state: SiteState, *, bridges_gaps: bool = False) -> list[str]:
        """A learner whose part is missing or damaged starts from nothing. Returns what was wrong."""
        ranges = self._anomalies.learner = RangeLearner()
        self.learners = {"inventory": self._inventory, "ranges": ranges}
        faults = []
        for name, learner in self.learners.items():
            learner.bridges_gaps = bridges_gaps
            try:
                learner.restore(state.get(name, {}))
            except ValueError as error:
                faults.append(str(error))
                learner.restore({})
        return faults

    def stop(self) -> None:
        self.learners, self._anomalies.learner = {}, None
        self._inventory.stop()

    def saved(self) -> SiteState:
        return {name: learner.saved() for name, learner in self.learners.items()}

    def progress(self) -> dict[str, Any]:
        """The inventory's, with that of the ranges under their name."""
        if not self.learners:
            return {}
        return {**self._inventory.progress(), "ranges": self.learners["ranges"].progress()}

    def counters(self) -> dict[str, Any]:
        return {"site": self.progress() | self._inventory.sizes()} if self.learners else {}

    def listing(self, max_devices: int | None = None, max_connections: int | None = None) -> dict[str, Any]:
        return self.progress() | self._inventory.listing(max_devices, max_connections)

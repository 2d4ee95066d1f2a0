"""Spares the unit's flash. A heartbeat a minute would be nearly all that a quiet unit writes."""

from roadwatch.config.settings import Config
from roadwatch.events import Stats

USUAL_SECONDS = 900
WATCHED_CLOSELY = 60  # whoever sets a shorter heartbeat wants to see each one


class DiskHeartbeats:
    def __init__(self) -> None:
        self._due = 0.0
        self._gist: object = None

    def is_due(self, stats: Stats, config: Config, now: float) -> bool:
        """One with a change of health, bundle or configuration always is."""
        health = stats["health"]
        gist = health["healthy"], len(health["problems"]), len(health["notes"]), stats["bundle"], config
        if gist == self._gist and now < self._due:
            return False
        seconds = config.disk_heartbeat_seconds or USUAL_SECONDS * (config.heartbeat_seconds >= WATCHED_CLOSELY)
        self._gist, self._due = gist, now + seconds - config.heartbeat_seconds / 2
        return True

"""The whole path, from frames to events. It opens nothing and reads no clock, so replay and live capture share it."""

from typing import Any

from roadwatch.capture.frames import Frames
from roadwatch.detect.bundle import Bundle
from roadwatch.detect.events import Event, alert_event
from roadwatch.detect.incidents import Case, IncidentTracker, State
from roadwatch.detect.scoring import find_evidence
from roadwatch.meter.batch import Rows
from roadwatch.meter.decode import Decoder
from roadwatch.meter.meter import Meter
from roadwatch.meter.packet import Packets
from roadwatch.meter.settings import MeterLimits


class Detector:
    """Each method that is given packets or time returns the alerts that they brought."""

    def __init__(self, bundle: Bundle, *, host: str, limits: MeterLimits | None = None) -> None:
        self.bundle = bundle
        self.host = host
        self._decoder = Decoder()
        self._meter = Meter(bundle.manifest.rules, limits or MeterLimits(), self._score)
        self._incidents = IncidentTracker(self._report)
        self._alerts: list[Event] = []

    @property
    def stamp(self) -> int:
        """The present in packet time: microseconds since the epoch."""
        return self._meter.now - self._meter.offset

    def feed(self, frames: Frames) -> list[Event]:
        return self.feed_packets(self._decoder.decode(frames))

    def feed_packets(self, packets: Packets) -> list[Event]:
        self._meter.feed(packets)
        return self._collect()

    def advance(self, stamp: int) -> list[Event]:
        """Move time on to a packet time, on a silent link."""
        self._meter.advance(stamp)
        return self._collect()

    def finish(self) -> list[Event]:
        """Score what is left, and close every incident."""
        self._meter.finish()
        self._incidents.finish(self._meter.now)
        return self._collect()

    def counters(self) -> dict[str, Any]:
        return {"decoder": self._decoder.counters(), **self._meter.counters(), "incidents": self._incidents.counters()}

    def _score(self, rows: Rows) -> None:
        for evidence in find_evidence(self.bundle, rows):
            self._incidents.add(evidence)

    def _report(self, case: Case, state: State, now: int) -> None:
        self._alerts.append(alert_event(case, state, now, self.host))

    def _collect(self) -> list[Event]:
        self._incidents.advance(self._meter.now)
        alerts, self._alerts = self._alerts, []
        return alerts

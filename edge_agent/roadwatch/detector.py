"""The whole path, from frames to events. It opens nothing and reads no clock, so replay and live capture share it."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from roadwatch.blindness.replies import ReplyCounter
from roadwatch.capture.frames import Frames
from roadwatch.decode.packet import Packets
from roadwatch.events import Alert, Counts, Sightings, SightingsEvent, State, Stats, sightings_event
from roadwatch.evidence.collector import Collector, Report, Sink, report_of
from roadwatch.incidents.alerts import alert_event, incident_id
from roadwatch.incidents.classes import ANOMALY
from roadwatch.incidents.model_source import ModelSource
from roadwatch.incidents.source import Batch, EvidenceSource
from roadwatch.incidents.tracking.tracker import OpenIncident
from roadwatch.meter.batch import Rows, Subject
from roadwatch.meter.decode import Decoder
from roadwatch.meter.dialects import create_meter
from roadwatch.meter.settings import NATIVE, FlowRules, MeterLimits
from roadwatch.models.bundle import Bundle
from roadwatch.sightings.digest import Digests
from roadwatch.site.anomalies import AnomalySource
from roadwatch.site.baseline import baseline_of
from roadwatch.site.declaration import Declaration
from roadwatch.site.expected import ExpectedTraffic
from roadwatch.site.inventory import Inventory
from roadwatch.site.learning import Learning
from roadwatch.site.over_limit import OverLimitSource
from roadwatch.site.sampler import SampleChunk, Sampler


class Detector:
    """Each method that is given packets or time returns the alerts that they brought."""

    def __init__(
        self,
        bundle: Bundle,
        *,
        host: str,
        limits: MeterLimits | None = None,
        expected: Sequence[Declaration] = (),
        learns: bool = False,
        screen: Callable[[Packets], None] | None = None,
        is_own: Callable[[Subject], bool] = lambda row: False,
    ) -> None:
        """`screen` sees each batch first, and may keep a packet from the meter by clearing its kind.

        `is_own` tells the rows of the caller's own connections, which are never anomalies. One that `learns` starts to
        learn its site from nothing; `site` can also start from a saved state.
        """
        self.bundle = bundle
        self.host = host
        self.clock_correction = 0  # live, how far the system clock has been set; it is added to the times in alerts
        self._decoder = Decoder()
        self._screen = screen
        self._limits = limits or MeterLimits()
        self._meter = create_meter(bundle.manifest.rules, self._limits, self._observe)
        self._former_counts: dict[str, Counts] = {}  # of meters that have been replaced
        self._expected = ExpectedTraffic(expected)

        def is_excused(row: Subject, class_name: str) -> bool:
            return is_own(row) or self._expected.suppresses(row, class_name)

        self.inventory = Inventory(self._report, lambda: self.bundle, is_excused)
        anomalies = AnomalySource(self._report, is_excused, is_left_to_inventory=self.inventory.answers_for)
        self.site = Learning(self.inventory, anomalies)
        if learns:
            self.site.start({})
        # They see each batch in this order, and their alerts of one moment come in it.
        self._sources: list[EvidenceSource] = [
            ModelSource(self._report, self._expected.suppresses),
            anomalies,
            OverLimitSource(self._report),
            self.inventory,
        ]
        self._replies = ReplyCounter()
        self._sample_sink: Callable[[SampleChunk], object] | None = None
        self._sampler: Sampler | None = None
        self._alerts: list[tuple[int, int, Report]] = []  # with their times, and which source's they are
        self._evidence = Collector()
        self._is_excused = is_excused
        self._digests: Digests | None = None

    @property
    def stamp(self) -> int:
        """The present in packet time: microseconds since the epoch."""
        return self._meter.now - self._meter.offset

    def feed(self, frames: Frames) -> list[Alert]:
        self._decoder.count_repeats(self.bundle.manifest.rules.dialect != NATIVE)
        return self.feed_packets(self._decoder.decode(frames), frames)

    def feed_packets(self, packets: Packets, frames: Frames | None = None) -> list[Alert]:
        if self._screen:
            self._screen(packets)
        clock_state = self._meter.clock_state
        self._expected.count(packets, clock_state)
        self._evidence.begin(packets, frames, clock_state)
        self._meter.feed(packets)
        self.inventory.feed(packets, clock_state)
        return self._collect()

    def advance(self, stamp: int) -> list[Alert]:
        """Move time on to a packet time, on a silent link."""
        clock_state = self._meter.clock_state
        self._meter.advance(stamp)
        self.inventory.wait(stamp, clock_state)
        return self._collect()

    def finish(self) -> list[Alert]:
        """Score what is left, and close every incident."""
        self._meter.finish()
        for source in self._sources:
            source.finish(self._meter.now)
        self.sample_into(None)
        if self._digests:
            self._digests.finish(self._meter.now)
        return self._collect()

    def reconfigure(
        self, bundle: Bundle, *, host: str, limits: MeterLimits, expected: Sequence[Declaration] = ()
    ) -> list[Alert]:
        """Open incidents carry on. So do flows and windows, unless the rules or the limits differ."""
        if (bundle.manifest.rules, limits) != (self.bundle.manifest.rules, self._limits):
            self._replace_meter(bundle.manifest.rules, limits)
        self.bundle, self.host, self._limits = bundle, host, limits
        self._expected.declare(expected)
        self.sample_into(self._sample_sink)
        return self._collect()

    def close_incident(self, incident: str) -> list[Alert]:
        """By its id. One that is not open, or is the inventory's, is left alone."""
        for source in self._sources:
            source.tracker.close_early(lambda ongoing: incident_id(ongoing) == incident, self._meter.now)
        return self._collect()

    def sample_into(self, sink: Callable[[SampleChunk], object] | None) -> None:
        """Start or stop handing over a sample of the rows. A baseline can use only roadwatch's own features."""
        self._sample_sink, rules = sink, self.bundle.manifest.rules
        if self._sampler and (self._sampler.sink, self._sampler.rules) != (sink, rules):
            self._sampler.finish()
            self._sampler = None
        if sink and not self._sampler and rules.dialect == NATIVE:
            self._sampler = Sampler(rules, sink, self._meter.now)

    def evidence_into(self, sink: Sink | None) -> None:
        """Start or stop handing over the headers of incidents' packets."""
        self._evidence.sink = sink

    def sightings_into(self, sink: Callable[[SightingsEvent], object] | None) -> None:
        """Start or stop handing over a digest each hour. One that has started keeps its sink."""

        def report(digest: Sightings, now: int) -> object:
            return sink and sink(sightings_event(digest, now - self._meter.offset + self.clock_correction, self.host))

        self._digests = (self._digests or Digests(report, self._is_excused, self._meter.now)) if sink else None

    def counters(self) -> Stats:
        is_looking = self.bundle.baseline_limits is not None or ANOMALY in self.bundle.manifest.classes
        stats = {
            "decoder": self._decoder.counters(),
            **self._meter.counters(),
            "expected": self._expected.counters(self._meter.now),
            "anomaly": {"looking": is_looking or self.site.are_ranges_judged},
            **self.site.counters(),
        }
        for groups in (self._former_counts, self._replies.counters(), *(source.counters() for source in self._sources)):
            _add_counts(stats, groups)
        return cast(Stats, stats)

    def _replace_meter(self, rules: FlowRules, limits: MeterLimits) -> None:
        self._meter.finish()
        _add_counts(self._former_counts, self._meter.counters())
        del self._former_counts["clock"]  # its counts go to the next meter with it
        clock_state = self._meter.clock_state  # incidents keep time by it
        del self._meter  # first, so that two never take memory at once
        self._meter = create_meter(rules, limits, self._observe)
        self._meter.clock_state = clock_state

    def _observe(self, rows: Rows) -> None:
        batch = Batch(rows, self.bundle, list(self._expected.over_ceiling(rows)))
        for observer in self._observers():
            observer.observe(batch)
        self._replies.observe(batch)

    def _observers(self) -> Sequence[EvidenceSource | Sampler | Digests]:
        return [*self._sources, *(one for one in (self._sampler, self._digests) if one)]

    def _report(self, source: EvidenceSource, ongoing: OpenIncident, state: State, now: int) -> None:
        evidence = ongoing.incident.best_evidence
        baseline, row = baseline_of(evidence.bundle), evidence.values
        anomaly_score = 0.0  # of the inventory's incidents, which have no row
        if len(row):
            anomaly_score = baseline.score(row) if baseline else float(evidence.bundle.anomaly(row[None])[0, 0])
        alert = alert_event(
            ongoing, state, now, self.host, source.reasons(ongoing.incident), anomaly_score, self.clock_correction
        )
        self._alerts.append((now, self._sources.index(source), report_of(now, alert, ongoing.incident)))

    def _collect(self) -> list[Alert]:
        for observer in self._observers():
            observer.advance(self._meter.now)
        alerts, self._alerts = self._alerts, []
        reports = [report for _, _, report in sorted(alerts, key=lambda entry: entry[:2])]
        return self._evidence.complete(reports, self.clock_correction, self._meter.now)


def _add_counts(totals: dict[str, Any], groups: dict[str, Counts]) -> None:
    for group, counts in groups.items():
        total = totals.setdefault(group, {})
        total |= {name: total.get(name, 0) + count for name, count in counts.items()}

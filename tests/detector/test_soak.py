"""A month of packet time through one detector, which learns its site and keeps evidence. SOAK_DAYS makes it longer."""

import gc
import os
from collections import Counter

import numpy as np
import psutil
import pytest

from roadwatch.base.budgets import MIB
from roadwatch.base.memory import return_freed_memory
from roadwatch.bench import workloads
from roadwatch.capture.files import read_frames
from roadwatch.decode.packet import SECOND
from roadwatch.detector import Detector
from roadwatch.events import time_text
from roadwatch.evidence.folder import MAX_TOTAL_BYTES, EvidenceFolder
from roadwatch.meter.settings import MeterLimits
from roadwatch.models.bundle import load_bundle, parse_bundle
from roadwatch.outputs.destinations.metrics import GAUGES
from roadwatch.outputs.queues.output_queue import MEMORY_LINES, OutputQueue
from roadwatch.outputs.text.terminal import TextRenderer, eve_line
from roadwatch.site.folder import SiteFolder
from support import cabinet
from support.captures import START
from support.fleet import bundle_variant
from support.traffic import CLIENT, SERVER, Metered, as_array, tcp, udp

MINUTE, HOUR, DAY = (seconds * SECOND for seconds in (60, 3600, 86_400))
DAYS = int(os.environ.get("SOAK_DAYS", "30"))  # a multiple of len(CLOCK_STEPS)
WARM_DAYS = 12  # past the 8 days that an incident is remembered, and at one place in the clock steps
CLOCK_STEPS = [-HOUR, 400 * DAY, 3 * SECOND, -3 * SECOND, -400 * DAY, HOUR]

pytestmark = pytest.mark.slow


class Unit:
    """Plays captures at its own clock's time, and with addresses that are new each time. Its own site stays."""

    def __init__(self, folder):
        self.clock, self.plays = START, 0
        self.detector = Detector(load_bundle(), host="unit", learns=True, screen=self._move_addresses)
        self.site, self.evidence = SiteFolder(folder / "site"), EvidenceFolder(folder / "evidence")
        self.detector.evidence_into(self.evidence.add)
        self.queue, self._render = OutputQueue(), TextRenderer()  # of an output that never works
        self.states, self.classes = Counter(), set()

    def play(self, capture):
        self.plays += 1
        for frames in read_frames([capture]):
            frames.records["time"] += self.clock - START
            frames.records["length"] = 65_535  # so that 32 bits would not hold their sum
            self.publish(self.detector.feed(frames))
            end = int(frames.records["time"][-1])
        self.clock = end

    def live(self, span):
        packets = cabinet.on_link(cabinet.ordinary(0, span // SECOND))
        packets["time"] += self.clock
        self.publish(self.detector.feed_packets(packets))
        self.clock = int(packets["time"][-1])

    def wait(self, span):
        for _ in range(span // MINUTE):
            self.clock += MINUTE
            self.publish(self.detector.advance(self.clock))

    def publish(self, alerts):
        for alert in alerts:
            self._render(alert)
            self.queue.put(eve_line(alert))
            self.states[alert["roadwatch"]["state"]] += 1
            self.classes.add(alert["roadwatch"]["class"])

    def _move_addresses(self, packets):
        for end in ("src", "dst"):
            packets[end]["high"][packets["src_mac"] == 0] = self.plays  # only the cabinet's have a MAC


def totals(counters):
    return {
        (group, name): count
        for group, counts in counters.items()
        if isinstance(counts, dict)
        for name, count in counts.items()
        if isinstance(count, int) and name not in GAUGES
    }


def memory_in_use():
    gc.collect()
    return_freed_memory()
    return np.array([psutil.Process().memory_info().rss, len(gc.get_objects())])


def test_a_month_of_floods_clock_steps_and_reloads(tmp_path):
    traffic = workloads.ordinary(flows=300), workloads.flood(50_000), workloads.attacks(8)
    ordinary, flood, attacks = (workloads.write(tmp_path / str(number), one) for number, one in enumerate(traffic))
    unit, before, memory = Unit(tmp_path), {}, []
    for number in range(MEMORY_LINES):
        unit.queue.put(f"{number:1500}")

    for day in range(DAYS):
        unit.play(ordinary)
        unit.live(8 * HOUR)
        unit.play(flood)
        unit.clock += CLOCK_STEPS[day % len(CLOCK_STEPS)]  # with the flood's incident open, as for the reload
        bundle = parse_bundle(bundle_variant(day, as_retrained=True), "update")
        limits = MeterLimits(flows=16_384 >> day % 2)
        unit.publish(unit.detector.reconfigure(bundle, host="unit", limits=limits))
        unit.play(attacks)
        unit.wait(16 * HOUR)
        unit.site.save(unit.detector.site.saved())
        after = totals(unit.detector.counters())
        assert all(after[name] >= count for name, count in before.items())
        assert unit.states["open"] == unit.states["close"] > day
        before = after
        if day + 1 in (WARM_DAYS, DAYS):
            memory.append(memory_in_use())

    resident, objects = memory[1] - memory[0]
    print(
        f"after day {WARM_DAYS}: {resident / MIB:.2f} MiB and {objects} objects more; {unit.states['open']} incidents"
    )
    assert resident < MIB and objects < 200
    assert after["decoder", "pkts"] == DAYS * sum(map(len, traffic))
    assert unit.detector.site.are_ranges_judged and "New Connection" in unit.classes
    assert unit.detector.site.start(unit.site.read()) == [] and unit.detector.site.progress()["judging"]
    kept = [path.stat().st_size for path in unit.evidence.path.iterdir()]
    assert len(kept) > DAYS and sum(kept) <= MAX_TOTAL_BYTES
    assert after["decoder", "bytes"] == 65_535 * after["decoder", "pkts"] > 1 << 32
    assert after["clock", "steps_back"] >= DAYS // 3
    assert unit.detector.stamp == unit.clock > START + DAYS * DAY

    scan = as_array([tcp(port / 100, CLIENT, 40000, SERVER, port, "S") for port in range(1, 300)])
    scan["time"] += unit.clock - START
    opened = unit.detector.feed_packets(scan)[0]
    assert opened["roadwatch"]["class"].endswith("Scan")
    assert time_text(unit.clock) < opened["timestamp"] < time_text(unit.clock + 3 * SECOND)


def test_one_flow_lasts_a_month():
    packets = np.full(DAYS * DAY // (10 * SECOND), udp(0, CLIENT, 5000, SERVER, 4500, payload=65_000))
    packets["time"] += np.arange(len(packets)) * 10 * SECOND
    (flow,) = Metered(finished_only=True).run(packets)
    assert flow.bytes == 65_000 * len(packets) > 1 << 32
    assert flow["flow_duration"] == DAYS * DAY // SECOND - 10

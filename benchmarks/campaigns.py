"""A simulated fleet, whose captures go through the detector and whose events go to a hub. Exits 1 on a wrong result.

An ordinary week, in which one manager polls every unit, must give no campaign. A scanner that then tries two ports on
each unit must give one, with no alert.
"""

import argparse
import json
import sys
from collections import Counter
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from roadwatch.capture.files import read_frames
from roadwatch.detector import Detector
from roadwatch.models.bundle import Bundle, load_bundle
from roadwatch_hub.campaigns.queries import Campaign, CampaignFilter, list_campaigns
from roadwatch_hub.folder import open_hub
from roadwatch_hub.hub import Message
from roadwatch_hub.ingest.intake import Intake
from roadwatch_train.simulate import stacks
from roadwatch_train.simulate.network import Network
from roadwatch_train.simulate.packets.wire import FILE_HEADER
from roadwatch_train.simulate.protocols.icmp import ping
from roadwatch_train.simulate.protocols.tcp import CLOSED, FILTERED, Connection, fail_to_connect
from roadwatch_train.simulate.protocols.udp import udp_query
from roadwatch_train.simulate.rng import Rng
from roadwatch_train.simulate.roadside.backhaul import SNMP, Site
from roadwatch_train.simulate.roadside.day import DAY, HOUR, MINUTE
from roadwatch_train.simulate.roadside.timers import every

MANAGER, TIME_SERVER, SCANNER = "198.51.100.10", "192.0.2.123", "203.0.113.5"
MIDNIGHT = 20_500 * DAY
SCAN_HOURS = 3


def capture(number: int, seconds: int, *, is_scanned: bool) -> bytes:
    """One unit's. At one site in seven, the controller that the manager checks is dead."""
    rng = Rng(0, "fleet", number)
    net = Network(rng, ipv6=False)
    site = Site(net)
    unit, is_dead = site.unit, number % 7 == 0
    manager, clock, scanner = (
        net.remote([stacks.LINUX], ip_address(ip).packed) for ip in (MANAGER, TIME_SERVER, SCANNER)
    )
    site.manager = manager

    def check_controller(time: float) -> None:
        if is_dead:
            fail_to_connect(net, time, manager, site.controller, 502, FILTERED, 5)
        else:
            Connection(net, time, manager, site.controller, 502).close()

    for stream in (
        every(rng, 5 * MINUTE, lambda time: ping(net, time, manager, unit, rng.getrandbits(16), 0)),
        every(rng, 20 * MINUTE, lambda time: udp_query(net, time, manager, unit, SNMP, (120, 300))),
        every(rng, 30 * MINUTE, check_controller),
        every(rng, DAY, lambda time: site.script(time, 1)),
        every(rng, 1024, lambda time: udp_query(net, time, unit, clock, 123, (48, 48))),
    ):
        stream(0, seconds)
    if is_scanned:
        start = rng.uniform(0, seconds - MINUTE)
        fail_to_connect(net, start, scanner, unit, 23, rng.pick(CLOSED, FILTERED), 2)
        if rng.chance(0.3):
            Connection(net, start + 1, scanner, unit, 8080).close()
        else:
            fail_to_connect(net, start + 1, scanner, unit, 8080, CLOSED, 2)
    return FILE_HEADER + net.recording.take(seconds, MIDNIGHT * 10**6)


def events_of(bundle: Bundle, path: Path, unit: str) -> list[Any]:
    detector, events = Detector(bundle, host=unit), list[Any]()
    detector.sightings_into(events.append)
    for frames in read_frames([path]):
        events += detector.feed(frames)
    return [*detector.finish(), *events]


def run_fleet(units: int, seconds: int, *, is_scanned: bool) -> tuple[Counter[str], list[Campaign]]:
    bundle, counts = load_bundle(), Counter[str]()
    with TemporaryDirectory() as folder:
        hub, path = open_hub(Path(folder, "hub"), now=lambda: MIDNIGHT + seconds), Path(folder, "unit.pcap")
        for number in range(units):
            unit = f"rsu-{number:03}"
            path.write_bytes(capture(number, seconds, is_scanned=is_scanned))
            events = events_of(bundle, path, unit)
            counts.update(event["event_type"] for event in events)
            messages = [Message(unit, one["event_type"], json.dumps(one).encode(), hub.now()) for one in events]
            if skipped := Intake(hub).take(messages):
                raise ValueError(skipped[0].reason)
        campaigns = list_campaigns(hub, CampaignFilter()).items
        hub.database.engine.dispose()
    return counts, campaigns


def report(title: str, counts: Counter[str], campaigns: list[Campaign]) -> None:
    print(f"{title}: {counts['alert']} alerts, {counts['sightings']} digests, {len(campaigns)} campaigns", flush=True)
    for one in campaigns:
        print(f"    {one.source} at {one.unit_count} units: {', '.join(one.classes + one.services)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=200)
    parser.add_argument("--days", type=int, default=7)
    args = parser.parse_args()
    counts, found = run_fleet(args.units, SCAN_HOURS * HOUR, is_scanned=True)
    report("Thin scan", counts, found)
    ordinary_counts, false = run_fleet(args.units, args.days * DAY, is_scanned=False)
    report(f"{args.days} ordinary days", ordinary_counts, false)
    return int(bool(counts["alert"] or false) or [one.source for one in found] != [SCANNER])


if __name__ == "__main__":
    sys.exit(main())

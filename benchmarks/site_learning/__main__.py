"""What a unit learns by itself: `python -m benchmarks.site_learning DATA`, where DATA holds the real captures.

It exits 1 if a check fails. Every intrusion is simulated, and so are the roadside days, which have no radio.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path

import numpy as np

from benchmarks.site_baseline import BEHAVIOURS, DAY, busiest_client, table_text
from benchmarks.site_learning import disk, intrusions
from benchmarks.site_learning.intrusions import DEADLINES, PEER, Scene, merged
from benchmarks.site_learning.unit import HOUR, Unit, opened_by_learning, packaged
from roadwatch.capture.files import read_frames
from roadwatch.decode.packet import Packets, from_ip
from roadwatch.detector import Detector
from roadwatch.errors import InputError
from roadwatch.outputs.text.terminal import headline
from roadwatch_train.data.captures.traffic import read_packets
from roadwatch_train.simulate.packets.wire import FILE_HEADER
from roadwatch_train.simulate.rng import Rng
from roadwatch_train.simulate.roadside.days_on_end import DaysOnEnd

FIRST_SEED = 4000  # the rules were made on lower ones
DEVICES = "captures/tj-oconnor"
LEARNING, LEAD_IN, SCENE = 3 * DAY, HOUR // 6, HOUR // 2
WAYS = {False: "undisturbed", True: "with a bundle update and a kill"}
PARTS = "devices", "days", "others", "flood", "disk"
# What a baseline made by hand does not find either, by the start of the site's name.
NEVER_FOUND = {"blink": {"upload 500 B/s", PEER}}


@dataclass
class Result:
    false_incidents: list[dict] = field(default_factory=list)
    found: dict[str, dict[str, float]] = field(default_factory=dict)


def real_device(path: Path, folder: Path, *, is_disturbed: bool) -> Result:
    """The week is judged as it is. For the intrusions it is learnt again, with a simulated controller beside it."""
    packets = read_packets(path)
    start, device = int(packets["time"][0]), busiest_client(packets)
    week, short = (Unit(folder / name, start, is_disturbed=is_disturbed, bridges_gaps=True) for name in "ab")
    week.feed(packets)
    end = start + LEARNING + SCENE
    packets = merged(packets[packets["time"] < end], intrusions.controller(device, start, end))
    short.feed(packets[packets["time"] < start + LEARNING])
    later = packets[packets["time"] >= start + LEARNING]
    scene = Scene(later, start + LEARNING + LEAD_IN, device, intrusions.CONTROLLER_MAC)
    found = dict(intrusions.try_each(short.detector.site.saved(), short.bundle, scene))
    return Result(opened_by_learning(week.alerts + week.detector.finish()), found)


def simulated_site(seed: int, days: int, folder: Path) -> dict[bool, Result]:
    site = DaysOnEnd(Rng(seed, "days", 0))
    units = {way: Unit(folder / str(way), site.midnight, is_disturbed=way) for way in WAYS}
    results = {way: Result() for way in WAYS}
    for day in range(days):
        states, early = {way: unit.detector.site.saved() for way, unit in units.items()}, []
        for packets in _decoded(site.next_day(), folder / "stretch.pcap"):
            while site.reboots:
                back = site.midnight + round(site.reboots.pop()[1] * 1e6)
                for unit in units.values():
                    unit.events[back] = unit.reboot
            for unit in units.values():
                unit.feed(packets)
            if day * DAY == LEARNING:
                early.append(packets[packets["time"] < site.midnight + LEARNING + SCENE])
        for way, unit in units.items() if early else ():
            unit_address, mac = from_ip(ip_address(site.site.unit.ip)), int.from_bytes(site.site.controller.mac)
            scene = Scene(merged(*early), site.midnight + LEARNING + LEAD_IN, unit_address, mac)
            results[way].found = dict(intrusions.try_each(states[way], unit.bundle, scene))
    for way, unit in units.items():
        results[way].false_incidents = opened_by_learning(unit.alerts + unit.detector.finish())
    return results


def _decoded(chunks: Iterator[bytes], path: Path) -> Iterator[Packets]:
    for chunk in chunks:
        path.write_bytes(FILE_HEADER + chunk)
        yield read_packets(path)


def check_sites(title: str, results: dict[str, Result]) -> Iterator[bool]:
    print(f"\n## {title}\n")
    rows = [["", *results], ["---", *["--:"] * len(results)]]
    rows.append(["False incidents", *(str(len(one.false_incidents)) for one in results.values())])
    for name in (intrusions.LAPTOP, intrusions.DHCP, intrusions.SILENCE, *BEHAVIOURS):
        cells = []
        for site, result in results.items():
            delay = min(result.found[name].values(), default=None)
            is_excused = name in NEVER_FOUND.get(site.partition("-")[0], ())
            yield is_excused or (delay is not None and 0 <= delay <= DEADLINES.get(name, np.inf))
            cells.append("missed" if delay is None else f"{delay:.0f} s")
        rows.append([f"{name} (simulated)", *cells])
    print(table_text(iter(rows)))
    false_incidents = [(site, alert) for site, result in results.items() for alert in result.false_incidents]
    for site, alert in false_incidents:
        print(f"{site}: {alert['timestamp']} {headline(alert)}: {alert['roadwatch']['reasons'][0]['text']}")
    yield len(false_incidents) <= 1


def check_others(data: Path) -> bool:
    """Each capture is learnt from nothing."""
    paths = [path for path in sorted(data.rglob("*.*cap*")) if path.is_file() and path.parent != data / DEVICES]
    gained = judged = unread = 0
    for path in paths:
        detector = Detector(packaged(), host="", learns=True)
        try:
            alerts = [alert for frames in read_frames([path]) for alert in detector.feed(frames)]
        except InputError:
            unread += 1
            continue
        judged += detector.site.progress()["judging"]
        for alert in opened_by_learning(alerts + detector.finish()):
            gained += 1
            print(f"{path}: {headline(alert)}")
    print(
        f"\n{len(paths) - unread} other captures, {judged} of them long enough to be judged, gained {gained} incidents"
    )
    return bool(paths) and not gained


def check_flood(path: Path, folder: Path) -> Iterator[bool]:
    packets = read_packets(path)
    start, device = int(packets["time"][0]), busiest_client(packets)
    print()
    for day, each in ((1, 1), (1, 2), (3, 1), (3, 2)):
        split, outcomes = start + day * DAY + HOUR // 2, []
        for count in (0, 1_000_000):
            unit = Unit(Path(tempfile.mkdtemp(dir=folder)), start, is_disturbed=False)
            unit.feed(
                merged(packets[packets["time"] < split + HOUR // 10], intrusions.flood(device, split, count, each))
            )
            unit.save()
            listing = unit.detector.site.listing()
            outcomes.append((unit.folder.file.stat().st_size, listing["devices"], listing["connections"]))
        (before, *calm), (after, *flooded) = outcomes
        verdict = "the same" if calm == flooded else "CHANGED"
        print(f"A million new addresses and MACs on day {day + 1}, {each} packets each: ", end="")
        print(f"the state has {after:,} bytes, and {before:,} without them; the inventory is {verdict}")
        yield calm == flooded and after <= 1.05 * before


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED, metavar="N", help="default: %(default)s")
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="simulated sites; default: %(default)s")
    parser.add_argument("--days", type=int, default=10, metavar="N", help="at each; default: %(default)s")
    args = parser.parse_args()
    devices = sorted((args.data / DEVICES).glob("*.pcap"))
    if not devices or args.seeds < 1 or args.days < 4:
        parser.error(f"{args.data / DEVICES} must hold the week-long captures, and each site needs at least 4 days")
    passed: list[bool] = []
    with tempfile.TemporaryDirectory() as temporary:

        def folder() -> Path:
            return Path(tempfile.mkdtemp(dir=temporary))

        sites: dict[str, dict[bool, Result]] = {}
        for path in devices if "devices" in args.only else ():
            sites[path.stem] = {way: real_device(path, folder(), is_disturbed=way) for way in WAYS}
        for seed in range(args.first_seed, args.first_seed + args.seeds) if "days" in args.only else ():
            sites[f"simulated {seed}"] = simulated_site(seed, args.days, folder())
        for way, title in WAYS.items() if sites else ():
            passed += check_sites(title, {name: results[way] for name, results in sites.items()})
        if "others" in args.only:
            passed.append(check_others(args.data))
        if "flood" in args.only:
            passed += check_flood(devices[-1], folder())
        if "disk" in args.only:
            passed.append(disk.check(devices[-1], folder()))
    print(f"\n{sum(passed)} of {len(passed)} checks passed")
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())

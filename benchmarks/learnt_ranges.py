"""The ranges that a unit learns by itself, on real, week-long captures: `python -m benchmarks.learnt_ranges FOLDER`.

Each device's week is replayed from nothing. Then each simulated behaviour of site_baseline.py is laid over the hour
that follows its first three days. With `--cpu`, it compares the CPU time of a replay with and without ranges.
"""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.site_baseline import BEHAVIOURS, DAY, busiest_client, laid_over, outcome_text, stamp_of, table_text
from roadwatch.decode.packet import SECOND, Packets
from roadwatch.detector import Detector
from roadwatch.incidents.classes import ANOMALY, OF_THE_INVENTORY
from roadwatch.models.bundle import DEFAULT_BUNDLE, Bundle, load_bundle
from roadwatch.site.ranges.learner import RangeLearner
from roadwatch.site.state import Part
from roadwatch_train.data.captures.traffic import read_packets

LEARNING = 3 * DAY
HOUR = DAY // 24
ROUNDS = 5  # of each timing; the least counts


def learning(bundle: Bundle, part: Part | None = None, *, bridges_gaps: bool = True) -> tuple[Detector, RangeLearner]:
    """As in `replay --site`."""
    detector = Detector(bundle, host="")
    if faults := detector.site.start({"ranges": part or {}}, bridges_gaps=bridges_gaps):
        raise ValueError(faults)
    return detector, detector.site.learners["ranges"]


def played(bundle: Bundle, batches: Iterable[Packets], part: Part | None = None) -> tuple[list[dict], RangeLearner]:
    """The alerts that open incidents, other than the inventory's, and what has been learnt."""
    detector, ranges = learning(bundle, part)
    alerts = [alert for packets in batches for alert in detector.feed_packets(packets)] + detector.finish()
    opened = (alert for alert in alerts if alert["roadwatch"]["state"] == "open")
    return [alert for alert in opened if alert["roadwatch"]["class"] not in OF_THE_INVENTORY], ranges


@dataclass
class Result:
    false_alarms: int
    found: dict[str, tuple[str, float] | None]  # by behaviour: as what, and after how many seconds


def measure(capture: Path, bundle: Bundle, behaviours=tuple(BEHAVIOURS), learnt: int = LEARNING) -> Result:
    packets = read_packets(capture)
    alerts = played(bundle, [packets])[0]
    split, device = int(packets["time"][0]) + learnt, busiest_client(packets)
    part = played(bundle, [packets[packets["time"] < split]])[1].saved()
    after, start = packets[(split <= packets["time"]) & (packets["time"] < split + 2 * HOUR)], split + HOUR
    found = {}
    for name in behaviours:
        opened = played(bundle, [laid_over(after, name, device, start)], part)[0]
        ours = [one for one in opened if one["roadwatch"]["class"] == ANOMALY and one.get("dest_ip") == "203.0.113.99"]
        found[name] = (ANOMALY, (stamp_of(ours[0]) - start) / SECOND) if ours else None
    return Result(sum(alert["roadwatch"]["class"] == ANOMALY for alert in alerts), found)


def _table(results: dict[str, Result]) -> Iterator[list[str]]:
    yield ["", *results]
    yield ["---", *["--:"] * len(results)]
    yield ["False Anomaly incidents", *(str(one.false_alarms) for one in results.values())]
    for name in BEHAVIOURS:
        yield [f"{name} (simulated)", *(outcome_text(one.found[name]) for one in results.values())]


def _cpu_seconds(*arguments: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "roadwatch", *map(str, arguments)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _cpu_table(captures: list[Path], site: Path, model: Path, folder: Path) -> Iterator[list[str]]:
    """The ranges are those of `site`. In any other capture most rows are beyond them, which is the dearest case."""
    adapted, learnt, copy = folder / "site.bundle", folder / "learnt", folder / "copy"
    _cpu_seconds("baseline", site, "--model", model, "--out", adapted)
    _cpu_seconds("replay", site, "--model", model, "--site", learnt)
    yield ["", "Plain", "With a baseline", "With a learnt site"]
    yield ["---", "--:", "--:", "--:"]
    for capture in [site, *captures]:
        rounds = []
        for _ in range(ROUNDS):
            shutil.copytree(learnt, copy, dirs_exist_ok=True)
            ways = [model], [adapted], [model, "--site", copy]
            rounds.append([_cpu_seconds("replay", capture, "--model", *way) for way in ways])
        plain, *others = map(min, zip(*rounds, strict=True))
        yield [capture.name, f"{plain:.2f} s", *(f"{other / plain:.2f} times" for other in others)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with one pcap for each device")
    parser.add_argument("--model", type=Path, default=DEFAULT_BUNDLE)
    parser.add_argument("--cpu", type=Path, nargs="*", metavar="CAPTURE", help="time the largest pcap, and these too")
    args = parser.parse_args()
    captures = sorted(args.folder.glob("*.pcap"))
    if args.cpu is not None:
        site = max(captures, key=lambda path: path.stat().st_size)
        with tempfile.TemporaryDirectory() as folder:
            print(table_text(_cpu_table(args.cpu, site, args.model, Path(folder))))
    else:
        bundle = load_bundle(args.model)
        print(table_text(_table({path.stem: measure(path, bundle) for path in captures})))


if __name__ == "__main__":
    main()

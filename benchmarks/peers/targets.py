"""What roadwatch must achieve on the benchmark captures."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from benchmarks.peers.programs import Run
from roadwatch.decode.packet import SECOND

# By capture: the most of softflowd's CPU time that roadwatch may need, with each one's start-up taken off.
SHARES = {"mixed": 0.33, "real": 0.5, "flood": 0.2}
MOST_MIB = 85
# By capture and peer: how many times roadwatch's CPU time the peer must need.
LEADS = {"mixed": {"nfstream": 10}, "flood": {"nfstream": 50, "suricata": 5}}
LONGER = 10
MOST_TIME_GROWTH = 11
MOST_MEMORY_CHANGE = 0.05
LATEST_OPENING_SECONDS = 1


class Check(NamedTuple):
    met: bool
    text: str


def check_share(capture: str, ours: Run, softflowd: Run) -> Check:
    # Its other "ignored" packets are among those processed.
    counts = re.findall(r"(?<=Packets processed: )\d+|\d+(?= non-IP)", softflowd.output)
    if (read := sum(map(int, counts))) != packets(ours):
        return Check(False, f"{capture}: softflowd read {read:,} packets, and roadwatch {packets(ours):,}")
    share, whole = ours.net_seconds / softflowd.net_seconds, ours.cpu_seconds / softflowd.cpu_seconds
    found = f"{share:.3f} of softflowd's CPU time without start-up (at most {SHARES[capture]}), and {whole:.3f} with it"
    return Check(0 < share <= SHARES[capture], f"{capture}: {found}")


def check_leads(capture: str, ours: Run, peers: Mapping[str, Run]) -> Iterator[Check]:
    for peer, lead in LEADS.get(capture, {}).items():
        if peer in peers:
            found = peers[peer].cpu_seconds / ours.cpu_seconds
            yield Check(found >= lead, f"{capture}: 1/{found:.1f} of {peer}'s CPU time (at most 1/{lead})")


def check_memory(capture: str, ours: Run) -> Check:
    text = f"{capture}: peak RSS {ours.peak_mib:.1f} MiB (at most {MOST_MIB})"
    return Check(ours.peak_mib <= MOST_MIB, text)


def check_incidents(capture: str, ours: Run, first_stamp: int) -> Check:
    alerts = [event for event in _events(ours) if event["event_type"] == "alert"]
    opened = [alert for alert in alerts if alert["roadwatch"]["state"] == "open"]
    classes = sorted({alert["roadwatch"]["class"] for alert in alerts})
    found = f"{capture}: incidents: {len(opened)}" + "".join(f", {name}" for name in classes)
    if capture == "mixed":
        return Check(not opened, f"{found} (none)")
    wanted = f"(one SYN Flood, within {LATEST_OPENING_SECONDS} s)"
    if not opened:
        return Check(False, f"{found} {wanted}")
    delay = datetime.fromisoformat(opened[0]["timestamp"]).timestamp() - first_stamp / SECOND
    met = len(opened) == 1 and classes == ["SYN Flood"] and 0 <= delay <= LATEST_OPENING_SECONDS
    return Check(met, f"{found}, opened after {delay:.2f} s of packet time {wanted}")


def check_growth(capture: str, short: Run, long: Run) -> Iterator[Check]:
    name = f"{capture} x{LONGER}"
    if packets(long) != LONGER * packets(short):
        yield Check(False, f"{name}: read {packets(long):,} packets ({LONGER * packets(short):,})")
    change, growth = long.peak_mib / short.peak_mib - 1, long.cpu_seconds / short.cpu_seconds
    yield Check(abs(change) <= MOST_MEMORY_CHANGE, f"{name}: peak RSS {change:+.1%} (within {MOST_MEMORY_CHANGE:.0%})")
    yield Check(growth <= MOST_TIME_GROWTH, f"{name}: {growth:.1f} times the CPU time (at most {MOST_TIME_GROWTH})")


def packets(ours: Run) -> int:
    return int(_events(ours)[-1]["stats"]["decoder"]["pkts"])


def _events(ours: Run) -> list[dict[str, Any]]:
    return [json.loads(line) for line in ours.output.splitlines()]

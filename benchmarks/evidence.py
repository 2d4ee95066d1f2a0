"""Has tshark read the evidence of every labelled attack that is found. Exits 1 if any file fails a check.

A file must open, have packets, show no payload, and have only packets between the parties that its alerts give.
Where those are a crowd, the labels say whether a host is of it.
"""

import argparse
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from ipaddress import ip_address, ip_network
from pathlib import Path
from tempfile import TemporaryDirectory

from roadwatch.api import replay
from roadwatch.events import Alert
from roadwatch.incidents.classes import DHCP_STARVATION
from roadwatch_train.data.captures.labels import Capture, Prefix, read_labels
from roadwatch_train.evaluate.matching import Observed, match_incidents

SOURCES = "icmpv6.nd.na.target_address", "arp.src.proto_ipv4", "ip.src", "ipv6.src"
TARGETS = "icmpv6.nd.ns.target_address", "arp.dst.proto_ipv4", "ip.dst", "ipv6.dst"
MACS = "eth.src", "wlan.sa", "sll.src.eth"
PAYLOADS = "tcp.payload", "udp.payload", "data.data"
FIELDS = *SOURCES, *TARGETS, *MACS, *PAYLOADS
UNJOINED = "-oip.defragment:FALSE", "-oipv6.defragment:FALSE"  # or a first fragment's headers show as data
ANYONE = [ip_network("0.0.0.0/0"), ip_network("::/0")]

Packet = dict[str, list[str]]  # each field's values, from the outermost layer in


def dissect(path: Path) -> list[Packet]:
    command = ["tshark", "-n", "-r", str(path), *UNJOINED, "-T", "fields", *(f"-e{name}" for name in FIELDS)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    cells = ([cell.split(",") if cell else [] for cell in line.split("\t")] for line in lines)
    return [dict(zip(FIELDS, row, strict=True)) for row in cells]


def has_payload(packet: Packet) -> bool:
    """What a tunnel carries is its payload too, but is then seen to hold addresses."""
    in_tunnel = len(packet["ip.src"] + packet["ipv6.src"]) > 1 or len(packet["eth.src"]) > 1
    return any(packet[name] for name in PAYLOADS if not (in_tunnel and name == "udp.payload"))


def count_others(packets: list[Packet], alerts: list[Alert], capture: Capture) -> int:
    macs = {alert["ether"]["src_mac"] for alert in alerts if "ether" in alert and "src_ip" not in alert}
    attackers = _side(alerts, "src_ip", "sources", "src_net", [attack.attackers for attack in capture.attacks])
    victims = _side(alerts, "dest_ip", "targets", "dest_net", [attack.victims for attack in capture.attacks])
    if alerts[-1]["roadwatch"]["class"] == DHCP_STARVATION:  # a client has no address yet, and knows no server's
        attackers, victims = attackers | {ip_network("0.0.0.0")}, victims | {ip_network("255.255.255.255")}

    def is_own(packet: Packet) -> bool:
        sources, targets = _values(packet, SOURCES), _values(packet, TARGETS)
        is_forward = _among(sources, attackers) and _among(targets, victims)
        is_reply = _among(targets, attackers) and _among(sources, victims)
        return is_forward or is_reply or not macs.isdisjoint(_values(packet, MACS))

    return sum(not is_own(packet) for packet in packets)


def _side(alerts: list[Alert], one: str, several: str, net: str, labelled: list[tuple[Prefix, ...]]) -> set[Prefix]:
    hosts: list[Prefix] = []
    for alert in alerts:
        fields: dict = {**alert, **alert["roadwatch"]}  # type: ignore[type-arg]
        hosts += [ip_network(host) for host in (fields.get(one), fields.get(net), *fields.get(several, [])) if host]
        if one not in fields and (f"more_{several}" in fields or several not in fields):
            hosts += [prefix for prefixes in labelled for prefix in prefixes or ANYONE]
    return set(hosts)


def _values(packet: Packet, names: Iterable[str]) -> list[str]:
    return [value for name in names for value in packet[name]]


def _among(addresses: list[str], prefixes: set[Prefix]) -> bool:
    return any(address in prefix for address in map(ip_address, addresses) for prefix in prefixes)


def check(capture: Capture, folder: Path, totals: Counter[str]) -> None:
    incidents: dict[str, list[Alert]] = defaultdict(list)
    for event in replay(capture.path, evidence=folder):
        if event["event_type"] == "alert":
            incidents[event["roadwatch"]["incident"]].append(event)
    for incident, alerts in incidents.items():
        if match_incidents(capture, alerts, Observed(0)).unmatched:
            continue
        path = folder / f"{incident}.pcapng"
        packets = dissect(path)
        faults = {
            "empty files": int(not packets),
            "packets with a payload": sum(map(has_payload, packets)),
            "packets of others": count_others(packets, alerts, capture),
        }
        totals.update(faults | {"incidents": 1, "packets": len(packets), "bytes": path.stat().st_size})
        if any(faults.values()):
            totals["failed"] += 1
            print(capture.name, incident, alerts[-1]["roadwatch"]["class"], faults, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", nargs="+", type=Path, help="labels.csv files")
    parser.add_argument("--only", default="", metavar="TEXT", help="the captures whose names hold this")
    args = parser.parse_args()
    totals: Counter[str] = Counter()
    for labels in args.labels:
        for capture in read_labels(labels):
            if capture.attacks and args.only in capture.name:
                with TemporaryDirectory() as folder:
                    check(capture, Path(folder), totals)
    print(*(f"{name}: {count:,}" for name, count in totals.items()), sep="\n")
    return int(totals["failed"] > 0 or not totals["incidents"])


if __name__ == "__main__":
    sys.exit(main())

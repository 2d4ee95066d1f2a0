"""Simulated intrusions, and how soon each is reported when it is laid over a site's traffic."""

from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import ip_address

import numpy as np

from benchmarks.site_baseline import BEHAVIOURS, NEW_HOST, sent, stamp_of
from benchmarks.site_learning.unit import judged_from
from roadwatch.decode.packet import (
    KIND_ARP,
    PACKET,
    SECOND,
    TCP,
    TO_GROUP,
    UDP,
    Address,
    Packets,
    from_ip,
    mac_text,
    to_ip,
)
from roadwatch.incidents.classes import DEVICE_SILENT, NEW_CONNECTION, NEW_DEVICE, ROGUE_SERVER
from roadwatch.models.bundle import Bundle
from roadwatch.site.state import SiteState

LAPTOP_MAC, CONTROLLER_MAC = 0x3C970E123456, 0x00A0AE000001
NOBODY, EVERYBODY = from_ip(ip_address("0.0.0.0")), from_ip(ip_address("255.255.255.255"))
LAPTOP, DHCP, SILENCE, PEER = "a new laptop", "a rogue DHCP server", "a silenced controller", "a call a minute"
DEADLINES = {LAPTOP: 10, DHCP: 10, SILENCE: 60, PEER: 300}  # seconds


@dataclass
class Scene:
    """What follows a site's learning."""

    packets: Packets
    start: int  # of each intrusion
    device: Address  # that calls out
    controller_mac: int


def merged(*parts: Packets) -> Packets:
    packets = np.concatenate(parts, dtype=PACKET)
    return packets[np.argsort(packets["time"], kind="stable")]


def neighbour_of(device: Address, last_byte: int) -> Address:
    return device[0], device[1] >> 8 << 8 | last_byte


def laptop(device: Address) -> list[Packets]:
    """It asks for a lease, and then for its neighbour."""
    asks = sent([0, 1], NOBODY, EVERYBODY, UDP, (68, 67), payload=300, src_mac=LAPTOP_MAC, marks=TO_GROUP)
    macs = {"src_mac": LAPTOP_MAC, "claimed_mac": LAPTOP_MAC}
    return [asks, sent([2], neighbour_of(device, 249), device, 0, kind=KIND_ARP, marks=TO_GROUP, **macs)]


def dhcp_offer(device: Address) -> list[Packets]:
    server = neighbour_of(device, 249)
    return [sent([0], server, EVERYBODY, UDP, (67, 68), payload=300, src_mac=LAPTOP_MAC, marks=TO_GROUP)]


def controller(device: Address, start: int, end: int) -> Packets:
    """For a site that has none: a datagram a second."""
    times = np.arange(start / SECOND, end / SECOND)
    return sent(times, neighbour_of(device, 248), device, UDP, (6053, 6053), payload=241, src_mac=CONTROLLER_MAC)


def flood(device: Address, start: int, count: int = 1_000_000, each: int = 1) -> Packets:
    """SYNs at 10,000 a second. So many of them come from `each` new address and MAC."""
    random = np.random.default_rng(0)
    packets = sent(start / SECOND + np.arange(count * each) / 10_000, NOBODY, device, TCP, (40_000, 80), tcp_flags=2)
    packets["src"]["low"] += np.repeat(random.integers(1 << 24, 223 << 24, count, np.uint64), each)
    packets["src_mac"] = np.repeat(random.integers(1, 1 << 40, count, np.uint64), each)
    return packets


def try_each(state: SiteState, bundle: Bundle, scene: Scene) -> Iterator[tuple[str, dict[str, float]]]:
    """For each intrusion, the classes of the incidents that name its party, with their delays in seconds."""

    def delays(packets: Packets, party: str, *classes: str) -> dict[str, float]:
        ours = [
            alert
            for alert in judged_from(state, packets, bundle)
            if party in (alert.get("dest_ip"), alert.get("ether", {}).get("src_mac"))
            and alert["roadwatch"]["class"] in classes
        ]
        return {alert["roadwatch"]["class"]: (stamp_of(alert) - scene.start) / SECOND for alert in reversed(ours)}

    def over(parts: list[Packets]) -> Packets:
        added = np.concatenate(parts, dtype=PACKET)
        added["time"] += scene.start
        return merged(scene.packets, added)

    yield LAPTOP, delays(over(laptop(scene.device)), mac_text(LAPTOP_MAC), NEW_DEVICE)
    yield DHCP, delays(over(dhcp_offer(scene.device)), mac_text(LAPTOP_MAC), ROGUE_SERVER)
    silenced = scene.packets.copy()
    is_gone = (silenced["src_mac"] == scene.controller_mac) & (silenced["time"] >= scene.start)
    is_gone[-1], silenced["kind"][-1] = False, 0  # time must go on, as it does on a silent link
    yield SILENCE, delays(silenced[~is_gone], mac_text(scene.controller_mac), DEVICE_SILENT)
    for name, behaviour in BEHAVIOURS.items():
        yield name, delays(over(behaviour(scene.device)), str(to_ip(NEW_HOST)), NEW_CONNECTION, "Anomaly")

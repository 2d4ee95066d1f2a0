"""Labelled packets in memory, and the changes that take shortcuts out of them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from roadwatch.capture.files import read_frames
from roadwatch.decode.packet import (
    ADDRESS,
    KIND_ARP,
    KIND_IP,
    KIND_V2X,
    PACKET,
    SECOND,
    TO_GROUP,
    Address,
    Packets,
    from_ip,
)
from roadwatch.meter.decode import Decoder
from roadwatch_train.data.captures.labels import Attack, Capture, Prefix
from roadwatch_train.workers.files import local_copy

SYN = 0x02
LEAD_IN, LEAD_OUT = 300 * SECOND, 120 * SECOND  # of background kept around what is laid over it


@dataclass(frozen=True)
class Traffic:
    packets: Packets
    attacks: tuple[Attack, ...]
    networks: frozenset[str]  # all that it holds traffic of
    bystanders: NDArray[np.void] = field(default_factory=lambda: np.zeros(0, ADDRESS))  # a background's hosts


def packet_batches(path: Path) -> Iterator[Packets]:
    """Each is valid until the next is drawn."""
    return map(Decoder().decode, read_frames([path]))


def read_packets(path: Path) -> Packets:
    batches = [packets.copy() for packets in packet_batches(path)]
    return np.concatenate([np.zeros(0, PACKET), *batches], dtype=PACKET)


def load_traffic(capture: Capture) -> Traffic:
    return Traffic(read_packets(local_copy(capture.path)), capture.attacks, frozenset([capture.network]))


def within(addresses: NDArray[np.void], prefixes: tuple[Prefix, ...]) -> NDArray[np.bool_]:
    inside = np.zeros(len(addresses), bool)
    for prefix in prefixes:
        first, last = from_ip(prefix[0]), from_ip(prefix[-1])
        high, low = addresses["high"], addresses["low"]
        inside |= (high >= first[0]) & (high <= last[0]) & (low >= first[1]) & (low <= last[1])
    return inside


def retimed(traffic: Traffic, *, scale: float = 1.0, shift: int = 0) -> Traffic:
    origin = int(traffic.packets["time"].min())
    packets = traffic.packets.copy()
    packets["time"] = origin + shift + np.round((packets["time"] - origin) * scale).astype(np.int64)

    def moved(seconds: float) -> float:
        return (origin + shift + (seconds * SECOND - origin) * scale) / SECOND

    attacks = tuple(replace(attack, start=moved(attack.start), end=moved(attack.end)) for attack in traffic.attacks)
    return replace(traffic, packets=packets, attacks=attacks)


def one_way(traffic: Traffic, *, replies: bool) -> Traffic:
    """Of each pair of hosts, only the one that spoke first is seen, or only the other."""
    packets = traffic.packets
    src, dst = _fold(packets["src"]), _fold(packets["dst"])
    _, first, pair = np.unique(src + dst + packets["kind"], return_index=True, return_inverse=True)
    keep = ((src == src[first][pair]) != replies) | (packets["kind"] == KIND_V2X)
    # Without their requests, the replies of two rightful claimants to one address could not be told from a forger's.
    is_arp = packets["kind"] == KIND_ARP
    if len(np.unique(src[is_arp])) < len(np.unique(src[is_arp] + packets["src_mac"][is_arp])):
        keep |= is_arp
    return replace(traffic, packets=packets[keep])


def cooked(traffic: Traffic) -> Traffic:
    """As `tcpdump -i any` shows what a host sends: without the link layer's word on which frames are broadcast."""
    packets = traffic.packets.copy()
    packets["marks"][packets["kind"] == KIND_ARP] &= 0xFF ^ TO_GROUP
    return replace(traffic, packets=packets)


def lossy(traffic: Traffic, random: np.random.Generator) -> Traffic:
    """As a busy mirror port shows it. A sweep is still plain to see with many more packets missing."""
    most = 0.5 if all(attack.name == "Ping Sweep" for attack in traffic.attacks) else 0.15
    return replace(traffic, packets=traffic.packets[random.random(len(traffic.packets)) > random.uniform(0.03, most)])


def broadcasts_only(traffic: Traffic) -> Traffic:
    """As a bystander on a switch port sees it."""
    return replace(traffic, packets=traffic.packets[traffic.packets["marks"] & TO_GROUP != 0])


def joined_late(traffic: Traffic, share: float) -> Traffic:
    """As if the capture had begun after this share of its packets."""
    return replace(traffic, packets=traffic.packets[int(share * len(traffic.packets)) :])


def laid_over(
    traffic: Traffic, background: Traffic, random: np.random.Generator, *, share_host: Address | None
) -> Traffic:
    """The traffic's first attack starts amid the background, one of whose busy hosts becomes `share_host`."""
    times = traffic.packets["time"]
    start = max(int(times.min()), int(min(attack.start for attack in traffic.attacks) * SECOND))
    moment = int(random.choice(background.packets["time"][: 1 + len(background.packets) * 2 // 3]))
    packets = background.packets.copy()
    packets["time"] += start - moment
    packets = packets[(packets["time"] >= start - LEAD_IN) & (packets["time"] <= times.max() + LEAD_OUT)]
    if (traffic.packets["kind"] == KIND_V2X).any():  # one channel does not hold the vehicles of two roads
        packets = packets[packets["kind"] != KIND_V2X]
    _move_away(packets)
    unicast = packets[(packets["kind"] == KIND_IP) & (packets["marks"] & TO_GROUP == 0)]
    if share_host is not None and len(unicast):
        calls = unicast[(unicast["tcp_flags"] == SYN) & (unicast["time"] >= start)][:50]
        _rename(packets, random.choice((calls if len(calls) else unicast)["dst"]), share_host)
    bystanders = packets["src"][packets["src"] != np.array(share_host or (0, 0), ADDRESS)]
    return Traffic(
        _merge(traffic.packets, packets), traffic.attacks, traffic.networks | background.networks, bystanders
    )


def side_by_side(traffic: Traffic, other: Traffic) -> Traffic:
    """Both first attacks start together, on the victim of `traffic`."""
    other = retimed(other, shift=round((traffic.attacks[0].start - other.attacks[0].start) * SECOND))
    victim, other_victim = traffic.attacks[0].victims, other.attacks[0].victims
    _rename(other.packets, np.array(from_ip(other_victim[0][0]), ADDRESS), from_ip(victim[0][0]))
    moved = tuple(
        replace(attack, victims=victim) if attack.victims == other_victim else attack for attack in other.attacks
    )
    return Traffic(_merge(traffic.packets, other.packets), traffic.attacks + moved, traffic.networks | other.networks)


def among(addresses: NDArray[np.void], known: NDArray[np.void]) -> NDArray[np.bool_]:
    return np.isin(_fold(addresses), _fold(known))


def sole_host(prefixes: tuple[Prefix, ...]) -> Address | None:
    return from_ip(prefixes[0][0]) if len(prefixes) == 1 and prefixes[0].num_addresses == 1 else None


def _fold(addresses: NDArray[np.void]) -> NDArray[np.uint64]:
    """Scrambled, so that different pairs of addresses have different sums."""
    mixed = (addresses["high"] * np.uint64(3) + addresses["low"]) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(mixed ^ (mixed >> np.uint64(29)))


def _move_away(packets: Packets) -> None:
    """Two networks often use the same private addresses, and their hosts must not be taken for one."""
    for name in ("src", "dst", "quoted_dst"):
        low = packets[name]["low"]
        low[low & 0xFFFFFFFF != 0] ^= 0x5A << 24


def _rename(packets: Packets, old: NDArray[np.void] | np.void, new: Address) -> None:
    for name in ("src", "dst", "quoted_dst"):
        packets[name][(packets[name] == old) & (packets["kind"] == KIND_IP)] = new


def _merge(first: Packets, second: Packets) -> Packets:
    packets = np.concatenate([first, second], dtype=PACKET)
    return packets[np.argsort(packets["time"], kind="stable")]

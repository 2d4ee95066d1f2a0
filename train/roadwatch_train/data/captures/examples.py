"""From captures to training rows: vary each capture, run it through the meter, label the rows, and thin them."""

import hashlib
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roadwatch.decode.packet import KIND_ARP, SECOND, Packets
from roadwatch.meter.batch import SUBJECT, Rows, Values, join_rows
from roadwatch.meter.dialects import create_meter
from roadwatch.meter.features import FEATURE_NAMES
from roadwatch.meter.settings import FlowRules, MeterLimits
from roadwatch.models.manifest import BENIGN
from roadwatch_export.stored.hashes import sha256_of
from roadwatch_train.data.captures.labelling import UNSURE, label_rows
from roadwatch_train.data.captures.labels import Capture
from roadwatch_train.data.captures.traffic import (
    Traffic,
    broadcasts_only,
    cooked,
    joined_late,
    laid_over,
    load_traffic,
    lossy,
    one_way,
    retimed,
    side_by_side,
    sole_host,
)
from roadwatch_train.workers.cache import Cache, pack_arrays, unpack_arrays

ROWS_PER_ATTACK, ROWS_PER_BENIGN, ORDINARY_ROWS = 50, 200, 40
# Rows that agree on these, to within a factor of two, are alike.
LIKENESS = [
    FEATURE_NAMES.index(name)
    for name in (
        *("flow_arp", "flow_tcp", "flow_udp", "flow_login", "flow_reply_only", "flow_answered", "flow_packets"),
        *("source_hosts_recent", "source_dead_hosts_long", "target_flows_recent", "target_packets_recent"),
        *("pair_ports_long", "pair_odd_recent", "service_flows_long", "service_held", "claim_frames_long"),
        *("source_adjacent_hosts_long", "service_flows_hours", "service_messages_long", "claim_unasked_long"),
        *("radio_station_rate", "radio_arrivals", "radio_earlier_arrivals", "radio_steady_arrivals", "radio_lapsed"),
    )
]


@dataclass(frozen=True)
class Example:
    """The rows kept from one variation of one capture."""

    capture: Capture
    networks: frozenset[str]
    values: Values
    labels: NDArray[np.object_]
    ordinary: Values  # ordinary rows drawn evenly, to learn what is usual; from unchanged captures only


def make_examples(
    captures: Sequence[Capture], rules: FlowRules, seed: int, executor: Executor, cache: Cache | None = None
) -> list[Example]:
    contents = [(sha256_of(one.path), one.name, one.network, one.attacks) for one in captures]

    def digest(is_lender: Callable[[Capture], bool]) -> str:
        lenders = [content for content, one in zip(contents, captures, strict=True) if is_lender(one)]
        return hashlib.sha256(repr(lenders).encode()).hexdigest()

    # A capture's rows also depend on the captures that it may be laid over.
    floods, backgrounds = digest(_is_spoofed_flood), digest(lambda one: not one.attacks)
    keys = [
        ("examples", rules, seed, content, floods, backgrounds if one.attacks else None)
        for content, one in zip(contents, captures, strict=True)
    ]
    task = partial(_examples_of, others=captures, rules=rules, seed=seed)
    done = (cache or Cache()).map(executor, task, captures, keys, "Metering")
    return [example for capture, packed in zip(captures, done, strict=True) for example in _unpacked(capture, packed)]


def _examples_of(capture: Capture, others: Sequence[Capture], rules: FlowRules, seed: int) -> bytes:
    """`others` lend their traffic as backgrounds, and as attacks that run alongside."""
    random = np.random.default_rng([seed, zlib.crc32(capture.name.encode())])
    original = load_traffic(capture)
    arrays: list[NDArray[Any]] = []
    for traffic in _variations(capture, original, others, random) if len(original.packets) else ():
        rows = meter_rows(traffic.packets, rules)
        labels = label_rows(rows, traffic)
        keep = thin(rows.values, labels, random)
        benign = np.flatnonzero(labels == BENIGN)
        ordinary = random.permutation(benign)[: ORDINARY_ROWS if traffic is original else 0]
        networks = np.array(sorted(traffic.networks))
        arrays += networks, rows.values[keep], labels[keep].astype(str), rows.values[ordinary]
    return pack_arrays(arrays)


def _unpacked(capture: Capture, packed: bytes) -> Iterator[Example]:
    arrays = unpack_arrays(packed)
    for networks, values, labels, ordinary in zip(arrays, arrays, arrays, arrays, strict=True):
        names = np.array(list(map(sys.intern, labels.tolist())), object)
        yield Example(capture, frozenset(networks.tolist()), values, names, ordinary)


def meter_rows(packets: Packets, rules: FlowRules) -> Rows:
    batches = [Rows(np.zeros(0, SUBJECT), np.zeros((0, len(FEATURE_NAMES)), np.float32))]
    # A table much larger than the capture can never fill, and is quicker to set up than a unit's.
    limits = MeterLimits(flows=min(MeterLimits().flows, 8 * len(packets) + 8))
    meter = create_meter(rules, limits, lambda rows: batches.append(rows.copy()))
    meter.feed(np.ascontiguousarray(packets))
    meter.finish()
    return join_rows(batches)


def _variations(
    capture: Capture, traffic: Traffic, others: Sequence[Capture], random: np.random.Generator
) -> Iterator[Traffic]:
    def sometimes(share: float) -> bool:
        # Real captures are few, so each gets every variation. The simulator brings its own variety.
        return not capture.simulated or random.random() < share

    def paced() -> Traffic:
        return retimed(traffic, scale=2 ** random.uniform(-1, 1))

    yield traffic
    if sometimes(0.4):
        yield one_way(paced(), replies=False)
    if sometimes(0.2):
        yield one_way(paced(), replies=True)
    spoofs_arp = any(attack.macs for attack in traffic.attacks)
    has_much_arp = np.mean(traffic.packets["kind"] == KIND_ARP) > 0.1
    if has_much_arp and not spoofs_arp and sometimes(0.3):
        yield cooked(traffic)
    if np.sum(traffic.packets["kind"] == KIND_ARP) > 30 and not spoofs_arp and sometimes(0.2):
        yield broadcasts_only(traffic)
    if traffic.attacks and sometimes(0.3):
        yield lossy(paced(), random)
    elsewhere = [other for other in others if other.network != capture.network or other.simulated]
    floods = [other for other in elsewhere if _is_spoofed_flood(other)]
    if not traffic.attacks:
        # A simulated gateway's requests are told from a sweep by what was heard before them.
        if not (capture.simulated and has_much_arp) and sometimes(0.25):
            yield joined_late(paced(), random.uniform(0.1, 0.7))
        if sometimes(0.4) and (flood := _pick(floods, random)):
            victim = sole_host(flood.attacks[0].victims)
            yield laid_over(_drawn_out(flood, random), traffic, random, share_host=victim)
        return
    if not capture.simulated:
        yield paced()
    first = traffic.attacks[0]
    for hosts in (first.victims, first.attackers):
        if sometimes(0.3) and (background := _pick([other for other in elsewhere if not other.attacks], random)):
            yield laid_over(paced(), background, random, share_host=sole_host(hosts))
    quiet_attack = first.attackers and first.start and sole_host(first.victims)
    if quiet_attack and sometimes(0.15) and (flood := _pick(floods, random)):
        yield side_by_side(traffic, _drawn_out(flood, random))


def _drawn_out(flood: Traffic, random: np.random.Generator) -> Traffic:
    """Slowed, down to some hundred packets a second, so that it lasts beside other traffic."""
    lasts = min(flood.attacks[0].end - flood.attacks[0].start, float(np.ptp(flood.packets["time"])) / SECOND)
    wanted = len(flood.packets) / 10 ** random.uniform(2.3, 3.5)
    return retimed(flood, scale=max(1, wanted / max(lasts, 0.01)))


def _is_spoofed_flood(capture: Capture) -> bool:
    if not capture.attacks:
        return False
    first = capture.attacks[0]
    is_spoofed = first.name.endswith(" Flood") and not (first.attackers or first.macs)
    return is_spoofed and first.start > 0 and sole_host(first.victims) is not None


def _pick(captures: Sequence[Capture], random: np.random.Generator) -> Traffic | None:
    traffic = load_traffic(captures[int(random.integers(len(captures)))]) if captures else None
    return traffic if traffic and len(traffic.packets) else None


def thin(
    values: Values, labels: NDArray[np.object_], random: np.random.Generator, most_benign: int = ROWS_PER_BENIGN
) -> NDArray[np.intp]:
    """Take rows from each group of alike ones in turn, so that rare moments and an attack's onset are kept."""
    kept = [np.zeros(0, np.intp)]
    for label in sorted(set(labels) - {UNSURE}):
        rows = random.permutation(np.flatnonzero(labels == label))
        sizes = np.log2(1 + values[:, LIKENESS][rows]).astype(np.int64)
        groups = sizes @ np.random.default_rng(0).integers(1 << 50, size=len(LIKENESS))
        by_group = np.argsort(groups, kind="stable")
        turn = np.empty(len(rows), np.intp)
        turn[by_group] = np.arange(len(rows)) - np.searchsorted(groups[by_group], groups[by_group])
        kept.append(rows[np.argsort(turn, kind="stable")[: most_benign if label == BENIGN else ROWS_PER_ATTACK]])
    return np.concatenate(kept)

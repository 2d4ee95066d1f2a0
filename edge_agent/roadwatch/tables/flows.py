"""Finished flows as a table: who spoke to whom, then the features of the flow's last row."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roadwatch.capture.frames import Frames
from roadwatch.decode.packet import IPV4_MAPPED, KIND_ARP, KIND_IP, KIND_V2X, SECOND, Address, protocol_name, to_ip
from roadwatch.decode.v2x_messages import message_port, message_protocol
from roadwatch.meter.batch import Rows, join_rows
from roadwatch.meter.decode import Decoder
from roadwatch.meter.dialects import create_meter, features_for
from roadwatch.meter.settings import NATIVE, FlowRules, MeterLimits
from roadwatch.tables.cells import feature_dicts, ipv4_texts

LEADING_COLUMNS = (
    *("src_ip", "src_port", "dest_ip", "dest_port", "proto", "start"),
    *("fwd_packets", "bwd_packets", "fwd_payload_bytes", "bwd_payload_bytes"),
)

LIMITS = MeterLimits(flows=65_536)  # roomier than a unit's, since an evicted flow is split over rows
JOINED = 32  # of the meter's small batches go into one
_PROTOCOLS = np.array([protocol_name(number) for number in range(256)], object)

log = logging.getLogger("roadwatch")


def columns_for(rules: FlowRules) -> tuple[str, ...]:
    return *LEADING_COLUMNS, *(feature.name for feature in features_for(rules))


class FlowMeter:
    """Hands each few flows to `sink` as they end. It may keep only copies of them."""

    def __init__(self, rules: FlowRules, sink: Callable[[Rows], object]) -> None:
        self._decoder = Decoder()
        self._decoder.count_repeats(rules.dialect != NATIVE)
        self._meter = create_meter(rules, LIMITS, sink, finished_only=True)

    def feed(self, frames: Frames) -> None:
        self._meter.feed(self._decoder.decode(frames))

    def finish(self) -> None:
        self._meter.finish()
        packets, flows = self._decoder.counters(), self._meter.counters()["flow"]
        if invalid := packets["invalid"]:
            log.warning("%d of %d packets could not be decoded; `replay` says why", invalid, packets["pkts"])
        if flows["evicted"]:
            log.warning("%d flows were ended early to make room, so some may be in several rows", flows["evicted"])


def flow_records(batches: Iterable[Frames], rules: FlowRules) -> Iterator[dict[str, Any]]:
    zeros, names = dict.fromkeys(columns_for(rules), 0.0), [feature.name for feature in features_for(rules)]
    for rows in flow_batches(batches, rules):
        columns = (cells if isinstance(cells, list) else cells.tolist() for cells in leading_cells(rows.subjects))
        for record, *leading in zip(feature_dicts(zeros, names, rows.values), *columns, strict=True):
            record.update(zip(LEADING_COLUMNS, leading, strict=True))
            yield record


def flow_batches(batches: Iterable[Frames], rules: FlowRules) -> Iterator[Rows]:
    """All the flows that end at once wait here in memory, which a `FlowMeter` avoids."""
    finished: list[Rows] = []
    meter = FlowMeter(rules, lambda rows: finished.append(rows.copy()))
    for frames in batches:
        meter.feed(frames)
        yield from _drain(finished)
    meter.finish()
    yield from _drain(finished)


def _drain(finished: list[Rows]) -> Iterator[Rows]:
    while finished:
        yield join_rows(finished[:JOINED])
        del finished[:JOINED]


def leading_cells(flows: NDArray[np.void]) -> list[list[str] | NDArray[Any]]:
    """Texts or numbers for each of LEADING_COLUMNS."""
    is_reversed = (flows["reply_only"] != 0) & (flows["kind"] == KIND_IP) & (flows["src_port"] != 0)

    def client_first(own: str, other: str) -> list[NDArray[Any]]:
        return [np.where(is_reversed, flows[second], flows[first]) for first, second in ((own, other), (other, own))]

    src, dst = map(_address_texts, client_first("src", "dst"))
    pairs = ("src_port", "dst_port"), ("packets", "packets_back"), ("bytes", "bytes_back")
    src_port, dst_port, *counts = (cells for pair in pairs for cells in client_first(*pair))
    protocols = np.where(flows["kind"] == KIND_ARP, "ARP", _PROTOCOLS[flows["proto"]]).tolist()
    for at in np.flatnonzero(flows["kind"] == KIND_V2X).tolist():  # a station's address would let a vehicle be followed
        message_type = int(flows["message_type"][at])
        src[at], dst[at], src_port[at], counts[1][at], counts[3][at] = "", "", 0, 0, 0
        dst_port[at], protocols[at] = message_port(message_type), message_protocol(message_type)
    return [src, src_port, dst, dst_port, protocols, flows["start"] / SECOND, *counts]


def _address_texts(addresses: NDArray[np.void]) -> list[str]:
    """IPv4 goes round `ipaddress`, which would take longer than all the rest of a row."""
    texts = ipv4_texts(addresses["low"].astype(np.uint32))
    for at in np.flatnonzero((addresses["high"] != 0) | (addresses["low"] >> 32 != IPV4_MAPPED >> 32)).tolist():
        texts[at] = _address_text(addresses[at].item())
    return texts


@lru_cache(4096)
def _address_text(address: Address) -> str:
    return str(to_ip(address))

"""Finished flows as a table: who spoke to whom, then the features of the flow's last row."""

import logging
import socket
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roadwatch.capture.frames import Frames
from roadwatch.decode.packet import IPV4_MAPPED, KIND_ARP, KIND_IP, KIND_V2X, SECOND, protocol_name, to_ip
from roadwatch.decode.v2x_messages import message_port, message_protocol
from roadwatch.meter.batch import Rows, join_rows
from roadwatch.meter.decode import Decoder
from roadwatch.meter.dialects import create_meter, features_for
from roadwatch.meter.settings import NATIVE, FlowRules, MeterLimits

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


def finished_flows(batches: Iterable[Frames], rules: FlowRules) -> Iterator[tuple[Any, ...]]:
    for rows in flow_batches(batches, rules):
        for leading, values in zip(zip(*leading_cells(rows.subjects), strict=True), rows.values, strict=True):
            yield *leading, *values.tolist()


def flow_batches(batches: Iterable[Frames], rules: FlowRules) -> Iterator[Rows]:
    finished: list[Rows] = []
    decoder = Decoder()
    decoder.count_repeats(rules.dialect != NATIVE)
    meter = create_meter(rules, LIMITS, lambda rows: finished.append(rows.copy()), finished_only=True)
    for frames in batches:
        meter.feed(decoder.decode(frames))
        yield from _drain(finished)
    meter.finish()
    yield from _drain(finished)

    packets, flows = decoder.counters(), meter.counters()["flow"]
    if packets["invalid"]:
        log.warning("%d of %d packets could not be decoded; `replay` says why", packets["invalid"], packets["pkts"])
    if flows["evicted"]:
        log.warning("%d flows were ended early to make room, so some may be in several rows", flows["evicted"])


def _drain(finished: list[Rows]) -> Iterator[Rows]:
    while finished:
        yield join_rows(finished[:JOINED])
        del finished[:JOINED]


def leading_cells(flows: NDArray[np.void]) -> list[list[Any]]:
    """A list for each of LEADING_COLUMNS."""
    is_reversed = (flows["reply_only"] != 0) & (flows["kind"] == KIND_IP) & (flows["src_port"] != 0)

    def client_first(own: str, other: str) -> list[NDArray[Any]]:
        return [np.where(is_reversed, flows[second], flows[first]) for first, second in ((own, other), (other, own))]

    src, dst = map(_address_texts, client_first("src", "dst"))
    pairs = ("src_port", "dst_port"), ("packets", "packets_back"), ("bytes", "bytes_back")
    src_port, dst_port, *counts = (cells.tolist() for pair in pairs for cells in client_first(*pair))
    protocols = np.where(flows["kind"] == KIND_ARP, "ARP", _PROTOCOLS[flows["proto"]]).tolist()
    for at in np.flatnonzero(flows["kind"] == KIND_V2X).tolist():  # a station's address would let a vehicle be followed
        message_type = int(flows["message_type"][at])
        src[at], dst[at], src_port[at], counts[1][at], counts[3][at] = "", "", 0, 0, 0
        dst_port[at], protocols[at] = message_port(message_type), message_protocol(message_type)
    return [src, src_port, dst, dst_port, protocols, (flows["start"] / SECOND).tolist(), *counts]


def _address_texts(addresses: NDArray[np.void]) -> list[str]:
    """IPv4 goes round `ipaddress`, which would take longer than all the rest of a row."""
    texts = list(map(socket.inet_ntoa, addresses["low"].astype(">u4").view("V4").tolist()))
    for at in np.flatnonzero((addresses["high"] != 0) | (addresses["low"] >> 32 != IPV4_MAPPED >> 32)).tolist():
        texts[at] = str(to_ip(addresses[at].item()))
    return texts

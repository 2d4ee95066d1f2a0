"""The rows of `flows --labels`. A flow has an attack's class from that attack's first packet, evident yet or not."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from roadwatch.capture.files import read_frames
from roadwatch.decode.packet import KIND_ARP, KIND_IP, KIND_V2X, SECOND, TCP
from roadwatch.errors import InputError
from roadwatch.meter.settings import FlowRules
from roadwatch.models.manifest import BENIGN
from roadwatch.tables.flows import flow_batches
from roadwatch.tables.writer import Flows
from roadwatch_train.data.captures.label_check import between, check_labels
from roadwatch_train.data.captures.labelling import (
    DHCP_SERVER_PORTS,
    DHCP_STARVATION,
    EVIDENT_AT,
    ON_THE_RADIO,
    SLACK,
    UNSURE,
)
from roadwatch_train.data.captures.labels import Attack, Capture, read_labels


def labelled_flows(labels: Path, files: Sequence[Path], rules: FlowRules) -> Iterator[Flows]:
    """Of the captures in `files`, or else of all. Each is metered by itself, as in training."""
    listed = {capture.path.resolve(): capture for capture in read_labels(labels)}
    if missing := [file for file in files if file.resolve() not in listed]:
        raise InputError(f"{missing[0]}: is not listed in {labels}")
    captures = [listed[path] for path in dict.fromkeys(file.resolve() for file in files) or listed]
    check_labels(captures, refuse=False)
    return (flows for capture in captures for flows in _flows_of(capture, rules))


def _flows_of(capture: Capture, rules: FlowRules) -> Iterator[Flows]:
    # Later assignments win: sure attacks over doubtful ones, and named attackers over spoofed ones.
    attacks = sorted(capture.attacks, key=lambda one: (one.required, bool(one.attackers or one.macs)))
    for rows in flow_batches(read_frames([capture.path], progress=True), rules):
        flows, labels = rows.subjects, np.full(len(rows.subjects), BENIGN, object)
        start, last = flows["start"] / SECOND, (flows["last"] - flows["offset"]) / SECOND
        theirs = [(attack, _of_attack(attack, flows) & (start <= attack.end + SLACK)) for attack in attacks]
        for moment in (last, start):  # and a flow's start over its mere overlap
            for attack, chosen in theirs:
                labels[chosen & (moment >= attack.start - SLACK)] = attack.name if attack.required else UNSURE
        yield Flows(rows, labels.tolist())


def _of_attack(attack: Attack, flows: NDArray[np.void]) -> NDArray[np.bool_]:
    if attack.name == DHCP_STARVATION:
        return np.isin(flows["dst_port"], DHCP_SERVER_PORTS)
    theirs, kinds = between(attack, flows["src"], flows["dst"], flows["mac"]), flows["kind"]
    if attack.name in ON_THE_RADIO:
        return np.asarray(theirs & (kinds == KIND_V2X))
    if attack.macs:
        return np.asarray(theirs & (kinds == KIND_ARP)) if attack.name in EVIDENT_AT else theirs
    if not attack.attackers and attack.name in ("SYN Flood", "Reflection Flood"):
        # A spoofed source cannot hold a conversation, so that is one of the victim's real clients.
        theirs &= ~((flows["proto"] == TCP) & (flows["bytes"] > 0) & (flows["bytes_back"] > 0))
    return np.asarray(theirs & (kinds != KIND_V2X if attack.name == "Ping Sweep" else kinds == KIND_IP))

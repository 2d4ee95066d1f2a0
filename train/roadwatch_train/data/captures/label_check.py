"""Names the labels that match no packet. Training would take such an attack for ordinary traffic."""

import logging
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from roadwatch.capture.files import read_frames
from roadwatch.decode.packet import SECOND
from roadwatch.errors import InputError
from roadwatch.meter.decode import Decoder
from roadwatch_train.data.captures.labelling import DHCP_STARVATION, SLACK
from roadwatch_train.data.captures.labels import Attack, Capture
from roadwatch_train.data.captures.traffic import within

MOST_NAMED = 10

log = logging.getLogger("roadwatch")


def check_labels(captures: Sequence[Capture], *, refuse: bool) -> None:
    """A doubtful attack is not trained on, so it only ever gets a warning. The simulator checks its own."""
    refused = []
    for capture in captures:
        for attack, why in _unmatched(capture) if capture.attacks and not capture.simulated else ():
            fault = f"{capture.path}: the label {attack.name} matches no packet: {why}"
            if refuse and attack.required:
                refused.append(fault)
            else:
                log.warning("%s", fault)
    if refused:
        more = [f"and {len(refused) - MOST_NAMED} more"] * (len(refused) > MOST_NAMED)
        raise InputError("\n".join([*refused[:MOST_NAMED], *more, "Mend each label, or write no under `required`"]))


def between(attack: Attack, src: NDArray[np.void], dst: NDArray[np.void], mac: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Whether each packet or flow is between the attack's parties, in either direction."""

    def onward(source: NDArray[np.void], target: NDArray[np.void]) -> NDArray[np.bool_]:
        theirs = np.ones(len(mac), bool)
        for addresses, hosts in ((source, attack.attackers), (target, attack.victims)):
            if hosts:
                theirs &= within(addresses, hosts)
        return theirs

    if attack.macs:  # a spoofer speaks with its victim's address
        return np.isin(mac, attack.macs)
    return np.ones(len(mac), bool) if attack.name == DHCP_STARVATION else onward(src, dst) | onward(dst, src)


def _unmatched(capture: Capture) -> Iterator[tuple[Attack, str]]:
    """It reads only until every label has matched."""
    decoder, left = Decoder(), set(capture.attacks)
    spans: dict[Attack, list[float]] = {}  # the first and last times of its parties' packets
    for frames in read_frames([capture.path]):
        packets = decoder.decode(frames)
        for attack in list(left):
            times = packets["time"][between(attack, packets["src"], packets["dst"], packets["src_mac"])] / SECOND
            if ((times >= attack.start - SLACK) & (times <= attack.end + SLACK)).any():
                left.remove(attack)
            elif len(times):
                seen = [*spans.get(attack, ()), times.min(), times.max()]
                spans[attack] = [min(seen), max(seen)]
        if not left:
            return
    for attack in filter(left.__contains__, capture.attacks):
        if attack in spans:
            first, last = (f"{datetime.fromtimestamp(time, UTC):%F %T}" for time in spans[attack])
            yield attack, f"its hosts speak from {first} to {last} UTC, but never between its start and its end"
        else:
            yield attack, "nothing passes between its attacker and its victim"

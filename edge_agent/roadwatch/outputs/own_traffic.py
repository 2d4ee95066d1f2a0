"""Keeps the agent's own connection attempts out of the meter, so that a dead uplink is not taken for an attack.

Only the exact addresses and ports of a socket that the agent has just opened are hidden, and only for a few packets.
All else to or from the server is metered, and so is whatever imitates that socket beyond its quota.
The rest of such a connection is judged by the models, but is no anomaly: a baseline made without it cannot know it.
"""

import socket
import threading
import time
from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from roadwatch.decode.packet import (
    FIRST_FRAGMENT,
    KIND_IP,
    KIND_NONE,
    LATER_FRAGMENT,
    TCP,
    UDP,
    Address,
    Packets,
    from_ip,
)
from roadwatch.meter.batch import Subject

OPENING_PACKETS = 64  # a TLS handshake, a refused login and the close, with room for repeats
LIFETIME_SECONDS = 60
CONNECTIONS_KNOWN = 16  # to each port; a flow has rows for some minutes after its socket has closed


class Endpoints(NamedTuple):
    proto: int
    local: Address
    local_port: int
    remote: Address
    remote_port: int


@dataclass
class Quota:
    packets: int
    until: float


class OwnTraffic:
    def __init__(self) -> None:
        self.hidden = 0
        self._quotas: dict[Endpoints, Quota] = {}
        self._opened: dict[tuple[int, int], deque[Endpoints]] = defaultdict(lambda: deque(maxlen=CONNECTIONS_KNOWN))
        self._lock = threading.Lock()

    def connect(self, family: int, kind: int, remote: Any, timeout: float) -> socket.socket:
        """A connected socket, whose ends were known here before its first packet left."""
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect(remote)  # sends nothing, but picks the local address
            address, _, *scope = probe.getsockname()
        connection = socket.socket(family, kind)
        try:
            connection.settimeout(timeout)
            connection.bind((address, 0, *scope))
            self.expect(connection, remote, OPENING_PACKETS if kind == socket.SOCK_STREAM else 0)
            connection.connect(remote)
        except OSError:
            connection.close()
            raise
        return connection

    def expect(self, connection: socket.socket, remote: Any, packets: int) -> None:
        proto = TCP if connection.type == socket.SOCK_STREAM else UDP
        ends = Endpoints(proto, *_endpoint(connection.getsockname()), *_endpoint(remote))
        with self._lock:
            self._forget_spent()  # here too, since `hide` is not called on a silent link
            if ends not in (opened := self._opened[proto, ends.remote_port]):
                opened.append(ends)
            left = self._quotas[ends].packets if ends in self._quotas else 0
            self._quotas[ends] = Quota(min(left + packets, OPENING_PACKETS), time.monotonic() + LIFETIME_SECONDS)

    def hide(self, packets: Packets) -> None:
        if not self._quotas:
            return
        with self._lock:
            self._forget_spent()
            for ends, quota in self._quotas.items():
                ours = _find(packets, ends)[: quota.packets]
                packets["kind"][ours] = KIND_NONE
                quota.packets -= len(ours)
                self.hidden += len(ours)

    def owns(self, row: Subject) -> bool:
        """The meter missed the connection's start, so it may have taken either end for the opener."""
        ways = (
            Endpoints(row.proto, row.src, row.src_port, row.dst, row.dst_port),
            Endpoints(row.proto, row.dst, row.dst_port, row.src, row.src_port),
        )
        with self._lock:
            return not row.tenant and any(one in self._opened.get((one.proto, one.remote_port), ()) for one in ways)

    def _forget_spent(self) -> None:
        now = time.monotonic()
        self._quotas = {ends: one for ends, one in self._quotas.items() if one.packets and one.until > now}


def _endpoint(address: Any) -> tuple[Address, int]:
    return from_ip(ip_address(address[0])), address[1]


def _find(packets: Packets, ends: Endpoints) -> NDArray[np.intp]:
    """The packets of a connection, the ICMP errors about them, and the rest of any that were fragmented."""
    near = np.flatnonzero((packets["src_port"] == ends.local_port) | (packets["dst_port"] == ends.local_port))
    if not len(near):
        return near
    some = packets[near]
    outward = {"proto": ends.proto, "src": ends.local, "dst": ends.remote}
    ports = {"src_port": ends.local_port, "dst_port": ends.remote_port}
    out = _match(some, outward | ports)
    back = _match(some, {"proto": ends.proto, "src": ends.remote, "dst": ends.local})
    back &= _match(some, {"src_port": ends.remote_port, "dst_port": ends.local_port})
    error = _match(some, {"quoted_proto": ends.proto, "dst": ends.local, "quoted_dst": ends.remote} | ports)
    found = near[out | back | error]
    if len(split := some["fragment_id"][out & (some["marks"] & FIRST_FRAGMENT != 0)]):
        rest = _match(packets, outward) & (packets["marks"] & LATER_FRAGMENT != 0)
        is_ours = rest & np.isin(packets["fragment_id"], split)
        is_ours[found] = True  # np.union1d would import numpy.ma, which takes 1 MiB
        found = np.flatnonzero(is_ours)
    return found


def _match(packets: Packets, fields: Mapping[str, object]) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = (packets["kind"] == KIND_IP) & (packets["tenant"] == 0)
    for name, value in fields.items():
        found &= packets[name] == np.array(value, packets.dtype[name])
    return found

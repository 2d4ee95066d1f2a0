"""Live capture: one AF_PACKET ring for all the watched interfaces. It only ever receives.

The socket is bound to every interface and its filter picks among them. So packets come in one order, memory does not
grow with the interfaces, and one that is deleted and comes back needs only a new filter, which the kernel swaps whole.
"""

import ctypes
import mmap
import socket
import struct
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from roadwatch.base.budgets import MEMORY_ALLOWANCE_MIB, MIB
from roadwatch.capture.frames import FRAME, ORIGIN, Frames
from roadwatch.capture.live.blocks import BlockParser
from roadwatch.capture.live.interfaces import Interface
from roadwatch.capture.live.kernel_filter import Programs, apply_filter
from roadwatch.errors import InputError

# A block is handed over when it is full or has waited this long, so on a quiet link the ring lasts BLOCKS timeouts.
BLOCK_TIMEOUT_MS = 50
BLOCK_BYTES = max(32 * 1024, mmap.PAGESIZE)
BLOCKS = (MEMORY_ALLOWANCE_MIB["capture"] - 2) * MIB // BLOCK_BYTES  # the rest is for batches and the service
BATCH = 2048  # frames; more than any block holds

_SOL_PACKET = 263
_ADD_MEMBERSHIP, _DROP_MEMBERSHIP, _RX_RING, _STATISTICS, _VERSION = 1, 2, 5, 6, 10
_SO_TIMESTAMP = 29
_TPACKET_V3, _PROMISCUOUS, _ETH_P_ALL = 2, 1, 3
_NOMINAL_FRAME = 2048  # version 3 packs frames tightly, but the kernel still checks this


class Ring:
    def __init__(self) -> None:
        try:
            # Protocol 0 receives nothing until the filter and the ring are in place.
            self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        except PermissionError:
            raise InputError("live capture needs CAP_NET_RAW: run as root, or use `roadwatch install`") from None
        self._socket.setsockopt(_SOL_PACKET, _VERSION, _TPACKET_V3)
        # Packets are then stamped once, on arrival, so a recording made beside the agent has the same times.
        self._socket.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)
        self.filtered_links = apply_filter(self._socket, [], {})
        size = BLOCKS * BLOCK_BYTES
        request = BLOCK_BYTES, BLOCKS, _NOMINAL_FRAME, size // _NOMINAL_FRAME, BLOCK_TIMEOUT_MS, 0, 0
        self._socket.setsockopt(_SOL_PACKET, _RX_RING, struct.pack("7I", *request))
        self._memory = mmap.mmap(self._socket.fileno(), size)
        self._parser = BlockParser(self._memory, BLOCK_BYTES)
        self._records = np.empty(BATCH, FRAME)
        self._places = np.empty(BATCH, np.uint32)
        self._origins = np.empty(BATCH, ORIGIN)
        self._names: dict[int, str] = {}
        self._several = False  # interfaces are watched, so a packet may be seen at two
        self._memberships: Counter[int] = Counter()
        self._received = self._dropped = 0
        self._bind_to_all()

    def fileno(self) -> int:
        return self._socket.fileno()

    def watch(self, interfaces: Sequence[Interface], programs: Programs, *, promiscuous: bool) -> None:
        """From now on capture on these. If it raises, nothing has changed."""
        self.filtered_links = apply_filter(self._socket, interfaces, programs)
        for interface in interfaces:
            self._parser.describe(interface.number, interface.link or 0, interface.bridge_mac)
        self._several = len(interfaces) > 1
        # The last packets are read after all watching has stopped.
        self._names = {interface.number: interface.name for interface in interfaces} or self._names
        wanted = {interface.number for interface in interfaces if promiscuous and not interface.loopback}
        for number in self._memberships.keys() - wanted:
            for _ in range(self._memberships.pop(number)):
                self._membership(_DROP_MEMBERSHIP, number)
        # Asked for each time, since an interface that left and came back may have its old number but no membership.
        for number in wanted:
            self._membership(_ADD_MEMBERSHIP, number)
            self._memberships[number] += 1

    def read(self) -> Frames | None:
        """The next batch, valid until `release`, or None if no block is ready."""
        if not self._parser.is_ready():
            return None
        count = self._parser.parse(self._records, self._places, self._origins)
        places = self._places[:count] if self._several else None
        return Frames(memoryview(self._memory), self._records[:count], places, self._origins[:count], self._names)

    def release(self) -> None:
        self._parser.release()

    def counts(self, interface: Interface) -> tuple[int, int, int]:
        """Its packets; then, of those it received with a single addressee, the unit's and other hosts'."""
        return self._parser.counts(interface.number)

    def received(self, interface: Interface) -> int:
        return self._parser.received(interface.number)

    def counters(self) -> dict[str, int]:
        """kernel_packets = kernel_drops + read + those still in the ring."""
        # The kernel's counts are 32 bits wide, and reading them resets them.
        received, dropped, _ = struct.unpack("3I", self._socket.getsockopt(_SOL_PACKET, _STATISTICS, 12))
        self._received += received
        self._dropped += dropped
        return {
            "kernel_packets": self._received,
            "kernel_drops": self._dropped,
            "read": self._parser.parsed,
        }

    def close(self) -> None:
        self.watch([], {}, promiscuous=False)  # the mapping keeps the socket alive while any batch is referred to
        self._socket.close()

    def _membership(self, change: int, number: int) -> None:
        with suppress(OSError):  # the interface has just gone, and the link monitor will say so
            self._socket.setsockopt(_SOL_PACKET, change, struct.pack("iHH8x", number, _PROMISCUOUS, 0))

    def _bind_to_all(self) -> None:
        # Python's own bind wants an interface's name, and none stands for index 0.
        address = struct.pack("HHi12x", socket.AF_PACKET, socket.htons(_ETH_P_ALL), 0)
        if ctypes.CDLL(None, use_errno=True).bind(self._socket.fileno(), address, len(address)):
            raise OSError(ctypes.get_errno(), "cannot bind the capture socket")

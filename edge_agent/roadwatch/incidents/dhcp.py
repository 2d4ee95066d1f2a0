"""Learns which DHCP server answers here. Clients broadcast, so their rows do not name the server that they starve."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from roadwatch.decode.packet import SECOND, Address
from roadwatch.incidents.classes import DHCP_STARVATION, PING_SWEEP
from roadwatch.incidents.protocols import DHCP_PORTS, is_dhcp_answer, is_dhcp_request
from roadwatch.incidents.roles import UNSPECIFIED
from roadwatch.meter.batch import Subject
from roadwatch.models.scoring import Evidence

AFTERMATH = 300 * SECOND  # for which a starved server's windows stay full of the addresses that it checked
_IS_CLIENT_PORT = np.isin(np.arange(1024), list(DHCP_PORTS.values()))


class DhcpServers:
    """Answers are noted a batch ahead, and take effect in order of time, so nothing depends on batches."""

    def __init__(self) -> None:
        self._coming: deque[Subject] = deque()
        self._latest: dict[int, Address] = {}  # by the server's port
        self._starved_until = 0

    def note(self, subjects: NDArray[np.void]) -> None:
        if self._coming:
            self._advance(int(subjects["time"][0]))
        if len(places := _IS_CLIENT_PORT.take(subjects["dst_port"], mode="clip").nonzero()[0]):
            rows = map(Subject._make, subjects.take(places).tolist())
            self._coming += (row for row in rows if is_dhcp_answer(row) and row.src not in UNSPECIFIED)

    def explain(self, evidence: Evidence) -> Evidence | None:
        """The evidence with its server, if it is of starvation. None if it is only a starved server at work."""
        row = evidence.subject
        self._advance(row.time)
        if evidence.class_name == DHCP_STARVATION:
            self._starved_until = row.time + AFTERMATH
            is_direct = is_dhcp_request(row) and row.packets_back and row.src not in UNSPECIFIED
            return evidence._replace(server=row.dst if is_direct else self._latest.get(row.dst_port))
        # A server makes sure that an address is free, by ping or ARP, before it offers it.
        is_checking = evidence.class_name == PING_SWEEP and not row.dst_port and row.src in self._latest.values()
        return None if row.time < self._starved_until and (is_checking or is_dhcp_answer(row)) else evidence

    def _advance(self, now: int) -> None:
        while self._coming and self._coming[0].time <= now:
            answer = self._coming.popleft()
            self._latest[answer.src_port] = answer.src

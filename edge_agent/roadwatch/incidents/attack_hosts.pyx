"""Whose windows a recognised attack has disturbed. Their rows are neither anomalies nor ordinary traffic."""

from collections import deque

cimport cython
from libc.stdint cimport int64_t, uint8_t

from roadwatch.decode.packet cimport KIND_ARP, KIND_V2X
from roadwatch.meter.clock cimport SECOND
from roadwatch.meter.rows cimport Subject
from roadwatch.meter.subjects cimport first_subject

import numpy as np

from roadwatch.incidents.classes import Party

AttackHost = tuple[int, int, int]  # from when, until when, and the key of its role and address

MAX_PARTIES = 512

cdef enum:
    ATTACKER = 1
    VICTIM = 2
    ATTACKING_MAC = 3

cdef int64_t SAME_ATTACK = 3600 * <int64_t>SECOND  # a host that is back within it has only paused


def hosts_of(incident):
    """Those of the row that it has just taken."""
    subject = incident.latest.subject
    if subject.kind == KIND_V2X:
        return []
    parties = [(VICTIM, subject.dst)]
    if incident.family.party is Party.MAC:
        parties += [(ATTACKING_MAC, (0, subject.mac)), (VICTIM, subject.src)]
    elif incident.family.party is Party.SOURCE or incident.summary.attacker == subject.src:
        parties.append((ATTACKER, subject.src))
    # A window is two buckets, so the longest holds something of an attack for up to twice its length.
    until = subject.time + round(2 * incident.latest.bundle.manifest.rules.long_window * SECOND)
    return [(subject.time, until, host_key(role, subject.tenant, Address(host[0], host[1]))) for role, host in parties]


@cython.final
cdef class RecentAttackHosts:
    """Attacks are noted a batch ahead, and take effect in order of time, so answers do not depend on batches."""

    cdef object coming
    cdef dict until  # soonest first
    cdef readonly int64_t latest  # after which no row is touched
    cdef bint has_begun

    def __cinit__(self):
        self.coming, self.until, self.latest = deque(), {}, -1

    def note(self, hosts):
        self.coming.extend(hosts)

    cpdef advance(self, int64_t now):
        while self.coming and self.coming[0][0] <= now:
            _, until, party = self.coming.popleft()
            former = self.until.pop(party, None)
            self.has_begun |= former is None or former < now - SAME_ATTACK
            self.until[party] = until
            self.latest = max(self.latest, <int64_t>until)
            if len(self.until) > MAX_PARTIES:
                del self.until[next(iter(self.until))]

    def touches(self, subject):
        cdef Subject row
        row.time, row.tenant, row.kind, row.mac = subject.time, subject.tenant, subject.kind, subject.mac
        row.src, row.dst = Address(subject.src[0], subject.src[1]), Address(subject.dst[0], subject.dst[1])
        return self._touches(&row)

    def follow(self, subjects):
        """Advance through a batch. For each row: whether it is touched, and whether an attack on or by a new host
        has begun with it."""
        cdef const Subject* rows = first_subject(subjects)
        touched, begun = np.zeros(len(subjects), bool), np.zeros(len(subjects), bool)
        cdef uint8_t[::1] is_touched = touched, has_begun = begun
        cdef Py_ssize_t index
        cdef bint is_waiting = bool(self.coming)
        for index in range(len(subjects)):
            if is_waiting:
                self.advance(rows[index].time)
                has_begun[index], self.has_begun, is_waiting = self.has_begun, False, bool(self.coming)
            is_touched[index] = self._touches(rows + index)
        return touched, begun

    cdef inline bint _touches(self, const Subject* row) except -1:
        """What a victim starts is still its own doing, or a scan would be cover for it."""
        if row.time > self.latest:
            return False
        if self._is(VICTIM, row.dst, row) or self._is(ATTACKER, row.src, row) or self._is(ATTACKER, row.dst, row):
            return True
        # A victim asks for the hosts that it has to answer.
        return row.kind == KIND_ARP and (
            self._is(ATTACKING_MAC, Address(0, row.mac), row) or self._is(VICTIM, row.src, row)
        )

    cdef inline bint _is(self, uint64_t role, Address host, const Subject* row) except -1:
        return <int64_t>self.until.get(host_key(role, row.tenant, host), -1) >= row.time

"""Estimates from the rows how much of the traffic is replies whose requests were never seen.

A flow that was caught in mid-stream turns round as soon as its client speaks, so it does not count. Nor do the replies
that make up a recognised attack, such as a reflection flood: those have been judged.
"""

cimport cython
from libc.stdint cimport int64_t, uint64_t

from roadwatch.decode.packet cimport KIND_IP, Address
from roadwatch.meter.clock cimport SECOND
from roadwatch.meter.rows cimport Subject
from roadwatch.meter.subjects cimport first_subject
from roadwatch.meter.table cimport same_address

cdef enum:
    EXPLAINED_FOR = 300 * SECOND  # after one of the replies to a host was evidence in an incident
    MAX_VICTIMS = 128

cdef struct Victim:
    Address host
    int64_t since


@cython.final
cdef class ReplyCounter:
    cdef uint64_t all_packets, unasked_packets, two_way_flows, unasked_flows
    cdef Victim victims[MAX_VICTIMS]  # the earliest first
    cdef int victim_count

    def observe(self, batch):
        subjects = batch.rows.subjects
        cdef const Subject* rows = first_subject(subjects)
        cdef const Subject* row
        cdef Py_ssize_t index
        cdef bint are_victims_noted = False
        for index in range(len(subjects)):
            row = rows + index
            # A row's weight counts the openers' packets only. The answers are taken to be in its flow's proportion.
            self.all_packets += row.weight * (row.packets[0] + row.packets[1]) // max(row.packets[0], <uint64_t>1)
            if row.kind != KIND_IP:
                continue
            if row.packets[1]:
                self.two_way_flows += row.flows
            elif row.reply_only or row.reset_only:
                if not are_victims_noted:
                    self._note_victims(batch, row.time)
                    are_victims_noted = True
                if not self._is_explained(row.dst, row.time):
                    self.unasked_packets += row.own_weight
                    self.unasked_flows += min(row.flows, row.own_weight)

    def counters(self):
        packets = {"all_packets": self.all_packets, "unasked_packets": self.unasked_packets}
        return {"replies": packets | {"two_way_flows": self.two_way_flows, "unasked_flows": self.unasked_flows}}

    cdef inline bint _is_explained(self, Address host, int64_t now) noexcept:
        cdef int index
        for index in range(self.victim_count):
            if same_address(self.victims[index].host, host) and 0 <= now - self.victims[index].since < EXPLAINED_FOR:
                return True
        return False

    cdef _note_victims(self, batch, int64_t now):
        """A spell starts just after its row and is never extended, so that batching changes nothing."""
        cdef int index, count = self.victim_count
        cdef Victim victim
        self.victim_count = 0
        for index in range(count):
            if now < self.victims[index].since + EXPLAINED_FOR:
                self._add(self.victims[index])
        judged = batch.reported | batch.suppressed
        for time, (high, low) in sorted([(one.time, one.dst) for one in judged if one.reply_only or one.reset_only]):
            victim = Victim(Address(high, low), time + 1)
            if not self._is_explained(victim.host, victim.since):
                self._add(victim)

    cdef inline void _add(self, Victim victim) noexcept:
        if self.victim_count < MAX_VICTIMS:
            self.victims[self.victim_count] = victim
            self.victim_count += 1

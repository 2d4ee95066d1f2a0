cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from roadwatch.decode.packet cimport Address
from roadwatch.evidence.match cimport Match
from roadwatch.evidence.record cimport FullRecord, Record
from roadwatch.evidence.sessions cimport Sessions
from roadwatch.evidence.tally cimport Tally


cdef enum:
    BYSTANDER_BYTES = 1024


@cython.final
cdef class Watch:
    cdef readonly object parties
    cdef Match match
    cdef Tally tally
    cdef Sessions guesses
    cdef bint is_packet_flood, counts_sessions
    cdef uint8_t bystanders[BYSTANDER_BYTES]  # a bit for each, by its digest
    cdef FullRecord first  # the attacker's first packet that has its headers
    cdef bint macs_differ
    cdef bytearray kept  # records that wait to be handed over
    cdef uint32_t room, reserve  # for more of them

    cdef int aim(self, parties) except -1
    cdef bint count(self, const Record* record, int found, bint with_skipped) noexcept
    cdef int keep(self, const Record* record, int found) except -1
    cdef void note_bystander(self, Address host) noexcept
    cdef bint is_bystander(self, const Record* record, int found) noexcept

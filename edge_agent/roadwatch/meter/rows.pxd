cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from roadwatch.decode.packet cimport Address, Tunnel
from roadwatch.meter.clock cimport Rate
from roadwatch.meter.table cimport Arena


cdef struct Subject:  # whom a row is about; never an input of a model
    int64_t time    # monotonic, like `last`
    int64_t last    # of the flow's latest packet
    int64_t offset  # monotonic time less packet time
    int64_t start   # in packet time
    Address src     # the side that spoke first, or the client once both have
    Address dst
    uint64_t mac    # that sent all of `src`'s packets, or else 0
    uint64_t packets[2]
    uint64_t bytes[2]
    # What the row stands for, shed rows included: packets from openers, those known to be from `src`, and new flows.
    uint64_t weight
    uint64_t own_weight
    uint32_t flows
    uint16_t src_port
    uint16_t dst_port
    uint8_t proto
    uint8_t kind
    uint8_t reply_only
    uint8_t reset_only  # `src` has only refused, as a host does when it is probed
    uint32_t message_type  # V2X; for ICMP, the type of the request or error
    uint64_t tenant
    Tunnel tunnel


cdef struct Step:  # one feature: an operation on two levels
    uint16_t column
    uint16_t left
    uint16_t right


cdef list level_names(str prefix, levels)


@cython.final
cdef class RowWriter:
    cdef Arena arena
    cdef object sink, subject_array, value_array, count_array
    cdef Subject* subjects
    cdef float* values
    cdef char* counts
    cdef size_t count_bytes
    cdef float* levels
    cdef Step* steps  # sorted by operation
    cdef Step* ends[4]  # of each operation's
    cdef int width, level_count, pending
    cdef Rate each_rate, total_rate  # the budget of rows
    cdef int64_t total_spent_until
    cdef uint64_t made, shed

    cdef void compute(self, const float* levels, float* out) noexcept nogil
    cdef int keep_counts(self, dtype) except -1
    cdef int commit(self) except -1
    cdef int flush(self) except -1


cdef inline Subject* next_subject(RowWriter rows) noexcept nogil:
    return rows.subjects + rows.pending


cdef inline void* next_counts(RowWriter rows) noexcept nogil:
    return rows.counts + rows.pending * rows.count_bytes


cdef inline float* next_values(RowWriter rows) noexcept nogil:
    return rows.values + rows.pending * rows.width

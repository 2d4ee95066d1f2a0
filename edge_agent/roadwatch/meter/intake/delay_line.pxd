# Packets that wait until they are due: a binary heap over a fixed pool. Those due together leave in the order they came.

from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint64_t

from roadwatch.decode.packet cimport Packet
from roadwatch.meter.table cimport NO_SLOT


cdef enum:
    MAX_DELAYED = 1024


cdef struct Delayed:
    int64_t came
    int32_t position   # in the heap
    int32_t following  # these two are the owner's
    int32_t exchange
    Packet packet

cdef struct Turn:
    int64_t due
    uint64_t serial
    int32_t slot  # of the pool

cdef struct DelayLine:
    int32_t length
    uint64_t added
    Turn heap[MAX_DELAYED]  # the slots past `length` are free
    Delayed pool[MAX_DELAYED]


cdef inline void start_line(DelayLine* line) noexcept nogil:
    cdef int32_t slot
    for slot in range(MAX_DELAYED):
        line.heap[slot].slot = slot


cdef inline int64_t first_due(const DelayLine* line) noexcept nogil:
    return line.heap[0].due if line.length else INT64_MAX


cdef inline int32_t delay(DelayLine* line, const Packet* packet, int64_t now, int64_t due) noexcept nogil:
    """Returns its slot. The caller has checked that there is room."""
    cdef int32_t slot = line.heap[line.length].slot
    line.pool[slot] = Delayed(now, line.length, NO_SLOT, NO_SLOT, packet[0])
    rise(line, Turn(due, line.added, slot), line.length)
    line.length += 1
    line.added += 1
    return slot


cdef inline void bring_forward(DelayLine* line, int32_t slot, int64_t due) noexcept nogil:
    cdef int32_t position = line.pool[slot].position
    rise(line, Turn(due, line.heap[position].serial, slot), position)


cdef inline Delayed* take_first(DelayLine* line) noexcept nogil:
    """It stays valid until the next `delay`."""
    line.length -= 1
    cdef Turn first = line.heap[0], last = line.heap[line.length]
    cdef size_t child, position = 0
    # The last one nearly always belongs at the bottom, so it rises from there.
    while (child := 2 * position + 1) < <size_t>line.length:
        child += (child + 1 < <size_t>line.length) & is_before(&line.heap[child + 1], &line.heap[child])
        put(line, line.heap[child], position)
        position = child
    rise(line, last, position)
    line.heap[line.length] = first
    return &line.pool[first.slot]


cdef inline void rise(DelayLine* line, Turn turn, size_t position) noexcept nogil:
    while position and is_before(&turn, &line.heap[(position - 1) // 2]):
        put(line, line.heap[(position - 1) // 2], position)
        position = (position - 1) // 2
    put(line, turn, position)


cdef inline bint is_before(const Turn* one, const Turn* other) noexcept nogil:
    return (one.due < other.due) | (one.due == other.due) & (one.serial < other.serial)


cdef inline void put(DelayLine* line, Turn turn, size_t position) noexcept nogil:
    line.heap[position] = turn
    line.pool[turn.slot].position = position

# The latest records, in a fixed space. The oldest make room for a new one.

from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy

from roadwatch.evidence.record cimport FullRecord, Record, size_of


cdef struct History:
    uint8_t* start
    uint32_t size
    uint32_t oldest  # offsets
    uint32_t end
    uint32_t count


cdef inline void remember(History* history, const Record* record) noexcept nogil:
    cdef uint32_t size = size_of(record)
    while history.count and history.end <= history.oldest < history.end + size:
        history.oldest = following(history, history.oldest)
        history.count -= 1
    memcpy(history.start + history.end, record, size)
    history.end = following(history, history.end)
    history.count += 1


cdef inline const Record* record_at(const History* history, uint32_t offset) noexcept nogil:
    return <const Record*>(history.start + offset)


cdef inline uint32_t following(const History* history, uint32_t offset) noexcept nogil:
    """A record starts only where the largest one would fit."""
    offset += size_of(record_at(history, offset))
    return offset if offset + sizeof(FullRecord) <= history.size else 0

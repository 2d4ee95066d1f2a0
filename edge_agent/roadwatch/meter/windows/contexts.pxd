# A table of contexts: things that have sliding windows, such as a source or a pair of hosts.

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from roadwatch.meter.table cimport (
    CACHE_LINE, NO_SLOT, Arena, Lookup, Table, end_lookup, insert_looked_up, prefetch, prefetch_removal, remove, requeue,
)
from roadwatch.meter.windows.tally cimport LONG, Layout, Tally, tally_begin, tally_read, tally_roll


cdef enum:  # queues
    SEEN_ONCE = 0
    SEEN_AGAIN = 1


# An entry is its owner's struct, which starts with `used_at` and ends with a tally; the tally's cells; and any tail.
cdef struct Contexts:
    Table table
    char* entries
    size_t entry_bytes
    size_t tally_offset
    Layout layout
    int first_level  # in a row's levels
    uint64_t evicted  # while their windows still held something
    int64_t lost_until  # the latest use of any context that was evicted

cdef struct Coverage:  # of one scope's counts in a row
    int64_t begun  # 0 if the row has no such context
    int64_t lost_until


cdef int lay_out(Contexts* contexts, Arena arena, rules, str scope, counters, wanted, list levels) except -1
cdef int create_contexts(Contexts* contexts, Arena arena, int32_t capacity, size_t head_bytes, size_t tail_bytes) except -1


cdef inline void* entry_at(const Contexts* contexts, int32_t slot) noexcept nogil:
    return contexts.entries + slot * contexts.entry_bytes


cdef inline int64_t* used_at(const Contexts* contexts, int32_t slot) noexcept nogil:
    return <int64_t*>entry_at(contexts, slot)


cdef inline Tally* tally_at(const Contexts* contexts, int32_t slot) noexcept nogil:
    return <Tally*>(<char*>entry_at(contexts, slot) + contexts.tally_offset)


cdef inline void* context_at(Contexts* contexts, int32_t slot, int64_t now) noexcept nogil:
    tally_roll(tally_at(contexts, slot), now)
    return entry_at(contexts, slot)


cdef inline void clear_levels(const Contexts* contexts, float* levels) noexcept nogil:
    memset(levels + contexts.first_level, 0, contexts.layout.cells * sizeof(float))


cdef inline Coverage read_context(
    const Contexts* contexts, Tally* tally, int64_t now, float* levels, float* counts
) noexcept nogil:
    """Fills in the scope's part of a row's levels and counts. With no tally, the levels are 0."""
    if tally == NULL:
        clear_levels(contexts, levels)
        return Coverage(0, contexts.lost_until)
    tally_roll(tally, now)
    tally_read(tally, now, levels + contexts.first_level, counts + contexts.first_level)
    return Coverage(tally.begun, contexts.lost_until)


cdef inline void prefetch_context(const Contexts* contexts, int32_t slot) noexcept nogil:
    if slot != NO_SLOT:
        prefetch(&contexts.table.nodes[slot], 1)
        prefetch(entry_at(contexts, slot), 2 * CACHE_LINE)


cdef inline int32_t obtain(Contexts* contexts, const Lookup* lookup, int64_t now) noexcept nogil:
    cdef int32_t slot = end_lookup(&contexts.table, lookup)
    if slot != NO_SLOT:
        requeue(&contexts.table, slot, SEEN_AGAIN)
    else:
        if contexts.table.free == NO_SLOT:
            evict_context(contexts, now)
        slot = insert_looked_up(&contexts.table, lookup, SEEN_ONCE)
        memset(entry_at(contexts, slot), 0, contexts.entry_bytes)
        tally_begin(tally_at(contexts, slot), &contexts.layout, now)
    used_at(contexts, slot)[0] = now
    return slot


cdef inline void evict_context(Contexts* contexts, int64_t now) noexcept nogil:
    # Things seen once push each other out, so a spoofed flood or a wide scan cannot flush the rest.
    cdef Table* table = &contexts.table
    cdef int64_t stale = now - contexts.layout.widths[LONG]
    cdef int32_t oldest = table.queues[SEEN_AGAIN].oldest
    cdef bint newcomers_have_room = table.queues[SEEN_ONCE].length > table.capacity // 4
    if oldest == NO_SLOT or (newcomers_have_room and used_at(contexts, oldest)[0] > stale):
        oldest = table.queues[SEEN_ONCE].oldest
    contexts.evicted += used_at(contexts, oldest)[0] > stale
    contexts.lost_until = max(contexts.lost_until, used_at(contexts, oldest)[0])
    cdef int32_t following = table.nodes[oldest].newer  # most likely the next to go
    remove(table, oldest)
    if following != NO_SLOT:
        prefetch_removal(table, following)
        prefetch(entry_at(contexts, following), contexts.entry_bytes)

# Sliding-window counters over four spans. Each span is a current and a previous bucket, and the previous one
# counts for as much of it as the window still covers. Buckets start when the tally does, not on the clock.
# A cell is one counter over one span. A tally has only the cells that some feature reads.

from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint32_t, uint64_t


cdef extern from *:
    """
    typedef float Four __attribute__((vector_size(16), aligned(4), may_alias));
    """
    ctypedef float Four  # floats that are worked on as one, where the processor can
    size_t lowest_bit "__builtin_ctz"(uint32_t bits) noexcept nogil


cdef enum:
    SPANS = 4
    BURST = 0
    RECENT = 1
    LONG = 2
    HOURS = 3
    MAX_COUNTERS = 40


cdef struct Layout:
    int64_t widths[SPANS]
    size_t cells
    size_t first_four[SPANS + 1]  # the cells of a span are side by side, padded to a multiple of four
    uint8_t kept_spans[MAX_COUNTERS]  # bit `1 << span` for each cell of a counter
    uint8_t cell_numbers[MAX_COUNTERS][SPANS]  # `cells` for one that is not kept, which has a spare level


cdef struct Tally:  # the current bucket's cells follow it in memory, and then the previous one's
    const Layout* layout
    int64_t begun
    int64_t rolls_at  # no bucket ends before this
    int64_t started[SPANS]  # of the current bucket


cdef inline size_t cell_number(const Layout* layout, size_t counter, size_t span) noexcept nogil:
    return layout.cell_numbers[counter][span]


cdef inline float* current_of(const Tally* tally) noexcept nogil:
    return <float*>(tally + 1)


cdef inline float* previous_of(const Tally* tally) noexcept nogil:
    return current_of(tally) + tally.layout.cells


cdef inline void* tally_end(const Tally* tally) noexcept nogil:
    return previous_of(tally) + tally.layout.cells


cdef inline void tally_begin(Tally* tally, const Layout* layout, int64_t now) noexcept nogil:
    """Its cells are zero."""
    cdef size_t span
    tally.layout, tally.begun, tally.rolls_at = layout, now, INT64_MAX
    for span in range(<size_t>SPANS):
        tally.started[span] = now
        if has_cells(layout, span):
            tally.rolls_at = min(tally.rolls_at, now + layout.widths[span])


cdef inline bint has_cells(const Layout* layout, size_t span) noexcept nogil:
    return layout.first_four[span] != layout.first_four[span + 1]


cdef inline void tally_roll(Tally* tally, int64_t now) noexcept nogil:
    # The functions below expect the tally to have been rolled up to the time that they count or read at.
    if now >= tally.rolls_at:
        start_buckets(tally, now)


cdef inline void start_buckets(Tally* tally, int64_t now) noexcept nogil:
    cdef const Layout* layout = tally.layout
    cdef Four* current = <Four*>current_of(tally)
    cdef Four* previous = <Four*>previous_of(tally)
    cdef int64_t rolls_at = INT64_MAX
    cdef uint64_t elapsed, width
    cdef size_t span, four
    cdef float follows
    for span in range(<size_t>SPANS):
        if not has_cells(layout, span):
            continue
        elapsed, width = now - tally.started[span], layout.widths[span]
        if elapsed >= width:
            follows = elapsed < 2 * width
            for four in range(layout.first_four[span], layout.first_four[span + 1]):
                previous[four] = follows * current[four]
                current[four] -= current[four]
            tally.started[span] = now - elapsed % width
        rolls_at = min(rolls_at, tally.started[span] + <int64_t>width)
    tally.rolls_at = rolls_at


cdef inline void tally_add(Tally* tally, size_t counter, float amount) noexcept nogil:
    cdef uint32_t spans = tally.layout.kept_spans[counter]
    while spans:
        current_of(tally)[cell_number(tally.layout, counter, lowest_bit(spans))] += amount
        spans &= spans - 1


cdef inline void tally_add_at(Tally* tally, size_t counter, int64_t then) noexcept nogil:
    cdef uint32_t spans = tally.layout.kept_spans[counter]
    while spans:
        add_to_cell_at(tally, lowest_bit(spans), cell_number(tally.layout, counter, lowest_bit(spans)), then)
        spans &= spans - 1


cdef inline void add_to_cell_at(Tally* tally, size_t span, size_t cell, int64_t then) noexcept nogil:
    # What becomes of a flow is booked at its start, so that shares compare the same flows.
    if then >= tally.started[span]:
        current_of(tally)[cell] += 1
    elif then >= tally.started[span] - tally.layout.widths[span]:
        previous_of(tally)[cell] += 1


cdef inline void tally_distinct(Tally* tally, size_t counter, int64_t last_seen) noexcept nogil:
    # A thing counts once, in the bucket where it was last seen.
    cdef const Layout* layout = tally.layout
    cdef uint32_t spans = layout.kept_spans[counter]
    cdef size_t span, cell
    while spans:
        span = lowest_bit(spans)
        if last_seen < tally.started[span]:
            cell = cell_number(layout, counter, span)
            current_of(tally)[cell] += 1
            if last_seen >= tally.started[span] - layout.widths[span] and previous_of(tally)[cell] >= 1:
                previous_of(tally)[cell] -= 1
        spans &= spans - 1


cdef inline float covered_share(const Tally* tally, size_t span, int64_t now) noexcept nogil:
    return <float>(tally.started[span] + tally.layout.widths[span] - now) / <float>tally.layout.widths[span]


cdef inline float tally_level(const Tally* tally, size_t counter, size_t span, int64_t now) noexcept nogil:
    """Of a cell that is kept."""
    cdef size_t cell = cell_number(tally.layout, counter, span)
    return current_of(tally)[cell] + covered_share(tally, span, now) * previous_of(tally)[cell]


cdef inline void tally_read(const Tally* tally, int64_t now, float* levels, float* counts) noexcept nogil:
    """A level for each cell, and a count: no estimate, but all since the previous bucket or the tally began."""
    cdef const Layout* layout = tally.layout
    cdef const Four* current = <const Four*>current_of(tally)
    cdef const Four* previous = <const Four*>previous_of(tally)
    cdef size_t span, four
    cdef float covered, has_previous
    cdef Four newer, older
    for span in range(<size_t>SPANS):
        if not has_cells(layout, span):
            continue
        covered, has_previous = covered_share(tally, span, now), tally.started[span] != tally.begun
        for four in range(layout.first_four[span], layout.first_four[span + 1]):
            newer, older = current[four], previous[four]
            (<Four*>levels)[four] = newer + covered * older
            (<Four*>counts)[four] = newer + has_previous * older

# Sliding-window counters over three spans. Each span is a current and a previous bucket, and the previous one
# counts for as much of it as the window still covers. Buckets start when the tally does, not on the clock.

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset


cdef enum:
    SPANS = 3  # burst, recent, long
    RECENT = 1
    LONG = 2
    COUNTERS = 24


cdef struct Tally:
    int64_t started[SPANS]  # of the current bucket
    float current[SPANS][COUNTERS]
    float previous[SPANS][COUNTERS]


cdef inline void tally_start(Tally* tally, int64_t now) noexcept nogil:
    cdef int span
    for span in range(SPANS):
        tally.started[span] = now


cdef inline void tally_roll(Tally* tally, const int64_t* widths, int64_t now) noexcept nogil:
    # Every other function here expects the tally to have been rolled up to the present.
    cdef int span
    cdef int64_t elapsed
    for span in range(SPANS):
        elapsed = now - tally.started[span]
        if elapsed < widths[span]:
            continue
        if elapsed < 2 * widths[span]:
            memcpy(tally.previous[span], tally.current[span], COUNTERS * sizeof(float))
        else:
            memset(tally.previous[span], 0, COUNTERS * sizeof(float))
        memset(tally.current[span], 0, COUNTERS * sizeof(float))
        tally.started[span] = now - elapsed % widths[span]


cdef inline void tally_add(Tally* tally, int counter, float amount) noexcept nogil:
    cdef int span
    for span in range(SPANS):
        tally.current[span][counter] += amount


cdef inline void tally_add_at(Tally* tally, const int64_t* widths, int counter, int64_t then) noexcept nogil:
    # What becomes of a flow is booked at its start, so that shares compare the same flows.
    cdef int span
    for span in range(SPANS):
        if then >= tally.started[span]:
            tally.current[span][counter] += 1
        elif then >= tally.started[span] - widths[span]:
            tally.previous[span][counter] += 1


cdef inline void tally_distinct(Tally* tally, const int64_t* widths, int counter, int64_t last_seen) noexcept nogil:
    # A thing counts once, in the bucket where it was last seen.
    cdef int span
    for span in range(SPANS):
        if last_seen >= tally.started[span]:
            continue
        tally.current[span][counter] += 1
        if last_seen >= tally.started[span] - widths[span] and tally.previous[span][counter] >= 1:
            tally.previous[span][counter] -= 1


cdef inline void tally_read(const Tally* tally, const int64_t* widths, int64_t now, float* out) noexcept nogil:
    cdef int span, counter
    cdef float covered
    for span in range(SPANS):
        covered = <float>(tally.started[span] + widths[span] - now) / <float>widths[span]
        for counter in range(COUNTERS):
            out[span * COUNTERS + counter] = tally.current[span][counter] + covered * tally.previous[span][counter]

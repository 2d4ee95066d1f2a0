"""Bounds the work on rows that are beyond a site's ranges, each of which costs as much as a dozen others."""

cimport cython
from libc.stdint cimport int64_t, uint64_t

from roadwatch.incidents.attack_hosts cimport host_key
from roadwatch.meter.clock cimport SECOND
from roadwatch.meter.rows cimport Subject
from roadwatch.meter.subjects cimport first_subject

import numpy as np

cdef enum:
    MINUTE = 60 * SECOND
    SOURCES = 1024

cdef float FURTHER = 0.3  # than a source's earlier rows of the minute, for one more to be looked at

cdef struct Source:
    uint64_t key
    int64_t minute  # of its latest row
    bint is_lasting  # it had one in either of the two minutes before, too
    float excess  # the highest of that minute's admitted rows

cdef struct Bucket:
    int64_t cost  # of a row, in packet time
    int burst  # rows
    int64_t spent_until


cdef inline bint spend(Bucket* bucket, int64_t now) noexcept:
    if bucket.spent_until - now >= bucket.cost * bucket.burst:
        return False
    bucket.spent_until = max(bucket.spent_until, now) + bucket.cost
    return True


@cython.final
cdef class DepartureBudget:
    """Two token buckets. An incident needs only a row a minute, so the second is kept for that row of each source."""

    cdef readonly uint64_t shed
    cdef Bucket common, reserve
    cdef Source sources[SOURCES]

    def __cinit__(self):
        self.common, self.reserve = Bucket(6 * SECOND, 200, 0), Bucket(4 * SECOND, 30, 0)

    def admit(self, subjects, const Py_ssize_t[::1] places, const float[::1] excess):
        """Those of `places` that may go on."""
        cdef const Subject* rows = first_subject(subjects)
        cdef const Subject* row
        cdef Source* source
        cdef Py_ssize_t index, place, count = len(subjects)
        cdef bint is_needed
        kept = []
        for index in range(places.shape[0]):
            place = places[index]
            if not 0 <= place < count:
                raise IndexError(place)
            row = rows + place
            source = self._source(row)
            is_needed = source.is_lasting and excess[place] > source.excess + FURTHER
            if spend(&self.common, row.time) or (is_needed and spend(&self.reserve, row.time)):
                source.excess = max(source.excess, excess[place])
                kept.append(place)
            else:
                self.shed += 1
        return np.array(kept, np.intp)

    cdef inline Source* _source(self, const Subject* row) noexcept:
        cdef uint64_t key = host_key(0, row.tenant, row.src)
        cdef int64_t minute = row.time // MINUTE
        cdef Source* source = &self.sources[key % SOURCES]
        if source.key != key or source.minute != minute:
            source[0] = Source(key, minute, source.key == key and minute - source.minute <= 2, -1)
        return source

"""Bounds the work behind the prefilter. Naming a row and filing it costs fifty times what the prefilter does."""

cimport cython
from libc.stdint cimport int64_t, uint64_t

from roadwatch.meter.clock cimport SECOND
from roadwatch.meter.rows cimport Subject
from roadwatch.meter.subjects cimport first_subject

import numpy as np

ROWS_PER_SECOND = 200  # of packet time: all the rows of ten attacks
BURST_ROWS = 2000

cdef int64_t cost = SECOND // ROWS_PER_SECOND, burst = cost * BURST_ROWS


@cython.final
cdef class ClassifierBudget:
    """A token bucket like the meter's. It goes by the rows' times, so batching changes nothing."""

    cdef readonly uint64_t shed
    cdef int64_t spent_until

    def admit(self, subjects, const Py_ssize_t[::1] suspects):
        """The suspects that may go on. Half of a burst is kept for rows of sources that the meter is not sampling."""
        cdef const Subject* rows = first_subject(subjects)
        cdef const Subject* row
        cdef Py_ssize_t index, count = len(subjects)
        kept = []
        for index in range(suspects.shape[0]):
            if not 0 <= suspects[index] < count:
                raise IndexError(suspects[index])
            row = rows + suspects[index]
            if self.spent_until - row.time < (burst // 2 if row.flows > 1 else burst):
                self.spent_until = max(self.spent_until, row.time) + cost
                kept.append(suspects[index])
            else:
                self.shed += 1
        return np.array(kept, np.intp)

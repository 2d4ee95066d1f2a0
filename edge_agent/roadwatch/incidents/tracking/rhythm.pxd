cimport cython
from libc.stdint cimport int64_t


@cython.final
cdef class Rhythm:
    cdef readonly int64_t rounds, start, interval
    cdef readonly object period
    cdef int64_t _last, _pause, _repeats, _alike

    cpdef note(self, int64_t first, int64_t last)

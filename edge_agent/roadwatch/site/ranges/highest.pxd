cimport cython
from libc.stdint cimport int16_t


@cython.final
cdef class Highest:
    cdef readonly object tops, counts, kinds
    cdef float[:, :, ::1] top
    cdef int16_t[::1] count, kind_at, slot_of
    cdef int used

    cdef int slot(self, int kind) noexcept
    cdef int raise_to(self, const float* row) except -1
    cpdef merge(self, Highest other)
    cpdef clear(self)


cdef int check_width(const float[:, ::1] values) except -1

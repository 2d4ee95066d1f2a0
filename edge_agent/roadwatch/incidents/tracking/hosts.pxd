cimport cython
from libc.stdint cimport int64_t


cpdef tuple prefix_of(tuple address, tuple lengths)


@cython.final
cdef class Share:
    cdef readonly int64_t rows
    cdef readonly double weight


cdef class Hosts:
    cdef readonly dict shares, named
    cdef readonly double total
    cdef readonly tuple first, heaviest
    cdef Share _most
    cdef object _differing
    cdef int64_t _near, _far

    @cython.locals(share=Share)
    cpdef add(self, tuple host, double weight=*, total=*, int64_t rows=*)
    cpdef bint is_near(self, tuple host)
    cdef tuple _dominant(self, double share)
    cdef _name(self, tuple host, Py_ssize_t most)
    cdef Share _admit(self, tuple host)
    cdef _evict(self)


cdef class Senders(Hosts):
    pass


cdef class Peers(Hosts):
    pass


cdef _difference(tuple one, tuple other)

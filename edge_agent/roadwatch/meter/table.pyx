"""Memory for the meter's tables, taken once. The table itself is inline code in table.pxd."""

import mmap
import os
import sys
from contextlib import suppress

from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memcpy, memset


cdef class Arena:
    """Owns zeroed blocks until it is collected. Unless it is lazy they are written to at once, so RSS does not creep up."""

    def __cinit__(self, lazy=False):
        self.blocks, self.lazy = [], lazy

    cdef void* allocate(self, size_t count, size_t size) except NULL:
        cdef Py_buffer view
        block = mmap.mmap(-1, <object>count * size, flags=mmap.MAP_PRIVATE)
        self.blocks.append(block)
        if sys.platform == "linux":
            with suppress(OSError):  # a kernel may be built without huge pages
                block.madvise(mmap.MADV_HUGEPAGE)
        PyObject_GetBuffer(block, &view, PyBUF_WRITABLE)
        cdef void* start = view.buf if self.lazy else memset(view.buf, 0, view.len)
        PyBuffer_Release(&view)
        return start

    cdef int create_table(self, Table* table, int32_t capacity) except -1:
        cdef size_t buckets = 1 << (4 * <object>capacity - 1).bit_length()
        cdef int32_t index
        table.nodes = <Node*>self.allocate(capacity, sizeof(Node))
        table.buckets = <int32_t*>self.allocate(buckets, sizeof(int32_t))
        memset(table.buckets, NO_SLOT, buckets * sizeof(int32_t))
        table.bucket_mask, table.capacity, table.free = buckets - 1, capacity, 0
        for index in range(capacity):
            table.nodes[index].chain = index + 1 if index + 1 < capacity else NO_SLOT
        for index in range(QUEUES):
            table.queues[index] = Queue(NO_SLOT, NO_SLOT, 0)
        secret = os.urandom(sizeof(table.secret))
        memcpy(table.secret, <const char*>secret, sizeof(table.secret))
        return 0

"""Finds the rows that trees cannot tell apart, as most of an attack's are, so that each kind is scored only once."""

cimport cython
from libc.stdint cimport uint32_t

import numpy as np


@cython.final
cdef class Splits:
    """Where trees split each column. A value's bin is the place of the first split that is not below it."""

    cdef const float[::1] splits  # each column's in order, from minus infinity to infinity
    cdef const uint32_t[::1] starts  # of each column's, and then their end

    def __init__(self, columns, values, Py_ssize_t width):
        is_split = np.isfinite(values)
        columns, values = columns[is_split], values[is_split]
        each = [np.unique([-np.inf, np.inf] + values[columns == column].tolist()) for column in range(width)]
        self.splits = np.concatenate(each).astype(np.float32)
        self.starts = np.cumsum([0, *map(len, each)]).astype(np.uint32)

    def alike(self, const float[:, ::1] values):
        """The first row of each kind, and for each row the place of its kind among those. The values are finite."""
        cdef Py_ssize_t row, column, width = len(self.starts) - 1
        if values.shape[1] != width:
            raise ValueError("the rows have other columns than the trees")
        places = np.empty(len(values), np.intp)
        cdef Py_ssize_t[::1] place_of = places
        cdef uint32_t[::1] bins = np.array(self.starts[:width]) + np.uint32(1)
        cdef dict kinds = {}
        cdef list firsts = []
        for row in range(len(values)):
            if not self._move(&bins[0], &values[row, 0], width) and row:
                place_of[row] = place_of[row - 1]
                continue
            place_of[row] = kinds.setdefault((<char*>&bins[0])[: width * sizeof(uint32_t)], len(firsts))
            if place_of[row] == len(firsts):
                firsts.append(row)
        return np.array(firsts, np.intp), places

    cdef inline bint _move(self, uint32_t* bins, const float* row, Py_ssize_t width) noexcept:
        """From the bins of the row before to this one's. Returns whether any differs."""
        cdef const float* splits = &self.splits[0]
        cdef Py_ssize_t column
        cdef uint32_t at, count, half
        cdef bint has_moved = False
        for column in range(width):
            if splits[bins[column] - 1] < row[column] <= splits[bins[column]]:
                continue
            at = self.starts[column] + 1
            count = self.starts[column + 1] - at
            while count > 1:
                half = count // 2
                at += half * (splits[at + half - 1] < row[column])
                count -= half
            bins[column], has_moved = at, True
        return has_moved

"""Columns as CSV lines or dictionaries. Python's own ways would take most of the time of `flows` and `score`."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport rint, signbit
from libc.stdint cimport uint32_t, uint64_t
from libc.stdio cimport snprintf
from libc.string cimport memcmp, memcpy

import numpy as np

cdef enum:
    WIDEST = 49  # the lowest float32 with six decimals, its comma and snprintf's closing 0
    MOST_DECIMALS = 12  # up to here a float32 times a power of ten is exact in a double
    RUN = 4  # zeros, which most features are, written at once

cdef float[RUN] ZEROS = [0, 0, 0, 0]


def csv_lines(columns):
    """UTF-8 lines. Each of `columns` is a list of ready cells, or an array:

    - unsigned whole numbers;
    - scores or times, written with six decimals;
    - rows of float32 features, written as "%.9g". Nine digits give back the same float32.
    """
    cdef list writers = [_writer(cells) for cells in columns]
    cdef Py_ssize_t row, rows = len(columns[0])
    if any([len(cells) != rows for cells in columns]):
        raise ValueError("the columns differ in length")
    cdef char* start = <char*>PyMem_Malloc(sum([(<Column>writer).room for writer in writers]))
    if not start:
        raise MemoryError
    cdef char* out = start
    try:
        for row in range(rows):
            for writer in writers:
                out = (<Column>writer).write(out, row)
            (out - 1)[0] = c'\n'
        return start[: out - start]
    finally:
        PyMem_Free(start)


def ipv4_texts(const uint32_t[::1] addresses):
    cdef char[16] text
    cdef char* out
    cdef Py_ssize_t row
    cdef int shift
    texts = []
    for row in range(len(addresses)):
        out = text
        for shift in range(24, -1, -8):
            out = write_decimal(out, addresses[row] >> shift & 255, 0)
            (out - 1)[0] = c'.'
        texts.append(text[: out - text - 1].decode("ascii"))
    return texts


def feature_dicts(dict zeros, list names, const float[:, :] values):
    """For each row, a copy of `zeros` with its values under `names`. Most are 0, and so cost next to nothing."""
    cdef Py_ssize_t row, column
    cdef dict record
    for row in range(values.shape[0]):
        record = zeros.copy()
        for column in range(values.shape[1]):
            if values[row, column]:
                record[names[column]] = values[row, column]
        yield record


cdef Column _writer(cells):
    if isinstance(cells, list):
        return Texts(cells)
    if cells.ndim == 2:
        return Features(np.ascontiguousarray(cells))
    return Decimals(cells.astype(np.float64)) if cells.dtype.kind == "f" else Counts(cells.astype(np.uint64))


cdef class Column:
    cdef Py_ssize_t room  # the most bytes that all its rows can take

    cdef char* write(self, char* out, Py_ssize_t row) except NULL:
        """A row's cells, each with a comma after it. Returns their end."""
        raise NotImplementedError


cdef class Texts(Column):
    cdef tuple cells

    def __init__(self, list cells):
        self.cells = tuple(cells)
        self.room = len("".join(self.cells).encode()) + len(self.cells)

    cdef char* write(self, char* out, Py_ssize_t row) except NULL:
        cdef Py_ssize_t size
        cdef const char* text = PyUnicode_AsUTF8AndSize(self.cells[row], &size)
        memcpy(out, text, size)
        out[size] = c','
        return out + size + 1


cdef class Counts(Column):
    cdef const uint64_t[::1] cells

    def __init__(self, cells):
        self.cells, self.room = cells, WIDEST * cells.size

    cdef char* write(self, char* out, Py_ssize_t row) except NULL:
        return write_decimal(out, self.cells[row], 0)


cdef class Decimals(Column):
    cdef const double[::1] cells

    def __init__(self, cells):
        self.cells, self.room = cells, WIDEST * cells.size

    cdef char* write(self, char* out, Py_ssize_t row) except NULL:
        cdef double value = self.cells[row]
        if value < 4e9 and not signbit(value):  # a float32 or a time in microseconds then rounds rightly
            return write_decimal(out, <uint64_t>rint(value * 1e6), 6)
        return out + min(snprintf(out, WIDEST, "%.6f,", value), WIDEST - 1)


cdef class Features(Column):
    cdef const float[:, ::1] cells

    def __init__(self, cells):
        if not cells.shape[1]:
            raise ValueError("a row needs a feature")
        self.cells, self.room = cells, WIDEST * cells.size

    cdef char* write(self, char* out, Py_ssize_t row) except NULL:
        cdef const float* value = &self.cells[row, 0]
        cdef const float* end = value + self.cells.shape[1]
        while value < end:
            if end - value >= RUN and memcmp(value, ZEROS, sizeof(ZEROS)) == 0:
                memcpy(out, b"0,0,0,0,", 2 * RUN)
                out, value = out + 2 * RUN, value + RUN
            else:
                out, value = write_feature(out, value[0]), value + 1
        return out


cdef inline char* write_feature(char* out, double value) noexcept:
    cdef double scale = 1
    cdef int decimals = 0
    cdef uint32_t number
    if value < 1e9 and not signbit(value) and value == <uint32_t>value:
        if value >= 10:
            return write_decimal(out, <uint32_t>value, 0)
        out[0], out[1] = c'0' + <char>value, c','
        return out + 2
    if not 1e-4 <= value < 1e8:
        return out + snprintf(out, WIDEST, "%.9g,", value)
    while value * scale < 1e8 and decimals < MOST_DECIMALS:
        scale *= 10
        decimals += 1
    number = <uint32_t>rint(value * scale)
    while decimals and number % 10 == 0:
        number //= 10
        decimals -= 1
    return write_decimal(out, number, decimals)


cdef inline char* write_decimal(char* out, uint64_t number, int decimals) noexcept:
    """`number` over ten to the power of `decimals`, and a comma."""
    cdef int digits = 1, length, at
    cdef uint64_t power = 10
    while digits < 20 and power <= number:
        power *= 10
        digits += 1
    length = max(digits, decimals + 1) + (decimals > 0)
    for at in range(length - 1, -1, -1):
        if decimals and at == length - 1 - decimals:
            out[at] = c'.'
        else:
            out[at] = c'0' + number % 10
            number //= 10
    out[length] = c','
    return out + length + 1

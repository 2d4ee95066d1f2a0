"""Splits lines that a program wrote, and parses their numbers. numpy would take most of the time of `score`."""

from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport uint64_t

import numpy as np

cdef enum:
    MOST_DIGITS = 15  # so many are exact in a double, as is their power of ten, so one division rounds rightly


def split_lines(list lines, str separator, Py_ssize_t width, numeric_at, text_at):
    """The numbers in some places of each line, and the text in others.

    A ValueError means that a line has quotes, another number of cells than `width`, or a cell that is no number.
    """
    cdef const Py_ssize_t[::1] numeric = np.array(numeric_at, np.intp), textual = np.array(text_at, np.intp)
    if not all([0 <= at < width for at in (*numeric_at, *text_at)]):
        raise IndexError("a place is outside the line")
    values, texts = np.empty((len(lines), len(numeric)), np.float32), [[] for _ in text_at]
    cdef float[:, ::1] out = values
    cdef Py_ssize_t[::1] starts = np.zeros(width + 1, np.intp)
    cdef Py_ssize_t row, column, place, size
    cdef char gap = ord(separator)
    cdef const char* line
    for row in range(len(lines)):
        line = PyUnicode_AsUTF8AndSize(lines[row], &size)
        find_cells(line, size, gap, &starts[0], width)
        for column in range(numeric.shape[0]):
            place = numeric[column]
            out[row, column] = <float>to_number(line + starts[place], starts[place + 1] - starts[place] - 1)
        for column in range(textual.shape[0]):
            place = textual[column]
            texts[column].append(line[starts[place] : starts[place + 1] - 1].decode("utf-8").strip())
    return values, texts


cdef int find_cells(const char* line, Py_ssize_t size, char gap, Py_ssize_t* starts, Py_ssize_t width) except -1:
    """Each cell ends one character before the start of the next."""
    cdef Py_ssize_t at, cells = 1
    cdef bint has_quotes = False
    while size and (line[size - 1] == c'\n' or line[size - 1] == c'\r'):
        size -= 1
    for at in range(size):
        starts[min(cells, width)] = at + 1  # stays only after a separator, which spares a branch
        cells += line[at] == gap
        has_quotes |= line[at] == c'"'
    if has_quotes or cells != width:
        raise ValueError("the line is not plain")
    starts[width] = size + 1
    return 0


cdef inline double to_number(const char* cell, Py_ssize_t size) except? -1:
    cdef uint64_t digits = 0
    cdef double scale = 1
    cdef bint has_point = False
    cdef Py_ssize_t at
    if size == 1 and c'0' <= cell[0] <= c'9':
        return cell[0] - c'0'
    if not 1 < size <= MOST_DIGITS:
        return float(cell[:size])
    for at in range(size):
        if c'0' <= cell[at] <= c'9':
            digits = 10 * digits + (cell[at] - c'0')
            if has_point:
                scale *= 10
        elif cell[at] == c'.' and not has_point:
            has_point = True
        else:
            return float(cell[:size])
    return digits / scale

"""Splits lines that a program wrote, and parses their numbers. numpy would take most of the time of `score`."""

from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdint cimport uint64_t
from libc.string cimport memchr, memcmp

import numpy as np

cdef enum:
    MOST_DIGITS = 15  # so many are exact in a double, as is their power of ten, so one division rounds rightly
    RUN = 4  # zeros, which most cells are, read at once

cdef double[MOST_DIGITS + 1] POWERS = [10.0**power for power in range(MOST_DIGITS + 1)]


cdef struct Cells:  # of one line
    Py_ssize_t width
    char gap, mark
    const char** starts  # each cell ends one character before the start of the next
    float* numbers  # negative where a cell is not just digits, with a decimal mark or without


def split_lines(str text, str separator, str mark, Py_ssize_t width, numeric_at, text_at):
    """The numbers in some places of each line, and the text in others.

    A ValueError means that a line has another number of cells than `width`, a cell that is no number, or quotes other
    than a pair around a cell.
    """
    if not all([0 <= at < width for at in (*numeric_at, *text_at)]):
        raise IndexError("a place is outside the line")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not text.endswith("\n"):
        text += "\n"
    cdef const Py_ssize_t[::1] numeric = np.array(numeric_at, np.intp), textual = np.array(text_at, np.intp)
    cdef Py_ssize_t[::1] starts = np.zeros(width + 1, np.intp)
    cdef float[::1] numbers = np.zeros(width, np.float32)
    cdef Cells cells = Cells(width, ord(separator), ord(mark), <const char**>&starts[0], &numbers[0])
    cdef Py_ssize_t size, column, place, rows = 0
    cdef const char* line = PyUnicode_AsUTF8AndSize(text, &size)
    cdef const char* end = line + size
    cdef const Py_ssize_t* places = &numeric[0]
    cdef float* row
    # Each cell takes a character at least, so there are no more lines than this.
    values, texts = np.empty((size // width + 1, len(numeric)), np.float32), [[] for _ in text_at]
    cdef float[:, ::1] out = values
    while line < end:
        line = read_line(line, <const char*>memchr(line, c'\n', end - line), cells)
        row = &out[rows, 0]
        for column in range(numeric.shape[0]):
            place = places[column]
            row[column] = cells.numbers[place] if cells.numbers[place] >= 0 else other_number(cells, place)
        for column in range(textual.shape[0]):
            (<list>texts[column]).append(cell(cells, textual[column]).strip())
        rows += 1
    return values[:rows], texts


cdef inline str cell(Cells cells, Py_ssize_t place):
    cdef const char* start = cells.starts[place]
    cdef bint is_quoted = start[0] == c'"'
    return start[is_quoted : cells.starts[place + 1] - start - 1 - is_quoted].decode("utf-8")


cdef double other_number(Cells cells, Py_ssize_t place) except? -1:
    cdef str text = cell(cells, place)
    if cells.mark == c'.':
        return float(text)
    if "." in text:
        raise ValueError("the lines are not plain")
    return float(text.replace(",", "."))


cdef inline const char* read_line(const char* at, const char* end, Cells cells) except NULL:
    """`end` is the line's newline. Returns the start of the next line."""
    cdef char gap = cells.gap
    cdef char[2 * RUN] zeros = [c'0', gap, c'0', gap, c'0', gap, c'0', gap]
    cdef Py_ssize_t step, place = 0
    while place < cells.width and at <= end:
        if end - at >= 2 * RUN and cells.width - place >= RUN and memcmp(at, zeros, 2 * RUN) == 0:
            for step in range(RUN):
                cells.starts[place + step], cells.numbers[place + step] = at + 2 * step, 0
            at, place = at + 2 * RUN, place + RUN
        else:
            cells.starts[place] = at
            at, place = read_cell(at, gap, cells.mark, &cells.numbers[place]), place + 1
    if place < cells.width or at <= end:
        raise ValueError("the lines are not plain")
    cells.starts[place] = at
    return at


cdef inline const char* read_cell(const char* start, char gap, char mark, float* number) except NULL:
    """The line's newline ends every loop. Returns the start of the next cell."""
    cdef uint64_t digits = 0
    if c'0' <= start[0] <= c'9' and start[1] == gap:
        number[0] = start[0] - c'0'
        return start + 2
    cdef const char* point = read_digits(start, &digits)
    cdef const char* at = read_digits(point + 1, &digits) if point[0] == mark else point
    cdef Py_ssize_t decimals = max(at - point - 1, 0)
    number[0] = digits / POWERS[decimals] if 0 < point - start + decimals <= MOST_DIGITS else -1
    cdef Py_ssize_t quotes = 0
    while at[0] != gap and at[0] != c'\n':
        number[0] = -1
        quotes += at[0] == c'"'
        at += 1
    if quotes and not (quotes == 2 and start[0] == (at - 1)[0] == c'"'):
        raise ValueError("the lines are not plain")
    return at + 1


cdef inline const char* read_digits(const char* at, uint64_t* digits) noexcept:
    while c'0' <= at[0] <= c'9':
        digits[0] = 10 * digits[0] + (at[0] - c'0')
        at += 1
    return at

"""Rows of features as CSV cells. Python's own formatting would take most of the time of `roadwatch flows`."""

from libc.math cimport rint, signbit
from libc.stdint cimport uint32_t
from libc.stdio cimport snprintf

cdef enum:
    WIDEST = 17  # a comma, a sign, the digits, a point and an exponent, and snprintf's closing 0
    MOST_DECIMALS = 12  # up to here a float32 times a power of ten is exact in a double


def feature_cells(const float[:, :] values):
    """For each row, a comma and "%.9g" of each value. Nine digits give back the same float32."""
    cdef unsigned char[::1] line = bytearray(WIDEST * values.shape[1] + 1)
    cdef Py_ssize_t row, column, end
    lines = []
    for row in range(values.shape[0]):
        end = 0
        for column in range(values.shape[1]):
            end += write_cell(<char*>&line[end], values[row, column])
        lines.append((<char*>&line[0])[:end].decode("ascii"))
    return lines


cdef inline int write_cell(char* out, double value) noexcept:
    cdef double scale = 1
    cdef int decimals = 0
    out[0] = c','
    if 0 <= value < 1e9 and value == <uint32_t>value and not signbit(value):
        return 1 + write_decimal(out + 1, <uint32_t>value, 0)
    if not 1e-4 <= value < 1e8:
        return 1 + snprintf(out + 1, WIDEST - 1, "%.9g", value)
    while value * scale < 1e8 and decimals < MOST_DECIMALS:
        scale *= 10
        decimals += 1
    return 1 + write_decimal(out + 1, <uint32_t>rint(value * scale), decimals)


cdef inline int write_decimal(char* out, uint32_t number, int decimals) noexcept:
    """`number` over ten to the power of `decimals`, with no 0 at the end of its fraction."""
    cdef int digits = 1, length, at
    cdef uint32_t rest
    while decimals and number % 10 == 0:
        number //= 10
        decimals -= 1
    rest = number // 10
    while rest:
        rest //= 10
        digits += 1
    length = max(digits, decimals + 1) + (decimals > 0)
    for at in range(length - 1, -1, -1):
        if decimals and at == length - 1 - decimals:
            out[at] = c'.'
        else:
            out[at] = c'0' + number % 10
            number //= 10
    return length

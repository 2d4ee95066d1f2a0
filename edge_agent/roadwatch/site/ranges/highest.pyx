"""The highest values of a site, by kind of row, and how far a row passes them."""

cimport cython
from libc.math cimport logf
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

import numpy as np

from roadwatch.meter.features import BASELINE_FEATURES, FEATURE_NAMES, FEATURES
from roadwatch.models import row_kinds
from roadwatch.models.session import columns_of

UNKNOWN_KIND_PENALTY = 1.5  # added for a kind of row that the site does not have
METERED_KINDS = 48  # more than the meter's protocols and classes of service can make

cdef enum:
    MOST_COLUMNS = 512


cdef list _padded(values):
    return np.pad(values, (0, MOST_COLUMNS - len(values))).tolist()


# Plain arrays, so that the compiler can work on several columns at once.
cdef float grows[MOST_COLUMNS]  # 1 or 0
cdef int flags[MOST_COLUMNS]
cdef int judged[MOST_COLUMNS]
cdef int width = len(FEATURES), flag_count = len(row_kinds.KIND_FLAGS), judged_count = len(BASELINE_FEATURES)
grows = _padded(np.isin(np.arange(width), row_kinds.GROWING))
flags = _padded(columns_of(row_kinds.KIND_FLAGS))
judged = _padded(columns_of(BASELINE_FEATURES))
cdef Py_ssize_t duration = FEATURE_NAMES.index("flow_duration"), arp = FEATURE_NAMES.index("flow_arp")
cdef float horizon = row_kinds.HORIZON_SECONDS


cdef int check_width(const float[:, ::1] values) except -1:
    if values.shape[1] != width:
        raise ValueError("expected rows of roadwatch's own features")
    return 0


cdef inline int kind_of(const float* row) noexcept:
    cdef int bit, kind = 0
    for bit in range(flag_count):
        kind |= (row[flags[bit]] > 0) << bit
    return kind


cdef inline void make_steady(const float* row, float* steady) noexcept:
    """As `steady` in row_kinds.py."""
    cdef float older = max(row[duration] / horizon, 1) - 1
    cdef int column, count = width
    for column in range(count):
        steady[column] = row[column] / (1 + older * grows[column])


@cython.final
cdef class Highest:
    """For each kind of row and each of BASELINE_FEATURES, the `depth` highest values that were merged in.

    `tops` is by slot, rank and feature, with the highest first. `kinds` names each slot's kind, and `counts` says how
    many of its ranks are filled.
    """

    def __cinit__(self, int depth, int slots=METERED_KINDS):
        self.top = self.tops = np.zeros((slots, depth, judged_count), np.float32)
        self.count = self.counts = np.zeros(slots, np.int16)
        self.kind_at = self.kinds = np.zeros(slots, np.int16)
        self.slot_of = np.full(row_kinds.KINDS, -1, np.int16)

    def __len__(self):
        return self.used

    def add(self, const int64_t[:] minutes, const float[:, ::1] values):
        """Rows in order of time. Each minute is merged in as one, by its highest values."""
        cdef Highest minute = Highest(1, self.top.shape[0])
        cdef Py_ssize_t index, last = values.shape[0] - 1
        check_width(values)
        for index in range(last + 1):
            minute.raise_to(&values[index, 0])
            if index == last or minutes[index + 1] != minutes[index]:
                self.merge(minute)
                minute.clear()

    def put(self, int kind, int count, tops):
        """Set one kind's, as they were saved."""
        cdef int slot = self.slot(kind) if 0 <= kind < self.slot_of.shape[0] else -1
        if slot < 0 or not 0 < count <= self.top.shape[1]:
            raise ValueError("a kind or its count is out of range")
        self.tops[slot], self.count[slot] = tops, count

    cpdef merge(self, Highest other):
        cdef int theirs, ours, given, rank, depth = self.top.shape[1]
        cdef int feature, count = judged_count
        cdef float passed_on[MOST_COLUMNS]
        cdef float held
        cdef float* top
        for theirs in range(other.used):
            ours = self.slot(other.kind_at[theirs])
            if ours < 0:
                continue
            for given in range(other.count[theirs]):
                memcpy(passed_on, &other.top[theirs, given, 0], count * sizeof(float))
                for rank in range(depth):
                    top = &self.top[ours, rank, 0]
                    for feature in range(count):
                        held = top[feature]
                        top[feature], passed_on[feature] = max(held, passed_on[feature]), min(held, passed_on[feature])
            self.count[ours] = min(self.count[ours] + other.count[theirs], depth)

    cpdef clear(self):
        cdef int slot
        for slot in range(self.used):
            self.slot_of[self.kind_at[slot]], self.count[slot] = -1, 0
            memset(&self.top[slot, 0, 0], 0, self.top.strides[0])
        self.used = 0

    cdef int slot(self, int kind) noexcept:
        """-1 if it is new, and there is no room."""
        if self.slot_of[kind] < 0 and self.used < self.top.shape[0]:
            self.slot_of[kind], self.kind_at[self.used] = self.used, kind
            self.used += 1
        return self.slot_of[kind]

    cdef int raise_to(self, const float* row) except -1:
        """Of depth 1: take in a row, whose width the caller has checked."""
        cdef int slot = self.slot(kind_of(row))
        if slot < 0:
            return 0
        cdef float steady[MOST_COLUMNS]
        cdef float* top = &self.top[slot, 0, 0]
        cdef int feature, count = judged_count
        if row[duration] > horizon:
            make_steady(row, steady)
            row = steady
        self.count[slot] = 1
        for feature in range(count):
            top[feature] = max(top[feature], row[judged[feature]])
        return 0


def excess(const float[:, ::1] values, limits):
    """For each row, the mean logarithm of the three largest factors by which it passes the highs of its kind.

    It is of three, so that one stray value does not make it. `limits` are `BaselineLimits`.
    """
    cdef const float[:, ::1] highs = limits.highs, slack = limits.slack[None]
    cdef const int64_t[::1] row_of = limits.row_of
    check_width(values)
    check_width(highs)
    check_width(slack)
    result = np.empty(values.shape[0], np.float32)
    cdef float[::1] out = result
    cdef float penalty = UNKNOWN_KIND_PENALTY
    # Every link has ARP of each kind, though a unit may hear none in its first days.
    cdef bint is_unknown, knows_arp = limits.is_learnt
    cdef Py_ssize_t index, kind, unknown = highs.shape[0] - 1
    for index in range(values.shape[0]):
        kind = row_of[kind_of(&values[index, 0])]
        is_unknown = kind == unknown and not (knows_arp and values[index, arp] > 0)
        out[index] = excess_of(&values[index, 0], &highs[kind, 0], &slack[0, 0]) + penalty * is_unknown
    return result


cdef inline float excess_of(const float* row, const float* highs, const float* slack) noexcept:
    cdef float factors[MOST_COLUMNS]
    cdef float factor, first = 1, second = 1, third = 1
    cdef int column, beyond = 0, count = width
    if row[duration] > horizon:
        make_steady(row, factors)
        row = factors
    for column in range(count):
        beyond |= row[column] > highs[column]
    if not beyond:
        return 0
    for column in range(count):
        # Where there is no limit, a factor under 1 would be a denormal number, and those are very slow.
        factors[column] = (max(highs[column], row[column]) + slack[column]) / (highs[column] + slack[column])
    for column in range(count):
        if factors[column] > third:
            first, factor = max(first, factors[column]), min(first, factors[column])
            second, third = max(second, factor), min(second, factor)
    return (logf(first) + logf(second) + logf(third)) / 3

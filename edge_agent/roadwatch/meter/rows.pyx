"""Turns levels into feature rows, and hands them over in batches.

Every number that a feature can use is a level in one flat array. The feature table names levels, and says how two of
them make a feature.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY

from roadwatch.meter.clock cimport SECOND

from roadwatch.meter.batch import SUBJECT, Rows
from roadwatch.meter.features import Operation


cdef enum:
    BATCH = 512


assert SUBJECT.itemsize == sizeof(Subject)


cdef list level_names(str prefix, levels):
    """The names of a struct of levels, which Cython hands over as nested dicts."""
    if not isinstance(levels, dict):
        return [prefix]
    return [name for field, inner in levels.items() for name in level_names(f"{prefix}.{field}", inner)]


@cython.final
cdef class RowWriter:
    def __cinit__(self, features, list levels, limits, sink):
        self.arena, self.sink, self.width, self.level_count = Arena(), sink, len(features), len(levels)
        self.levels = <float*>self.arena.allocate(len(levels), sizeof(float))
        self.steps = <Step*>self.arena.allocate(self.width, sizeof(Step))
        numbers = {name: number for number, name in enumerate(levels)}
        cdef Step* step = self.steps
        for place, operation in enumerate((Operation.COPY, Operation.LESS, Operation.RATIO, Operation.SHARE)):
            for column, feature in enumerate(features):
                if feature.operation is operation:
                    step[0] = Step(column, numbers[feature.left], numbers[feature.right])
                    step += 1
            self.ends[place] = step

        self.subject_array = np.zeros(BATCH, SUBJECT)
        self.value_array = np.zeros((BATCH, self.width), np.float32)
        cdef uint8_t[::1] subject_bytes = self.subject_array.view(np.uint8)
        cdef float[:, ::1] values = self.value_array
        self.subjects, self.values = <Subject*>&subject_bytes[0], &values[0, 0]
        self.each_rate = Rate(SECOND // limits.rows_per_second_each, 2 * SECOND)
        self.total_rate = Rate(max(1, SECOND // limits.rows_per_second), SECOND // 2)

    cdef void compute(self, const float* levels, float* out) noexcept nogil:
        cdef const Step* step = self.steps
        while step < self.ends[0]:
            out[step.column] = levels[step.left]
            step += 1
        while step < self.ends[1]:
            out[step.column] = max(levels[step.left] - levels[step.right], <float>0)
            step += 1
        while step < self.ends[2]:
            out[step.column] = ratio(levels[step.left], levels[step.right])
            step += 1
        while step < self.ends[3]:
            out[step.column] = min(ratio(levels[step.left], levels[step.right]), <float>1)
            step += 1

    cdef int keep_counts(self, dtype) except -1:
        """Give each row a record of this type too, which the meter fills in."""
        self.count_array = np.zeros(BATCH, dtype)
        cdef uint8_t[::1] memory = self.count_array.view(np.uint8)
        self.counts, self.count_bytes = <char*>&memory[0], dtype.itemsize
        return 0

    cdef int commit(self) except -1:
        """The next row's subject and values have been filled in."""
        self.made += 1
        self.pending += 1
        return self.flush() if self.pending == BATCH else 0

    cdef int flush(self) except -1:
        cdef int count = self.pending
        if count:
            self.pending = 0
            counts = self.count_array[:count] if self.counts else None
            self.sink(Rows(self.subject_array[:count], self.value_array[:count], counts))
        return 0


cdef inline float ratio(float left, float right) noexcept nogil:
    return left / (right if right > 0 else INFINITY)

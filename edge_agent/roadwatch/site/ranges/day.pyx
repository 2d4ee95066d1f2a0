"""Gathers a day's highest values on a unit. A day is 24 hours of watching, whatever the clock says.

An attack's first rows come before its incident does. So minutes are held back, in two blocks of five, and both are
thrown away when an attack begins.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t

from roadwatch.meter.clock cimport LONGEST_SILENCE, SECOND
from roadwatch.meter.rows cimport Subject
from roadwatch.meter.subjects cimport first_subject
from roadwatch.site.ranges.highest cimport Highest, check_width

import numpy as np

from roadwatch.site.ranges.method import DAY, LONGEST_WATCHED, REACHED

cdef enum:
    MINUTE = 60 * SECOND
    BLOCK = 5  # minutes

cdef int64_t longest_watched = LONGEST_WATCHED * MINUTE


@cython.final
cdef class Block:
    cdef Highest ordinary, departing
    cdef float levels[BLOCK]
    cdef int minutes

    def __cinit__(self):
        self.ordinary, self.departing = Highest(REACHED), Highest(1)

    cdef clear(self):
        cdef int minute
        self.ordinary.clear()
        self.departing.clear()
        for minute in range(BLOCK):
            self.levels[minute] = 0
        self.minutes = 0


@cython.final
cdef class Day:
    cdef readonly Highest ordinary  # of its minutes
    cdef readonly Highest departing  # of the rows beyond the threshold
    cdef readonly object levels  # each minute's highest departure; the held minutes may run over the day's end
    cdef public int minutes
    cdef public int64_t stamp  # of the newest packet. Set before the first row, it makes the time since then count.
    cdef float[::1] level
    cdef int length
    cdef Highest minute
    cdef Block newer, older
    cdef int64_t minute_ends, skipped, newest, newest_offset
    cdef bint has_begun, has_rows

    def __cinit__(self):
        self.ordinary, self.departing, self.minute = Highest(REACHED), Highest(1), Highest(1)
        self.level = self.levels = np.zeros(DAY + 3 * BLOCK, np.float32)
        self.newer, self.older, self.length = Block(), Block(), DAY

    def feed(
        self,
        subjects,
        const float[:, ::1] values,
        const uint8_t[::1] learnable,
        const uint8_t[::1] attack_begins,
        const float[::1] departures,
        float threshold,
    ):
        """How many rows it took. That is all of them, unless the day is over."""
        cdef const Subject* rows = first_subject(subjects)
        cdef Py_ssize_t index
        check_width(values)
        for index in range(len(subjects)):
            self._note_silence(rows + index)
            if self.advance(rows[index].time):
                return index
            if attack_begins[index]:
                self.minute.clear()
                self.newer.clear()
                self.older.clear()
            if learnable[index]:
                self.newer.levels[self.newer.minutes] = max(self.newer.levels[self.newer.minutes], departures[index])
                (self.newer.departing if departures[index] > threshold else self.minute).raise_to(&values[index, 0])
        return len(subjects)

    cpdef bint advance(self, int64_t now) except -1:
        """Whether the day is over. Then time has not yet reached `now`: begin the next day, and call this again."""
        if not self.has_begun:
            self.has_begun, self.minute_ends = True, now + MINUTE
        while self.minute_ends <= now + self.skipped and self.minutes < self.length:
            self.minute_ends += MINUTE
            self._end_minute()
        return self.minutes >= self.length

    def release(self):
        """Take in the held minutes, since no more rows will come."""
        self.newer.ordinary.merge(self.minute)
        self.minute.clear()
        self._keep_older()
        self._keep_older()

    def begin(self):
        """Begin the next day. The held minutes become part of it."""
        self.ordinary.clear()
        self.departing.clear()
        self.level[:] = 0
        self.minutes = 0

    cdef inline void _note_silence(self, const Subject* row) noexcept:
        """The meter's clock cuts a long silence short, and the part that it skips comes off the rows' offset."""
        cdef int64_t silence = 0
        if not self.has_rows and self.stamp:
            silence = row.last - row.offset - self.stamp
        elif self.has_rows and row.last - self.newest >= LONGEST_SILENCE:
            silence = self.newest_offset - row.offset
        if 0 < silence <= longest_watched:
            self.skipped += silence
        if row.last >= self.newest:
            self.has_rows, self.newest, self.newest_offset = True, row.last, row.offset
            self.stamp = row.last - row.offset

    cdef _end_minute(self):
        self.newer.ordinary.merge(self.minute)
        self.minute.clear()
        self.newer.minutes += 1
        if self.newer.minutes == BLOCK:
            self._keep_older()

    cdef _keep_older(self):
        cdef int minute
        self.ordinary.merge(self.older.ordinary)
        self.departing.merge(self.older.departing)
        for minute in range(self.older.minutes):
            self.level[self.minutes + minute] = self.older.levels[minute]
        self.minutes += self.older.minutes
        self.older.clear()
        self.newer, self.older = self.older, self.newer

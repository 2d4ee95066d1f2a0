"""Repairs a lone time stamp far in the future, which would otherwise time out every flow and incident."""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t

from roadwatch.capture.frames cimport Frame

from roadwatch.capture.frames import Frames


cdef enum:  # microseconds
    LEAP = 10_000_000
    REORDERING = 2_000_000


@cython.final
cdef class TimestampRepair:
    """A packet whose time leaps ahead, while the next one's does not follow, takes that of the packet before it."""

    cdef readonly int64_t replaced
    cdef int64_t earlier, last  # the latest two stamps, as they were read

    def __cinit__(self):
        self.earlier = self.last = INT64_MAX

    def apply(self, batches):
        """A batch's last packet waits for the next batch if it leaps, so that batching changes nothing."""
        waiting = None
        for frames in batches:
            self.repair(frames.records, waiting)
            if waiting:
                yield waiting
            waiting = None
            if self.last - self.earlier > LEAP:
                waiting, frames = last_of(frames), Frames(frames.data, frames.records[: len(frames.records) - 1])
            if len(frames.records):
                yield frames
        if waiting:
            yield waiting

    cdef int repair(self, Frame[::1] records, waiting) except -1:
        cdef int64_t stamp, earlier = self.earlier, last = self.last
        cdef Py_ssize_t index
        for index in range(records.shape[0]):
            stamp = records[index].time
            if last - earlier > LEAP and earlier - REORDERING <= stamp < last - LEAP:
                self.replaced += 1
                if index:
                    records[index - 1].time = earlier
                else:
                    waiting.records["time"] = earlier
            earlier, last = last, stamp
        self.earlier, self.last = earlier, last
        return 0


cdef last_of(frames):
    last = frames.records[len(frames.records) - 1 :].copy()
    frame = bytes(frames.data[last["offset"][0] :][: last["captured"][0]])
    last["offset"] = 0
    return Frames(memoryview(frame), last)

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t

from roadwatch.capture.frames cimport Frame
from roadwatch.capture.view cimport View, be16, be32, le16, le32


cdef enum:
    MAX_FRAME_BYTES = 1 << 20  # twice the largest packet that Linux builds for offload
    MICROSECONDS = 1_000_000


cdef class Walker:
    cdef public int64_t time      # of the last frame
    cdef readonly uint32_t wanted  # bytes needed to get past the point where the last walk stopped
    cdef readonly str damage      # why nothing more can be read, or None
    cdef readonly set declared_links
    cdef readonly set used_links
    cdef readonly bint links_are_final

    cdef bint big_endian
    cdef const uint8_t* origin  # of the data being walked
    cdef Frame* next_frame      # has room for one frame whenever `read_record` is called

    cdef uint32_t read_record(self, View rest) except? 0
    cdef uint32_t damaged(self, str reason) noexcept

    cdef inline uint16_t u16(self, View view, uint32_t at) noexcept:
        return be16(view, at) if self.big_endian else le16(view, at)

    cdef inline uint32_t u32(self, View view, uint32_t at) noexcept:
        return be32(view, at) if self.big_endian else le32(view, at)

    cdef inline void add_frame(self, View frame, uint32_t length, uint32_t link) noexcept:
        # Some writers leave the wire length at 0.
        self.next_frame[0] = Frame(
            self.time, frame.start - self.origin, frame.captured, max(length, frame.captured), link
        )
        self.next_frame += 1

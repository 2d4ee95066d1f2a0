"""What the container formats share: finding the frames among the bytes that have arrived so far."""

from roadwatch.capture.view cimport after, has, view_of


cdef class Walker:
    """Walks one file from its first byte. It is handed bytes, and reads nothing itself."""

    def __cinit__(self):
        self.declared_links = set()
        self.used_links = set()

    def walk(self, const uint8_t[::1] data not None, Frame[::1] frames not None):
        """Fill `frames` from the whole records at the start of `data`. Return how many, and the bytes used."""
        cdef View rest = view_of(&data[0] if data.shape[0] else NULL, data.shape[0])
        cdef Frame* first = &frames[0]
        cdef Frame* end = first + frames.shape[0]
        cdef uint32_t size = 0
        self.origin = rest.start
        self.next_frame = first
        while self.next_frame < end:
            size = self.read_record(rest)
            if size == 0 or not has(rest, size):
                break
            rest = after(rest, size)
        self.wanted = size
        return self.next_frame - first, rest.start - self.origin

    cdef uint32_t read_record(self, View rest) except? 0:
        """Return the size of the next record, as far as it is known, or 0 for damage. Read it if it is all there."""
        raise NotImplementedError

    cdef uint32_t damaged(self, str reason) noexcept:
        self.damage = reason
        return 0

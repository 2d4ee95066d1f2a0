from libc.stdint cimport int64_t, uint16_t, uint32_t


cdef struct Frame:
    int64_t time       # microseconds since the epoch, from 0 to the end of the year 9998
    uint32_t offset    # where the frame starts in the batch's data
    uint32_t captured  # bytes present there
    uint32_t length    # bytes on the wire
    uint32_t link      # a LINKTYPE_ number


cdef struct Origin:  # what the kernel knows of a live frame, and its bytes do not show
    uint32_t interface
    uint16_t tag_type  # of the VLAN tag that it took off, or 0 if there was none
    uint16_t tag


cdef enum:
    OUTGOING = 1  # a bit of a place


cdef inline uint32_t place_of(uint32_t interface, bint outgoing) noexcept nogil:
    """Where a machine that may forward packets saw a frame. 0 stands for unknown."""
    return (interface + 1) << 1 | outgoing

# A numpy array of packet records, as compiled code reads it.

from libc.stdint cimport uint8_t

from roadwatch.decode.packet cimport Packet


cdef inline const Packet* first_packet(packets) except? NULL:
    """NULL if there is none. The caller keeps `packets` alive."""
    from roadwatch.decode.packet import PACKET

    if packets.dtype != PACKET:
        raise TypeError("expected an array of PACKET records")
    cdef const uint8_t[::1] memory = packets.view("u1")
    return <const Packet*>&memory[0] if memory.shape[0] else NULL

from libc.stdint cimport uint64_t

from roadwatch.decode.packet cimport Address


cdef inline uint64_t stir(uint64_t key, uint64_t word) noexcept nogil:
    key = (key ^ word) * 0x9E3779B97F4A7C15ULL
    return key ^ key >> 32


cdef inline uint64_t host_key(uint64_t role, uint64_t tenant, Address host) noexcept nogil:
    """The same in every process, so that a replay gives the same answers."""
    return stir(stir(stir(stir(0, role), tenant), host.high), host.low)

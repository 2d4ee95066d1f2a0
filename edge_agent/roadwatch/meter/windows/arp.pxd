cimport cython
from libc.stdint cimport int64_t

from roadwatch.decode.packet cimport Packet
from roadwatch.meter.flows.identify cimport Endpoints
from roadwatch.meter.table cimport Arena
from roadwatch.meter.windows.contexts cimport Contexts, Coverage
from roadwatch.meter.windows.heard cimport HeardHost


cpdef enum ArpScope:
    MAC      # that sends
    ADDRESS  # the IP address that it gives as its own
    CLAIM    # the two together
    LINK     # all of ARP, or all of neighbour discovery
    ARP_SCOPES


cpdef enum ArpCounter:
    CLAIMS
    UNASKED    # replies to one host that had not asked
    AIMED      # requests to one host
    ANNOUNCED  # to everybody, about the sender's own address
    DISGUISED  # the claimed MAC is not the sender's
    TAKEOVERS  # the address was last claimed for another MAC
    PEERS      # distinct addresses of a MAC, or MACs of an address or of the link
    REQUESTS   # to everybody, for another address
    ANSWERS    # replies to one host that had asked
    ADVERTS    # as a router
    CONTESTS   # by one MAC, straight after another's claim that came after its own
    # Not windowed.
    CHALLENGER  # another MAC has claimed this address for longer; of the link, has been a router for longer
    RIVAL_SILENCE  # seconds since another MAC last claimed or used the address, or advertised as a router
    AGE  # seconds since the first claim


@cython.final
cdef class ArpWindows:
    cdef Arena arena
    cdef Contexts scopes[<int>ARP_SCOPES]

    cdef void observe(self, const Packet* packet, bint asked, int64_t now) noexcept nogil
    cdef void read(
        self, const Endpoints* ends, const HeardHost* user, int64_t now, float* levels, float* counts, Coverage* coverage
    ) noexcept nogil
    cdef void clear(self, float* levels) noexcept nogil

cimport cython
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t

from roadwatch.meter.clock cimport Rate
from roadwatch.meter.flows.flow cimport Flow
from roadwatch.meter.flows.identify cimport Endpoints
from roadwatch.meter.flows.scopes cimport SCOPES
from roadwatch.meter.table cimport Arena, Lookup
from roadwatch.meter.windows.contexts cimport Contexts, Coverage
from roadwatch.meter.windows.heard cimport HeardHost
from roadwatch.meter.windows.ip_contexts cimport Context, Source, Target
from roadwatch.meter.windows.places cimport Places


@cython.final
cdef class IpWindows:
    cdef Arena arena
    cdef Contexts scopes[<int>SCOPES]
    cdef Places of_all, of_targets, of_others  # an overflow flow has only its target's scopes
    cdef Rate newcomer_rate, all_newcomers_rate
    cdef int64_t all_newcomers_spent_until
    cdef uint16_t* turned_away
    cdef HeardHost* heard
    cdef HeardHost* dhcp_clients  # by MAC, and apart, since starvation fills it
    cdef int64_t flows_lost_at  # when a flow was last evicted, turned away or admitted late
    cdef int* pair_levels  # by the target's cell, the level that stands in for it

    cdef bint answers_known_client(self, const Endpoints* ends) noexcept nogil
    cdef void open(self, Flow* flow, int64_t now) noexcept nogil
    cdef void admit(self, Flow* flow, int64_t now) noexcept nogil
    cdef void add_traits(self, Flow* flow, uint32_t traits, int64_t now) noexcept nogil
    cdef void add_success(self, Flow* flow, int64_t now) noexcept nogil
    cdef void add_dhcp_client(self, Flow* flow, int64_t now) noexcept nogil
    cdef void set_held(self, Flow* flow, bint held) noexcept nogil
    cdef void add_volume(self, Flow* flow, int64_t now) noexcept nogil
    cdef Context* context(self, Flow* flow, int scope, int64_t now) noexcept nogil
    cdef void read(self, Flow* flow, int64_t now, float* levels, float* counts, Coverage* coverage) noexcept nogil

    cdef float askers_of(self, const Endpoints* ends, int64_t now) noexcept nogil
    cdef void _obtain(self, Flow* flow, size_t scope, int64_t now) noexcept nogil
    cdef uint32_t _host_traits(self, const Endpoints* ends, Source* source) noexcept nogil
    cdef bint _is_overflow(self, const Lookup* source, uint64_t digest, Target* target, int64_t now) noexcept nogil
    cdef inline const Places* _places(self, const Flow* flow) noexcept nogil
    cdef inline void _renew(self, Flow* flow, int64_t now) noexcept nogil
    cdef void _see_past_failed_handshakes(self, float* levels) noexcept nogil

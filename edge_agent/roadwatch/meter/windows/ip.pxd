cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from roadwatch.decode.packet cimport Address
from roadwatch.meter.clock cimport Rate
from roadwatch.meter.flows.flow cimport Flow
from roadwatch.meter.flows.identify cimport Endpoints
from roadwatch.meter.flows.scopes cimport SCOPES
from roadwatch.meter.table cimport Arena, Lookup
from roadwatch.meter.windows.contexts cimport Contexts, Coverage
from roadwatch.meter.windows.heard cimport HeardHost
from roadwatch.meter.windows.places cimport Places
from roadwatch.meter.windows.tally cimport Tally, tally_end


cdef struct Context:  # what every scope keeps
    int64_t used_at
    int64_t rows_spent_until
    uint64_t unreported_packets  # since the last row that it paid for
    uint32_t unreported_flows
    uint32_t activity  # flows and rows, counted only far enough to tell that it has a history
    uint32_t held
    uint32_t style
    uint32_t first_message
    int32_t slot
    uint32_t generation  # of its slot
    Tally tally


# What only some scopes keep follows the tally's cells. A time of 0 is never: time starts far later.

cdef struct Source:
    Address latest_host
    uint32_t latest_port

cdef struct Target:
    int64_t opened_at  # when it last had a new flow
    int64_t newcomers_spent_until
    int64_t other_ports_spent_until
    uint32_t overflow_port  # that the latest source to be turned away asked for

cdef struct Pair:  # the arrays are by protocol group
    int64_t opened_at[3]
    int64_t succeeded_at[3]
    int64_t heard_at[3]
    uint8_t host_traits[3]  # bit `1 << counter - HOSTS` for each count of hosts that its target is in
    uint8_t is_near  # as stored features have it: one for all groups

cdef struct Service:  # of a pair, or of a network and a target
    int64_t opened_at
    int64_t succeeded_at
    int64_t gap  # between its last two flows
    uint32_t brief_bytes[2]


cdef inline Context* context_of(const Flow* flow, size_t scope) noexcept nogil:
    """It may have been evicted since the flow last looked."""
    return <Context*>(flow.tallies[scope] + 1) - 1


cdef inline Source* as_source(Context* context) noexcept nogil:
    return <Source*>tally_end(&context.tally)


cdef inline Target* as_target(Context* context) noexcept nogil:
    return <Target*>tally_end(&context.tally)


cdef inline Pair* as_pair(Context* context) noexcept nogil:
    return <Pair*>tally_end(&context.tally)


cdef inline Service* as_service(Context* context) noexcept nogil:
    return <Service*>tally_end(&context.tally)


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

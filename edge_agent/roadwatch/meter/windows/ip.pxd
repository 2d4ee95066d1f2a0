cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from roadwatch.decode.packet cimport Address
from roadwatch.meter.clock cimport Rate
from roadwatch.meter.flows.flow cimport Flow
from roadwatch.meter.flows.identify cimport Endpoints
from roadwatch.meter.flows.scopes cimport SCOPES
from roadwatch.meter.table cimport Arena
from roadwatch.meter.windows.contexts cimport Contexts, Coverage
from roadwatch.meter.windows.heard cimport HeardHost
from roadwatch.meter.windows.tally cimport MAX_COUNTERS, Tally, tally_end


cdef struct Context:  # what every scope keeps
    int64_t used_at
    int64_t rows_spent_until
    uint64_t unreported_packets  # since the last row that it paid for
    uint32_t unreported_flows
    uint32_t activity  # flows and rows, counted only far enough to tell that it has a history
    uint32_t held
    uint32_t style
    uint32_t first_message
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
    cdef uint8_t keepers[MAX_COUNTERS]  # bit `1 << scope` for each scope that keeps the counter
    cdef Rate newcomer_rate, all_newcomers_rate
    cdef int64_t all_newcomers_spent_until
    cdef uint16_t* turned_away
    cdef HeardHost* heard
    cdef HeardHost* dhcp_clients  # by MAC, and apart, since starvation fills it
    cdef int64_t flows_lost_at  # when a flow was last evicted, turned away or admitted late
    cdef int* pair_levels  # by the target's cell, the level that stands in for it

    cdef bint answers_known_client(self, const Endpoints* ends) noexcept nogil
    cdef void prefetch(self, const Flow* flow) noexcept nogil
    cdef void open(self, Flow* flow, int64_t now) noexcept nogil
    cdef void admit(self, Flow* flow, int64_t now) noexcept nogil
    cdef void add_traits(self, Flow* flow, uint32_t traits, int64_t now) noexcept nogil
    cdef void add_success(self, Flow* flow, int64_t now) noexcept nogil
    cdef void add_dhcp_client(self, Flow* flow, int64_t now) noexcept nogil
    cdef void set_held(self, Flow* flow, bint held) noexcept nogil
    cdef void add_volume(self, Flow* flow, int64_t now) noexcept nogil
    cdef inline Context* context(self, Flow* flow, int scope, int64_t now) noexcept nogil
    cdef void read(self, Flow* flow, int64_t now, float* levels, float* counts, Coverage* coverage) noexcept nogil

    cdef float askers_of(self, const Endpoints* ends, int64_t now) noexcept nogil
    cdef void _obtain(self, Flow* flow, int scope, int64_t now) noexcept nogil
    cdef uint32_t _host_traits(self, const Endpoints* ends, Source* source) noexcept nogil
    cdef void _count_networks(self, Flow* flow, int64_t pair_at, int64_t now) noexcept nogil
    cdef bint _is_overflow(self, const Endpoints* ends, Target* target, int64_t now) noexcept nogil
    cdef inline Context* _context_in(self, const Flow* flow, size_t scope, int64_t time) noexcept nogil
    cdef inline uint32_t _renew(self, Flow* flow, int64_t now) noexcept nogil
    cdef inline void _count_traits(self, const Flow* flow, uint32_t scopes, uint32_t traits) noexcept nogil
    cdef inline void _add_at_start(self, const Flow* flow, uint32_t scopes, size_t counter) noexcept nogil
    cdef inline void _add(self, const Flow* flow, uint32_t scopes, size_t counter, float amount, int64_t now) noexcept nogil
    cdef bint _resembles_last_session(self, Flow* flow, int scope, int64_t now) noexcept nogil
    cdef void _see_past_failed_handshakes(self, float* levels) noexcept nogil

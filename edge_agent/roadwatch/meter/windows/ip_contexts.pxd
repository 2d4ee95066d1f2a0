# What the contexts around an IP flow hold, and how the flow finds them.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from roadwatch.decode.packet cimport Address
from roadwatch.meter.flows.flow cimport Flow
from roadwatch.meter.flows.scopes cimport SCOPES, scope_key
from roadwatch.meter.table cimport Lookup, begin_lookup
from roadwatch.meter.windows.contexts cimport Contexts, context_at, obtain, prefetch_context
from roadwatch.meter.windows.tally cimport Tally, tally_end


cdef extern from *:
    ctypedef void inlined_void "__attribute__((always_inline)) void"  # so that its loops over scopes are unrolled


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


cdef inline inlined_void obtain_contexts(
    Contexts* scopes, Flow* flow, size_t first_scope, size_t end_scope, int64_t now
) noexcept nogil:
    """In three rounds, so that the scopes wait for memory together and not in turn."""
    cdef Lookup lookups[<int>SCOPES]
    cdef size_t scope
    for scope in range(first_scope, end_scope):
        lookups[scope].key = scope_key(&flow.ends, scope)
        begin_lookup(&scopes[scope].table, &lookups[scope])
    for scope in range(first_scope, end_scope):
        prefetch_context(&scopes[scope], scopes[scope].table.buckets[lookups[scope].bucket])
    for scope in range(first_scope, end_scope):
        join_context(flow, scope, &scopes[scope], obtain(&scopes[scope], &lookups[scope], now), now)


cdef inline void join_context(Flow* flow, size_t scope, Contexts* contexts, int32_t slot, int64_t now) noexcept nogil:
    cdef Context* context = <Context*>context_at(contexts, slot, now)
    context.slot, context.generation = slot, contexts.table.nodes[slot].generation
    if flow.held:
        context.held += 1
    flow.tallies[scope], flow.generations[scope] = &context.tally, context.generation


cdef inline bint has_context(const Flow* flow, size_t scope) noexcept nogil:
    return context_of(flow, scope).generation == flow.generations[scope]

# Counts a flow's traits in its contexts, and how it differs from the flow before it.

from libc.stdint cimport int64_t, uint32_t

from roadwatch.meter.flows.flow cimport BACK, OUT, Flow
from roadwatch.meter.flows.scopes cimport Counter
from roadwatch.meter.windows.ip_contexts cimport Context, Service, as_service, context_of
from roadwatch.meter.windows.places cimport Places, add_in_at
from roadwatch.meter.windows.tally cimport Tally, lowest_bit, tally_add_at


cdef enum:
    ALIKE_BYTES = 48  # room for another name and password, or a cipher block or two


cdef inline void count_traits(Flow* flow, const Places* places, uint32_t traits) noexcept nogil:
    """At the flow's start. Its contexts were rolled when it got them, which is far enough."""
    cdef uint32_t left = traits
    cdef Context* context
    cdef size_t scope
    while left:
        add_in_at(places, flow.tallies, lowest_bit(left), flow.start)
        left &= left - 1
    if traits >> Counter.FLOWS & 1:
        for scope in range(places.first_scope, places.end_scope):
            context = context_of(flow, scope)
            context.activity += context.activity < 255
            count_change(&context.tally, Counter.RESTYLED, &context.style, flow.style, flow.start)
    if traits >> Counter.TALKED & 1:
        for scope in range(places.first_scope, places.end_scope):
            context = context_of(flow, scope)
            count_change(&context.tally, Counter.RESIZED, &context.first_message, flow.first_message, flow.start)


cdef inline void count_change(Tally* tally, size_t counter, uint32_t* latest, uint32_t value, int64_t then) noexcept nogil:
    # 0 stands for "none".
    if tally.layout.kept_spans[counter] and value and value != latest[0]:
        if latest[0]:
            tally_add_at(tally, counter, then)
        latest[0] = value


cdef inline bint resembles_last_session(Flow* flow, size_t scope) noexcept nogil:
    cdef Service* service = as_service(context_of(flow, scope))
    cdef bint alike = service.brief_bytes[OUT] + service.brief_bytes[BACK] > 0
    cdef int side
    for side in range(2):
        alike &= -ALIKE_BYTES <= <int64_t>flow.sides[side].bytes - service.brief_bytes[side] <= ALIKE_BYTES
        service.brief_bytes[side] = flow.sides[side].bytes
    return alike

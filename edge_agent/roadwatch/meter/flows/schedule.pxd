# When a flow's rows fall due: the first soon after its start, and the others as it grows.

from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint64_t

from roadwatch.meter.clock cimport micros
from roadwatch.meter.flows.flow cimport BACK, OUT, Flow, packets_of
from roadwatch.meter.table cimport Arena, Ref


cdef struct Waiting:  # for its first row
    Ref flow
    int64_t due

cdef struct Schedule:
    int64_t first_row
    int64_t growth
    int64_t min_gap
    int64_t max_gap
    uint64_t min_packets
    uint64_t max_packets
    Waiting* waiting  # a ring
    uint64_t places, head, tail


cdef inline int create_schedule(Schedule* plan, Arena arena, int32_t places, object rules) except -1:
    plan.first_row, plan.growth = micros(rules.first_row), rules.row_growth
    plan.min_gap, plan.max_gap = micros(rules.min_row_gap), micros(rules.max_row_gap)
    plan.min_packets, plan.max_packets = rules.min_row_packets, rules.max_row_packets
    plan.waiting, plan.places = <Waiting*>arena.allocate(places, sizeof(Waiting)), places
    return 0


cdef inline uint64_t count_waiting(const Schedule* plan) noexcept nogil:
    return plan.tail - plan.head


cdef inline int64_t join_waiting(Schedule* plan, Ref flow, int64_t now) noexcept nogil:
    # The caller has made room. Returns when the flow's turn comes.
    plan.waiting[plan.tail % plan.places] = Waiting(flow, now + plan.first_row)
    plan.tail += 1
    return now + plan.first_row


cdef inline int64_t next_turn(const Schedule* plan) noexcept nogil:
    return plan.waiting[plan.head % plan.places].due if count_waiting(plan) else INT64_MAX


cdef inline Ref next_waiting(const Schedule* plan) noexcept nogil:
    """With none waiting, it is one that has waited."""
    return plan.waiting[plan.head % plan.places].flow


cdef inline Ref take_waiting(Schedule* plan) noexcept nogil:
    plan.head += 1
    return plan.waiting[(plan.head - 1) % plan.places].flow


cdef inline void plan_next_row(const Schedule* plan, Flow* flow, bint often, int64_t now) noexcept nogil:
    # The flow has just had one.
    cdef uint64_t packets = packets_of(flow)
    flow.has_row, flow.row_time = True, now
    flow.sides[OUT].packets_at_row = flow.sides[OUT].packets
    flow.sides[BACK].packets_at_row = flow.sides[BACK].packets
    flow.next_row_time = now + min(max((plan.growth - 1) * (now - flow.start), plan.min_gap), plan.max_gap)
    if often:
        flow.next_row_time = now + plan.first_row
    flow.next_row_packets = packets + min(max((plan.growth - 1) * packets, plan.min_packets), plan.max_packets)

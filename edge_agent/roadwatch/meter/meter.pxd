from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from roadwatch.decode.packet cimport FIN, RST, Packet
from roadwatch.meter.clock cimport Clock
from roadwatch.meter.flows.conversation cimport count_packet, earned_traits, is_delayed_answer
from roadwatch.meter.flows.flow cimport Flow
from roadwatch.meter.flows.identify cimport Datagram, Endpoints, FlowLookup
from roadwatch.meter.flows.queues cimport OVERFLOW, queue_by_state
from roadwatch.meter.flows.scopes cimport Counter
from roadwatch.meter.intake.early_replies cimport EarlyReplies
from roadwatch.meter.rows cimport RowWriter, Subject
from roadwatch.meter.stations cimport Stations
from roadwatch.meter.table cimport QUEUES, Arena, Table, requeue
from roadwatch.meter.windows.ip cimport IpWindows


cdef enum:
    LOOKAHEAD = 16  # packets


cdef class Meter:
    cdef Arena arena
    cdef IpWindows windows
    cdef RowWriter rows
    cdef readonly Stations stations
    cdef EarlyReplies early  # None in a meter that takes packets as they come
    cdef const Packet* released  # the latest that it gave back
    cdef Clock clock
    cdef Table table
    cdef Flow* flows
    cdef Datagram* datagrams
    cdef bint finished_only
    cdef int64_t next_timer  # no timer is due before this
    cdef uint64_t created, overflowed
    cdef uint64_t crowded_out, evicted_active, over_budget  # what was lost, and not merely sampled
    cdef uint64_t evicted[QUEUES]

    # Each kind of meter has its own.
    cdef int _meter(self, const Packet* packet, FlowLookup* wanted, int64_t now) except -1
    cdef int _fire_timers(self, int64_t until, int64_t offset) except -1
    cdef int _admitted(self, int32_t slot, int64_t now) except -1
    cdef int _last_row(self, int32_t slot, int64_t now, int64_t offset) except -1

    cdef int _mend_order(self) except -1
    cdef int _release(self, int64_t until, int64_t offset) except -1
    cdef int _open(self, const FlowLookup* wanted, const Packet* packet, int64_t now) except -1
    cdef void _turn_round(self, Flow* flow, const Packet* packet, int64_t now) noexcept
    cdef int _change_state(self, int32_t slot, uint32_t traits, const Packet* packet, int64_t now) except -1
    cdef int _end(self, int32_t slot, int64_t now, int64_t offset) except -1
    cdef bint _afford_row(self, Flow* flow, int64_t now) noexcept
    cdef Subject* _name_row(self, const Flow* flow, int64_t now, int64_t offset) noexcept

    cdef inline int _update(self, int32_t slot, int side, const Packet* packet, bint is_error, int64_t now) except -1:
        cdef Flow* flow = &self.flows[slot]
        cdef uint32_t traits = is_delayed_answer(flow, side, packet, now) << Counter.DELAYED & ~flow.traits
        count_packet(flow, side, packet, 0 if is_error else packet.payload, now)
        traits |= earned_traits(flow, side, packet, is_error)
        if traits or not flow.succeeded or packet.tcp_flags & (FIN | RST):
            self._change_state(slot, traits, packet, now)
        requeue(&self.table, slot, OVERFLOW if flow.overflow else queue_by_state(flow))
        return 0

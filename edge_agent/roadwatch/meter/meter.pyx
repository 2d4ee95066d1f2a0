"""The flow table that both meters are built on: packets and time go in, and rows come out when they fall due.

Timers fire in order of packet time, before the first packet that is not earlier, so results do not depend on how
packets are batched. native.pyx and cic/meter.pyx say where flows begin and end, and when they have rows.
"""

from libc.stdint cimport INT64_MAX

from roadwatch.decode.batch cimport first_packet
from roadwatch.decode.packet cimport FIN, RST, SYN, TCP, UDP
from roadwatch.meter.clock cimport LONGEST_SILENCE, SECOND, Rate, clock_read, spend, stamp_of_start
from roadwatch.meter.flows.conversation cimport (
    begin_flow, could_be_reply, has_succeeded, is_brief, is_closed, is_proven, swap_sides,
)
from roadwatch.meter.flows.flow cimport BUSY_BYTES, OUT, has, new_packets
from roadwatch.meter.flows.identify cimport FRAGMENT_SLOTS, is_icmp, look_for_flow, sender_of, stated_sender
from roadwatch.meter.flows.ports cimport looks_like_reply
from roadwatch.meter.flows.queues cimport NO_QUEUE, PROVEN, UNPROVEN, queue_to_evict
from roadwatch.meter.flows.scopes cimport Scope
from roadwatch.meter.intake.delay_line cimport first_due
from roadwatch.meter.intake.early_replies cimport may_hold
from roadwatch.meter.rows cimport next_subject
from roadwatch.meter.table cimport NO_SLOT, insert_looked_up, prefetch, prefetch_removal, remove
from roadwatch.meter.windows.ip_contexts cimport Context, Target, as_target


cdef enum:
    HISTORY = 4  # flows and rows after which a context pays for its own rows
    PAYERS = 4
    ACTIVE = 5 * SECOND  # since a flow's last packet

cdef int64_t FIRST_NOW = <int64_t>LONGEST_SILENCE * 1000  # far enough from 0 for that to mean "never" in any window


cdef int[PAYERS] NARROWEST_FIRST = [Scope.SERVICE, Scope.PAIR, Scope.SOURCE, Scope.TARGET]


cdef class Meter:
    """Calls `sink` with batches of rows: as they fall due or, with `finished_only`, each flow's last as it ends."""

    def __cinit__(self, features, rules, limits, sink, bint finished_only):
        self.arena, self.finished_only = Arena(lazy=finished_only), finished_only
        self.arena.create_table(&self.table, limits.flows)
        self.flows = <Flow*>self.arena.allocate(limits.flows, sizeof(Flow))
        self.datagrams = <Datagram*>self.arena.allocate(FRAGMENT_SLOTS, sizeof(Datagram))
        self.clock.now = self.clock.offset = FIRST_NOW
        self.next_timer = INT64_MAX

    @property
    def clock_state(self):
        """For handing to a meter that replaces this one."""
        return self.clock

    @clock_state.setter
    def clock_state(self, Clock state):
        self.clock = state

    @property
    def now(self):
        """Monotonic time, in microseconds."""
        return self.clock.now

    @property
    def offset(self):
        """Monotonic time less packet time."""
        return self.clock.offset

    def feed(self, packets):
        cdef size_t index, count = len(packets)
        cdef const Packet* first = first_packet(packets)
        cdef const Packet* packet
        cdef int64_t now, offset
        cdef bint mends_order = self.early is not None
        cdef FlowLookup ahead[LOOKAHEAD]
        for index in range(count):
            packet = first + index
            if index % LOOKAHEAD == 0:
                look_ahead(self, packet, min(count - index, <size_t>LOOKAHEAD), ahead)
            offset = self.clock.offset
            now = clock_read(&self.clock, packet.time)
            if mends_order and self.early.line.length:
                self._release(now, offset)
            if now >= self.next_timer:
                self._fire_timers(now, offset)
            if not (mends_order and may_hold(self.early, packet) and self.early.holds(packet, now)):
                self._meter(packet, &ahead[index % LOOKAHEAD], now)
        self.rows.flush()

    def advance(self, int64_t stamp):
        """Move time on to a packet time, on a silent link."""
        cdef int64_t offset = self.clock.offset
        cdef int64_t now = clock_read(&self.clock, stamp)
        self._release(now, offset)
        self._fire_timers(now, offset)
        self.rows.flush()

    def finish(self):
        """End every flow now."""
        cdef int queue
        for queue in range(QUEUES):
            while self.table.queues[queue].oldest != NO_SLOT:
                self._end(self.table.queues[queue].oldest, self.clock.now, self.clock.offset)
        self.stations.expire(INT64_MAX, self.clock.offset)
        self.rows.flush()

    def counters(self):
        return {
            "flow": {
                "total": self.created,
                "active": sum([self.table.queues[queue].length for queue in range(QUEUES)]),
                "crowded": self.overflowed,
                "crowded_out": self.crowded_out,
                "evicted": sum(self.evicted),
                "evicted_proven": self.evicted[PROVEN],
                "evicted_active": self.evicted_active,
                "early_replies": self.early.mended if self.early else 0,
            },
            "windows": {"evicted": self.windows.evicted()},
            "rows": {"scored": self.rows.made, "shed": self.rows.shed, "over_budget": self.over_budget},
            "clock": {
                "seconds": (self.clock.now - FIRST_NOW) // SECOND,
                "steps_back": self.clock.steps_back,
                "steps_forward": self.clock.steps_forward,
            },
            **self.stations.counters(),
        }

    cdef int _meter(self, const Packet* packet, FlowLookup* wanted, int64_t now) except -1:
        """`wanted` is the flow of the packet's stated sender. A meter may look for another with it."""
        raise NotImplementedError

    cdef int _fire_timers(self, int64_t until, int64_t offset) except -1:
        raise NotImplementedError

    cdef int _last_row(self, int32_t slot, int64_t now, int64_t offset) except -1:
        raise NotImplementedError

    cdef int _admitted(self, int32_t slot, int64_t now) except -1:
        """The flow has been given all its contexts, and so may have rows."""
        return 0

    cdef int _mend_order(self) except -1:
        """From now on, put replies that come early behind their requests."""
        self.early = EarlyReplies()
        self.early.flow_table, self.early.flows = &self.table, self.flows
        self.early.datagrams, self.early.windows = self.datagrams, self.windows
        return 0

    cdef int _release(self, int64_t until, int64_t offset) except -1:
        """Meter the held packets that are due by then, under the offset of their own time."""
        cdef FlowLookup wanted
        cdef int64_t due, present_offset = self.clock.offset
        if self.early is None:
            return 0
        self.clock.offset = offset
        while self.early.line.length and first_due(self.early.line) <= until:
            due = min(first_due(self.early.line), self.clock.now)
            if due >= self.next_timer:
                self._fire_timers(due, offset)
            self.released = self.early.release()
            look_for_flow(&self.table, stated_sender(self.released), &wanted)
            self._meter(self.released, &wanted, due)
        self.clock.offset = present_offset
        return 0

    cdef int _open(self, const FlowLookup* wanted, const Packet* packet, int64_t now) except -1:
        """Returns the new flow's slot."""
        cdef Endpoints sender = sender_of(packet, self.datagrams)
        if could_be_reply(packet):
            sender.reply_only = (
                packet.tcp_flags & SYN != 0
                or looks_like_reply(sender.src_port, sender.dst_port, sender.proto == UDP)
                or self.windows.answers_known_client(&sender)
            )
        cdef int queue = queue_to_evict(&self.table)
        if queue != NO_QUEUE:
            self.evicted[queue] += 1
            self.windows.flows_lost_at = now
            self.evicted_active += queue == PROVEN and now - self.flows[self.table.queues[queue].oldest].last < ACTIVE
            self._end(self.table.queues[queue].oldest, now, self.clock.offset)
        cdef int32_t slot = insert_looked_up(&self.table, &wanted.lookup, UNPROVEN)
        cdef Flow* flow = &self.flows[slot]
        begin_flow(flow, &sender, wanted.second, packet, now)
        self.windows.open(flow, now)
        self.created += 1
        self.overflowed += flow.overflow
        if not flow.overflow or self.finished_only:  # a table lists it anyway, so it is measured while the flood lasts
            self._admitted(slot, now)
        if flow.overflow and not is_flooded(self, flow, now):
            self.crowded_out += 1
        self._update(slot, OUT, packet, False, now)
        return slot

    cdef void _turn_round(self, Flow* flow, const Packet* packet, int64_t now) noexcept:
        self.windows.set_held(flow, False)
        swap_sides(flow, packet)
        self.windows.open(flow, now)

    cdef int _change_state(self, int32_t slot, uint32_t traits, const Packet* packet, int64_t now) except -1:
        cdef Flow* flow = &self.flows[slot]
        if traits >> Counter.TALKED & 1:
            flow.first_message = packet.payload
        if traits:
            self.windows.add_traits(flow, traits, now)
        if flow.overflow and is_proven(flow):
            self.windows.admit(flow, now)
            self._admitted(slot, now)
        if not flow.overflow and not flow.succeeded and has_succeeded(flow):
            self.windows.add_success(flow, now)
        if not flow.closed and is_closed(flow):
            flow.closed = True
            if is_brief(flow):
                self.windows.add_traits(flow, 1 << Counter.BRIEF, now)
        if flow.ends.proto == TCP:
            self.windows.set_held(flow, has(flow, Counter.COMPLETED) and not flow.closed)
        return 0

    cdef int _end(self, int32_t slot, int64_t now, int64_t offset) except -1:
        cdef int32_t following = self.table.nodes[slot].newer  # most likely the next to end
        if following != NO_SLOT:
            prefetch_removal(&self.table, following)
            prefetch(&self.flows[following], sizeof(Flow))
        self._last_row(slot, now, offset)
        self.windows.set_held(&self.flows[slot], False)
        remove(&self.table, slot)
        return 0

    cdef bint _afford_row(self, Flow* flow, int64_t now) noexcept:
        """Whether the budget allows this row. If so, note in its subject what it stands for.

        The narrowest context with a history pays. A flood so drains its own allowance only: a spoofed one its
        target's, a scan its pair's. Half of the total is kept for those that have used under half of theirs.
        """
        cdef Context* payer = NULL
        cdef Context* context
        cdef int index
        if flow.overflow:
            return False
        for index in range(PAYERS):
            context = self.windows.context(flow, NARROWEST_FIRST[index], now)
            if payer == NULL and (context.activity >= HISTORY or index == PAYERS - 1):
                payer = context
            context.activity += context.activity < HISTORY
        cdef bint pooled = payer == context  # the target pays for many sources together
        cdef uint64_t packets = new_packets(&flow.sides[OUT])
        payer.unreported_flows += not flow.has_row
        payer.unreported_packets += packets

        cdef Rate total = self.rows.total_rate
        if payer.rows_spent_until - now > self.rows.each_rate.credit // 2:
            total.credit //= 2
        if not spend(&payer.rows_spent_until, self.rows.each_rate, now):
            return False
        if not spend(&self.rows.total_spent_until, total, now):
            self.over_budget += 1
            return False
        cdef Subject* subject = next_subject(self.rows)
        subject.flows, subject.weight = payer.unreported_flows, payer.unreported_packets
        subject.own_weight = packets if pooled else subject.weight
        payer.unreported_flows = payer.unreported_packets = 0
        return True

    cdef Subject* _name_row(self, const Flow* flow, int64_t now, int64_t offset) noexcept:
        cdef Subject* subject = next_subject(self.rows)
        cdef int side
        subject.time, subject.last, subject.offset, subject.start = now, flow.last, offset, flow.first_stamp
        subject.src, subject.dst, subject.mac = flow.ends.src, flow.ends.dst, 0 if flow.mac_changes else flow.mac
        if not self.finished_only:
            subject.start = stamp_of_start(flow.first_stamp, flow.start, offset)
        subject.proto, subject.kind, subject.reply_only = flow.ends.proto, flow.ends.kind, flow.ends.reply_only
        subject.src_port, subject.dst_port, subject.message_type = flow.ends.src_port, flow.ends.dst_port, 0
        subject.tenant, subject.tunnel = flow.ends.tenant, flow.tunnel
        subject.reset_only = flow.sides[OUT].tcp_flags & (SYN | FIN | RST) == RST and not flow.sides[OUT].bytes
        if is_icmp(flow.ends.proto):
            subject.message_type = subject.src_port if subject.reply_only else subject.dst_port
            subject.src_port = subject.dst_port = 0
        for side in range(2):
            subject.packets[side], subject.bytes[side] = flow.sides[side].packets, flow.sides[side].bytes
        return subject


cdef void look_ahead(Meter meter, const Packet* packets, size_t count, FlowLookup* wanted) noexcept nogil:
    """Fetch the packets' buckets together, and then the first flow in each, which is most likely the one."""
    cdef size_t index
    cdef int32_t slot
    for index in range(count):
        look_for_flow(&meter.table, stated_sender(&packets[index]), &wanted[index])
    for index in range(count):
        slot = max(meter.table.buckets[wanted[index].lookup.bucket], 0)
        prefetch(&meter.table.nodes[slot], 1)
        prefetch(&meter.flows[slot], BUSY_BYTES)


cdef inline bint is_flooded(Meter meter, Flow* flow, int64_t now) noexcept:
    """Whether the flow's target has used most of its own allowance of newcomers, and so has rows that stand for it."""
    cdef Target* target = as_target(meter.windows.context(flow, Scope.TARGET, now))
    return target.newcomers_spent_until - now > meter.windows.newcomer_rate.credit // 2

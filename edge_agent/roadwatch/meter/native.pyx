"""roadwatch's own meter. A flow has a row soon after it starts, as it grows, and when it ends."""

from dataclasses import replace

cimport cython
from libc.stdint cimport INT64_MAX, int32_t, int64_t
from libc.string cimport memcpy, memset

from roadwatch.decode.packet cimport (
    ARP_REPLY, FIRST_FRAGMENT, ICMPV6, KIND_ARP, KIND_IP, KIND_V2X, LATER_FRAGMENT, QUOTES, TO_GROUP, UDP, Packet,
)
from roadwatch.meter.clock cimport micros
from roadwatch.meter.flows.conversation cimport is_first_from_client, is_proven, is_syn
from roadwatch.meter.flows.flow cimport BACK, OUT, Flow, has, new_packets, packets_of, uncounted_packets
from roadwatch.meter.flows.identify cimport (
    ARP_PATIENCE, Endpoints, FlowLookup, arp_asker, flow_key, look_for_flow, quoted_sender, sender_of, stated_sender,
)
from roadwatch.meter.flows.levels cimport FlowLevels, describe_flow
from roadwatch.meter.flows.neighbours cimport advert_bits, as_arp, is_neighbour_discovery
from roadwatch.meter.flows.ports cimport is_dhcp
from roadwatch.meter.flows.queues cimport CLOSED, OVERFLOW, PROVEN, UNPROVEN, Timer, first_timeout, queue_by_state
from roadwatch.meter.flows.schedule cimport (
    Schedule, count_waiting, create_schedule, join_waiting, next_turn, next_waiting, plan_next_row, take_waiting,
)
from roadwatch.meter.flows.scopes cimport SCOPES, Counter, Scope
from roadwatch.meter.meter cimport Meter
from roadwatch.meter.rows cimport RowWriter, level_names, next_counts, next_values
from roadwatch.meter.stations cimport Radio, Stations
from roadwatch.meter.table cimport NO_SLOT, QUEUES, Key, Ref, end_lookup, find, is_current, prefetch, ref_to
from roadwatch.meter.windows.arp cimport ARP_SCOPES, ArpWindows
from roadwatch.meter.windows.contexts cimport Coverage
from roadwatch.meter.windows.heard cimport HeardHost, find_heard, note_heard
from roadwatch.meter.windows.ip cimport IpWindows
from roadwatch.meter.windows.ip_contexts cimport as_pair

from roadwatch.meter.counts import counts_dtype
from roadwatch.meter.flows import scopes as names
from roadwatch.meter.windows.arp import SCOPE_NAMES


cdef struct FirstLevels:  # those of the windows follow
    Radio radio
    FlowLevels flow

cdef struct Counts:  # counts.py describes it; a number for each level follows
    int64_t time, flows_lost_at, skipped_at, portless_at
    Coverage of_ip[<int>SCOPES]
    Coverage of_arp[<int>ARP_SCOPES]


@cython.final
cdef class NativeMeter(Meter):
    cdef ArpWindows arp
    cdef Stations remote_stations  # those heard through tunnels, which are no part of the unit's own radio channel
    cdef Schedule schedule
    cdef bint link_rows
    cdef int64_t timeouts[QUEUES]
    cdef float* last_values  # by flow slot, when only finished flows are wanted
    cdef Counts* unread_counts  # the same

    def __cinit__(self, features, rules, limits, sink, finished_only):
        cdef FirstLevels first
        memset(&first, 0, sizeof(first))
        levels = level_names("radio", first.radio) + level_names("flow", first.flow)
        wanted = {level for feature in features for level in (feature.left, feature.right)}
        self.windows, self.arp = IpWindows(rules, limits, wanted, levels), ArpWindows(rules, limits, wanted, levels)
        self.rows = RowWriter(features, levels, limits, sink)
        self.stations = Stations(self.rows, rules, limits, finished_only)
        self.remote_stations = Stations(self.rows, rules, replace(limits, hosts=max(4, limits.hosts // 4)), finished_only)
        self._mend_order()
        if finished_only:
            self.last_values = <float*>self.arena.allocate(limits.flows, len(features) * sizeof(float))
            self.unread_counts = <Counts*>self.arena.allocate(1, sizeof(Counts) + len(levels) * sizeof(float))
        else:
            scopes = [names.Scope(scope).name.lower() for scope in range(SCOPES)]
            self.rows.keep_counts(counts_dtype([*scopes, *SCOPE_NAMES], levels))
        self.link_rows = rules.link_rows
        create_schedule(&self.schedule, self.arena, limits.flows, rules)
        self.timeouts[CLOSED] = micros(rules.linger)
        self.timeouts[OVERFLOW] = self.timeouts[UNPROVEN] = micros(rules.unproven_timeout)
        self.timeouts[PROVEN] = micros(rules.idle_timeout)

    def finish(self):
        self._release(INT64_MAX, self.clock.offset)
        while count_waiting(&self.schedule):
            self._first_row(self.clock.now, self.clock.offset)
        self.remote_stations.expire(INT64_MAX, self.clock.offset)
        Meter.finish(self)

    def counters(self):
        counts = Meter.counters(self)
        counts["windows"]["evicted"] += self.arp.evicted()
        for group, remote in self.remote_stations.counters().items():
            counts[group] |= {name: counts[group].get(name, 0) + count for name, count in remote.items()}
        return counts

    cdef int _meter(self, const Packet* packet, FlowLookup* wanted, int64_t now) except -1:
        cdef bint is_plain = packet.kind == KIND_IP and packet.proto != ICMPV6 and not packet.marks & ~TO_GROUP
        if not (is_plain or self._prepare(packet, wanted, now)):
            return 0
        cdef int32_t slot = end_lookup(&self.table, &wanted.lookup)
        if slot == NO_SLOT:
            if packet.proto == UDP and packet != self.released and self.early.holds(packet, now):
                return 0
            return self._start(wanted, packet, now)
        cdef Flow* flow = &self.flows[slot]
        cdef int side = wanted.second != flow.opener_is_second
        cdef bint was_overflow = flow.overflow
        if packet.kind == KIND_ARP:
            flow.advert = advert_bits(packet)
        if is_first_from_client(flow, side, packet):
            self._turn_round(flow, packet, now)
            side = OUT
            if was_overflow and not flow.overflow:
                flow.next_row_time = now
        elif is_syn(packet) and (flow.closed or side == BACK or has(flow, Counter.TALKED) and flow.sides[BACK].bytes):
            self._end(slot, now, self.clock.offset)
            return self._start(wanted, packet, now)
        return self._count(slot, side, packet, False, now)

    cdef bint _prepare(self, const Packet* packet, FlowLookup* wanted, int64_t now) except -1:
        """What errors, link traffic and fragments need first. Returns whether the packet has a flow of its own."""
        cdef Packet arp
        cdef FlowLookup of_arp
        if packet.kind == KIND_IP:
            if packet.marks & QUOTES and self._meter_error(packet, now):
                return False
            if is_neighbour_discovery(packet) and self.link_rows:
                arp = as_arp(packet)
                look_for_flow(&self.table, stated_sender(&arp), &of_arp)
                self._meter(&arp, &of_arp, now)
            if packet.marks & (FIRST_FRAGMENT | LATER_FRAGMENT):
                look_for_flow(&self.table, sender_of(packet, self.datagrams), wanted)
        elif packet.kind == KIND_ARP:  # a reply is a claim of its own, and so has a flow of its own
            self.arp.observe(packet, packet.marks & ARP_REPLY and self._was_asked_for(packet, now), now)
            note_heard(self.windows.heard, packet.src, packet.tenant)
        elif packet.kind == KIND_V2X:
            self._hear(packet, now)
        return packet.kind in (KIND_IP, KIND_ARP)

    cdef int _hear(self, const Packet* packet, int64_t now) except -1:
        cdef Stations stations = self.remote_stations if packet.tenant else self.stations
        self.next_timer = min(self.next_timer, stations.hear(packet, now, self.clock.offset))
        return 0

    cdef bint _meter_error(self, const Packet* error, int64_t now) except -1:
        """Count an ICMP error toward the flow that it quotes, if there is one."""
        cdef Endpoints quoted = quoted_sender(error)
        cdef Key key
        cdef bint second = flow_key(&quoted, &key)
        cdef int32_t slot = find(&self.table, &key)
        if slot != NO_SLOT:
            self._count(slot, second == self.flows[slot].opener_is_second, error, True, now)
        return slot != NO_SLOT

    cdef bint _was_asked_for(self, const Packet* reply, int64_t now) noexcept:
        """Find an ARP reply's request, and mark it answered."""
        cdef Endpoints asker = arp_asker(reply)
        cdef Key key
        flow_key(&asker, &key)
        cdef int32_t slot = find(&self.table, &key)
        if slot == NO_SLOT:
            return False
        cdef Flow* request = &self.flows[slot]
        if not request.succeeded and not request.overflow:
            self.windows.add_traits(request, 1 << Counter.ANSWERED, now)
            self.windows.add_success(request, now)
        return now - request.last <= ARP_PATIENCE

    cdef int _start(self, const FlowLookup* wanted, const Packet* packet, int64_t now) except -1:
        cdef int32_t slot = self._open(wanted, packet, now)
        self.flows[slot].next_row_time, self.flows[slot].next_row_packets = INT64_MAX, self.schedule.max_packets
        if packet.kind == KIND_ARP:
            self.flows[slot].advert = advert_bits(packet)
        self._check_schedule(slot, False, now)
        self.windows.add_volume(&self.flows[slot], now)
        return 0

    cdef inline int _count(self, int32_t slot, int side, const Packet* packet, bint is_error, int64_t now) except -1:
        cdef bint was_closed = self.flows[slot].closed
        self._update(slot, side, packet, is_error, now)
        return self._check_schedule(slot, self.flows[slot].closed != was_closed, now)

    cdef inline int _check_schedule(self, int32_t slot, bint just_closed, int64_t now) except -1:
        cdef Flow* flow = &self.flows[slot]
        if flow.to_group and flow.ends.proto == UDP and is_dhcp(flow.ends.dst_port):
            self.windows.add_dhcp_client(flow, now)
        self.next_timer = min(self.next_timer, now + self.timeouts[queue_by_state(flow)])
        if now >= flow.next_row_time or packets_of(flow) >= flow.next_row_packets or (just_closed and flow.has_row):
            self._row(slot, now, self.clock.offset)
        return 0

    cdef int _admitted(self, int32_t slot, int64_t now) except -1:
        if count_waiting(&self.schedule) == self.schedule.places:
            self._first_row(now, self.clock.offset)
        cdef int64_t due = join_waiting(&self.schedule, ref_to(&self.table, slot), now)
        self.next_timer = min(self.next_timer, due)
        return 0

    cdef int _first_row(self, int64_t now, int64_t offset) except -1:
        cdef Ref flow = take_waiting(&self.schedule)
        cdef int32_t following = next_waiting(&self.schedule).slot
        prefetch(&self.table.nodes[following], 1)
        prefetch(&self.flows[following], sizeof(Flow))
        if is_current(&self.table, flow) and not self.flows[flow.slot].has_row:
            self._row(flow.slot, now, offset)
        return 0

    cdef int _last_row(self, int32_t slot, int64_t now, int64_t offset) except -1:
        cdef Flow* flow = &self.flows[slot]
        cdef bint unreported = new_packets(&flow.sides[OUT]) or new_packets(&flow.sides[BACK])
        # A connection had its last row as it closed. What lingers after that only counts in a table of flows.
        if unreported and (self.finished_only or not (flow.closed and flow.has_row)):
            self._row(slot, now, offset)
        if not self.finished_only:
            return 0
        memcpy(next_values(self.rows), self._last_values(slot), self.rows.width * sizeof(float))
        self._name_row(flow, now, offset)
        return self.rows.commit()

    cdef int _row(self, int32_t slot, int64_t now, int64_t offset) except -1:
        cdef Flow* flow = &self.flows[slot]
        if uncounted_packets(&flow.sides[OUT]) or uncounted_packets(&flow.sides[BACK]):
            self.windows.add_volume(flow, now)
        self._note_sender(flow)
        if self.finished_only:
            self._compute(flow, now, self._last_values(slot), self.unread_counts)
        elif self._afford_row(flow, now):
            self._compute(flow, now, next_values(self.rows), <Counts*>next_counts(self.rows))
            self._name_row(flow, now, offset)
            self.rows.commit()
        else:
            self.rows.shed += 1
        # Each of these frames is a claim of its own, and they are few.
        cdef bint is_dhcp_flow = self.link_rows and flow.ends.proto == UDP and is_dhcp(flow.ends.dst_port)
        plan_next_row(&self.schedule, flow, flow.ends.kind == KIND_ARP or is_dhcp_flow, now)
        return 0

    cdef inline void _note_sender(self, const Flow* flow) noexcept:
        # Only those that a spoofed flood is unlikely to be, or it would push the others out.
        cdef HeardHost* sender
        if flow.ends.kind == KIND_IP and not flow.overflow and (flow.succeeded or flow.to_group or is_proven(flow)):
            sender = note_heard(self.windows.heard, flow.ends.src, flow.ends.tenant)
            if flow.last >= sender.mac_at:  # an old flow has a row as it times out
                sender.mac, sender.mac_at = flow.mac, flow.last

    cdef void _compute(self, Flow* flow, int64_t now, float* out, Counts* counts) noexcept:
        cdef float* levels = self.rows.levels
        cdef float* counted = <float*>(counts + 1)
        cdef FlowLevels* own = &(<FirstLevels*>levels).flow
        cdef const HeardHost* user
        describe_flow(flow, now, own)
        own.target_heard = flow.succeeded or find_heard(self.windows.heard, flow.ends.dst, flow.ends.tenant) != NULL
        own.asked_by = self.windows.askers_of(&flow.ends, now)
        self.windows.read(flow, now, levels, counted, counts.of_ip)
        if own.arp:
            user = find_heard(self.windows.heard, flow.ends.src, flow.ends.tenant)
            self.arp.read(&flow.ends, user, now, levels, counted, counts.of_arp)
        self.rows.compute(levels, out)
        if own.arp:
            self.arp.clear(levels)
        memcpy(counted, levels, sizeof(FirstLevels))
        counts.time, counts.flows_lost_at, counts.skipped_at = now, self.windows.flows_lost_at, self.clock.skipped_at
        counts.portless_at = 0 if flow.overflow else as_pair(self.windows.context(flow, Scope.PAIR, now)).opened_at[2]

    cdef inline float* _last_values(self, size_t slot) noexcept:
        return self.last_values + slot * self.rows.width

    cdef int _fire_timers(self, int64_t until, int64_t offset) except -1:
        cdef Timer timer
        while True:
            timer = first_timeout(&self.table, self.flows, self.timeouts, next_turn(&self.schedule))
            if timer.due > until:
                self.next_timer = min(timer.due, self.stations.expire(until, offset))
                self.next_timer = min(self.next_timer, self.remote_stations.expire(until, offset))
                return 0
            if timer.slot == NO_SLOT:
                self._first_row(timer.due, offset)
            else:
                self._end(timer.slot, timer.due, offset)

"""The meter for CICFlowMeter's dialects. It cuts flows where that tool would, and each has one row, at its end.

The Java tool holds a quiet flow until its endpoints speak again, so that the next flow can take over its direction.
Here a timer ends a flow once it is too old to take packets, and what carries over waits in a fixed table.
"""

from dataclasses import replace

cimport cython
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memset

from roadwatch.decode.packet cimport (
    ACK, FIN, ICMP, KIND_IP, KIND_NONE, KIND_V2X, LATER_FRAGMENT, QUOTES, SYN, TCP, UDP, Packet,
)
from roadwatch.meter.cic.levels cimport Levels, fill_levels
from roadwatch.meter.cic.quirks cimport Quirks
from roadwatch.meter.cic.record cimport CicPacket, Record, count_first, count_later, packets_in
from roadwatch.meter.clock cimport SECOND
from roadwatch.meter.flows.conversation cimport is_first_from_client
from roadwatch.meter.flows.flow cimport BACK, OUT
from roadwatch.meter.flows.identify cimport FlowLookup, flow_key, look_for_flow
from roadwatch.meter.meter cimport Meter
from roadwatch.meter.rows cimport RowWriter, Subject, level_names, next_values
from roadwatch.meter.stations cimport Stations
from roadwatch.meter.table cimport (
    NO_SLOT, Key, Table, append, end_lookup, find, insert, remove, same_address, unlink_slot,
)
from roadwatch.meter.windows.ip cimport IpWindows

from roadwatch.meter.settings import CIC_FIXED, CIC_LEGACY


cdef enum:
    LIFETIME = 120 * SECOND + 1  # a flow of this age takes no more packets
    UDP_HEADER = 8
    QUOTED_HEADERS = 20 + UDP_HEADER


cdef struct CarryOver:  # what a flow leaves to the next between the same endpoints
    int64_t connection_start
    bint forward_is_second  # in the key
    bint finished


cdef Quirks quirks_of(rules):
    cdef bint legacy = rules.dialect == CIC_LEGACY
    cdef bint fixed = rules.dialect == CIC_FIXED
    return Quirks(
        ends_at_fin=not fixed,
        knows_icmp=fixed,
        lone_packets=fixed and rules.lone_packets,
        tcp_carries=fixed,
        first_size_twice=not fixed,
        flags_of_all=not legacy,
        side_flags_of_all=fixed,
        pause_before_fin=not legacy,
        subflow_per_packet=not legacy,
        bulks_by_side=fixed,
        whole_ratio=not fixed,
        short_headers=fixed,
        no_window=-1 if legacy else 0,
    )


@cython.final
cdef class CicMeter(Meter):
    cdef Quirks quirks
    cdef Record* records  # by flow slot
    cdef Table ages  # only its first queue is used: the flows' slots, by their start
    cdef Table carry_table
    cdef CarryOver* carry_overs
    cdef uint64_t ignored, lone, forgotten

    def __cinit__(self, features, rules, limits, sink, finished_only):
        cdef Levels levels
        memset(&levels, 0, sizeof(levels))
        self.quirks, self.rows = quirks_of(rules), RowWriter(features, level_names("flow", levels), limits, sink)
        few_hosts = replace(limits, hosts=max(4, limits.hosts // 6))  # the windows only share out rows here
        self.windows = IpWindows(rules, few_hosts, (), [])
        self.stations = Stations(self.rows, rules, few_hosts, finished_only)
        self.records = <Record*>self.arena.allocate(limits.flows, sizeof(Record))
        self.arena.create_table(&self.ages, limits.flows)
        self.arena.create_table(&self.carry_table, limits.flows // 2)
        self.carry_overs = <CarryOver*>self.arena.allocate(limits.flows // 2, sizeof(CarryOver))

    def finish(self):
        # Two minutes' flows end at once. Each pays for its row as of its own time, or nearly all would be shed.
        cdef int32_t slot
        while (slot := self.ages.queues[0].oldest) != NO_SLOT:
            self._end(slot, self.flows[slot].start + LIFETIME, self.clock.offset)
        Meter.finish(self)

    def counters(self):
        counts = Meter.counters(self)
        counts["flow"].update(ignored_packets=self.ignored, lone_packets=self.lone, directions_forgotten=self.forgotten)
        return counts

    cdef int _meter(self, const Packet* packet, FlowLookup* wanted, int64_t now) except -1:
        """The flow still learns who its client is, for incidents, whichever side its record takes for forward."""
        cdef CicPacket seen
        if packet.kind == KIND_V2X:
            self.stations.count(packet)
            return 0
        if not self._read(packet, &seen):
            return 0
        look_for_flow(&self.table, seen.ends, wanted)
        cdef int32_t slot = end_lookup(&self.table, &wanted.lookup)
        if slot != NO_SLOT and starts_next_flow(&self.records[slot], &seen):
            self._cut(slot, now, self.clock.offset)
            slot = NO_SLOT
        if slot == NO_SLOT:
            slot = self._open(wanted, packet, now)
            self._begin_record(slot, &wanted.lookup.key, wanted.second, &seen)
            self.next_timer = min(self.next_timer, now + LIFETIME)
            return 0
        cdef int side = wanted.second != self.flows[slot].opener_is_second
        if is_first_from_client(&self.flows[slot], side, packet):
            self._turn_round(&self.flows[slot], packet, now)
            side = OUT
        self._update(slot, side, packet, False, now)
        count_later(&self.records[slot], side_of(&self.records[slot], &seen), &seen, &self.quirks)
        return self._end(slot, now, self.clock.offset) if self.quirks.ends_at_fin and seen.tcp_flags & FIN else 0

    cdef bint _read(self, const Packet* packet, CicPacket* seen) noexcept nogil:
        """Whether the packet belongs in a flow. The Java tool ignores IPv6, but its TCP and UDP measure the same."""
        cdef int proto = 0 if packet.marks & LATER_FRAGMENT else packet.proto
        cdef bint ipv4 = packet.src.high == 0 and packet.src.low >> 32 == 0xFFFF
        if packet.kind != KIND_IP or not (ipv4 or proto in (TCP, UDP)):
            self.ignored += packet.kind != KIND_NONE
            return False
        memset(seen, 0, sizeof(CicPacket))
        seen.ends.src, seen.ends.dst, seen.ends.kind = packet.src, packet.dst, KIND_IP
        seen.ends.tenant = packet.tenant
        seen.time = packet.time + self.clock.offset
        seen.window = packet.window if proto == TCP else self.quirks.no_window
        if proto in (TCP, UDP):
            seen.ends.proto, seen.ends.src_port, seen.ends.dst_port = proto, packet.src_port, packet.dst_port
            seen.payload, seen.header_length, seen.tcp_flags = packet.payload, packet.header_length, packet.tcp_flags
        elif proto == ICMP and self.quirks.knows_icmp:
            seen.ends.proto, seen.icmp_type, seen.icmp_code = ICMP, packet.icmp_type, packet.icmp_code
        elif packet.marks & QUOTES and packet.quoted_proto == UDP and packet.payload >= QUOTED_HEADERS:
            seen.ends.proto, seen.ends.src_port, seen.ends.dst_port = UDP, packet.src_port, packet.dst_port
            seen.payload, seen.header_length = packet.payload - QUOTED_HEADERS, UDP_HEADER
        return True

    cdef void _begin_record(self, int32_t slot, const Key* key, bint second, const CicPacket* seen) noexcept nogil:
        cdef Record* record = &self.records[slot]
        memset(record, 0, sizeof(Record))
        record.ends, record.connection_start = seen.ends, seen.time
        append(&self.ages, slot, 0)
        cdef int32_t left = find(&self.carry_table, key)
        if left != NO_SLOT:
            carry_over(record, &self.carry_overs[left], second, seen.tcp_flags)
            remove(&self.carry_table, left)
        count_first(record, side_of(record, seen) if self.quirks.tcp_carries else OUT, seen, &self.quirks)

    cdef int _fire_timers(self, int64_t until, int64_t offset) except -1:
        # Flows end by their age, and not by falling idle.
        cdef int32_t slot
        while (slot := self.ages.queues[0].oldest) != NO_SLOT and self.flows[slot].start + LIFETIME <= until:
            self._cut(slot, self.flows[slot].start + LIFETIME, offset)
        self.next_timer = INT64_MAX if slot == NO_SLOT else self.flows[slot].start + LIFETIME
        return 0

    cdef int _cut(self, int32_t slot, int64_t now, int64_t offset) except -1:
        """End a flow by something other than a FIN, which leaves its direction to the next."""
        cdef const Record* record = &self.records[slot]
        cdef Key key
        cdef bint second = flow_key(&record.ends, &key)
        if record.ends.proto == TCP or not self.quirks.tcp_carries:
            if self.carry_table.free == NO_SLOT:
                remove(&self.carry_table, self.carry_table.queues[0].oldest)
                self.forgotten += 1
            self.carry_overs[insert(&self.carry_table, &key, 0)] = CarryOver(
                record.connection_start, second, record.finished
            )
        return self._end(slot, now, offset)

    cdef int _last_row(self, int32_t slot, int64_t now, int64_t offset) except -1:
        cdef const Record* record = &self.records[slot]
        unlink_slot(&self.ages, slot)
        if not self.quirks.lone_packets and packets_in(record) == 1:
            self.lone += 1
            return 0
        if not (self.finished_only or self._afford_row(&self.flows[slot], now)):
            self.rows.shed += 1
            return 0
        fill_levels(record, &self.quirks, <Levels*>self.rows.levels)
        self.rows.compute(self.rows.levels, next_values(self.rows))
        cdef Subject* subject = self._name_row(&self.flows[slot], min(now, self.clock.now), offset)
        if self.finished_only:
            name_as_recorded(subject, record)
        return self.rows.commit()


cdef inline bint starts_next_flow(const Record* record, const CicPacket* seen) noexcept nogil:
    if record.ends.proto == ICMP:
        return seen.icmp_type != record.icmp_type and seen.icmp_code != record.icmp_code
    return record.finished and seen.tcp_flags & SYN != 0


cdef inline int side_of(const Record* record, const CicPacket* seen) noexcept nogil:
    # By address alone, so all that a host sends to itself is forward.
    return OUT if same_address(seen.ends.src, record.ends.src) else BACK


cdef inline void carry_over(Record* record, const CarryOver* left, bint second, int flags) noexcept nogil:
    if left.finished and flags & (SYN | ACK) == SYN:
        return  # a new connection
    record.connection_start = left.connection_start
    if second != left.forward_is_second:
        record.ends.src, record.ends.dst = record.ends.dst, record.ends.src
        record.ends.src_port, record.ends.dst_port = record.ends.dst_port, record.ends.src_port


cdef inline void name_as_recorded(Subject* subject, const Record* record) noexcept nogil:
    # In a table of flows, the leading columns must agree with the dialect's on which side is forward.
    cdef int side
    subject.src, subject.dst, subject.proto = record.ends.src, record.ends.dst, record.ends.proto
    subject.src_port, subject.dst_port, subject.reply_only = record.ends.src_port, record.ends.dst_port, False
    for side in range(2):
        subject.packets[side] = record.sides[side].sizes.count
        subject.bytes[side] = <uint64_t>record.sides[side].sizes.total

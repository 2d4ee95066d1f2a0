"""Puts replies back behind their requests. Two tap ports stamp the two directions apart, so a reply may come first.

A reply whose request has not been seen waits a moment. If the request then comes, that side of the flow is known to
lead by so much, and all its packets are delayed by as long. If none comes, the reply is metered as what it seems.
"""

cimport cython

from roadwatch.decode.packet cimport ARP_REPLY, KIND_ARP, LATER_FRAGMENT, QUOTES, ROUTER_ADVERT, TO_GROUP, UDP
from roadwatch.meter.clock cimport SECOND
from roadwatch.meter.flows.conversation cimport is_syn
from roadwatch.meter.flows.identify cimport ARP_PATIENCE, arp_asker, flow_key, is_icmp, quoted_sender, sender_of
from roadwatch.meter.flows.neighbours cimport as_arp, is_neighbour_discovery
from roadwatch.meter.flows.ports cimport looks_like_reply
from roadwatch.meter.intake.delay_line cimport (
    MAX_DELAYED, Delayed, bring_forward, delay, first_due, start_line, take_first,
)
from roadwatch.meter.table cimport NO_SLOT, find, insert, remove, requeue


cdef enum:
    LONGEST_WAIT = 5000  # microseconds
    LEAD_MEMORY = 120 * SECOND
    EXCHANGES = 2 * MAX_DELAYED  # so that there is always one that holds no packet

cdef enum:  # roles, by a packet's own headers
    REQUEST
    REPLY
    REFUSAL  # a reset or an ICMP error, which may answer a reply too

cdef enum:  # queues
    WAITING = 0
    LEADING = 1


@cython.final
cdef class EarlyReplies:
    def __cinit__(self):
        self.arena = Arena()
        self.line = <DelayLine*>self.arena.allocate(1, sizeof(DelayLine))
        start_line(self.line)
        self.exchanges = <Exchange*>self.arena.allocate(EXCHANGES, sizeof(Exchange))
        self.arena.create_table(&self.table, EXCHANGES)

    cdef bint holds(self, const Packet* packet, int64_t now) noexcept nogil:
        """Whether the packet has been put in the line, from which `release` gives it when it is due."""
        cdef Packet arp
        cdef const Packet* seen = packet
        if is_neighbour_discovery(packet) and packet.icmp_type != ROUTER_ADVERT:
            arp = as_arp(packet)
            seen = &arp
        cdef Endpoints ends
        cdef bint is_about_other_side = seen.marks & (QUOTES | ARP_REPLY) != 0
        if is_about_other_side:
            ends = arp_asker(seen) if seen.kind == KIND_ARP else quoted_sender(seen)
        else:
            ends = sender_of(seen, self.datagrams)
        cdef Key key
        cdef bint side = flow_key(&ends, &key) != is_about_other_side
        cdef int role = role_of(seen, &ends)
        cdef bint has_room = self.line.length < MAX_DELAYED
        cdef int group = port_group_of(ends.src_port, ends.dst_port)
        cdef int32_t slot = find(&self.table, &key) if self.in_port_group[group] else NO_SLOT
        if slot != NO_SLOT and now - self.exchanges[slot].last > LEAD_MEMORY:
            self._forget(slot)
            slot = NO_SLOT
        if slot == NO_SLOT:
            if not (has_room and self._lacks_request(seen, role, &ends, &key, now)):
                return False
            self._begin(&key, group, side, max(role, <int>REPLY), packet, now)
            return True

        cdef Exchange* exchange = &self.exchanges[slot]
        if self.table.nodes[slot].queue == LEADING:
            if side != exchange.side or not has_room:
                return False
            exchange.last = now
            requeue(&self.table, slot, LEADING)
            delay(self.line, packet, now, now + exchange.lead)
            return True
        if side != exchange.side and asks_for(packet, role, exchange.role):
            self._put_after_request(slot, seen.kind != KIND_ARP, now)
            return False
        if has_room:
            slot = delay(self.line, packet, now, now + LONGEST_WAIT)
            self.line.pool[exchange.newest].following = slot
            exchange.newest = slot
        return has_room

    cdef const Packet* release(self) noexcept nogil:
        """The packet that is due first. If it waited in vain, the rest of its flow follows at once."""
        cdef int64_t due = first_due(self.line)
        cdef Delayed* first = take_first(self.line)
        cdef int32_t slot = first.following
        if first.exchange != NO_SLOT:
            self._forget(first.exchange)
            while slot != NO_SLOT:
                bring_forward(self.line, slot, due)
                slot = self.line.pool[slot].following
        return &first.packet

    cdef bint _lacks_request(self, const Packet* packet, int role, Endpoints* ends, Key* key, int64_t now) noexcept nogil:
        if role == REQUEST and packet.proto != UDP or packet.marks & (TO_GROUP | LATER_FRAGMENT):
            return False
        cdef int32_t slot = find(self.flow_table, key)
        if slot == NO_SLOT:
            return role != REQUEST or self.windows.answers_known_client(ends)
        if packet.kind == KIND_ARP:
            return now - self.flows[slot].last > ARP_PATIENCE
        return packet.tcp_flags & SYN != 0 and self.flows[slot].closed

    cdef void _begin(self, const Key* key, int group, bint side, int role, const Packet* packet, int64_t now) noexcept nogil:
        if self.table.free == NO_SLOT:
            self._forget(self.table.queues[LEADING].oldest)
        cdef int32_t slot = insert(&self.table, key, WAITING)
        cdef int32_t delayed = delay(self.line, packet, now, now + LONGEST_WAIT)
        self.exchanges[slot] = Exchange(0, now, delayed, delayed, group, role, side)
        self.line.pool[delayed].exchange = slot
        self.in_port_group[group] += 1

    cdef void _put_after_request(self, int32_t slot, bint lasts, int64_t now) noexcept nogil:
        cdef Exchange* exchange = &self.exchanges[slot]
        cdef int32_t delayed = exchange.oldest
        exchange.lead, exchange.last = now + 1 - self.line.pool[delayed].came, now  # just behind the request
        self.line.pool[delayed].exchange = NO_SLOT
        while delayed != NO_SLOT:
            bring_forward(self.line, delayed, self.line.pool[delayed].came + exchange.lead)
            delayed = self.line.pool[delayed].following
        self.mended += 1
        if lasts:
            requeue(&self.table, slot, LEADING)
        else:
            self._forget(slot)

    cdef void _forget(self, int32_t slot) noexcept nogil:
        remove(&self.table, slot)
        self.in_port_group[self.exchanges[slot].port_group] -= 1


cdef inline int role_of(const Packet* packet, const Endpoints* ends) noexcept nogil:
    if packet.marks & QUOTES or packet.tcp_flags & RST:
        return REFUSAL
    cdef bint replies
    if packet.kind == KIND_ARP:
        replies = packet.marks & ARP_REPLY != 0
    elif packet.proto == UDP:
        replies = packet.payload != 0 and looks_like_reply(ends.src_port, ends.dst_port, True)
    else:
        replies = ends.reply_only if is_icmp(packet.proto) else packet.tcp_flags & (SYN | ACK) == SYN | ACK
    return REPLY if replies else REQUEST


cdef inline bint asks_for(const Packet* packet, int role, int waiting_role) noexcept nogil:
    if packet.proto == TCP and waiting_role == REPLY:
        return is_syn(packet)
    return role < waiting_role

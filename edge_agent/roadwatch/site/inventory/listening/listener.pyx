"""Follows every MAC and conversation in fixed tables, and gives the inventory a notice of each now and then.

One that has sent a single packet, as most in a flood have, gets no notice. Notices of strangers have a budget. The
tables are only a cache: all that is learnt is in the inventory.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memset

from roadwatch.decode.batch cimport first_packet
from roadwatch.decode.packet cimport ICMP, ICMPV6, KIND_ARP, KIND_IP, TCP, Address, Packet
from roadwatch.meter.clock cimport SECOND, Clock, Rate, clock_read, spend
from roadwatch.meter.flows.identify cimport is_unspecified
from roadwatch.meter.table cimport (
    NO_SLOT, Arena, Key, Lookup, Table, begin_lookup, end_lookup, find, insert, prefetch_line, remove, requeue,
    same_address,
)
from roadwatch.site.inventory.listening.presence cimport (
    EITHER, FORWARDS, MINUTE, NEITHER, SERVER, Conversation, Sender, acts_of, likely_side, side_of, take_part,
)

from roadwatch.site.inventory.listening.notices import TUNNELLED, ConversationNotice, DeviceNotice


cdef enum:  # queues
    UNTOLD = 0
    TOLD = 1
    KEPT = 2

cdef enum:  # budgets
    OF_STRANGERS = 0
    OF_KEPT_DEVICES = 1
    OF_CONVERSATIONS = 2

cdef enum:
    SENDERS = 1024
    CONVERSATIONS = 2048
    NOTICE_COST = SECOND // 4
    NOTICE_BURST = 512
    LINK_SILENCE = 20 * SECOND
    GROUP = 32  # packets whose conversations are fetched together, since the meter has pushed them out of the cache

cdef struct Sought:  # a packet's conversation
    int shown  # its side, as far as the packet shows that
    int side  # the one that is tried first
    Lookup lookup

cdef uint8_t AS_TUNNEL = TUNNELLED


cdef inline Key sender_key(uint64_t mac) noexcept nogil:
    return Key(Address(0, mac), Address(0, 0), 0)


cdef inline Key conversation_key(Address client, Address server, uint8_t proto, uint16_t port) noexcept nogil:
    return Key(client, server, <uint64_t>proto << 16 | port)


cdef inline Key key_from(const Packet* packet, int side) noexcept nogil:
    cdef bint has_ports = packet.proto != ICMP and packet.proto != ICMPV6
    cdef const Address* client = &packet.dst if side == SERVER else &packet.src
    cdef const Address* server = &packet.src if side == SERVER else &packet.dst
    cdef uint16_t port = packet.src_port if side == SERVER else packet.dst_port
    return conversation_key(client[0], server[0], packet.proto, port * has_ports)


cdef inline void seek(const Table* table, const Packet* packet, int shown, Sought* sought) noexcept nogil:
    sought.shown, sought.side = shown, packet.src_port < packet.dst_port if shown == EITHER else shown
    sought.lookup.key = key_from(packet, sought.side)
    begin_lookup(table, &sought.lookup)


cdef inline int32_t admit(Table* table, const Key* key) noexcept nogil:
    """Each queue may have a quarter of the table, whatever the others need."""
    cdef int queue = UNTOLD
    if table.free == NO_SLOT:
        while queue < KEPT and table.queues[queue].length <= table.capacity // 4:
            queue += 1
        remove(table, table.queues[queue].oldest)
    return insert(table, key, UNTOLD)


cdef tuple as_tuple(Address address):
    return address.high, address.low


@cython.final
cdef class Listener:
    cdef public int64_t due  # when `pass_time` is next called
    cdef readonly int64_t link_heard  # the last packet that had a MAC
    cdef readonly uint64_t put_off  # notices, for want of budget
    cdef object pass_time, notice_device, notice_conversation
    cdef Arena arena
    cdef Table sender_table, conversation_table
    cdef Sender* senders
    cdef Conversation* conversations
    cdef Clock clock
    cdef int64_t link_resumed, link_silence  # the end and the length of its last silence
    cdef int64_t spent_until[3]

    def __cinit__(self, pass_time, notice_device, notice_conversation):
        """`pass_time` gets the time, and the clock's offset before and after; the others, a notice, time and offset."""
        self.pass_time, self.notice_device, self.notice_conversation = pass_time, notice_device, notice_conversation
        self.arena = Arena()
        self.arena.create_table(&self.sender_table, SENDERS)
        self.arena.create_table(&self.conversation_table, CONVERSATIONS)
        self.senders = <Sender*>self.arena.allocate(SENDERS, sizeof(Sender))
        self.conversations = <Conversation*>self.arena.allocate(CONVERSATIONS, sizeof(Conversation))

    def feed(self, packets, Clock clock):
        """`clock` is the meter's, before it was given these packets."""
        cdef const Packet* first = first_packet(packets)
        cdef Py_ssize_t start = 0, count = len(packets)
        self.clock = clock
        while start < count:
            self._follow_group(first + start, min(GROUP, count - start))
            start += GROUP

    def advance(self, int64_t stamp, Clock clock):
        self.clock = clock
        self._read_clock(stamp)

    def device_heard(self, uint64_t mac):
        """Its last packet, or 0."""
        cdef Key key = sender_key(mac)
        cdef int32_t slot = find(&self.sender_table, &key)
        return 0 if slot == NO_SLOT else self.senders[slot].last

    def conversation_heard(self, client, server, uint8_t proto, uint16_t port):
        cdef Key key = conversation_key(Address(client[0], client[1]), Address(server[0], server[1]), proto, port)
        cdef int32_t slot = find(&self.conversation_table, &key)
        return 0 if slot == NO_SLOT else self.conversations[slot].last

    def take_gaps(self, uint64_t mac):
        """A device's longest gap since the last call, and its longest lapse. None if it has ended no gap."""
        cdef Key key = sender_key(mac)
        cdef int32_t slot = find(&self.sender_table, &key)
        if slot == NO_SLOT or not self.senders[slot].longest_gap:
            return None
        gaps = self.senders[slot].longest_gap, self.senders[slot].longest_lapse
        self.senders[slot].longest_gap = self.senders[slot].longest_lapse = 0
        return gaps

    cdef inline int _follow_group(self, const Packet* packets, int count) except -1:
        cdef Sought sought[GROUP]
        cdef const Packet* packet
        cdef int32_t slot
        cdef int64_t now
        cdef int index
        for index in range(count):
            seek(&self.conversation_table, &packets[index], side_of(&packets[index]), &sought[index])
        for index in range(count):
            slot = max(self.conversation_table.buckets[sought[index].lookup.bucket], 0)
            prefetch_line(&self.conversation_table.nodes[slot])
            prefetch_line(&self.conversations[slot])
        for index in range(count):
            packet = &packets[index]
            now = self._read_clock(packet.time)
            if packet.kind != KIND_IP and packet.kind != KIND_ARP:
                continue
            if packet.tenant:
                self._follow_tunnel(packet, now)
            elif packet.src_mac:
                self._follow_both(packet, &sought[index], now)
            elif sought[index].shown != NEITHER:
                self._follow_conversation(packet, &sought[index], 0, now)
        return 0

    cdef inline int64_t _read_clock(self, int64_t stamp) except -1:
        cdef int64_t offset = self.clock.offset
        cdef int64_t now = clock_read(&self.clock, stamp)
        if now >= self.due:
            self.pass_time(now, offset, self.clock.offset)
        return now

    cdef inline bint _can_afford(self, int budget, int64_t now) noexcept:
        if spend(&self.spent_until[budget], Rate(NOTICE_COST, NOTICE_BURST * NOTICE_COST), now):
            return True
        self.put_off += 1
        return False

    cdef inline int _follow_both(self, const Packet* packet, const Sought* sought, int64_t now) except -1:
        if now - self.link_heard > LINK_SILENCE:
            self.link_resumed, self.link_silence = now, now - self.link_heard
        self.link_heard = now
        cdef Sender* sender = self._follow_sender(packet, now)
        cdef uint64_t own_mac = 0 if sender.acts & FORWARDS else packet.src_mac
        cdef int side = NEITHER if sought.shown == NEITHER else self._follow_conversation(packet, sought, own_mac, now)
        if side == SERVER and packet.proto == TCP:
            return 0  # its answers stop whenever its clients or its service do
        cdef int64_t gap = now - sender.spoke if sender.spoke else 0
        sender.longest_gap = max(sender.longest_gap, gap)
        gap -= self.link_silence if self.link_resumed > sender.spoke else 0
        sender.longest_lapse, sender.spoke = max(sender.longest_lapse, gap), now
        return 0

    cdef inline Sender* _follow_sender(self, const Packet* packet, int64_t now) except NULL:
        cdef Key key = sender_key(packet.src_mac)
        cdef int32_t slot = find(&self.sender_table, &key)
        cdef bint is_first = slot == NO_SLOT
        if is_first:
            slot = admit(&self.sender_table, &key)
            memset(&self.senders[slot], 0, sizeof(Sender))
        cdef Sender* sender = &self.senders[slot]
        sender.last = now
        sender.acts |= acts_of(sender, packet)
        cdef bint has_news = sender.acts & ~sender.told
        if packet.kind != KIND_ARP:
            sender.source = packet.src
        elif not (same_address(sender.claimed, packet.src) or is_unspecified(packet.src)):
            sender.claimed, sender.due = packet.src, 0
        if has_news or now >= sender.due and not is_first:
            self._tell_of_sender(slot, now)
        return sender

    cdef int _tell_of_sender(self, int32_t slot, int64_t now) except -1:
        cdef Sender* sender = &self.senders[slot]
        if not self._can_afford(OF_KEPT_DEVICES if self.sender_table.nodes[slot].queue == KEPT else OF_STRANGERS, now):
            return 0
        mac = self.sender_table.nodes[slot].key.first.low
        notice = DeviceNotice(mac, sender.acts, as_tuple(sender.claimed), as_tuple(sender.source))
        seconds, is_kept = self.notice_device(notice, now, self.clock.offset)
        sender.told = sender.acts | (sender.told if now < sender.due else 0)
        sender.acts &= FORWARDS
        sender.due = now + seconds * SECOND
        requeue(&self.sender_table, slot, KEPT if is_kept else TOLD)
        return 0

    cdef int _follow_tunnel(self, const Packet* inner, int64_t now) except -1:
        """Its sender could have made up all that is inside, so only its own ends count."""
        cdef Packet outer
        memset(&outer, 0, sizeof(Packet))
        outer.src, outer.dst, outer.payload = inner.tunnel.src, inner.tunnel.dst, 1
        outer.proto, outer.src_port, outer.dst_port = AS_TUNNEL, inner.tunnel.kind, inner.tunnel.kind
        cdef Sought sought
        seek(&self.conversation_table, &outer, EITHER, &sought)
        return self._follow_conversation(&outer, &sought, 0, now)

    cdef inline int _follow_conversation(
        self, const Packet* packet, const Sought* sought, uint64_t mac, int64_t now
    ) except -1:
        """Returns the packet's side."""
        cdef int shown = sought.shown, side = sought.side
        cdef int32_t slot = end_lookup(&self.conversation_table, &sought.lookup)
        cdef Key key
        if slot == NO_SLOT and shown == EITHER:
            side = not side
            key = key_from(packet, side)
            slot = find(&self.conversation_table, &key)
        cdef Conversation* conversation
        if slot == NO_SLOT:
            side = likely_side(packet) if shown == EITHER else shown
            key = key_from(packet, side)
            slot = admit(&self.conversation_table, &key)
            conversation = <Conversation*>memset(&self.conversations[slot], 0, sizeof(Conversation))
            conversation.due, conversation.is_guessed = now + MINUTE, shown == EITHER
        conversation = &self.conversations[slot]
        conversation.macs[side] = mac
        conversation.client_port = packet.dst_port if side == SERVER else packet.src_port
        take_part(conversation, side, packet, now)
        if conversation.takers == 3 and conversation.has_data and not conversation.is_answered:
            conversation.is_answered, conversation.due = True, now
        if now >= conversation.due:
            self._tell_of_conversation(slot, now)
        return side

    cdef int _tell_of_conversation(self, int32_t slot, int64_t now) except -1:
        if self.conversation_table.nodes[slot].queue != KEPT and not self._can_afford(OF_CONVERSATIONS, now):
            return 0
        cdef Conversation* one = &self.conversations[slot]
        cdef const Key* key = &self.conversation_table.nodes[slot].key
        notice = ConversationNotice(
            as_tuple(key.first), as_tuple(key.second), key.detail >> 16, key.detail & 0xFFFF, one.client_port,
            one.macs[0], one.macs[1], one.is_answered != 0, one.is_guessed != 0, one.minutes, one.active_minutes,
        )
        seconds, is_kept = self.notice_conversation(notice, now, self.clock.offset)
        one.due = now + seconds * SECOND
        requeue(&self.conversation_table, slot, KEPT if is_kept else TOLD)
        return 0

"""Follows one incident: counts all its packets, and keeps a few of them until they are handed over."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from roadwatch.decode.packet cimport KIND_V2X, TCP
from roadwatch.evidence.match cimport FORWARD, MAX_HOSTS, REPLY, UNNAMED, Side, holds, match
from roadwatch.evidence.record cimport (
    HAS_DATA, POOLED_AT_SOURCE, POOLED_AT_TARGET, UNROUTED, headers_of, host_digest, sender_of, size_of, station_digest,
)
from roadwatch.evidence.sessions cimport count_session, stands_out
from roadwatch.evidence.tally cimport REGISTERS, Speed, count_answer, count_forward, count_minute, note_top
from roadwatch.meter.clock cimport SECOND

from roadwatch.evidence.pcapng import Headers


cdef enum:  # packets
    FIRST_ROOM = 300  # from before the incident opened
    ROOM = 48         # from one handing over to the next
    RESERVE = 16      # beyond that, for a port's first answer and for a session that lasted


@cython.final
cdef class Watch:
    def __cinit__(self, bint counts_sessions):
        self.counts_sessions = counts_sessions
        self.kept = bytearray()
        self.room, self.reserve = FIRST_ROOM, 2 * RESERVE

    def hand_over(self, names):
        """The headers that were kept since the last call. `names` are those of the interfaces."""
        cdef const uint8_t* start = self.kept
        cdef const Record* record
        cdef Py_ssize_t at = 0
        cdef int found
        packets = []
        while at < len(self.kept):
            record = <const Record*>(start + at)
            at += size_of(record)
            found = match(&self.match, record)  # the incident may have come to name others since
            if found and not self.is_bystander(record, found):
                packets.append(headers_from(record, names, self.parties.mac))
        self.kept = bytearray()
        self.room, self.reserve = ROOM, RESERVE
        return packets

    @property
    def packets(self):
        return self.tally.packets

    @property
    def last_seen(self):
        return self.tally.speed.last

    def first_packet(self, names):
        return headers_from(&self.first.record, names, 0) if self.first.record.captured else None

    def sender(self):
        """The MAC that sent all the attacker's packets, or 0; and whether they seem to have passed no router."""
        return 0 if self.macs_differ else self.first.record.mac, self.first.record.flags & UNROUTED != 0

    def speed(self):
        """Packets and bytes a second."""
        cdef Speed speed = self.tally.speed
        if speed.last > speed.start:
            note_top(&speed, SECOND if speed.top_packets else speed.last - speed.start)
        return speed.top_packets, speed.top_bytes

    def busiest_minute(self):
        """Its packets, in the busier direction."""
        return max(self.tally.minutes[0].top, self.tally.minutes[1].top)

    def services(self):
        """Each one's protocol, and its lowest and highest port."""
        return sorted([(one.proto, one.lowest, one.highest) for one in self.tally.services[:self.tally.service_count]])

    def senders(self):
        """HyperLogLog's registers, how many senders the history left out, and how many seemed new to it."""
        return self.tally.senders[:REGISTERS], self.tally.skipped_senders, self.tally.new_senders

    def ports(self):
        """A bit for each that was tried, and those that answered."""
        answered = [self.tally.answered[index] for index in range(self.tally.answered_count)]
        return self.tally.tried[:sizeof(self.tally.tried)], sorted(answered)

    def sessions(self):
        """How many began; and the address, port, start, length and size of one that lasted."""
        lasting = self.guesses.lasting
        if not stands_out(&self.guesses, &lasting.session):  # the others may have caught up with it
            return self.guesses.count, None
        length = lasting.session.last - lasting.session.start
        found = (lasting.src.high, lasting.src.low), lasting.src_port, lasting.time, length, lasting.session.bytes
        return self.guesses.count, found

    cdef int aim(self, parties) except -1:
        self.parties, self.is_packet_flood = parties, parties.is_packet_flood
        memset(&self.match, 0, sizeof(Match))
        fill_side(&self.match.sources, parties.sources)
        fill_side(&self.match.targets, parties.targets)
        self.match.tenant, self.match.onset = parties.tenant, parties.onset
        self.match.arp, self.match.radio = parties.arp, parties.radio
        self.match.src_port, self.match.dst_port = parties.src_port, parties.dst_port
        self.match.mac = station_digest(parties.mac) if parties.radio and parties.mac else parties.mac
        for protocol in parties.protocols:
            self.match.protocols[<uint8_t>protocol] = True
        return 0

    cdef bint count(self, const Record* record, int found, bint with_skipped) noexcept:
        """Returns whether `keep` should be given the record, with its headers."""
        if found & UNNAMED:
            if is_older(record, self.match.onset) or self.is_packet_flood and is_served(record, found):
                self.note_bystander(crowd_member(&self.match, record, found))
            # A crowd that was noticed late looks like bystanders. It is left out of the file, but still counted.
            if record.now < self.match.onset or has_tcp_data(record) and self.is_bystander(record, found):
                return False
        cdef bint is_notable = self.counts_sessions and count_session(&self.guesses, record, found & REPLY)
        if found & REPLY:
            is_notable |= count_answer(&self.tally, record)
            is_whole = with_skipped and not record.flags & (POOLED_AT_SOURCE | POOLED_AT_TARGET)
            count_minute(&self.tally.minutes[1], record.now, 1 + (record.skipped.packets if is_whole else 0))
        elif with_skipped and stands_for_ours(&self.match, record):
            count_forward(&self.tally, record, 1 + record.skipped.packets, record.length + record.skipped.bytes)
            if record.flags & POOLED_AT_TARGET:
                self.tally.skipped_senders += record.skipped.new_pairs
                self.tally.new_senders += record.skipped.new_pairs
        else:
            count_forward(&self.tally, record, 1, record.length)
        if found & FORWARD and self.first.record.now:
            self.macs_differ |= record.mac != self.first.record.mac
        if is_notable and self.reserve and not self.room:
            self.reserve -= 1
            self.room = 1
        return self.room != 0 or found & FORWARD and not self.first.record.now

    cdef int keep(self, const Record* record, int found) except -1:
        if found & FORWARD and not self.first.record.now:
            memcpy(&self.first, record, size_of(record))
        if self.room and record.captured and not self.is_bystander(record, found):
            self.kept += (<const char*>record)[:size_of(record)]
            self.room -= 1
        return 0

    cdef void note_bystander(self, Address host) noexcept:
        cdef uint32_t bit = host_digest(host) % (8 * BYSTANDER_BYTES)
        self.bystanders[bit >> 3] |= 1 << (bit & 7)

    cdef bint is_bystander(self, const Record* record, int found) noexcept:
        cdef uint32_t bit = host_digest(crowd_member(&self.match, record, found)) % (8 * BYSTANDER_BYTES)
        return found & UNNAMED and self.bystanders[bit >> 3] >> (bit & 7) & 1


cdef inline Address crowd_member(const Match* parties, const Record* record, int found) noexcept:
    cdef bint is_sender = record.kind == KIND_V2X or parties.sources.is_crowd == (found & FORWARD != 0)
    return sender_of(record) if is_sender else record.dst


cdef inline bint is_older(const Record* record, int64_t onset) noexcept:
    return record.now - <int64_t>record.pair_age * SECOND < onset


cdef inline bint is_served(const Record* record, int found) noexcept:
    """A forged address never gets that far."""
    return found & REPLY and has_tcp_data(record)


cdef inline bint has_tcp_data(const Record* record) noexcept:
    return record.proto == TCP and record.flags & HAS_DATA


cdef inline bint stands_for_ours(const Match* parties, const Record* record) noexcept:
    """Whether the packets that were skipped before it are this incident's too."""
    if record.flags & POOLED_AT_TARGET:
        return parties.sources.is_crowd or parties.mac
    if record.flags & POOLED_AT_SOURCE:
        return parties.targets.is_crowd or parties.targets.mask.high or parties.mac
    return True


cdef int fill_side(Side* side, given) except -1:
    side.is_crowd = given.is_crowd
    if given.prefix:
        (side.network.high, side.network.low), (side.mask.high, side.mask.low) = given.prefix
    for high, low in given.hosts[:MAX_HOSTS]:
        if not holds(side, Address(high, low)):  # those in the prefix need not be gone through
            side.hosts[side.count] = Address(high, low)
            side.count += 1
    return 0


cdef headers_from(const Record* record, names, accused):
    """Of all V2X stations, only one that is accused gets its address back."""
    data = headers_of(record)[:record.captured]
    if record.mac_at and accused:
        data = data[:record.mac_at] + accused.to_bytes(6) + data[record.mac_at + 6:]
    return Headers(record.time, record.link, names.get(record.interface, ""), record.length, data)

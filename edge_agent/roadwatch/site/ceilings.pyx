"""Finds the declarations that cover a packet or a row, and holds each one's packets against its ceiling.

Packets are counted, and not rows, because rows are shed under load and come late. A set of declarations is a word,
with one bit for each, so the cost of a packet hardly grows with their number.
"""

from collections import Counter
from itertools import accumulate

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint64_t

from roadwatch.meter.clock cimport SECOND, Clock, clock_read
from roadwatch.meter.flows.identify cimport is_icmp, is_icmp_error
from roadwatch.decode.batch cimport first_packet
from roadwatch.decode.packet cimport (
    ARP_REPLY, ICMPV6, KIND_ARP, KIND_IP, KIND_NONE, LATER_FRAGMENT, QUOTES, Address, Packet,
)

import numpy as np

from roadwatch.site.declaration import MAX_DECLARATIONS, SOLICITED_NODES

cdef extern from *:
    int lowest_bit "__builtin_ctzll"(unsigned long long) nogil

cdef enum:
    MINUTE = 60 * SECOND
    SLOTS = 12  # in a minute
    OUT = 0
    BACK = 1
    ECHO_REQUEST = 128  # of ICMPv6
    NEIGHBOUR_SOLICITATION = 135

cdef struct Bucket:  # it holds a minute's allowance, and drains in a minute
    double level
    int64_t time
    uint64_t packets[SLOTS]  # of the last minute, whether or not they were allowed
    uint64_t in_minute


cdef bint is_stray_error(subject):
    """A row of ICMP errors about no known flow. No ceiling counts them, so no declaration may cover them."""
    return subject.kind == KIND_IP and subject.reply_only and is_icmp_error(subject.proto, subject.message_type)


cdef inline uint64_t count_in_minute(Bucket* bucket, int64_t now) noexcept:
    cdef int64_t slot, latest = now // (MINUTE // SLOTS)
    for slot in range(max(bucket.time // (MINUTE // SLOTS), latest - SLOTS) + 1, latest + 1):
        bucket.in_minute -= bucket.packets[<uint64_t>slot % SLOTS]
        bucket.packets[<uint64_t>slot % SLOTS] = 0
    bucket.packets[<uint64_t>latest % SLOTS] += 1
    bucket.in_minute += 1
    return bucket.in_minute


@cython.final
cdef class RangeIndex:
    """Which declarations hold a number of up to 128 bits."""

    cdef uint64_t[:, ::1] stretches  # in order: the two halves of its first number, and its declarations

    def __cinit__(self, ranges_of_each):
        changes = Counter({0: 0})
        for bit, ranges in enumerate(ranges_of_each):
            reached = 0
            for first, last in sorted(ranges):
                if last >= reached:
                    changes[max(first, reached)] += 1 << bit
                    changes[last + 1] -= 1 << bit
                    reached = last + 1
        starts = sorted(start for start in changes if start < 1 << 128)
        sets = accumulate([changes[start] for start in starts])
        self.stretches = np.array([(*divmod(start, 1 << 64), held) for start, held in zip(starts, sets)], np.uint64)

    cdef inline uint64_t at(self, Address number) noexcept:
        cdef Py_ssize_t middle, low = 0, high = self.stretches.shape[0]
        cdef const uint64_t* start
        while high - low > 1:
            middle = (low + high) // 2
            start = &self.stretches[middle, 0]
            if start[0] < number.high or start[0] == number.high and start[1] <= number.low:
                low = middle
            else:
                high = middle
        return self.stretches[low, 2]


@cython.final
cdef class Periods:
    """The times from a packet too many until a minute has had none. Only the last outlives its batch."""

    cdef list earlier
    cdef int64_t start, end

    def __cinit__(self):
        self.earlier = []

    def overlaps(self, int64_t first, int64_t last):
        """Whether one holds at some time from `first` to just before `last`."""
        if self.start < last:
            return first < self.end
        return any([start < last and first < end for start, end in self.earlier])

    cdef inline int note(self, int64_t now) except -1:
        if now > self.end:
            self.earlier.append((self.start, self.end))
            self.start = now
        self.end = now + MINUTE
        return 0


@cython.final
cdef class Ceiling:
    cdef public double packets_per_minute
    cdef readonly uint64_t packets, packets_over
    # The most packets in a minute. The bucket's level would not do: the higher the ceiling, the faster that drains.
    cdef readonly uint64_t peak
    cdef readonly Periods exceeded
    # A neighbour solicitation goes to a group, so its answer makes a row of its own. Answers must not outnumber asks.
    cdef readonly Periods unsolicited
    cdef double answers_owed
    cdef Bucket buckets[2]

    def __cinit__(self):
        self.exceeded, self.unsolicited = Periods(), Periods()

    cdef inline int charge(self, int side, int64_t now) except -1:
        cdef Bucket* bucket = &self.buckets[side]
        self.peak = max(self.peak, count_in_minute(bucket, now))
        bucket.level = max(0.0, bucket.level - (now - bucket.time) * self.packets_per_minute / <double>MINUTE)
        bucket.time = now
        self.packets += side == OUT
        if bucket.level + 1 > self.packets_per_minute:
            self.packets_over += 1
            return self.exceeded.note(now)
        bucket.level += 1
        return 0

    cdef inline int balance(self, int side, int64_t now) except -1:
        if side == BACK and self.answers_owed < 1:
            return self.unsolicited.note(now)
        self.answers_owed = min(self.answers_owed + (1 if side == OUT else -1), self.packets_per_minute)
        return 0


@cython.final
cdef class Ceilings:
    cdef RangeIndex sources, macs, targets, ports, protocols, solicited
    cdef list ceilings  # two for each declaration: of plain traffic, and of tunnels
    cdef bint in_tunnel  # the packet that is being counted

    def __cinit__(self, declarations, list ceilings):
        if not len(declarations) == len(ceilings) <= MAX_DECLARATIONS:
            raise ValueError(f"expected at most {MAX_DECLARATIONS} declarations, and ceilings for each")
        self.ceilings = [ceiling for plain, tunnelled in ceilings for ceiling in (plain, tunnelled)]
        self.sources = RangeIndex([one.sources for one in declarations])
        self.macs = RangeIndex([one.macs for one in declarations])
        self.targets = RangeIndex([one.targets for one in declarations])
        self.ports = RangeIndex([one.ports for one in declarations])
        self.protocols = RangeIndex([[(first >> 16, last >> 16) for first, last in one.ports] for one in declarations])
        self.solicited = RangeIndex([[SOLICITED_NODES]] * len(declarations))

    def covering(self, subject):
        """The declarations of a row's traffic."""
        cdef Address src = Address(subject.src[0], subject.src[1]), dst = Address(subject.dst[0], subject.dst[1])
        if is_stray_error(subject):
            return 0
        if subject.kind == KIND_IP:
            return self._of_ip(src, dst, subject.proto, subject.dst_port, False)
        asks = subject.kind == KIND_ARP and not subject.reply_only
        return self._of_link(subject.mac, asks, subject.proto, src, dst)

    def answered_by(self, subject):
        """The declarations whose neighbour discovery a row may be the answer to."""
        cdef Address src = Address(subject.src[0], subject.src[1]), dst = Address(subject.dst[0], subject.dst[1])
        is_answer = subject.proto == ICMPV6 and subject.reply_only and not is_stray_error(subject)
        return self._between(dst, src) if is_answer else 0

    def of_mac(self, uint64_t mac):
        return self.macs.at(Address(0, mac))

    def count(self, packets, Clock clock):
        """`clock` is the meter's, before it is given these packets."""
        cdef const Packet* first = first_packet(packets)
        cdef Py_ssize_t index, count = len(packets)
        cdef const Packet* packet
        cdef int64_t now
        cdef Ceiling ceiling
        for ceiling in self.ceilings:
            del ceiling.exceeded.earlier[:], ceiling.unsolicited.earlier[:]
        for index in range(count):
            packet = first + index
            now, self.in_tunnel = clock_read(&clock, packet.time), packet.tenant != 0
            if packet.kind == KIND_IP and packet.marks & QUOTES:
                self._count_error(packet, now)
            elif packet.kind == KIND_IP:
                self._count_ip(packet, now)
            elif packet.kind != KIND_NONE:
                self._count_link(packet, now)

    cdef inline int _count_error(self, const Packet* error, int64_t now) except -1:
        """It is part of the flow that it quotes. A pinger that refuses another host's stream is not pinging."""
        cdef uint64_t out = self._of_ip(error.quoted_dst, error.dst, error.quoted_proto, error.src_port, False)
        cdef uint64_t back = self._of_ip(error.dst, error.quoted_dst, error.quoted_proto, error.dst_port, False)
        self._charge(out, OUT, now, False)
        return self._charge(back, BACK, now, False)

    cdef inline int _count_link(self, const Packet* packet, int64_t now) except -1:
        cdef bint asks = packet.kind == KIND_ARP and not packet.marks & ARP_REPLY
        cdef bint is_discovery = packet.kind == KIND_ARP and packet.proto == ICMPV6
        cdef uint64_t out = self._of_link(packet.src_mac, asks, packet.proto, packet.src, packet.dst)
        self._charge(out, OUT, now, is_discovery and asks)
        return self._charge(self._between(packet.dst, packet.src), BACK, now, True) if is_discovery and not asks else 0

    cdef inline int _count_ip(self, const Packet* packet, int64_t now) except -1:
        cdef bint portless = packet.marks & LATER_FRAGMENT
        cdef uint64_t out = self._of_ip(packet.src, packet.dst, packet.proto, packet.dst_port, portless)
        # Answers are part of the flow, so a flood of them must not pass under its name.
        cdef uint64_t back = self._of_ip(packet.dst, packet.src, packet.proto, packet.src_port, portless)
        cdef bint is_answer = False
        if packet.proto == ICMPV6 and packet.icmp_type not in (ECHO_REQUEST, NEIGHBOUR_SOLICITATION):
            is_answer, back = True, self._between(packet.dst, packet.src)
        self._charge(out, OUT, now, packet.proto == ICMPV6 and not is_answer)
        return self._charge(back, BACK, now, is_answer)

    cdef inline uint64_t _between(self, Address src, Address dst) noexcept:
        return self.sources.at(src) & self.targets.at(dst)

    cdef inline uint64_t _of_ip(self, Address src, Address dst, uint64_t proto, uint16_t port, bint portless) noexcept:
        cdef uint64_t found = self.sources.at(src)
        if not found:
            return 0
        if proto == ICMPV6 and self.solicited.at(dst):  # neighbour discovery, which is IPv6's ARP
            return found
        found &= self.targets.at(dst)
        if portless or is_icmp(proto):
            return found & self.protocols.at(Address(0, proto))
        return found & self.ports.at(Address(0, proto << 16 | port))

    cdef inline uint64_t _of_link(self, uint64_t mac, bint asks, uint8_t proto, Address src, Address dst) noexcept:
        # Whoever may talk to a host must first ask for its MAC. In IPv6 it may ask by the host's link-local address.
        cdef uint64_t asking = 0
        if asks:
            asking = self.sources.at(src) if proto == ICMPV6 else self._between(src, dst)
        return asking | self.macs.at(Address(0, mac))

    cdef inline int _charge(self, uint64_t declarations, int side, int64_t now, bint balanced) except -1:
        cdef Ceiling ceiling
        while declarations:
            ceiling = self.ceilings[2 * lowest_bit(declarations) + self.in_tunnel]
            ceiling.charge(side, now)
            if balanced:
                ceiling.balance(side, now)
            declarations &= declarations - 1
        return 0

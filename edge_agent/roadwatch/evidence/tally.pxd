# Counts an incident's packets for the facts in its alerts. facts.py reads the counts.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint64_t

from roadwatch.decode.packet cimport ACK, ICMP, KIND_IP, RST, SYN, TCP, UDP
from roadwatch.evidence.record cimport IS_ERROR, NEW_PAIR, Record, has_ports, host_digest, sender_of
from roadwatch.meter.clock cimport SECOND
from roadwatch.meter.flows.identify cimport is_icmp
from roadwatch.meter.flows.ports cimport looks_like_reply

cdef extern from * nogil:
    int __builtin_clzll(uint64_t bits)


cdef enum:
    REGISTERS = 1024  # of HyperLogLog, which is then within about 3%
    MAX_ANSWERED = 32
    MAX_SERVICES = 16
    SLICE = 5 * SECOND
    SLICES = 13  # enough to cover any one minute
    EPHEMERAL = 32768  # the lowest of a client's ports


cdef struct Speed:  # the highest over a second or more
    int64_t start, last
    uint64_t packets, bytes  # since the packet at `start`
    double top_packets, top_bytes

cdef struct Minute:
    int64_t slice  # the latest
    uint64_t packets[SLICES]
    uint64_t total, top

cdef struct Service:
    uint8_t proto
    uint16_t lowest, highest  # port

cdef struct Tally:
    uint64_t packets
    Speed speed
    Minute minutes[2]  # forward, and back
    Service services[MAX_SERVICES]
    int service_count
    uint8_t senders[REGISTERS]
    uint64_t new_senders, skipped_senders  # as the history tells them; all, and those that it left out
    uint8_t tried[8192]  # a bit for each port
    uint16_t answered[MAX_ANSWERED]
    int answered_count


cdef inline void count_forward(Tally* tally, const Record* record, uint64_t packets, uint64_t size) noexcept nogil:
    cdef uint64_t digest = host_digest(sender_of(record))
    cdef uint8_t* rank = &tally.senders[digest % REGISTERS]
    rank[0] = max(rank[0], <uint8_t>(__builtin_clzll(digest | REGISTERS) + 1))
    tally.new_senders += record.flags & NEW_PAIR != 0
    if not tally.packets:
        tally.speed.start = tally.speed.last = record.now
    else:
        count_speed(&tally.speed, record.now, packets, size)
    tally.packets += packets
    count_minute(&tally.minutes[0], record.now, packets)
    if tries_port(record):
        tally.tried[record.dst_port >> 3] |= 1 << (record.dst_port & 7)
        note_service(tally, record.proto, record.dst_port)
    elif record.kind == KIND_IP and is_icmp(record.proto) and not record.flags & IS_ERROR:
        note_service(tally, ICMP, 0)


cdef inline void count_minute(Minute* minute, int64_t now, uint64_t packets) noexcept nogil:
    cdef int64_t passed, latest = max(minute.slice, now // SLICE)
    for passed in range(max(minute.slice, latest - SLICES) + 1, latest + 1):
        minute.total -= minute.packets[passed % SLICES]
        minute.packets[passed % SLICES] = 0
    minute.slice = latest
    minute.packets[latest % SLICES] += packets
    minute.total += packets
    minute.top = max(minute.top, minute.total)


cdef inline void note_service(Tally* tally, uint8_t proto, uint16_t port) noexcept nogil:
    """When there is no more room, each protocol's ports become one range."""
    cdef Service* service
    cdef int index
    for index in range(tally.service_count):
        service = &tally.services[index]
        if service.proto == proto and (service.lowest <= port <= service.highest or service.lowest < service.highest):
            service.lowest, service.highest = min(service.lowest, port), max(service.highest, port)
            return
    tally.services[tally.service_count] = Service(proto, port, port)
    tally.service_count += 1
    if tally.service_count == MAX_SERVICES:
        join_services(tally)


cdef inline void join_services(Tally* tally) noexcept nogil:
    cdef Service one
    cdef Service* joined
    cdef int index, other, count = 0
    for index in range(tally.service_count):
        one = tally.services[index]
        for other in range(count):
            joined = &tally.services[other]
            if joined.proto == one.proto:
                joined.lowest, joined.highest = min(joined.lowest, one.lowest), max(joined.highest, one.highest)
                break
        else:
            tally.services[count] = one
            count += 1
    tally.service_count = count


cdef inline void count_speed(Speed* speed, int64_t now, uint64_t packets, uint64_t size) noexcept nogil:
    if now - speed.last > SECOND:  # a pause must not thin out the burst before it
        note_top(speed, SECOND)
        speed.start, speed.packets, speed.bytes = speed.last, 0, 0
    speed.last = max(speed.last, now)
    speed.packets += packets
    speed.bytes += size
    if now - speed.start >= SECOND:
        note_top(speed, now - speed.start)
        speed.start, speed.packets, speed.bytes = now, 0, 0


cdef inline void note_top(Speed* speed, int64_t span) noexcept nogil:
    speed.top_packets = max(speed.top_packets, <double>speed.packets * <double>SECOND / span)
    speed.top_bytes = max(speed.top_bytes, <double>speed.bytes * <double>SECOND / span)


cdef inline bint tries_port(const Record* record) noexcept nogil:
    """An attacker may also be a server, whose replies try nothing."""
    if not has_ports(record):
        return False
    if record.proto == UDP:
        return not looks_like_reply(record.src_port, record.dst_port, True)
    if record.tcp_flags & ACK:
        return not record.tcp_flags & (SYN | RST) and record.dst_port < EPHEMERAL
    return not record.tcp_flags & RST


cdef inline bint count_answer(Tally* tally, const Record* record) noexcept nogil:
    """Returns whether it is the first answer of its port."""
    cdef uint16_t port = record.src_port
    cdef int index
    if not has_ports(record):
        return False
    if record.proto == TCP and record.tcp_flags & (SYN | ACK | RST) != SYN | ACK:
        return False
    if record.proto == UDP and not tally.tried[port >> 3] >> (port & 7) & 1:
        return False
    tally.tried[port >> 3] |= 1 << (port & 7)
    for index in range(tally.answered_count):
        if tally.answered[index] == port:
            return False
    if tally.answered_count == MAX_ANSWERED:
        return False
    tally.answered[tally.answered_count] = port
    tally.answered_count += 1
    return True

# How one packet changes its flow: its statistics, and the traits that it earns.

from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from roadwatch.meter.flows.flow cimport BACK, OUT, Flow, Side, has
from roadwatch.meter.flows.identify cimport Endpoints
from roadwatch.meter.flows.scopes cimport Counter
from roadwatch.decode.packet cimport (
    ACK, FIN, FIRST_FRAGMENT, FLAGS_UNSEEN, ICMP, LATER_FRAGMENT, RST, SYN, TCP, TO_GROUP, UDP, URG, Packet,
)


cdef extern from *:
    # Through a pointer, since the C library's is several times faster than what compilers put in its place.
    """
    static void* (*volatile const zero)(void*, int, size_t) = memset;
    """
    void* zero(void* start, int byte, size_t size) noexcept nogil


cdef enum:
    BRIEF_BYTES = 16_384
    TINY_WINDOW = 512  # less than one segment, which no real stack offers
    LASTING_PACKETS = 4
    REFUSAL_BYTES = 160
    LEAST_DELAY = 900_000  # microseconds
    MOST_DELAY = 6_000_000


cdef inline bint has_flags(const Packet* packet) noexcept nogil:
    return packet.proto == TCP and not packet.marks & (FLAGS_UNSEEN | LATER_FRAGMENT)


cdef inline bint is_syn(const Packet* packet) noexcept nogil:
    return packet.tcp_flags & (SYN | ACK) == SYN


cdef inline bint could_be_reply(const Packet* packet) noexcept nogil:
    # Scans borrow a well-known source port to pass firewalls, but their probes answer nothing.
    if packet.proto == TCP:
        return packet.tcp_flags & (ACK | RST) != 0 or not has_flags(packet)
    return packet.proto == UDP and packet.payload > 0


cdef inline bint is_first_from_client(const Flow* flow, int side, const Packet* packet) noexcept nogil:
    return flow.ends.reply_only and side == BACK and not flow.closed and not packet.tcp_flags & RST


cdef inline uint32_t opening_traits(const Packet* packet) noexcept nogil:
    cdef uint8_t flags = packet.tcp_flags
    cdef bint odd = False
    cdef bint stray = False
    if has_flags(packet):
        if flags & SYN:
            odd = flags & (FIN | RST | URG) != 0 or (not flags & ACK and packet.window < TINY_WINDOW)
        else:
            odd = not flags & (ACK | RST)
            stray = packet.payload == 0
    elif packet.proto == ICMP and not packet.marks & LATER_FRAGMENT:
        odd = packet.icmp_type in (13, 15, 17) or (packet.icmp_type == 8 and packet.icmp_code != 0)
    return 1 << Counter.FLOWS | odd << Counter.ODD | stray << Counter.STRAY


cdef inline uint32_t opening_style(const Packet* packet) noexcept nogil:
    if not has_flags(packet) or packet.tcp_flags & (ACK | RST):
        return 0
    return <uint32_t>packet.window << 16 | packet.header_length << 8 | packet.tcp_flags


cdef inline void begin_flow(
    Flow* flow, const Endpoints* sender, bint is_second, const Packet* packet, int64_t now
) noexcept nogil:
    zero(flow, 0, sizeof(Flow))
    flow.ends, flow.opener_is_second = sender[0], is_second
    flow.start = flow.last = flow.row_time = now
    flow.first_stamp = packet.time
    flow.to_group = packet.marks & TO_GROUP != 0
    flow.traits, flow.style = opening_traits(packet), opening_style(packet)


cdef inline void swap_sides(Flow* flow, const Packet* packet) noexcept nogil:
    # The client of a flow that had only replies has spoken, so it becomes the opener.
    flow.ends.src, flow.ends.dst = flow.ends.dst, flow.ends.src
    flow.ends.src_port, flow.ends.dst_port = flow.ends.dst_port, flow.ends.src_port
    flow.ends.reply_only = flow.succeeded = False
    flow.sides[OUT], flow.sides[BACK] = flow.sides[BACK], flow.sides[OUT]
    flow.opener_is_second = not flow.opener_is_second
    flow.mac, flow.mac_changes = packet.src_mac, 0
    flow.speaker = 2 * (flow.speaker != 0)
    flow.traits, flow.style = 1 << Counter.FLOWS | 1 << Counter.ANSWERED, opening_style(packet)


cdef inline void count_if(uint32_t* counter, bint condition) noexcept nogil:
    # A busy tunnel could wrap it within days.
    counter[0] += condition & (counter[0] != UINT32_MAX)


cdef inline void count_packet(Flow* flow, int side, const Packet* packet, uint32_t payload, int64_t now) noexcept nogil:
    cdef Side* sender = &flow.sides[side]
    flow.longest_gap = max(flow.longest_gap, now - flow.last)
    flow.last = now
    if packet.tenant and side == OUT:
        flow.tunnel = packet.tunnel
    flow.first_stamp = min(flow.first_stamp, packet.time)
    if packet.marks & (FIRST_FRAGMENT | LATER_FRAGMENT):
        count_if(&flow.fragments, True)
    if is_syn(packet):
        count_if(&flow.syns, True)
    if side == OUT and packet.src_mac != flow.mac:
        count_if(&flow.mac_changes, sender.packets != 0)
        flow.mac = packet.src_mac
    sender.packets += 1
    sender.tcp_flags |= packet.tcp_flags
    if payload:
        flow.server_first |= flow.speaker == 0 and side == BACK
        count_if(&flow.echoes, side == BACK and payload == flow.sides[OUT].latest)
        count_if(&sender.size_changes, sender.messages != 0 and payload != sender.latest)
        sender.latest = payload
        count_if(&flow.turns, flow.speaker != side + 1)
        flow.speaker = side + 1
        sender.smallest = min(sender.smallest, payload) if sender.messages else payload
        sender.largest = max(sender.largest, payload)
        sender.bytes += payload
        sender.messages += 1


cdef inline uint32_t earned_traits(const Flow* flow, int side, const Packet* packet, bint is_error) noexcept nogil:
    # Those that the flow does not have yet.
    cdef bint rejects = is_error or packet.tcp_flags & RST != 0
    cdef uint32_t traits = 0
    if side == BACK:
        if not rejects:
            traits = 1 << Counter.ANSWERED | (packet.payload != 0) << Counter.REPLIED
        elif not has(flow, Counter.ANSWERED):
            traits = 1 << Counter.REFUSED
        if packet.tcp_flags & (FIN | RST) and has(flow, Counter.COMPLETED):
            traits |= (flow.sides[OUT].tcp_flags & (FIN | RST) == 0) << Counter.SERVER_CLOSED
    elif rejects:
        traits = (not is_error) << Counter.ABORTED
    else:
        traits = (packet.payload != 0) << Counter.TALKED | goes_on(flow, packet) << Counter.COMPLETED
    return traits & ~flow.traits


cdef inline bint is_delayed_answer(const Flow* flow, int side, const Packet* packet, int64_t now) noexcept nogil:
    # To be asked before the packet is counted.
    if not LEAST_DELAY <= now - flow.last <= MOST_DELAY:
        return False
    return side == BACK and flow.speaker == OUT + 1 and packet.proto == TCP and 0 < packet.payload <= REFUSAL_BYTES


cdef inline bint goes_on(const Flow* flow, const Packet* packet) noexcept nogil:
    # Judged from the opener's packets where it can be, so that it also shows in a one-way capture.
    if packet.tcp_flags & (SYN | ACK) != ACK:
        return False
    return flow.sides[OUT].tcp_flags & SYN != 0 or has(flow, Counter.ANSWERED)


cdef inline bint is_closed(const Flow* flow) noexcept nogil:
    cdef uint8_t out = flow.sides[OUT].tcp_flags
    cdef uint8_t back = flow.sides[BACK].tcp_flags
    if (out | back) & RST or out & back & FIN:
        return True
    return out & FIN != 0 and flow.sides[BACK].packets == 0 and has(flow, Counter.COMPLETED)


cdef inline bint is_brief(const Flow* flow) noexcept nogil:
    cdef bint from_the_start = flow.sides[OUT].tcp_flags & SYN != 0
    return (
        from_the_start and has(flow, Counter.TALKED) and flow.sides[OUT].bytes + flow.sides[BACK].bytes < BRIEF_BYTES
    )


cdef inline bint has_succeeded(const Flow* flow) noexcept nogil:
    if flow.ends.proto == TCP:
        return has(flow, Counter.COMPLETED) and flow.turns > 0
    return has(flow, Counter.ANSWERED)


cdef inline bint is_proven(const Flow* flow) noexcept nogil:
    # Whether it is more than a spoofed packet and the answers to it.
    return has(flow, Counter.COMPLETED) or flow.sides[OUT].packets >= LASTING_PACKETS

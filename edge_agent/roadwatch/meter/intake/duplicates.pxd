# Tells a further sighting of one packet from a new packet, by the header fields that no hop changes.
#
# A flood may repeat one packet exactly, so that alone proves nothing. Each way of being seen twice therefore has its
# own sign, its own time limit, and a number of copies beyond which packets count again. Where a sighting has been
# pushed out, its copy is counted too; no packet is lost.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from roadwatch.capture.frames cimport OUTGOING
from roadwatch.capture.view cimport be16, be48, be64, u8
from roadwatch.decode.frame cimport Layers
from roadwatch.decode.packet cimport (
    FIRST_FRAGMENT, KIND_IP, KIND_V2X, LATER_FRAGMENT, MAY_REPEAT, PATH_SHIFT, SYN, TCP, TO_GROUP, Packet,
)
from roadwatch.meter.table cimport fold_product


cdef enum:
    SETS = 1024
    WAYS = 4  # sightings in each set, of which a new one replaces the oldest
    ARRIVALS = 4096

cdef enum:  # microseconds between a packet and its copy
    THROUGH_UNIT = 1_000_000  # it may wait in a queue on its way out
    BY_LINK = 400_000         # as long as HSR remembers a frame
    BY_ROUTER = 100_000
    BY_KNOWN_MIRROR = 20_000
    BY_MIRROR = 1000

cdef enum:  # copies of one packet
    LINK_COPIES = 8
    ROUTER_COPIES = 3

cdef enum:  # the score rises where over three quarters of the packets come twice
    FOR_PACKET = -3
    FOR_REPEAT = 4
    DOUBLING = 24
    TOP_SCORE = 64
    FLOOD_RUN = 4  # repeats that no mirror explains


cdef struct Sighting:  # of a packet that was counted
    int64_t time
    uint32_t hop
    uint32_t place
    uint32_t link_sequence
    uint16_t repeats  # by the same hop, each soon after the last
    uint16_t copies   # by the link or a router

cdef struct Arrival:  # of a flow's latest packet, at the unit
    int64_t time
    uint64_t digest

cdef struct RecentPackets:
    uint32_t digests[SETS][WAYS]
    uint8_t turns[SETS]
    Sighting sightings[SETS][WAYS]
    Arrival arrivals[ARRIVALS]
    int32_t doubling_score
    bint by_place_only  # only what the capturing machine itself passed on is a copy


cdef inline bint is_duplicate(
    RecentPackets* recent, const Packet* packet, const Layers* layers, uint32_t place
) noexcept nogil:
    if packet.kind == KIND_V2X and not packet.src_mac:  # too little is known of it
        return False
    cdef uint64_t hosts = digest_of_hosts(packet)
    if place and is_forwarded(recent, packet, hosts, place):
        return True
    cdef uint64_t digest = digest_of_packet(packet, layers, hosts)
    cdef size_t way, group = digest % SETS
    cdef uint32_t check = digest >> 32 | 1
    cdef Sighting new = Sighting(packet.time, hop_of(packet, layers), place, packet.link_sequence, 0, 0)
    for way in range(<size_t>WAYS):
        if recent.digests[group][way] == check:
            if is_copy(recent, &recent.sightings[group][way], &new):
                return True
            break
    else:
        way = recent.turns[group] % WAYS
        recent.turns[group] += 1
        recent.digests[group][way] = check
        recent.sightings[group][way] = new
        add_to_score(recent, FOR_PACKET)
    return False


cdef inline bint is_copy(RecentPackets* recent, Sighting* first, const Sighting* new) noexcept nogil:
    """For a sighting with the same headers. If it is a packet in its own right, later ones are compared with it."""
    cdef int64_t gap = max(new.time - first.time, first.time - new.time)
    if first.place != new.place:
        if gap <= THROUGH_UNIT:
            return True
    elif recent.by_place_only:
        pass
    elif first.hop != new.hop:
        if gap <= BY_ROUTER and allows_copy(first, LINK_COPIES if new.link_sequence else ROUTER_COPIES):
            return True
    elif first.link_sequence | MAY_REPEAT == new.link_sequence:
        if gap <= BY_LINK and allows_copy(first, LINK_COPIES):
            return True
    elif first.link_sequence == new.link_sequence and gap <= BY_KNOWN_MIRROR:
        return is_mirrored(recent, first, new.time, gap)
    first[0] = new[0]
    add_to_score(recent, FOR_PACKET)
    return False


cdef inline void add_to_score(RecentPackets* recent, int32_t change) noexcept nogil:
    recent.doubling_score = min(max(0, recent.doubling_score + change), <int32_t>TOP_SCORE)


cdef inline bint allows_copy(Sighting* first, int most) noexcept nogil:
    first.copies += 1
    return first.copies <= most


cdef inline bint is_mirrored(RecentPackets* recent, Sighting* first, int64_t time, int64_t gap) noexcept nogil:
    """For an exact repeat. Of a long run, all but one count, or half where the link is known to double its frames."""
    first.time, first.copies = time, 0
    first.repeats += 1 if first.repeats < 0xFFFF else -1  # it keeps turning between odd and even
    if first.repeats == 1:
        add_to_score(recent, FOR_REPEAT)
    elif first.repeats == FLOOD_RUN:
        add_to_score(recent, -FOR_REPEAT)
    cdef uint32_t each = 2 if recent.doubling_score >= DOUBLING else 1
    return first.repeats % each != 0 or (first.repeats == each and gap < BY_MIRROR)


cdef inline bint is_forwarded(RecentPackets* recent, const Packet* packet, uint64_t hosts, uint32_t place) noexcept nogil:
    """Offloads may cut a packet up on its way through the unit, so what goes out is a copy if its flow just came in."""
    cdef uint64_t detail = packet.src_mac
    if packet.kind == KIND_IP:
        detail = 0 if packet.marks & (FIRST_FRAGMENT | LATER_FRAGMENT) else ports_of(packet)
    cdef uint64_t digest = mix(hosts, detail)
    cdef Arrival* arrival = &recent.arrivals[digest % ARRIVALS]
    if place & OUTGOING:
        return arrival.digest == digest and -THROUGH_UNIT <= packet.time - arrival.time <= THROUGH_UNIT
    arrival[0] = Arrival(packet.time, digest)
    return False


cdef inline uint64_t mix(uint64_t left, uint64_t right) noexcept nogil:
    return fold_product(left ^ 0x9E3779B97F4A7C15ULL, right ^ 0xC2B2AE3D27D4EB4FULL)


cdef inline uint64_t ports_of(const Packet* packet) noexcept nogil:
    return <uint64_t>packet.proto << 32 | <uint32_t>packet.src_port << 16 | packet.dst_port


cdef inline uint64_t digest_of_hosts(const Packet* packet) noexcept nogil:
    return mix(packet.src.low + 3 * packet.src.high + packet.tenant, packet.dst.low + 3 * packet.dst.high)


cdef inline uint64_t digest_of_packet(const Packet* packet, const Layers* layers, uint64_t hosts) noexcept nogil:
    if packet.kind != KIND_IP:
        hosts ^= mix(packet.claimed_mac + 3 * packet.target_mac, <uint64_t>packet.message_type << 32 | packet.payload)
        return mix(hosts, packet.src_mac << 8 | packet.marks)
    cdef uint64_t network, transport = 0
    if u8(layers.network, 0) >> 4 == 4:
        network = be48(layers.network, 2) << 8 | packet.proto  # the length, the identifier and the fragment's place
    else:
        network = <uint64_t>be16(layers.network, 4) << 8 | packet.proto
        if packet.marks & (FIRST_FRAGMENT | LATER_FRAGMENT):
            transport = 3 * be64(layers.network, 40)
    if packet.marks & TO_GROUP:  # hosts that have no address yet send alike packets
        hosts += packet.src_mac
    if packet.header_length:
        transport += be64(layers.transport, 0)
    if packet.proto == TCP and packet.header_length:
        # The checksum stands for the options and the data, but a router may rewrite a SYN's options.
        hosts ^= mix(be64(layers.transport, 8), 0 if packet.tcp_flags & SYN else be16(layers.transport, 16))
    return mix(hosts + network, transport)


cdef inline uint32_t hop_of(const Packet* packet, const Layers* layers) noexcept nogil:
    """Of what a router, an access point or a tunnel's hub changes as it passes a packet on."""
    cdef uint64_t hop_limit = u8(layers.network, 8 if u8(layers.network, 0) >> 4 == 4 else 7)
    cdef uint64_t path = packet.link_sequence >> PATH_SHIFT << 8 | (hop_limit if packet.kind == KIND_IP else 0)
    return mix(packet.src_mac | path << 48, packet.tunnel.src.low)

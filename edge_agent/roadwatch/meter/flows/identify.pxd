# Which flow a packet belongs to, and on which side of it.

from libc.stdint cimport uint8_t, uint16_t, uint64_t

from roadwatch.decode.packet cimport (
    ARP_REPLY, FIRST_FRAGMENT, FLAGS_UNSEEN, ICMP, ICMPV6, KIND_ARP, KIND_IP, LATER_FRAGMENT, Address, Packet,
)
from roadwatch.meter.table cimport Key, Lookup, Table, begin_lookup, in_tenant, public_hash, same_key


cdef extern from *:
    ctypedef bint Flag "_Bool"  # one byte, where a bint takes four


cdef enum:
    FRAGMENT_SLOTS = 1024
    ARP_PATIENCE = 1_000_000  # microseconds; stacks ask again after this long, so a later reply answers nothing
    ICMP_ASKER = 0x100  # stands in for the asking side's port; the other side's is the request's type


cdef struct Endpoints:  # from the opener's side
    Address src
    Address dst
    uint64_t mac        # ARP: the opener's
    uint16_t src_port
    uint16_t dst_port   # ICMP: the request's type
    uint8_t proto
    uint8_t kind
    Flag reply_only     # the opener looks like a server whose client has not been seen
    uint64_t tenant


cdef struct FlowLookup:
    Lookup lookup
    bint second  # the sender is the key's second endpoint


cdef struct Datagram:  # a fragmented one, whose later fragments carry no ports
    Key key
    uint16_t src_port
    uint16_t dst_port


cdef inline bint is_unspecified(Address address) noexcept nogil:
    return address.high == 0 and address.low in (0, <uint64_t>0xFFFF << 32)


cdef inline bint is_icmp(uint8_t proto) noexcept nogil:
    return proto == ICMP or proto == ICMPV6


cdef inline bint is_icmp_error(uint8_t proto, uint8_t icmp_type) noexcept nogil:
    return icmp_type in (3, 4, 5, 11, 12) if proto == ICMP else proto == ICMPV6 and icmp_type < 128


cdef inline void set_icmp_ports(Endpoints* ends, uint8_t icmp_type) noexcept nogil:
    # Identifiers are left out: a sender picks them freely, and one ping flood should be one flow.
    cdef uint16_t request = icmp_type
    if ends.proto == ICMP and icmp_type == 0:
        request = 8
    elif icmp_type in (14, 16, 18) if ends.proto == ICMP else icmp_type in (129, 136):
        request = icmp_type - 1
    ends.reply_only = request != icmp_type or is_icmp_error(ends.proto, icmp_type)
    ends.src_port = request if ends.reply_only else ICMP_ASKER
    ends.dst_port = ICMP_ASKER if ends.reply_only else request


cdef inline Endpoints stated_sender(const Packet* packet) noexcept nogil:
    """All of `sender_of` that the packet says itself."""
    cdef Endpoints ends = Endpoints(
        packet.src, packet.dst, 0, packet.src_port, packet.dst_port, packet.proto, packet.kind, False, packet.tenant
    )
    if packet.kind == KIND_ARP:
        ends.mac = packet.src_mac
        ends.reply_only = packet.marks & ARP_REPLY != 0
    elif is_icmp(packet.proto) and not packet.marks & (LATER_FRAGMENT | FLAGS_UNSEEN):  # which show no type
        set_icmp_ports(&ends, packet.icmp_type)
    return ends


cdef inline Endpoints sender_of(const Packet* packet, Datagram* datagrams) noexcept nogil:
    cdef Endpoints ends = stated_sender(packet)
    if packet.marks & (FIRST_FRAGMENT | LATER_FRAGMENT):
        join_fragments(packet, &ends, datagrams)
    return ends


cdef inline void join_fragments(const Packet* packet, Endpoints* ends, Datagram* datagrams) noexcept nogil:
    # The protocol is not in the key: behind an IPv6 fragment header, only the first fragment shows the final one.
    cdef Key key = in_tenant(Key(packet.src, packet.dst, packet.fragment_id), packet.tenant)
    cdef Datagram* datagram = &datagrams[public_hash(&key) % FRAGMENT_SLOTS]
    if packet.marks & FIRST_FRAGMENT:
        datagram[0] = Datagram(key, ends.src_port, ends.dst_port)
    elif same_key(&datagram.key, &key):
        ends.src_port, ends.dst_port = datagram.src_port, datagram.dst_port


cdef inline Endpoints quoted_sender(const Packet* error) noexcept nogil:
    cdef Endpoints ends = Endpoints(
        error.dst, error.quoted_dst, 0, error.src_port, error.dst_port, error.quoted_proto, KIND_IP, False, error.tenant
    )
    if is_icmp(ends.proto):
        set_icmp_ports(&ends, error.quoted_icmp_type)
    return ends


cdef inline Endpoints arp_asker(const Packet* reply) noexcept nogil:
    return Endpoints(reply.dst, reply.src, reply.target_mac, 0, 0, reply.proto, KIND_ARP, False, reply.tenant)


cdef inline bint flow_key(const Endpoints* ends, Key* key) noexcept nogil:
    # Both directions of an IP flow give one key. Returns whether the sender is its second endpoint.
    cdef uint64_t mac
    if ends.kind == KIND_ARP:
        # A neighbour advertisement does not say which MAC asked, so that is no part of a solicitation's key.
        mac = ends.mac if ends.reply_only or not ends.proto else 0
        key[0] = in_tenant(Key(ends.src, ends.dst, mac << 16 | ends.reply_only << 8 | KIND_ARP), ends.tenant)
        return False
    cdef bint second = ends.src.low > ends.dst.low
    if ends.src.low == ends.dst.low:
        second = ends.src.high > ends.dst.high if ends.src.high != ends.dst.high else ends.src_port > ends.dst_port
    # Swapped by a mask, since a branch on the direction would be mispredicted for half of the packets.
    cdef uint64_t swaps = -<uint64_t>second
    cdef uint64_t high = (ends.src.high ^ ends.dst.high) & swaps, low = (ends.src.low ^ ends.dst.low) & swaps
    cdef uint64_t port = (ends.src_port ^ ends.dst_port) & swaps
    key.first = Address(ends.src.high ^ high, ends.src.low ^ low)
    key.second = Address(ends.dst.high ^ high, ends.dst.low ^ low)
    key.detail = (ends.src_port ^ port) << 16 | (ends.dst_port ^ port) << 32 | ends.proto << 8 | KIND_IP
    key[0] = in_tenant(key[0], ends.tenant)
    return second


cdef inline void look_for_flow(const Table* table, Endpoints sender, FlowLookup* flow) noexcept nogil:
    flow.second = flow_key(&sender, &flow.lookup.key)
    begin_lookup(table, &flow.lookup)

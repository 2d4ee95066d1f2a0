# Copies a frame's headers, and nothing else. The decoder says where they end, so this knows no link type or tunnel.

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from roadwatch.capture.frames cimport Origin
from roadwatch.capture.links cimport LINK_ETHERNET
from roadwatch.capture.view cimport View, after, be48, u8
from roadwatch.decode.frame cimport Layers, view_of_part
from roadwatch.decode.network cimport read_ipv4, read_ipv6
from roadwatch.decode.packet cimport (
    ICMP, ICMPV6, KIND_ARP, KIND_IP, KIND_V2X, NEIGHBOUR_ADVERT, NEIGHBOUR_SOLICIT, ROUTER_ADVERT, TCP, TO_GROUP, UDP,
    Packet,
)
from roadwatch.decode.transport cimport SCTP
from roadwatch.evidence.record cimport MAX_HEADERS, UNROUTED, FullRecord, is_own_error


cdef enum:  # bytes
    MAC = 6
    TAG = 4
    ARP_HEADER = 28
    ICMP_HEADER = 8
    QUOTED_TRANSPORT = 8
    ROUTER_ADVERT_HEADER = 16
    NEIGHBOUR_HEADER = 24
    MAC_OPTION = 8


cdef inline void copy_headers(FullRecord* full, View frame, const Packet* packet, const Origin* origin) noexcept nogil:
    cdef Layers layers = Layers(view_of_part(frame, packet.network), view_of_part(frame, packet.transport))
    cdef uint32_t quoted_at
    cdef uint8_t* out = full.headers
    cdef uint32_t size = min(end_of_headers(frame, packet, &layers), <uint32_t>MAX_HEADERS - TAG)
    memcpy(out, frame.start, size)
    if packet.kind == KIND_V2X:
        full.record.mac_at = blank_mac(out, size, packet.src_mac)
    elif packet.kind == KIND_IP:
        if u8(layers.network, 8 if u8(layers.network, 0) >> 4 == 4 else 7) in (64, 128, 255):
            full.record.flags |= UNROUTED
        if packet.payload and packet.header_length:
            blank_checksum(out, size, offset_in(frame, layers.transport), packet.proto)
        if is_own_error(packet):
            quoted_at = offset_in(frame, quoted_transport(layers.transport, packet))
            blank_checksum(out, size, quoted_at, packet.quoted_proto)
    if origin != NULL and origin.tag_type and full.record.link == LINK_ETHERNET and size > 2 * MAC:
        put_tag_back(full, size, origin)
        size += TAG
    full.record.captured = size


cdef inline uint32_t end_of_headers(View frame, const Packet* packet, const Layers* layers) noexcept nogil:
    if packet.kind == KIND_ARP:
        return end_of(frame, layers.network, ARP_HEADER)
    if packet.kind == KIND_V2X:
        # GeoNetworking's own header has a position, perhaps a forwarded one. A unicast frame names another station.
        return offset_in(frame, layers.network) if packet.marks & TO_GROUP else 0
    if packet.kind != KIND_IP:
        return 0
    if is_own_error(packet):
        return end_of(
            frame,
            quoted_transport(layers.transport, packet),
            QUOTED_TRANSPORT if packet.quoted_proto in (TCP, UDP, SCTP, ICMP, ICMPV6) else 0,
        )
    cdef uint32_t size = packet.header_length
    if packet.proto == ICMPV6 and packet.icmp_type == ROUTER_ADVERT:
        size = ROUTER_ADVERT_HEADER
    elif packet.proto == ICMPV6 and packet.icmp_type in (NEIGHBOUR_SOLICIT, NEIGHBOUR_ADVERT):
        size = NEIGHBOUR_HEADER + (MAC_OPTION if packet.claimed_mac else 0)
    return end_of(frame, layers.transport, size)


cdef inline View quoted_transport(View error, const Packet* packet) noexcept nogil:
    cdef Packet quoted
    cdef View view = after(error, ICMP_HEADER)
    quoted.marks = 0
    if packet.proto == ICMPV6:
        read_ipv6(&view, &quoted)
    else:
        read_ipv4(&view, &quoted)
    return view


cdef inline uint32_t offset_in(View frame, View part) noexcept nogil:
    return part.start - frame.start


cdef inline uint32_t end_of(View frame, View part, uint32_t size) noexcept nogil:
    """A part ends where its packet does, so padding and trailers are never within it."""
    return offset_in(frame, part) + min(size, part.captured)


cdef inline void blank_checksum(uint8_t* out, uint32_t size, uint32_t header, uint8_t proto) noexcept nogil:
    """It gives a short payload away, such as one letter of a password in Telnet. 0 would be illegal in IPv6."""
    cdef uint32_t at, start = header + (16 if proto == TCP else 6 if proto == UDP else 8 if proto == SCTP else 2)
    for at in range(start, min(size, start + (4 if proto == SCTP else 2))):
        out[at] = 0xFF


cdef inline uint32_t blank_mac(uint8_t* out, uint32_t size, uint64_t mac) noexcept nogil:
    """Returns where it first was, or 0."""
    cdef uint32_t at = size, first = 0
    while at:
        at -= 1
        if mac and be48(View(out, size, size), at) == mac:
            memset(out + at, 0, MAC)
            first = at
    return first


cdef inline void put_tag_back(FullRecord* full, uint32_t size, const Origin* origin) noexcept nogil:
    cdef uint8_t* tag = &full.headers[2 * MAC]
    cdef int at
    for at in range(size - 2 * MAC - 1, -1, -1):
        tag[at + TAG] = tag[at]
    tag[0], tag[1], tag[2], tag[3] = origin.tag_type >> 8, origin.tag_type & 0xFF, origin.tag >> 8, origin.tag & 0xFF
    full.record.length += TAG
    if full.record.mac_at >= 2 * MAC:
        full.record.mac_at += TAG

# What the decoder keeps of a frame. Nothing after it sees packet bytes.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t


cdef enum:  # Packet.kind
    KIND_NONE = 0  # counted by the decoder; only its time is of use
    KIND_IP = 1
    KIND_ARP = 2
    KIND_V2X = 3

cdef enum:  # Packet.message_type is one of these two, or one of the others plus a number
    UNREAD_WSMP = 1
    UNREAD_GEONET = 2
    BY_PSID = 0x20000000
    BY_WSMP_PORT = 0x40000000
    BY_BTP_PORT = 0x60000000
    BY_GEONET_HEADER = 0x00000010

cdef enum:  # bits of Packet.marks
    TO_GROUP = 1        # sent to a link-layer or IP broadcast or multicast address
    FIRST_FRAGMENT = 2
    LATER_FRAGMENT = 4  # has no transport header, so no ports
    QUOTES = 8          # an ICMP error about a packet that `dst` sent; the quoted_ fields are set
    ARP_REPLY = 16
    FLAGS_UNSEEN = 32   # cut before ICMP's type or TCP's flags; TCP's payload then assumes a 20-byte header

cdef enum:  # Packet.link_sequence is a 16-bit number and these
    NUMBERED = 0x10000
    MAY_REPEAT = 0x20000  # the link may have sent this number before
    PATH_SHIFT = 18       # the bits from here say which of the link's paths it took

cdef enum:
    ICMP = 1
    TCP = 6
    UDP = 17
    ICMPV6 = 58

cdef enum:  # ICMPv6 types
    ROUTER_ADVERT = 134
    NEIGHBOUR_SOLICIT = 135
    NEIGHBOUR_ADVERT = 136

cdef enum:
    FIN = 0x01
    SYN = 0x02
    RST = 0x04
    PSH = 0x08
    ACK = 0x10
    URG = 0x20


cdef struct Address:  # an IPv6 address as two numbers; IPv4 is mapped into ::ffff:0:0/96
    uint64_t high
    uint64_t low


cdef enum:  # Tunnel.kind; packet.py names them
    NO_TUNNEL = 0
    TUNNEL_IP_IN_IP = 1
    TUNNEL_GRE = 2
    TUNNEL_ERSPAN = 3
    TUNNEL_VXLAN = 4
    TUNNEL_GENEVE = 5
    TUNNEL_GTP = 6
    TUNNEL_TZSP = 7


cdef struct Tunnel:  # the outermost one around a packet, since only its ends were on the wire
    Address src
    Address dst
    uint32_t id    # a VNI, a TEID, a GRE key or an ERSPAN session
    uint8_t kind
    uint8_t depth  # how many tunnels there were in all


cdef struct Part:  # where a layer's captured bytes are in the frame; neither number goes above 65,535
    uint16_t start
    uint16_t size


cdef struct Packet:  # a field that does not apply is 0
    int64_t time           # microseconds since the epoch
    Address src            # ARP: the sender's protocol address
    Address dst            # ARP: the target's protocol address
    Address quoted_dst     # neighbour discovery: the address asked for or advertised
    Tunnel tunnel
    uint64_t tenant        # a number for the network that a tunnel carries; equal addresses in two are two hosts
    uint64_t src_mac       # the link-layer sender as a 48-bit number; ARP: claimed_mac where the link names none
    uint64_t claimed_mac   # ARP and neighbour discovery: the sender's hardware address
    uint64_t target_mac    # ARP: the target's hardware address
    uint32_t link_sequence # of 802.11, HSR or 802.1CB
    uint32_t payload       # bytes after the transport header, worked out from lengths in headers
    uint32_t fragment_id
    uint32_t message_type  # V2X; its payload is all that follows the link header
    uint16_t src_port      # TCP, UDP and SCTP; with QUOTES, those of the quoted packet
    uint16_t dst_port
    uint16_t window        # TCP, unscaled; a router advertisement's lifetime
    uint8_t kind
    uint8_t marks
    uint8_t proto          # after any extension headers
    uint8_t header_length  # of the transport header
    uint8_t tcp_flags
    uint8_t icmp_type
    uint8_t icmp_code
    uint8_t quoted_proto
    uint8_t quoted_icmp_type
    uint8_t advert_flags   # of a router or neighbour advertisement
    Part network           # of the innermost packet
    Part transport

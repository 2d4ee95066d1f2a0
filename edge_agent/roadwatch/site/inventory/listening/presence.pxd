# What is kept of each MAC and each conversation, and how a packet changes it.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from roadwatch.decode.packet cimport (
    ACK, FLAGS_UNSEEN, ICMP, ICMPV6, KIND_ARP, LATER_FRAGMENT, ROUTER_ADVERT, RST, SYN, TCP, TO_GROUP, UDP, Address,
    Packet,
)
from roadwatch.meter.clock cimport SECOND
from roadwatch.meter.flows.identify cimport is_unspecified
from roadwatch.meter.flows.ports cimport is_dhcp, looks_like_reply


cdef enum:  # what a device does; notices.py has the same
    SERVES_DHCP = 1
    ADVERTISES = 2
    FORWARDS = 4

cdef enum:
    CLIENT = 0
    SERVER = 1
    EITHER = 2
    NEITHER = 3  # the packet is no part of a conversation

cdef enum:
    MINUTE = 60 * SECOND
    IGMP = 2
    FIRST_EPHEMERAL = 32768


cdef struct Sender:
    int64_t last
    int64_t due  # its next notice
    int64_t spoke  # its last packet that was no TCP server's answer
    int64_t longest_gap  # between two of those
    int64_t longest_lapse  # the same, less any silence of the whole link
    Address claimed  # by ARP
    Address source  # of its last IP packet
    uint32_t networks[2][2]  # by IP version: that of its last packet, and the one before
    uint8_t acts  # since its last notice
    uint8_t told  # the acts that need no notice of their own

cdef struct Conversation:
    int64_t last
    int64_t due
    uint64_t macs[2]  # by side
    uint32_t active_minutes
    uint16_t client_port
    uint8_t minutes  # that had a packet, as bits; the latest is the lowest
    uint8_t takers  # the sides that took part, as bits. To refuse, or only to ask, is not to take part.
    uint8_t has_data
    uint8_t is_answered
    uint8_t is_guessed  # it may be the client that serves


cdef inline bint is_ipv4(Address address) noexcept nogil:
    return address.high == 0 and address.low >> 32 == 0xFFFF


cdef inline uint32_t network_of(Address address) noexcept nogil:
    """A number for its /24 or /48. It is 0 for the kinds of address that a host may have beside its main one."""
    if is_ipv4(address):
        return 0 if <uint32_t>address.low >> 16 == 0xA9FE else <uint32_t>address.low >> 8
    return <uint32_t>(address.high >> 16 ^ address.high >> 32) if address.high >> 61 == 1 else 0


cdef inline uint8_t acts_of(Sender* sender, const Packet* packet) noexcept nogil:
    """A router sends from one network and another by turns."""
    cdef uint8_t acts = 0
    cdef uint32_t network = network_of(packet.src)
    cdef uint32_t* networks = sender.networks[is_ipv4(packet.src)]
    if network and network != networks[0]:
        acts = FORWARDS if network == networks[1] else 0
        networks[1], networks[0] = networks[0], network
    if packet.proto == UDP and packet.src_port in (67, 547):
        acts |= SERVES_DHCP * (packet.dst_port == (68 if packet.src_port == 67 else 546))
    elif packet.proto == ICMPV6 and packet.icmp_type == ROUTER_ADVERT:
        acts |= ADVERTISES
    return acts


cdef inline int side_of(const Packet* packet) noexcept nogil:
    """Whose packet it is, as far as it shows that by itself. Upkeep of the link, such as DHCP, is no conversation."""
    if packet.kind == KIND_ARP or packet.marks & (TO_GROUP | LATER_FRAGMENT) or is_unspecified(packet.src):
        return NEITHER
    if packet.proto == TCP:
        return EITHER if not packet.tcp_flags & SYN else SERVER if packet.tcp_flags & ACK else CLIENT
    if packet.proto == UDP:
        return NEITHER if is_dhcp(packet.src_port) and is_dhcp(packet.dst_port) else EITHER
    if packet.marks & FLAGS_UNSEEN or packet.proto == IGMP:
        return NEITHER
    if packet.proto == ICMP:
        return CLIENT if packet.icmp_type == 8 else SERVER if packet.icmp_type == 0 else NEITHER
    if packet.proto == ICMPV6:
        return CLIENT if packet.icmp_type == 128 else SERVER if packet.icmp_type == 129 else NEITHER
    return EITHER


cdef inline int likely_side(const Packet* packet) noexcept nogil:
    """Of the first packet that is seen of a conversation."""
    if looks_like_reply(packet.src_port, packet.dst_port, packet.proto == UDP):
        return SERVER
    return SERVER if packet.proto == TCP and packet.src_port < FIRST_EPHEMERAL <= packet.dst_port else CLIENT


cdef inline void take_part(Conversation* conversation, int side, const Packet* packet, int64_t now) noexcept nogil:
    cdef int64_t passed = now // MINUTE - conversation.last // MINUTE
    if passed:
        conversation.minutes = conversation.minutes << min(passed, 8) | 1
        conversation.active_minutes += 1
    conversation.last = now
    if packet.proto != TCP or not packet.tcp_flags & (SYN | RST):
        conversation.takers |= 1 << side
        conversation.has_data |= packet.payload != 0

# What is kept of a packet: enough to tell whose it is and to count it. Its headers follow it in memory.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from roadwatch.decode.packet cimport KIND_IP, KIND_V2X, LATER_FRAGMENT, QUOTES, TCP, UDP, Address, Packet
from roadwatch.meter.flows.identify cimport is_unspecified
from roadwatch.meter.table cimport Key, public_hash, same_address


cdef enum:
    MAX_HEADERS = 256  # bytes

cdef enum:  # bits of Record.flags
    IS_ERROR = 1           # an ICMP error from the host that was sent to. Its ports are those of a reply.
    NO_PORTS = 2           # a later fragment
    HAS_DATA = 4
    NEW_PAIR = 8           # the first packet of its sender to this host, or of its station
    POOLED_AT_SOURCE = 16  # it also stands for its sender's packets to other hosts
    POOLED_AT_TARGET = 32  # or for other hosts' packets to its target
    UNROUTED = 64          # its hop limit is still one that systems start with


cdef struct Skipped:  # packets that were left out of the history
    uint64_t bytes
    uint32_t packets
    uint32_t new_pairs


cdef struct Record:
    int64_t time     # in packet time
    int64_t now      # monotonic
    Address src      # neighbour discovery is put in ARP's terms
    Address dst
    uint64_t tenant
    uint64_t mac     # of a V2X station, only a digest
    Skipped skipped  # since the last record of its kind
    uint32_t length  # on the wire
    uint32_t interface
    uint16_t link
    uint16_t captured  # bytes of headers
    uint16_t pair_age  # seconds for which its sender has been talking to this host
    uint16_t src_port
    uint16_t dst_port
    uint8_t kind
    uint8_t proto
    uint8_t quoted_proto
    uint8_t tcp_flags
    uint8_t flags
    uint8_t mac_at   # V2X: where in the headers the station's address was, or 0 if nowhere


cdef struct FullRecord:
    Record record
    uint8_t headers[MAX_HEADERS]


cdef inline uint64_t digest_of(Address first, Address second, uint64_t detail) noexcept nogil:
    cdef Key key = Key(first, second, detail)
    return public_hash(&key)


cdef inline uint64_t host_digest(Address host) noexcept nogil:
    return digest_of(host, Address(0, 0), 0)


cdef inline uint64_t station_digest(uint64_t mac) noexcept nogil:
    """Too short to give the address back, so that the history holds none."""
    return host_digest(Address(0, mac)) >> 32 | 1


cdef inline Address sender_of(const Record* record) noexcept nogil:
    """Stations, and hosts that have no address yet, are told apart by their MACs."""
    return Address(0, record.mac) if is_unspecified(record.src) else record.src


cdef inline void describe(Record* record, const Packet* packet, int64_t now) noexcept nogil:
    memset(record, 0, sizeof(Record))
    record.time, record.now, record.tenant = packet.time, now, packet.tenant
    record.src, record.dst, record.src_port, record.dst_port = packet.src, packet.dst, packet.src_port, packet.dst_port
    record.mac = station_digest(packet.src_mac) if packet.kind == KIND_V2X else packet.src_mac
    record.kind, record.proto, record.tcp_flags = packet.kind, packet.proto, packet.tcp_flags
    record.flags = HAS_DATA * (packet.payload != 0) | NO_PORTS * (packet.marks & LATER_FRAGMENT != 0)
    if is_own_error(packet):
        record.flags |= IS_ERROR
        record.quoted_proto, record.src_port, record.dst_port = packet.quoted_proto, packet.dst_port, packet.src_port
    elif packet.marks & QUOTES:
        record.src_port = record.dst_port = 0


cdef inline bint is_own_error(const Packet* packet) noexcept nogil:
    """A router's error quotes a packet to a third host."""
    return packet.marks & QUOTES and same_address(packet.quoted_dst, packet.src)


cdef inline bint has_ports(const Record* record) noexcept nogil:
    return record.kind == KIND_IP and record.proto in (TCP, UDP) and not record.flags & NO_PORTS


cdef inline uint32_t size_of(const Record* record) noexcept nogil:
    return sizeof(Record) + (record.captured + 7 & ~7)


cdef inline const uint8_t* headers_of(const Record* record) noexcept nogil:
    return <const uint8_t*>(record + 1)

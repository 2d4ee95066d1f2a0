# Whether a record is of an incident's traffic. parties.py says what that is.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint64_t

from roadwatch.decode.packet cimport KIND_ARP, KIND_IP, KIND_V2X, Address
from roadwatch.evidence.record cimport IS_ERROR, NEW_PAIR, NO_PORTS, Record
from roadwatch.meter.flows.identify cimport is_unspecified
from roadwatch.meter.table cimport same_address


cdef enum:
    MAX_HOSTS = 34  # on one side
    LINK_LOCAL = 0x3FA  # the first ten bits of such an address

cdef enum:  # what `match` returns, as bits
    FORWARD = 1  # from an attacker to a victim
    REPLY = 2
    UNNAMED = 4  # one end is only taken to be of a crowd


cdef struct Side:
    Address hosts[MAX_HOSTS]
    int count
    Address network  # with a mask of 0 if there is none
    Address mask
    bint is_crowd

cdef struct Match:
    Side sources
    Side targets
    uint64_t tenant
    uint64_t mac  # if not 0, the attacker is known by it, and `targets` is not used
    uint8_t protocols[256]
    bint arp, radio
    uint16_t src_port, dst_port  # 0 for any
    int64_t onset


cdef inline int match(const Match* parties, const Record* record) noexcept nogil:
    if record.tenant != parties.tenant or not has_protocol(parties, record):
        return 0
    if record.kind == KIND_V2X:
        return FORWARD * (record.mac == parties.mac) if parties.mac else (FORWARD | UNNAMED) * is_newcomer(record)
    cdef int forward = 0, reply = 0
    if is_of_service(parties, record, record.src_port, record.dst_port):
        forward = FORWARD * is_from_mac(parties, record) if parties.mac else between(parties, record.src, record.dst)
    if forward == FORWARD or parties.mac:
        return forward
    if is_of_service(parties, record, record.dst_port, record.src_port):
        reply = between(parties, record.dst, record.src)
    if reply == FORWARD or reply and not forward:
        return reply ^ FORWARD | REPLY
    return forward


cdef inline bint is_from_mac(const Match* parties, const Record* record) noexcept nogil:
    """A router's MAC also sends other hosts' packets."""
    if record.mac != parties.mac:
        return False
    if record.kind == KIND_ARP or is_unspecified(record.src) or record.src.high >> 54 == LINK_LOCAL:
        return True
    return not (parties.sources.count or parties.sources.mask.high) or holds(&parties.sources, record.src)


cdef inline bint is_newcomer(const Record* record) noexcept nogil:
    return record.flags & NEW_PAIR != 0


cdef inline bint has_protocol(const Match* parties, const Record* record) noexcept nogil:
    if record.kind != KIND_IP:
        return parties.arp if record.kind == KIND_ARP else parties.radio
    return parties.protocols[record.proto] or record.flags & IS_ERROR and parties.protocols[record.quoted_proto]


cdef inline bint is_of_service(const Match* parties, const Record* record, uint16_t source, uint16_t target) noexcept nogil:
    return record.flags & NO_PORTS or parties.src_port in (0, source) and parties.dst_port in (0, target)


cdef inline int between(const Match* parties, Address source, Address target) noexcept nogil:
    cdef bint is_source = holds(&parties.sources, source)
    cdef bint is_target = holds(&parties.targets, target)
    if is_source and is_target:
        return FORWARD
    return (FORWARD | UNNAMED) * (is_source and parties.targets.is_crowd or is_target and parties.sources.is_crowd)


cdef inline bint holds(const Side* side, Address host) noexcept nogil:
    cdef int index
    for index in range(side.count):
        if same_address(side.hosts[index], host):
            return True
    cdef Address network = Address(host.high & side.mask.high, host.low & side.mask.low)
    return side.mask.high != 0 and same_address(network, side.network)

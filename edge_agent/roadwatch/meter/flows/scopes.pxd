# What has sliding windows around a flow, and what they count. Each scope gets its table of contexts and every trait
# and volume counter from being named here.

from libc.stdint cimport uint64_t

from roadwatch.decode.packet cimport TCP, UDP, Address
from roadwatch.meter.flows.identify cimport Endpoints
from roadwatch.meter.table cimport Key, in_tenant


cpdef enum Counter:  # a scope keeps only those that some feature reads
    # Traits: each holds at most once for a flow, and is bit `1 << counter` of Flow.traits.
    FLOWS
    ODD        # opened by flags or an ICMP request that ordinary stacks do not send
    STRAY      # opened by an empty TCP segment that is no SYN
    ANSWERED
    REFUSED    # by a reset or an ICMP error, before any answer
    COMPLETED  # the TCP opener went on past its SYN
    TALKED     # the opener sent payload
    ABORTED    # the opener sent a reset
    BRIEF      # a TCP session that exchanged a little data and closed
    ALIKE      # brief, and of much the same size as the one before it on this service
    NET_ALIKE  # brief, and of much the same size as the one before it from the source's network
    REPLIED    # the target sent payload
    DELAYED    # a short answer over TCP came seconds late, as a server's refusal of a password does
    SERVER_CLOSED  # the target sent the first FIN or reset of a connection
    # Changes from the context's previous flow.
    RESTYLED   # in the opening segment's window, flags or header length
    RESIZED    # in the size of the opener's first message
    PERIODIC   # it came as long after the previous flow as that did after its own
    # Volume.
    PACKETS
    PACKETS_BACK
    BYTES
    BYTES_BACK
    MESSAGES   # the opener's packets with payload
    NEW_MACS   # of a target: DHCP requests from a MAC that had sent none
    # Distinct things. A live one answered or, over TCP, carried data.
    HOSTS
    LIVE_HOSTS
    NEAR_HOSTS  # in the same /16 as the host before it
    HEARD_HOSTS  # live, or heard sending anything
    NEXT_HOSTS   # within two addresses of the host before it
    ADJACENT_HOSTS  # beside an address that the source has tried
    SAME_PORT_HOSTS  # first tried on the port that the host before it was
    SERVICES
    LIVE_SERVICES
    SYSTEM_SERVICES  # on ports below 1024
    HELD       # not windowed: TCP connections open now

cpdef enum Scope:
    TARGET
    TARGET_NET   # the target's /24 or /64
    SOURCE       # an overflow flow has only the scopes before this
    PAIR
    SERVICE
    NET_PAIR     # the source's /24 or /64, and the target
    NET_SERVICE
    SCOPES  # how many there are


cdef inline Key scope_key(const Endpoints* ends, int scope) noexcept nogil:
    return in_tenant(plain_scope_key(ends, scope), ends.tenant)


cdef inline Key plain_scope_key(const Endpoints* ends, int scope) noexcept nogil:
    """Flows with one key share a context. ARP and bare replies are kept apart from what a host starts."""
    cdef Address anyone = Address(0, 0)
    cdef uint64_t detail = ends.kind | ends.reply_only << 8
    if scope == Scope.SOURCE:
        return Key(ends.src, anyone, detail | protocol_group(ends) << 16)
    if scope == Scope.TARGET:
        return Key(anyone, ends.dst, detail | protocol_group(ends) << 16)
    if scope == Scope.TARGET_NET:
        return Key(anyone, network_of(ends.dst), detail | protocol_group(ends) << 16)
    cdef Address source = network_of(ends.src) if scope in (Scope.NET_PAIR, Scope.NET_SERVICE) else ends.src
    if scope in (Scope.PAIR, Scope.NET_PAIR):
        return Key(source, ends.dst, detail)
    return Key(source, ends.dst, detail | ends.proto << 16 | <uint64_t>ends.dst_port << 24)


cdef inline Address network_of(Address address) noexcept nogil:
    return Address(address.high, 0 if address.high else address.low >> 8 << 8)


cdef inline int protocol_group(const Endpoints* ends) noexcept nogil:
    return 0 if ends.proto == TCP else 1 if ends.proto == UDP else 2

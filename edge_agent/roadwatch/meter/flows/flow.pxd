# The record of one flow. The meter owns it; the windows keep `tallies`, `generations` and the `counted_` fields.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from roadwatch.decode.packet cimport Tunnel
from roadwatch.meter.flows.identify cimport Endpoints, Flag
from roadwatch.meter.flows.scopes cimport SCOPES, Counter
from roadwatch.meter.windows.tally cimport Tally


cdef enum:  # bits of Flow.advert
    AS_ROUTER = 1
    HIGH_PREFERENCE = 2
    NO_LIFETIME = 4
    OVERRIDES = 8

cdef enum:
    OUT = 0
    BACK = 1

cdef enum:
    BUSY_BYTES = 272  # at the start of a Flow, which each of its packets uses


cdef struct Side:
    uint64_t packets
    uint64_t bytes
    uint64_t messages
    uint64_t counted_bytes  # as far as the windows know
    uint32_t counted_packets  # these three wrap round, and are only ever subtracted
    uint32_t counted_messages
    uint32_t packets_at_row
    uint32_t smallest  # message
    uint32_t largest
    uint32_t latest
    uint32_t size_changes  # from one message to the next
    uint8_t tcp_flags  # all that were seen

cdef struct Flow:
    int64_t last
    int64_t next_row_time
    uint64_t next_row_packets
    int64_t longest_gap
    int64_t first_stamp  # the earliest, in packet time
    uint64_t mac  # that sent the opener's latest packet
    uint32_t mac_changes
    uint32_t echoes  # answers of the same size as the message before them
    uint32_t traits
    uint32_t turns  # changes of the side that sends payload
    uint32_t syns
    uint32_t fragments
    uint8_t speaker
    uint8_t advert  # bits that say what the latest neighbour or router advertisement was
    Flag server_first  # to send payload
    Flag opener_is_second  # in the key
    Flag closed
    Flag held
    Flag succeeded  # it was answered or, over TCP, carried data
    Flag overflow  # one of too many new sources at its target: it has that context only, and no rows
    Flag to_group
    Flag has_row
    Side sides[2]
    Endpoints ends
    int64_t start
    int64_t row_time
    uint32_t style
    uint32_t first_message
    Tally* tallies[<int>SCOPES]  # of its contexts, while their generations are these:
    uint32_t generations[<int>SCOPES]
    Tunnel tunnel  # of the opener's latest packet, so that whoever adds to a flow is the one who is named


cdef inline bint has(const Flow* flow, Counter trait) noexcept nogil:
    return flow.traits >> trait & 1


cdef inline uint64_t packets_of(const Flow* flow) noexcept nogil:
    return flow.sides[OUT].packets + flow.sides[BACK].packets


cdef inline uint32_t new_packets(const Side* side) noexcept nogil:
    """Since the flow's last row."""
    return <uint32_t>side.packets - side.packets_at_row


cdef inline uint32_t uncounted_packets(const Side* side) noexcept nogil:
    return <uint32_t>side.packets - side.counted_packets

# One frame through all the layers. `outcomes` counts what its link layer carries.

from libc.stdint cimport UINT16_MAX, uint32_t, uint64_t

from roadwatch.capture.frames cimport Frame
from roadwatch.capture.view cimport View, after, with_length
from roadwatch.decode.link cimport read_link
from roadwatch.decode.network cimport read_arp, read_ipv4, read_ipv6
from roadwatch.decode.outcome cimport Outcome
from roadwatch.decode.packet cimport Packet, Part
from roadwatch.decode.transport cimport read_transport
from roadwatch.decode.v2x cimport read_v2x


cdef struct Layers:  # of the packet that a record describes
    View network
    View transport  # what an IP packet carries


cdef inline Outcome decode_frame(
    uint64_t* outcomes, View view, uint32_t link, Packet* packet, Layers* layers
) noexcept nogil:
    cdef Outcome carried = read_link(&view, packet, link)
    if carried >= Outcome.CARRIES_IPV4:
        outcomes[<int>carried] += 1
    return read_network(view, carried, packet, layers)


cdef inline Outcome read_network(View view, Outcome carried, Packet* packet, Layers* layers) noexcept nogil:
    """All that follows the link layer, which gave `carried`."""
    cdef Outcome outcome
    layers.network = layers.transport = view
    if carried == Outcome.CARRIES_IPV4:
        outcome = read_ipv4(&view, packet)
    elif carried == Outcome.CARRIES_IPV6:
        outcome = read_ipv6(&view, packet)
    elif carried == Outcome.CARRIES_ARP:
        return read_arp(view, packet)
    elif carried in (Outcome.CARRIES_WSMP, Outcome.CARRIES_GEONET):
        return read_v2x(view, packet, carried)
    else:
        return carried
    layers.transport = view
    if outcome == Outcome.PARTIAL:
        packet.payload = view.length
    return read_transport(view, packet) if outcome == Outcome.DECODED else outcome


cdef inline View frame_view(View data, const Frame* frame) noexcept nogil:
    cdef View captured = with_length(after(data, frame.offset), frame.captured)
    return with_length(captured, max(frame.length, frame.captured))


cdef inline Part part_of(View frame, View layer) noexcept nogil:
    return Part(min(<size_t>(layer.start - frame.start), <size_t>UINT16_MAX), min(layer.captured, <uint32_t>UINT16_MAX))


cdef inline View view_of_part(View frame, Part part) noexcept nogil:
    return with_length(after(frame, part.start), part.size)

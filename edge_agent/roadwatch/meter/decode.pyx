"""The meter's input: decodes a batch of frames, opens tunnels, leaves out copies, and counts what became of each."""

cimport cython
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from roadwatch.capture.frames cimport Frame
from roadwatch.capture.view cimport View, view_of
from roadwatch.decode.faults cimport diagnose
from roadwatch.decode.frame cimport Layers, decode_frame, frame_view, part_of
from roadwatch.decode.link cimport cooked_place
from roadwatch.decode.outcome cimport OUTCOME_COUNT, Outcome, is_usable
from roadwatch.decode.packet cimport Packet
from roadwatch.decode.tunnels cimport may_be_tunnel
from roadwatch.meter.intake.duplicates cimport RecentPackets, is_duplicate
from roadwatch.meter.intake.tunnel_guard cimport TunnelGuard
from roadwatch.meter.intake.unwrap cimport unwrap

import numpy as np

from roadwatch.decode.packet import PACKET

assert PACKET.itemsize == sizeof(Packet)

cdef extern from *:
    # Has every layer inlined into the function, which keeps the view in registers.
    ctypedef void flattened_void "__attribute__((flatten)) void"
    ctypedef void separate_void "__attribute__((noinline)) void"

cdef dict INVALID = {
    "invalid_truncated": Outcome.INVALID_TRUNCATED,
    "invalid_link_header": Outcome.INVALID_LINK_HEADER,
    "invalid_checksum": Outcome.INVALID_CHECKSUM,
    "invalid_ip_header": Outcome.INVALID_IP_HEADER,
    "invalid_transport_header": Outcome.INVALID_TRANSPORT_HEADER,
    "invalid_nesting": Outcome.INVALID_NESTING,
    "invalid_bare_ip": Outcome.INVALID_BARE_IP,
}
cdef dict CUT = {"partial_no_ports": Outcome.PARTIAL_NO_PORTS, "partial_no_flags": Outcome.PARTIAL_NO_FLAGS}
cdef dict SKIPPED = {
    "skipped_link_type": Outcome.SKIPPED_LINK_TYPE,
    "skipped_not_ip": Outcome.SKIPPED_NOT_IP,
    "skipped_other_arp": Outcome.SKIPPED_OTHER_ARP,
    "skipped_macsec_encrypted": Outcome.SKIPPED_MACSEC_ENCRYPTED,
    "skipped_wifi_no_data": Outcome.SKIPPED_WIFI_NO_DATA,
    "skipped_wifi_encrypted": Outcome.SKIPPED_WIFI_ENCRYPTED,
    "skipped_wifi_fragment": Outcome.SKIPPED_WIFI_FRAGMENT,
}


cdef struct Totals:
    uint64_t frame_count
    uint64_t wire_bytes
    uint64_t duplicates
    uint64_t unwrapped
    uint64_t cut_in_tunnel
    uint64_t[<int>OUTCOME_COUNT] outcomes


@cython.final
cdef class Decoder:
    cdef object packets
    cdef uint8_t[::1] memory  # the memory of `packets`
    cdef Totals totals
    cdef TunnelGuard guard
    cdef RecentPackets recent

    def __cinit__(self):
        self.guard = TunnelGuard()
        self.reserve(0)

    def count_repeats(self, bint counted):
        """CICFlowMeter counts every copy that a link shows, so its dialects must too."""
        self.recent.by_place_only = counted

    def decode(self, frames):
        """One record for each frame, valid until the next call. That of a copy, or of nothing, has only a time."""
        cdef const uint8_t[::1] data = frames.data
        cdef const Frame[::1] records = frames.records
        cdef const uint32_t[::1] places = frames.places
        cdef View whole = view_of(&data[0] if data.shape[0] else NULL, data.shape[0])
        cdef Py_ssize_t count = records.shape[0]
        if count > len(self.packets):
            self.reserve(2 * count)
        if not count:
            return self.packets[:0]
        cdef const uint32_t* first_place = NULL
        if places is not None:
            if places.shape[0] != count:
                raise ValueError("expected a place for each frame")
            first_place = &places[0]
        decode_all(self, whole, &records[0], first_place, <Packet*>&self.memory[0], count)
        return self.packets[:count]

    def counters(self):
        """Totals so far: pkts = decoded + invalid + skipped, and the last two are the sums of their reasons."""
        cdef const uint64_t* outcomes = self.totals.outcomes
        invalid = {name: outcomes[<int>outcome] for name, outcome in INVALID.items()}
        skipped = {name: outcomes[<int>outcome] for name, outcome in SKIPPED.items()}
        cut = {name: outcomes[<int>outcome] for name, outcome in CUT.items()}
        partial = outcomes[<int>Outcome.PARTIAL] + sum(cut.values())
        return {
            "pkts": self.totals.frame_count,
            "bytes": self.totals.wire_bytes,
            "ipv4": outcomes[<int>Outcome.CARRIES_IPV4],
            "ipv6": outcomes[<int>Outcome.CARRIES_IPV6],
            "arp": outcomes[<int>Outcome.CARRIES_ARP],
            "wsmp": outcomes[<int>Outcome.CARRIES_WSMP],
            "geonet": outcomes[<int>Outcome.CARRIES_GEONET],
            "decoded": outcomes[<int>Outcome.DECODED] + partial,
            "partial": partial,
            **cut,
            "duplicates": self.totals.duplicates,
            "unwrapped": self.totals.unwrapped,
            "left_wrapped": self.guard.refused,
            "cut_in_tunnel": self.totals.cut_in_tunnel,
            "invalid": sum(invalid.values()),
            "skipped": sum(skipped.values()),
            **invalid,
            **skipped,
        }

    cdef reserve(self, Py_ssize_t count):
        self.packets = np.empty(count, PACKET)
        self.memory = self.packets.view(np.uint8)


cdef flattened_void decode_all(
    Decoder decoder, View data, const Frame* frames, const uint32_t* places, Packet* packets, Py_ssize_t count
) noexcept nogil:
    cdef Totals* totals = &decoder.totals
    cdef Py_ssize_t index
    cdef Packet* packet
    cdef View view
    cdef Layers layers, inner_layers
    cdef Outcome outcome
    cdef uint32_t place
    cdef Packet blank
    memset(&blank, 0, sizeof(Packet))
    for index in range(count):
        packet, view = &packets[index], frame_view(data, &frames[index])
        packet[0] = blank
        packet.time = frames[index].time
        outcome = decode_frame(totals.outcomes, view, frames[index].link, packet, &layers)
        if outcome == Outcome.DECODED and may_be_tunnel(packet):
            inner_layers = layers  # so that `layers` itself can stay in registers
            unwrap_apart(decoder, packet, &inner_layers, &outcome)
            layers = inner_layers
        if outcome != Outcome.DECODED:
            outcome = diagnose(outcome, view, frames[index].link, packet)
        place = places[index] if places else cooked_place(view, frames[index].link)
        if not is_usable(outcome) or is_duplicate(&decoder.recent, packet, &layers, place):
            totals.duplicates += is_usable(outcome)
            packet[0] = blank
            packet.time = frames[index].time
        else:
            packet.network, packet.transport = part_of(view, layers.network), part_of(view, layers.transport)
        totals.outcomes[<int>outcome] += 1
        totals.wire_bytes += frames[index].length
    totals.frame_count += count


cdef separate_void unwrap_apart(Decoder decoder, Packet* packet, Layers* layers, Outcome* outcome) noexcept nogil:
    outcome[0] = unwrap(decoder.guard, packet, layers, &decoder.totals.cut_in_tunnel)
    decoder.totals.unwrapped += packet.tenant != 0

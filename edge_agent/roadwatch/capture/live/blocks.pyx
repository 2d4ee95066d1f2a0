"""Finds the frames in the blocks of a TPACKET_V3 ring, and notes where each was seen."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from roadwatch.capture.frames cimport Frame, Origin, place_of
from roadwatch.capture.links cimport LINK_RAW
from roadwatch.capture.view cimport View, after, be48, has, view_of, with_length

cdef extern from "<linux/if_packet.h>" nogil:
    struct tpacket_hdr_v1:
        uint32_t block_status, num_pkts, offset_to_first_pkt

    union tpacket_bd_header_u:
        tpacket_hdr_v1 bh1

    struct tpacket_block_desc:
        tpacket_bd_header_u hdr

    struct tpacket_hdr_variant1:
        uint32_t tp_vlan_tci
        uint16_t tp_vlan_tpid

    struct tpacket3_hdr:
        uint32_t tp_next_offset, tp_sec, tp_nsec, tp_snaplen, tp_len, tp_status
        uint16_t tp_mac, tp_net
        tpacket_hdr_variant1 hv1

    struct sockaddr_ll:
        uint16_t sll_protocol
        int sll_ifindex
        uint8_t sll_pkttype

    enum:
        TP_STATUS_KERNEL, TP_STATUS_USER, TP_STATUS_VLAN_VALID, PACKET_HOST, PACKET_OTHERHOST, PACKET_OUTGOING

    uint32_t TPACKET_ALIGN(uint32_t size)

cdef extern from * nogil:
    # An Arm core may otherwise read a block before its status, or hand it back before it has read it.
    uint32_t __atomic_load_n(uint32_t* at, int order)
    void __atomic_store_n(uint32_t* at, uint32_t value, int order)
    enum:
        __ATOMIC_ACQUIRE, __ATOMIC_RELEASE

cdef enum:
    MAX_DEVICES = 128  # those watched, and those whose packets may still be in the ring
    UNREADABLE = 147  # a private link type, which the decoder counts as skipped


cdef struct Device:
    int index
    uint32_t link
    uint64_t bridge_mac  # the kernel marks packets for the unit's own bridge as another host's
    uint64_t packets, own, others, sent


@cython.final
cdef class BlockParser:
    """Blocks that `parse` has read stay ours until `release`."""

    cdef uint8_t[::1] ring
    cdef uint32_t block_size, block_count
    cdef uint32_t first, held
    cdef Device devices[MAX_DEVICES]
    cdef int device_count
    cdef readonly uint64_t parsed

    def __cinit__(self, uint8_t[::1] ring not None, uint32_t block_size):
        if block_size < sizeof(tpacket_block_desc) or block_size % 8 or ring.shape[0] < block_size:
            raise ValueError("not a ring of whole blocks")
        self.ring, self.block_size, self.block_count = ring, block_size, ring.shape[0] // block_size

    def describe(self, int index, uint32_t link, uint64_t bridge_mac):
        """Say what an interface is. The one described longest ago is forgotten when there is no room."""
        cdef Device* known = self.device_of(index)
        cdef Device device = known[0] if known else Device(index, 0, 0, 0, 0, 0, 0)
        cdef int slot = known - &self.devices[0] if known else min(self.device_count, MAX_DEVICES - 1)
        self.device_count = max(self.device_count, slot + 1)
        while slot:
            self.devices[slot] = self.devices[slot - 1]
            slot -= 1
        device.link, device.bridge_mac = link, bridge_mac
        self.devices[0] = device

    def counts(self, int index):
        """An interface's packets; then, of those it received with a single addressee, the unit's and other hosts'."""
        cdef Device* device = self.device_of(index)
        if not device:
            return 0, 0, 0
        return device.packets, device.own, device.others

    def received(self, int index):
        """An interface's incoming packets."""
        cdef Device* device = self.device_of(index)
        return device.packets - device.sent if device else 0

    def is_ready(self):
        return self.held < self.block_count and self.is_ours(self.block(self.held))

    def parse(self, Frame[::1] frames not None, uint32_t[::1] places not None, Origin[::1] origins=None):
        """Fill `frames`, `places` and any `origins` from as many whole blocks as fit, and return how many there are."""
        cdef Py_ssize_t count = 0
        cdef tpacket_block_desc* block
        if places.shape[0] != frames.shape[0] or origins is not None and origins.shape[0] != frames.shape[0]:
            raise ValueError("expected a place and an origin for each frame")
        while self.held < self.block_count:
            block = self.block(self.held)
            if not self.is_ours(block) or self.held and count + block.hdr.bh1.num_pkts >= frames.shape[0]:
                break
            count += self.read_block(
                block, &frames[count], &places[count], NULL if origins is None else &origins[count], len(frames) - count
            )
            self.held += 1
        return count

    def release(self):
        while self.held:
            __atomic_store_n(&self.block(0).hdr.bh1.block_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE)
            self.first, self.held = (self.first + 1) % self.block_count, self.held - 1

    cdef inline tpacket_block_desc* block(self, uint32_t ahead) except NULL:
        return <tpacket_block_desc*>&self.ring[<size_t>((self.first + ahead) % self.block_count) * self.block_size]

    cdef inline bint is_ours(self, tpacket_block_desc* block) noexcept:
        return __atomic_load_n(&block.hdr.bh1.block_status, __ATOMIC_ACQUIRE) & TP_STATUS_USER != 0

    cdef inline Device* device_of(self, int index) noexcept:
        cdef int slot
        for slot in range(self.device_count):
            if self.devices[slot].index == index:
                return &self.devices[slot]
        return NULL

    cdef Py_ssize_t read_block(
        self, tpacket_block_desc* block, Frame* frames, uint32_t* places, Origin* origins, Py_ssize_t room
    ) except -1:
        cdef const uint8_t* origin = &self.ring[0]
        cdef View rest = after(view_of(<uint8_t*>block, self.block_size), block.hdr.bh1.offset_to_first_pkt)
        cdef uint32_t address_at = TPACKET_ALIGN(sizeof(tpacket3_hdr))
        cdef tpacket3_hdr header
        cdef sockaddr_ll address
        cdef Py_ssize_t count = 0
        for _ in range(min(<Py_ssize_t>block.hdr.bh1.num_pkts, room)):
            if not has(rest, address_at + sizeof(address)):
                break
            memcpy(&header, rest.start, sizeof(header))
            memcpy(&address, rest.start + address_at, sizeof(address))
            self.read_packet(rest, &header, &address, origin, &frames[count])
            places[count] = place_of(address.sll_ifindex, address.sll_pkttype == PACKET_OUTGOING)
            if origins:
                origins[count] = Origin(
                    address.sll_ifindex,
                    header.hv1.tp_vlan_tpid if header.tp_status & TP_STATUS_VLAN_VALID else 0,
                    header.hv1.tp_vlan_tci,
                )
            count += 1
            self.parsed += 1
            rest = after(rest, header.tp_next_offset)
        return count

    cdef inline void read_packet(
        self, View record, const tpacket3_hdr* header, const sockaddr_ll* address, const uint8_t* origin, Frame* out
    ) noexcept:
        cdef View frame = with_length(after(record, header.tp_mac), header.tp_snaplen)
        cdef uint32_t link_header = header.tp_net - header.tp_mac if header.tp_net > header.tp_mac else 0
        cdef View network = after(frame, link_header)
        cdef int64_t time = <int64_t>header.tp_sec * 1_000_000 + header.tp_nsec // 1000
        cdef uint32_t length = max(header.tp_len, frame.captured)
        cdef Device* device = self.device_of(address.sll_ifindex)
        cdef uint32_t link = device.link if device else UNREADABLE
        cdef bint outgoing = address.sll_pkttype == PACKET_OUTGOING
        if link == LINK_RAW:  # whatever header a tunnel or modem has of its own is left out
            frame, length = network, length - min(length, link_header)
        if device:
            device.packets += 1
            device.sent += outgoing
            if address.sll_pkttype == PACKET_OTHERHOST and be48(frame, 0) != device.bridge_mac:
                device.others += 1
            elif address.sll_pkttype in (PACKET_HOST, PACKET_OTHERHOST):
                device.own += 1
        out[0] = Frame(time, frame.start - origin, frame.captured, length, link)

"""Keeps a history of recent headers, and gives each watch its incident's packets: first those, then all that come."""

cimport cython
from libc.stdint cimport UINT16_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from roadwatch.capture.frames cimport Frame, Origin
from roadwatch.capture.view cimport View, view_of
from roadwatch.decode.batch cimport first_packet
from roadwatch.decode.frame cimport frame_view
from roadwatch.decode.packet cimport KIND_ARP, KIND_IP, KIND_NONE, KIND_V2X, Address, Packet
from roadwatch.evidence.admission cimport Admission, Verdict, admits
from roadwatch.evidence.claims cimport CLAIMS, Claim, claim_of, note_claim
from roadwatch.evidence.headers cimport copy_headers
from roadwatch.evidence.history cimport History, following, record_at, remember
from roadwatch.evidence.match cimport Match, Side, match
from roadwatch.evidence.record cimport FullRecord, Record, describe
from roadwatch.evidence.watch cimport Watch
from roadwatch.meter.clock cimport SECOND, Clock, clock_read
from roadwatch.meter.flows.neighbours cimport as_arp, is_neighbour_discovery
from roadwatch.meter.flows.scopes cimport network_of
from roadwatch.meter.table cimport Arena, prefetch, same_address

cdef extern from *:
    int __builtin_ctz(uint32_t bits) noexcept nogil
    ctypedef void separate_void "__attribute__((noinline)) void"

cdef enum:
    HISTORY_BYTES = 512 << 10
    RADIO_HISTORY_BYTES = 48 << 10  # apart, since every station sends all the time
    WATCHES = 24  # at most 32
    HOST_BITS = 10
    LARGE_BATCH = 512  # packets. The models have pushed the allowances out of the cache, and it pays to fetch them all.

MAX_WATCHES = WATCHES


cdef struct Batch:
    View data
    const Frame* frames  # NULL where the packets came already decoded
    const Origin* origins


@cython.final
cdef class Recorder:
    cdef Arena arena
    cdef Admission* admission
    cdef Claim* claims
    cdef History wired, radio
    cdef Clock clock
    cdef list watches
    # The watches that a packet may be of, as bits: by either of its hosts, by their networks, and whatever its hosts.
    cdef uint32_t by_host[1 << HOST_BITS]
    cdef uint32_t by_network[1 << HOST_BITS]
    cdef uint32_t by_any

    def __cinit__(self):
        self.arena, self.watches = Arena(), []
        self.admission = <Admission*>self.arena.allocate(1, sizeof(Admission))
        self.claims = <Claim*>self.arena.allocate(CLAIMS, sizeof(Claim))
        self.wired = History(<uint8_t*>self.arena.allocate(1, HISTORY_BYTES), HISTORY_BYTES, 0, 0, 0)
        self.radio = History(<uint8_t*>self.arena.allocate(1, RADIO_HISTORY_BYTES), RADIO_HISTORY_BYTES, 0, 0, 0)

    def set_clock(self, Clock clock):
        """To the meter's, as it was before the next packets."""
        self.clock = clock

    def record(self, packets, frames, Py_ssize_t start, int64_t until):
        """Take packets from `start` on that are earlier than a monotonic time. Returns the first that is not."""
        cdef const Packet* first = first_packet(packets)
        cdef Py_ssize_t index, count = len(packets)
        cdef Batch batch = batch_of(frames, count)
        cdef const Packet* packet
        cdef Clock clock = self.clock
        cdef Verdict verdict
        cdef uint32_t watches
        cdef bint is_admitted, is_watching = bool(self.watches)
        cdef int64_t now
        if not start and count >= LARGE_BATCH:
            prefetch(self.admission, sizeof(Admission))
        for index in range(max(start, 0), count):
            packet = first + index
            now = clock_read(&clock, packet.time)  # reading one stamp twice does no harm
            if now >= until:
                break
            if packet.kind == KIND_NONE:
                continue
            is_admitted = admits(self.admission, packet, wire_length(&batch, packet, index), now, &verdict)
            watches = watches_of(self, packet.src, packet.dst) if is_watching else 0
            if is_admitted or watches or packet.kind == KIND_ARP or is_neighbour_discovery(packet):
                take(self, &batch, packet, index, now, &verdict, is_admitted, watches)
        else:
            index = count
        self.clock = clock
        return index

    def follow(self, Watch watch not None, parties):
        """Start a watch or change its parties. It is given what the history has of those that are new to it."""
        cdef Match former = watch.match
        cdef bint is_new = watch not in self.watches
        if is_new and len(self.watches) == WATCHES:
            raise ValueError("too many watches")
        if parties != watch.parties:
            watch.aim(parties)
            look_back(&self.radio if parties.radio else &self.wired, watch, &former)
        if is_new:
            self.watches.append(watch)
        self.index_watches()

    def drop(self, Watch watch):
        self.watches.remove(watch)
        self.index_watches()

    def claimants(self, address, uint64_t tenant):
        """The last two MACs that claimed an address, the latest first."""
        cdef Claim claim = claim_of(self.claims, Address(address[0], address[1]), tenant)
        return [mac for mac in (claim.latest, claim.former) if mac]

    def senders(self, address, uint64_t tenant):
        """The MACs that sent IP packets from an address, as far as the history has them; the earliest first."""
        cdef Address host = Address(address[0], address[1])
        cdef uint32_t _count, at = self.wired.oldest
        cdef const Record* record
        macs = {}
        for _count in range(self.wired.count):
            record, at = record_at(&self.wired, at), following(&self.wired, at)
            if record.kind == KIND_IP and record.mac and record.tenant == tenant and same_address(record.src, host):
                macs[record.mac] = None
        return list(macs)

    cdef int index_watches(self) except -1:
        cdef Watch watch
        cdef const Side* side
        cdef int number, index
        memset(self.by_host, 0, sizeof(self.by_host))
        memset(self.by_network, 0, sizeof(self.by_network))
        self.by_any = 0
        for number, watch in enumerate(self.watches):
            side = &watch.match.sources
            if is_wide(side):
                side = &watch.match.targets
            if watch.match.mac or watch.match.radio or is_wide(side):
                self.by_any |= 1U << number
            elif side.mask.high:
                self.by_network[place_of(network_of(side.network))] |= 1U << number
            for index in range(side.count):
                self.by_host[place_of(side.hosts[index])] |= 1U << number
        return 0


cdef inline uint32_t place_of(Address host) noexcept nogil:
    return (host.high ^ host.low) * 0x9E3779B97F4A7C15ULL >> 64 - HOST_BITS


cdef inline bint is_wide(const Side* side) noexcept nogil:
    """Whether it has hosts that are neither named nor in one /24 or /64."""
    cdef Address last = Address(side.network.high | ~side.mask.high, side.network.low | ~side.mask.low)
    return side.is_crowd or side.mask.high and not same_address(network_of(side.network), network_of(last))


cdef inline uint32_t watches_of(Recorder recorder, Address src, Address dst) noexcept:
    return (
        recorder.by_any | recorder.by_host[place_of(src)] | recorder.by_host[place_of(dst)]
        | recorder.by_network[place_of(network_of(src))] | recorder.by_network[place_of(network_of(dst))]
    )


cdef inline uint32_t wire_length(const Batch* batch, const Packet* packet, Py_ssize_t index) noexcept nogil:
    if batch.frames:
        return max(batch.frames[index].length, batch.frames[index].captured)
    return packet.header_length + packet.payload


cdef Batch batch_of(frames, Py_ssize_t count) except *:
    """It points into `frames`."""
    if frames is None or not count:
        return Batch(view_of(NULL, 0), NULL, NULL)
    cdef const uint8_t[::1] data = frames.data
    cdef const Frame[::1] records = frames.records
    cdef const Origin[::1] origins = frames.origins
    if len(records) != count or origins is not None and len(origins) != count:
        raise ValueError("expected a frame and an origin for each packet")
    cdef Batch batch = Batch(view_of(&data[0] if len(data) else NULL, len(data)), &records[0], NULL)
    if origins is not None:
        batch.origins = &origins[0]
    return batch


cdef separate_void take(
    Recorder recorder, const Batch* batch, const Packet* packet, Py_ssize_t index, int64_t now, const Verdict* verdict,
    bint is_admitted, uint32_t watches,
) except *:
    cdef FullRecord full
    cdef Record* record = &full.record
    cdef Packet claim
    cdef Watch watch
    cdef int found
    record_of(record, packet, now, verdict)
    if is_neighbour_discovery(packet):
        claim = as_arp(packet)
        record_of(record, &claim, now, verdict)
        watches |= watches_of(recorder, record.src, record.dst)
    record.length = wire_length(batch, packet, index)
    if record.kind == KIND_ARP and record.mac:
        note_claim(recorder.claims, record.src, record.tenant, record.mac)
    cdef bint has_headers = is_admitted
    if is_admitted:
        add_headers(&full, batch, packet, index)
        if packet.kind == KIND_V2X:
            remember(&recorder.radio, record)
        else:
            record.skipped = verdict.skipped
            remember(&recorder.wired, record)
    while watches:
        watch = <Watch>recorder.watches[__builtin_ctz(watches)]
        watches &= watches - 1
        found = match(&watch.match, record)
        if found and watch.count(record, found, False):
            if not has_headers:
                add_headers(&full, batch, packet, index)
                has_headers = True
            watch.keep(record, found)


cdef inline void record_of(Record* record, const Packet* packet, int64_t now, const Verdict* verdict) noexcept nogil:
    describe(record, packet, now)
    record.flags |= verdict.flags
    record.pair_age = min(max(<int64_t>(<uint32_t>(now // SECOND) - verdict.since) - 1, 0), <int64_t>UINT16_MAX)


cdef separate_void add_headers(FullRecord* full, const Batch* batch, const Packet* packet, Py_ssize_t index) noexcept:
    cdef const Origin* origin = &batch.origins[index] if batch.origins else NULL
    if batch.frames:
        full.record.link, full.record.interface = batch.frames[index].link, origin.interface if origin else 0
        copy_headers(full, frame_view(batch.data, &batch.frames[index]), packet, origin)


cdef int look_back(const History* history, Watch watch, const Match* former) except -1:
    cdef uint32_t _count, at = history.oldest
    cdef const Record* record
    cdef int found
    for _count in range(history.count):
        record, at = record_at(history, at), following(history, at)
        found = match(&watch.match, record)
        if found and not match(former, record) and watch.count(record, found, True):
            watch.keep(record, found)
    return 0

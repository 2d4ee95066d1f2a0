"""V2X stations, and rows for each station and type of message.

They have tables of their own, so that invented stations cannot push IP flows out, and so that an address can be wiped
once its station has been silent for the recent window. A row falls due only as a frame arrives.
"""

cimport cython
from libc.stdint cimport INT64_MAX
from libc.string cimport memset

from roadwatch.meter.clock cimport SECOND, spend, stamp_of_start
from roadwatch.decode.packet cimport KIND_V2X, Address
from roadwatch.meter.rows cimport Subject, next_subject, next_values
from roadwatch.meter.table cimport NO_SLOT, Key, find, insert, remove, requeue

from roadwatch.decode.v2x_messages import MESSAGE_NAMES


cdef enum:  # queues, each in the order last heard; a stream settles with its second frame
    LAPSED = 0   # a newcomer that has fallen silent, as an invented station does
    NEWCOMER = 1
    SETTLED = 2

cdef enum:
    LAPSE = 1_100_000   # a vehicle sends at least once a second
    SETTLING = 3 * SECOND

cdef int[3] EXPIRY_ORDER = [NEWCOMER, LAPSED, SETTLED]


@cython.final
cdef class Stations:
    def __cinit__(self, RowWriter rows, rules, limits, finished_only):
        self.arena, self.rows, self.finished_only = Arena(), rows, finished_only
        self.levels = <float*>self.arena.allocate(rows.level_count, sizeof(float))
        capacity = max(8, limits.hosts // 2)
        self.arena.create_table(&self.station_table, capacity)
        self.arena.create_table(&self.stream_table, capacity)
        self.stations = <Station*>self.arena.allocate(capacity, sizeof(Station))
        self.streams = <Stream*>self.arena.allocate(capacity, sizeof(Stream))
        self.burst_window, self.recent_window = round(rules.burst_window * 1e6), round(rules.recent_window * 1e6)
        self.row_gap, self.row_frames = round(rules.max_row_gap * 1e6), rules.min_row_packets
        self.each_rate = Rate(SECOND // limits.rows_per_second_each, SECOND // 4)
        assert len(MESSAGE_NAMES) <= NAMED_TYPES
        self.named = len(MESSAGE_NAMES)
        for index, message_type in enumerate(MESSAGE_NAMES):
            self.named_types[index] = message_type

    def counters(self):
        """Types of message that were never seen are left out."""
        by_type = {name: self.named_frames[index] for index, name in enumerate(MESSAGE_NAMES.values())}
        by_type["other"] = self.frames - sum(by_type.values())
        totals = {"frames": self.frames, "anonymous": self.anonymous, "stations": self.arrived, "evicted": self.evicted}
        return {"v2x": totals, "v2x_messages": {name: count for name, count in by_type.items() if count}}

    def addresses(self):
        """All that the tables' memory holds, in slots that are free too."""
        cdef int32_t slot
        held = set()
        for slot in range(self.station_table.capacity):
            held |= {self.station_table.nodes[slot].key.first.low, self.stream_table.nodes[slot].key.first.low}
        return held - {0}

    cdef int64_t hear(self, const Packet* packet, int64_t now, int64_t offset) except -1:
        """Returns when `expire` must next be called, at the latest."""
        if self.frames == 0:
            self.first_frame = now
        self.count(packet)
        # Frames without an address may be from any number of senders, so no station is made of them.
        cdef Station* station = self._station(packet, now) if packet.src_mac else NULL
        cdef int32_t slot = self._stream(packet, now, offset)
        cdef Stream* stream = &self.streams[slot]
        cdef bint is_new = stream.frames == 1
        if station != NULL:
            station.types += is_new
            if is_new or station.unreported_frames >= self.row_frames or now - stream.row_time >= self.row_gap:
                self._row(station, slot, now, offset)
        return now + min(<int64_t>LAPSE, self.recent_window)

    cdef int64_t expire(self, int64_t until, int64_t offset) except -1:
        """Note who has fallen silent. Returns when that is next due."""
        cdef int64_t due, next_due = INT64_MAX
        cdef int32_t slot
        cdef int queue
        for queue in range(NEWCOMER, SETTLED + 1):
            while (slot := self.stream_table.queues[queue].oldest) != NO_SLOT:
                if (due := self.streams[slot].last + self.recent_window) > until:
                    next_due = min(next_due, due)
                    break
                self._end_stream(slot, offset)
        for queue in EXPIRY_ORDER[:3]:
            while (slot := self.station_table.queues[queue].oldest) != NO_SLOT:
                due = self.stations[slot].last + (<int64_t>LAPSE if queue == NEWCOMER else self.recent_window)
                if due > until:
                    next_due = min(next_due, due)
                    break
                if queue == NEWCOMER:
                    requeue(&self.station_table, slot, LAPSED)
                else:
                    self._forget_station(slot)
        return next_due

    cdef void count(self, const Packet* packet) noexcept nogil:
        cdef int index
        self.frames += 1
        self.anonymous += packet.src_mac == 0
        for index in range(self.named):
            if self.named_types[index] == packet.message_type:
                self.named_frames[index] += 1
                return

    cdef Station* _station(self, const Packet* packet, int64_t now) noexcept nogil:
        cdef Table* table = &self.station_table
        cdef Key key = key_of(sender_of(packet), 0)
        cdef int32_t slot = find(table, &key)
        if slot == NO_SLOT:
            if table.free == NO_SLOT:
                self.evicted += 1
                self._forget_station(table.queues[queue_to_evict(table)].oldest)
            slot = insert(table, &key, NEWCOMER)
            memset(&self.stations[slot], 0, sizeof(Station))
            self.stations[slot].first = self.stations[slot].burst.started = self.stations[slot].recent.started = now
            self._roll_arrivals(now)
            self.arrivals[self.tick % RING] += 1
            self.arrived += 1
            self.unreported_newcomers += 1
        cdef Station* station = &self.stations[slot]
        requeue(table, slot, SETTLED if now - station.first >= SETTLING else NEWCOMER)
        station.last = now
        station.unreported_frames += 1
        rolling_add(&station.burst, self.burst_window, now)
        rolling_add(&station.recent, self.recent_window, now)
        return station

    cdef int32_t _stream(self, const Packet* packet, int64_t now, int64_t offset) except -1:
        cdef Table* table = &self.stream_table
        cdef Key key = key_of(sender_of(packet), packet.message_type)
        cdef int32_t slot = find(table, &key)
        if slot == NO_SLOT:
            if table.free == NO_SLOT:
                self.evicted += 1
                self._end_stream(table.queues[queue_to_evict(table)].oldest, offset)
            slot = insert(table, &key, NEWCOMER)
            memset(&self.streams[slot], 0, sizeof(Stream))
            self.streams[slot].first_stamp, self.streams[slot].burst.started = packet.time, now
            self.streams[slot].start = now
        else:
            requeue(table, slot, SETTLED)
        cdef Stream* stream = &self.streams[slot]
        stream.last, stream.tunnel = now, packet.tunnel
        stream.frames += 1
        stream.bytes += packet.payload
        rolling_add(&stream.burst, self.burst_window, now)
        return slot

    cdef int _row(self, Station* station, int32_t slot, int64_t now, int64_t offset) except -1:
        """A station pays for its own rows. Those that are only just heard share one allowance."""
        cdef bint is_unknown = now - station.first < SETTLING and station.recent.current < self.row_frames
        cdef int64_t* spent_until = &self.newcomers_spent_until if is_unknown else &station.rows_spent_until
        cdef uint32_t flows = self.streams[slot].frames == 1
        self.streams[slot].row_time, station.unreported_frames = now, 0
        if self.finished_only:
            self._describe(station, &self.streams[slot], now)
        elif spend(spent_until, self.each_rate, now) and spend(&self.rows.total_spent_until, self.rows.total_rate, now):
            self._describe(station, &self.streams[slot], now)
            if is_unknown:
                flows, self.unreported_newcomers = self.unreported_newcomers, 0
            self._write(slot, now, offset, flows)
        else:
            self.rows.shed += 1
        return 0

    cdef void _describe(self, const Station* station, Stream* stream, int64_t now) noexcept nogil:
        cdef Radio* radio = &stream.levels
        cdef int back
        radio.heard, radio.age, radio.types = 1, <float>(now - station.first) / SECOND, station.types
        radio.listened = <float>min(now - self.first_frame, self.recent_window) / SECOND
        radio.type_rate = rolling_rate(&stream.burst, self.burst_window, now)
        radio.station_rate = rolling_rate(&station.burst, self.burst_window, now)
        radio.lasting_rate = rolling_rate(&station.recent, self.recent_window, now)
        radio.lapsed = self.station_table.queues[LAPSED].length
        radio.newcomers = radio.lapsed + self.station_table.queues[NEWCOMER].length
        self._roll_arrivals(now)
        cdef uint32_t[BURSTS] arrivals = [0, 0, 0, 0]
        for back in range(RING):
            arrivals[back // TICKS] += self.arrivals[(self.tick + RING - back) % RING]
        radio.arrivals = <float>arrivals[0] * SECOND / self.burst_window
        radio.earlier_arrivals = <float>arrivals[1] * SECOND / self.burst_window
        cdef uint32_t fewest = min(arrivals[0], arrivals[1], arrivals[2], arrivals[3])
        radio.steady_arrivals = <float>fewest * SECOND / self.burst_window

    cdef void _roll_arrivals(self, int64_t now) noexcept nogil:
        cdef int64_t passed, tick = now // (self.burst_window // TICKS)
        for passed in range(max(self.tick, tick - RING), tick):
            self.arrivals[(passed + 1) % RING] = 0
        self.tick = tick

    cdef void _forget_station(self, int32_t slot) noexcept nogil:
        remove(&self.station_table, slot)
        self.station_table.nodes[slot].key = key_of(Address(0, 0), 0)

    cdef int _end_stream(self, int32_t slot, int64_t offset) except -1:
        cdef Key station_key = key_of(self.stream_table.nodes[slot].key.first, 0)
        cdef int32_t station = find(&self.station_table, &station_key)
        if station != NO_SLOT and self.stations[station].types:
            self.stations[station].types -= 1
        if self.finished_only:
            self._write(slot, self.streams[slot].last, offset, 1)
        remove(&self.stream_table, slot)
        self.stream_table.nodes[slot].key = key_of(Address(0, 0), 0)
        return 0

    cdef int _write(self, int32_t slot, int64_t now, int64_t offset, uint32_t flows) except -1:
        cdef const Stream* stream = &self.streams[slot]
        cdef const Key* key = &self.stream_table.nodes[slot].key
        cdef Subject* subject = next_subject(self.rows)
        memset(subject, 0, sizeof(Subject))
        subject.time, subject.last, subject.offset, subject.start = now, stream.last, offset, stream.first_stamp
        if not self.finished_only:
            subject.start = stamp_of_start(stream.first_stamp, stream.start, offset)
        subject.kind, subject.mac, subject.message_type = KIND_V2X, key.first.low, key.detail
        subject.tenant, subject.tunnel = key.first.high, stream.tunnel
        subject.packets[0], subject.bytes[0], subject.flows = stream.frames, stream.bytes, flows
        (<Radio*>self.levels)[0] = stream.levels
        self.rows.compute(self.levels, next_values(self.rows))
        return self.rows.commit()


cdef inline Address sender_of(const Packet* packet) noexcept nogil:
    return Address(packet.tenant, packet.src_mac)


cdef inline Key key_of(Address sender, uint32_t message_type) noexcept nogil:
    return Key(sender, Address(0, 0), message_type)


cdef inline int queue_to_evict(const Table* table) noexcept nogil:
    # Settled ones go only when they hold three quarters of the table.
    if table.queues[SETTLED].length > table.capacity // 4 * 3:
        return SETTLED
    return LAPSED if table.queues[LAPSED].length > table.queues[NEWCOMER].length else NEWCOMER


cdef inline void rolling_add(Rolling* window, int64_t width, int64_t now) noexcept nogil:
    cdef int64_t elapsed = now - window.started
    if elapsed >= width:
        window.previous, window.current = window.current if elapsed < 2 * width else 0, 0
        window.started = now - elapsed % width
    window.current += 1


cdef inline float rolling_rate(const Rolling* window, int64_t width, int64_t now) noexcept nogil:
    cdef float covered = <float>(window.started + width - now) / <float>width
    return (window.current + covered * window.previous) * SECOND / width

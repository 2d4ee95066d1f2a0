"""Finds the sources that only try services: they exchange no data with most, and do not keep coming back.

Where the table is full, it keeps the sources of lowest rank. All units rank alike, so that they report the same ones.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from roadwatch.decode.packet cimport KIND_IP, TCP, UDP, Address
from roadwatch.incidents.attack_hosts cimport host_key
from roadwatch.meter.clock cimport SECOND
from roadwatch.meter.flows.identify cimport is_icmp, is_unspecified
from roadwatch.meter.flows.ports cimport is_dhcp
from roadwatch.meter.rows cimport Subject
from roadwatch.meter.subjects cimport first_subject
from roadwatch.meter.table cimport Arena, same_address

cdef enum:
    SETS = 64
    WAYS = 8
    SERVICES = 8  # that are told apart, of each source
    SPELL = 300 * SECOND
    REGULAR = 4  # spells with a try, which make a source a poller
    STREAM = 6  # packets with data, which no probe takes. Such a sender may expect no answer, or its answers go unseen.
    EPHEMERAL = 32768  # the lowest of a client's ports

cdef int64_t DAY = 86_400 * <int64_t>SECOND
cdef int64_t REMEMBERED_FOR = 8 * DAY


cdef struct Service:
    uint32_t target  # a digest
    uint16_t port
    uint8_t proto
    uint8_t talked

cdef struct Source:
    Address address
    uint64_t tenant
    int64_t last  # monotonic, like `first`; 0 in a free place
    int64_t spell  # the latest that had a try
    uint8_t spells
    uint8_t is_client  # in an earlier period, it talked to most of what it tried
    # The rest are of this period.
    uint8_t is_reported
    uint8_t count
    Service services[SERVICES]
    int64_t first
    Address target  # of its first try
    uint16_t port
    uint8_t proto


@cython.final
cdef class Strangers:
    cdef Arena arena
    cdef Source* sources
    cdef uint64_t day

    def __cinit__(self):
        self.arena = Arena()
        self.sources = <Source*>self.arena.allocate(SETS * WAYS, sizeof(Source))

    def observe(self, subjects):
        cdef const Subject* row = first_subject(subjects)
        cdef Source* source
        cdef Py_ssize_t _index
        for _index in range(len(subjects)):
            if is_try(row):
                self.day = (row.time - row.offset) // DAY
                source = self.find(row.src, row.tenant)
                source = source if source else self.admit(row)
                if source:
                    note_try(source, row)
            row += 1

    def note_reported(self, address, uint64_t tenant):
        """An alert already tells of this source."""
        cdef Source* source = self.find(Address(address[0], address[1]), tenant)
        if source:
            source.is_reported = True

    def end_period(self):
        """The strangers, by rank: address, tenant, time, first service, and the ports that were tried in vain."""
        cdef Source* source
        cdef int index
        found = []
        for index in range(SETS * WAYS):
            source = &self.sources[index]
            if not source.count:
                continue
            failed = [(one.proto, one.port) for one in source.services[:source.count] if not one.talked]
            source.is_client |= 2 * len(failed) < source.count
            if not (is_known(source) or source.is_reported):
                first = (source.target.high, source.target.low), source.proto, source.port
                fields = (source.address.high, source.address.low), source.tenant, source.first, first, failed
                found.append((self.rank(source.address), fields))
            source.count = source.is_reported = 0
        return [fields for _, fields in sorted(found)]

    cdef uint64_t rank(self, Address address) noexcept:
        """Neighbours rank alike, since they may share out a scan. It changes daily, so no address can hide for good."""
        cdef Address subnet = Address(address.high, 0 if address.high else address.low >> 8)
        return host_key(self.day, 0, subnet)

    cdef Source* find(self, Address address, uint64_t tenant) noexcept:
        cdef Source* ways = &self.sources[host_key(0, tenant, address) % SETS * WAYS]
        cdef int way
        for way in range(WAYS):
            if ways[way].last and same_address(ways[way].address, address) and ways[way].tenant == tenant:
                return &ways[way]
        return NULL

    cdef Source* admit(self, const Subject* row) noexcept:
        """In a free place, or that of a stranger who ranks after it. At least one way is kept for strangers."""
        cdef Source* ways = &self.sources[host_key(0, row.tenant, row.src) % SETS * WAYS]
        cdef Source* taken = NULL
        cdef Source* stalest = ways
        cdef Source* source
        cdef uint64_t highest = self.rank(row.src)
        cdef int way, known = 0
        for way in range(WAYS):
            source = &ways[way]
            stalest = source if source.last < stalest.last else stalest
            if not source.last or row.time - source.last > REMEMBERED_FOR:
                taken = source
                break
            if is_known(source):
                known += 1
            elif not source.count:  # it has not come back in this period
                taken, highest = source, <uint64_t>-1
            elif self.rank(source.address) > highest:
                taken, highest = source, self.rank(source.address)
        taken = stalest if known == WAYS else taken
        if taken:
            memset(taken, 0, sizeof(Source))
            taken.address, taken.tenant = row.src, row.tenant
        return taken


cdef inline bint is_known(const Source* source) noexcept:
    return source.is_client or source.spells >= REGULAR


cdef inline bint is_try(const Subject* row) noexcept:
    if row.kind != KIND_IP or row.reply_only or row.reset_only or is_unspecified(row.src) or is_group(row.dst):
        return False
    if row.proto not in (TCP, UDP):
        return is_icmp(row.proto)
    if row.proto == UDP and (row.src_port == row.dst_port or is_dhcp(row.dst_port)):
        return False  # as with a time server's, a reply looks just like a request
    # A stray fragment has no port. The meter may take the end of an old connection for a server's try at its client.
    return row.dst_port != 0 and not row.src_port < EPHEMERAL <= row.dst_port


cdef inline bint is_group(Address address) noexcept:
    if address.high:
        return address.high >> 56 == 0xFF
    return address.low >> 28 & 0xF >= 0xE or address.low & 0xFF == 0xFF  # as a subnet's broadcast address ends


cdef inline void note_try(Source* source, const Subject* row) noexcept:
    cdef uint32_t target = host_key(0, 0, row.dst)
    cdef bint talked = row.bytes[0] != 0 and (row.bytes[1] != 0 or row.packets[0] >= STREAM)
    cdef Service* service
    cdef int index
    if row.time - source.last > REMEMBERED_FOR:
        source.spells = source.is_client = 0
    source.last = row.time
    if row.last // SPELL > source.spell:
        source.spell, source.spells = row.last // SPELL, min(source.spells + 1, <int>REGULAR)
    if not source.count:
        source.first, source.target, source.proto, source.port = row.last, row.dst, row.proto, row.dst_port
    for index in range(source.count):
        service = &source.services[index]
        if service.target == target and service.port == row.dst_port and service.proto == row.proto:
            service.talked |= talked
            return
    if source.count < SERVICES:
        source.services[source.count] = Service(target, row.dst_port, row.proto, talked)
        source.count += 1

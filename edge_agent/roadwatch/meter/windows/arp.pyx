"""Sliding windows on who claims which address. Every ARP frame, request or reply, binds its sender to one."""

cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t

from roadwatch.decode.packet cimport ARP_REPLY, ROUTER_ADVERT, TO_GROUP, Address
from roadwatch.meter.clock cimport SECOND
from roadwatch.meter.flows.identify cimport is_unspecified
from roadwatch.meter.table cimport NO_SLOT, Key, Lookup, begin_lookup, find, in_tenant, same_address
from roadwatch.meter.windows.contexts cimport (
    clear_levels, context_at, create_contexts, entry_at, lay_out, obtain, read_context,
)
from roadwatch.meter.windows.tally cimport BURST, LONG, Tally, cell_number, lowest_bit, tally_add, tally_distinct


cdef enum:
    ROUTER_SILENCE = 1800  # seconds; a live router advertises at least this often


# As stored features have them.
SCOPE_NAMES = tuple("station" if scope == ArpScope.MAC else ArpScope(scope).name.lower() for scope in range(ARP_SCOPES))


cdef struct Context:
    int64_t used_at
    int64_t claimed_at
    uint64_t last_claimant  # of an address
    uint64_t owner  # the MAC that has claimed it longest
    int64_t owner_at
    int64_t first_at
    uint64_t speakers[2]  # the last two MACs to claim the address, or to advertise as routers; the latest first
    int64_t spoke_at[2]
    Tally tally


@cython.final
cdef class ArpWindows:
    def __cinit__(self, rules, limits, wanted, list levels):
        """Keeps the windows whose levels are `wanted`, and appends their names to `levels`."""
        cdef int scope
        self.arena = Arena()
        capacity = max(8, limits.hosts // 6)  # only one segment's hosts speak ARP
        for scope in range(<int>ARP_SCOPES):
            lay_out(&self.scopes[scope], self.arena, rules, SCOPE_NAMES[scope], ArpCounter, wanted, levels)
            create_contexts(&self.scopes[scope], self.arena, capacity, sizeof(Context), 0)

    def evicted(self):
        return sum([self.scopes[<int>scope].evicted for scope in range(ARP_SCOPES)])

    cdef void observe(self, const Packet* packet, bint asked, int64_t now) noexcept nogil:
        if is_unspecified(packet.src):
            return  # a probe from a host that has no address yet
        cdef Context* found[<int>ARP_SCOPES]
        cdef Lookup lookups[<int>ARP_SCOPES]
        cdef int scope
        for scope in range(<int>ARP_SCOPES):
            lookups[scope].key = in_tenant(key_of(packet.src_mac, packet.src, packet.proto, scope), packet.tenant)
            begin_lookup(&self.scopes[scope].table, &lookups[scope])
        for scope in range(<int>ARP_SCOPES):
            found[scope] = <Context*>context_at(&self.scopes[scope], obtain(&self.scopes[scope], &lookups[scope], now), now)
        cdef Context* sender = found[<int>ArpScope.MAC]
        cdef Context* address = found[<int>ArpScope.ADDRESS]
        cdef Context* claim = found[<int>ArpScope.CLAIM]
        cdef bint is_reply = packet.marks & ARP_REPLY != 0
        cdef bint to_all = packet.marks & TO_GROUP != 0
        cdef bint announces = to_all and (is_reply or same_address(packet.src, packet.dst))
        cdef bint takes_over = address.owner_at != 0 and address.last_claimant != packet.claimed_mac

        cdef bint advertises = packet.icmp_type == ROUTER_ADVERT
        cdef bint contests = note_speaker(address, packet.src_mac, now)
        cdef Context* link = found[<int>ArpScope.LINK]
        cdef uint32_t left, counters = (
            1 << ArpCounter.CLAIMS
            | (not is_reply and to_all and not announces) << ArpCounter.REQUESTS
            | asked << ArpCounter.ANSWERS
            | advertises << ArpCounter.ADVERTS
            | contests << ArpCounter.CONTESTS
            | (is_reply and not (asked or to_all or advertises)) << ArpCounter.UNASKED
            | (not is_reply and not to_all) << ArpCounter.AIMED
            | announces << ArpCounter.ANNOUNCED
            | (packet.claimed_mac != packet.src_mac) << ArpCounter.DISGUISED
            | takes_over << ArpCounter.TAKEOVERS
        )
        for scope in range(<int>ARP_SCOPES):
            found[scope].first_at = found[scope].first_at or now
            left = counters
            while left:
                tally_add(&found[scope].tally, lowest_bit(left), 1)
                left &= left - 1
        tally_distinct(&sender.tally, ArpCounter.PEERS, claim.claimed_at)
        tally_distinct(&address.tally, ArpCounter.PEERS, claim.claimed_at)
        tally_distinct(&link.tally, ArpCounter.PEERS, sender.claimed_at)
        claim.claimed_at = sender.claimed_at = now
        if advertises:
            note_speaker(link, packet.src_mac, now)
            if link.owner_at == 0 or link.owner == packet.src_mac or now - link.owner_at > ROUTER_SILENCE * <int64_t>SECOND:
                link.owner, link.owner_at = packet.src_mac, now

        address.last_claimant = packet.claimed_mac
        # A challenger inherits the address once it has held it alone for the long window.
        if address.owner_at == 0 or address.owner == packet.src_mac:
            address.owner, address.owner_at = packet.src_mac, now
        elif takes_over:
            address.owner_at = now
        elif now - address.owner_at > address.tally.layout.widths[LONG]:
            address.owner = packet.src_mac

    cdef void read(
        self, const Endpoints* ends, const HeardHost* user, int64_t now, float* levels, float* counts, Coverage* coverage
    ) noexcept nogil:
        """`user` is what has been heard of the address in IP packets, or NULL."""
        cdef Context* context
        cdef Key key
        cdef float* out
        cdef int64_t rival_at
        cdef int32_t slot
        cdef int scope
        for scope in range(<int>ARP_SCOPES):
            key = in_tenant(key_of(ends.mac, ends.src, ends.proto, scope), ends.tenant)
            slot = find(&self.scopes[scope].table, &key)
            if slot == NO_SLOT:
                coverage[scope] = read_context(&self.scopes[scope], NULL, now, levels, counts)
                continue
            context, out = <Context*>entry_at(&self.scopes[scope], slot), levels + self.scopes[scope].first_level
            coverage[scope] = read_context(&self.scopes[scope], &context.tally, now, levels, counts)
            out[cell_number(context.tally.layout, ArpCounter.CHALLENGER, BURST)] = (
                context.owner_at != 0 and context.owner != ends.mac
            )
            rival_at = context.spoke_at[context.speakers[0] == ends.mac]
            if scope == ArpScope.ADDRESS and user != NULL and user.mac not in (0, ends.mac):
                rival_at = max(rival_at, user.mac_at)
            out[cell_number(context.tally.layout, ArpCounter.RIVAL_SILENCE, BURST)] = seconds_since(rival_at, now)
            out[cell_number(context.tally.layout, ArpCounter.AGE, BURST)] = seconds_since(context.first_at, now)

    cdef void clear(self, float* levels) noexcept nogil:
        cdef int scope
        for scope in range(<int>ARP_SCOPES):
            clear_levels(&self.scopes[scope], levels)


cdef inline bint note_speaker(Context* context, uint64_t mac, int64_t now) noexcept nogil:
    """Returns whether the MAC has come back, after another one spoke."""
    cdef bint is_back = context.speakers[0] != mac and context.speakers[1] == mac and context.spoke_at[1] != 0
    if context.speakers[0] != mac:
        context.speakers[1], context.spoke_at[1] = context.speakers[0], context.spoke_at[0]
    context.speakers[0], context.spoke_at[0] = mac, now
    return is_back


cdef inline float seconds_since(int64_t then, int64_t now) noexcept nogil:
    return min(<float>(now - then) / <float>SECOND, <float>ROUTER_SILENCE)


cdef inline Key key_of(uint64_t mac, Address address, uint64_t proto, int scope) noexcept nogil:
    cdef Address anyone = Address(0, 0)
    cdef bint of_address = scope in (ArpScope.ADDRESS, ArpScope.CLAIM)
    cdef bint of_mac = scope in (ArpScope.MAC, ArpScope.CLAIM)
    return Key(address if of_address else anyone, anyone, (mac if of_mac else 0) | proto << 48)

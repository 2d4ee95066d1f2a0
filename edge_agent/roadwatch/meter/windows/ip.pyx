"""Sliding windows around each flow: of its source, its target, the pair, the service within the pair, and their networks.

Sources, targets and services are kept apart by protocol; a pair spans TCP, UDP and ICMP. ARP and replies whose
requests were never seen have contexts of their own, so that a victim's answers are not mixed with what it starts.
"""

cimport cython
from libc.stdint cimport int32_t

from roadwatch.decode.packet cimport TCP, UDP
from roadwatch.meter.clock cimport SECOND, spend
from roadwatch.meter.flows.flow cimport BACK, OUT, Side, has
from roadwatch.meter.flows.scopes cimport Counter, Scope, protocol_group, scope_key
from roadwatch.meter.table cimport NO_SLOT, Key, Table, find, is_current, public_hash, ref_to, requeue
from roadwatch.meter.windows.contexts cimport (
    SEEN_AGAIN, clear_levels, context_at, create_contexts, entry_at, lay_out, obtain, prefetch_context, read_context,
)
from roadwatch.meter.windows.heard cimport HEARD_SLOTS, find_heard, note_heard
from roadwatch.meter.windows.tally cimport (
    BURST, LONG, RECENT, SPANS, Layout, cell_number, lowest_bit, tally_add, tally_add_at, tally_distinct, tally_level,
    tally_roll,
)

from roadwatch.meter.flows import scopes as names


cdef enum:  # sets of scopes
    EVERY_SCOPE = (1 << <int>SCOPES) - 1
    TARGETS = 1 << <int>Scope.TARGET | 1 << <int>Scope.TARGET_NET

cdef enum:
    TURNED_AWAY_SLOTS = 1 << 18
    FLOODED_TARGETS = 5  # that can use their whole allowance of newcomers at once
    FLOODED = 5  # flows for each completed handshake
    PERIOD_ERROR = 20  # two gaps are the same if they differ by less than this part
    ALIKE_BYTES = 48  # room for another name and password, or a cipher block or two

cdef Rate OTHER_PORTS_RATE = Rate(SECOND // 4, SECOND)
cdef dict OWN_BYTES = {
    Scope.SOURCE: sizeof(Source),
    Scope.TARGET: sizeof(Target),
    Scope.PAIR: sizeof(Pair),
    Scope.SERVICE: sizeof(Service),
    Scope.NET_SERVICE: sizeof(Service),
}


@cython.final
cdef class IpWindows:
    def __cinit__(self, rules, limits, wanted, list levels):
        """Keeps the windows whose levels are `wanted`, and appends their names to `levels`."""
        cdef int scope
        self.arena = Arena()
        wanted = {*wanted, "target.recent.flows", "target.recent.completed", "target.long.hosts"}
        wanted |= {pair_level(level) for level in wanted if level.startswith("target.")}
        for scope in range(<int>SCOPES):
            lay_out(&self.scopes[scope], self.arena, rules, names.Scope(scope).name.lower(), names.Counter, wanted, levels)
            create_contexts(&self.scopes[scope], self.arena, limits.hosts, sizeof(Context), OWN_BYTES.get(scope, 0))
            for counter in names.Counter:
                self.keepers[counter] |= (self.scopes[scope].layout.kept_spans[counter] != 0) << scope
        cdef Contexts* targets = &self.scopes[<int>Scope.TARGET]
        self.pair_levels = <int*>self.arena.allocate(targets.layout.cells, sizeof(int))
        for cell, level in enumerate(levels[targets.first_level :][: targets.layout.cells]):
            self.pair_levels[cell] = levels.index(level and pair_level(level))
        self.newcomer_rate = Rate(SECOND // limits.newcomers_per_second, SECOND)
        self.all_newcomers_rate = Rate(self.newcomer_rate.cost // FLOODED_TARGETS, SECOND)
        self.turned_away = <uint16_t*>self.arena.allocate(TURNED_AWAY_SLOTS, sizeof(uint16_t))
        self.heard = <HeardHost*>self.arena.allocate(HEARD_SLOTS, sizeof(HeardHost))
        self.dhcp_clients = <HeardHost*>self.arena.allocate(HEARD_SLOTS, sizeof(HeardHost))

    def evicted(self):
        return sum([self.scopes[<int>scope].evicted for scope in range(<int>SCOPES)])

    cdef bint answers_known_client(self, const Endpoints* ends) noexcept nogil:
        cdef Endpoints request = Endpoints(
            ends.dst, ends.src, 0, ends.dst_port, ends.src_port, ends.proto, ends.kind, False, ends.tenant
        )
        cdef Key key = scope_key(&request, Scope.SERVICE)
        return find(&self.scopes[<int>Scope.SERVICE].table, &key) != NO_SLOT

    cdef void prefetch(self, const Flow* flow) noexcept nogil:
        """Fetch the flow's contexts side by side, where using them would wait for each in turn."""
        cdef int scope
        for scope in range(<int>SCOPES):
            prefetch_context(&self.scopes[scope], flow.contexts[scope].slot)

    cdef void open(self, Flow* flow, int64_t now) noexcept nogil:
        """Count a flow that has just started, or has just turned round."""
        cdef int scope
        for scope in range(<int>SCOPES):
            flow.contexts[scope].slot = NO_SLOT
        flow.overflow = False
        cdef Context* context = self.context(flow, Scope.TARGET, now)
        cdef Target* target = as_target(context)
        tally_distinct(&self.context(flow, Scope.TARGET_NET, now).tally, Counter.HOSTS, target.opened_at)
        self._count_traits(flow, TARGETS, flow.traits)
        target.opened_at = now
        cdef bint is_full = target.newcomers_spent_until - now >= self.newcomer_rate.credit
        cdef bint overflow = self._is_overflow(&flow.ends, target, now)
        cdef bint other_port = overflow and is_full and flow.ends.dst_port != target.overflow_port
        if other_port and spend(&target.other_ports_spent_until, OTHER_PORTS_RATE, now):
            # By its port it is no part of the flood. It may be a slow scan, so the flood must not push its contexts out.
            self.admit(flow, now)
            for scope in range(<int>SCOPES):
                requeue(&self.scopes[scope].table, flow.contexts[scope].slot, SEEN_AGAIN)
        elif overflow:
            target.overflow_port = flow.ends.dst_port
            flow.overflow, self.flows_lost_at = True, now
            tally_add(&context.tally, Counter.HOSTS, 1)
            context.unreported_flows += 1
            context.unreported_packets += 1
        else:
            self.admit(flow, now)

    cdef bint _is_overflow(self, const Endpoints* ends, Target* target, int64_t now) noexcept nogil:
        # Past the target's allowance or that of all targets, an unknown source must come twice, as spoofed ones do not.
        cdef Key source = scope_key(ends, Scope.SOURCE)
        if find(&self.scopes[<int>Scope.SOURCE].table, &source) != NO_SLOT:
            return False
        if spend(&target.newcomers_spent_until, self.newcomer_rate, now):
            if spend(&self.all_newcomers_spent_until, self.all_newcomers_rate, now):
                return False
        cdef uint64_t digest = public_hash(&source)
        cdef uint16_t* mark = &self.turned_away[digest % TURNED_AWAY_SLOTS]
        cdef uint16_t fingerprint = digest >> 48 | 1
        if mark[0] == fingerprint:
            return False
        mark[0] = fingerprint
        return True

    cdef void admit(self, Flow* flow, int64_t now) noexcept nogil:
        """Give a flow the contexts other than its target's."""
        cdef bint was_overflow = flow.overflow
        if was_overflow:
            self.flows_lost_at = now
        flow.overflow = False
        cdef Context* source = self.context(flow, Scope.SOURCE, now)
        cdef Context* target = self.context(flow, Scope.TARGET, now)
        cdef Context* pair = self.context(flow, Scope.PAIR, now)
        cdef Context* service = self.context(flow, Scope.SERVICE, now)
        cdef Pair* of_pair = as_pair(pair)
        cdef Service* of_service = as_service(service)
        cdef int group = protocol_group(&flow.ends)
        cdef int counter
        self._renew(flow, now)
        self._count_traits(flow, EVERY_SCOPE & ~TARGETS, flow.traits)

        cdef int64_t pair_at = of_pair.opened_at[group], service_at = of_service.opened_at
        if pair_at == 0:
            of_pair.host_traits[group] = self._host_traits(&flow.ends, as_source(source))
            of_pair.is_near = of_pair.host_traits[group] >> (Counter.NEAR_HOSTS - Counter.HOSTS) & 1
        cdef uint32_t host_traits = of_pair.host_traits[group]
        for counter in range(Counter.HOSTS, Counter.SERVICES):
            if of_pair.is_near if counter == Counter.NEAR_HOSTS else host_traits >> (counter - Counter.HOSTS) & 1:
                tally_distinct(&source.tally, counter, pair_at)
        if find_heard(self.heard, flow.ends.dst, flow.ends.tenant) != NULL:
            count_heard(source, of_pair, group, now)
        if not was_overflow:
            tally_distinct(&target.tally, Counter.HOSTS, pair_at)
        tally_distinct(&source.tally, Counter.SERVICES, service_at)
        tally_distinct(&pair.tally, Counter.SERVICES, service_at)
        if flow.ends.proto in (TCP, UDP) and flow.ends.dst_port < 1024:
            tally_distinct(&pair.tally, Counter.SYSTEM_SERVICES, service_at)
        cdef int64_t gap = now - service_at
        if gap > PERIOD_ERROR * max(gap - of_service.gap, of_service.gap - gap):
            tally_add(&service.tally, Counter.PERIODIC, 1)
        self._count_networks(flow, pair_at, now)
        of_service.gap, of_pair.opened_at[group], of_service.opened_at = gap, now, now

    cdef uint32_t _host_traits(self, const Endpoints* ends, Source* source) noexcept nogil:
        """How a host that is new to the source stands to those that it has tried. A sweep is orderly, or dense."""
        cdef Address host = ends.dst, before = source.latest_host
        cdef bint near = host.high == before.high and host.low >> 16 == before.low >> 16
        cdef bint is_next = source.latest_port != 0 and near and host.low - before.low + 2 <= 4
        cdef bint same_port = source.latest_port == ends.dst_port + 1
        source.latest_host, source.latest_port = host, ends.dst_port + 1
        cdef Endpoints beside = ends[0]
        beside.dst.low = host.low - 1
        cdef Key below = scope_key(&beside, Scope.PAIR)
        beside.dst.low = host.low + 1
        cdef Key above = scope_key(&beside, Scope.PAIR)
        cdef const Table* pairs = &self.scopes[<int>Scope.PAIR].table
        cdef bint adjacent = find(pairs, &below) != NO_SLOT or find(pairs, &above) != NO_SLOT
        return (
            1 | near << (Counter.NEAR_HOSTS - Counter.HOSTS) | is_next << (Counter.NEXT_HOSTS - Counter.HOSTS)
            | adjacent << (Counter.ADJACENT_HOSTS - Counter.HOSTS) | same_port << (Counter.SAME_PORT_HOSTS - Counter.HOSTS)
        )

    cdef void _count_networks(self, Flow* flow, int64_t pair_at, int64_t now) noexcept nogil:
        cdef Context* net_pair = self.context(flow, Scope.NET_PAIR, now)
        cdef Service* net_service = as_service(self.context(flow, Scope.NET_SERVICE, now))
        tally_distinct(&net_pair.tally, Counter.HOSTS, pair_at)
        tally_distinct(&net_pair.tally, Counter.SERVICES, net_service.opened_at)
        net_service.opened_at = now

    cdef float askers_of(self, const Endpoints* ends, int64_t now) noexcept nogil:
        """How many hosts have lately turned to the flow's source, as they do to a gateway or a server."""
        cdef Endpoints inward = ends[0]
        inward.dst, inward.reply_only = ends.src, False
        cdef Key key = scope_key(&inward, Scope.TARGET)
        cdef Contexts* targets = &self.scopes[<int>Scope.TARGET]
        cdef int32_t slot = find(&targets.table, &key)
        if slot == NO_SLOT:
            return 0
        return tally_level(&(<Context*>context_at(targets, slot, now)).tally, Counter.HOSTS, LONG, now)

    cdef void add_traits(self, Flow* flow, uint32_t traits, int64_t now) noexcept nogil:
        if traits >> Counter.BRIEF & 1:
            traits |= self._resembles_last_session(flow, Scope.SERVICE, now) << Counter.ALIKE
            traits |= self._resembles_last_session(flow, Scope.NET_SERVICE, now) << Counter.NET_ALIKE
        flow.traits |= traits
        self._count_traits(flow, self._renew(flow, now), traits)

    cdef inline void _count_traits(self, const Flow* flow, uint32_t scopes, uint32_t traits) noexcept nogil:
        """The flow's contexts in those scopes are current."""
        cdef uint32_t left = traits
        cdef Context* context
        while left:
            self._add_at_start(flow, scopes, lowest_bit(left))
            left &= left - 1
        left = scopes if traits >> Counter.FLOWS & 1 else 0
        while left:
            context = self._context_in(flow, lowest_bit(left), flow.start)
            context.activity += context.activity < 255
            tally_add_at(&context.tally, Counter.RESTYLED, flow.start, has_changed(&context.style, flow.style))
            left &= left - 1
        left = scopes & self.keepers[<int>Counter.RESIZED] if traits >> Counter.TALKED & 1 else 0
        while left:
            context = self._context_in(flow, lowest_bit(left), flow.start)
            tally_add_at(&context.tally, Counter.RESIZED, flow.start, has_changed(&context.first_message, flow.first_message))
            left &= left - 1

    cdef inline void _add_at_start(self, const Flow* flow, uint32_t scopes, size_t counter) noexcept nogil:
        scopes &= self.keepers[counter]
        while scopes:
            tally_add_at(&self._context_in(flow, lowest_bit(scopes), flow.start).tally, counter, flow.start, 1)
            scopes &= scopes - 1

    cdef inline void _add(self, const Flow* flow, uint32_t scopes, size_t counter, float amount, int64_t now) noexcept nogil:
        scopes &= self.keepers[counter]
        while scopes:
            tally_add(&self._context_in(flow, lowest_bit(scopes), now).tally, counter, amount)
            scopes &= scopes - 1

    cdef bint _resembles_last_session(self, Flow* flow, int scope, int64_t now) noexcept nogil:
        cdef Context* context = self.context(flow, scope, now)
        if context == NULL:
            return False
        cdef Service* service = as_service(context)
        cdef bint alike = service.brief_bytes[OUT] + service.brief_bytes[BACK] > 0
        cdef int side
        for side in range(2):
            alike &= -ALIKE_BYTES <= <int64_t>flow.sides[side].bytes - service.brief_bytes[side] <= ALIKE_BYTES
            service.brief_bytes[side] = flow.sides[side].bytes
        return alike

    cdef void add_success(self, Flow* flow, int64_t now) noexcept nogil:
        flow.succeeded = True
        cdef Context* source = self.context(flow, Scope.SOURCE, now)
        cdef Context* pair = self.context(flow, Scope.PAIR, now)
        cdef Service* service = as_service(self.context(flow, Scope.SERVICE, now))
        cdef int group = protocol_group(&flow.ends)
        tally_distinct(&source.tally, Counter.LIVE_HOSTS, as_pair(pair).succeeded_at[group])
        tally_distinct(&source.tally, Counter.LIVE_SERVICES, service.succeeded_at)
        tally_distinct(&pair.tally, Counter.LIVE_SERVICES, service.succeeded_at)
        as_pair(pair).succeeded_at[group] = service.succeeded_at = now
        count_heard(source, as_pair(pair), group, now)
        cdef Service* net_service = as_service(self.context(flow, Scope.NET_SERVICE, now))
        tally_distinct(&self.context(flow, Scope.NET_PAIR, now).tally, Counter.LIVE_SERVICES, net_service.succeeded_at)
        net_service.succeeded_at = now

    cdef void add_dhcp_client(self, Flow* flow, int64_t now) noexcept nogil:
        if find_heard(self.dhcp_clients, Address(0, flow.mac), flow.ends.tenant) == NULL:
            note_heard(self.dhcp_clients, Address(0, flow.mac), flow.ends.tenant)
            tally_add(&self.context(flow, Scope.TARGET, now).tally, Counter.NEW_MACS, 1)

    cdef void set_held(self, Flow* flow, bint held) noexcept nogil:
        cdef int scope
        if held == flow.held:
            return
        flow.held = held
        for scope in range(<int>SCOPES):
            if is_current(&self.scopes[scope].table, flow.contexts[scope]):
                (<Context*>entry_at(&self.scopes[scope], flow.contexts[scope].slot)).held += 1 if held else -1

    cdef void add_volume(self, Flow* flow, int64_t now) noexcept nogil:
        """Volume reaches the windows at a flow's start and with each row, so most packets touch their flow only."""
        cdef Side* out = &flow.sides[OUT]
        cdef Side* back = &flow.sides[BACK]
        cdef uint32_t scopes = self._renew(flow, now)
        self._add(flow, scopes, Counter.PACKETS, out.packets - out.counted_packets, now)
        self._add(flow, scopes, Counter.PACKETS_BACK, back.packets - back.counted_packets, now)
        self._add(flow, scopes, Counter.BYTES, out.bytes - out.counted_bytes, now)
        self._add(flow, scopes, Counter.BYTES_BACK, back.bytes - back.counted_bytes, now)
        self._add(flow, scopes, Counter.MESSAGES, out.messages - out.counted_messages, now)
        out.counted_packets, out.counted_bytes, out.counted_messages = out.packets, out.bytes, out.messages
        back.counted_packets, back.counted_bytes = back.packets, back.bytes

    cdef inline Context* context(self, Flow* flow, int scope, int64_t now) noexcept nogil:
        """The flow's context, begun afresh if it was evicted. NULL for what an overflow flow lacks."""
        cdef Contexts* contexts = &self.scopes[scope]
        if not scopes_of(flow) >> scope & 1:
            return NULL
        if not is_current(&contexts.table, flow.contexts[scope]):
            self._obtain(flow, scope, now)
        return self._context_in(flow, scope, now)

    cdef inline Context* _context_in(self, const Flow* flow, size_t scope, int64_t time) noexcept nogil:
        """One that is known to be current, rolled up to that time at least."""
        return <Context*>context_at(&self.scopes[scope], flow.contexts[scope].slot, time)

    cdef inline uint32_t _renew(self, Flow* flow, int64_t now) noexcept nogil:
        """Makes the flow's contexts current, and returns the scopes in which it has one."""
        cdef uint32_t scopes = scopes_of(flow)
        cdef int scope
        for scope in range(<int>SCOPES):
            if scopes >> scope & 1 and not is_current(&self.scopes[scope].table, flow.contexts[scope]):
                self._obtain(flow, scope, now)
        return scopes

    cdef void _obtain(self, Flow* flow, int scope, int64_t now) noexcept nogil:
        cdef Contexts* contexts = &self.scopes[scope]
        cdef Key key = scope_key(&flow.ends, scope)
        cdef int32_t slot = obtain(contexts, &key, now)
        flow.contexts[scope] = ref_to(&contexts.table, slot)
        (<Context*>entry_at(contexts, slot)).held += flow.held

    cdef void read(self, Flow* flow, int64_t now, float* levels, float* counts, Coverage* coverage) noexcept nogil:
        cdef Contexts* contexts
        cdef Context* context
        cdef int32_t slot
        cdef int scope
        self._renew(flow, now)
        for scope in range(<int>SCOPES):
            contexts, slot = &self.scopes[scope], flow.contexts[scope].slot
            coverage[scope] = read_context(contexts, slot, now, levels, counts)
            if slot == NO_SLOT:
                continue
            context = <Context*>entry_at(contexts, slot)
            levels[contexts.first_level + cell_number(&contexts.layout, Counter.HELD, BURST)] = context.held
            if flow.has_row:
                # A lasting flow is as good a sign of a real host as a second flow is.
                context.used_at = now
                requeue(&contexts.table, slot, SEEN_AGAIN)
        if has(flow, Counter.COMPLETED):
            self._see_past_failed_handshakes(levels)

    cdef void _see_past_failed_handshakes(self, float* levels) noexcept nogil:
        # A real connection is no part of a SYN flood on its target, which must neither hide it nor get it blamed.
        # So it sees the target as if its source were the only client.
        cdef const Layout* layout = &self.scopes[<int>Scope.TARGET].layout
        cdef float* target = levels + self.scopes[<int>Scope.TARGET].first_level
        cdef float completed = target[cell_number(layout, Counter.COMPLETED, RECENT)]
        cdef size_t cell, span
        if target[cell_number(layout, Counter.FLOWS, RECENT)] <= FLOODED * (1 + completed):
            return
        clear_levels(&self.scopes[<int>Scope.TARGET_NET], levels)
        for cell in range(layout.cells):
            target[cell] = levels[self.pair_levels[cell]]
        for span in range(SPANS):
            cell = cell_number(layout, Counter.HOSTS, span)
            target[cell] = min(target[cell], <float>1)


cdef str pair_level(str level):
    """The level that stands in for a target's, in `_see_past_failed_handshakes`."""
    return level if level.endswith(".held") else level.replace("target.", "pair.").replace(".hosts", ".flows")


cdef inline uint32_t scopes_of(const Flow* flow) noexcept nogil:
    return TARGETS if flow.overflow else EVERY_SCOPE


cdef inline void count_heard(Context* source, Pair* pair, int group, int64_t now) noexcept nogil:
    tally_distinct(&source.tally, Counter.HEARD_HOSTS, pair.heard_at[group])
    pair.heard_at[group] = now


cdef inline bint has_changed(uint32_t* remembered, uint32_t value) noexcept nogil:
    # 0 stands for "none".
    cdef bint changed = (value != 0) & (remembered[0] != 0) & (remembered[0] != value)
    remembered[0] = value or remembered[0]
    return changed

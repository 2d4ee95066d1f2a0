"""Sliding windows around each flow: of its source, its target, the pair, the service within the pair, and their networks.

Sources, targets and services are kept apart by protocol; a pair spans TCP, UDP and ICMP. ARP and replies whose
requests were never seen have contexts of their own, so that a victim's answers are not mixed with what it starts.
"""

cimport cython
from libc.stdint cimport int32_t

from roadwatch.decode.packet cimport TCP, UDP, Address
from roadwatch.meter.clock cimport SECOND, spend
from roadwatch.meter.flows.flow cimport BACK, OUT, Side, has, uncounted_packets
from roadwatch.meter.flows.scopes cimport Counter, Scope, protocol_group, scope_key
from roadwatch.meter.table cimport NO_SLOT, Key, Table, begin_lookup, end_lookup, find, prefetch, public_hash, requeue
from roadwatch.meter.windows.contexts cimport SEEN_AGAIN, clear_levels, context_at, create_contexts, lay_out, read_context
from roadwatch.meter.windows.heard cimport HEARD_SLOTS, find_heard, note_heard
from roadwatch.meter.windows.ip_contexts cimport (
    Pair, Service, as_pair, as_service, as_source, as_target, context_of, has_context, obtain_contexts,
)
from roadwatch.meter.windows.places cimport add_in, list_places
from roadwatch.meter.windows.tally cimport (
    BURST, LONG, RECENT, SPANS, Layout, Tally, cell_number, tally_add, tally_distinct, tally_level, tally_roll,
)
from roadwatch.meter.windows.traits cimport count_traits, resembles_last_session

from roadwatch.meter.flows import scopes as names


cdef enum:
    TURNED_AWAY_SLOTS = 1 << 18
    FLOODED_TARGETS = 5  # that can use their whole allowance of newcomers at once
    FLOODED = 5  # flows for each completed handshake
    PERIOD_ERROR = 20  # two gaps are the same if they differ by less than this part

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
        list_places(&self.of_all, self.scopes, 0, SCOPES)
        list_places(&self.of_targets, self.scopes, 0, Scope.SOURCE)
        list_places(&self.of_others, self.scopes, Scope.SOURCE, SCOPES)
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

    cdef void open(self, Flow* flow, int64_t now) noexcept nogil:
        """Count a flow that has just started, or has just turned round."""
        cdef int scope
        cdef Lookup source  # for `_is_overflow`, fetched while the target's contexts are found
        source.key = scope_key(&flow.ends, Scope.SOURCE)
        cdef uint64_t digest = public_hash(&source.key)
        prefetch(&self.turned_away[digest % TURNED_AWAY_SLOTS], 1)
        begin_lookup(&self.scopes[<int>Scope.SOURCE].table, &source)
        flow.overflow = False
        obtain_contexts(self.scopes, flow, 0, Scope.SOURCE, now)
        cdef Context* context = context_of(flow, Scope.TARGET)
        cdef Target* target = as_target(context)
        tally_distinct(flow.tallies[<int>Scope.TARGET_NET], Counter.HOSTS, target.opened_at)
        count_traits(flow, &self.of_targets, flow.traits)
        target.opened_at = now
        cdef bint is_full = target.newcomers_spent_until - now >= self.newcomer_rate.credit
        cdef bint overflow = self._is_overflow(&source, digest, target, now)
        cdef bint other_port = overflow and is_full and flow.ends.dst_port != target.overflow_port
        if other_port and spend(&target.other_ports_spent_until, OTHER_PORTS_RATE, now):
            # By its port it is no part of the flood. It may be a slow scan, so the flood must not push its contexts out.
            self.admit(flow, now)
            for scope in range(<int>SCOPES):
                requeue(&self.scopes[scope].table, context_of(flow, scope).slot, SEEN_AGAIN)
        elif overflow:
            target.overflow_port = flow.ends.dst_port
            flow.overflow, self.flows_lost_at = True, now
            tally_add(&context.tally, Counter.HOSTS, 1)
            context.unreported_flows += 1
            context.unreported_packets += 1
        else:
            self.admit(flow, now)

    cdef bint _is_overflow(self, const Lookup* source, uint64_t digest, Target* target, int64_t now) noexcept nogil:
        # Past the target's allowance or that of all targets, an unknown source must come twice, as spoofed ones do not.
        if end_lookup(&self.scopes[<int>Scope.SOURCE].table, source) != NO_SLOT:
            return False
        if spend(&target.newcomers_spent_until, self.newcomer_rate, now):
            if spend(&self.all_newcomers_spent_until, self.all_newcomers_rate, now):
                return False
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
        obtain_contexts(self.scopes, flow, Scope.SOURCE, SCOPES, now)
        cdef Context* source = context_of(flow, Scope.SOURCE)
        cdef Context* target = self.context(flow, Scope.TARGET, now)
        cdef Context* pair = context_of(flow, Scope.PAIR)
        cdef Context* service = context_of(flow, Scope.SERVICE)
        cdef Pair* of_pair = as_pair(pair)
        cdef Service* of_service = as_service(service)
        cdef int group = protocol_group(&flow.ends)
        cdef int counter
        count_traits(flow, &self.of_others, flow.traits)

        cdef int64_t pair_at = of_pair.opened_at[group], service_at = of_service.opened_at
        if pair_at == 0:
            of_pair.host_traits[group] = self._host_traits(&flow.ends, as_source(source))
            of_pair.is_near = of_pair.host_traits[group] >> (Counter.NEAR_HOSTS - Counter.HOSTS) & 1
        cdef uint32_t host_traits = of_pair.host_traits[group]
        for counter in range(<int>Counter.HOSTS, <int>Counter.SERVICES):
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
        count_networks(flow, pair_at, now)
        of_service.gap, of_pair.opened_at[group], of_service.opened_at = gap, now, now

    cdef uint32_t _host_traits(self, const Endpoints* ends, Source* source) noexcept nogil:
        """How a host that is new to the source stands to those that it has tried. A sweep is orderly, or dense."""
        cdef Address host = ends.dst, before = source.latest_host
        cdef bint near = host.high == before.high and host.low >> 16 == before.low >> 16
        cdef bint is_next = source.latest_port != 0 and near and host.low - before.low + 2 <= 4
        cdef bint same_port = source.latest_port == <uint32_t>ends.dst_port + 1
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
        self._renew(flow, now)
        if traits >> Counter.BRIEF & 1 and not flow.overflow:
            traits |= resembles_last_session(flow, Scope.SERVICE) << Counter.ALIKE
            traits |= resembles_last_session(flow, Scope.NET_SERVICE) << Counter.NET_ALIKE
        flow.traits |= traits
        count_traits(flow, self._places(flow), traits)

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
        cdef size_t scope
        if held == flow.held:
            return
        flow.held = held
        for scope in range(self._places(flow).end_scope):
            if has_context(flow, scope):
                context_of(flow, scope).held += 1 if held else -1

    cdef void add_volume(self, Flow* flow, int64_t now) noexcept nogil:
        """Volume reaches the windows at a flow's start and with each row, so most packets touch their flow only."""
        cdef Side* out = &flow.sides[OUT]
        cdef Side* back = &flow.sides[BACK]
        cdef const Places* places = self._places(flow)
        cdef size_t scope
        self._renew(flow, now)
        for scope in range(places.end_scope):
            tally_roll(flow.tallies[scope], now)
        add_in(places, flow.tallies, Counter.PACKETS, uncounted_packets(out))
        add_in(places, flow.tallies, Counter.PACKETS_BACK, uncounted_packets(back))
        add_in(places, flow.tallies, Counter.BYTES, out.bytes - out.counted_bytes)
        add_in(places, flow.tallies, Counter.BYTES_BACK, back.bytes - back.counted_bytes)
        add_in(places, flow.tallies, Counter.MESSAGES, <uint32_t>out.messages - out.counted_messages)
        out.counted_packets, out.counted_bytes, out.counted_messages = out.packets, out.bytes, out.messages
        back.counted_packets, back.counted_bytes = back.packets, back.bytes

    cdef Context* context(self, Flow* flow, int scope, int64_t now) noexcept nogil:
        """The flow's context, begun afresh if it was evicted. An overflow flow has only its target's."""
        if not has_context(flow, scope):
            self._obtain(flow, scope, now)
        tally_roll(flow.tallies[scope], now)
        return context_of(flow, scope)

    cdef inline const Places* _places(self, const Flow* flow) noexcept nogil:
        return &self.of_targets if flow.overflow else &self.of_all

    cdef inline void _renew(self, Flow* flow, int64_t now) noexcept nogil:
        """Begin afresh those of the flow's contexts that were evicted."""
        cdef size_t scope
        for scope in range(self._places(flow).end_scope):
            if not has_context(flow, scope):
                self._obtain(flow, scope, now)

    cdef void _obtain(self, Flow* flow, size_t scope, int64_t now) noexcept nogil:
        obtain_contexts(self.scopes, flow, scope, scope + 1, now)

    cdef void read(self, Flow* flow, int64_t now, float* levels, float* counts, Coverage* coverage) noexcept nogil:
        cdef size_t scope, end_scope = self._places(flow).end_scope
        cdef Contexts* contexts
        cdef Context* context
        self._renew(flow, now)
        for scope in range(end_scope, <size_t>SCOPES):
            coverage[scope] = read_context(&self.scopes[scope], NULL, now, levels, counts)
        for scope in range(end_scope):
            contexts, context = &self.scopes[scope], context_of(flow, scope)
            coverage[scope] = read_context(contexts, &context.tally, now, levels, counts)
            levels[contexts.first_level + cell_number(&contexts.layout, Counter.HELD, BURST)] = context.held
            if flow.has_row:
                # A lasting flow is as good a sign of a real host as a second flow is.
                context.used_at = now
                requeue(&contexts.table, context.slot, SEEN_AGAIN)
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
        for span in range(<size_t>SPANS):
            cell = cell_number(layout, Counter.HOSTS, span)
            target[cell] = min(target[cell], <float>1)


cdef str pair_level(str level):
    """The level that stands in for a target's, in `_see_past_failed_handshakes`."""
    return level if level.endswith(".held") else level.replace("target.", "pair.").replace(".hosts", ".flows")


cdef inline void count_networks(Flow* flow, int64_t pair_at, int64_t now) noexcept nogil:
    cdef Tally* net_pair = flow.tallies[<int>Scope.NET_PAIR]
    cdef Service* net_service = as_service(context_of(flow, Scope.NET_SERVICE))
    tally_distinct(net_pair, Counter.HOSTS, pair_at)
    tally_distinct(net_pair, Counter.SERVICES, net_service.opened_at)
    net_service.opened_at = now


cdef inline void count_heard(Context* source, Pair* pair, int group, int64_t now) noexcept nogil:
    tally_distinct(&source.tally, Counter.HEARD_HOSTS, pair.heard_at[group])
    pair.heard_at[group] = now

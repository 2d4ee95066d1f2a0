# Which packets go into the history. Every sender has an allowance for each host that it talks to, so a flood or a
# download uses up only its own. What is left out is counted, and the next record stands for it.
#
# Forged addresses would each get a new allowance. So a pair's first packets are also paid for by its two hosts, and
# by all hosts together.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from roadwatch.decode.packet cimport ACK, KIND_V2X, RST, SYN, TCP, Packet
from roadwatch.evidence.record cimport (
    NEW_PAIR, POOLED_AT_SOURCE, POOLED_AT_TARGET, Skipped, digest_of, host_digest,
)
from roadwatch.meter.clock cimport SECOND, Rate, spend
from roadwatch.meter.flows.identify cimport is_unspecified


cdef enum:
    PAIRS = 2048
    HOSTS = 256
    ESTABLISHED = 4  # packets, after which a pair pays for itself, and no newcomer takes its place
    KEEPS_PLACE = 120 * SECOND  # since its last packet

cdef enum:  # each allowance is so many packets at once, and then one in so many microseconds
    PAIR_BURST = 64
    PROBE_BURST = 1100  # for packets to ever new ports, so that a scan of 1,000 is there whole when its incident opens
    ANSWER_BURST = 1200
    PAIR_GAP = SECOND // 2
    HOST_BURST = 300
    HOST_GAP = SECOND // 8
    ALL_BURST = 1200
    ALL_GAP = SECOND // 32


cdef struct Allowance:
    int64_t spent_until
    int64_t used_at
    Skipped skipped

cdef struct Pair:
    Allowance allowance
    uint32_t check
    uint32_t since  # seconds
    uint32_t port   # that it last probed
    uint32_t packets

cdef struct Admission:
    Pair pairs[PAIRS]
    Allowance sources[HOSTS]
    Allowance targets[HOSTS]
    int64_t all_spent_until
    int64_t extras_spent_until  # on a busy link, an ordinary conversation gets its steady share but no burst

cdef struct Verdict:  # what a record of the packet needs to know
    Skipped skipped
    uint32_t since
    uint32_t flags


cdef inline bint admits(
    Admission* admission, const Packet* packet, uint32_t length, int64_t now, Verdict* verdict
) noexcept nogil:
    cdef uint64_t sender = packet.src_mac if is_unspecified(packet.src) else 0
    cdef uint64_t digest = digest_of(packet.src, packet.dst, packet.tenant ^ sender)
    cdef Pair* pair = &admission.pairs[digest % PAIRS]
    cdef uint32_t check = digest >> 32
    if pair.check != check:
        verdict.flags, verdict.since = NEW_PAIR, now // SECOND
        if pair.packets < ESTABLISHED or now - pair.allowance.used_at > KEEPS_PLACE:
            pair[0] = Pair(Allowance(0, now, Skipped(0, 0, 0)), check, verdict.since, 0, 1)
        return packet.kind == KIND_V2X or admits_newcomer(admission, packet, length, now, verdict)
    verdict.flags, verdict.since = 0, pair.since
    if packet.kind == KIND_V2X:  # the radio has a history of its own
        return True
    if pair.packets < ESTABLISHED:
        pair.packets += 1
        pair.allowance.used_at = now
        return admits_newcomer(admission, packet, length, now, verdict)
    cdef int64_t burst = burst_for(pair, packet)
    if not affords(&pair.allowance, burst, PAIR_GAP, now):
        return skip(&pair.allowance, length, verdict)
    cdef bint is_extra = burst == PAIR_BURST and pair.allowance.spent_until > now
    if is_extra and not spend(&admission.extras_spent_until, Rate(ALL_GAP, <int64_t>ALL_BURST * ALL_GAP), now):
        return skip(&pair.allowance, length, verdict)
    charge(&pair.allowance, PAIR_GAP, now)
    return collect(&pair.allowance, verdict, 0)


cdef inline int64_t burst_for(Pair* pair, const Packet* packet) noexcept nogil:
    cdef uint32_t before = pair.port
    if packet.proto == TCP and packet.tcp_flags & (SYN | ACK) == SYN | ACK:
        return ANSWER_BURST
    if packet.proto == TCP and (packet.payload or packet.tcp_flags & RST):
        return PAIR_BURST
    pair.port = packet.dst_port
    return PAIR_BURST if pair.port == before else PROBE_BURST


cdef inline bint admits_newcomer(
    Admission* admission, const Packet* packet, uint32_t length, int64_t now, Verdict* verdict
) noexcept nogil:
    cdef Allowance* target = &admission.targets[host_digest(packet.dst) % HOSTS]
    if not affords(target, HOST_BURST, HOST_GAP, now):
        return skip(target, length, verdict)
    cdef Allowance* source = &admission.sources[host_digest(packet.src) % HOSTS]
    if not affords(source, HOST_BURST, HOST_GAP, now):
        return skip(source, length, verdict)
    if not spend(&admission.all_spent_until, Rate(ALL_GAP, <int64_t>ALL_BURST * ALL_GAP), now):
        return skip(target, length, verdict)
    charge(source, HOST_GAP, now)
    charge(target, HOST_GAP, now)
    if target.skipped.packets:
        return collect(target, verdict, POOLED_AT_TARGET)
    return collect(source, verdict, POOLED_AT_SOURCE)


cdef inline bint affords(Allowance* allowance, int64_t burst, int64_t gap, int64_t now) noexcept nogil:
    if now - allowance.used_at > SECOND:  # the next record would count them at the wrong time
        allowance.skipped = Skipped(0, 0, 0)
    allowance.used_at = now
    return allowance.spent_until - now < burst * gap


cdef inline void charge(Allowance* allowance, int64_t gap, int64_t now) noexcept nogil:
    allowance.spent_until = max(allowance.spent_until, now) + gap


cdef inline bint skip(Allowance* allowance, uint32_t length, const Verdict* verdict) noexcept nogil:
    allowance.skipped.packets += 1
    allowance.skipped.bytes += length
    allowance.skipped.new_pairs += verdict.flags & NEW_PAIR != 0
    return False


cdef inline bint collect(Allowance* allowance, Verdict* verdict, uint32_t flag) noexcept nogil:
    verdict.skipped, allowance.skipped = allowance.skipped, Skipped(0, 0, 0)
    if verdict.skipped.packets:
        verdict.flags |= flag
    return True

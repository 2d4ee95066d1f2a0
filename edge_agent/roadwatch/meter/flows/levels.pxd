# A flow's own statistics, as the levels that the feature table calls `flow.NAME`.

from libc.stdint cimport int64_t, uint8_t, uint16_t

from roadwatch.decode.packet cimport KIND_ARP, SYN, TCP, UDP
from roadwatch.meter.clock cimport SECOND
from roadwatch.meter.flows.flow cimport (
    AS_ROUTER, BACK, HIGH_PREFERENCE, NO_LIFETIME, OUT, OVERRIDES, Flow, Side, has, new_packets,
)
from roadwatch.meter.flows.identify cimport is_icmp, is_unspecified
from roadwatch.meter.flows.ports cimport DNS_OVER_TLS, ServiceClass, is_dhcp, is_udp_login, service_class
from roadwatch.meter.flows.scopes cimport Counter


cdef struct FlowLevels:
    float arp, tcp, udp, icmp
    float login, web, names, amplifier, other_service, unknown_service
    float reply_only, to_group, handshake
    float odd, answered, refused, completed, aborted, closed
    float age, longest_gap, since_row
    float packets, packets_back, bytes, bytes_back, messages, messages_back
    float new_packets, new_packets_back
    float smallest, largest, turns, syns, fragments
    float ip, other_protocol, dhcp, udp_login, dns_over_tls, same_ports, no_address
    float server_first, server_closed, first_message, smallest_back, largest_back
    float size_changes, size_changes_back, echoes, mac_changes
    float router_advert, high_preference, no_lifetime, overrides
    float target_heard, asked_by  # these two are the meter's to fill


cdef inline float seconds(int64_t microseconds) noexcept nogil:
    return <float>microseconds / <float>SECOND


cdef inline void describe_flow(const Flow* flow, int64_t now, FlowLevels* own) noexcept nogil:
    cdef const Side* out = &flow.sides[OUT]
    cdef const Side* back = &flow.sides[BACK]
    cdef uint8_t proto = flow.ends.proto
    cdef ServiceClass service = ServiceClass.OTHER
    cdef uint16_t port = 0
    if proto in (TCP, UDP):
        port = flow.ends.src_port if flow.ends.reply_only else flow.ends.dst_port
        service = service_class(port)
    own.arp, own.tcp, own.udp, own.icmp = flow.ends.kind == KIND_ARP, proto == TCP, proto == UDP, is_icmp(proto)
    own.login, own.web = service == ServiceClass.LOGIN, service == ServiceClass.WEB
    own.names, own.amplifier = service == ServiceClass.NAMES, service == ServiceClass.AMPLIFIER
    own.other_service, own.unknown_service = service == ServiceClass.OTHER, service == ServiceClass.UNKNOWN
    own.reply_only, own.to_group, own.handshake = flow.ends.reply_only, flow.to_group, out.tcp_flags & SYN != 0
    own.odd, own.answered = has(flow, Counter.ODD), has(flow, Counter.ANSWERED)
    own.refused, own.completed = has(flow, Counter.REFUSED), has(flow, Counter.COMPLETED)
    own.aborted, own.closed = has(flow, Counter.ABORTED), flow.closed
    own.age, own.longest_gap = seconds(flow.last - flow.start), seconds(flow.longest_gap)
    own.since_row = seconds(max(now - flow.row_time, <int64_t>1000))
    own.packets, own.bytes, own.messages = out.packets, out.bytes, out.messages
    own.packets_back, own.bytes_back, own.messages_back = back.packets, back.bytes, back.messages
    own.new_packets, own.new_packets_back = new_packets(out), new_packets(back)
    own.smallest, own.largest = out.smallest, out.largest
    own.turns, own.syns, own.fragments = flow.turns, flow.syns, flow.fragments
    own.ip, own.other_protocol = not own.arp, not (own.arp or own.tcp or own.udp or own.icmp)
    own.dhcp, own.udp_login = proto == UDP and is_dhcp(port), is_udp_login(port)
    own.dns_over_tls, own.same_ports = port == DNS_OVER_TLS, port != 0 and flow.ends.src_port == flow.ends.dst_port
    own.no_address, own.mac_changes = is_unspecified(flow.ends.src), flow.mac_changes
    own.server_first, own.server_closed = flow.server_first, has(flow, Counter.SERVER_CLOSED)
    own.first_message, own.smallest_back, own.largest_back = flow.first_message, back.smallest, back.largest
    own.size_changes, own.size_changes_back, own.echoes = out.size_changes, back.size_changes, flow.echoes
    own.router_advert, own.high_preference = flow.advert & AS_ROUTER != 0, flow.advert & HIGH_PREFERENCE != 0
    own.no_lifetime, own.overrides = flow.advert & NO_LIFETIME != 0, flow.advert & OVERRIDES != 0

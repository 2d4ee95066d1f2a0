"""Who talks to whom on which service, and the class New Connection."""

from functools import partial

from roadwatch.decode.packet import ICMP, ICMPV6, KIND_IP, TCP, UDP, Address, to_ip
from roadwatch.incidents.classes import NEW_CONNECTION
from roadwatch.meter.batch import Subject
from roadwatch.site.inventory.churn import OUTSIDE
from roadwatch.site.inventory.clock import HOUR, MINUTE
from roadwatch.site.inventory.connections.routes import (
    ANY,
    TIME,
    Connection,
    End,
    Route,
    is_open_set,
    is_outside,
    members_of,
    service_text,
    sets_of,
)
from roadwatch.site.inventory.connections.successions import former_address_of, predecessor_of
from roadwatch.site.inventory.context import Context
from roadwatch.site.inventory.devices import Devices, may_be_own
from roadwatch.site.inventory.entries import Entries, State
from roadwatch.site.inventory.findings import NO_ROW, Finding, reason
from roadwatch.site.inventory.listening.notices import TUNNELLED, ConversationNotice, Interest

MAX_CONNECTIONS = 768
TAKEN_AT_ONCE = 8  # each needs a look at all the others, on the capturing thread
WAIT = 30  # seconds, for the models to name an attack first
FLOOD_LEAD = 5 * MINUTE  # a flood's first connections come before its incident does
BUSY, OUT_OF = 4, 5  # minutes
PERSISTENT = 12  # minutes with packets, however far apart
MANAGED = 3  # services between two hosts, after which one more is no surprise
SSH = 22
CARRIERS = {1: 4, 2: 47, 3: 47}  # IP protocols, by kind of tunnel; the rest use UDP
MINOR = {(ICMP, 0), (UDP, 53), TIME}  # any host may ping, or ask for a name or the time, once in a while


class Connections:
    def __init__(self, context: Context, devices: Devices) -> None:
        self.entries: Entries[Route, Connection] = Entries(MAX_CONNECTIONS, lambda route, connection: None)
        self._context, self._devices = context, devices
        devices.on_departure, devices.on_routing = self._forget_device, self._name_by_address

    def notice(self, notice: ConversationNotice) -> Interest:
        client, server = self._end(notice.client, notice.client_mac), self._end(notice.server, notice.server_mac)
        if client is None or server is None:
            return Interest(MINUTE)
        route = Route(client, server, ICMP if notice.proto == ICMPV6 else notice.proto, notice.port)
        connection = self.entries.all.get(route)
        if not (connection and connection.state is State.KNOWN) and (cover := self._cover(route, notice)):
            cover.see(self._context.clock.age)
            return Interest(10 * MINUTE)
        if not connection:
            if notice.proto == TCP and not notice.is_answered and notice.active_minutes < BUSY:
                return Interest(20)
            if self._may_be_of_a_flood(route, notice.client, notice.server):
                return Interest(MINUTE)
            connection = self._arrive(route)
        connection.see(self._context.clock.age)
        connection.client_address, connection.server_address = notice.client, notice.server
        connection.other_port = notice.client_port * notice.is_guessed
        if notice.active_minutes >= BUSY:  # just after a start, the listener cannot tell
            connection.is_busy = (notice.minutes % (1 << OUT_OF)).bit_count() >= BUSY
        if connection.state is State.KNOWN:
            return Interest(10 * MINUTE, is_kept=True)
        if not self._context.findings.is_open(NEW_CONNECTION, route):
            self._weigh(route, connection, notice)
        return Interest(20, is_kept=not connection.is_brief)

    def mark_attackers(self) -> None:
        age = self._context.clock.age
        for route, connection in self.entries.doubtful(age):
            ends = connection.client_address, connection.server_address
            if route not in self.entries.all:  # it has made room for another
                continue
            if None not in route[:2] and self._is_attack(connection):
                self.entries.mark_hostile(route)
            elif age - connection.first <= FLOOD_LEAD and self._may_be_of_a_flood(route, *ends):
                self.entries.remove(route)

    def tend(self) -> None:
        context, age = self._context, self._context.clock.age
        taken = 0
        for route, connection in self.entries.past_probation(age):
            if connection.state is State.ARRIVING or (connection.has_lasted and self._may_stay(route, connection)):
                self.entries.take_in(route)
                context.findings.take_in(NEW_CONNECTION, route)
                if route in self.entries.unknown:  # there is no room, so no set has gained a member
                    continue
                self._open_sets_of(route)
                if (taken := taken + 1) == TAKEN_AT_ONCE:
                    break

    def is_judged(self, route: Route) -> bool:
        """A device's connections are learnt for as long as a site's are, from when it joins."""
        devices = [self._devices.entries.all[end] for end in route[:2] if isinstance(end, int)]
        is_learnt = all(self._context.clock.age >= device.judged_from for device in devices)
        return is_learnt and self._context.is_closed(_part_of(route)) and not self.entries.is_full

    def may_be_maintenance(self, row: Subject) -> bool:
        owners = self._devices.owners
        return self._may_be_maintenance(
            Route(owners.get(row.src, row.src), owners.get(row.dst, row.dst), row.proto, row.dst_port)
        )

    def _may_stay(self, route: Route, connection: Connection) -> bool:
        findings = self._context.findings
        return not connection.is_hostile or findings.is_dismissed(NEW_CONNECTION, self._row(route, connection))

    def _may_be_maintenance(self, route: Route) -> bool:
        """A new TCP service of a device, used by a host that already logs in to it, as for a firmware update."""
        logs_in, *has_it = (self._is_known(route._replace(port=port)) for port in (SSH, route.port, ANY))
        return route.proto == TCP and not is_outside(route.server) and logs_in and not any(has_it)

    def _is_known(self, route: Route) -> bool:
        return route in self.entries.all and self.entries.all[route].state is State.KNOWN

    def _end(self, address: Address, mac: int) -> End:
        """None for a device that is no part of the site. If it is new, it has an incident of its own."""
        mac = mac or self._devices.owners.get(address, 0)
        if not mac:
            return None if self._devices.is_visitor(address) else address
        if not (device := self._devices.entries.all.get(mac)):
            return None
        if device.is_router or not may_be_own(device, address):
            return address
        self._devices.bind(mac, address)
        return mac if device.state in (State.KNOWN, State.ARRIVING) else None

    def _cover(self, route: Route, notice: ConversationNotice) -> Connection | None:
        """An open set that holds it, or the same connection seen from its other end."""
        others = [one for one, _ in sets_of(route)]
        if notice.is_guessed:
            others.append(reverse := Route(route.server, route.client, route.proto, notice.client_port))
            others += [one for one, _ in sets_of(reverse) if one.port == reverse.port]
        return next((self.entries.all[one] for one in others if one in self.entries.all and one != route), None)

    def _arrive(self, route: Route) -> Connection:
        age = self._context.clock.age
        for other, connection in self.entries.all.items():
            if connection.other_port == route.port != 0 and other[:3] == (route.server, route.client, route.proto):
                return self.entries.put(route, self.entries.pop(other))  # it was first seen from its middle
        return self.entries.put(route, Connection(State.NEW if self.is_judged(route) else State.ARRIVING, age, age))

    def _weigh(self, route: Route, connection: Connection, notice: ConversationNotice) -> None:
        """Something unheard of counts at once. What is like the site's own traffic must keep on."""
        clock = self._context.clock
        row = self._row(route, connection)._replace(time=clock.now, last=clock.now, src_port=notice.client_port)
        is_settled = connection.is_noted and connection.state is State.ARRIVING
        if is_settled or self._context.suppresses(row, NEW_CONNECTION):
            return
        is_maintenance = self._may_be_maintenance(route)
        if (connection.is_busy and not is_maintenance) or notice.active_minutes >= PERSISTENT:
            self._decide(route, notice)
        elif notice.is_answered and not (is_maintenance or self._is_familiar(route)):
            may_have_moved = former_address_of(route, connection, self.entries.all, self._context)
            clock.after(BUSY * MINUTE if may_have_moved else WAIT, partial(self._decide, route, notice))

    def _is_familiar(self, route: Route) -> bool:
        known = [one for one in self.entries.all if one.client == route.client and self._is_known(one)]
        is_other_server = is_outside(route.server) and bool(members_of(route._replace(server=None), known))
        return route[2:] in MINOR or is_other_server or sum(one.server == route.server for one in known) >= MANAGED

    def _decide(self, route: Route, notice: ConversationNotice) -> None:
        context, connection = self._context, self.entries.unknown.get(route)
        if not connection or context.findings.is_open(NEW_CONNECTION, route):
            return
        if context.has_attacked(context.clock.age, notice.client):  # that has an incident of its own
            return
        if self._may_be_of_a_flood(route, notice.client, notice.server):
            return
        if not connection.is_hostile and (former := former_address_of(route, connection, self.entries.all, context)):
            self._rename(former, route.client)
        elif not connection.is_hostile and predecessor_of(route, connection, self.entries.all, context):
            connection.state, connection.is_noted = State.ARRIVING, True
        else:
            is_reported = connection.state is State.NEW and self.is_judged(route)
            if not connection.is_noted:
                context.churn.note(_part_of(route), connection.first, is_reported=is_reported)
            connection.is_noted = True
            if is_reported:
                self._report(route, connection, notice)

    def _may_be_of_a_flood(self, route: Route, client: Address, server: Address) -> bool:
        """A flood's sources are forged or too many to be named, so no stranger is learnt while it lasts."""
        context, age = self._context, self._context.clock.age
        is_stranger = is_outside(route.client) and not context.has_attacked(age, client)
        return is_stranger and context.is_in_attack(age, server)

    def _is_attack(self, connection: Connection) -> bool:
        since, context = connection.first, self._context
        client, server = connection.client_address, connection.server_address
        return context.has_attacked(since, client) and context.is_in_attack(since, server)

    def _open_sets_of(self, route: Route) -> None:
        """An open set takes the place of its members."""
        for candidate, later_hours in sets_of(route):
            held = members_of(candidate, self.entries.all)
            members = {one: self.entries.all[one] for one in held if self._is_known(one)}
            if members and candidate not in members and is_open_set(candidate, later_hours, members):
                for one in held:
                    self._context.findings.close(NEW_CONNECTION, one)
                    self.entries.remove(one)
                self.entries.put(candidate, min(members.values(), key=lambda one: one.first)).see(
                    self._context.clock.age
                )
                self._open_sets_of(candidate)
                return

    def _row(self, route: Route, connection: Connection) -> Subject:
        is_ipv6_ping = route.proto == ICMP and to_ip(connection.client_address).version == 6
        is_tunnel = route.proto == TUNNELLED
        return NO_ROW._replace(
            kind=KIND_IP,
            src=connection.client_address,
            dst=connection.server_address,
            proto=ICMPV6 if is_ipv6_ping else CARRIERS.get(route.port, UDP) if is_tunnel else route.proto,
            dst_port=0 if is_tunnel else route.port,
        )

    def _report(self, route: Route, connection: Connection, notice: ConversationNotice) -> None:
        context = self._context
        known = [one for one, entry in self.entries.all.items() if entry.state is State.KNOWN]
        client, server, service = to_ip(notice.client), to_ip(notice.server), service_text(*route[2:])
        strangers = [
            str(ip)
            for end, ip in ((route.client, client), (route.server, server))
            if not any(end in one[:2] for one in known)
        ]
        if connection.is_hostile:
            news = f"{client} has attacked {server}, so its use of {service} there is never learnt"
        elif strangers:
            news = f"the site has had no lasting connection with {' or '.join(strangers)} {context.watched_text()}"
        else:
            news = f"{client} has had no lasting use of {service} on {server} {context.watched_text()}"
        minutes = f"{notice.active_minutes:,} different minutes" if notice.active_minutes > 1 else "one minute"
        answered = "answered" if notice.is_answered else "not seen to be answered"
        extent = f"{service} was {answered}, with packets in {minutes}"
        reasons = [reason("connection", news), reason("connection", extent, notice.active_minutes)]
        since = max(context.clock.time_at(connection.first), context.clock.time_at(context.clock.age - HOUR))
        heard = partial(context.listener.conversation_heard, *notice[:4])
        context.findings.report(Finding(NEW_CONNECTION, route, self._row(route, connection), reasons, since, heard))

    def _rename(self, old: End, new: End) -> None:
        for route in [one for one in self.entries.all if old in one[:2]]:
            client, server = (new if end == old else end for end in route[:2])
            self._move(route, route._replace(client=client, server=server))

    def _name_by_address(self, mac: int) -> None:
        for route, one in [(route, one) for route, one in self.entries.all.items() if mac in route[:2]]:
            client = one.client_address if route.client == mac else route.client
            self._move(route, Route(client, one.server_address if route.server == mac else route.server, *route[2:]))

    def _move(self, route: Route, to: Route) -> None:
        connection, present = self.entries.pop(route), self.entries.all.get(to)
        if present and present.state is not State.KNOWN:
            self.entries.pop(to)
        if to not in self.entries.all:
            self.entries.put(to, connection)

    def _forget_device(self, mac: int) -> None:
        for route in [one for one in self.entries.all if mac in one[:2]]:
            self.entries.remove(route)


def _part_of(route: Route) -> int:
    return next((end for end in route[:2] if isinstance(end, int)), OUTSIDE)

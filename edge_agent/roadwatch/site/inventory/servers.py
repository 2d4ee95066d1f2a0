"""Who serves DHCP and who advertises routes, and the class Rogue Server."""

from roadwatch.decode.packet import ICMPV6, KIND_IP, UDP, mac_text
from roadwatch.incidents.classes import ROGUE_SERVER
from roadwatch.site.inventory.churn import SERVERS
from roadwatch.site.inventory.clock import DAY
from roadwatch.site.inventory.context import Context
from roadwatch.site.inventory.devices import Devices
from roadwatch.site.inventory.entries import LASTING_DAYS, Entries, Entry, State
from roadwatch.site.inventory.findings import NO_ROW, Finding, reason
from roadwatch.site.inventory.listening.notices import ADVERTISES, SERVES_DHCP, DeviceNotice

MAX_SERVERS = 32
NAMED = 3  # of the rightful servers, in a reason
DEEDS = {SERVES_DHCP: "answered as a DHCP server", ADVERTISES: "advertised itself as an IPv6 router"}

Server = tuple[int, int]  # a MAC, and one of DEEDS


class Servers:
    def __init__(self, context: Context, devices: Devices) -> None:
        self.entries: Entries[Server, Entry] = Entries(MAX_SERVERS, lambda server, entry: None)
        self._context, self._devices = context, devices

    def notice(self, notice: DeviceNotice) -> None:
        for role in DEEDS:
            if notice.acts & role:
                server = notice.mac, role
                entry = self.entries.all.get(server) or self._arrive(server)
                entry.see(self._context.clock.age)
                if entry.state is State.NEW and self._context.clock.is_judging:
                    self._report(server, entry, notice)

    def mark_attackers(self) -> None:
        for server, entry in self.entries.doubtful(self._context.clock.age):
            device = self._devices.entries.all.get(server[0])
            is_hostile = (device and device.is_hostile) or self._context.has_attacked(entry.first, mac=server[0])
            if is_hostile and server in self.entries.all:
                self.entries.mark_hostile(server)

    def tend(self) -> None:
        """A rival is never taken in by itself. A successor is, once the former servers have been gone for days."""
        context, age = self._context, self._context.clock.age
        for server, entry in self.entries.past_probation(age):
            if entry.state is State.ARRIVING or (entry.has_lasted and self._may_stay(server, entry)):
                self.entries.take_in(server)
                context.findings.take_in(ROGUE_SERVER, server)

    def _may_stay(self, server: Server, entry: Entry) -> bool:
        context, age = self._context, self._context.clock.age
        former = [self.entries.all[mac, server[1]] for mac in self._rightful(server[1])]
        is_successor = not entry.is_hostile and all(age - one.last > LASTING_DAYS * DAY for one in former)
        return is_successor or context.findings.is_dismissed(ROGUE_SERVER, NO_ROW._replace(mac=server[0]))

    def _rightful(self, role: int) -> list[int]:
        return [mac for (mac, its), entry in self.entries.all.items() if its == role and entry.state is State.KNOWN]

    def _arrive(self, server: Server) -> Entry:
        context, age, device = self._context, self._context.clock.age, self._devices.entries.all[server[0]]
        # Where leases are long, the site's own router may answer for the first time after days.
        is_late = device.state is State.KNOWN and device.is_router and server[1] == SERVES_DHCP
        is_new = context.is_closed(SERVERS) and not (is_late and not self._rightful(SERVES_DHCP))
        context.churn.note(SERVERS, age, is_reported=is_new)
        is_passing = device.state is State.VISITOR and not is_new
        if device.is_hostile:
            return self.entries.put(server, Entry(State.NEW, age, age, is_hostile=True))
        return self.entries.put(
            server, Entry(State.NEW if is_new else State.VISITOR if is_passing else State.ARRIVING, age, age)
        )

    def _report(self, server: Server, entry: Entry, notice: DeviceNotice) -> None:
        context, (mac, role) = self._context, server
        row = NO_ROW._replace(mac=mac, src=notice.source, kind=KIND_IP, proto=UDP if role == SERVES_DHCP else ICMPV6)
        rightful = [mac_text(one) for one in self._rightful(role)]
        others = (
            f"only {', '.join(rightful[:NAMED])}{' and others' * (len(rightful) > NAMED)}" if rightful else "nobody"
        )
        texts = [f"{mac_text(mac)} {DEEDS[role]}", f"{context.watched_text()}, the site has had {others} for that"]
        reasons = [reason("server", text) for text in texts]
        context.findings.report(
            Finding(ROGUE_SERVER, server, row, reasons, context.clock.now, lambda: context.clock.time_at(entry.last))
        )

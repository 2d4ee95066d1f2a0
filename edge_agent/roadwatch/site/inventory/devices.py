"""The devices on the link, by MAC, and the class New Device."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from roadwatch.decode.packet import Address, mac_text, to_ip
from roadwatch.incidents.classes import NEW_DEVICE
from roadwatch.incidents.roles import UNSPECIFIED
from roadwatch.site.inventory.churn import LINK, SUBNET
from roadwatch.site.inventory.clock import HOUR, LEARNING, MINUTE
from roadwatch.site.inventory.context import Context
from roadwatch.site.inventory.entries import Entries, Entry, State
from roadwatch.site.inventory.findings import NO_ROW, NOWHERE, Finding, reason
from roadwatch.site.inventory.listening.notices import ADVERTISES, FORWARDS, DeviceNotice, Interest

MAX_DEVICES = 384
ADDRESSES = {4: 2, 6: 4}  # kept for each device, by IP version
WAIT = 4  # seconds, for a new device to show its address
RESIDENT_HOURS = 12
LASTING_HOURS = 24  # a laptop that calls in now and then is never taken in by itself
LINK_LOCAL = 0xFE80 >> 6
LOCALLY_ADMINISTERED = 0x02 << 40


@dataclass(slots=True, eq=False)
class Device(Entry):
    addresses: tuple[Address, ...] = ()  # its own, the latest last
    is_router: bool = False
    judged_from: int = 0  # its connections are learnt until then
    borrowed: Address = NOWHERE  # another's, which it has shown as its own


def version_of(address: Address) -> int:
    return 4 if address[0] == 0 and address[1] >> 32 == 0xFFFF else 6


def subnet_of(address: Address) -> int | None:
    return SUBNET + (address[1] >> 8 & 0xFFFFFF) if version_of(address) == 4 else None


def main_address(device: Device) -> Address:
    return min(reversed(device.addresses), key=version_of, default=NOWHERE)


def may_be_own(device: Device, source: Address) -> bool:
    """Of a packet that it sent. An address in another IPv4 network is its own only once it has claimed that by ARP."""
    if (subnet := subnet_of(source)) is None:
        return not device.is_router or source[0] >> 54 == LINK_LOCAL
    subnets = set(map(subnet_of, device.addresses)) - {None}
    return not device.is_router and (subnet in subnets or not subnets)


class Devices:
    def __init__(self, context: Context) -> None:
        self.entries: Entries[int, Device] = Entries(MAX_DEVICES, self._on_removal)
        self.owners: dict[Address, int] = {}
        self.on_departure: Callable[[int], object] = lambda mac: None
        self.on_routing: Callable[[int], object] = lambda mac: None  # one has turned out to be a router
        self._context = context

    @property
    def is_link_open(self) -> bool:
        return self._context.churn.is_open(LINK, self._context.clock.age) or self.entries.is_full

    def notice(self, notice: DeviceNotice) -> Interest:
        mac, age = notice.mac, self._context.clock.age
        device = self.entries.all.get(mac) or self._arrive(mac)
        device.see(age)
        # Once a device has been learnt, such an act is more likely a forgery than a change of its role.
        may_change = device.state is not State.KNOWN or age < device.judged_from
        if notice.acts & (FORWARDS | ADVERTISES) and may_change and not device.is_router:
            own = tuple(one for one in device.addresses if subnet_of(one) == (subnet_of(notice.claimed) or 0))
            self._disown(mac, tuple(one for one in device.addresses if one not in own))
            device.is_router, device.addresses = True, own
            self.on_routing(mac)
        had_subnet = subnet_of(main_address(device))
        if not notice.acts & FORWARDS and may_be_own(device, notice.source):
            self.bind(mac, notice.source)
        if notice.claimed != NOWHERE and not self._context.has_attacked(age, mac=mac):  # a spoofer claims another's
            self.bind(mac, notice.claimed)
        if device.state is State.KNOWN:
            return Interest(10 * MINUTE, is_kept=True)
        if not had_subnet and (subnet := subnet_of(main_address(device))):
            self._join_subnet(device, subnet)
        if device.state is State.NEW and not self._context.findings.is_open(NEW_DEVICE, mac):
            self._context.clock.after(WAIT, partial(self._report, mac, self._context.clock.now))
        elif device.state is State.NEW:
            self._report(mac, self._context.clock.time_at(device.first))
        return Interest(
            1 if device.is_brief and not device.addresses else MINUTE,
            is_kept=not device.is_brief and not self.is_link_open,
        )

    def bind(self, mac: int, address: Address) -> None:
        """Whoever shows an address that a known device is using does not get it."""
        device, owner_mac = self.entries.all[mac], self.owners.get(address, mac)
        if address in UNSPECIFIED:
            return
        if owner_mac != mac and self._is_using(self.entries.all[owner_mac], address, device):
            device.borrowed = address
            return
        if address not in device.addresses:
            alike = [one for one in device.addresses if version_of(one) == version_of(address)]
            dropped = alike[:1] if len(alike) == ADDRESSES[version_of(address)] else []
            self._disown(mac, tuple(dropped))
            device.addresses = (*(one for one in device.addresses if one not in dropped), address)
        self.owners[address] = mac

    def is_visitor(self, address: Address) -> bool:
        """Whether it is of a host that comes and goes on an open link."""
        if owner := self.entries.all.get(self.owners.get(address, 0)):
            return owner.state is State.VISITOR
        subnet = subnet_of(address)
        return subnet is not None and self._context.churn.is_open(subnet, self._context.clock.age)

    def mark_attackers(self) -> None:
        context = self._context
        for mac, device in self.entries.doubtful(context.clock.age):
            own = [one for one in device.addresses if self.owners.get(one) == mac and not device.is_router]
            by_address = any(context.has_attacked(device.first, one) for one in own)
            if mac in self.entries.all and (by_address or context.has_attacked(device.first, mac=mac)):
                self.entries.mark_hostile(mac)
                self.on_departure(mac)

    def tend(self) -> None:
        context, age = self._context, self._context.clock.age
        for mac, device in self.entries.past_probation(age):
            if device.state is State.ARRIVING:
                self.entries.take_in(mac)
            elif device.has_lasted and self._may_stay(mac, device):
                self.entries.take_in(mac)
                device.judged_from = age + LEARNING
                context.findings.take_in(NEW_DEVICE, mac)

    def _is_using(self, owner: Device, address: Address, rival: Device) -> bool:
        """A lease passes from one known device to another once the first has moved on, or gone."""
        if owner.state is not State.KNOWN:
            return False
        has_moved = version_of(address) == 4 and address != main_address(owner) and not owner.is_router
        return not has_moved and (rival.state is State.NEW or self._context.clock.age - owner.last < HOUR)

    def _may_stay(self, mac: int, device: Device) -> bool:
        is_dismissed = self._context.findings.is_dismissed(NEW_DEVICE, NO_ROW._replace(mac=mac))
        return is_dismissed or (device.hours >= LASTING_HOURS and not device.is_hostile)

    def _arrive(self, mac: int) -> Device:
        context, age, was_open = self._context, self._context.clock.age, self.is_link_open
        state = State.VISITOR if was_open else State.NEW if context.clock.is_judging else State.ARRIVING
        context.churn.note(LINK, age, is_reported=state is State.NEW)
        if self.is_link_open and not was_open:
            self._demote_visitors()
            state = State.VISITOR
        return self.entries.put(mac, Device(state, age, age, judged_from=age + LEARNING))

    def _join_subnet(self, device: Device, subnet: int) -> None:
        """Beside passenger Wi-Fi there may be a closed network, which shows by its addresses."""
        context = self._context
        if subnet not in self._resident_subnets():
            return
        if device.state is State.VISITOR and context.is_closed(subnet):
            device.state = State.NEW
        context.churn.note(subnet, context.clock.age, is_reported=device.state is State.NEW)

    def _resident_subnets(self) -> set[int | None]:
        known = (one for one in self.entries.all.values() if one.state is State.KNOWN)
        return {subnet_of(address) for one in known if one.hours >= RESIDENT_HOURS for address in one.addresses}

    def _demote_visitors(self) -> None:
        """The link has turned out to be open, so those that only passed through were no part of the site."""
        quiet_subnets = self._resident_subnets() - {None, *self._context.churn.hours}
        for mac, device in list(self.entries.all.items()):
            if device.hours < RESIDENT_HOURS and subnet_of(main_address(device)) not in quiet_subnets:
                self.entries.remove(mac)

    def _report(self, mac: int, since: int) -> None:
        context, device = self._context, self.entries.unknown.get(mac)
        known = len(self.entries.all) - len(self.entries.unknown)
        if not (device and context.clock.is_judging and known):  # a link with no known device has shown nothing
            return
        row = NO_ROW._replace(mac=mac, src=main_address(device))
        if context.suppresses(row._replace(time=context.clock.now, last=since, reply_only=1), NEW_DEVICE):
            return
        devices = "is not the one device" if known == 1 else f"is not among the {known:,} devices"
        texts = [f"{mac_text(mac)} {devices} that this link has kept {context.watched_text()}"]
        if device.is_hostile:
            texts.append("it has taken part in a recognised attack, so it is never learnt")
        if (owner := self.owners.get(device.borrowed, mac)) != mac:
            texts.append(f"it has used {to_ip(device.borrowed)}, which belongs to {mac_text(owner)}")
        if mac & LOCALLY_ADMINISTERED:
            texts.append("its MAC was chosen by software, as those of phones, laptops and virtual machines often are")
        reasons = [reason("device", one) for one in texts[:3]]
        context.findings.report(
            Finding(NEW_DEVICE, mac, row, reasons, since, partial(context.listener.device_heard, mac))
        )

    def _disown(self, mac: int, addresses: tuple[Address, ...]) -> None:
        for address in addresses:
            if self.owners.get(address) == mac:
                del self.owners[address]

    def _on_removal(self, mac: int, device: Device) -> None:
        self._disown(mac, device.addresses)
        self.on_departure(mac)

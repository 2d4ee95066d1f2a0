"""Many days at one roadside unit, for testing what it learns: its backhaul only, with all that interrupts it."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from roadwatch_train.simulate.network import Network
from roadwatch_train.simulate.packets.fields import Packets
from roadwatch_train.simulate.protocols.dhcp import Dhcp
from roadwatch_train.simulate.protocols.neighbours import announce, probe_address, resolve
from roadwatch_train.simulate.rng import Rng
from roadwatch_train.simulate.roadside.backhaul import BSM_PORTS, Site
from roadwatch_train.simulate.roadside.day import DAY, HOUR, MINUTE, Day
from roadwatch_train.simulate.roadside.radio import Radio
from roadwatch_train.simulate.roadside.timers import Stream, during, every, once

FIRMWARE_DAY = 4  # counted from 0, so that a unit has not seen an update while it learnt
NEW_LEASE_DAY = 6
Span = tuple[float, float]


class DaysOnEnd(Day):
    """The radio is left out, but not the messages that are forwarded from it. No vehicle is plugged in.

    On each day the collector, the servers and the uplink may each be down, and the unit may reboot.
    """

    def __init__(self, rng: Rng) -> None:
        self.rng, self.net = rng, Network(rng, ipv6=False)
        self.site, self.radio = Site(self.net), Radio(Network(rng, ipv6=False))
        self.midnight = rng.randrange(18_600, 20_700) * DAY * 10**6
        self.reboots: list[Span] = []  # in which nothing is captured
        self._uplink_down: list[Span] = []
        self._day = 0
        self._new_lease = np.inf
        self._forward = self.site.forwarder(rng.choice(BSM_PORTS))
        self._dhcp = Dhcp(self.net, self.net.gateway)
        site, renew = self.site, partial(self._dhcp.renew, size=self._dhcp.request_size())
        self._feeds = site.immediate_forward(), site.snmp_sets(fresh=False), site.snmp_sets(fresh=True)
        self.streams = [
            *(self._road, site.controller_state(), site.forwarded_broadcasts(), site.clients()),
            *(site.health_checks(), site.being_polled(), site.housekeeping()),
            *(
                every(rng, rng.pick(1, 6, 12) * HOUR, partial(renew, client=one))
                for one in (site.unit, site.controller)
            ),
        ]

    def next_day(self) -> Iterator[bytes]:
        """Its pcap records, in chunks."""
        rng, midnight = self.rng, self._day * DAY
        self.rush, self.jam = rng.uniform(7.5, 8.5) * HOUR, rng.uniform(17, 18) * HOUR
        self._visits = self._vehicles()
        ends = [midnight + end for end in self._stretch_ends()]
        self._visits["enter"] += midnight
        self._visits["leave"] += midnight
        streams = [*self.streams, *self._timetable(midnight)]
        self._day, start = self._day + 1, float(midnight)
        for end in ends:
            for stream in streams:
                stream(start, end)
            self.radio.net.recording.revise(lambda frames: frames[:0])
            self.net.recording.revise(self._captured)
            if start < self._new_lease <= end:
                yield self.net.recording.take(self._new_lease, self.midnight)
                self._readdress()
            yield self.net.recording.take(end, self.midnight)
            start = end

    def _timetable(self, midnight: int) -> Iterator[Stream]:
        rng, site, (datagrams, from_one_socket, from_many) = self.rng, self.site, self._feeds

        def outage() -> Span:
            start = midnight + rng.uniform(1, 22) * HOUR
            return start, start + rng.uniform(10, 40) * MINUTE

        site.collector_down = outage() if rng.chance(0.4) else site.collector_down
        site.servers_down = outage() if rng.chance(0.4) else site.servers_down
        if rng.chance(0.25):
            site.servers_down = outage()
            self._uplink_down.append(site.servers_down)
        ntcip = midnight + rng.uniform(1, 21) * HOUR
        yield from (during(0, ntcip, datagrams), during(ntcip + 2 * HOUR, np.inf, datagrams))
        yield from (during(ntcip, ntcip + HOUR, from_one_socket), during(ntcip + HOUR, ntcip + 2 * HOUR, from_many))
        yield once(midnight + (4 + rng.random()) * HOUR, partial(site.copy, size=5_000_000, to_unit=False))
        for hour, most in ((3, 40), (14, 15)):
            yield once(midnight + (hour + rng.random()) * HOUR, partial(site.script, commands=rng.randint(3, most)))
        if self._day == FIRMWARE_DAY:
            size = rng.count(20_000_000, 60_000_000)
            yield once(midnight + (1 + rng.random()) * HOUR, partial(site.copy, size=size, to_unit=True))
            self._reboot(midnight + 2.5 * HOUR)
        elif self._day == NEW_LEASE_DAY or rng.chance(0.3):
            self._reboot(midnight + rng.uniform(1, 23) * HOUR)

    def _reboot(self, time: float) -> None:
        net, unit, back = self.net, self.site.unit, time + self.rng.uniform(45, 180)
        self.reboots.append((time, back))
        if self._day == NEW_LEASE_DAY:
            self._new_lease = back
        leased = self._dhcp.lease(back + 0.01, unit, self._dhcp.request_size())
        probe_address(net, leased, unit)
        announce(net, leased + 1, unit)
        for neighbour in (net.gateway, self.site.controller):
            resolve(net, leased + 1.1, unit, neighbour)

    def _readdress(self) -> None:
        unit, endpoints = self.site.unit, self.net.recording.endpoints
        unit.ip = self.net.local().ip
        endpoints[unit.id] = endpoints[unit.id]._replace(ip=unit.ip)

    def _captured(self, packets: Packets) -> Packets:
        lost = _within(packets, self.reboots)
        if (is_down := _within(packets, self._uplink_down)).any():
            gateway = self.net.gateway
            behind = [one.mac == gateway.mac and one.ip != gateway.ip for one in self.net.recording.endpoints]
            lost |= is_down & np.array(behind)[packets["src"]]
        return packets[~lost] if lost.any() else packets


def _within(packets: Packets, spans: list[Span]) -> NDArray[np.bool_]:
    inside = np.zeros(len(packets), bool)
    for start, end in spans:
        inside |= (start <= packets["time"]) & (packets["time"] < end)
    return inside

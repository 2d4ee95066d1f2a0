"""The captures of the hub's demo fleet: the cabinet of the scene `demo`, with one thing happening at a time."""

from ipaddress import ip_address

from roadwatch_train.simulate import stacks
from roadwatch_train.simulate.network import Network
from roadwatch_train.simulate.protocols.applications import look_up
from roadwatch_train.simulate.protocols.neighbours import arp, resolve
from roadwatch_train.simulate.protocols.udp import udp, udp_query
from roadwatch_train.simulate.rng import Rng
from roadwatch_train.simulate.roadside.backhaul import Site
from roadwatch_train.simulate.scenes import scene
from roadwatch_train.simulate.scenes.demo import Cabinet

_LONG_ENOUGH = 54 * 3600  # seconds, for a unit to learn its site


@scene(ipv4_only=True, trained_on=False)
def cabinet_quiet(net: Network, rng: Rng) -> None:
    _cabinet(net).at_work()


@scene(ipv4_only=True, trained_on=False)
def cabinet_scan(net: Network, rng: Rng) -> None:
    cabinet = _cabinet(net).at_work()
    cabinet.scan(cabinet.scanner, rng.sample(range(1, 1025), rng.randint(300, 1024)))


@scene(ipv4_only=True, trained_on=False)
def cabinet_thin_scan(net: Network, rng: Rng) -> None:
    """Too little for one unit to report. Only a fleet can see it."""
    cabinet = _cabinet(net).at_work()
    cabinet.scan(net.remote([stacks.LINUX], ip_address("203.0.113.5").packed), [23, 502])


@scene(ipv4_only=True, trained_on=False)
def cabinet_guessing(net: Network, rng: Rng) -> None:
    _cabinet(net).at_work().guess()


@scene(ipv4_only=True, trained_on=False)
def cabinet_flood(net: Network, rng: Rng) -> None:
    _cabinet(net).at_work().flood()


@scene(ipv4_only=True, trained_on=False)
def cabinet_polling(net: Network, rng: Rng) -> None:
    """As `fleet-polling`, with the centre for its manager."""
    site = Site(net)
    site.manager = _cabinet(net).centre
    site.fleet_polling(300)(0, 1200)


@scene(ipv4_only=True, trained_on=False)
def cabinet_days(net: Network, rng: Rng) -> None:
    _quiet_days(net)


@scene(ipv4_only=True, trained_on=False)
def cabinet_laptop(net: Network, rng: Rng) -> None:
    """After those days, a laptop is plugged in and poses as the router."""
    cabinet = _quiet_days(net)
    laptop = net.local([stacks.LINUX], ip_address("192.168.1.99").packed)
    resolve(net, _LONG_ENOUGH - 150, laptop, cabinet.unit)
    with net.attack("ARP Spoofing", laptop.mac.hex(":"), [cabinet.router]):
        for second in range(_LONG_ENOUGH - 110, _LONG_ENOUGH, 2):
            arp(net, second, net.alias(laptop, cabinet.router.ip), cabinet.unit, reply=True)


def _cabinet(net: Network) -> Cabinet:
    """Every site has the same private addresses, and no two attackers are neighbours."""
    return Cabinet(net, lan="192.168.1", guesser="192.0.2.77")


def _quiet_days(net: Network) -> Cabinet:
    """Sparse, so that they replay in a moment."""
    cabinet = _cabinet(net)
    centre = net.alias(cabinet.router, cabinet.centre.ip)
    for second in range(0, _LONG_ENOUGH, 120):
        udp(net, second, cabinet.controller, cabinet.unit, 6053, 1516, 245)
    for second in range(1, _LONG_ENOUGH, 900):
        resolve(net, second, cabinet.unit, cabinet.router)
        udp_query(net, look_up(net, second + 1, cabinet.unit, cabinet.router), centre, cabinet.unit, 161, (120, 150))
    return cabinet

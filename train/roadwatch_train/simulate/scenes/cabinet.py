"""The captures of the hub's demo fleet: the cabinet of the scene `demo`, with one thing happening at a time."""

from ipaddress import ip_address

from roadwatch_train.simulate import stacks
from roadwatch_train.simulate.network import Network
from roadwatch_train.simulate.protocols.neighbours import arp, resolve
from roadwatch_train.simulate.rng import Rng
from roadwatch_train.simulate.scenes import scene
from roadwatch_train.simulate.scenes.demo import Cabinet


@scene(ipv4_only=True, trained_on=False)
def cabinet_quiet(net: Network, rng: Rng) -> None:
    Cabinet(net)


@scene(ipv4_only=True, trained_on=False)
def cabinet_scan(net: Network, rng: Rng) -> None:
    cabinet = Cabinet(net)
    cabinet.scan(cabinet.scanner, rng.sample(range(1, 1025), rng.randint(300, 1024)))


@scene(ipv4_only=True, trained_on=False)
def cabinet_thin_scan(net: Network, rng: Rng) -> None:
    """Too little for one unit to report. Only a fleet can see it."""
    cabinet = Cabinet(net)
    cabinet.scan(net.remote([stacks.LINUX], ip_address("203.0.113.5").packed), [23, 502])


@scene(ipv4_only=True, trained_on=False)
def cabinet_guessing(net: Network, rng: Rng) -> None:
    Cabinet(net).guess()


@scene(ipv4_only=True, trained_on=False)
def cabinet_flood(net: Network, rng: Rng) -> None:
    Cabinet(net).flood()


@scene(ipv4_only=True, trained_on=False)
def cabinet_spoofing(net: Network, rng: Rng) -> None:
    """A laptop in the cabinet poses as the router."""
    cabinet = Cabinet(net)
    laptop = net.local([stacks.LINUX], ip_address("192.0.2.99").packed)
    resolve(net, 30, laptop, cabinet.unit)
    with net.attack("ARP Spoofing", laptop.mac.hex(":"), [cabinet.router]):
        for second in range(32, 140, 2):
            arp(net, second, net.alias(laptop, cabinet.router.ip), cabinet.unit, reply=True)

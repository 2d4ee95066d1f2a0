"""A small capture for a first look, with three plain attacks and documentation addresses only."""

from ipaddress import ip_address

from roadwatch_train.simulate import stacks
from roadwatch_train.simulate.network import Host, Network
from roadwatch_train.simulate.packets.recording import batch
from roadwatch_train.simulate.packets.wire import ACK, SYN, TCP, tcp_options
from roadwatch_train.simulate.protocols.applications import SSH, connect, look_up, visit
from roadwatch_train.simulate.protocols.ip import replies
from roadwatch_train.simulate.protocols.neighbours import resolve
from roadwatch_train.simulate.protocols.raw_tcp import Segment, raw_probe
from roadwatch_train.simulate.protocols.tcp import CLOSED, OPEN
from roadwatch_train.simulate.protocols.udp import udp, udp_query
from roadwatch_train.simulate.rng import Rng
from roadwatch_train.simulate.scenes import scene

_SECONDS = 150


@scene(ipv4_only=True, trained_on=False)
def demo(net: Network, rng: Rng) -> None:
    cabinet = Cabinet(net).at_work()
    cabinet.scan(cabinet.scanner, rng.sample(range(1, 1025), 1024))
    cabinet.guess()
    cabinet.flood()


class Cabinet:
    """A roadside unit and the hosts around it."""

    def __init__(self, net: Network, lan: str = "192.0.2", guesser: str = "198.51.100.77") -> None:
        self._net = net
        local = [net.local([stacks.LINUX], _ip(f"{lan}.{last}")) for last in (20, 30, 1)]
        remote = [net.remote([stacks.LINUX], _ip(one)) for one in ("198.51.100.10", "198.51.100.66", guesser)]
        self.unit, self.controller, self.router = local
        self.centre, self.scanner, self.guesser = remote
        for host in remote:
            host.rtt, host.loss = 0.02, 0

    def at_work(self) -> "Cabinet":
        _ordinary(self._net, self.unit, self.controller, self.router, self.centre)
        return self

    def scan(self, scanner: Host, ports: list[int]) -> None:
        with self._net.attack("Port Scan", [scanner], [self.unit]):
            for index, port in enumerate(ports):
                state = OPEN if port in (22, 80, 443) else CLOSED
                probe = Segment(SYN, 1024, "mss")
                raw_probe(self._net, 20 + index / 400, scanner, self.unit, (47211, port), probe, state)

    def guess(self) -> None:
        with self._net.attack("Dictionary Attack", [self.guesser], [self.unit]):
            for index in range(40):
                connection = SSH.connect(self._net, 45 + index // 8 * 7 + index % 8 * 0.02, self.guesser, self.unit)
                for _ in range(3):
                    SSH.try_password(connection, 2)
                connection.close(connection.server)

    def flood(self) -> None:
        with self._net.attack("SYN Flood", "*", [self.unit]):
            _flood(self._net, 110, self.unit, self.centre.mac)


def _ip(text: str) -> bytes:
    return ip_address(text).packed


def _ordinary(net: Network, unit: Host, controller: Host, router: Host, centre: Host) -> None:
    resolve(net, 0, unit, router)
    broker = connect(net, look_up(net, 0.1, unit, router), unit, centre, 8883)
    for tenth in range(10, _SECONDS * 10):
        udp(net, tenth / 10, controller, unit, 6053, 1516, 245)
    for second in range(2, _SECONDS, 5):
        broker.wait_until(second).talk([net.rng.randint(150, 400), -33]).wait(0.1)
        udp_query(net, second + 1, centre, unit, 161, (120, 150))
    for second in (10, 95, 130):
        visit(net, second, centre, unit, 443)


def _flood(net: Network, start: float, victim: Host, router_mac: bytes) -> None:
    arrays, count = net.rng.arrays, 4000
    forged = [net.recording.endpoint(_ip(f"203.0.113.{last}"), router_mac, 52) for last in range(1, 255)]
    times = start + arrays.exponential(1 / 2000, count).cumsum()
    syns = batch(times, src=arrays.choice(forged, count), dst=victim.id, proto=TCP, dport=443, flags=SYN, window=512)
    syns["sport"], syns["seq"] = arrays.integers(1024, 65536, count), arrays.integers(0, 2**32, count)
    answers = replies(net, syns, victim.rtt)
    answers["flags"], answers["window"], answers["ack"] = SYN | ACK, victim.syn_window, syns["seq"] + 1
    answers["seq"], answers["options"] = arrays.integers(0, 2**32, count), net.recording.options(tcp_options("mss"))
    net.recording.add_many(syns)
    net.recording.add_many(answers)

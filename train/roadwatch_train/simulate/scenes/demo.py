"""A small capture for a first look, with three plain attacks and documentation addresses only."""

from ipaddress import ip_address

from roadwatch_train.simulate import stacks
from roadwatch_train.simulate.applications import SSH, connect, look_up, visit
from roadwatch_train.simulate.datagrams import ask, replies, resolve, udp
from roadwatch_train.simulate.recording import batch
from roadwatch_train.simulate.tcp import CLOSED, OPEN, Segment, raw_probe
from roadwatch_train.simulate.wire import ACK, SYN, TCP, tcp_options
from roadwatch_train.simulate.world import Host, World

_SECONDS = 150


def demo(world: World) -> None:
    unit, controller, router = (world.local([stacks.LINUX], _ip(f"192.0.2.{last}")) for last in (20, 30, 1))
    centre, scanner, guesser = (world.remote([stacks.LINUX], _ip(f"198.51.100.{last}")) for last in (10, 66, 77))
    for host in (centre, scanner, guesser):
        host.rtt, host.loss = 0.02, 0
    _ordinary(world, unit, controller, router, centre)
    with world.attack("Port Scan", [scanner], [unit]):
        for index, port in enumerate(world.dice.sample(range(1, 1025), 1024)):
            state = OPEN if port in (22, 80, 443) else CLOSED
            raw_probe(world, 20 + index / 400, scanner, unit, (47211, port), Segment(SYN, 1024, "mss"), state)
    with world.attack("Dictionary Attack", [guesser], [unit]):
        for index in range(40):
            connection = SSH.connect(world, 45 + index // 8 * 7 + index % 8 * 0.02, guesser, unit)
            for _ in range(3):
                SSH.try_password(connection, 2)
            connection.close(connection.server)
    with world.attack("SYN Flood", "*", [unit]):
        _flood(world, 110, unit, centre.mac)


def _ip(text: str) -> bytes:
    return ip_address(text).packed


def _ordinary(world: World, unit: Host, controller: Host, router: Host, centre: Host) -> None:
    resolve(world, 0, unit, router)
    broker = connect(world, look_up(world, 0.1, unit, router), unit, centre, 8883)
    for tenth in range(10, _SECONDS * 10):
        udp(world, tenth / 10, controller, unit, 6053, 1516, 245)
    for second in range(2, _SECONDS, 5):
        broker.wait_until(second).talk([world.dice.randint(150, 400), -33]).wait(0.1)
        ask(world, second + 1, centre, unit, 161, (120, 150))
    for second in (10, 95, 130):
        visit(world, second, centre, unit, 443)


def _flood(world: World, start: float, victim: Host, router_mac: bytes) -> None:
    bulk, count = world.dice.bulk, 4000
    forged = [world.recording.endpoint(_ip(f"203.0.113.{last}"), router_mac, 52) for last in range(1, 255)]
    times = start + bulk.exponential(1 / 2000, count).cumsum()
    syns = batch(times, src=bulk.choice(forged, count), dst=victim.id, proto=TCP, dport=443, flags=SYN, window=512)
    syns["sport"], syns["seq"] = bulk.integers(1024, 65536, count), bulk.integers(0, 2**32, count)
    answers = replies(world, syns, victim.rtt)
    answers["flags"], answers["window"], answers["ack"] = SYN | ACK, victim.syn_window, syns["seq"] + 1
    answers["seq"], answers["options"] = bulk.integers(0, 2**32, count), world.recording.options(tcp_options("mss"))
    world.recording.add_many(syns)
    world.recording.add_many(answers)

"""Host discovery across a range of addresses."""

import ipaddress
from collections.abc import Callable

from roadwatch_train.simulate import stacks
from roadwatch_train.simulate.background import surround
from roadwatch_train.simulate.datagrams import (
    HOST_UNREACHABLE,
    PORT_UNREACHABLE,
    TIMESTAMP,
    icmp_query,
    ping,
    report,
    resolve,
    udp,
)
from roadwatch_train.simulate.tcp import CLOSED, FILTERED, OPEN, Connection, Segment, fail_to_connect, raw_probe
from roadwatch_train.simulate.wire import ACK, SYN
from roadwatch_train.simulate.world import Host, World

Prober = Callable[[float, Host, bool], None]
_MOST_ADDRESSES = 3000


def arp_sweep(world: World) -> None:
    _sweep(world, ["arp"])


def icmp_sweep(world: World) -> None:
    _sweep(world, world.dice.variant(["echo"], ["echo"], ["echo"], ["timestamp"], ["echo", "timestamp"]))


def port_sweep(world: World) -> None:
    mixed = ["echo", "syn", "ack", "timestamp"]
    _sweep(world, world.dice.variant(["syn"], ["ack"], ["connect"], ["syn", "syn"], ["connect", "connect"], mixed))


def udp_sweep(world: World) -> None:
    _sweep(world, ["udp"])


def worm_sweep(world: World) -> None:
    """An infected device tries one service on random addresses all over the Internet."""
    dice, attacker = world.dice, world.local()
    probe = _prober(world, attacker, dice.variant("syn", "connect"), dice.pick(23, 23, 2323, 22, 445, 3389, 5900))
    with world.attack("Ping Sweep", [attacker], "::/0" if world.ipv6 else "0.0.0.0/0"):
        for time in dice.arrivals(0, dice.count(100, 1000), dice.spread(2, 1000)).tolist():
            probe(time, world.remote(), dice.chance(0.04))


def _sweep(world: World, methods: list[str]) -> None:
    dice = world.dice
    on_link = methods == ["arp"] or dice.chance(0.35)
    inbound = not on_link and dice.chance(0.4)
    attacker = world.remote() if inbound else world.local(stacks.COMPUTERS)
    bits = dice.pick(4, 5, 6, 7, 8, 8, 8, 8, 8, 9, 10, 12, 16)
    base = (world.subnet if on_link or inbound else int.from_bytes(world.public_address())) >> bits << bits
    addresses = [world.address(base + offset) for offset in range(1, min(2**bits - 1, _MOST_ADDRESSES // len(methods)))]
    alive_share = dice.spread(0.01, 0.5 if bits < 10 else 0.05)
    place = world.local if on_link or inbound else world.remote
    hosts = [(place(stacks.ANY, ip), dice.chance(alive_share)) for ip in addresses if world.is_free(ip)]
    if dice.chance(0.35):
        dice.shuffle(hosts)
    probers = [_prober(world, attacker, method) for method in methods]
    # The kernel must find a neighbour before it can send to it, so dead addresses get only ARP.
    resolves_first = on_link and methods != ["arp"] and dice.chance(0.5)
    rate = dice.pick(dice.spread(1, 50), dice.spread(50, 1000), dice.spread(100, 30_000))
    rounds = dice.pick(1, 1, 2, 2, 3)
    retry_after = dice.pick(dice.spread(0.1, 2), len(hosts) / rate + dice.spread(0.05, 1))
    with world.attack(
        "Ping Sweep", [attacker], str(ipaddress.ip_network((world.address(base), len(attacker.ip) * 8 - bits)))
    ):
        for time, (host, alive) in zip(dice.arrivals(0, len(hosts), rate).tolist(), hosts, strict=True):
            if resolves_first and not alive:
                for second in range(3):
                    resolve(world, time + dice.near(second, 0.02), attacker, host, answered=False)
                continue
            sent = resolve(world, time, attacker, host) if resolves_first else time
            for turn in range(1 if alive else rounds):
                for position, prober in enumerate(probers):
                    prober(sent + turn * retry_after + position * 0.0001, host, alive)
    surround(world, [attacker], dice.some([host for host, alive in hosts if alive], 2))


def _prober(world: World, attacker: Host, method: str, port: int = 0) -> Prober:
    dice = world.dice
    port = port or dice.pick(80, 80, 443, 22, 23, 445, 502, 1883, 3389, 8080, dice.randint(1, 65535))
    udp_port, udp_size = dice.pick(
        (40125, 0), (161, 43), (137, 50), (53, 30), (123, 48), (1900, 94), (47808, 17), (dice.randint(1024, 65535), 0)
    )
    fixed = dice.pick(0, dice.randint(33000, 65000))
    size = dice.pick(0, 0, attacker.stack.ping_payload, dice.count(1, 100))
    segment = (
        Segment(ACK, 1024) if method == "ack" else Segment(SYN, dice.pick(1024, 1024, 65535), dice.pick("mss", ""))
    )
    router_reports, patience = dice.chance(0.2), dice.spread(0.3, 4)

    def probe(time: float, host: Host, alive: bool) -> None:
        sport = fixed or world.port(attacker)
        state = dice.pick(OPEN, CLOSED, CLOSED) if alive else FILTERED
        if method == "arp":
            resolve(world, time, attacker, host, answered=alive)
        elif method == "timestamp" and not world.ipv6:
            icmp_query(world, time, attacker, host, TIMESTAMP, sport, answered=alive)
        elif method in ("echo", "timestamp"):
            sent = ping(world, time, attacker, host, sport, size=size, answered=alive)
            if router_reports and not alive:
                report(world, time + 3, world.gateway, sent, HOST_UNREACHABLE, 2)
        elif method == "udp":
            sent = udp(world, time, attacker, host, sport, udp_port, udp_size)
            if state == OPEN and udp_size:
                udp(world, world.answer_time(time, host), host, attacker, udp_port, sport, dice.count(48, 300))
            elif alive:
                report(world, time, host, sent, PORT_UNREACHABLE)
        elif method != "connect":
            raw_probe(world, time, attacker, host, (sport, port), segment, state)
        elif state == OPEN:
            Connection(world, time, attacker, host, port).end(dice.pick("reset", "client"))
        else:
            fail_to_connect(world, time, attacker, host, port, state, patience)

    return probe

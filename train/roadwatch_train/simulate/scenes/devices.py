"""Ordinary: devices joining a network, finding each other, and staying in touch with their makers."""

from ipaddress import ip_address

from roadwatch_train.simulate import stacks
from roadwatch_train.simulate.applications import connect, fetch, look_up, work
from roadwatch_train.simulate.datagrams import PORT_UNREACHABLE, arp, ask, ping, report, resolve, solicited_group, udp
from roadwatch_train.simulate.tcp import CLOSED, ENDINGS, FILTERED, Connection, fail_to_connect
from roadwatch_train.simulate.wire import ICMPV6, IGMP
from roadwatch_train.simulate.world import Host, World

# IPv4 group, IPv6 group and port. An empty IPv4 group is the broadcast address.
_DISCOVERY = (
    ("224.0.0.251", "ff02::fb", 5353),
    ("239.255.255.250", "ff02::c", 1900),
    ("239.255.255.250", "ff02::c", 3702),
    ("224.0.0.252", "ff02::1:3", 5355),
    ("224.244.224.245", "ff14::4:0", 30490),
    ("", "", 137),
    ("", "", 138),
    ("", "", 13400),
)
_ROUTER_SOLICITATION, _ROUTER_ADVERTISEMENT, _NEIGHBOUR_SOLICITATION, _LISTENER_REPORT = 133, 134, 135, 143


def join(world: World, time: float, host: Host) -> float:
    """Getting an address and checking that nobody else has it."""
    dice = world.dice
    if world.ipv6 or dice.chance(0.5):
        _join_ipv6(world, time, host)
    if world.ipv6:
        return resolve(world, time + dice.uniform(1, 3), host, world.gateway)
    nameless, everyone = world.alias(host, bytes(4)), world.group("255.255.255.255")
    size, offered_to = dice.randint(250, 548), dice.pick(host, everyone)
    for answered in [False] * dice.pick(0, 0, 1, 3) + [True, True]:
        udp(world, time, nameless, everyone, 68, 67, size)
        time += dice.spread(0.002, 1) if answered else dice.uniform(1, 4)
        if answered:
            udp(world, time, world.gateway, offered_to, 67, 68, 300)
    gap = dice.spread(0.05, 1.5)
    for sender in [nameless] * dice.pick(0, 1, 3) + [host] * dice.randint(0, 5):
        time += dice.near(gap)
        arp(world, time, sender, host, broadcast=True)
    reports = world.group("224.0.0.22")
    for moment in dice.moments(time, time + 5, dice.randint(0, 6)):
        world.recording.add(moment, host.id, reports.id, IGMP, payload=16, ttl=1)
    return resolve(world, time + 0.01, host, world.gateway)


def _join_ipv6(world: World, time: float, host: Host) -> None:
    dice = world.dice
    link_local, router = (world.alias(one, b"\xfe\x80" + bytes(8) + one.mac) for one in (host, world.gateway))
    nodes, routers, listeners, servers = (
        world.group_at(ip_address(f"ff02::{tail}").packed) for tail in ("1", "2", "16", "1:2")
    )
    messages = [(world.alias(host, bytes(16)), solicited_group(world, link_local), _NEIGHBOUR_SOLICITATION, 16)]
    messages += [(link_local, listeners, _LISTENER_REPORT, 20 * dice.randint(1, 4))] * dice.randint(2, 6)
    messages += [(link_local, routers, _ROUTER_SOLICITATION, 8)] * dice.randint(1, 3)
    messages += [(router, nodes, _ROUTER_ADVERTISEMENT, 56)] * world.ipv6
    for src, dst, kind, size in messages:
        time += dice.spread(0.01, 1.5)
        world.recording.add(time, src.id, dst.id, ICMPV6, payload=size, flags=kind << 8, ttl=255)
    for attempt in range(dice.pick(0, 2, 6)):
        udp(world, time + 2**attempt, link_local, servers, 546, 547, 90)


def start_up(world: World) -> None:
    dice = world.dice
    for _ in world.within_budget(range(dice.count(1, 6))):
        host = world.local(dice.pick(stacks.DEVICES, stacks.ANY))
        for boot in range(dice.count(1, 3)):
            start = join(world, boot * 150 + dice.uniform(0, 40), host)
            _first_contacts(world, start, start + dice.spread(1, 60), host)
            for _ in range(dice.randint(0, 3)):
                _announce(world, start + dice.uniform(0, 20), host)


def _first_contacts(world: World, start: float, end: float, host: Host) -> None:
    dice, gateway = world.dice, world.gateway
    resolvers = [world.resolver, *(world.remote() for _ in range(dice.randint(0, 3)))]
    for time in dice.moments(start, end, dice.count(2, 80)):
        look_up(world, time, host, dice.choice(resolvers))
    sport, rounds = dice.pick(123, 0), dice.count(1, 8)
    for server in [world.remote() for _ in range(dice.count(1, 16))]:
        first, alive = start + dice.spread(0.01, 4), dice.chance(0.85)
        for turn in range(rounds):
            if alive:
                ask(world, first + 2 * turn, host, server, 123, (48, 48), sport)
            else:
                udp(world, first + 2 * turn, host, server, sport or world.port(host), 123, 48)
    for time in dice.moments(start, end, dice.count(1, 12)):
        server, port = world.remote(), dice.pick(443, 443, 443, 80, 8883, dice.randint(1024, 50000))
        for _ in range(dice.count(1, 6)):
            time = fetch(world, time, host, server, port, dice.count(1, 3), 6000).end(dice.choice(ENDINGS))
            time += dice.spread(0.005, 3)
    for target in dice.some([gateway, world.remote(), world.remote()], dice.randint(0, 3)):
        for seq, time in enumerate(dice.ticks(start, end, dice.spread(0.5, 10), 20)):
            ping(world, time, host, target, target.id, seq)
    for port in dice.some((5351, 1900, 137, 5355, 192), dice.randint(0, 2)):  # services the router may lack
        for attempt in range(dice.randint(1, 6)):
            time = start + 0.25 * 2**attempt
            report(
                world, time, gateway, udp(world, time, host, gateway, world.port(host), port, 12), PORT_UNREACHABLE, 1
            )
    for port in dice.some((80, 443, 853, 5000, 8080, 49152), dice.pick(0, 0, 1, 3)):
        fail_to_connect(world, dice.uniform(start, end), host, gateway, port, CLOSED)


def _announce(world: World, time: float, host: Host) -> tuple[int, int]:
    """A burst to a discovery group. Returns its source and destination ports."""
    dice = world.dice
    ipv4, ipv6, port = dice.choice([*_DISCOVERY, ("", "", dice.randint(1024, 60000))])
    group = world.group(ipv4, ipv6) if ipv4 else world.broadcast()
    sport, size, gap = dice.pick(port, world.port(host), 0), dice.count(20, 450), dice.spread(0.0005, 1)
    used = sport
    for index in range(dice.count(2, 40)):
        used = sport or world.port(host)
        udp(world, time + index * gap, host, group, used, port, size + dice.randint(0, size // 4))
    return used, port


def discovery(world: World) -> None:
    dice = world.dice
    devices = [world.local() for _ in range(dice.count(3, 40))]
    seekers, end = dice.some(devices, dice.count(1, 3)), dice.spread(30, 900)
    for time in dice.moments(0, end, dice.count(5, 80)):
        _announce(world, time, dice.choice(devices))
    for time in world.within_budget(dice.ticks(0, end, dice.spread(10, 200))):
        seeker = dice.choice(seekers)
        sport, port = _announce(world, time, seeker)
        patience, fetches = dice.spread(0.02, 3), dice.chance(0.5)
        for device in dice.some([device for device in devices if device is not seeker], dice.count(1, 30)):
            answer = resolve(world, time + dice.uniform(0, patience), device, seeker)
            answer_port, size = dice.pick(port, world.port(device), 0), dice.count(60, 400)
            for index in range(dice.count(1, 12)):
                udp(
                    world,
                    answer + index * 0.002,
                    device,
                    seeker,
                    answer_port or world.port(device),
                    sport,
                    size + dice.randint(0, 60),
                )
            web_port = (80, 1400, 5000, 8008, 49152, 49153)[device.id % 6]
            for _ in range(dice.count(1, 14) if fetches and dice.chance(0.5) else 0):
                connection = Connection(world, answer + dice.spread(0.001, 0.05), seeker, device, web_port)
                answer = connection.talk([dice.randint(120, 650), -dice.count(200, 9000)], 0.005).end("server")


def smart_home(world: World) -> None:
    """Hours of heartbeats, wake-ups, local polling and hole punching."""
    dice = world.dice
    end = dice.spread(300, 20_000)
    for _ in world.within_budget(range(dice.count(2, 10))):
        device, cloud, period = world.local(stacks.DEVICES), world.remote(), dice.spread(3, 300)
        habit = dice.pick("heartbeat", "wakes", "polled", "relays", "checks")
        port, sizes = (
            dice.pick(443, 443, 80, 8883, dice.randint(1024, 50000)),
            [dice.count(2, 700), -dice.count(2, 900)],
        )
        times = dice.ticks(0, end, period, 100)
        if habit == "heartbeat":
            connection = connect(world, 0, device, cloud, port)
            for time in times:
                connection.wait_until(time).talk(sizes).wait(0.1)
        elif habit == "wakes":
            for time in times[:30]:
                ready = look_up(world, join(world, time, device) if period > 30 else time, device)
                work(connect(world, ready, device, cloud, port), dice.count(1, 4), 0.1, 1500).end(dice.choice(ENDINGS))
        elif habit == "polled":
            phone, ending = world.local(), dice.choice(ENDINGS)
            for time in dice.ticks(0, end, dice.spread(1, 30), 120):
                connect(world, time, phone, device, port).talk([sizes[0] + 40, sizes[1] - 200], 0.01).end(ending)
        elif habit == "relays":
            relays = [(world.remote(), dice.randint(1024, 50000), dice.chance(0.7)) for _ in range(dice.count(2, 12))]
            sport = world.port(device)
            for time in times[:40]:
                for relay, relay_port, alive in relays:
                    udp(world, time, device, relay, sport, relay_port, sizes[0])
                    if alive:
                        udp(world, world.answer_time(time, relay), relay, device, relay_port, sport, -sizes[1])
        else:
            state = dice.pick(CLOSED, FILTERED, "open", "open")
            for seq, time in enumerate(times):
                ping(world, look_up(world, time, device), device, world.gateway, seq if sizes[0] % 2 else port, seq)
                if state == "open":
                    Connection(world, time + 0.1, device, cloud, port).close()
                else:
                    fail_to_connect(world, time + 0.1, device, cloud, port, state, 4)
        for time in dice.ticks(0, times[-1], dice.spread(20, 300), 60):
            resolve(world, time, *dice.sample([device, world.gateway], 2), known=dice.chance(0.7))

"""Learning what a host runs: fingerprinting its stack, and probing its services."""

from roadwatch_train.simulate.applications import LOGINS, TLS_PORTS, WEB_PORTS, connect
from roadwatch_train.simulate.background import surround
from roadwatch_train.simulate.datagrams import (
    ADDRESS_MASK,
    INFORMATION,
    PORT_UNREACHABLE,
    TIMESTAMP,
    ask,
    icmp_query,
    ping,
    report,
    udp,
)
from roadwatch_train.simulate.scenes.port_scans import COMMON_UDP_PORTS, Scanner, Target, choose_ports, greet, target
from roadwatch_train.simulate.tcp import CLOSED, ENDINGS, OPEN, Connection, Segment, fail_to_connect, raw_probe
from roadwatch_train.simulate.wire import ACK, CWR, ECE, FIN, PSH, SYN, URG
from roadwatch_train.simulate.world import Host, World

# The widely used fingerprint: six SYNs to an open port, then odd segments to an open and a closed one.
_SEQUENCE_PROBES = (
    Segment(SYN, 1, "ws nop mss ts sack"),
    Segment(SYN, 63, "mss ws sack ts", 1400),
    Segment(SYN, 4, "ts nop nop ws nop mss", 640),
    Segment(SYN, 4, "sack ts ws"),
    Segment(SYN, 16, "mss sack ts ws", 536),
    Segment(SYN, 512, "mss sack ts", 265),
)
_FULL = "ws nop mss ts sack"
_OPEN_PROBES = (
    Segment(SYN | ECE | CWR, 3, "ws nop mss sack nop nop"),
    Segment(0, 128, _FULL, 265),
    Segment(SYN | FIN | URG | PSH, 256, _FULL, 265),
    Segment(ACK, 1024, _FULL, 265),
)
_CLOSED_PROBES = (
    Segment(SYN, 31337, _FULL, 265),
    Segment(ACK, 32768, _FULL, 265),
    Segment(FIN | PSH | URG, 65535, _FULL, 265),
)
_LAYOUTS = ("", "mss", "mss sack ts nop ws", "mss nop nop sack", _FULL, "ts nop nop")


def os_scan(world: World) -> None:
    dice = world.dice
    attacker, victim = world.pair()
    victims = [victim, *(world.beside(victim) for _ in range(dice.pick(0, 0, 0, 1, 3)))]
    targets = [target(dice, host) for host in victims]
    start = _scan_first(world, attacker, targets) if dice.variant(True, False) else 0
    with world.attack("OS Scan", [attacker], victims):
        for one in targets:
            _fingerprint(world, start + dice.uniform(0, 0.02), attacker, one)
    surround(world, [attacker], victims, targets[0].open_ports[0])


def icmp_os_scan(world: World) -> None:
    dice = world.dice
    attacker, victim = world.pair()
    one = target(dice, victim)
    queries = [TIMESTAMP, ADDRESS_MASK, INFORMATION]
    understood = dice.some(queries, dice.randint(0, 2))
    steps: list[str | int] = [
        "echo",
        "odd echo",
        *queries,
        *dice.some(["udp", "syn", "syn", "odd echo"], dice.randint(0, 4)),
    ]
    time, gap, ident = (
        0.0,
        dice.variant(dice.spread(0.001, 0.05), dice.spread(0.02, 0.5), dice.spread(0.5, 5)),
        dice.getrandbits(16),
    )
    size, repeats, same_ident = dice.count(8, 100), dice.pick(1, 1, 2, 3), dice.chance(0.6)
    with world.attack("OS Scan", [attacker], [victim]):
        for seq, step in enumerate(steps * dice.count(1, 4)):
            ident = ident if same_ident else dice.getrandbits(16)
            for _ in range(1 if step in (*understood, "echo") else repeats):
                if isinstance(step, int):
                    icmp_query(world, time, attacker, victim, step, ident, answered=step in understood)
                elif step == "udp":
                    _closed_udp(
                        world,
                        time,
                        attacker,
                        one,
                        (dice.pick(53, world.port(attacker)), dice.randint(30000, 65535)),
                        size,
                    )
                elif step == "syn":
                    segment = Segment(SYN, dice.count(512, 65535), dice.choice(_LAYOUTS))
                    port = dice.pick(one.open_ports[0], dice.randint(30000, 65535))
                    raw_probe(world, time, attacker, victim, (world.port(attacker), port), segment, one.state(port))
                else:
                    ping(
                        world,
                        time,
                        attacker,
                        victim,
                        ident,
                        seq,
                        size=size,
                        code=dice.randint(1, 255) * (step != "echo"),
                    )
                time += gap * dice.spread(0.4, 2)
    surround(world, [attacker], [victim])


def service_scan(world: World) -> None:
    """Version and script probes; sometimes the last phase of a full run."""
    dice = world.dice
    attacker, victim = world.pair()
    one, start = target(dice, victim), 0.0
    phases = dice.variant("alone", "after ports", "alone", "full run")
    if phases != "alone":
        start = _scan_first(world, attacker, [one])
    if phases == "full run":
        with world.attack("OS Scan", [attacker], [victim]):
            _fingerprint(world, start, attacker, one)
        start = world.after(0.01, 1)
    ports = one.open_ports[: dice.pick(1, 3, 20, 20)]
    probes, tasks, patience = dice.count(max(4, 20 // len(ports)), 100), dice.count(1, 12), dice.spread(0.5, 7)
    with world.attack("Vulnerability Scan", [attacker], [victim]):
        for port in world.within_budget(ports):
            _probe_service(world, start + dice.uniform(0, 0.05), attacker, victim, port, (probes, tasks), patience)
        for time in dice.moments(start, world.after(0.01, 0.1), dice.pick(0, dice.count(2, 30))):
            _closed_udp(
                world, time, attacker, one, (world.port(attacker), dice.choice(COMMON_UDP_PORTS)), dice.count(8, 200)
            )
    surround(world, [attacker], [victim], ports[0])


def web_scan(world: World) -> None:
    """Paths or known flaws, one after another: requests vary, and nearly every answer is the same error page."""
    dice = world.dice
    attacker, victim = world.pair()
    port, per_connection = dice.choice(WEB_PORTS), dice.variant(1, 100, 1, dice.count(5, 1000))
    clocks = [dice.uniform(0, 0.02) for _ in range(dice.count(1, 50))]
    request, variety, not_found = dice.count(80, 400), dice.pick(12, 25, 150, 600), dice.count(140, 2500)
    echoes_path, think, pause = dice.chance(0.4), dice.spread(0.0003, 0.03), dice.spread(0.0001, 0.05)
    left, ending = dice.count(200, 4000), dice.choice(ENDINGS)
    share = max(10, left // len(clocks))
    with world.attack("Vulnerability Scan", [attacker], [victim]):
        for _ in world.within_budget(range(left)):
            if left <= 0:
                break
            task = clocks.index(min(clocks))
            connection = connect(world, clocks[task], attacker, victim, port)
            for _ in range(min(per_connection, share)):
                path = dice.count(1, variety)
                answer = dice.count(200, 20_000) if dice.chance(0.03) else not_found + path * echoes_path
                connection.talk([request + path, -answer], think).wait(dice.near(pause))
                left -= 1
            clocks[task] = connection.end(ending)
    surround(world, [attacker], [victim], port)


def enumeration(world: World) -> None:
    """Names, shares, users and community strings of a host, over NetBIOS, SMB and SNMP."""
    dice = world.dice
    attacker, victim = world.pair()
    one, time, pause = target(dice, victim), 0.0, dice.spread(0.002, 0.6)
    steps = ["names", "snmp", "smb", "smb", "other ports", *["icmp"] * (not world.ipv6)]
    with world.attack("Vulnerability Scan", [attacker], [victim]):
        for step in dice.sample(steps, len(steps)) * dice.count(1, 3):
            for _ in range(dice.count(1, 3) if step in ("names", "icmp") else dice.count(2, 16)):
                if step == "names":
                    time = ask(world, time, attacker, victim, 137, (50, dice.randint(150, 300)))
                elif step == "snmp":
                    _closed_udp(world, time, attacker, one, (world.port(attacker), 161), dice.randint(36, 52))
                elif step == "icmp":
                    kind = dice.pick(TIMESTAMP, ADDRESS_MASK, INFORMATION)
                    icmp_query(world, time, attacker, victim, kind, dice.getrandbits(16), answered=kind == TIMESTAMP)
                elif step == "smb":
                    connection = Connection(world, time, attacker, victim, dice.pick(139, 445, 445, 135))
                    for _ in range(dice.count(1, 14)):
                        connection.talk([dice.count(45, 260), -dice.pick(39, dice.count(39, 400))])
                    time = connection.end(dice.choice(ENDINGS))
                else:
                    port = dice.pick(21, 23, 25, 80, 111, 389, 1433, 3389, dice.count(1, 20_000))
                    fail_to_connect(world, time, attacker, victim, port, one.other_ports, 2)
                time += dice.expovariate(1 / pause)
    surround(world, [attacker], [victim], 445)


def _scan_first(world: World, attacker: Host, targets: list[Target]) -> float:
    dice = world.dice
    ports = choose_ports(dice, dice.pick(100, 1000, dice.count(20, 1000)) // len(targets) + 15)
    with world.attack("Port Scan", [attacker], [one.host for one in targets]):
        scanner = Scanner(world, dice.pick("syn", "syn", "connect"))
        scanner.scan(greet(world, attacker, targets[0].host), [attacker], targets, ports, dice.spread(10, 20_000))
    return world.after(0.02, dice.pick(0.3, 12))


def _closed_udp(world: World, time: float, attacker: Host, one: Target, ports: tuple[int, int], size: int) -> bool:
    probe = udp(world, time, attacker, one.host, *ports, size)
    return one.other_ports == CLOSED and report(world, time, one.host, probe, PORT_UNREACHABLE, one.errors_per_second)


def _fingerprint(world: World, time: float, attacker: Host, one: Target) -> None:
    dice, victim = world.dice, one.host
    sequence, others = list(_SEQUENCE_PROBES), [*_OPEN_PROBES, *_CLOSED_PROBES]
    if dice.chance(0.25):  # other tools use the same idea with their own probes
        sequence = [Segment(SYN, dice.count(1, 65535), dice.choice(_LAYOUTS)) for _ in range(dice.randint(2, 13))]
        odd = (0, FIN, FIN | ACK, SYN | FIN, PSH, SYN | ECE | CWR, SYN | ACK, ACK, FIN | PSH | URG)
        others = [Segment(flags, dice.count(1, 65535), dice.choice(_LAYOUTS)) for flags in dice.some(odd, 7)]
    pace = dice.pick(1, 1, 1, dice.spread(0.2, 12))
    gap, retries = pace * dice.pick(0.025, 0.025, dice.spread(0.002, 0.1)), dice.randint(1, 3)
    open_port, has_open_port = one.open_ports[0], dice.chance(0.85)
    for _ in range(dice.pick(1, 1, 2, 2, 5)):
        sport, closed_port = dice.randint(33000, 64000), dice.pick(1, dice.randint(30000, 45000))
        for offset, segment in enumerate(sequence * has_open_port):
            raw_probe(world, time, attacker, victim, (sport + offset, open_port), segment, OPEN)
            time += dice.near(0.1 * pace, 0.02)
        ident, pings = dice.getrandbits(15), dice.chance(0.8)
        ping(world, time, attacker, victim, ident, 295, size=120, code=9, answered=pings)
        ping(world, time + gap, attacker, victim, ident + 1, 296, size=150, answered=pings)
        time += 2 * gap
        udp_ports, udp_answered = (sport + 100, dice.randint(30000, 45000)), False
        waiting = list(enumerate(others))[0 if has_open_port else len(_OPEN_PROBES) :]
        for _ in range(1 + retries):
            udp_answered = udp_answered or _closed_udp(world, time, attacker, one, udp_ports, 300)
            for position, segment in list(waiting):
                time += dice.near(gap, 0.05)
                port, state = (open_port, OPEN) if position < len(_OPEN_PROBES) else (closed_port, one.other_ports)
                if raw_probe(world, time, attacker, victim, (sport + 20 + position, port), segment, state)[1]:
                    waiting.remove((position, segment))
            time += max(gap, 2 * (victim.rtt + attacker.rtt), 0.1)
        time += dice.uniform(1, 2.5)


def _probe_service(
    world: World, start: float, attacker: Host, victim: Host, port: int, effort: tuple[int, int], patience: float
) -> None:
    dice, (probes, tasks) = world.dice, effort
    greeting = next((login.greeting for login in LOGINS if port in login.ports), ())
    banner = [size for size in greeting[:2] if size < 0]
    Connection(world, start, attacker, victim, port).talk(banner).wait(0 if banner else patience).close()
    clocks = [start + (0.05 if banner else patience) + dice.uniform(0, 0.05) for _ in range(tasks)]
    error, ignores = dice.count(20, 700), dice.uniform(0, 0.5)
    for _ in range(probes):
        task = clocks.index(min(clocks))
        connection = Connection(world, clocks[task], attacker, victim, port).talk(banner)
        connection.talk([dice.count(60, 600) if port in TLS_PORTS else dice.count(4, 700)])
        if dice.chance(ignores):
            connection.wait(dice.pick(0, patience))
        else:
            connection.talk([-dice.pick(error, error, dice.count(7, 9000))], dice.spread(0.0003, 0.05))
            for _ in range(dice.pick(0, 0, 0, dice.count(1, 6))):
                connection.talk([dice.count(6, 400), -dice.count(10, 1500)])
        ended = connection.reset(connection.server) if dice.chance(0.15) else connection.end(dice.choice(ENDINGS))
        clocks[task] = ended + dice.spread(0.0005, 0.4)

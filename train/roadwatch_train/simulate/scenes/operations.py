"""Ordinary: the scripts, pollers and diagnostics of people who run networks."""

from roadwatch_train.simulate import applications as apps
from roadwatch_train.simulate import stacks
from roadwatch_train.simulate.applications import connect, look_up, work
from roadwatch_train.simulate.background import chatter
from roadwatch_train.simulate.datagrams import PORT_UNREACHABLE, TIME_EXCEEDED, ask, ping, report, resolve, udp
from roadwatch_train.simulate.tcp import (
    CLOSED,
    ENDINGS,
    FILTERED,
    OPEN,
    Connection,
    Segment,
    fail_to_connect,
    raw_probe,
)
from roadwatch_train.simulate.wire import SYN
from roadwatch_train.simulate.world import Host, World


def _fleet(world: World, size: int) -> tuple[Host, list[Host]]:
    manager, first = world.pair()
    return manager, [first, *(world.beside(first) for _ in range(size - 1))]


def traceroute(world: World) -> None:
    dice = world.dice
    user, start = world.local(stacks.COMPUTERS), 0.0
    method = dice.variant("udp", "icmp", "tcp", "udp", "mtr")
    for _ in range(dice.count(1, 3)):
        _trace(world, start, user, method)
        start = world.after(3, 100)
    chatter(world, user, 0, start, world.resolver)


def _trace(world: World, time: float, user: Host, method: str) -> None:
    dice, goal = world.dice, world.remote()
    hops: list[Host | None] = [world.gateway]
    length = dice.randint(4, 20)
    for position in range(1, length):
        router = world.remote()
        router.rtt = goal.rtt * position / length
        hops.append(router if dice.chance(0.85) else None)
    arrives, in_parallel, size = dice.chance(0.7), dice.chance(0.5), dice.pick(12, 24, 32, 64)
    ident, names = world.port(user), dice.chance(0.5)
    last = length + dice.randint(1, 4 if in_parallel else 1) if arrives else 30
    ttls = [ttl for ttl in range(1, last + 1) for _ in range(3)]
    if method == "mtr":
        ttls = list(range(1, length + 2)) * dice.count(10, 120)
    for seq, ttl in enumerate(ttls):
        reached = ttl > length and arrives
        if method == "udp":
            probe = udp(world, time, user, goal, world.port(user) if in_parallel else ident, 33434 + seq, size, ttl)
            if reached:
                report(world, time, goal, probe, PORT_UNREACHABLE, 1)
        elif method == "tcp":
            segment, state = Segment(SYN, 5840, user.stack.syn_options), OPEN if reached else FILTERED
            probe, _ = raw_probe(
                world, time, user, goal, (world.port(user), 443 if size > 24 else 80), segment, state, ttl=ttl
            )
        else:
            probe = ping(world, time, user, goal, ident, seq, size=size, answered=reached, ttl=ttl)
        hop = hops[ttl - 1] if ttl <= length else None
        if hop:
            report(world, time, hop, probe, TIME_EXCEEDED)
            if names and seq % 3 == 0 and seq < 60:
                look_up(world, time + hop.rtt, user)
        if method == "mtr":
            time += 1 / (length + 1)
        elif in_parallel:
            time += 0.00005 if seq % 16 < 15 else goal.rtt if ttl <= length or arrives else 5
        else:
            time += (hop or goal).rtt + 0.001 if hop or reached else 3


def pings(world: World) -> None:
    dice = world.dice
    user, targets = _fleet(world, dice.variant(1, 1, dice.randint(2, 8)))
    interval, count = dice.pick(1, 1, 1, 0.2, 0.5, dice.spread(0.2, 5)), dice.count(4, 900)
    size, ident_each = dice.pick(None, None, None, dice.count(8, 1400)), interval >= 1 and dice.chance(0.2)
    for target in targets:
        ident, down_from = dice.getrandbits(15), dice.pick(count, count, count, 0, count // 2)
        for seq, time in enumerate(dice.ticks(0, interval * count, interval)):
            ping(world, time, user, target, ident + seq * ident_each, seq, size=size, answered=seq < down_from)
    chatter(world, user if user.is_local else targets[0], 0, interval * count, world.resolver)


def fleet_logins(world: World) -> None:
    """Scheduled commands, copies and configuration runs over SSH. Every login works first time."""
    dice = world.dice
    job = dice.variant("command", "copy", "configuration")
    manager, hosts = _fleet(world, dice.pick(1, dice.count(2, 40)))
    login = dice.pick(apps.SSH, apps.SSH, apps.OLD_SSH).dialect(dice)
    period, stagger, output = dice.spread(15, 600), dice.spread(0.005, 2), dice.count(40, 20_000)
    channel = apps.resized(dice, (112, -600, -44, 130, -72))
    for start in world.within_budget(dice.ticks(0, period * dice.count(2, 30), period)):
        for index, host in enumerate(world.within_budget(hosts)):
            time = start + index * stagger
            for _ in range(dice.count(2, 10) if job == "configuration" else 1):
                connection = login.connect(world, time, manager, host)
                connection.talk([dice.pick(372, 652), -28], 0.01).talk(channel, 0.03)
                if job != "command":
                    connection.talk([dice.count(2000, 120_000)])
                connection.wait(dice.spread(0.02, 2)).talk([-int(dice.near(output)), -140, 36, 60])
                time = connection.close() + dice.spread(0.05, 2)


def periodic_logins(world: World) -> None:
    """Sensors, mail clients and scripts that log in, do one thing and leave."""
    dice = world.dice
    kind = dice.variant(
        apps.MQTT,
        apps.MAILBOX,
        apps.MQTT,
        apps.DATABASE,
        apps.HTTP_BASIC,
        apps.MQTT,
        dice.pick(apps.FTP, apps.SMTP, apps.TELNET),
    )
    login, (first, server) = kind.dialect(dice), world.pair(stacks.ANY)
    clients = [first, *(world.beside(first) for _ in range(dice.pick(0, dice.count(1, 40))))]
    period = dice.spread(2, 120) if kind in (apps.MQTT, apps.HTTP_BASIC, apps.DATABASE) else dice.spread(15, 300)
    rounds, reading = max(3, min(150, world.budget // (25 * len(clients)))), dice.count(20, 400)
    receipt = dice.pick([], [-4])
    for client in clients:
        for time in dice.ticks(0, period * rounds, period):
            connection = login.connect(world, time, client, server).talk(login.attempt, 0.003)
            if kind is apps.MQTT:
                connection.talk([reading + dice.randint(0, 3), *receipt, 2])
            elif kind is not apps.HTTP_BASIC:
                work(connection, dice.randint(2, 7), 0.003).talk([6, -dice.randint(10, 40)])
            connection.close()


def industrial_polling(world: World) -> None:
    dice = world.dice
    master, count = world.local(), dice.count(1, 30)
    style = dice.variant("persistent", "connection per poll", "persistent", "cyclic", "udp")
    port, greeting = dice.pick(
        (502, ()),
        (502, ()),
        (102, (22, -22, 25, -27)),
        (44818, (28, -28)),
        (20000, ()),
        (2404, (6, -6)),
        (dice.randint(1024, 50000), ()),
    )
    period = dice.spread(0.5, 10) if style == "connection per poll" else dice.spread(0.004, 2)
    polls = [(12 if port == 502 else dice.count(12, 120), -dice.count(10, 500)) for _ in range(dice.count(1, 6))]
    per_round = 3 * len(polls) + 8 * (style == "connection per poll")
    end, ending = period * max(5, min(1500, world.budget // (count * per_round))), dice.choice(ENDINGS)
    for index in range(count):
        device, think = world.anywhere(stacks.DEVICES, 0.9), dice.spread(0.0003, 0.03)
        times, sport = dice.ticks(0, end, period), world.port(master)
        if index and dice.chance(0.12):
            state = dice.pick(CLOSED, FILTERED)
            for time in dice.ticks(0, end, dice.spread(1, 30), 60):
                fail_to_connect(world, time, master, device, port, state, 3)
        elif style == "persistent":
            connection = Connection(world, -1, master, device, port).talk(greeting)
            for time in times:
                connection.wait_until(time).talk([size for poll in polls for size in poll], think)
        elif style == "connection per poll":
            for time in times:
                Connection(world, time, master, device, port).talk([*greeting, *dice.choice(polls)], think).end(ending)
        elif style == "cyclic":
            for time in times:
                udp(world, time, master, device, 2222, 2222, polls[0][0])
                udp(world, time + think, device, master, 2222, 2222, -polls[0][1])
        else:
            for time in times:
                for request, answer in polls:
                    time = ask(world, time, master, device, port, (request, -answer), sport)
    if dice.chance(0.5):
        world.opens = 0


def snmp_polling(world: World) -> None:
    dice = world.dice
    job = dice.variant("get", "walk", "set")
    manager, agents = _fleet(world, dice.count(1, 3 if job == "set" else 40))
    period = dice.pick(0.1, 0.1, 1) if job == "set" else dice.spread(1, 60) if job == "get" else dice.spread(20, 300)
    size, fresh_ports, stagger = (
        dice.count(42, 400 if job == "set" else 140),
        dice.chance(0.6),
        dice.spread(0.0005, 0.5),
    )
    steps, largest = {"get": dice.count(1, 8), "walk": dice.count(20, 400), "set": 1}[job], dice.pick(30, 30, 1200)
    dead, session_port = dice.some(agents[1:], dice.randint(0, len(agents) // 6)), world.port(manager)
    for start in world.within_budget(dice.ticks(0, period * dice.count(3, 2000), period)):
        for index, agent in enumerate(world.within_budget(agents)):
            time, sport = start + index * stagger, world.port(manager) if fresh_ports else session_port
            if agent in dead:
                for retry in range(3):
                    udp(world, time + retry, manager, agent, sport, 161, size)
                continue
            for _ in range(steps):
                sizes = (size + dice.randint(0, 6), size + 6 + dice.count(1, largest))
                time = ask(world, time, manager, agent, 161, sizes, 0 if fresh_ports and job == "get" else sport)


def monitoring(world: World) -> None:
    """The same few checks of the same known hosts, nearly all of which pass."""
    dice = world.dice
    manager, hosts = _fleet(world, dice.variant(dice.randint(1, 3), dice.count(4, 48), dice.count(10, 48)))
    ports = dice.some((22, 80, 443, 25, 1883, 3306, 502, 8080, 5432), dice.count(1, 5) if dice.chance(0.7) else 0)
    period = dice.spread(1 if len(hosts) < 4 else 10, 120)
    stagger, echoes = (
        dice.pick(period / len(hosts), dice.spread(0.002, 0.3)),
        dice.pick(0, 1, 3) if ports else dice.pick(1, 3, 5),
    )
    down, ending, asks = (
        dice.some(hosts[1:], dice.randint(0, len(hosts) // 8)),
        dice.pick("client", "reset"),
        dice.chance(0.5),
    )
    check, stopped = [dice.count(20, 200), -dice.count(40, 900)], dice.pick(0, 0, 0, dice.pick(22, 80, 443))
    for start in world.within_budget(dice.ticks(0, period * dice.count(4, 100), period)):
        ident = dice.getrandbits(16)
        for index, host in enumerate(hosts):
            time, alive = start + index * stagger, host not in down
            if manager.is_local and host.is_local and period > 30:
                time = resolve(world, time, manager, host, answered=alive)
            for seq in range(echoes):
                ping(world, time + seq * min(1, period / 5), manager, host, ident, seq, answered=alive)
            for port in ports:
                time += dice.spread(0.001, 0.2)
                if not alive or (port == stopped and index == 0):
                    fail_to_connect(world, time, manager, host, port, CLOSED if alive else FILTERED, 4)
                elif port in (22, 25, 3306):
                    Connection(world, time, manager, host, port).talk([-(30 + port % 50)]).end(ending)
                elif asks:
                    connect(world, time, manager, host, port).talk(check, 0.004).end(ending)
                else:
                    Connection(world, time, manager, host, port).end(ending)

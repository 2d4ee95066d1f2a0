"""Attacks that use up a server with real connections, quickly or slowly."""

from roadwatch_train.simulate.applications import WEB_PORTS, connect
from roadwatch_train.simulate.background import surround
from roadwatch_train.simulate.tcp import CLOSED, ENDINGS, FILTERED, Connection, fail_to_connect
from roadwatch_train.simulate.world import Host, World


def _bots(world: World) -> tuple[list[Host], Host]:
    dice = world.dice
    first, victim = world.pair()
    return [first, *(world.beside(first) for _ in range(dice.pick(0, 0, dice.count(1, 20))))], victim


def http_flood(world: World) -> None:
    dice = world.dice
    attackers, victim = _bots(world)
    port, requests = dice.choice(WEB_PORTS), dice.variant(1, 1, dice.count(5, 60))
    rate = dice.spread(10, 4000) * len(attackers) ** 0.7
    request, variety, page = dice.count(18, 600), dice.pick(0, 0, 10, 120), dice.count(150, 30_000)
    backlog = dice.pick(0, 0, dice.spread(0.002, 0.05))  # an overloaded server answers later and later
    think, ending, reads = dice.spread(0.0003, 0.3), dice.choice(ENDINGS), dice.chance(0.8)
    holds_out, collapse = dice.pick(10**6, dice.count(100, 800)), dice.pick(FILTERED, FILTERED, CLOSED)
    with world.attack("Connection Flood", attackers, [victim]):
        for index, time in enumerate(world.within_budget(dice.arrivals(0, 3000, rate).tolist())):
            attacker = dice.choice(attackers)
            if index > holds_out and dice.chance(0.6):
                fail_to_connect(world, time, attacker, victim, port, collapse, 4)
                continue
            connection = connect(world, time, attacker, victim, port)
            for _ in range(requests):
                connection.talk([request + dice.randint(0, variety)])
                if reads or requests > 1:
                    connection.talk([-page], think + min(10, backlog * index / requests))
            if ending != "half" or requests > 1:
                connection.end(ending)
    surround(world, attackers, [victim], port)


def connect_flood(world: World) -> None:
    """Connections that are dropped at once: bare, after junk, after a TLS handshake, or after MQTT messages."""
    dice = world.dice
    attackers, victim = _bots(world)
    kind = dice.variant("bare", "mqtt", "junk", "bare", "mqtt", "tls")
    port = {"mqtt": 1883, "tls": 443}.get(kind) or dice.pick(80, 80, 22, 21, 502, 8080, dice.randint(1024, 60000))
    rate, ending = dice.spread(20, 6000) * len(attackers) ** 0.7, dice.choice(ENDINGS)
    size, messages, hello = dice.count(10, 3000), dice.count(1, 40), dice.randint(16, 60)
    acknowledged = dice.chance(0.5)
    with world.attack("Connection Flood", attackers, [victim]):
        for time in world.within_budget(dice.arrivals(0, 4000, rate).tolist()):
            connection = connect(world, time, dice.choice(attackers), victim, port)
            if kind == "junk":
                connection.talk([size])
            elif kind == "mqtt":
                connection.talk([hello, -4]).talk(([size, -4] if acknowledged else [size]) * messages)
            connection.end(ending)
    surround(world, attackers, [victim], port)


def slowloris(world: World) -> None:
    _hold_open(world, world.dice.variant("headers", "headers", "body"))


def slow_hold(world: World) -> None:
    _hold_open(world, world.dice.variant("read", "idle", "mqtt"))


def _hold_open(world: World, kind: str) -> None:
    dice = world.dice
    first, victim = world.pair()
    attackers = [first, *(world.beside(first) for _ in range(dice.pick(0, 0, 0, dice.randint(1, 3))))]
    port = {"mqtt": 1883, "idle": dice.pick(80, 443, 22, 21, 502, 1883)}.get(kind) or dice.choice(WEB_PORTS)
    count = dice.pick(150, dice.count(50, 300), dice.count(200, 1200)) + 50 * (len(attackers) - 1)
    starts = dice.arrivals(0, count, dice.pick(dice.spread(3, 100), dice.spread(50, 5000))).tolist()
    period = dice.pick(10, 15, dice.spread(1, 60))
    end = starts[-1] + period * max(1.5, min(dice.uniform(2, 20), (world.budget / count - 7) / 2))
    timeout, capacity = (
        dice.pick(end, end, max(period * 1.5, dice.spread(15, 120))),
        dice.pick(count, count, dice.count(120, 600)),
    )
    opening = {
        "headers": dice.pick([dice.count(150, 350)], [dice.randint(16, 30), dice.count(40, 250)]),
        "body": [dice.count(180, 500)],
        "read": [dice.count(100, 400), -dice.count(100, 1400)],
        "mqtt": [dice.randint(16, 50), -4],
        "idle": [-dice.randint(20, 60)] if port in (21, 22) else [],
    }[kind]
    drip, variety, in_step = dice.count(1, 30), dice.pick(0, 3, 20), dice.chance(0.6)
    refusal, ending = dice.count(150, 600), dice.pick("client", "reset", "")

    def hold(connection: Connection, until: float, phase: float) -> None:
        while kind != "idle" and (tick := (connection.time - phase) // period * period + period + phase) < until:
            connection.wait_until(tick + 1e-6)
            if kind == "read":
                connection.client.window = 0
                connection.keep_alive(connection.server)
            else:
                connection.talk([2, -2] if kind == "mqtt" else [drip + dice.randint(0, variety)])
        connection.wait_until(until)

    with world.attack("Slowloris", attackers, [victim]):
        for index, time in enumerate(starts):
            attacker = attackers[index % len(attackers)]
            if index >= capacity:
                fail_to_connect(world, time, attacker, victim, port, FILTERED, end - time)
                continue
            phase = starts[-1] + index * 0.00005 if in_step else time
            while time < end:
                connection = connect(world, time, attacker, victim, port).talk(opening)
                hold(connection, min(end, time + timeout), phase)
                if time + timeout < end:
                    connection.talk([-refusal] if kind in ("headers", "body") else []).close(connection.server)
                elif ending:
                    connection.wait(index * 0.00005).end(ending)
                time = connection.time + dice.uniform(0, period)
    surround(world, attackers, [victim], port)

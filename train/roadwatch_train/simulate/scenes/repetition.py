"""Ordinary traffic that repeats itself, or that comes from everywhere."""

from roadwatch_train.simulate import applications as apps
from roadwatch_train.simulate.applications import connect, visit
from roadwatch_train.simulate.background import chatter
from roadwatch_train.simulate.datagrams import arp, ask, udp
from roadwatch_train.simulate.tcp import CLOSED, ENDINGS, FILTERED, Connection, fail_to_connect
from roadwatch_train.simulate.world import World


def api_polling(world: World) -> None:
    """An app or a hub that asks a device for a few resources, each on a new connection."""
    dice = world.dice
    client, server = world.pair()
    port, ending = dice.pick(*apps.WEB_PORTS, dice.randint(1024, 60000)), dice.choice(ENDINGS)
    resources = [(dice.count(80, 500), -dice.count(100, 6000)) for _ in range(dice.count(1, 5))]
    period = len(resources) * dice.spread(0.25, 5)
    for time in world.within_budget(dice.ticks(0, period * dice.count(30, 200), period)):
        for request, answer in resources:
            connection = connect(world, time, client, server, port)
            time = connection.talk([request, answer - dice.randint(0, 20)], dice.spread(0.002, 0.05)).end(ending)


def login_retries(world: World) -> None:
    """A client that tries a few names or mechanisms in a row, gives up, and comes back much later."""
    dice = world.dice
    client, server = world.pair()
    login = dice.variant(apps.SMB, apps.MAILBOX, apps.SMB, apps.DATABASE, apps.MQTT, apps.FTP).dialect(dice)
    period, tries, says = dice.spread(150, 900), dice.randint(2, 7), dice.pick(login.attempt, login.attempt[-2:], ())
    for time in dice.ticks(0, period * dice.count(3, 12), period):
        for _ in range(tries):
            time = login.connect(world, time, client, server).talk(says).close() + dice.spread(0.0005, 0.3)
    chatter(world, client if client.is_local else server, 0, 3 * period, world.resolver)


def exposed_host(world: World) -> None:
    """The Internet's background noise: a stray probe from each of many sources, which is nobody's attack."""
    dice = world.dice
    host, noise = world.local(), dice.spread(0.03, 3)
    times = dice.arrivals(0, dice.count(30, 300), noise).tolist()
    for time in times:
        stranger = world.remote()
        port = dice.pick(22, 23, 80, 443, 445, 1433, 3389, 8080, *[dice.randint(1, 65535)] * 6)
        if dice.chance(0.85):
            fail_to_connect(world, time, stranger, host, port, dice.pick(CLOSED, FILTERED), dice.pick(0.5, 0.5, 4))
        else:
            udp(world, time, stranger, host, world.port(stranger), dice.pick(53, 123, 1900, port), dice.count(1, 400))
    for time in dice.moments(0, times[-1], dice.count(3, 40)):
        visit(world, time, world.remote(), host, dice.pick(80, 443, 443, 22))


def busy_site(world: World) -> None:
    """Many clients that each use many of a site's servers, over all kinds of services."""
    dice = world.dice
    servers = [world.local() for _ in range(dice.count(5, 60))]
    clients = [world.anywhere(local_share=0.2) for _ in range(dice.count(10, 90))]
    ports = dice.some((22, 80, 443, 445, 502, 1883, 3306, 5432, 8080, 8883), dice.randint(3, 8))
    datagram_ports, pace = dice.some((53, 123, 161, 514, 5683, dice.randint(1024, 60000)), 3), dice.spread(0.005, 0.5)
    for time in world.within_budget(dice.arrivals(0, 2000, len(clients) * dice.spread(0.05, 0.8)).tolist()):
        client, server = dice.choice(clients), dice.choice(servers)
        if dice.chance(0.75):
            connection = Connection(world, time, client, server, dice.choice(ports))
            apps.work(connection, dice.count(1, 6), pace, 1400).close()
            continue
        port, source_port = dice.choice(datagram_ports), world.port(client)
        for turn in range(dice.count(1, 8)):
            ask(
                world, time + turn * pace, client, server, port, (dice.count(20, 400), dice.count(20, 400)), source_port
            )


def connection_per_poll(world: World) -> None:
    """A master that connects afresh for each small reading."""
    dice = world.dice
    master, device = world.pair()
    port = dice.variant(502, 502, 102, 44818, 20000, 2404, dice.randint(1024, 50000))
    polls = [(dice.pick(12, dice.count(8, 60)), -dice.count(10, 260)) for _ in range(dice.pick(1, 1, 2, 4))]
    period, ending = dice.spread(0.1, 10), dice.choice(ENDINGS)
    for time in world.within_budget(dice.ticks(0, period * dice.count(60, 600), period)):
        Connection(world, time, master, device, port).talk([size for poll in polls for size in poll], 0.003).end(ending)


def lockstep(world: World) -> None:
    """Each request waits for the last one's answer, as in an SNMP table walk or a TFTP or NFS copy."""
    dice = world.dice
    client, server = world.local(), world.local()
    port, sizes = dice.variant(
        (161, (45, 60)), (161, (110, 140)), (161, (45, 900)), (2049, (120, 1100)), (dice.randint(1024, 60000), (516, 4))
    )
    time, source_port, think = 0.0, world.port(client), dice.spread(0.0001, 0.01)
    for _ in range(dice.count(300, 5000)):
        time = think + ask(world, time, client, server, port, (sizes[0] + dice.randint(0, 6), sizes[1]), source_port)


def mirrored_replies(world: World) -> None:
    """A mirror port that shows a gateway's ARP replies, but not the requests that they answer."""
    dice = world.dice
    period = dice.spread(15, 120)
    for host in [world.local() for _ in range(dice.count(3, 60))]:
        for time in dice.ticks(0, 15 * period, dice.near(period)):
            arp(world, time, world.gateway, host, reply=True)

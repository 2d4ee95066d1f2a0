"""Ordinary: what people's computers do."""

from roadwatch_train.simulate import applications as apps
from roadwatch_train.simulate import stacks
from roadwatch_train.simulate.applications import connect, fetch, look_up, work
from roadwatch_train.simulate.background import chatter
from roadwatch_train.simulate.datagrams import PORT_UNREACHABLE, ask, ping, report, udp
from roadwatch_train.simulate.scenes.streams import quic
from roadwatch_train.simulate.tcp import CLOSED, ENDINGS, FILTERED, Connection, fail_to_connect
from roadwatch_train.simulate.world import Host, World


def browsing(world: World) -> None:
    dice = world.dice
    user, sites = world.local(stacks.COMPUTERS), [world.remote() for _ in range(dice.count(10, 150))]
    era, time = dice.variant("modern", "keep-alive", "modern", "keep-alive", "one request each"), 0.0
    for _ in world.within_budget(range(dice.count(1, 12))):
        _load_page(world, time, user, dice.some(sites, dice.count(4, 70)), era)
        if dice.chance(0.25):  # some browsers look up every link on the page
            for moment in dice.arrivals(time + 1, dice.count(20, 250), dice.spread(30, 1500)).tolist():
                apps.look_up(world, moment, user)
        time += dice.spread(2, 60)
    if dice.chance(0.4):
        world.closes = time


def nat_gateway(world: World) -> None:
    """Many users behind one address, or one proxy in front of them."""
    dice = world.dice
    shared, sites = world.local([stacks.LINUX]), [world.remote() for _ in range(dice.count(40, 400))]
    users = [world.local(stacks.COMPUTERS) for _ in range(dice.count(5, 40))]
    for user in users:
        user.id, user.ip, user.mac = shared.id, shared.ip, shared.mac
    proxy = dice.variant(None, None, world.anywhere([stacks.LINUX]))
    for time in world.within_budget(dice.arrivals(0, 400, dice.spread(0.3, 15)).tolist()):
        if proxy and dice.chance(0.7):
            fetch(world, time, dice.choice(users), proxy, 3128, dice.count(1, 6)).wait(dice.spread(0.01, 60)).close()
        else:
            _load_page(
                world, time, dice.choice(users), dice.some(sites, dice.count(1, 12)), dice.pick("modern", "keep-alive")
            )


def web_console(world: World) -> None:
    """A device's or an intranet's pages: bursts of connections to one server, then polling."""
    dice = world.dice
    user, server = world.pair()
    port, time = dice.choice(apps.WEB_PORTS), 0.0
    requests, ending = dice.variant(1, 1, 8), dice.choice(ENDINGS)
    status, period = [dice.count(200, 700), -dice.count(150, 3000)], dice.spread(0.7, 10)
    for _ in world.within_budget(range(dice.count(2, 12))):
        clocks = [time + dice.uniform(0, 0.05) for _ in range(dice.pick(2, 4, 6, 6, 8))]
        for _ in range(dice.count(5, 70) // requests + 1):
            lane = clocks.index(min(clocks))
            clocks[lane] = fetch(world, clocks[lane], user, server, port, dice.count(1, requests)).end(ending)
        time = max(clocks) + dice.spread(3, 90)
        for moment in dice.ticks(max(clocks), time, period, 40) if dice.chance(0.5) else []:
            connect(world, moment, user, server, port).talk(status, 0.01).end(ending)


def _load_page(world: World, start: float, user: Host, sites: list[Host], era: str) -> None:
    dice = world.dice
    loading, largest = dice.spread(0.3, 6), dice.count(8000, 120_000)
    for site in sites:
        time = look_up(world, start + loading * dice.random() ** 2, user)
        port = 443 if dice.chance(0.95 if era == "modern" else 0.25) else 80
        if dice.chance(0.03):
            fail_to_connect(world, time, user, site, port, dice.pick(FILTERED, CLOSED), 20)
        elif era == "modern" and dice.chance(0.25):
            quic(world, time, user, site, dice.count(3, 80), dice.spread(200, 10_000))
        elif era == "one request each":
            for index in range(dice.pick(1, 1, 2, dice.count(2, 40))):
                fetch(world, time + index * dice.spread(0.01, 0.1), user, site, port, 1, largest).end("server")
        else:
            linger = dice.spread(0.5, 120)
            for lane in range(dice.pick(1, 1, 1, 2, 2, 6, dice.randint(3, 12))):
                requests = 0 if lane and dice.chance(0.35) else dice.count(1, 6)  # opened in case, and never used
                connection = fetch(world, time + lane * dice.spread(0.0001, 0.02), user, site, port, requests, largest)
                for _ in range(int(linger // 45)):
                    connection.wait(45).keep_alive(connection.client)
                connection.wait(linger % 45).end(dice.choice(ENDINGS))


def peer_to_peer(world: World) -> None:
    dice = world.dice
    user, own_port = world.local(stacks.COMPUTERS), dice.randint(6881, 60000)
    dead_share, udp_share = dice.uniform(0.3, 0.8), dice.variant(0.1, 0.5, 0.9)
    for time in world.within_budget(dice.arrivals(0, dice.count(60, 900), dice.spread(0.5, 40)).tolist()):
        peer, port, dead = (
            world.remote(),
            dice.pick(6881, 51413, *dice.sample(range(1025, 65535), 6)),
            dice.chance(dead_share),
        )
        if dice.chance(udp_share):
            size = dice.pick(20, dice.randint(58, 130), dice.randint(90, 110))
            if not dead:
                ask(world, time, user, peer, port, (size, dice.count(50, 450)), own_port)
            elif (probe := udp(world, time, user, peer, own_port, port, size)) and dice.chance(0.2):
                report(world, time, peer, probe, PORT_UNREACHABLE)
        elif dead:
            fail_to_connect(world, time, user, peer, port, dice.pick(FILTERED, FILTERED, CLOSED), dice.pick(10, 21))
        else:
            ends = (peer, user, own_port) if dice.chance(0.3) else (user, peer, port)
            connection = Connection(world, time, *ends).talk([68, -68])
            work(connection, dice.count(1, 12), dice.spread(0.05, 10), dice.pick(200, 60_000)).end(dice.choice(ENDINGS))


def windows_office(world: World) -> None:
    dice = world.dice
    controller, files = world.local([stacks.WINDOWS]), world.anywhere([stacks.WINDOWS], 0.8)
    kind = dice.pick(stacks.WINDOWS, stacks.WINDOWS, stacks.OLD_WINDOWS)
    desks, everyone = [world.local([kind]) for _ in range(dice.count(1, 15))], world.broadcast()
    rpc_ports = dice.sample(kind.ports[:600], 4)
    for time in world.within_budget(dice.moments(0, dice.spread(20, 900), dice.count(3, 40))):
        desk = dice.choice(desks)
        time = ask(world, look_up(world, time, desk, controller), desk, controller, 389, (dice.randint(120, 230), 180))
        if dice.chance(0.3):
            ping(world, time, desk, controller, 1)
        for _ in range(dice.count(1, 10)):
            ticket = Connection(world, time, desk, controller, 88).talk(
                [dice.count(220, 1900), -dice.count(180, 1900)], 0.002
            )
            time = ticket.end(dice.pick("client", "half"))
        for _ in range(dice.count(1, 5)):
            server = dice.pick(controller, files)
            mapper = Connection(world, time, desk, server, 135).talk([160, -108, 168, -172])
            call = Connection(world, mapper.time, desk, server, dice.pick(389, 389, 3268, *rpc_ports))
            time = work(call, dice.count(2, 20), 0.003, 3000).time
            for connection in (mapper, call):
                connection.wait(dice.spread(0.01, 60)).end(dice.pick("client", "reset"))
        if dice.chance(0.4):
            Connection(world, time, desk, files, 139).reset()  # the loser of a race between the two SMB ports
        share = apps.SMB.dialect(dice)
        session = Connection(world, time, desk, files, 445).talk(share.greeting + share.attempt)
        work(session, dice.count(5, 250), dice.spread(0.0005, 0.2), dice.pick(400, 4000, 30_000)).wait(12).reset()
        for repeat in range(dice.pick(0, 3, 9)):
            udp(world, time + repeat * 0.75, desk, everyone, 137, 137, 50)


def mistyped_password(world: World) -> None:
    dice = world.dice
    user, server = world.pair()
    login, time = (
        dice.variant(apps.SSH, apps.TELNET, apps.FTP, apps.OLD_SSH, apps.RDP, apps.HTTP_FORM, apps.VNC).dialect(dice),
        0.0,
    )
    for _ in range(dice.count(1, 4)):
        connection = login.connect(world, time, user, server)
        for failure in range(1, dice.randint(1, 4)):
            login.try_password(connection.wait(dice.uniform(2, 10)), dice.choice(login.failure_delays))
            if failure % max(login.tries) == 0:
                connection = login.connect(world, connection.close() + dice.uniform(2, 12), user, server)
        login.try_password(connection.wait(dice.uniform(2, 10)), 0.03)
        keystroke = dice.pick(36, 44, 52) if login.padded else 1
        for _ in range(dice.count(2, 25)):
            for _ in range(dice.count(2, 20)):
                connection.talk([keystroke, -keystroke]).wait(dice.spread(0.06, 0.5))
            work(connection, 1, 3)
        time = connection.close() + dice.spread(20, 600)
    chatter(world, user if user.is_local else server, 0, time, world.resolver)


def file_transfers(world: World) -> None:
    """FTP: a new port for every listing and file."""
    dice = world.dice
    client, server = world.pair()
    login, passive, uploads = apps.FTP.dialect(dice), dice.variant(True, False, True), dice.chance(0.3)
    control = login.connect(world, 0, client, server)
    login.try_password(control, 0.02)
    pause, largest = dice.spread(0.002, 3), dice.count(3000, 600_000)
    for _ in world.within_budget(range(dice.count(4, 250))):
        control.talk([dice.randint(8, 30), -dice.randint(20, 50)] * dice.randint(0, 2))
        control.talk([6, -dice.randint(46, 52)] if passive else [dice.randint(24, 28), -30])
        if passive:
            data = Connection(world, control.time + client.rtt, client, server, world.port(server))
        else:
            data = Connection(world, control.time + client.rtt, server, client, world.port(client), sport=20)
        control.wait_until(data.time).talk([dice.randint(6, 50), -dice.randint(30, 90)])
        sender = data.client if uploads == passive else data.server
        data.wait_until(control.time).send(sender, dice.count(60, largest))
        control.wait_until(data.close(sender)).talk([-24]).wait(dice.expovariate(1 / pause))
    control.talk([6, -14]).close(control.server)

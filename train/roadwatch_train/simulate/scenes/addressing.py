"""Ordinary: ARP that repeats, asks for many addresses, or moves an address to another machine."""

from roadwatch_train.simulate.background import chatter
from roadwatch_train.simulate.datagrams import arp, ping, resolve
from roadwatch_train.simulate.scenes.devices import join
from roadwatch_train.simulate.wire import VRRP
from roadwatch_train.simulate.world import Host, World


def address_changes(world: World) -> None:
    """Leases pass from one machine to the next, and machines come back under new addresses."""
    dice = world.dice
    for _ in range(dice.count(1, 8)):
        host, time = world.local(), dice.uniform(0, 100)
        for _ in range(dice.randint(2, 4)):
            start = join(world, time, host)
            time = start + dice.spread(10, 600)
            chatter(world, host, start, time, world.resolver)
            time += dice.spread(5, 600)
            host = world.local(ip=host.ip) if dice.chance(0.6) else world.alias(host, world.local().ip)


def failover(world: World) -> None:
    dice = world.dice
    machines, clients = [world.local(), world.local()], [world.local() for _ in range(dice.count(1, 12))]
    shared, group = [world.local().ip for _ in range(dice.count(1, 6))], world.group("224.0.0.18")
    time, as_reply, repeats = 0.0, dice.chance(0.4), dice.randint(1, 5)
    gap, again = dice.pick(0.0001, 0.2, 1), dice.pick((0,), (0, 5))
    for term in range(dice.randint(2, 4)):
        master, end = machines[term % 2], time + dice.spread(40, 500)
        for moment in dice.ticks(time, end, 1):
            world.recording.add(moment, master.id, group.id, VRRP, payload=20, ttl=255)
        for address in [world.alias(master, ip) for ip in shared]:
            for moment in [time + later + index * gap for later in again for index in range(repeats)]:
                arp(world, moment, address, address, reply=as_reply, broadcast=True)
            for moment in dice.moments(time, end, dice.count(1, 20)):
                resolve(world, moment, dice.choice(clients), address, known=dice.chance(0.4))
        resolve(world, dice.uniform(time, end), master, world.gateway)
        time = end + dice.uniform(0.5, 3.5)
    chatter(world, clients[0], 0, time, world.resolver)


def proxy_arp(world: World) -> None:
    """One machine answers for many addresses, but only when asked."""
    dice = world.dice
    proxy, askers = dice.pick(world.gateway, world.local()), [world.local() for _ in range(dice.count(1, 8))]
    place, end = dice.pick(world.local, world.remote), dice.spread(60, 1500)
    addresses = [proxy, *(world.alias(proxy, place().ip) for _ in range(dice.count(2, 25)))]
    for address in addresses:
        for asker in dice.some(askers, dice.count(1, 3)):
            for seq, time in enumerate(dice.ticks(0, end, dice.spread(20, 300))):
                ping(world, resolve(world, time, asker, address, known=seq % 3 > 0), asker, address, asker.id, seq)
                if dice.chance(0.3):
                    resolve(world, time + 5, address, asker, known=True)
    chatter(world, askers[0], 0, end, world.resolver)


def arp_refresh(world: World) -> None:
    """A router checks its live neighbours; some devices announce themselves on a timer."""
    dice = world.dice
    hosts = [world.local() for _ in range(dice.count(8, 80))]
    period, directly, gap = (
        dice.spread(15, 300),
        dice.chance(0.5),
        dice.pick(dice.spread(0.0002, 0.05), dice.spread(0.05, 2)),
    )
    end, gone = period * dice.randint(3, 15), dice.some(hosts, dice.randint(0, len(hosts) // 8))
    for time in dice.ticks(0, end, period):
        for index, host in enumerate(hosts):
            resolve(world, time + index * gap, world.gateway, host, answered=host not in gone, known=directly)
    for host in dice.some(hosts, dice.count(1, 4)):
        as_reply = dice.chance(0.3)
        for time in dice.ticks(0, end, dice.spread(2, 120), 200):
            arp(world, time, host, host, reply=as_reply, broadcast=True)
    for host in dice.some(hosts, 2):
        for time in dice.ticks(0, end, dice.spread(1, 30), 200):
            resolve(world, time, host, world.gateway, known=directly)
        chatter(world, host, 0, end, world.resolver)


def dead_addresses(world: World) -> None:
    dice = world.dice
    end = dice.spread(60, 1500)
    for asker in [dice.pick(world.gateway, world.local()), *(world.local() for _ in range(dice.randint(0, 2)))]:
        for missing in [world.local() for _ in range(dice.count(1, 7))]:
            tries = dice.pick(1, 3, 3, 6)
            for time in dice.ticks(0, end, tries * dice.pick(1, dice.spread(1, 30)), 300 // tries):
                for second in range(tries):
                    resolve(world, time + second, asker, missing, answered=False)
        chatter(world, asker, 0, end, world.remote())


def duplicate_address(world: World) -> None:
    """Two machines were given one address: both answer when asked, and each defends it now and then."""
    dice = world.dice
    first = world.local()
    second, askers = world.local(ip=first.ip), [world.gateway, *(world.local() for _ in range(dice.count(1, 5)))]
    clash = dice.spread(10, 200)
    end = clash + dice.spread(30, 900)
    for asker in askers:
        for time in dice.ticks(0, end, dice.spread(20, 200)):
            resolve(world, time, asker, first)
            if time > clash:
                arp(world, world.answer_time(time, second), second, asker, reply=True)
    for time in [clash, *dice.moments(clash, end, dice.randint(0, 2))]:
        _claim(world, time, second, first)
    chatter(world, first, 0, end, world.resolver)
    chatter(world, second, clash, end, world.resolver)


def _claim(world: World, time: float, newcomer: Host, owner: Host) -> None:
    arp(world, time, newcomer, newcomer, broadcast=True)
    if world.dice.chance(0.6):
        arp(world, world.answer_time(time, owner), owner, newcomer, reply=True)

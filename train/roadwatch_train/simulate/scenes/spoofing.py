"""ARP spoofing."""

from roadwatch_train.simulate import stacks
from roadwatch_train.simulate.background import chatter
from roadwatch_train.simulate.datagrams import arp, resolve
from roadwatch_train.simulate.world import Host, World


def arp_spoofing(world: World) -> None:
    """One host and its gateway, or two hosts."""
    dice = world.dice
    victim, other = world.local(), dice.pick(world.gateway, world.gateway, world.local())
    lies = dice.variant([(other, victim), (victim, other)], [(other, victim)], [(other, victim), (victim, other)])
    _poison(world, lies, dice.pick("replies", "replies", "replies", "requests", "both"))


def gateway_spoofing(world: World) -> None:
    """One host is told, and the gateway goes on answering for itself."""
    _poison(world, [(world.gateway, world.local())], "replies", owners="throughout")


def subnet_spoofing(world: World) -> None:
    dice, gateway = world.dice, world.gateway
    hosts = [world.local() for _ in range(dice.count(3, 40))]
    style = dice.variant("replies", "gratuitous", "requests", "gratuitous")
    lies = [(gateway, host) for host in (hosts[:1] if style == "gratuitous" else hosts)]
    if dice.chance(0.6 if style != "gratuitous" else 0.3):
        lies += [(host, gateway) for host in hosts]
    _poison(world, lies, style)


def host_isolation(world: World) -> None:
    """One host is cut off from several of its neighbours, and they from it."""
    dice, victim = world.dice, world.local()
    neighbours = [world.gateway, *(world.local() for _ in range(dice.count(1, 12)))]
    lies = [lie for neighbour in neighbours for lie in ((neighbour, victim), (victim, neighbour))]
    _poison(world, lies, dice.variant("requests", "replies", "both"))


def _poison(world: World, lies: list[tuple[Host, Host]], style: str, owners: str = "") -> None:
    """Each lie is the host whose address is claimed, and the host that is told."""
    dice = world.dice
    attacker = world.local(stacks.COMPUTERS)
    involved = list(dict.fromkeys(host for lie in lies for host in lie))
    masks = {owner: world.alias(attacker, owner.ip) for owner, _ in lies}
    period = dice.pick(1, 2, 2, 10, dice.spread(0.1, 10), dice.spread(1, 30))
    quick_start, gap, as_reply = dice.pick(0, 0, 5), dice.spread(0.00005, 0.02), dice.chance(0.6)
    rounds = max(4, min(dice.count(5, 300), 3000 // len(lies)))
    # With no owner in sight, only unasked replies show: announcements and requests would look honest.
    owners = owners or dice.pick("before", "throughout", "after", *["never"] * (style in ("replies", "both")))
    time, sees_answers = 0.0, dice.chance(0.7)
    with world.attack("ARP Spoofing", attacker.mac.hex(":"), involved):
        for turn in range(rounds):
            for position, (owner, told) in enumerate(lies):
                mask, sent = masks[owner], time + position * gap
                if style == "gratuitous":
                    arp(world, sent, mask, mask, reply=as_reply, broadcast=True)
                elif style == "replies" or (style == "both" and turn % 2 == 0):
                    arp(world, sent, mask, told, reply=True)
                else:
                    resolve(world, sent, mask, told, answered=sees_answers, known=True)
            time += dice.near(min(period, 1) if turn < quick_start else period, 0.02)
    start, end = -dice.spread(1, 200), time + dice.spread(1, 60)
    if owners != "never":
        for owner, told in lies:
            resolve(world, dice.spread(0.01, 3) if owners == "after" else dice.uniform(start, -0.5), told, owner)
            for moment in dice.ticks(0, end, dice.spread(5, 90), 60) if owners == "throughout" else []:
                resolve(world, moment, *dice.pick((owner, told), (told, owner)), known=dice.chance(0.5))
    if owners != "after" and dice.chance(0.75):
        for host in involved[:6]:
            resolve(world, -dice.spread(0.05, 1), attacker, host, answered=owners != "never")
        for moment in dice.ticks(0, end, dice.spread(10, 90), 20):
            resolve(world, moment, attacker, involved[0], answered=owners != "never", known=True)
    if dice.chance(0.8):
        for host in [attacker, *dice.some(involved, 2)]:
            chatter(world, host, start, end, world.remote(), resolves=False)

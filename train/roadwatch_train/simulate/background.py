"""Ordinary traffic around a scene's main subject."""

from collections.abc import Sequence

from roadwatch_train.simulate.applications import WEB_PORTS, connect, fetch, look_up, visit
from roadwatch_train.simulate.datagrams import ask, ping, resolve, udp
from roadwatch_train.simulate.tcp import ENDINGS
from roadwatch_train.simulate.world import Host, World


def surround(
    world: World, attackers: Sequence[Host], victims: Sequence[Host], port: int = 0, *, udp_port: int = 0
) -> None:
    """Life before, during and after the attack so far. Real captures sometimes have none, and so do these."""
    dice = world.dice
    if dice.chance(0.15):
        return
    attack_start, attack_end = world.recording.span()
    start, end = attack_start - dice.spread(0.5, 200), attack_end + dice.spread(0.5, 100)
    for victim in victims[:3]:
        if victim.is_local and dice.chance(0.5):
            chatter(world, victim, start, end, world.remote())
        for _ in range(dice.count(1, 5)):
            client = world.anywhere(local_share=0.6 if victim.is_local else 1)
            service = port if port and dice.chance(0.65) else dice.pick(22, 1883, *WEB_PORTS)
            during = dice.moments(attack_start, attack_end, dice.randint(0, 2))
            for time in dice.moments(start, end, dice.count(1, 3)) + during:
                if udp_port:
                    ask(world, time, client, victim, udp_port, (dice.randint(28, 60), dice.count(60, 400)))
                else:
                    visit(world, time, client, victim, service)
    for attacker in attackers[:2]:
        if attacker.is_local and dice.chance(0.7):
            chatter(world, attacker, start, end, world.remote(), resolves=False)
        if victims and dice.chance(0.25):
            visit(world, attack_end + dice.spread(5, 400), attacker, victims[0], port or dice.pick(22, 80, 443))
    for _ in range(dice.randint(0, 2)):
        chatter(world, world.local(), start, end, world.resolver)


def chatter(world: World, host: Host, start: float, end: float, resolver: Host, *, resolves: bool = True) -> None:
    """A few hundred packets of what any connected machine does."""
    dice = world.dice
    for time in dice.moments(start, end, dice.count(1, 8)):
        time = look_up(world, time, host, resolver)
        fetch(world, time, host, world.remote(), dice.pick(443, 443, 80), dice.count(1, 4)).end(dice.choice(ENDINGS))
    if dice.chance(0.5):
        server = world.remote()
        for time in dice.ticks(start, end, dice.spread(16, 1024), 20):
            ask(world, time, host, server, 123, (48, 48), dice.pick(123, 0))
    if dice.chance(0.4):
        cloud = connect(world, start, host, world.remote(), dice.pick(443, 1883, 8883, 5223))
        beat = [dice.count(2, 120), -dice.count(2, 80)]
        for time in dice.ticks(start, end, dice.spread(5, 120), 30):
            cloud.wait_until(time).talk(beat).wait(0.1)
    if dice.chance(0.3):
        group, size = world.group("224.0.0.251", "ff02::fb"), dice.count(40, 500)
        for time in dice.moments(start, end, dice.count(1, 12)):
            udp(world, time, host, group, 5353, 5353, size)
    if dice.chance(0.15):
        target, ident = world.remote(), dice.getrandbits(16)
        for seq, time in enumerate(dice.ticks(start, end, dice.pick(1, 10, 60), 30)):
            ping(world, time, host, target, ident, seq)
    if resolves and host is not world.gateway:
        for time in dice.ticks(start, end, dice.spread(25, 300), 10):
            resolve(world, time, host, world.gateway, known=dice.chance(0.5))

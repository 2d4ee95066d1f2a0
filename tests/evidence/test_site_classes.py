"""The evidence of what a unit's inventory finds."""

from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import ARP, Dot1Q, Ether

from support.recorded import MARK, OTHER, replayed

HOUR = 3600
LEARNT = 49 * HOUR
ROUTER, UNIT, CONTROLLER, LAPTOP = (f"10.0.0.{number}" for number in (1, 2, 3, 99))


def link(src):
    return Ether(
        src=f"00:11:22:00:00:{int(src.split('.')[3]) if src != OTHER else 1:02}", dst="00:11:22:00:00:ff"
    ) / Dot1Q(vlan=7)


def datagram(src, dst, sport, dport):
    return bytes(link(src) / IP(src=src, dst=dst) / UDP(sport=sport, dport=dport) / (MARK * 99))


def hello(src):
    return bytes(link(src) / ARP(hwsrc=link(src).src, psrc=src, pdst=ROUTER))


def test_each_has_its_own_packets_and_their_vlan(tmp_path):
    report, answer = datagram(CONTROLLER, UNIT, 6053, 6053), datagram(UNIT, CONTROLLER, 6053, 6053)
    call, reply = datagram(UNIT, OTHER, 40000, 4444), datagram(OTHER, UNIT, 4444, 40000)
    lease, rogue = (datagram(src, UNIT, 67, 68) for src in (ROUTER, LAPTOP))
    end = LEARNT + HOUR
    times = {
        report: range(0, LEARNT + 900, 60),
        answer: range(1, LEARNT + 900, 60),
        lease: range(2, end, HOUR),
        hello(UNIT): range(3, end, 300),
        hello(LAPTOP): [LEARNT + 10],
        rogue: [LEARNT + 100],
        call: range(LEARNT + 200, LEARNT + 800, 60),
        reply: range(LEARNT + 201, LEARNT + 800, 60),
    }
    timed = [(time, frame) for frame, its_times in times.items() for time in its_times]
    alerts = replayed(tmp_path, timed, site=tmp_path / "site")

    def kinds(alert):
        return {frame for frame in times for one in alert["packets"] if frame[:44] == one.data[:44]}

    assert {alert["roadwatch"]["class"]: kinds(alert) for alert in alerts} == {
        "New Device": {hello(LAPTOP), rogue},
        "Rogue Server": {rogue},
        "New Connection": {call, reply},
        "Device Silent": {report},
    }
    assert [alert["vlan"] for alert in alerts] == [[7]] * 4

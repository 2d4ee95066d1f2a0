"""The live agent between two network namespaces: drops under load, CPU on an idle link, and memory.

Run it as root with `make bench-live`. It exits 1 on a miss. The traffic is UDP and refused TCP connections
between two test hosts.
"""

import argparse
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from roadwatch.base.budgets import BUDGETS, MIB
from roadwatch.incidents.tracking.tracker import MAX_OPEN
from support.fleet import Broker, SyslogListener, enrolled_key, make_certificates, secure_mqtt, signed_bundle, tls_keys
from support.lab import PEER_IP, UNIT_IP, Lab, LiveAgent, wait_for

IDLE_PERCENT = 1.0
STORM_PAIRS = MAX_OPEN + 12
RESET_PEAK = "5"  # proc_pid_clear_refs(5)
SENDERS = 200  # flows
BURST = 100
MOST_ROUNDS = 6000  # of a burst each, while a command runs
PAYLOAD = bytes(200)  # longer than the snap length, so each packet takes its full room in the ring


def send(peer, seconds):
    """As near the budgeted rate as the sender gets. Returns the packets and their rate."""
    with peer.entered():
        senders = [peer.lab.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(SENDERS)]
    for sender in senders:
        sender.connect((UNIT_IP, 9000))
    sent, began = 0, time.monotonic()
    while (elapsed := time.monotonic() - began) < seconds:
        if sent > elapsed * BUDGETS.packets_per_second:
            time.sleep(BURST / BUDGETS.packets_per_second)
            continue
        transmit = senders[sent // BURST % SENDERS].send
        for _ in range(BURST):
            transmit(PAYLOAD)
        sent += BURST
    return sent, sent / elapsed


def cpu_percent(agent, during):
    """Of one core, and what `during` returned."""
    clock = ~agent.process.pid << 3 | 2  # clock_getcpuclockid(3): finer than the ticks in /proc
    before, began = time.clock_gettime(clock), time.monotonic()
    result = during()
    return 100 * (time.clock_gettime(clock) - before) / (time.monotonic() - began), result


def memory_mib(agent, field):
    return int(Path(f"/proc/{agent.process.pid}/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / MIB


def memory_row(agent, when):
    """The peak since the last such row, and how much of what it has now is no file's pages."""
    peak, own = memory_mib(agent, "VmHWM"), memory_mib(agent, "RssAnon")
    Path(f"/proc/{agent.process.pid}/clear_refs").write_text(RESET_PEAK)
    figure, limit = f"{peak:.1f} MiB, then {own:.1f} anonymous", BUDGETS.memory_mib
    return f"peak RSS {when}", figure, f"{limit:g} MiB", peak <= limit


def everything_on(lab, peer):
    make_certificates(lab.folder, PEER_IP)
    Broker(peer, secure_at=PEER_IP)
    with peer.entered():
        lab.callback(SyslogListener(PEER_IP, 6514, lab.folder).close)
    syslog = f'[syslog]\nserver = "{PEER_IP}"\n{tls_keys(lab.folder)}'
    mqtt = f"{secure_mqtt(PEER_IP, lab.folder)}hub = true\nrollouts = true\n"
    return f"[metrics]\nenabled = true\n[sample]\nenabled = true\n{syslog}{mqtt}"


def new_bundle(agent, key, number):
    path = agent.layout.root / "signed"
    path.write_bytes(signed_bundle(key, number, number, as_retrained=True))
    return path


def run_amid_traffic(agent, peer, *words):
    """On an idle link, the code that detects would not be in memory beside the code that loads."""
    with ThreadPoolExecutor() as pool:
        command = pool.submit(agent.command, *words)
        for _ in range(MOST_ROUNDS):
            if command.done():
                break
            peer.send(UNIT_IP, BURST)
            time.sleep(0.01)
    assert command.result().returncode == 0, command.result().stderr


def storm(agent, peer):
    """Port tries between many pairs of addresses, which open as many incidents as the agent can hold."""
    for host, end in ((agent.host, 1), (peer, 2)):
        host.ip(*(f"address add 10.78.{pair}.{end}/24 dev eth0" for pair in range(STORM_PAIRS)))
    for pair in range(STORM_PAIRS):
        peer.try_ports(f"10.78.{pair}.1", range(1, 61))
    wait_for(lambda: agent.stats()["incidents"]["open"] >= MAX_OPEN)


def measure(has_everything, seconds, settings):
    """Rows of a name, a figure, its limit, and whether it is met."""
    with Lab() as lab:
        unit, peer = lab.pair()
        unit.listen()
        agent = LiveAgent(unit, settings + "\n" + (everything_on(lab, peer) if has_everything else ""))
        key = enrolled_key(agent.layout)
        assert agent.command("update", new_bundle(agent, key, 1)).returncode == 0
        agent.start()
        assert not any(agent.ask("test").values())
        idle, _ = cpu_percent(agent, lambda: time.sleep(seconds))
        yield "idle CPU", f"{idle:.2f}% of a core", f"under {IDLE_PERCENT:g}%", idle < IDLE_PERCENT
        yield memory_row(agent, "at the start")

        peer.try_ports(UNIT_IP, range(1, 401))  # so that explaining an alert counts toward memory
        wait_for(lambda: agent.ask("status")["recent"])
        before = agent.stats()["capture"]["read"]
        busy, (sent, rate) = cpu_percent(agent, lambda: send(peer, seconds))
        wait_for(lambda: (counts := agent.stats()["capture"])["read"] + counts["kernel_drops"] >= before + sent)
        if has_everything:
            assert b"roadwatch_info" in unit.fetch("http://127.0.0.1:9464/metrics")
        drops = agent.stats()["capture"]["kernel_drops"]
        yield "drops", f"{drops:,} of {sent:,} at {rate:,.0f} packets/s", "none", drops == 0
        yield "CPU at that rate", f"{busy:.1f}% of a core", "", True
        yield memory_row(agent, "at that rate")

        run_amid_traffic(agent, peer, "update", new_bundle(agent, key, 2))  # the open incident holds the old one
        yield memory_row(agent, "in an update")
        run_amid_traffic(agent, peer, "rollback")
        yield memory_row(agent, "in a rollback")
        storm(agent, peer)
        yield memory_row(agent, "in a storm")
        run_amid_traffic(agent, peer, "update", new_bundle(agent, key, 3))
        yield memory_row(agent, "in both")
        agent.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="of each idle and each loaded spell")
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings other than outputs, such as [limits]")
    args, missed = parser.parse_args(), False
    settings = args.config.read_text() if args.config else ""
    for has_everything in (False, True):
        print("Every output with TLS, a hub and the sample" if has_everything else "Default settings")
        for name, figure, limit, met in measure(has_everything, args.seconds, settings):
            print(f"  {name:<24}{figure:<42}{limit:<10}{'' if met else 'MISSED'}".rstrip(), flush=True)
            missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())

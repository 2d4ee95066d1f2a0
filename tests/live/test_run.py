"""`roadwatch run` between two hosts, without systemd."""

import os
import signal
import subprocess
import sys
import time
from datetime import datetime

import psutil
import pytest
from scapy.layers.inet import IP, UDP

import roadwatch.api
from roadwatch.errors import InputError
from roadwatch.site.sample_file import read_chunk
from support.lab import PEER_IP, UNIT_IP, LiveAgent, alerts_in, connect, find_program, wait_for

pytestmark = pytest.mark.live

PORTS = range(1, 401)


def packets(agent):
    return agent.stats()["decoder"]["pkts"]


def problems(agent):
    return "; ".join(agent.stats()["health"]["problems"])


def gist(alert):
    """All but the times and what is worked out from them: on a veth, each capture stamps TCP packets for itself."""
    left_out = dict.fromkeys(("timestamp", "boot_id", "clock_set", "booted_at", "in_iface"))  # or a replay lacks them
    return alert | left_out | {"roadwatch": [alert["roadwatch"][name] for name in ("class", "state", "model")]}


def seconds(alert, name):
    return datetime.fromisoformat(alert["roadwatch"][name]).timestamp()


def test_a_loop_over_ports_is_a_port_scan_and_its_recording_replays_alike(lab, need):
    need("tcpdump")
    unit, peer = lab.pair()
    peer.listen()
    agent = LiveAgent(unit).start("--interface", "eth0")
    recording = lab.folder / "recording.pcap"
    options = ["-i", "eth0", "-Z", "root", "-s", "128", "-B", "8192", "-U", "-w", recording]
    tcpdump = unit.start(find_program("tcpdump"), *options, stderr=subprocess.PIPE)
    assert b"listening" in tcpdump.stderr.readline()

    peer.try_ports(UNIT_IP, PORTS)
    first = wait_for(lambda: alerts_in(agent.printed()))[0]
    assert (first["src_ip"], first["dest_ip"], first["roadwatch"]["state"]) == (PEER_IP, UNIT_IP, "open")
    status = agent.command("status")
    assert status.returncode == 0
    assert f"Port Scan from {PEER_IP} on {UNIT_IP}" in status.stdout
    assert "only this unit's own traffic" in status.stdout
    assert psutil.Process(agent.process.pid).net_connections("inet") == []
    # A recording's time ends with its last packet, so let that come after the last row is due.
    time.sleep(0.5)
    unit.send(PEER_IP, 1, size=32)
    wait_for(lambda: bytes(32) in recording.read_bytes())
    agent.stop()
    tcpdump.terminate()
    tcpdump.wait()

    live, replayed = agent.printed(), list(roadwatch.api.replay(recording))
    assert alerts_in(agent.filed()) == alerts_in(live)
    assert live[-1]["stats"]["capture"]["kernel_drops"] == 0
    assert [(one["roadwatch"]["class"], one["roadwatch"]["state"]) for one in alerts_in(live)][-1] == (
        "Port Scan",
        "close",
    )
    assert live[-1]["stats"]["incidents"]["total"] == replayed[-1]["stats"]["incidents"]["total"] == 1
    for position in (0, -1):
        ours, theirs = alerts_in(live)[position], alerts_in(replayed)[position]
        assert gist(ours) == gist(theirs)
        for name in ("first_seen", "last_seen"):
            assert abs(seconds(ours, name) - seconds(theirs, name)) < 0.05
    assert ours["roadwatch"]["flows"] == theirs["roadwatch"]["flows"]


def test_it_follows_an_interface_that_is_absent_goes_down_and_is_made_anew(lab):
    unit, peer = lab.host("unit"), lab.host("peer")
    unit.listen()
    agent = LiveAgent(unit, '[capture]\ninterfaces = ["eth0"]\nfilter = "udp"').start()
    assert "eth0 is absent" in problems(agent)
    assert agent.command("status").returncode == 1

    def sees_all_again():
        wait_for(lambda: not problems(agent))
        assert "promiscuity 1" in unit.details("eth0")
        before = packets(agent)
        peer.send(UNIT_IP, 20)
        wait_for(lambda: packets(agent) == before + 20)

    connect(unit, peer)
    sees_all_again()
    for host in (unit, peer):  # set down, then without a carrier
        host.ip("link set eth0 down")
        wait_for(lambda: "eth0 is down" in problems(agent))
        host.ip("link set eth0 up")
        sees_all_again()
    unit.ip("link delete eth0")
    wait_for(lambda: "eth0 is absent" in problems(agent))
    connect(unit, peer)
    sees_all_again()
    assert agent.log().count("interface eth0 is up") == 4


def test_a_reload_is_all_or_nothing_and_loses_no_packet_or_incident(lab):
    unit, peer = lab.pair()
    unit.listen()
    agent = LiveAgent(unit, 'host = "one"\n[capture]\nfilter = "ip"').start()
    peer.try_ports(UNIT_IP, PORTS)
    incident = wait_for(lambda: alerts_in(agent.printed()))[0]["roadwatch"]["incident"]

    unreadable_secret = '[mqtt]\nserver = "127.0.0.1"\nusername = "u"\npassword_file = "/nowhere"'
    for fault, name in (("[eve]\nfile_mb = 3", "eve.file_mb"), (unreadable_secret, "password_file")):
        with pytest.raises(InputError, match=name):
            agent.reload(f'host = "two"\n{fault}')
        assert agent.ask("status")["host"] == "one"
        assert name in problems(agent)

    steady = (
        "import socket, time\nsender = socket.socket(type=socket.SOCK_DGRAM)\n"
        f"for _ in range(3000): sender.sendto(bytes(200), ('{UNIT_IP}', 9000)); time.sleep(0.001)"
    )
    sender = peer.start(sys.executable, "-c", steady)
    wait_for(lambda: packets(agent) > 2 * len(PORTS))
    agent.reload('host = "two"\n[limits]\nflows = 4096\n[capture]\nfilter = "tcp or udp"\n[metrics]\nenabled = true')
    wait_for(lambda: unit.is_listening("127.0.0.1", 9464))
    assert not unit.is_listening(UNIT_IP, 9464)
    assert not problems(agent)
    sender.wait()

    agent.config.write_text('host = "three"\n[capture]\nfilter = "ip"')
    agent.process.send_signal(signal.SIGHUP)
    wait_for(lambda: agent.ask("status")["host"] == "three")
    wait_for(lambda: not unit.is_listening("127.0.0.1", 9464))
    peer.try_ports(UNIT_IP, PORTS)
    agent.stop()
    assert agent.printed()[-1]["stats"]["decoder"]["pkts"] == 4 * len(PORTS) + 3000
    scans = [one["roadwatch"] for one in alerts_in(agent.printed()) if one["roadwatch"]["class"] == "Port Scan"]
    assert {one["incident"] for one in scans} == {incident}
    assert [one["state"] for one in scans].index("close") == len(scans) - 1
    assert scans[-1]["flows"] > len(PORTS)


def test_a_stall_on_a_quiet_link_loses_nothing_and_an_overflow_is_told(lab):
    unit, peer = lab.pair()
    unit.listen()
    agent = LiveAgent(unit, '[capture]\nfilter = "udp"').start()
    agent.process.send_signal(signal.SIGSTOP)
    for _ in range(60):
        peer.send(UNIT_IP, 1)
        time.sleep(0.05)
    agent.process.send_signal(signal.SIGCONT)
    wait_for(lambda: packets(agent) == 60)
    assert not problems(agent)
    assert agent.stats()["clock"]["steps_back"] == 0

    agent.process.send_signal(signal.SIGSTOP)
    peer.send(UNIT_IP, 60_000)
    agent.process.send_signal(signal.SIGCONT)
    wait_for(lambda: packets(agent) + agent.stats()["capture"]["kernel_drops"] == 60_060)
    assert "the kernel dropped packets" in problems(agent)


def test_an_agent_that_loses_most_packets_says_that_it_is_blind(lab):
    unit, peer = lab.pair()
    unit.listen()
    agent = LiveAgent(unit, "[metrics]\nenabled = true").start()
    wait_for(lambda: unit.is_listening("127.0.0.1", 9464))
    assert b"\nroadwatch_blindness_blind 0.0\n" in unit.fetch("http://127.0.0.1:9464/metrics")
    agent.process.send_signal(signal.SIGSTOP)
    peer.send(UNIT_IP, 80_000, size=100)
    agent.process.send_signal(signal.SIGCONT)
    wait_for(lambda: problems(agent).startswith("blind: "))
    assert "of the packets were dropped by the kernel" in agent.command("status").stdout.splitlines()[1]
    assert b"\nroadwatch_blindness_blind 1.0\n" in unit.fetch("http://127.0.0.1:9464/metrics")


def test_a_reader_that_stops_stalls_nothing_and_one_that_leaves_ends_the_run(lab):
    unit, peer = lab.pair()
    reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    os.write(writer, bytes(1 << 20))
    os.set_blocking(writer, True)
    agent = LiveAgent(unit).start(stdout=writer)
    os.close(writer)
    peer.try_ports(UNIT_IP, PORTS)
    wait_for(lambda: alerts_in(agent.filed()))
    assert agent.stats()["outputs"][0] | {"waiting": 0} == {
        "name": "stdout",
        "sent": 0,
        "waiting": 0,
        "dropped": 0,
        "error": None,
    }
    os.close(reader)
    assert agent.process.wait(20) == 128 + signal.SIGPIPE
    assert alerts_in(agent.filed())[-1]["roadwatch"]["state"] == "close"
    assert "Traceback" not in agent.log()


def test_a_second_agent_keeps_off_the_first_ones_files(lab):
    unit, _ = lab.pair()
    agent = LiveAgent(unit, 'host = "first"').start()
    command = [sys.executable, "-m", "roadwatch", "run", "--root", agent.layout.root]
    refused = unit.start(*command, "--config", agent.config, stderr=subprocess.PIPE)
    assert b"another agent is running" in refused.communicate()[1]
    assert refused.returncode == 2

    second = unit.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert b"0 packets" in second.stdout.readline()
    second.send_signal(signal.SIGINT)
    assert b"only prints" in second.communicate()[1]
    assert agent.ask("status")["host"] == "first"
    assert {event["host"] for event in agent.filed()} == {"first"}


def test_losing_an_interface_that_was_in_use_is_a_problem_though_it_is_not_named(lab):
    unit, peer = lab.pair()
    for name in ("mirror", "spare"):
        unit.ip(f"link add {name} type veth peer name {name} netns {peer.name}", f"link set {name} up")
    peer.ip("link set mirror up")
    agent = LiveAgent(unit).start()
    wait_for(lambda: sum(one["up"] for one in agent.stats()["interfaces"]) == 2)
    assert not problems(agent)
    peer.ip("link set mirror down")
    wait_for(lambda: problems(agent) == "interface mirror is down")
    unit.ip("link delete mirror")
    wait_for(lambda: problems(agent) == "interface mirror is absent")
    agent.reload("# the defaults")
    assert not problems(agent)


def test_a_vpn_is_watched_by_default_and_what_it_forwards_counts_once(lab):
    unit, peer = lab.pair()
    peer.listen()
    unit.set("ipv4/ip_forward", 1)
    peer.ip(f"route add 10.77.3.0/24 via {UNIT_IP}")
    agent = LiveAgent(unit, '[capture]\nfilter = "udp"').start()
    tunnel = unit.tunnel("depot", "10.77.3.1/24")
    wait_for(lambda: [one["name"] for one in agent.stats()["interfaces"] if one["up"]] == ["eth0", "depot"])
    for number in range(20):
        tunnel.write(bytes(IP(src="10.77.3.2", dst=PEER_IP, id=number) / UDP(sport=5000, dport=9000)))
    wait_for(lambda: agent.stats()["capture"]["read"] == 40)
    assert (packets(agent), agent.stats()["capture"]["copies"]) == (40, 20)
    tunnel.close()
    wait_for(lambda: len(agent.stats()["interfaces"]) == 1)
    assert not problems(agent)


def supervised(lab):
    return os.environ | {"NOTIFY_SOCKET": str(lab.folder / "notify")}


def test_a_file_that_a_reload_refused_is_not_taken_at_the_next_start(lab):
    unit, _ = lab.pair()
    secret = lab.folder / "password"
    agent = LiveAgent(unit, 'host = "one"').start(env=supervised(lab))
    with pytest.raises(InputError, match="password_file"):
        agent.reload(f'host = "two"\n[mqtt]\nserver = "127.0.0.1"\nusername = "u"\npassword_file = "{secret}"')
    agent.stop()
    agent.start(env=supervised(lab))
    assert agent.ask("status")["host"] == "one"
    assert "the one before is in use: [mqtt] password_file" in problems(agent)

    secret.write_text("horse")
    agent.ask("reload")
    agent.stop()
    secret.unlink()  # with nothing better to return to, it detects all the same
    assert agent.start(env=supervised(lab)).ask("status")["host"] == "two"


def test_a_filter_that_no_longer_compiles_does_not_keep_it_from_starting(lab):
    unit, peer = lab.pair()
    unit.listen()
    agent = LiveAgent(unit, '[capture]\nfilter = "not port no-such-service"')
    agent.layout.state.mkdir(parents=True)
    agent.layout.last_good_config.write_bytes(agent.config.read_bytes())
    agent.start(env=supervised(lab))
    peer.send(UNIT_IP, 20)
    wait_for(lambda: packets(agent) >= 20)
    assert "capture.filter" in problems(agent)
    assert "all its packets are examined" in agent.stats()["health"]["notes"][0]


def test_a_reload_brings_in_a_declaration_and_a_sample_that_outlasts_a_restart(lab):
    unit, peer = lab.pair()
    unit.listen()
    agent = LiveAgent(unit).start("--interface", "eth0")
    assert "Unknown kinds of attack are not being looked for" in agent.command("status").stdout
    declared = f"[[expected]]\nname = 'audit'\nfrom = ['{PEER_IP}']\npackets_per_minute = 5000\n"
    agent.reload(f"[sample]\nenabled = true\n[metrics]\nenabled = true\n{declared}")
    with pytest.raises(InputError, match="item 1 of classes"):
        agent.reload(f"{declared}classes = ['Scan']")
    agent.reload(f"[sample]\nenabled = true\n[metrics]\nenabled = true\n{declared}")
    peer.try_ports(UNIT_IP, PORTS)
    wait_for(lambda: agent.stats()["expected"][0]["rows_excused"] > 10 and packets(agent) >= 2 * len(PORTS))
    assert 'Expected "audit": 40' in agent.command("status").stdout
    wait_for(lambda: unit.is_listening("127.0.0.1", 9464))
    assert b'roadwatch_expected_packets_total{expected="audit"} 40' in unit.fetch("http://127.0.0.1:9464/metrics")
    agent.stop()
    assert alerts_in(agent.printed()) == []

    agent.start("--interface", "eth0")
    wait_for(lambda: agent.stats()["sample"]["minutes"])
    assert "\nSample " in agent.command("status").stdout
    peer.send(UNIT_IP, 3)
    agent.stop()
    assert [len(read_chunk(file).values) > 0 for file in agent.layout.sample.iterdir()] == [True, True]

"""Alerts reach a real Mosquitto and a real rsyslog, whatever happens on the way."""

import json
import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from prometheus_client import generate_latest

from roadwatch.config.settings import Mqtt, Syslog
from roadwatch.decode.v2x_messages import MESSAGE_NAMES
from roadwatch.errors import InputError
from roadwatch.outputs.destinations.metrics import MetricsEndpoint
from roadwatch.outputs.destinations.mqtt import MqttBroker
from roadwatch.outputs.destinations.syslog import SyslogServer
from roadwatch.outputs.own_traffic import OwnTraffic
from roadwatch.outputs.queues import reserve
from support.alerts import alert
from support.fleet import PASSWORD, Broker, make_certificates, secure_mqtt
from support.lab import PEER_IP, TOOLS, UNIT_IP, LiveAgent, alerts_in, find_program, ids_of, wait_for

pytestmark = pytest.mark.live

MQTT = '[mqtt]\nserver = "127.0.0.1"\ntls = false\n'
DECLARED = '[[expected]]\nname = "polling"\nfrom = ["192.0.2.9"]\npackets_per_minute = 9000\n'
PORTS = range(1, 401)


def output(agent, name):
    return next(one for one in agent.stats()["outputs"] if one["name"] == name)


def small_disk(lab, agent):
    disk = agent.layout.root / "var"
    disk.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", disk], check=True)
    lab.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
    return disk


def fill(disk):
    with suppress(OSError), (disk / "filler").open("wb") as filler:
        filler.write(bytes(1 << 20))


def problems(agent):
    return "; ".join(agent.stats()["health"]["problems"])


def spooled(agent):
    return list((agent.layout.state / "spool/mqtt").glob("*.json"))


def reserved(agent, name):
    return next(agent.layout.state.rglob(f"{name}{reserve.SUFFIX}")).read_bytes().count(reserve.MARK)


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_no_alert_is_lost_while_the_broker_is_stopped(lab, need, protocol):
    need("mosquitto")
    unit, peer = lab.pair()
    broker = Broker(unit)
    agent = LiveAgent(unit, f'host = "rsu/+ 17#"\n{MQTT}protocol = "{protocol}"').start()
    assert agent.ask("test") == {"stdout": None, "eve": None, "mqtt": None}
    broker.stop()
    peer.try_ports(UNIT_IP, PORTS)
    for _ in range(25):
        assert agent.ask("test")["mqtt"]
    wait_for(lambda: len(spooled(agent)) >= 26)
    assert not agent.stats()["health"]["healthy"]
    broker.start()
    wait_for(lambda: not spooled(agent), 45)
    wait_for(lambda: agent.stats()["health"]["healthy"])
    agent.stop()
    assert len(ids_of(agent.filed())) >= 28
    assert ids_of(broker.received()) == ids_of(agent.filed())
    assert broker.topics == {f"roadwatch/rsu%2F%2B%2017%23/{kind}" for kind in ("alerts", "stats", "presence")}


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_day_of_heartbeats_takes_no_alerts_place_while_the_collector_is_away(lab, need, protocol):
    need("mosquitto")
    unit, _ = lab.pair()
    broker = Broker(unit)
    with unit.entered():
        uplink = MqttBroker(Mqtt(server="127.0.0.1", tls=False, protocol=protocol), "rsu", OwnTraffic())
        uplink.open()
    lab.callback(uplink.close)
    for minute in range(24 * 60):
        uplink.deliver([json.dumps({"event_type": "stats", "host": "rsu", "stats": {"uptime": 60 * minute}})])
    uplink.deliver([alert()])
    events = broker.received()
    assert alerts_in(events) == [json.loads(alert())]
    assert [event["stats"] for event in events if event["event_type"] == "stats"] == [{"uptime": 60 * minute}]


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_the_broker_tells_a_unit_that_stopped_from_one_that_was_killed(lab, need, protocol):
    need("mosquitto")
    unit, _ = lab.pair()
    broker = Broker(unit)
    config = f'{MQTT}protocol = "{protocol}"\n'
    agent = LiveAgent(unit, config).start()
    wait_for(lambda: broker.presence() == ["online"])
    agent.process.kill()
    wait_for(lambda: broker.presence() == ["lost"])
    agent.start()
    wait_for(lambda: broker.presence() == ["online"])
    agent.reload(f"{config}enabled = false")
    wait_for(lambda: broker.presence() == ["stopped"])
    agent.reload(config)
    wait_for(lambda: broker.presence() == ["online"])
    agent.stop()
    assert broker.presence() == ["stopped"]


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
@pytest.mark.parametrize("limit", ["two topics", "retain_available false"])
def test_a_broker_that_takes_no_presence_gets_alerts_and_heartbeats(lab, need, protocol, limit):
    need("mosquitto")
    unit, _ = lab.pair()
    rules = lab.folder / "rules"
    rules.write_text("topic roadwatch/+/alerts\ntopic roadwatch/+/stats\ntopic end\n")
    broker = Broker(unit, rules=rules) if limit == "two topics" else Broker(unit, settings=[limit])
    agent = LiveAgent(unit, f'{MQTT}protocol = "{protocol}"').start()
    assert agent.ask("test")["mqtt"] is None
    wait_for(lambda: output(agent, "mqtt")["sent"] >= 2)
    assert output(agent, "mqtt")["error"] is None
    assert alerts_in(broker.received()) == alerts_in(agent.filed())


def test_no_alert_is_lost_when_the_agent_is_killed_after_spooling(lab, need):
    need("mosquitto")
    unit, peer = lab.pair()
    broker = Broker(unit)
    broker.stop()
    agent = LiveAgent(unit, MQTT).start()
    peer.try_ports(UNIT_IP, PORTS)
    for _ in range(10):
        agent.ask("test")
    wait_for(lambda: len(spooled(agent)) == len(alerts_in(agent.filed())) >= 11)
    agent.process.kill()
    agent.process.wait()
    broker.start()
    agent.start()
    wait_for(lambda: alerts_in(agent.filed())[-1]["roadwatch"].get("closed_by") == "crash")
    wait_for(lambda: not spooled(agent) and not output(agent, "mqtt")["waiting"])
    assert alerts_in(broker.received()) == alerts_in(agent.filed())


def test_refusals_by_the_broker_are_told_and_lose_nothing_and_show_no_secret(lab, need):
    need("mosquitto", "openssl")
    unit, _ = lab.pair()
    make_certificates(lab.folder, "127.0.0.1")
    rules, password = lab.folder / "rules", lab.folder / "password"
    rules.write_text("user unit\ntopic write elsewhere/#\n")
    broker = Broker(unit, secure_at="127.0.0.1", rules=rules)
    password.write_text("wrong " + PASSWORD)
    agent = LiveAgent(unit, secure_mqtt("127.0.0.1", lab.folder)).start()
    wait_for(lambda: output(agent, "mqtt")["error"])
    refused = agent.command("test-alert")
    assert refused.returncode == 1
    assert "refused the connection: Not authorized" in refused.stdout
    password.write_text(PASSWORD + "\r\n")
    # Mosquitto hangs up as it refuses, so a try may hear only that.
    wait_for(lambda: "refused a message: Not authorized" in output(agent, "mqtt")["error"])
    broker.stop()
    rules.write_text("user unit\ntopic write roadwatch/#\n")
    broker.start()
    assert agent.command("test-alert").returncode == 0
    assert len(ids_of(broker.received())) == 2
    assert "horse" not in refused.stdout + agent.log() + json.dumps([agent.ask("status"), agent.filed()])


def test_a_full_disk_stops_neither_detection_nor_the_other_outputs(lab, need):
    need("mosquitto")
    unit, peer = lab.pair()
    broker = Broker(unit)
    broker.stop()
    agent = LiveAgent(unit, MQTT)
    disk = small_disk(lab, agent)
    agent.start()
    wait_for(agent.filed)
    fill(disk)

    for _ in range(5):  # more than the rest of the file's last block
        failures = agent.ask("test")
    assert "No space left" in failures["eve"]
    peer.try_ports(UNIT_IP, PORTS)
    wait_for(lambda: any(one["roadwatch"]["class"] == "Port Scan" for one in alerts_in(agent.printed())))
    assert "No space left" in output(agent, "mqtt")["error"]
    assert (agent.layout.logs / "eve.json").read_text().endswith("}\n")
    broker.start()
    assert agent.ask("test")["mqtt"] is None
    assert len(ids_of(broker.received())) >= 7

    (disk / "filler").unlink()
    assert not any(agent.ask("test").values())
    agent.stop()
    assert alerts_in(agent.filed()) == alerts_in(agent.printed())
    assert ids_of(broker.received()) == ids_of(agent.printed())


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["stop", "kill"])
def test_alerts_that_wait_on_a_full_disk_outlast_the_agent(lab, need, ending):
    need("mosquitto")
    unit, _ = lab.pair()
    broker = Broker(unit)
    broker.stop()
    agent = LiveAgent(unit, MQTT)
    disk = small_disk(lab, agent)
    wait_for(agent.start().filed)
    fill(disk)
    for _ in range(20):
        agent.ask("test")
    if ending == signal.SIGKILL:
        unfiled = 20 - len(alerts_in(agent.filed()))
        wait_for(lambda: (reserved(agent, "mqtt"), reserved(agent, "eve")) == (20, unfiled))
    agent.process.send_signal(ending)
    agent.process.wait()
    assert output(agent.start(), "mqtt")["waiting"] == 20
    agent.stop()  # with the disk still full

    (disk / "filler").unlink()
    broker.start()
    agent.start()
    wait_for(lambda: not any(one["waiting"] for one in agent.stats()["outputs"]))
    assert len(ids_of(agent.printed())) == 20
    assert alerts_in(broker.received()) == alerts_in(agent.filed()) == alerts_in(agent.printed())
    assert "lost" not in problems(agent)


def test_alerts_lost_on_a_disk_that_never_had_room_are_told_after_a_restart(lab):
    unit, _ = lab.pair()
    agent = LiveAgent(unit, MQTT)
    fill(small_disk(lab, agent))
    agent.start()
    for _ in range(5):
        agent.ask("test")
    agent.stop()
    assert "the mqtt output loses 5 alerts" in agent.log()
    for _ in range(2):  # no heartbeat has reached the broker
        status = agent.start().command("status")
        assert status.returncode == 1 and "the mqtt output lost alerts before this start (5)" in status.stdout
        assert output(agent, "mqtt")["dropped"] == 5
        agent.stop()


def test_what_a_power_cut_leaves_of_the_configuration_turns_no_output_off(lab):
    unit, _ = lab.pair()
    start, supervised = 'host = "rsu"\n', os.environ | {"NOTIFY_SOCKET": str(lab.folder / "notify")}
    agent = LiveAgent(unit, start + MQTT).start(env=supervised)
    agent.ask("test")
    wait_for(lambda: spooled(agent))
    for remains in ("", "\n ", "\0" * 512):
        with pytest.raises(InputError, match="is empty"):
            agent.reload(remains)
    agent.process.kill()
    agent.process.wait()
    for remains, complaint in (("", "is empty"), (start, "cut short"), (start, "cut short")):
        agent.config.write_text(remains)
        agent.start(env=supervised)
        assert "so the one before is in use" in problems(agent) and complaint in problems(agent)
        assert "refused" in agent.ask("test")["mqtt"]  # so it is on
        assert agent.layout.last_good_config.read_text() == start + MQTT
        agent.stop()

    agent.start(env=supervised).reload(start + "\n")
    agent.stop()
    status = agent.start(env=supervised).command("status")
    assert status.returncode == 1 and "mqtt output: it is turned off, but alerts wait for it (4)" in status.stdout
    agent.stop()

    agent.config.write_text("")
    with pytest.raises(AssertionError, match="is empty"):
        agent.start()  # by hand, where no copy is used
    agent.layout.last_good_config.unlink()
    assert "so the defaults are in use" in problems(agent.start(env=supervised))


def test_retries_raise_nothing_and_the_brokers_host_is_no_blind_spot(lab):
    unit, peer = lab.pair()
    uplinks = f'[mqtt]\nserver = "{PEER_IP}"\n[syslog]\nserver = "{PEER_IP}"\ntransport = "udp"'
    agent = LiveAgent(unit, f'[capture]\nfilter = "ip"\n{uplinks}').start()
    for _ in range(60):  # each makes both try at once
        agent.ask("test")
    wait_for(lambda: (stats := agent.stats())["capture"]["own_uplink"] == stats["decoder"]["pkts"] >= 180)
    assert agent.stats()["flow"]["total"] == agent.stats()["incidents"]["total"] == 0
    peer.try_ports(UNIT_IP, range(8700, 9100))
    assert wait_for(lambda: agent.ask("status")["recent"])[0]["src_ip"] == PEER_IP


def start_rsyslog(unit, transport):
    """With its default limits. Returns the file that it writes."""
    log, config = unit.lab.folder / "syslog", unit.lab.folder / "rsyslog.conf"
    fields = "%protocol-version%|%pri-text%|%timereported:::date-rfc3339%|%hostname%|%app-name%|%msgid%|%msg%"
    config.write_text(
        f'module(load="im{transport}")\ninput(type="im{transport}" address="127.0.0.1" port="514")\n'
        f'template(name="fields" type="string" string="{fields}\\n")\n'
        f'action(type="omfile" file="{log}" template="fields")\n'
    )
    modules = next(TOOLS.glob("usr/lib/*/rsyslog"), None)
    environment = os.environ | ({"RSYSLOG_MODDIR": f"{modules}/"} if modules else {})
    unit.start(find_program("rsyslogd"), "-n", "-iNONE", "-f", config, env=environment)
    wait_for(lambda: ":514 " in subprocess.check_output(["ss", "-N", unit.name, "-lntu"], text=True))
    return log


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_rsyslog_reads_every_field(lab, need, transport):
    need("rsyslogd")
    unit, _ = lab.pair()
    log = start_rsyslog(unit, transport)
    agent = LiveAgent(unit, f'host = "rsu 17é"\n[syslog]\nserver = "127.0.0.1"\ntransport = "{transport}"').start()
    assert wait_for(lambda: agent.ask("test")["syslog"] is None)
    line = wait_for(lambda: log.exists() and [one for one in log.read_text().splitlines() if "|alert|" in one])[0]
    *header, text = line.split("|")
    filed = alerts_in(agent.filed())[0]
    assert header == ["1", "local0.notice", filed["timestamp"][:-2] + ":00", "rsu%2017%C3%A9", "roadwatch", "alert"]
    assert json.loads(text) == filed


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_a_default_rsyslog_cuts_neither_a_long_heartbeat_nor_a_long_alert(lab, need, transport):
    need("rsyslogd")
    unit, _ = lab.pair()
    log = start_rsyslog(unit, transport)
    names = [f"the cameras of gantry {number}" for number in range(64)]
    declared = "".join(DECLARED.replace("polling", name) for name in names)
    uplink = f'[syslog]\nserver = "127.0.0.1"\ntransport = "{transport}"\n'
    agent = LiveAgent(unit, f'host = "{"r" * 255}"\n{uplink}{declared}').start()
    assert len(json.dumps(wait_for(agent.filed)[0])) > 10_000
    wait_for(lambda: log.exists() and names[-1] in log.read_text())  # two connections keep no order
    long = json.loads(alert())
    long["roadwatch"]["advice"] *= 200
    with unit.entered():
        server = SyslogServer(Syslog(server="127.0.0.1", transport=transport), OwnTraffic())
        server.open()
    server.deliver([json.dumps(long)])
    server.close()
    wait_for(lambda: log.exists() and "|alert|" in (text := log.read_text()) and text.endswith("\n"))
    *parts, last = [json.loads(line.split("|", 6)[6]) for line in log.read_text().splitlines()]
    assert [one["name"] for part in parts for one in part["stats"]["expected"]] == names
    assert last["shortened"] and ids_of([last]) == ids_of([long])


def test_promtool_accepts_every_metric_that_there_can_be(lab, need):
    need("promtool")
    unit, _ = lab.pair()
    stats = LiveAgent(unit, f"[sample]\nenabled = true\n{DECLARED}").start("--interface", "eth0").stats()
    stats["v2x_messages"] = dict.fromkeys([*MESSAGE_NAMES.values(), "other"], 1)
    stats["sample"]["minutes"] = 2
    assert stats["expected"] and stats["interfaces"] and stats["outputs"]
    text = generate_latest(MetricsEndpoint(None, lambda: stats))
    subprocess.run([find_program("promtool"), "check", "metrics"], input=text, check=True)
    assert b"\nroadwatch_sample_seconds 120.0\n" in text


def test_prometheus_accepts_the_metrics_and_the_example_rules_fire(lab, need):
    need("promtool")
    unit, _ = lab.pair()
    agent = LiveAgent(unit, "[metrics]\nenabled = true").start()
    assert agent.ask("test")["metrics"] is None
    text = unit.fetch("http://127.0.0.1:9464/metrics")
    subprocess.run([find_program("promtool"), "check", "metrics"], input=text, check=True)
    assert b"\nroadwatch_test_alerts_total 1.0\n" in text

    rules = Path(__file__).parents[2] / "docs/operate/prometheus-rules.yml"
    names = set(re.findall(r"roadwatch_\w+", rules.read_text()))
    assert names and names <= set(re.findall(r"^roadwatch_\w+", text.decode(), re.M))
    subprocess.run([find_program("promtool"), "test", "rules", Path(__file__).with_name("rules-test.yml")], check=True)

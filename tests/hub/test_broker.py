"""The hub's session with a real Mosquitto."""

import json
from dataclasses import replace

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from sqlalchemy.exc import OperationalError

from roadwatch_hub.fleet import incidents, units
from roadwatch_hub.fleet.models import IncidentFilter
from roadwatch_hub.hub import Feature
from roadwatch_hub.server import working
from roadwatch_hub.settings import Broker
from roadwatch_hub.values import Paging
from support.hub import Rig, alert
from support.hub_servers import mosquitto, publish
from support.lab import find_program, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_program("mosquitto"), reason="needs Mosquitto")]


def hub_at(folder, broker):
    hub = Rig(folder / "hub").hub
    hub.settings = replace(hub.settings, mqtt=Broker(server="127.0.0.1", port=broker.port, tls=False))
    return hub


def keys(hub):
    return {one.key for one in incidents.list_incidents(hub, IncidentFilter()).items}


def test_an_alert_that_could_not_be_stored_stays_at_the_broker(tmp_path, caplog):
    def fail(*_):
        raise OperationalError("", None, OSError("the disk is full"))

    with mosquitto(tmp_path) as broker:
        hub = hub_at(tmp_path, broker)
        hub.features = [Feature(on_incidents=fail)]
        with working(hub):
            wait_for(lambda: not hub.broker_problem)
            publish(broker.port, [("rsu-1", alert("first"))])
            wait_for(lambda: "the disk is full" in caplog.text)
        publish(broker.port, [("rsu-1", alert("while away"))])
        assert keys(hub) == set()
        hub.features = []
        with working(hub):
            wait_for(lambda: keys(hub) == {"first", "while away"})


def test_nothing_that_the_broker_passes_on_holds_up_the_next_message(tmp_path):
    odd = Properties(PacketTypes.PUBLISH)
    odd.UserProperty = ("note", "\ufeff" * 100)  # valid, but paho cannot read it
    with mosquitto(tmp_path) as broker, working(hub := hub_at(tmp_path, broker)):
        wait_for(lambda: not hub.broker_problem)
        unit = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
        unit.connect("127.0.0.1", broker.port)
        unit.loop_start()
        unit.publish("roadwatch/rsu-1/alerts", json.dumps(alert("odd")), qos=2, properties=odd).wait_for_publish(10)
        for topic, payload in (
            ("rsu-1/alerts", "x" * 2_000_000),
            ("rsu-1/alerts", "x" * 70_000),
            ("%72su-1/alerts", "{}"),
        ):
            unit.publish(f"roadwatch/{topic}", payload, qos=1).wait_for_publish(10)
        unit.disconnect()
        unit.loop_stop()
        publish(broker.port, [("rsu-1", alert("next"))])
        wait_for(lambda: keys(hub) == {"odd", "next"}, 10)
        assert units.overview(hub).messages == {"taken": 2, "too large": 1, "bad": 1}


def test_a_refused_login_is_told(tmp_path):
    with mosquitto(tmp_path, "allow_anonymous false") as broker, working(hub := hub_at(tmp_path, broker)):
        wait_for(lambda: "it refused the connection: Not authorized" in hub.broker_problem, 10)


def test_a_start_marks_the_time_that_the_hub_was_away(tmp_path):
    with mosquitto(tmp_path) as broker:
        Rig(tmp_path / "hub").send("rsu-1", alert())
        hub = hub_at(tmp_path, broker)
        hub.listening_since += 5000
        with working(hub):
            assert "unknown" in [one.state for one in units.unit_history(hub, "rsu-1", Paging()).items]

"""A real hub and broker are killed at random while units publish. `HUB_KILL_EVENTS=100000` makes the full run."""

import json
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import pytest
from sqlalchemy import select

from roadwatch.config.settings import Mqtt
from roadwatch.outputs.destinations.mqtt import MqttBroker
from roadwatch.outputs.destinations.mqtt_connection import IN_FLIGHT
from roadwatch.outputs.hub.conversation import Conversation
from roadwatch.outputs.own_traffic import OwnTraffic
from roadwatch_hub.folder import open_hub
from roadwatch_hub.store.database import counter_values
from roadwatch_hub.store.tables import events, incidents
from support.hub import alert
from support.hub_servers import HubServer, mosquitto
from support.lab import find_program, wait_for

EVENTS = int(os.environ.get("HUB_KILL_EVENTS", 4000))
ROUNDS = max(1, EVENTS // 14_000)  # of three kills: the hub, the broker, and both
UNITS = EVENTS // 500
STATES = ["open", "update", "update", "close"]

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_program("mosquitto"), reason="needs Mosquitto")]


class Unit:
    """The agent's own MQTT output, which is handed each alert until it has delivered it, as by the spool."""

    def __init__(self, name, port, folder, rng):
        settings = Mqtt(server="127.0.0.1", port=port, tls=False, hub=True)
        self.output = MqttBroker(settings, name, OwnTraffic(), Conversation(folder, None, metered=False))
        self.keys = [(name, f"{n // 4:016x}", n % 4 + 1) for n in range(EVENTS // UNITS)]
        self.waiting = [json.dumps(alert(key, n, STATES[n - 1], host=name)) for _, key, n in self.keys]
        rng.shuffle(self.waiting)
        self.is_open = False

    def step(self):
        try:
            if not self.is_open:
                self.output.open()
                self.is_open = True
            self.output.deliver(self.waiting[:IN_FLIGHT])
            del self.waiting[:IN_FLIGHT]
            self.output.keep_alive()
        except OSError:
            self.output.close()
            self.is_open = False


def test_killing_the_hub_or_the_broker_loses_no_event_and_doubles_none(tmp_path, database):
    rng, saved, done = random.Random(17), tmp_path / "mosquitto.db", threading.Event()
    with (
        mosquitto(tmp_path, "persistence true", f"persistence_location {tmp_path}/", "autosave_interval 1") as broker,
        HubServer(tmp_path / "hub", "--broker", f"mqtt://127.0.0.1:{broker.port}", database=database) as server,
        ThreadPoolExecutor(1) as pool,
    ):
        units = [Unit(f"rsu-{n}", broker.port, tmp_path, rng) for n in range(UNITS)]
        hub, turns = open_hub(server.data), cycle(units)
        wait_for(lambda: saved.exists() and b"roadwatch/+/+" in saved.read_bytes())  # the hub's session

        def send(most):
            while not done.is_set() and sum(len(unit.waiting) for unit in units) > EVENTS - most:
                next(turns).step()

        def stored():
            for unit in units:
                unit.step()
            with hub.read() as db:
                return counter_values(db).get("events", 0)

        kills = [[server], [broker], [server, broker]] * ROUNDS
        rng.shuffle(kills)
        share = EVENTS // len(kills)
        try:
            for turn, victims in enumerate(kills):
                moment = (turn + rng.uniform(0.2, 0.9)) * share
                sending = pool.submit(send, (turn + 1) * share)
                while EVENTS - sum(len(unit.waiting) for unit in units) < moment and not sending.done():
                    time.sleep(0.001)
                for victim in victims:
                    victim.kill()
                for victim in reversed(victims):
                    victim.start()
                sending.result(120)
        finally:
            done.set()
        wait_for(lambda: stored() >= EVENTS, 15 + EVENTS / 1000)
        for unit in units:
            unit.output.close()

    with hub.read() as db:
        found = db.execute(select(incidents.c.unit, incidents.c.key, events.c.sequence).join(events)).all()
        assert sorted(map(tuple, found)) == sorted(key for unit in units for key in unit.keys)
        assert db.execute(select(incidents.c.sequence, incidents.c.ongoing)).all() == [(4, False)] * (EVENTS // 4)
        assert counter_values(db)["events"] == EVENTS
    hub.database.engine.dispose()

"""A real hub, Mosquitto and PostgreSQL, each a process of the caller's own on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psycopg
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5

from roadwatch import wire
from support.lab import find_program, wait_for

POSTGRESQL = max(Path("/usr/lib/postgresql").glob("*/bin/postgres"), default=None)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


class Server:
    def __init__(self, command, port, log, **options):
        self.command, self.port, self.log, self.options = list(map(str, command)), port, log, options

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, **self.options)
        wait_for(lambda: self.process.poll() is not None or is_listening(self.port), 120)
        assert self.process.poll() is None, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


def mosquitto(folder, *settings):
    port, config = free_port(), folder / "mosquitto.conf"
    lines = [f"listener {port} 127.0.0.1", "allow_anonymous true", "max_queued_messages 1000000", *settings]
    config.write_text("\n".join([*lines, "user root" if os.getuid() == 0 else ""]) + "\n")
    return Server([find_program("mosquitto"), "-c", config], port, folder / "mosquitto.log")


class HubServer(Server):
    def __init__(self, data, *options, database=None):
        self.data, port = data, free_port()
        data.mkdir(parents=True, exist_ok=True)
        if database:
            (data / "hub.toml").write_text(f'database = "{database}"\n')
        command = [sys.executable, "-m", "roadwatch", "hub", "--data", data, "--port", port, *options]
        super().__init__(command, port, data / "log")

    def client(self):
        headers = {"Authorization": f"Bearer {(self.data / 'admin-token').read_text().strip()}"}
        return httpx.Client(base_url=f"http://127.0.0.1:{self.port}", headers=headers, timeout=120, trust_env=False)

    def wait_for_broker(self):
        with self.client() as client:
            wait_for(lambda: client.get("/api/fleet").json()["broker_problem"] is None)


@contextmanager
def postgresql(folder=None):
    """Yields the URL of its database `postgres`. With no folder to keep the data in, it does not wait for the disk."""
    owner = {"user": "postgres"} if os.getuid() == 0 else {}  # it refuses to run as root
    with tempfile.TemporaryDirectory(prefix="rwpg") as sockets:
        settings = f"-h '' -k {sockets} -c fsync={'on' if folder else 'off'}"
        folder = folder or Path(sockets, "data")
        folder.mkdir(0o700, exist_ok=True)
        for path in (sockets, folder) if owner else ():
            shutil.chown(path, **owner)
        options = {"cwd": sockets, "stdout": subprocess.DEVNULL, "check": True, **owner}
        if not (folder / "PG_VERSION").exists():
            initdb = [POSTGRESQL.with_name("initdb"), "-D", folder, "-U", "hub", "-E", "UTF8", "-A", "trust", "-N"]
            subprocess.run(initdb, **options)
        control = [POSTGRESQL.with_name("pg_ctl"), "-D", folder, "-l", folder / "log", "-t", "600"]
        subprocess.run([*control, "-o", settings, "start"], **options)
        try:
            yield f"postgresql://hub@/postgres?host={sockets}"
        finally:
            subprocess.run([*control, "stop"], **options)


def new_database(url, name):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return url.replace("/postgres?", f"/{name}?")


def publish(port, sent, ahead=100):
    """Sends each (unit, event) at QoS 1 until the broker has acknowledged it, as units do from their spools."""
    waiting = [(wire.topic("roadwatch", unit, wire.CHANNELS[one["event_type"]]), json.dumps(one)) for unit, one in sent]
    waiting.reverse()
    while waiting:
        unanswered = {}
        client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5, reconnect_on_failure=False)
        client.max_inflight_messages = ahead
        client.on_publish = lambda _client, _data, packet, *_, unanswered=unanswered: unanswered.pop(packet)
        try:
            client.connect("127.0.0.1", port)
        except OSError:
            time.sleep(0.05)
            continue
        while (waiting or unanswered) and not client.loop(0.1):
            while waiting and len(unanswered) < ahead and client.is_connected():
                message = waiting.pop()
                unanswered[client.publish(*message, qos=1).mid] = message
        waiting += reversed(unanswered.values())
        client.disconnect()

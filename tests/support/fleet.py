"""The operator's side, for tests: certificates, a real Mosquitto, a syslog server, and signed bundles."""

import hashlib
import io
import json
import socket
import ssl
import subprocess
import threading
import uuid
import zipfile
from contextlib import suppress

from paho.mqtt.client import CallbackAPIVersion, Client

from roadwatch.install import signatures
from roadwatch.install.dates import Dates
from roadwatch.models.bundle import DEFAULT_BUNDLE, MANIFEST
from support.lab import find_program, wait_for

PASSWORD = "correct horse é battery"
DOC_STRING = b"\x32\x10"  # starts that field of an ONNX model, with 16 bytes


def bundle_variant(mark, thresholds=(), as_retrained=False, **rules):
    """The packaged bundle under another id. `as_retrained`, its graphs differ too, and it is packed as by `export`."""
    with zipfile.ZipFile(DEFAULT_BUNDLE) as source:
        members = {name: source.read(name) for name in source.namelist()}
    manifest = json.loads(members[MANIFEST])
    manifest["provenance"]["variant"] = mark
    manifest["rules"] |= rules
    manifest["thresholds"] |= thresholds
    for name in (name for name in members if as_retrained and name.endswith(".onnx")):
        members[name] += DOC_STRING + f"{mark:>16}".encode()
        manifest["hashes"][name] = hashlib.sha256(members[name]).hexdigest()
    content, method = io.BytesIO(), zipfile.ZIP_DEFLATED if as_retrained else zipfile.ZIP_STORED
    with zipfile.ZipFile(content, "w") as variant:
        for name, member in (members | {MANIFEST: json.dumps(manifest)}).items():
            variant.writestr(zipfile.ZipInfo(name), member, method)
    return content.getvalue()


def signed_bundle(key, mark, date, **changes):
    return signatures.sign(bundle_variant(mark, **changes), key, Dates(date, date).to_line())


def declaration(name, *lines):
    return "\n".join(
        [*lines, "[[expected]]", f'name = "{name}"', 'from = ["192.0.2.5"]', "packets_per_minute = 9\n"]
    ).encode()


def enrolled_key(layout):
    key = signatures.new_key()
    layout.keys.mkdir(parents=True, exist_ok=True)
    path = signatures.trusted_key_path(layout.keys, signatures.key_id(key.public_key()))
    path.write_bytes(signatures.public_pem(key.public_key()))
    return key


def make_certificates(folder, address):
    """ca.pem, and server.pem and unit.pem with their keys."""

    def request(name, *options):
        command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*command, *files, *options], cwd=folder, check=True, capture_output=True)

    request("ca", "-addext", "keyUsage=keyCertSign")
    leaf = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    request("server", *leaf, "-addext", f"subjectAltName=IP:{address}")
    request("unit", *leaf)
    (folder / "password").write_text(PASSWORD + "\n")
    (folder / "password").chmod(0o600)


def tls_keys(folder):
    return f'ca_file = "{folder}/ca.pem"\ncert_file = "{folder}/unit.pem"\nkey_file = "{folder}/unit.key"\n'


def secure_mqtt(address, folder, user="unit"):
    return f'[mqtt]\nserver = "{address}"\nusername = "{user}"\npassword_file = "{folder}/password"\n{tls_keys(folder)}'


class Broker:
    """Open on its host's loopback; with `secure_at`, also on that address for a certificate and a password.

    Its queues and limits are Mosquitto's defaults, unless `settings` says otherwise.
    """

    def __init__(self, host, *, secure_at=None, rules=None, settings=(), accounts=("unit",)):
        self.host, folder = host, host.lab.folder
        self.config = folder / "mosquitto.conf"
        lines = ["per_listener_settings true", "user root", "persistence true", f"persistence_location {folder}/"]
        lines += [*settings, "listener 1883 127.0.0.1", "allow_anonymous true"]
        if secure_at:
            users = folder / "users"
            users.write_bytes(b"")
            for account in accounts:
                subprocess.run([find_program("mosquitto_passwd"), "-b", users, account, PASSWORD], check=True)
            lines += [f"listener 8883 {secure_at}", f"password_file {users}", "require_certificate true"]
            lines += [f"cafile {folder}/ca.pem", f"certfile {folder}/server.pem", f"keyfile {folder}/server.key"]
        if rules:
            lines += [f"acl_file {rules}"]
        self.config.write_text("\n".join(lines) + "\n")
        self.topics, self._events = set(), []
        self.start()
        self.received()  # from here on the broker keeps messages for the collector

    def start(self):
        self.process = self.host.start(find_program("mosquitto"), "-c", self.config, stderr=subprocess.DEVNULL)
        wait_for(lambda: self.host.is_listening("127.0.0.1", 1883))

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def received(self):
        """Every event that a collector with a lasting session has been given."""
        mark, marks = uuid.uuid4().bytes, []  # an earlier mark comes again if its acknowledgement was cut off

        def note(_client, _data, message):
            if message.topic == "end":
                marks.append(message.payload)
            else:
                self.topics.add(message.topic)
                self._events.append(json.loads(message.payload))

        collector = Client(CallbackAPIVersion.VERSION2, "collector", clean_session=False)
        collector.on_message = note
        with self.host.entered():
            collector.connect("127.0.0.1")
        collector.subscribe("#", qos=1)
        collector.publish("end", mark, qos=1)  # comes back after all that was kept
        for _ in range(100_000):
            if mark in marks or collector.loop():
                break
        assert mark in marks
        collector.loop(0)
        collector.disconnect()
        return self._events

    def presence(self):
        """What a subscriber that comes now is told."""
        self._events[:] = [event for event in self._events if event["event_type"] != "presence"]
        return [event["presence"]["state"] for event in self.received() if event["event_type"] == "presence"][-1:]


class SyslogListener:
    """Takes counted-octet frames, over TLS with a client certificate if given the folder of certificates."""

    def __init__(self, address, port=0, certificates=None):
        self.messages = []
        self._context = None
        if certificates:
            self._context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificates / "ca.pem")
            self._context.load_cert_chain(certificates / "server.pem", certificates / "server.key")
            self._context.verify_mode = ssl.CERT_REQUIRED
        self._socket = socket.create_server((address, port))
        self.port = self._socket.getsockname()[1]
        threading.Thread(target=self._serve, daemon=True).start()

    def events(self):
        return [json.loads(message.split(b" ", 7)[7]) for message in self.messages]

    def close(self):
        self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _serve(self):
        with suppress(OSError):
            while True:
                self._read(self._socket.accept()[0])

    def _read(self, plain):
        with suppress(OSError), self._context.wrap_socket(plain, server_side=True) if self._context else plain as link:
            stream = link.makefile("rb")
            while length := b"".join(iter(lambda: stream.read(1).strip(), b"")):
                self.messages.append(stream.read(int(length)))

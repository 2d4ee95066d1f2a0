"""Test hosts in network namespaces of their own, with no route out, and the programs that run on them."""

import ctypes
import fcntl
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from roadwatch.control import ask
from roadwatch.install.paths import Layout

PREPARED = Path(__file__).parents[2] / "build/live"
TOOLS = PREPARED / "tools"
UNIT_IP, PEER_IP = "10.77.0.1", "10.77.0.2"
CLONE_NEWNET = 0x40000000


def find_program(name):
    return shutil.which(name, path=f"{TOOLS}/usr/bin:{TOOLS}/usr/sbin:{os.environ['PATH']}:/usr/sbin")


def wait_for(probe, seconds=30):
    """The first true result."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return result


def read_events(path):
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith("\n")]


def alerts_in(events):
    return [event for event in events if event["event_type"] == "alert"]


def ids_of(events):
    return {(one["host"], one["roadwatch"]["incident"], one["roadwatch"]["sequence"]) for one in alerts_in(events)}


class Lab(ExitStack):
    """Removes all that it made, and ends the processes that it started."""

    def __init__(self):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="rw")))  # short, for Unix sockets

    def host(self, name):
        return Host(self, f"{self.folder.name}-{name}")

    def pair(self):
        unit, peer = self.host("unit"), self.host("peer")
        connect(unit, peer)
        return unit, peer


def connect(unit, peer):
    unit.ip(f"link add eth0 type veth peer name eth0 netns {peer.name}")
    for host, address in ((unit, UNIT_IP), (peer, PEER_IP)):
        host.ip(f"address add {address}/24 dev eth0", "link set eth0 up")


class Host:
    def __init__(self, lab, name):
        self.lab, self.name = lab, name
        subprocess.run(["ip", "netns", "add", name], check=True)
        lab.callback(subprocess.run, ["ip", "netns", "delete", name], check=True)
        self.ip("link set lo up")
        self.set("ipv6/conf/default/disable_ipv6", 1)  # its chatter would spoil exact counts

    def set(self, name, value):
        with self.entered():
            Path("/proc/sys/net", name).write_text(str(value))

    def details(self, interface):
        return subprocess.check_output(["ip", "-n", self.name, "-details", "link", "show", interface], text=True)

    def ip(self, *commands):
        command = ["ip", "-n", self.name, "-batch", "-"]
        return subprocess.run(command, input="\n".join(commands), text=True, stdout=subprocess.PIPE, check=True).stdout

    @contextmanager
    def entered(self):
        """Sockets and threads made in the block are this host's."""
        setns = ctypes.CDLL(None).setns
        with Path("/proc/thread-self/ns/net").open() as home, Path("/run/netns", self.name).open() as there:
            assert setns(there.fileno(), CLONE_NEWNET) == 0
            try:
                yield
            finally:
                assert setns(home.fileno(), CLONE_NEWNET) == 0

    def start(self, *command, **options):
        process = subprocess.Popen(["ip", "netns", "exec", self.name, *map(str, command)], **options)
        self.lab.callback(lambda: (process.kill(), process.wait()))
        return process

    def tunnel(self, name, address):
        """A tun interface, as the file that its bare IP packets are written to."""
        if not Path("/dev/net/tun").exists():
            pytest.skip("needs /dev/net/tun")
        with self.entered():
            file = self.lab.enter_context(open("/dev/net/tun", "r+b", buffering=0))  # noqa: PTH123, SIM115
        fcntl.ioctl(file, 0x400454CA, struct.pack("16sH22x", name.encode(), 0x1001))  # TUNSETIFF
        self.ip(f"address add {address} dev {name}", f"link set {name} up")
        return file

    def try_ports(self, address, ports):
        with self.entered():
            for port in ports:
                with socket.socket() as attempt:
                    attempt.settimeout(2)
                    attempt.connect_ex((address, port))
                time.sleep(0.002)

    def send(self, address, count, port=9000, size=32):
        with self.entered(), socket.socket(type=socket.SOCK_DGRAM) as sender:
            for _ in range(count):
                sender.sendto(bytes(size), (address, port))

    def listen(self, port=9000):
        """So that datagrams draw no ICMP errors."""
        with self.entered():
            self.lab.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("", port))

    def fetch(self, url):
        with self.entered(), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
            return response.read()

    def is_listening(self, address, port):
        with self.entered(), socket.socket() as probe:
            return probe.connect_ex((address, port)) == 0


class LiveAgent:
    """`roadwatch run` on a test host, with all its files under one folder."""

    def __init__(self, host, config="# the defaults", folder=""):
        self.host, folder = host, host.lab.folder / folder
        folder.mkdir(exist_ok=True)
        self.layout = Layout(folder / "root")
        self.config, self.stdout, self.stderr = (folder / name for name in ("config.toml", "out", "err"))
        self.config.write_text(config)

    def start(self, *options, **popen):
        command = [sys.executable, "-m", "roadwatch", "run", "--root", self.layout.root, "--config", self.config]
        with self.stdout.open("a") as out, self.stderr.open("w") as err:
            streams = {"stdout": out, "stderr": err} | popen
            self.process = self.host.start(*command, "--format", "eve", *options, **streams)
        wait_for(lambda: ": ready" in self.log() or self.process.poll() is not None, 60)
        assert self.process.poll() is None, self.log()
        return self

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(30) == 0, self.log()

    def ask(self, request):
        return ask(self.layout.socket, request)

    def reload(self, config):
        self.config.write_text(config)
        self.ask("reload")

    def stats(self):
        return self.ask("status")["stats"]

    def command(self, *words):
        command = [sys.executable, "-m", "roadwatch", *map(str, words), "--root", self.layout.root]
        return subprocess.run(command, capture_output=True, text=True)

    def log(self):
        return self.stderr.read_text()

    def printed(self):
        return read_events(self.stdout)

    def filed(self):
        return read_events(self.layout.logs / "eve.json")

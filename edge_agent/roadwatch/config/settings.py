"""Every section of the configuration, but for `[limits]` (meter/settings.py) and `[[expected]]` (expected.py)."""

import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from roadwatch.base.setting import setting, whole
from roadwatch.config import values
from roadwatch.config.values import flag, one_of, text
from roadwatch.events import UnitStats
from roadwatch.meter.settings import MeterLimits
from roadwatch.site.declaration import Declaration

MAX_EVE_FILES = 100
MAX_SPOOL_MIB = 256
FACILITIES = {"user": 1, "daemon": 3, "auth": 4, "authpriv": 10} | {f"local{n}": 16 + n for n in range(8)}


@dataclass(frozen=True)
class Capture:
    interfaces: tuple[str, ...] = setting((), values.interfaces, "What to watch. [] means all ports, modems and VPNs.")
    optional_interfaces: tuple[str, ...] = setting(
        (), values.interfaces, "What to watch too, while it is there. Its absence or silence is no fault."
    )
    promiscuous: bool = setting(True, flag, "Whether to take frames that are addressed to other hosts too.")
    filter: str = setting("", values.capture_filter, "What this filter rejects is neither examined nor counted.")


@dataclass(frozen=True)
class Site:
    enabled: bool = setting(True, flag, "Whether the unit learns its site, and reports what is new there.")


@dataclass(frozen=True)
class Sample:
    enabled: bool = setting(False, flag, "Whether to keep feature rows, with no addresses, for `roadwatch baseline`.")


@dataclass(frozen=True)
class Evidence:
    enabled: bool = setting(True, flag, "Whether to keep the headers of each incident's packets on disk.")


@dataclass(frozen=True)
class Output:
    """A section of this kind is served by the module of the same name in outputs/destinations."""

    enabled: bool = setting(False, flag, "Whether this output is on. Setting any other of its keys turns it on.")


@dataclass(frozen=True)
class Journal(Output):
    enabled: bool = setting(True, flag, "Whether the service writes events to the systemd journal.")


@dataclass(frozen=True)
class Eve(Output):
    enabled: bool = setting(True, flag, "Whether events are written to a file, as EVE JSON lines.")
    path: Path | None = setting(None, values.path, "Where to write. The default is eve.json in /var/log/roadwatch.")
    file_mib: int = setting(16, whole(1, 1024), "The size, in MiB, at which the file is rotated.")
    files: int = setting(4, whole(2, MAX_EVE_FILES), "How many files are kept, the current one included.")


@dataclass(frozen=True)
class Uplink(Output):
    """An output to a server. Its alerts wait in a spool on disk."""

    PORT: ClassVar[int]
    TLS_PORT: ClassVar[int]

    server: str = setting("", values.server, "The server to send to. The output cannot be on without one.")
    port: int | None = setting(None, values.port, "The server's port. The default is the protocol's usual one.")
    ca_file: Path | None = setting(None, values.path, "The authorities to trust, in PEM. The default is the system's.")
    cert_file: Path | None = setting(None, values.path, "This unit's certificate, in PEM, if the server wants one.")
    key_file: Path | None = setting(None, values.path, "The key of that certificate, in unencrypted PEM.")
    spool_mib: int = setting(
        32, whole(1, MAX_SPOOL_MIB), "The room on disk, in MiB, for alerts that are not yet delivered."
    )

    @property
    def tls(self) -> bool:
        return False

    @property
    def server_port(self) -> int:
        return self.port or (self.TLS_PORT if self.tls else self.PORT)


@dataclass(frozen=True)
class Syslog(Uplink):
    PORT, TLS_PORT = 514, 6514

    transport: str = setting("tls", one_of("tls", "tcp", "udp"), "How messages are carried.")
    facility: str = setting("local0", one_of(*FACILITIES), "The syslog facility of every message.")

    @property
    def tls(self) -> bool:
        return self.transport == "tls"


@dataclass(frozen=True)
class Mqtt(Uplink):
    PORT, TLS_PORT = 1883, 8883

    tls: bool = setting(True, flag, "Whether to use TLS. Without it, a password crosses the network in the clear.")
    protocol: str = setting("5", one_of("5", "3.1.1"), "MQTT's version. In 3.1.1 a refused message looks delivered.")
    topic: str = setting("roadwatch", values.topic, "Alerts go to TOPIC/HOST/alerts, heartbeats to TOPIC/HOST/stats.")
    client_id: str | None = setting(None, text, "The client id. The default is made from the machine id and `host`.")
    username: str | None = setting(None, text, "The name to log in with, if the broker wants one.")
    password_file: Path | None = setting(None, values.path, "A file whose first line is the password of `username`.")
    metered: bool = setting(False, flag, "Whether to save data, by sending few heartbeats. Alerts still go at once.")
    hub: bool = setting(False, flag, "Whether to send a hub sightings and the inventory, and evidence when it asks.")
    rollouts: bool = setting(False, flag, "Whether to take signed bundles and declarations from a hub.")


@dataclass(frozen=True)
class Metrics(Output):
    address: str = setting("127.0.0.1", values.address, "Where to listen. There is no authentication.")
    port: int = setting(9464, values.port, "The port to listen on.")


@dataclass(frozen=True)
class Config:
    host: str = setting(socket.gethostname, text, "This unit's name in events. The default is its host name.")
    heartbeat_seconds: int = setting(60, whole(1, 3600), "How often the unit sends its statistics and health.")
    disk_heartbeat_seconds: int | None = setting(
        None, whole(1, 86_400), "How often a heartbeat with no news reaches the disk. The default is 900."
    )
    position: tuple[float, float] | None = setting(None, values.position, "Where the unit stands, for the hub's map.")
    capture: Capture = Capture()
    limits: MeterLimits = MeterLimits()
    expected: tuple[Declaration, ...] = ()
    site: Site = Site()
    sample: Sample = Sample()
    evidence: Evidence = Evidence()
    journal: Journal = Journal()
    eve: Eve = Eve()
    syslog: Syslog = Syslog()
    mqtt: Mqtt = Mqtt()
    metrics: Metrics = Metrics()

    def outputs(self) -> dict[str, Output]:
        return {name: section for name, section in vars(self).items() if isinstance(section, Output)}

    def unit_stats(self) -> UnitStats:
        mqtt = self.mqtt
        stats = UnitStats(
            heartbeat_seconds=self.heartbeat_seconds, metered=mqtt.metered, hub=mqtt.hub, rollouts=mqtt.rollouts
        )
        if self.position:
            stats["position"] = {"latitude": self.position[0], "longitude": self.position[1]}
        return stats

    def detection(self) -> dict[str, Any]:
        """The settings of a Detector, for replay and live capture alike."""
        return {"host": self.host, "limits": self.limits, "expected": self.expected}

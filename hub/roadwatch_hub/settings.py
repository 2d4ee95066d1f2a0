"""The hub's settings, from DIR/hub.toml. Each is declared here once, as the agent's are."""

import json
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from roadwatch.base.setting import setting, settings_of, whole
from roadwatch.config import values
from roadwatch.config.reader import read_config, table_of
from roadwatch.errors import InputError

FORMAT_VERSION = 1
FILE_NAME = "hub.toml"


def web_address(value: Any) -> str:
    parts = urlsplit(value) if isinstance(value, str) and value.isprintable() else None
    if not parts or parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("an address in quotes that starts with http:// or https://")
    return str(value)


def database_url(value: Any) -> str:
    with suppress(ArgumentError, ValueError):
        if isinstance(value, str) and make_url(value).get_backend_name() in ("postgresql", "postgres"):
            return value
    raise ValueError('a PostgreSQL URL, such as "postgresql://USER:PASSWORD@SERVER/DATABASE"')


@dataclass(frozen=True)
class Web:
    address: str = setting("127.0.0.1", values.address, "Where to listen.")
    port: int = setting(8700, values.port, "The port to listen on.")
    url: str = setting("", web_address, "The address by which people reach the hub, if a proxy stands before it.")
    cert_file: Path | None = setting(None, values.path, "The hub's certificate, in PEM, to serve HTTPS.")
    key_file: Path | None = setting(None, values.path, "The key of that certificate, in unencrypted PEM.")


@dataclass(frozen=True)
class Broker:
    server: str = setting("", values.server, "The broker that the units publish to.")
    port: int | None = setting(None, values.port, "The broker's port. The default is 8883, or 1883 without TLS.")
    tls: bool = setting(True, values.flag, "Whether to use TLS.")
    topic: str = setting("roadwatch", values.topic, "The same as the units' mqtt.topic.")
    client_id: str | None = setting(None, values.text, "The client id. The default is made once, for each database.")
    username: str | None = setting(None, values.text, "The name to log in with, if the broker wants one.")
    password_file: Path | None = setting(None, values.path, "A file whose first line is the password of `username`.")
    ca_file: Path | None = setting(None, values.path, "The authorities to trust, in PEM. The default is the system's.")
    cert_file: Path | None = setting(None, values.path, "The hub's certificate, in PEM, if the broker wants one.")
    key_file: Path | None = setting(None, values.path, "The key of that certificate, in unencrypted PEM.")


@dataclass(frozen=True)
class Limits:
    units: int = setting(20_000, whole(1, 1_000_000), "The most units. Messages from further ones are skipped.")
    messages_per_hour: int = setting(3600, whole(1, 10**9), "What one unit may send in the long run, per topic.")
    burst: int = setting(150_000, whole(1, 10**9), "What it may send at once, as when it empties its spool.")


@dataclass(frozen=True)
class Retention:
    days: int = setting(400, whole(1, 36_500), "How long incidents, units' history and the audit log are kept.")
    incidents: int = setting(2_000_000, whole(1, 10**9), "The most incidents that are kept.")
    gib: int = setting(16, whole(1, 100_000), "The most GiB of their events and evidence that are kept.")


@dataclass(frozen=True)
class Webhook:
    url: str = setting("", web_address, "Where to post one notification for each campaign.")


@dataclass(frozen=True)
class Summaries:
    endpoint: str = setting("", web_address, "An OpenAI-compatible endpoint, such as http://127.0.0.1:8080/v1.")
    model: str = setting("", values.text, "The model to ask for, if the endpoint has several.")
    key_file: Path | None = setting(None, values.path, "A file whose first line is the endpoint's API key.")


@dataclass(frozen=True)
class Settings:
    database: str = setting("", database_url, "A PostgreSQL URL. The default is SQLite, in hub.sqlite.")
    model: Path | None = setting(None, values.path, "The bundle for POST /api/score. The default is the packaged one.")
    web: Web = Web()
    mqtt: Broker = Broker()
    limits: Limits = Limits()
    retention: Retention = Retention()
    webhook: Webhook = Webhook()
    summaries: Summaries = Summaries()


SECTIONS: dict[str, Any] = {one.name: one.type for one in fields(Settings) if is_dataclass(one.type)}


def load_settings(data: Path) -> Settings:
    path = data / FILE_NAME
    if not path.exists():
        return Settings()
    try:
        table = table_of(read_config(path))
        if table.pop("format", FORMAT_VERSION) != FORMAT_VERSION:
            raise InputError(f"format must be {FORMAT_VERSION}, the only one that this roadwatch reads")
        sections = {
            name: _section(kind, table.pop(name), f"{name}.") for name, kind in SECTIONS.items() if name in table
        }
        settings: Settings = _section(Settings, table, "", **sections)
        _check_together(settings)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return settings


def commented_settings() -> str:
    """The file that a new hub starts with."""
    lines = [
        "# The hub's settings. Remove the # before a key to set it, and restart the hub.",
        f"format = {FORMAT_VERSION}",
    ]
    for name, kind in {"": Settings, **SECTIONS}.items():
        lines += ["", f"[{name}]"] if name else [""]
        for key, one in settings_of(kind).items():
            example = one.default if one.default is not None else 8883 if key == "port" else ""
            lines += [f"# {one.help}", f"#{key} = {json.dumps(example)}"]
    return "\n".join(lines) + "\n"


def _check_together(settings: Settings) -> None:
    web, mqtt = settings.web, settings.mqtt
    for name, section in (("web", web), ("mqtt", mqtt)):
        if section.key_file and not section.cert_file:
            raise InputError(f"{name}.key_file needs {name}.cert_file")
    if mqtt.password_file and not mqtt.username:
        raise InputError("mqtt.password_file needs mqtt.username")
    if (mqtt.ca_file or mqtt.cert_file) and not mqtt.tls:
        raise InputError("mqtt.ca_file or mqtt.cert_file is set, but TLS is off")


def _section(kind: Any, table: Any, prefix: str, **sections: Any) -> Any:
    if not isinstance(table, dict):
        raise InputError(f"{prefix[:-1]} must be a section: write [{prefix[:-1]}] on a line of its own")
    keys = settings_of(kind)
    known = ", ".join(one.name for one in fields(kind))
    return kind(**values.checked(table, keys, prefix, lambda _: f"; the keys here are {known}"), **sections)

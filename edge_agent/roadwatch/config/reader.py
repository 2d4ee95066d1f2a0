"""Reads the configuration: one TOML file, taken whole or refused."""

import os
import tomllib
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from roadwatch.base.reading import read_at_most
from roadwatch.base.setting import settings_of
from roadwatch.config import values
from roadwatch.config.expected import declarations_of
from roadwatch.config.settings import Config, Uplink
from roadwatch.errors import InputError
from roadwatch.meter.settings import FlowRules
from roadwatch.site.declaration import check_classes

if TYPE_CHECKING:
    from roadwatch.models.bundle import Bundle

FORMAT_VERSION = 1
MAX_BYTES = 256 * 1024

TOP_KEYS = settings_of(Config)
SECTIONS: dict[str, Any] = {one.name: one.type for one in fields(Config) if is_dataclass(one.type)}


def load_config(path: str | os.PathLike[str] | None = None) -> Config:
    """The defaults unless `path` is given. No file that it names is opened, so it can be read on any machine."""
    return Config() if path is None else parse_config(read_config(Path(path)), str(path))


def detection_settings(path: str | os.PathLike[str] | None, bundle: "Bundle") -> dict[str, Any]:
    config = load_config(path)
    check_classes(config.expected, bundle.manifest.classes[1:], str(path))
    return config.detection()


def read_config(path: Path) -> bytes:
    return read_at_most(path, MAX_BYTES + 1)


def parse_config(content: bytes, name: str) -> Config:
    try:
        return _config_of(table_of(content))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def table_of(content: bytes) -> dict[str, Any]:
    if len(content) > MAX_BYTES:
        raise InputError(f"a configuration may be at most {MAX_BYTES // 1024} KiB")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError("not valid TOML: nested too deeply") from None
    except ValueError as error:
        # The sample has every heading already, so an example that is pasted at its end repeats one.
        hint = "; put a section's keys under its one heading" * str(error).startswith("Cannot declare")
        raise InputError(f"not valid TOML: {error}{hint}") from None


def _config_of(table: dict[str, Any]) -> Config:
    version = table.pop("format", FORMAT_VERSION)
    if type(version) is not int or version != FORMAT_VERSION:
        raise InputError(f"format must be {FORMAT_VERSION}, the only one that this roadwatch reads")
    sections = {name: _section(name, table.pop(name)) for name in SECTIONS if name in table}
    expected = declarations_of(table.pop("expected", []))
    top = values.checked(table, TOP_KEYS, "", lambda key: _hint(key, [*TOP_KEYS, *SECTIONS, "expected"]))
    config = Config(**top, **sections, expected=expected)
    for name, output in config.outputs().items():
        if isinstance(output, Uplink):
            _check_uplink(name, output)
    if config.mqtt.password_file and not config.mqtt.username:
        raise InputError("mqtt.password_file needs mqtt.username")
    if config.mqtt.rollouts and not config.mqtt.hub:
        raise InputError("mqtt.rollouts needs mqtt.hub")
    return config


def _section(name: str, table: Any) -> Any:
    if not isinstance(table, dict):
        raise InputError(f"{name} must be a section: write [{name}] on a line of its own")
    keys = settings_of(SECTIONS[name])
    settings = values.checked(table, keys, f"{name}.", lambda key: _hint(key, keys))
    # Whoever sets up an output means to use it.
    return SECTIONS[name](**({"enabled": True} if settings and "enabled" in keys else {}) | settings)


def _hint(key: str, neighbours: Iterable[str]) -> str:
    import difflib

    if key in {rule.name for rule in fields(FlowRules)}:
        return "; the bundle fixes it, since its models were trained with it"
    if key == "host" and "server" in neighbours:
        return "; did you mean server?"
    if key in TOP_KEYS:
        return "; it belongs above the first section"
    if homes := [f"[{name}]" for name, section in SECTIONS.items() if key in settings_of(section)]:
        return f"; it belongs under {' or '.join(homes)}"
    return "".join(f"; did you mean {close}?" for close in difflib.get_close_matches(key[:64].lower(), neighbours, 1))


def _check_uplink(name: str, uplink: Uplink) -> None:
    if uplink.enabled and not uplink.server:
        raise InputError(f"{name}.server is missing")
    if uplink.key_file and not uplink.cert_file:
        raise InputError(f"{name}.key_file needs {name}.cert_file")
    for key in ("ca_file", "cert_file", "key_file"):
        if getattr(uplink, key) and not uplink.tls:
            raise InputError(f"{name}.{key} is set, but TLS is off")

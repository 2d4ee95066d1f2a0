"""One small checker for each kind of value in the configuration."""

import re
from collections.abc import Callable
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from roadwatch.base.setting import Checker, Setting, whole
from roadwatch.capture.live.interfaces import MAX_INTERFACES, is_pattern
from roadwatch.errors import InputError

port = whole(1, 65535)


def checked(table: dict[str, Any], keys: dict[str, Setting], prefix: str, hint: Callable[[str], str]) -> dict[str, Any]:
    """The values to use for a table's keys. `hint` says what an unknown key may have been meant as."""
    settings = {}
    for key, value in table.items():
        if key not in keys:
            raise InputError(f"unknown key {prefix + key[:64]!r}{hint(key)}")
        try:
            settings[key] = keys[key].check(value)
        except ValueError as error:
            raise InputError(f"{prefix}{key} must be {error}") from None
    return settings


def flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false, without quotes")
    return value


def one_of(*choices: str) -> Checker:
    def check(value: Any) -> str:
        if value not in choices:
            raise ValueError("one of " + ", ".join(f'"{choice}"' for choice in choices))
        return str(value)

    return check


def text(value: Any) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= 255 or not value.isprintable():
        raise ValueError("text in quotes, of 1 to 255 printable characters")
    return value


def path(value: Any) -> Path:
    if not isinstance(value, str) or not value.startswith("/") or value.endswith("/") or not value.isprintable():
        raise ValueError("the absolute path of a file")
    return Path(value)


def address(value: Any) -> str:
    try:
        return str(ip_address(text(value)))
    except ValueError:
        raise ValueError('an IP address of this unit, or "0.0.0.0" or "::" for all of them') from None


def server(value: Any) -> str:
    if isinstance(value, str) and len(value) <= 253 and re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?", value, re.A):
        return value
    try:
        return address(value)
    except ValueError:
        raise ValueError("a host name or an IP address, with no scheme, user or port") from None


def topic(value: Any) -> str:
    if not re.fullmatch(r"[^$+#/][^+#/]*(/[^+#/]+)*", text(value)):
        raise ValueError("an MQTT topic with no +, # or empty level, and not starting with $")
    return str(value)


def interfaces(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list) or len(value) > MAX_INTERFACES or not all(map(_is_interface_name, value)):
        raise ValueError(f'a list of at most {MAX_INTERFACES} interface names or patterns, such as ["eth0", "wwan*"]')
    return tuple(dict.fromkeys(value))


def position(value: Any) -> tuple[float, float]:
    is_pair = isinstance(value, list) and len(value) == 2 and all(type(one) in (int, float) for one in value)
    if not is_pair or not (abs(value[0]) <= 90 and abs(value[1]) <= 180):
        raise ValueError("[latitude, longitude] in degrees, such as [52.37, 4.89]")
    return float(value[0]), float(value[1])


def capture_filter(value: Any) -> str:
    if not isinstance(value, str) or len(value) > 4096 or not "".join(value.split()).isprintable():
        raise ValueError("a tcpdump expression in quotes, of at most 4096 characters")
    return " ".join(value.split())


def _is_interface_name(name: Any) -> bool:
    if not isinstance(name, str) or not re.fullmatch(r"[^\s/:\0]+", name):
        return False
    return len(name.encode()) < (64 if is_pattern(name) else 16)

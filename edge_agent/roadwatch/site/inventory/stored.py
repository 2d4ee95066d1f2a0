"""The inventory as arrays, for the site's state. docs/reference/formats.md describes them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from roadwatch.decode.packet import Address
from roadwatch.site.inventory.churn import OUTSIDE
from roadwatch.site.inventory.connections.routes import Connection, End, Route
from roadwatch.site.inventory.devices import ADDRESSES, Device
from roadwatch.site.inventory.entries import Entry, State
from roadwatch.site.inventory.judges import Judges
from roadwatch.site.inventory.servers import DEEDS
from roadwatch.site.inventory.silences import MAX_TALKERS, Talker
from roadwatch.site.state import Part

VERSION = 1
MAX_ROWS = 16_384
ANY_HOST, BY_MAC, BY_ADDRESS = range(3)

_ADDRESS = [("high", "<u8"), ("low", "<u8")]
_END = [("kind", "u1"), ("host", _ADDRESS)]
_ENTRY = [("state", "u1"), *((name, "<u4") for name in ("first", "last", "hours", "days")), ("is_hostile", "?")]
TABLES: dict[str, np.dtype[np.void]] = {
    "clock": np.dtype([("age", "<u4"), ("stamp", "<i8")]),
    "devices": np.dtype([("mac", "<u8"), ("entry", _ENTRY), ("is_router", "?"), ("judged_from", "<u4")]),
    "addresses": np.dtype([("mac", "<u8"), ("address", _ADDRESS), ("is_owner", "?")]),
    "servers": np.dtype([("mac", "<u8"), ("role", "u1"), ("entry", _ENTRY)]),
    "connections": np.dtype(
        [
            *(("client", _END), ("server", _END), ("proto", "<i2"), ("port", "<i4"), ("entry", _ENTRY)),
            *(("client_address", _ADDRESS), ("server_address", _ADDRESS), ("other_port", "<u2")),
            *(("is_busy", "?"), ("is_noted", "?")),
        ]
    ),
    "talkers": np.dtype([("mac", "<u8"), ("gap", "<f2"), ("lapse", "<f2")]),
    "churn": np.dtype([("part", "<u8"), ("hour", "<u4"), ("weight", "u1")]),
}
LONGEST_GAP = float(np.finfo("f2").max)


def saved(judges: Judges, stamp: int) -> Part:
    devices = dict(judges.devices.entries.worth_keeping())
    owners, talkers = judges.devices.owners, judges.silences.talkers
    rows: dict[str, list[Any]] = {
        "clock": [(judges.context.clock.age, stamp)],
        "devices": [(mac, _entry(one), one.is_router, one.judged_from) for mac, one in devices.items()],
        "addresses": [(mac, ip, owners.get(ip) == mac) for mac, one in devices.items() for ip in one.addresses],
        "servers": [(*server, _entry(one)) for server, one in judges.servers.entries.worth_keeping()],
        "connections": [
            (
                *(_stored_end(route.client), _stored_end(route.server), route.proto, route.port, _entry(one)),
                *(one.client_address, one.server_address, one.other_port, one.is_busy, one.is_noted),
            )
            for route, one in judges.connections.entries.worth_keeping()
            if all(end in devices for end in route[:2] if isinstance(end, int))
        ],
        "talkers": [
            (mac, min(gap, LONGEST_GAP), min(lapse, LONGEST_GAP))
            for mac in filter(devices.__contains__, talkers)
            for gap, lapse in zip(talkers[mac].gaps, talkers[mac].lapses, strict=True)
        ],
        "churn": [(part, *hour) for part, hours in judges.context.churn.hours.items() for hour in hours.items()],
    }
    return {"version": np.array(VERSION)} | {name: np.array(rows[name], dtype) for name, dtype in TABLES.items()}


def restore(judges: Judges, part: Part) -> int:
    """Fills judges that are empty. Returns the packet time at which it was saved."""
    if (version := part.get("version", np.array(None)).tolist()) != VERSION:
        raise ValueError(f"its inventory is of format {version}, and this roadwatch reads {VERSION}")
    [(judges.context.clock.age, stamp)] = _rows(part, "clock")
    _require(judges.context.clock.age < 1 << 31, "clock")
    devices = judges.devices.entries
    for mac, entry, is_router, judged_from in _rows(part, "devices"):
        _require(0 < mac < 1 << 48 and mac not in devices.all, "devices")
        devices.put(mac, Device(*_fields(entry), (), is_router, judged_from))
    for mac, address, is_owner in _rows(part, "addresses"):
        _require(mac in devices.all and len(devices.all[mac].addresses) < sum(ADDRESSES.values()), "addresses")
        devices.all[mac].addresses += (address,)
        if is_owner:
            judges.devices.owners[address] = mac
    for mac, role, entry in _rows(part, "servers"):
        _require(mac < 1 << 48 and role in DEEDS, "servers")
        judges.servers.entries.put((mac, role), Entry(*_fields(entry)))
    for client, server, proto, port, entry, *rest in _rows(part, "connections"):
        route = Route(_end(*client), _end(*server), proto, port)
        has_devices = all(end in devices.all for end in route[:2] if isinstance(end, int))
        _require(has_devices and -1 <= proto < 1 << 8 and -1 <= port < 1 << 16, "connections")
        judges.connections.entries.put(route, Connection(*_fields(entry), *rest))
    talkers = judges.silences.talkers
    for mac, gap, lapse in _rows(part, "talkers"):
        _require(mac in devices.all and gap >= 0 and len(talkers) <= MAX_TALKERS, "talkers")
        talkers.setdefault(mac, Talker()).add_hour(gap, lapse)
    for talker in talkers.values():
        talker.assess()
    for row in _rows(part, "churn"):
        _require(row[0] <= OUTSIDE, "churn")
        judges.context.churn.add(*row)
    return int(stamp)


def _rows(part: Part, name: str) -> Iterator[Any]:
    table = part.get(name, np.array(None))
    _require(table.dtype == TABLES[name] and table.ndim == 1 and len(table) <= MAX_ROWS, name)
    return (row.item() for row in table)


def _require(is_sound: bool, name: str) -> None:
    if not is_sound:
        raise ValueError(f"its table of {name} is damaged")


def _entry(one: Entry) -> tuple[int, ...]:
    return one.state, one.first, one.last, one.hours, one.days, one.is_hostile


def _fields(entry: tuple[int, int, int, int, int, bool]) -> tuple[State, int, int, int, int, bool]:
    return State(entry[0]), *entry[1:]


def _stored_end(end: End) -> tuple[int, Address]:
    return (ANY_HOST, (0, 0)) if end is None else (BY_MAC, (0, end)) if isinstance(end, int) else (BY_ADDRESS, end)


def _end(kind: int, host: Address) -> End:
    return None if kind == ANY_HOST else host[1] if kind == BY_MAC else host

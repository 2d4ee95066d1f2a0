"""The inventory in plain values, for `roadwatch site` and the hub. docs/reference/events.md describes the fields."""

from itertools import islice
from typing import Any

from roadwatch.decode.packet import mac_text, to_ip
from roadwatch.site.inventory.connections.routes import End, service_text
from roadwatch.site.inventory.devices import Device, main_address, version_of
from roadwatch.site.inventory.entries import Entry, State
from roadwatch.site.inventory.findings import NOWHERE
from roadwatch.site.inventory.judges import Judges
from roadwatch.site.inventory.listening.notices import ADVERTISES, SERVES_DHCP

LISTED_ADDRESSES = 4


def listing(judges: Judges, max_devices: int | None, max_connections: int | None) -> dict[str, Any]:
    """What is new comes first, so that a limit never hides it. Visitors are left out."""
    devices = sorted(judges.devices.entries.worth_keeping(), key=lambda item: item[1].state is not State.NEW)
    connections = sorted(judges.connections.entries.worth_keeping(), key=lambda item: item[1].state is not State.NEW)
    return {
        "devices": [_device(judges, mac, device) for mac, device in islice(devices, max_devices)],
        "connections": [
            {
                "client": _end_text(judges, route.client),
                "server": _end_text(judges, route.server),
                "service": service_text(route.proto, route.port),
                "state": _state_text(connection),
            }
            for route, connection in islice(connections, max_connections)
        ],
        "device_count": len(devices),
        "connection_count": len(connections),
        "open_link": judges.devices.is_link_open,
    }


def _device(judges: Judges, mac: int, device: Device) -> dict[str, Any]:
    servers, talker = judges.servers.entries.all, judges.silences.talkers.get(mac)
    roles = {
        "dhcp": servers.get((mac, SERVES_DHCP)),
        "router": servers.get((mac, ADVERTISES), device.is_router and device),
    }
    latest_first = device.addresses[::-1]
    addresses = sorted(latest_first, key=version_of)[:LISTED_ADDRESSES]
    is_rogue = any(entry and entry.state is State.NEW for entry in roles.values())
    return {
        "mac": mac_text(mac),
        "addresses": [str(to_ip(address)) for address in addresses],
        "roles": [role for role, entry in roles.items() if entry],
        "steady": bool(talker and talker.usual_gap),
        "state": "silent" if mac in judges.silences.silent else "new" if is_rogue else _state_text(device),
    }


def _state_text(entry: Entry) -> str:
    return "new" if entry.state is State.NEW else "known"


def _end_text(judges: Judges, end: End) -> str:
    if isinstance(end, int):
        address = main_address(judges.devices.entries.all[end])
        return mac_text(end) if address == NOWHERE else str(to_ip(address))
    return "*" if end is None else str(to_ip(end))

"""What a unit has learnt of its site, for a person."""

from collections.abc import Mapping, Sequence
from typing import Any

from roadwatch.base.text import duration_text
from roadwatch.outputs.text.summary import counted

ROLES = {"dhcp": "DHCP server", "router": "router"}
STATES = {"known": "", "new": "NEW", "silent": "SILENT"}


def site_text(listing: Mapping[str, Any]) -> str:
    counts = {"devices": listing["device_count"], "connections": listing["connection_count"]}
    lines = site_lines({**listing, **counts})
    if listing["open_link"]:
        lines.append("Devices come and go on this link, so only those that stay are listed.")
    if devices := sorted(map(_device, listing["devices"])):
        lines += ["", *_table(("Device", "Addresses", "Notes"), devices)]
    if connections := sorted(map(_connection, listing["connections"])):
        lines += ["", *_table(("Client", "Server", "Service", "Notes"), connections)]
    return "\n".join(lines)


def site_lines(site: Mapping[str, Any]) -> list[str]:
    """From the statistics' group of that name."""
    known = f"{counted(site['devices'], 'device')} and {counted(site['connections'], 'connection')}"
    watched = f"{duration_text(site['learnt_seconds'])} of watching"
    ranges = site["ranges"]
    return [
        f"Inventory: {known}, from {watched}; {_when(site)}.",
        f"Ranges: {counted(ranges['kinds'], 'kind')} of traffic; {_when(ranges, ' or more')}.",
    ]


def _when(progress: Mapping[str, Any], doubt: str = "") -> str:
    if progress["judging"]:
        return "judging"
    return f"learning, and will judge after another {duration_text(progress['judges_in_seconds'])}{doubt}"


def _device(device: Mapping[str, Any]) -> tuple[str, ...]:
    notes = [STATES[device["state"]], *(ROLES[role] for role in device["roles"]), "steady talker" * device["steady"]]
    return device["mac"], " ".join(device["addresses"]), ", ".join(filter(None, notes))


def _connection(connection: Mapping[str, Any]) -> tuple[str, ...]:
    cells = connection["client"], connection["server"], connection["service"]
    return *cells, STATES[connection["state"]] or "open set" * any("*" in cell for cell in cells)


def _table(heading: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (heading, *rows)]

"""A connection is one client's use of one service of one server. This is its entry, and the sets that are open."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from roadwatch.decode.packet import ICMP, ICMPV6, TUNNEL_NAMES, UDP, Address, protocol_name
from roadwatch.site.inventory.clock import HOUR
from roadwatch.site.inventory.entries import Entry
from roadwatch.site.inventory.findings import NOWHERE
from roadwatch.site.inventory.listening.notices import TUNNELLED

# A device is named by its MAC, so that a new lease or a privacy address changes nothing. None is any outside host.
End = int | Address | None
ANY = -1  # port, or protocol
TIME = UDP, 123
MANY = 24  # members make a set open, however they came


class Route(NamedTuple):
    client: End
    server: End
    proto: int
    port: int


@dataclass(slots=True, eq=False)
class Connection(Entry):
    client_address: Address = NOWHERE  # as of its last notice
    server_address: Address = NOWHERE
    other_port: int = 0  # the client's, where it may be the client that serves
    is_busy: bool = False  # it has packets in nearly every minute
    is_noted: bool = False  # as an arrival


def is_outside(end: End) -> bool:
    return not isinstance(end, int)


def sets_of(route: Route) -> Iterator[tuple[Route, int]]:
    """The sets that hold it, each with the number of later hours that must bring members for the set to be open.

    Servers that rotate are common, and raise a false alert each time. Clients and ports seldom do.
    """
    client, server, proto, port = route
    if server is not None and is_outside(server):
        yield Route(client, None, proto, port), 1
    if client is not None and is_outside(client):
        yield Route(None, server, proto, port), 4
    if port >= 1024:
        yield Route(client, server, proto, ANY), 4
    if is_outside(server) and proto != ANY:
        yield Route(client, None, ANY, ANY), MANY


def members_of(of: Route, routes: Iterable[Route]) -> list[Route]:
    # One comparison of an end rules most routes out, at a fraction of the cost of a call.
    if of.client is not None:
        routes = [one for one in routes if one.client == of.client]
    elif of.server is not None:
        routes = [one for one in routes if one.server == of.server]
    return [one for one in routes if is_member(one, of)]


def is_member(route: Route, of: Route) -> bool:
    return (
        (is_outside(route.client) if of.client is None else route.client == of.client)
        and (is_outside(route.server) if of.server is None else route.server == of.server)
        and of.proto in (ANY, route.proto)
        and (route.port == of.port or (of.port == ANY and (of.proto == ANY or route.port >= 1024)))
    )


def is_open_set(candidate: Route, later_hours: int, members: Mapping[Route, Connection]) -> bool:
    if candidate.proto == ANY:  # a browser, or a router for others
        return len({route[2:] for route in members}) >= MANY
    earliest = min(one.first for one in members.values())
    later = {(one.first - earliest) // HOUR for one in members.values()} - {0}
    enough = 2 if candidate[2:] == TIME else 3  # a pool may be asked only once a day
    return len(members) >= MANY or (len(members) >= enough and len(later) >= later_hours)


def service_text(proto: int, port: int) -> str:
    """As a declaration spells it."""
    if proto == ANY:
        return "*"
    if proto in (ICMP, ICMPV6):
        return "icmp"
    if proto == TUNNELLED:
        return f"tunnel/{TUNNEL_NAMES[port] if port < len(TUNNEL_NAMES) else port}"
    name = protocol_name(proto).lower()
    return f"{name}/{'*' if port == ANY else port}" if port else f"protocol {name}" if name.isdigit() else name

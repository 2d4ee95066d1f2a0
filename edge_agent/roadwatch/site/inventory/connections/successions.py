"""Whether a new connection only carries on a known one, whose server or client has changed its address."""

from collections.abc import Mapping

from roadwatch.decode.packet import ICMP, ICMPV6
from roadwatch.site.inventory.clock import HOUR, MINUTE
from roadwatch.site.inventory.connections.routes import Connection, End, Route, is_outside, members_of, sets_of
from roadwatch.site.inventory.context import Context
from roadwatch.site.inventory.entries import State

HANDOVER = MINUTE  # for which the old and the new may overlap
Connections = Mapping[Route, Connection]


def predecessor_of(route: Route, new: Connection, connections: Connections, context: Context) -> Route | None:
    """The client's connection to another outside server, which was as busy and stopped when this one began."""
    for other in members_of(route._replace(server=None), connections) if is_outside(route.server) else ():
        old = connections[other]
        is_alike = old.state is not State.NEW and other != route
        if is_alike and (old.is_busy or not new.is_busy) and _has_given_way(other, old, new, context):
            return other
    return None


def former_address_of(route: Route, new: Connection, connections: Connections, context: Context) -> End:
    """The former address of a client that has no MAC, such as a unit whose modem has dialled again.

    It had the same connection, and all of its traffic, which was busy, stopped when this one began.
    """
    for client in _former_clients(route, connections):
        its = {one: old for one, old in connections.items() if client in one[:2]}
        has_stopped = all(_heard(one, old, context) <= new.first + HANDOVER for one, old in its.items())
        if has_stopped and any(old.is_busy and _has_given_way(one, old, new, context) for one, old in its.items()):
            return client
    return None


def _former_clients(route: Route, connections: Connections) -> list[End]:
    if not is_outside(route.client):
        return []
    alike = [route[1:], *(one[1:] for one, _ in sets_of(route) if one.client is not None)]
    known = (one for one, old in connections.items() if one[1:] in alike and old.state is State.KNOWN)
    return [one.client for one in known if one.client not in (None, route.client) and is_outside(one.client)]


def _has_given_way(route: Route, old: Connection, new: Connection, context: Context) -> bool:
    """An outage may lie between them, so the old one need only have been in steady use until some hours before."""
    is_steady = 2 * old.hours >= (old.last - old.first) // HOUR
    return is_steady and new.first - 2 * HOUR <= _heard(route, old, context) <= new.first + HANDOVER


def _heard(route: Route, connection: Connection, context: Context) -> int:
    ends = connection.client_address, connection.server_address
    protos = (ICMP, ICMPV6) if route.proto == ICMP else (route.proto,)
    is_single = route.proto >= 0 and route.port >= 0
    times = [context.listener.conversation_heard(*ends, proto, route.port) for proto in protos if is_single]
    return max([connection.last, *(context.clock.age_at(time) for time in times if time)])

"""What the compiled tables tell the inventory of a device or a conversation. Times are monotonic."""

from typing import NamedTuple

from roadwatch.decode.packet import Address

SERVES_DHCP, ADVERTISES, FORWARDS = 1, 2, 4
TUNNELLED = 255  # in place of an IP protocol; the port is then the kind of tunnel


class DeviceNotice(NamedTuple):
    mac: int
    acts: int  # since its last notice
    claimed: Address  # by ARP
    source: Address  # of its last IP packet


class ConversationNotice(NamedTuple):
    """A conversation is all the flows of one client to one service of one server."""

    client: Address
    server: Address
    proto: int
    port: int
    client_port: int
    client_mac: int  # 0 where that side has not been heard, is behind a router, or is on a link with no MACs
    server_mac: int
    is_answered: bool
    is_guessed: bool  # it may be the client that serves
    minutes: int  # the last eight, as bits; the latest is the lowest
    active_minutes: int


class Interest(NamedTuple):
    """The answer to a notice."""

    seconds: int  # until the next one
    is_kept: bool = False  # no flood may push it out of the tables

# cython: annotation_typing=False, cdivision=False, wraparound=True
"""The hosts on one side of an incident: which of them are named, and the prefix that holds them."""

from ipaddress import IPv4Network, IPv6Network, ip_network

from roadwatch.decode.packet import Address, to_ip

MAX_NAMED = 32
MAX_IN_PASSING = 16  # of those, hosts with a row or two; the other places are kept for hosts with more
KEPT = 48
MANY = 4  # hosts, for a prefix to stand for them

# Prefix lengths for IPv4 and IPv6.
Lengths = tuple[int, int]
SUBNET: Lengths = 24, 64
SITE: Lengths = 16, 48
WIDEST: Lengths = 8, 32


def prefix_of(address: Address, lengths: Lengths) -> Address:
    high, low = address
    if high == 0 and low >> 32 == 0xFFFF:
        return 0, low >> 32 - lengths[0] << 32 - lengths[0]
    return high >> 64 - lengths[1] << 64 - lengths[1], 0


class Share:
    def __init__(self) -> None:
        self.rows, self.weight = 0, 0.0


class Hosts:
    """Each row is evidence on its host. A host that has been named stays named."""

    ENOUGH_ROWS = 3  # to be named for its own sake
    ENOUGH_SHARE = 0.0
    NEARLY_ALL = 0.9

    def __init__(self) -> None:
        self.shares: dict[Address, Share] = {}  # the heaviest, and all that are named
        self.named: dict[Address, None] = {}
        self.total = 0.0
        self.first: Address | None = None
        self.heaviest: Address | None = None
        self._most = Share()  # that of the heaviest
        self._differing = 0  # the bits in which hosts differ from the first, among those near enough to it
        self._near = self._far = 0  # how many were near enough, and how many were not

    def __contains__(self, host: object) -> bool:
        return host in self.shares

    def add(self, host: Address | None, weight: float = 1, total: float | None = None, rows: int = 1) -> None:
        """`total` is all that the row stands for, of which `weight` is known to be this host's."""
        self.total += weight if total is None else total
        if host is None:
            return
        share = self.shares.get(host) or self._admit(host)
        share.rows += rows
        share.weight += weight
        if self.heaviest is None or share.weight > self._most.weight:
            self.heaviest, self._most = host, share
        if share.rows >= self.ENOUGH_ROWS and share.weight >= self.ENOUGH_SHARE * self.total:
            self._name(host, MAX_NAMED)

    def merge(self, other: "Hosts") -> None:
        self.total += other.total
        for host, share in other.shares.items():
            self.add(host, share.weight, 0, share.rows)
            if host in other.named:
                self._name(host, MAX_NAMED)

    def announce(self) -> None:
        """Name for good those that an alert is about to give."""
        if single := self.single:
            self._name(single, MAX_NAMED)
        else:
            for host in self._in_passing():
                self._name(host, MAX_IN_PASSING)

    @property
    def single(self) -> Address | None:
        """The one host that all rows but a few strays have."""
        host = self._dominant(self.NEARLY_ALL)
        return host if len(self.named) <= (host in self.named) else None

    @property
    def listed(self) -> list[Address]:
        return sorted(self.named, key=lambda host: -self.shares[host].weight)

    @property
    def has_more(self) -> bool:
        return len(self.shares) > len(self.named)

    @property
    def is_spread(self) -> bool:
        return len(self.shares) >= MANY and self._dominant(1 / (MANY - 1)) is None

    @property
    def prefix(self) -> IPv4Network | IPv6Network | None:
        """The tightest that holds them, but for a few far strays, if they are many."""
        if self.first is None or self.single or self._near < max(MANY, self.NEARLY_ALL * (self._near + self._far)):
            return None
        first = to_ip(self.first)
        return ip_network((first, first.max_prefixlen - self._differing.bit_length()), strict=False)

    def is_near(self, host: Address) -> bool:
        """Whether it is one of them, or within their prefix or the first one's subnet."""
        if self.first is None or host in self.shares:
            return self.first is not None
        is_within = _difference(host, self.first).bit_length() <= self._differing.bit_length()
        return is_within or prefix_of(host, SUBNET) == prefix_of(self.first, SUBNET)

    def _dominant(self, share: float) -> Address | None:
        return self.heaviest if self._most.weight >= share * self.total else None

    def _in_passing(self) -> list[Address]:
        return list(self.shares)

    def _name(self, host: Address, most: int) -> None:
        if len(self.named) < most:
            self.named[host] = None

    def _admit(self, host: Address) -> Share:
        self.first = self.first or host
        if prefix_of(host, WIDEST) == prefix_of(self.first, WIDEST):
            self._differing |= _difference(host, self.first)
            self._near += 1
        else:
            self._far += 1
        if len(self.shares) == KEPT:
            self._evict()
        share = self.shares[host] = Share()
        return share

    def _evict(self) -> None:
        """The lighter of the two oldest goes. A search for the lightest would cost more than all the rest."""
        oldest = None
        for host, share in self.shares.items():
            if share is self._most or host in self.named:
                continue
            if oldest:
                del self.shares[host if self.shares[oldest].weight > share.weight else oldest]
                return
            oldest = host


class Senders(Hosts):
    """Those of a flood, weighed by packets. Its rows are also of forged addresses, and of bystanders."""

    ENOUGH_ROWS = 2
    ENOUGH_SHARE = 1 / (2 * MAX_NAMED)

    @property
    def single(self) -> Address | None:
        return self._dominant(0.75)

    def _in_passing(self) -> list[Address]:
        return []


class Peers(Hosts):
    """Those of a host that departs from its baseline. That disturbs its windows, so its ordinary flows depart too."""

    ENOUGH_SHARE = 1 - Hosts.NEARLY_ALL

    @property
    def single(self) -> Address | None:
        return self._dominant(self.NEARLY_ALL)


def _difference(one: Address, other: Address) -> int:
    return (one[0] ^ other[0]) << 64 | one[1] ^ other[1]

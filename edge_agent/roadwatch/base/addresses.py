"""Whether an address means the same host at every site."""

from ipaddress import IPv4Address, IPv6Address, ip_network

IpAddress = IPv4Address | IPv6Address
SUBNET = {4: 24, 6: 64}  # prefix lengths, by version
# An operator may route these between its sites. Python's own `is_private` also has the documentation's addresses.
PRIVATE = [ip_network(text) for text in ("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "fc00::/7")]
LOCAL = [
    ip_network(text) for text in ("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "192.168.0.0/16", "::/127", "fe80::/10")
]


def is_public(address: IpAddress) -> bool:
    return not any(address in network for network in (*PRIVATE, *LOCAL))


def subnet_of(address: IpAddress) -> str:
    length = SUBNET[address.version]
    spare = address.max_prefixlen - length
    return f"{type(address)(int(address) >> spare << spare)}/{length}"


def may_be_from_outside(source: IpAddress, target: IpAddress | None) -> bool:
    """A source must be of another subnet than its target; and if it is private, of the same private network."""
    if target is None:
        return is_public(source)
    is_routed = is_public(source) or any(source in network and target in network for network in PRIVATE)
    return is_routed and subnet_of(source) != subnet_of(target)

"""The unit's network interfaces: which there are, of what kind, and when that changes."""

import errno
import fcntl
import os
import re
import socket
import struct
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

SYSFS = Path("/sys/class/net")
MAX_INTERFACES = 64
ETHERNET, RAW_IP, WIFI, RADIOTAP = LINKS = (1, 101, 105, 127)  # LINKTYPE_ numbers

_SIOCGIFFLAGS, _SIOCGIFHWADDR = 0x8913, 0x8927
_IFF_RUNNING = 0x40
_RTMGRP_LINK, _RTM_DELLINK = 1, 17
_ARPHRD_ETHER, _ARPHRD_LOOPBACK = 1, 772
_ARPHRD_UPLINKS = 512, 519, 0xFFFE  # PPP; rmnet; qmimux, tun and WireGuard, by whatever name
_LINK_OF_HARDWARE = {
    **dict.fromkeys((_ARPHRD_ETHER, _ARPHRD_LOOPBACK), ETHERNET),
    **dict.fromkeys((*_ARPHRD_UPLINKS, 768, 769, 776, 778, 823), RAW_IP),  # and IP-in-IP and GRE
    801: WIFI,
    803: RADIOTAP,
}
_UPLINK_NAME = re.compile(r"qmimux|rmnet|(ppp|tun|wg)\d")  # some vendors' drivers make these look like Ethernet
_CONTAINER_PORT_NAME = re.compile(r"(veth|cali|lxc)[0-9a-f]{6,}")


class Interface(NamedTuple):
    name: str
    number: int  # the kernel's index
    link: int | None  # None for one that carries no IP, such as CAN
    running: bool = True  # it is up, and has a carrier
    loopback: bool = False
    bridge_mac: int = 0
    virtual_uplink: bool = False  # a dialled link, a channel of a modem, or a VPN


def is_pattern(name: str) -> bool:
    return any(char in name for char in "*?[")


def matches(name: str, patterns: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def find_interfaces(names: Sequence[str], sysfs: Path = SYSFS) -> list[Interface]:
    """Those that exist of `names`, which may be patterns as in a shell. With no names, the defaults."""
    existing = [name for _, name in socket.if_nameindex()]
    # A plain name is left for the kernel to look up, since it may be an interface's alternative one.
    named = [one for name in names for one in (existing if is_pattern(name) else [name]) if matches(one, [name])]
    present = []
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        for name in named if names else existing:
            with suppress(OSError):  # absent, or gone just now
                present.append(_inspect(probe, name, sysfs))
    if names:
        return list({interface.number: interface for interface in present}.values())[:MAX_INTERFACES]
    readable = [interface for interface in present if interface.link and not interface.loopback]
    return _defaults(readable, sysfs)[:MAX_INTERFACES]


def _defaults(readable: list[Interface], sysfs: Path) -> list[Interface]:
    """Every physical interface or, as in a container, what stands in for one; then the virtual uplinks."""
    uplinks = [one for one in readable if one.virtual_uplink]
    others = [one for one in readable if not one.virtual_uplink]
    physical = [one for one in others if _is_physical(sysfs / one.name)]
    stand_ins = [one for one in others if one.link == ETHERNET and _can_stand_in(sysfs / one.name)]
    # A modem repeats its channels' packets, several to a frame and under a header of its own.
    modems = {lower.name.removeprefix("lower_") for one in uplinks for lower in (sysfs / one.name).glob("lower_*")}
    return [one for one in (*(physical or stand_ins), *uplinks) if one.name not in modems]


class LinkMonitor:
    """Readable when any interface has appeared, gone or changed state."""

    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK, socket.NETLINK_ROUTE)
        self._socket.bind((0, _RTMGRP_LINK))

    def fileno(self) -> int:
        return self._socket.fileno()

    def drain(self) -> bool:
        """Read all the kernel's messages, and say whether an interface may have been deleted."""
        deleted = False
        while True:
            try:
                deleted |= struct.unpack("IH", self._socket.recv(6))[1] == _RTM_DELLINK
            except BlockingIOError:
                return deleted
            except OSError as error:
                if error.errno != errno.ENOBUFS:
                    raise
                deleted = True  # some was lost

    def close(self) -> None:
        self._socket.close()


def _inspect(probe: socket.socket, name: str, sysfs: Path) -> Interface:
    def ask(question: int) -> int:
        return int(struct.unpack_from("H", fcntl.ioctl(probe, question, struct.pack("40s", os.fsencode(name))), 16)[0])

    hardware, bridge_mac = ask(_SIOCGIFHWADDR), 0
    with suppress(OSError, ValueError):
        bridge_mac = int((sysfs / name / "master/address").read_text().replace(":", "")[:12], 16)
    return Interface(
        name,
        socket.if_nametoindex(name),
        _LINK_OF_HARDWARE.get(hardware),
        running=bool(ask(_SIOCGIFFLAGS) & _IFF_RUNNING),
        loopback=hardware == _ARPHRD_LOOPBACK,
        bridge_mac=bridge_mac,
        virtual_uplink=_is_virtual_uplink(sysfs / name, hardware),
    )


def _is_physical(folder: Path) -> bool:
    # The conduit to a built-in switch repeats its ports' frames, under a tag of the vendor's.
    return (folder / "device").exists() and not (folder / "dsa").exists()


def _is_virtual_uplink(folder: Path, hardware: int) -> bool:
    return not (folder / "device").exists() and (hardware in _ARPHRD_UPLINKS or bool(_UPLINK_NAME.match(folder.name)))


def _can_stand_in(folder: Path) -> bool:
    is_stacked = (folder / "bridge").exists() or any(folder.glob("lower_*"))
    is_bridged_veth = folder.name.startswith("veth") and (folder / "master").exists()
    return not (is_stacked or is_bridged_veth or _CONTAINER_PORT_NAME.fullmatch(folder.name))

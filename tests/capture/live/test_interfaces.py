"""Which interfaces are watched by default, on made-up machines."""

import struct
from functools import partial
from unittest.mock import Mock

import pytest

from roadwatch.capture.live.interfaces import find_interfaces
from roadwatch.config.settings import Capture
from roadwatch.service.health import assess_health
from roadwatch.service.interface_watcher import InterfaceWatcher

ETHER, CAN, PPP, RAW_IP, IP_IN_IP, LOOPBACK, NONE = 1, 280, 512, 519, 768, 772, 0xFFFE
# The kernel's type of hardware, and what sysfs shows.
INTERFACES = {
    "lo": (LOOPBACK, ""),
    "eth0": (ETHER, "device dsa"),
    "lan1": (ETHER, "device lower_eth0"),
    "wlan0": (ETHER, "device"),
    "can0": (CAN, "device"),
    "br0": (ETHER, "bridge"),
    "veth0": (ETHER, ""),
    "veth0.5": (ETHER, "lower_veth0"),
    "docker0": (ETHER, "bridge"),
    "veth1": (ETHER, "master"),
    "veth3f2a9c1": (ETHER, ""),
    "cali0a1b2c3d4e5": (ETHER, ""),
    "tunl0": (IP_IN_IP, ""),
    "ppp0": (PPP, ""),
    "tun0": (NONE, ""),
    "depot": (NONE, ""),  # WireGuard
    "wwan0": (NONE, "device"),
    "qmimux0": (NONE, "lower_wwan0"),
    "rmnet_ipa0": (RAW_IP, ""),
    "rmnet_data0": (RAW_IP, "lower_rmnet_ipa0"),
    "rmnet_usb0.1": (ETHER, ""),
}


@pytest.fixture
def present(tmp_path, monkeypatch):
    """The names of the machine's interfaces, for the test to fill."""
    names = []
    for name, (_, entries) in INTERFACES.items():
        for entry in entries.split():
            (tmp_path / name / entry).mkdir(parents=True)

    def ioctl(_socket, question, request):
        name = request.rstrip(b"\0").decode()
        if name not in names:
            raise OSError
        return struct.pack("16xH", INTERFACES[name][0] if question == 0x8927 else 0x41)  # else the flags: running

    monkeypatch.setattr("fcntl.ioctl", ioctl)
    monkeypatch.setattr("socket.if_nameindex", lambda: enumerate(names))
    monkeypatch.setattr("socket.if_nametoindex", list(INTERFACES).index)
    return names


@pytest.mark.parametrize(
    ("machine", "watched"),
    [
        ("lo eth0 lan1 wlan0 can0 br0 veth0 veth0.5", "lan1 wlan0"),
        ("lo can0 br0 veth0 veth0.5", "veth0"),
        ("wlan0 ppp0 tun0 depot tunl0 docker0 veth1 veth0", "wlan0 ppp0 tun0 depot"),
        ("veth0 tun0", "veth0 tun0"),
        ("lo ppp0 docker0 veth1 veth3f2a9c1 cali0a1b2c3d4e5", "ppp0"),
        ("wwan0", "wwan0"),
        ("wwan0 qmimux0 veth0", "qmimux0"),
        ("wlan0 rmnet_ipa0 rmnet_data0 rmnet_usb0.1", "wlan0 rmnet_data0 rmnet_usb0.1"),
    ],
)
def test_what_is_watched_by_default(present, tmp_path, machine, watched):
    present += machine.split()
    assert [one.name for one in find_interfaces([], tmp_path)] == watched.split()


def test_neither_a_vpn_that_ends_nor_a_modem_that_gains_a_channel_is_missed(present, tmp_path, monkeypatch):
    monkeypatch.setattr("roadwatch.service.interface_watcher.Ring", Mock)
    monkeypatch.setattr("roadwatch.service.interface_watcher.find_interfaces", partial(find_interfaces, sysfs=tmp_path))
    present += ["wlan0", "lan1", "wwan0", "tun0"]
    watcher = InterfaceWatcher()
    watcher.configure(Capture(), {})
    present[:] = ["wlan0", "wwan0", "qmimux0"]
    watcher.follow_changes()
    watcher.close()
    assert watcher.expected == ("wlan0", "lan1")


@pytest.mark.parametrize(
    ("named", "optional", "before", "after", "watched", "problems"),
    [
        ("lan1", "wwan* ppp0", "lan1 wwan0 wlan0", "lan1 ppp0 wlan0", "lan1 ppp0", ""),
        ("", "wwan*", "wwan0", "", "", ""),
        ("lan1", "wwan*", "lan1 wwan0", "wwan0", "wwan0", "lan1"),
        ("", "", "wwan0 lan1", "lan1", "lan1", "wwan0"),
        ("w*", "wwan*", "wlan0 wwan0", "wlan0", "wlan0", ""),
        ("w*", "", "wlan0 wwan0 lan1", "wlan0 lan1", "wlan0", "wwan0"),
        ("lan1 ppp[0-9]", "", "lan1", "lan1", "lan1", "ppp[0-9]"),
        ("lan1 ppp[0-9]", "", "lan1", "lan1 ppp0", "lan1 ppp0", ""),
    ],
)
def test_patterns_and_optional_interfaces(
    present, tmp_path, monkeypatch, named, optional, before, after, watched, problems
):
    monkeypatch.setattr("roadwatch.service.interface_watcher.Ring", lambda: Mock(counts=lambda _: (0, 0, 0)))
    monkeypatch.setattr("roadwatch.service.interface_watcher.find_interfaces", partial(find_interfaces, sysfs=tmp_path))
    present += before.split()
    watcher = InterfaceWatcher()
    watcher.configure(Capture(tuple(named.split()), tuple(optional.split())), {})
    present[:] = after.split()
    watcher.follow_changes()
    watcher.close()
    stats = {"interfaces": watcher.reports(), "outputs": [], "decoder": {"pkts": 9}, "memory": {"cap_bytes": 1}}
    health = assess_health(stats | {"blindness": {"reasons": []}}, [], [], expected=watcher.expected)
    assert [one.name for one in watcher.ring.watch.call_args.args[0]] == watched.split()
    assert health["problems"] == [f"interface {name} is absent" for name in problems.split()]

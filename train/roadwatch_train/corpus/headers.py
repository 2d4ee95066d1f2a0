"""Where a frame's headers end. Neighbour discovery stays whole, and so do the headers inside GRE, VXLAN and GTP."""

ETHERNET, COOKED, COOKED_2, WIFI = 1, 113, 276, 105
LOOPBACKS, RAW_IP, WIFI_AFTER_RADIO = (0, 108), (12, 14, 101, 228, 229), (127, 192)
VLAN_TAGS, PPPOE, BRIDGED, IP_TYPES = (0x8100, 0x88A8, 0x9100), 0x8864, 0x6558, (0x0800, 0x86DD)
ICMP, TCP, UDP, FRAGMENT, GRE, ICMPV6, IP_IN_IP = 1, 6, 17, 44, 47, 58, (4, 41)
EXTENSIONS, ICMP_ERRORS, NEIGHBOUR_DISCOVERY = (0, 43, FRAGMENT, 60), (3, 4, 5, 11, 12), range(133, 138)
VXLAN_PORT, GTP_PORT = 4789, 2152
SNAP = b"\xaa\xaa\x03\x00\x00\x00"
OTHER_LINK, OTHER_TYPE = 96, 50  # bytes that are kept of what is not understood; ARP fits


def header_length(link: int, frame: bytes) -> int:
    if link == ETHERNET:
        return _ethernet(frame, 0)
    if link == COOKED:
        return _ethertype(frame, 16, _u16(frame, 14))
    if link == COOKED_2:
        return _ethertype(frame, 20, _u16(frame, 0))
    if link in (*LOOPBACKS, *RAW_IP):
        return _ip(frame, 4 if link in LOOPBACKS else 0)
    if link in (WIFI, *WIFI_AFTER_RADIO):
        return _wifi(frame, 0 if link == WIFI else int.from_bytes(frame[2:4], "little"))
    return OTHER_LINK


def _u16(frame: bytes, at: int) -> int:
    return int.from_bytes(frame[at : at + 2])


def _wifi(frame: bytes, at: int) -> int:
    snap = frame.find(SNAP, at + 24, at + 48)
    return _ethertype(frame, snap + 8, _u16(frame, snap + 6)) if snap > 0 else at + 36


def _ethernet(frame: bytes, at: int) -> int:
    return _ethertype(frame, at + 14, _u16(frame, at + 12))


def _ethertype(frame: bytes, at: int, kind: int) -> int:
    while kind in VLAN_TAGS:
        kind, at = _u16(frame, at + 2), at + 4
    if kind == PPPOE:
        return _ip(frame, at + 8)
    if kind == BRIDGED:
        return _ethernet(frame, at)
    return _ip(frame, at) if kind in IP_TYPES else at + OTHER_TYPE


def _ip(frame: bytes, at: int) -> int:
    if len(frame) < at + 20:
        return len(frame)
    if frame[at] >> 4 == 4:
        end, is_later_fragment = at + max(20, (frame[at] & 15) * 4), _u16(frame, at + 6) & 0x1FFF
        return end if is_later_fragment else _transport(frame, end, frame[at + 9])
    proto, at = frame[at + 6], at + 40
    while proto in EXTENSIONS and len(frame) >= at + 8:
        if proto == FRAGMENT and _u16(frame, at + 2) >> 3:
            return at + 8
        proto, at = frame[at], at + (8 if proto == FRAGMENT else frame[at + 1] * 8 + 8)
    return _transport(frame, at, proto)


def _transport(frame: bytes, at: int, proto: int) -> int:
    if len(frame) < at + 13:
        return min(len(frame), at + 8) if proto == UDP else len(frame)
    if proto == TCP:
        return at + max(20, (frame[at + 12] >> 4) * 4)
    if proto == UDP:
        port = _u16(frame, at + 2)
        return _ethernet(frame, at + 16) if port == VXLAN_PORT else at + (64 if port == GTP_PORT else 8)
    if proto == ICMP:
        return at + (36 if frame[at] in ICMP_ERRORS else 8)  # an error quotes the headers that caused it
    if proto == ICMPV6:
        return len(frame) if frame[at] in NEIGHBOUR_DISCOVERY else at + (56 if frame[at] < 128 else 8)
    if proto in IP_IN_IP:
        return _ip(frame, at)
    return at + (80 if proto == GRE else 16)

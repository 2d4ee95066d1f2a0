"""Link types, by their LINKTYPE_ numbers."""

# links.pxd names these for the decoder.
READABLE_LINKS = frozenset({0, 1, 9, 12, 14, 50, 51, 101, 105, 108, 113, 127, 192, 228, 229, 276})

_UNREADABLE_NAMES = {
    6: "Token Ring",
    8: "SLIP",
    10: "FDDI",
    104: "Cisco HDLC",
    107: "Frame Relay",
    117: "pflog",
    119: "802.11 with a Prism header",
    163: "802.11 with an AVS header",
    187: "Bluetooth HCI",
    189: "USB",
    195: "IEEE 802.15.4",
    197: "ERF",
    201: "Bluetooth HCI",
    220: "USB",
    227: "SocketCAN",
    230: "IEEE 802.15.4",
    239: "NFLOG",
    249: "USB",
    251: "Bluetooth LE",
    252: "Wireshark's exported PDUs",
    253: "netlink",
    256: "Bluetooth LE",
    258: "Apple PKTAP",
    **{147 + user: f"USER{user}, a private format" for user in range(16)},
}


def describe_unreadable(link: int) -> str:
    return f"{link} ({_UNREADABLE_NAMES[link]})" if link in _UNREADABLE_NAMES else str(link)

"""Evidence as a pcapng file: one little-endian section, with an interface for each link type and name."""

import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

SECTION_HEADER, INTERFACE_DESCRIPTION, ENHANCED_PACKET = 0x0A0D0D0A, 1, 6
BYTE_ORDER_MAGIC = 0x1A2B3C4D
COMMENT, INTERFACE_NAME = 1, 2  # options
ETHERNET = 1
ABOUT = "roadwatch evidence: a sample of one incident's packets, cut to headers. Checksums over payloads are blanked."


class Headers(NamedTuple):
    """One packet's."""

    time: int  # microseconds since the epoch
    link: int
    interface: str  # empty in a replay
    length: int  # on the wire
    data: bytes


def pcapng_bytes(packets: Iterable[Headers], limit: int | None = None) -> bytes:
    """Of as many as fit within a limit."""
    content = bytearray(
        _block(SECTION_HEADER, struct.pack("<IHHq", BYTE_ORDER_MAGIC, 1, 0, -1) + _option(COMMENT, ABOUT))
    )
    numbers: dict[tuple[int, str], int] = {}
    for time, link, name, length, data in packets:
        blocks = b"" if (link, name) in numbers else _interface(link, name)
        number = numbers.setdefault((link, name), len(numbers))
        blocks += _block(ENHANCED_PACKET, struct.pack("<5I", number, *divmod(time, 1 << 32), len(data), length) + data)
        if limit and len(content) + len(blocks) > limit:
            break
        content += blocks
    return bytes(content) + (b"" if numbers else _interface(ETHERNET, ""))  # libpcap refuses a file with none


def packets_in(content: bytes) -> Iterator[Headers]:
    """Those of a file that `pcapng_bytes` made, up to any damage."""
    interfaces: list[tuple[int, str]] = []
    at = 0
    try:
        while at < len(content):
            kind, size = struct.unpack_from("<II", content, at)
            (body,) = struct.unpack_from(f"{size - 12}s4x", content, at + 8)
            if kind == INTERFACE_DESCRIPTION:
                name = body[12:].rstrip(b"\0").decode(errors="replace")
                interfaces.append((struct.unpack_from("<H", body)[0], name))
            elif kind == ENHANCED_PACKET:
                number, high, low, captured, length = struct.unpack_from("<5I", body)
                link, name = interfaces[number]
                yield Headers(high << 32 | low, link, name, length, body[20 : 20 + captured])
            at += size
    except (struct.error, IndexError):
        return


def _interface(link: int, name: str) -> bytes:
    return _block(INTERFACE_DESCRIPTION, struct.pack("<HHI", link, 0, 0) + _option(INTERFACE_NAME, name))


def _option(code: int, text: str) -> bytes:
    """With the end of all options after it."""
    value = text.encode(errors="replace")
    return struct.pack("<HH", code, len(value)) + _padded(value) + bytes(4) if value else b""


def _block(kind: int, body: bytes) -> bytes:
    size = struct.pack("<I", len(body := _padded(body)) + 12)
    return struct.pack("<I", kind) + size + body + size


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)

"""How families of operating systems differ on the wire."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stack:
    ttl: int
    syn_windows: tuple[int, ...]
    syn_options: str
    ports: range
    port_step: int  # 0 for a random port each time
    syn_retries: tuple[float, ...]  # seconds between unanswered SYNs
    retries_when_refused: int
    ping_payload: int
    quoted_bytes: int  # of the offending transport header and payload, in an ICMP error


_DOUBLING = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0)
_DYNAMIC = range(49152, 65536)

LINUX = Stack(
    64, (64240, 65495, 29200, 62727, 65535), "mss sack ts nop ws", range(32768, 61000), 0, _DOUBLING, 0, 56, 528
)
OLD_LINUX = Stack(64, (5840, 14600, 29200), "mss sack ts nop ws", range(32768, 61000), 1, _DOUBLING[1:], 0, 56, 528)
SMALL_LINUX = Stack(64, (5840, 14600, 64240), "mss nop nop sack nop ws", range(32768, 61000), 2, _DOUBLING, 0, 56, 528)
WINDOWS = Stack(128, (8192, 64240, 65535), "mss nop ws nop nop sack", _DYNAMIC, 1, (1.0, 2.0, 4.0, 8.0), 2, 32, 528)
OLD_WINDOWS = Stack(128, (16384, 64512, 65535), "mss nop nop sack", range(1025, 5000), 1, (3.0, 6.0), 2, 32, 8)
APPLE = Stack(64, (65535,), "mss nop ws nop nop ts sack", _DYNAMIC, 1, (1.0, 1.0, 1.0, 1.0, 2.0, 4.0), 0, 56, 8)
BSD = Stack(64, (65535, 16384, 32768), "mss nop ws sack ts", range(10000, 65536), 0, (3.0, 3.2, 3.2), 0, 56, 8)
MICROCONTROLLER = Stack(255, (1024, 2144, 2920, 4380, 5744, 5840), "mss", _DYNAMIC, 1, (3.0, 3.0, 3.0), 0, 32, 8)
CONTROLLER = Stack(60, (512, 2048, 4096, 4128, 8192), "mss", range(1024, 65536), 1, (2.0, 4.0, 8.0), 0, 64, 8)

COMPUTERS = (LINUX, LINUX, LINUX, OLD_LINUX, WINDOWS, WINDOWS, OLD_WINDOWS, APPLE, BSD)
DEVICES = (LINUX, OLD_LINUX, SMALL_LINUX, SMALL_LINUX, MICROCONTROLLER, MICROCONTROLLER, CONTROLLER)
ANY = COMPUTERS + DEVICES

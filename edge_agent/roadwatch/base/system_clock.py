"""What the kernel knows of this boot, and of whether its clock is right."""

import ctypes
from functools import cache
from pathlib import Path

EARLIEST = 1_735_689_600  # 2025-01-01 in epoch seconds. A clock that says less is wrong, whoever set it.
_MAXERROR = 3  # its place in struct timex, in longs
_UNSYNCHRONIZED = 16_000_000  # microseconds; `timedatectl` draws the same line
_LIBC = ctypes.CDLL(None)


@cache
def boot_id() -> str:
    """As `journalctl --list-boots` shows it."""
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip().replace("-", "")


def is_synchronized() -> bool:
    """Whether NTP, PTP or a satellite receiver has told the kernel so in the last nine hours."""
    timex = (ctypes.c_long * 64)()  # with no mode set, the call only reads
    return bool(_LIBC.adjtimex(timex) >= 0 and timex[_MAXERROR] < _UNSYNCHRONIZED)

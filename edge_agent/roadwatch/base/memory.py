"""The agent's own memory."""

import ctypes
import mmap
import re
import sys
from pathlib import Path

_M_MXFAST, _M_MMAP_THRESHOLD, _M_ARENA_MAX = 1, -3, -8  # of malloc.h
_NO_LIMIT = 1 << 60  # version 1 of cgroups writes "none" as a huge number
_SMAPS = Path("/proc/self/smaps")
# A mapped file in proc_pid_smaps(5). psutil's reader would take 1 MiB and several times as long.
_AREA = re.compile(
    rb"^(\w+)-(\w+) (\S{4}) \S+ \S+ \d+ +(/.*)\n(?:.*\n)*?Rss: +(\d+)(?:.*\n)*?Anonymous: +(\d+)(?:.*\n)*?Swap: +(\d+)",
    re.MULTILINE,
)


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def keep_heap_compact() -> None:
    """glibc would give each thread a heap, and move large blocks into them, so that every update left more behind."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_ARENA_MAX, 1)
    libc.mallopt(_M_MMAP_THRESHOLD, 256 * 1024)


def return_freed_memory() -> None:
    # Parsing a model takes several times what it keeps, and glibc holds on to the rest.
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        # Fast bins keep the offcuts of onnxruntime's aligned blocks apart, so its calls would creep over freed pages.
        libc.mallopt(_M_MXFAST, 0)
        libc.malloc_trim(0)


def tidy_after_loading() -> None:
    """Free what importing modules or loading a bundle left behind."""
    _unmap_code_pages()
    return_freed_memory()


def _unmap_code_pages() -> None:
    """Starting and loading run far more of the libraries' code than detecting does.

    Pages in use come back by themselves. The others stay in the kernel's cache until it needs the room.
    """
    if not _SMAPS.exists():  # as outside Linux, in a chroot, or on a kernel built without it
        return
    areas = _AREA.findall(_SMAPS.read_bytes())
    # Under QEMU, smaps may be the emulator's own, with other addresses than this program sees.
    own = {line.split()[0] for line in Path("/proc/self/maps").read_bytes().splitlines()}
    areas = [area for area in areas if b"-".join(area[:2]) in own]
    libraries = {path for _, _, access, path, *_ in areas if b"x" in access}
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    for start, end, access, path, resident, anonymous, swapped in areas:
        is_as_on_disk = b"w" not in access and anonymous == swapped == b"0"  # or relocations would be lost
        # An area with no pages may be the room that another thread has just taken for a library and its data.
        if path in libraries and is_as_on_disk and resident != b"0":
            madvise(int(start, 16), int(end, 16) - int(start, 16), mmap.MADV_DONTNEED)


def enforced_cap(cgroups: Path = Path("/sys/fs/cgroup"), own: Path = Path("/proc/self/cgroup")) -> int | None:
    """Bytes that the kernel holds this process's own cgroup to. systemd is silent where it cannot set the cap."""
    for line in _text(own).splitlines():
        _, controllers, group = line.split(":", 2)
        if "memory" in controllers.split(","):
            limit = _text(cgroups / f"memory{group}/memory.limit_in_bytes")
        else:
            limit = "" if controllers else _text(cgroups / f".{group}/memory.max")
        if limit.isdigit() and int(limit) < _NO_LIMIT:
            return int(limit)
    return None


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""

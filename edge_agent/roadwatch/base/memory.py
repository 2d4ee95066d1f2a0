"""The agent's own memory."""

import ctypes
import gc
import mmap
import sys
from pathlib import Path

_M_MXFAST, _M_MMAP_THRESHOLD, _M_ARENA_MAX = 1, -3, -8  # of malloc.h
_NO_LIMIT = 1 << 60  # version 1 of cgroups writes "none" as a huge number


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
    """Free what loading a bundle left behind."""
    gc.collect()
    return_freed_memory()
    if sys.platform == "linux":
        _unmap_code_pages("onnxruntime")


def _unmap_code_pages(library: str) -> None:
    """Loading a model takes far more of onnxruntime's code than running it. Pages in use come back by themselves."""
    import psutil

    for area in psutil.Process().memory_maps(grouped=False):
        is_as_on_disk = "w" not in area.perms and not area.anonymous and not area.swap  # or relocations would be lost
        if library in Path(area.path).name and is_as_on_disk:
            start, end = (int(address, 16) for address in area.addr.split("-"))
            ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)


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

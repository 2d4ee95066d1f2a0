"""What systemd lets the service take."""

from pathlib import Path

from roadwatch.budgets import BUDGETS

# Beside the budget there is room for every output, the largest tables, and a second bundle or the filter's compiler.
MEMORY_MAX_MIB = round(2.5 * BUDGETS.memory_mib)
CPU_QUOTA_PERCENT = 50  # of one core
START_SECONDS = round(24 * BUDGETS.ready_seconds)  # at boot, on a cold SD card, behind the unit's real work
WATCHDOG_SECONDS = round(6 * BUDGETS.ready_seconds)

_NO_LIMIT = 1 << 60  # version 1 of cgroups writes "none" as a huge number


def enforced_memory_cap(cgroups: Path = Path("/sys/fs/cgroup"), own: Path = Path("/proc/self/cgroup")) -> int | None:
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

"""How each program is run, and what a run costs."""

import importlib.util
import os
import resource
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.peers.captures import emptied, padded
from roadwatch.errors import CheckError, InputError

SEARCH_PATH = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin"])
NFSTREAM = """
import sys, nfstream
print(sum(1 for _ in nfstream.NFStreamer(sys.argv[1], statistical_analysis=True, n_dissections=0, n_meters=1)))
"""
SURICATA_RULE = (
    'alert tcp any any -> any any (msg:"SYN flood"; flags:S; '
    "threshold:type both, track by_dst, count 1000, seconds 1; sid:1;)\n"
)


@dataclass(frozen=True)
class Run:
    cpu_seconds: float  # user and system, of the whole process tree
    peak_mib: float  # of its largest process
    output: str
    start_up_seconds: float = 0  # where it was measured

    @property
    def net_seconds(self) -> float:
        return self.cpu_seconds - self.start_up_seconds


@dataclass(frozen=True)
class Program:
    command: Callable[[Path, Path], list[str]]  # from a capture and a scratch folder
    is_installed: Callable[[], object]
    how_to_install: str
    prepare: Callable[[Path], AbstractContextManager[Path]] = nullcontext

    def run(self, capture: Path, repeats: int) -> Run:
        with self.prepare(capture.resolve()) as prepared:
            return _median([self._run_on(prepared) for _ in range(repeats)])

    def _run_on(self, capture: Path) -> Run:
        with TemporaryDirectory(dir=capture.parent) as scratch:
            return run_once(self.command(capture, Path(scratch)), Path(scratch))


def run_once(command: list[str], scratch: Path) -> Run:
    # Linux starts a child's peak at its parent's, so a tiny parent has to stand in between.
    if not (gnu_time := shutil.which("time")):
        raise InputError("GNU time is not installed: apt install time")
    peak_file, before = scratch / "peak", _children_cpu_seconds()
    done = subprocess.run(
        [gnu_time, "--format=%M", f"--output={peak_file}", *command],
        env=os.environ | {"PATH": SEARCH_PATH},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise CheckError(f"`{shlex.join(command)}` exited {done.returncode}: {done.stderr[-500:]}")
    return Run(_children_cpu_seconds() - before, int(peak_file.read_text()) / 1024, done.stdout)


def measure(programs: Mapping[str, Program], capture: Path, repeats: int) -> dict[str, Run]:
    """With each program's start-up. They take turns, since a machine's speed drifts."""
    with emptied(capture) as empty:
        rounds = [
            {(name, path): program.run(path, 1) for name, program in programs.items() for path in (empty, capture)}
            for _ in range(repeats)
        ]
    runs = {key: _median([found[key] for found in rounds]) for key in rounds[0]}
    return {name: replace(runs[name, capture], start_up_seconds=runs[name, empty].cpu_seconds) for name in programs}


def _median(runs: list[Run]) -> Run:
    """By CPU time, with the highest peak of any."""
    median = sorted(runs, key=lambda run: run.cpu_seconds)[len(runs) // 2]
    return replace(median, peak_mib=max(run.peak_mib for run in runs))


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _suricata(capture: Path, scratch: Path) -> list[str]:
    rules = scratch / "one.rules"
    rules.write_text(SURICATA_RULE)
    options = ["-k", "none", "--runmode", "single", "--set", "unix-command.enabled=no"]
    return ["suricata", "-r", str(capture), "-l", str(scratch), "-S", str(rules), *options]


ROADWATCH = Program(
    lambda capture, _: [str(Path(sys.executable).with_name("roadwatch")), "replay", str(capture), "--format", "eve"],
    lambda: True,
    "make setup",
)
PEERS = {
    # With no -n, softflowd exports to nobody.
    "softflowd": Program(
        lambda capture, scratch: ["softflowd", "-d", "-r", str(capture), "-v10", "-cnone", f"-p{scratch}/pid"],
        lambda: shutil.which("softflowd", path=SEARCH_PATH),
        "apt install softflowd",
    ),
    "suricata": Program(
        _suricata,
        lambda: shutil.which("suricata", path=SEARCH_PATH),
        "apt install suricata, from backports on Debian 12",
        prepare=padded,
    ),
    "nfstream": Program(
        lambda capture, _: [sys.executable, "-c", NFSTREAM, str(capture)],
        lambda: importlib.util.find_spec("nfstream"),
        "pip install '.[peers]'",
    ),
}

"""The files that the interfaces are timed on. They are kept, since writing them takes a while."""

import csv
import gzip
import json
import random
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from benchmarks.peers.captures import find_or_generate, find_or_join
from roadwatch.base.atomic import replacing
from roadwatch.bench import workloads
from roadwatch.capture.files import read_frames
from roadwatch.errors import InputError
from support.hub import alert, heartbeat

NUMBER = re.compile(r"\d+(\.\d+)?(e[-+]\d+)?")
DAY = 86_400
SAVED_ROWS, UNITS, INCIDENTS = 20_000, 200, 20_000


class Input(NamedTuple):
    path: Path
    count: int
    unit: str


def write_inputs(folder: Path, data: Path) -> dict[str, Input]:
    """By name. The large capture is real.pcap where the real captures are present, and otherwise mixed.pcap."""
    large = find_or_join(folder, data / "ordinary") or find_or_generate(folder)["mixed"]
    kept = folder / "interfaces"
    kept.mkdir(exist_ok=True)
    writers: dict[str, Callable[[Path], object]] = {
        "small.pcap": lambda path: workloads.write(path, workloads.attacks(2)),
        "attacks.pcap": lambda path: workloads.write(path, workloads.attacks(100)),
        "month.pcap": lambda path: workloads.write(path, workloads.ordinary(flows=10_000, seconds=30 * DAY)),
        "flood.pcap": lambda path: workloads.write(path, workloads.flood(300_000, per_second=1000)),
        "large.pcap": partial(shutil.copyfile, large),
        "large.pcap.gz": partial(_gzipped, large),
        "large.pcapng": partial(_as_pcapng, large),
        **{f"{name}.csv": partial(_flows, kept / f"{name}.pcap") for name in ("small", "large", "flood")},
        "large.csv.gz": partial(_gzipped, kept / "large.csv"),
        "large.parquet": lambda path: pl.scan_csv(kept / "large.csv", infer_schema_length=None).sink_parquet(path),
        "quoted.csv": partial(_saved_again, kept / "large.csv", ",", "."),
        "semicolons.csv": partial(_saved_again, kept / "large.csv", ";", ","),
        "eve.json": _events,
    }
    for name, write in writers.items():
        if not (kept / name).exists():
            print(f"writing {kept / name}", file=sys.stderr)
            with replacing(kept / name) as draft:
                write(draft)
    return {name: _counted(kept / name) for name in writers}


def _counted(path: Path) -> Input:
    if ".pcap" in path.name:
        return Input(path, sum(len(frames.records) for frames in read_frames([path])), "packets")
    is_events = path.suffix == ".json"
    with (path if is_events else path.with_name(path.name.split(".")[0] + ".csv")).open("rb") as file:
        lines = sum(1 for _ in file)
    return Input(path, lines, "events") if is_events else Input(path, lines - 1, "rows")


def _gzipped(source: Path, path: Path) -> None:
    with source.open("rb") as plain, gzip.open(path, "wb", compresslevel=3) as packed:
        shutil.copyfileobj(plain, packed)


def _as_pcapng(source: Path, path: Path) -> None:
    if not shutil.which("editcap"):
        raise InputError("editcap is not installed: apt install wireshark-common")
    subprocess.run(["editcap", "-F", "pcapng", source, path], check=True)


def _flows(capture: Path, path: Path) -> None:
    with path.open("wb") as file:
        subprocess.run([sys.executable, "-m", "roadwatch", "flows", capture, "--out", "-"], stdout=file, check=True)


def _saved_again(source: Path, separator: str, mark: str, path: Path) -> None:
    """With its text in quotes, as R and spreadsheets write it."""

    def cell(text: str) -> str:
        return text.replace(".", mark) if NUMBER.fullmatch(text) else f'"{text}"'

    with source.open() as table, path.open("w", newline="\r\n") as file:
        file.writelines(separator.join(map(cell, row)) + "\n" for row in islice(csv.reader(table), SAVED_ROWS + 1))


def _events(path: Path) -> None:
    """A week of a simulated fleet. Each incident opens and closes, and its unit then sends a heartbeat."""
    rng, began = random.Random(1), time.time() - 7 * DAY
    with path.open("w") as file:
        for number in range(INCIDENTS):
            at, host = began + 7 * DAY * number / INCIDENTS, f"rsu-{rng.randrange(UNITS)}"
            made = {"incident": f"{number:016x}", "at": at, "src_ip": f"45.0.{rng.randrange(16)}.{rng.randrange(256)}"}
            events = alert(**made), alert(sequence=2, state="close", **made), heartbeat(at)
            file.writelines(json.dumps(event | {"host": host}) + "\n" for event in events)

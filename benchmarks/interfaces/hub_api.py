"""Times each GET of the hub's API, as its OpenAPI document lists them, and the scoring of rows."""

import csv
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import httpx

from benchmarks.interfaces.inputs import NUMBER
from support.hub_servers import HubServer

ROW = "{:<72}{:>8}{:>10}{:>10}{:>12}"
ROUNDS = 3


def print_times(data: Path, inputs: Path) -> None:
    """A hub that is not there yet is filled from eve.json."""
    if not data.exists():
        command = [sys.executable, "-m", "roadwatch", "hub", "import", inputs / "eve.json", "--data", data]
        subprocess.run(command, check=True, capture_output=True)
    print("\n" + ROW.format("The time for the hub to answer", "first ms", "then ms", "status", "KiB"))
    with HubServer(data) as server, server.client() as client:
        for name, request in [*_gets(client), *_scorings(client, inputs)]:
            (first, _), *later = (_timed(client, request) for _ in range(ROUNDS))
            least, answer = min(later, key=lambda one: one[0])
            figures = f"{first * 1e3:,.0f}", f"{least * 1e3:,.0f}", answer.status_code, f"{len(answer.content) >> 10:,}"
            print(ROW.format(name, *figures), flush=True)


def _timed(client: httpx.Client, request: httpx.Request) -> tuple[float, httpx.Response]:
    before = time.perf_counter()
    answer = client.send(request)
    return time.perf_counter() - before, answer


def _gets(client: httpx.Client) -> Iterator[tuple[str, httpx.Request]]:
    unit = client.get("/api/units").json()["items"][0]["name"]
    known = {"{name}": unit, "{month}": time.strftime("%Y-%m")}
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        if "get" in methods:
            filled = re.sub(r"\{\w+\}", lambda found: known.get(found[0], "1"), path)
            yield f"GET {path}", client.build_request("GET", filled)


def _scorings(client: httpx.Client, inputs: Path) -> Iterator[tuple[str, httpx.Request]]:
    for table, count, reasons in ("flood", 1, True), ("flood", 500, True), ("flood", 500, False), ("large", 500, True):
        body = {"rows": _rows(inputs / f"{table}.csv", count), "reasons": reasons}
        name = f"POST /api/score, {count:,} of {table}.csv" + ", with reasons" * reasons
        yield name, client.build_request("POST", "/api/score", json=body)


def _rows(table: Path, count: int) -> list[dict[str, Any]]:
    with table.open() as file:
        rows = islice(csv.DictReader(file), count)
        return [{name: float(cell) if NUMBER.fullmatch(cell) else cell for name, cell in row.items()} for row in rows]

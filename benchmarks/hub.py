"""The hub at scale: 10,000 simulated units and a million incidents, on SQLite and on PostgreSQL.

Run it with `PYTHONPATH=tests python benchmarks/hub.py --folder DIR`. The first run fills the databases, which takes
some minutes and 5 GB, and later runs use them again. It exits 1 if SQLite misses a target.
"""

import argparse
import json
import math
import random
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import cycle, pairwise
from pathlib import Path

import psutil
from sqlalchemy import func, select

from roadwatch.incidents.classes import KNOWN_CLASSES
from roadwatch_hub.folder import open_hub
from roadwatch_hub.hub import Message
from roadwatch_hub.ingest.intake import Intake
from roadwatch_hub.settings import Settings
from roadwatch_hub.store import tables
from roadwatch_hub.store.database import count_up, counter_values
from roadwatch_hub.values import DAY
from support.hub import alert, heartbeat
from support.hub_servers import HubServer, mosquitto, postgresql, publish
from support.lab import wait_for

UNITS, INCIDENTS, DAYS = 10_000, 1_000_000, 365
EVENTS_PER_SECOND, PAGE_SECONDS = 5000, 0.3
CLASSES = list(KNOWN_CLASSES)
# The worst case for an inbox is that nobody has worked through it.
STATUSES = ["new"] * 16 + ["acknowledged", "muted", "real", "false"]
PAGES = [
    "/",
    "/?q=rsu-012",
    "/?state=attention&group=district-07",
    "/unit?name=rsu-01234",
    "/groups",
    "/incidents",
    "/incidents?status=false",
    "/incidents?class=Port+Scan&severity=1",
    "/incidents?group=district-07",
    "/incidents?unit=rsu-01234",
    "/incidents?offset=5000",
    "/incidents?q=scan",
    "/incidents?q=rsu-012",
    "/incidents?q=rsu",
    "/incidents?q=45.7.3.9",
    "/incidents?q=45.7.0.0/16",
    "/incidents?q=192.168.1.20",
    "/incidents?q=nothing",
    "/incidents/500000",
    "/campaigns",
    "/campaigns/1",
    "/rollouts",
    "/mutes",
    "/report",
    "/audit",
    "/api/units",
    "/api/incidents",
    "/api/campaigns",
]


def unit_name(number):
    return f"rsu-{number:05}"


def unit_heartbeat(number, at):
    rng = random.Random(number)
    position = {"latitude": rng.uniform(50, 54), "longitude": rng.uniform(4, 12)}
    counters = {group: {f"counter_{n}": number * n for n in range(14)} for group in ("decoder", "flow", "rows", "v2x")}
    unit = {"heartbeat_seconds": 3600, "metered": False, "position": position}
    return heartbeat(at, ["interface eth1 is down"] if number % 100 == 0 else [], unit=unit, **counters)


def made_up_incident(rng, at):
    """Half come from 65,000 outside addresses, and half from private ones that every site uses, as victims do."""
    outside = f"45.{rng.randrange(16)}.{rng.randrange(16)}.{rng.randrange(1, 255)}"
    return unit_name(rng.randrange(UNITS)), {
        "incident": f"{rng.getrandbits(64):016x}",
        "at": at,
        "name": CLASSES[int(len(CLASSES) * rng.random() ** 3)],
        "severity": rng.randint(1, 3),
        "src_ip": outside if rng.random() < 0.5 else f"192.168.1.{rng.randrange(100, 200)}",
        "dest_ip": f"192.168.1.{rng.randrange(20, 24)}",
    }


def fill(hub):
    """Units come through the intake. Incidents, with one event each, are written straight to the tables."""
    rng, now = random.Random(1), time.time()
    began = now - DAYS * DAY
    beats = [(unit_name(n), json.dumps(unit_heartbeat(n, began)).encode()) for n in range(UNITS)]
    Intake(hub).take([Message(unit, "stats", payload, began) for unit, payload in beats])
    with hub.write() as db:
        group = "district-" + func.substr(tables.units.c.name, 8, 2, type_=tables.NAME)
        db.execute(tables.units.update().values(group=group, simulated=True, period_began=now))
        db.execute(tables.unit_periods.update().values(began=now))
        _write(db, tables.unit_periods, _history(rng, began, now))
    for start in range(1, INCIDENTS + 1, 50_000):
        rows, events = [], []
        for number in range(start, start + 50_000):
            unit, made = made_up_incident(rng, at := began + DAYS * DAY * number / (INCIDENTS + 1))
            event, status = json.dumps(alert(state="close", **made)), rng.choice(STATUSES)
            row = {"id": number, "unit": unit, "key": made["incident"], "sequence": 1, "class_name": made["name"]}
            row |= {"severity": made["severity"], "confidence": 0.99, "ongoing": False, "test": False, "clock": "set"}
            row |= {"first_seen": at, "last_seen": at + 1, "received": at + 1, "event_bytes": len(event)}
            row |= {"attacker": made["src_ip"], "victim": made["dest_ip"], "status": status}
            rows.append(row | {"acknowledged_at": None if status in ("new", "muted") else at + rng.uniform(1, DAY)})
            events.append({"incident": number, "sequence": 1, "event": event})
        with hub.write() as db:
            _write(db, tables.incidents, rows)
            _write(db, tables.events, events)
            count_up(db, "incidents", len(rows))
    if not hub.database.is_sqlite:  # as its autovacuum soon would
        with hub.database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as db:
            db.exec_driver_sql("VACUUM ANALYZE")


def _history(rng, began, now):
    """Each unit is silent for an hour, once a month."""
    rows = []
    for unit in map(unit_name, range(UNITS)):
        outages = sorted(rng.sample(range(int(began) + 7200, int(now) - 7200, 7200), 12))
        edges = [began, *(edge for start in outages for edge in (start, start + 3600)), now]
        for place, (start, end) in enumerate(pairwise(edges)):
            state = "silent" if place % 2 else "healthy"
            rows.append({"unit": unit, "began": start, "ended": end, "state": state, "problems": "[]"})
    return rows


def _write(db, table, rows):
    into, values = f"{table.name} ({', '.join(rows[0])})", [tuple(row.values()) for row in rows]
    if db.dialect.name == "sqlite":
        db.exec_driver_sql(f"INSERT INTO {into} VALUES ({', '.join('?' * len(rows[0]))})", values)
    else:
        with db.connection.cursor().copy(f"COPY {into} FROM STDIN") as copy:
            for row in values:
                copy.write_row(row)


def new_events(count):
    """A fifth are heartbeats. The rest open incidents, and close them a few thousand events later."""
    rng, now, sent = random.Random(), time.time(), []
    while len(sent) < count:
        made = [made_up_incident(rng, now - rng.uniform(0, 600)) for _ in range(2000)]
        sent += [(unit, alert(**one)) for unit, one in made]
        sent += [(unit_name(n % UNITS), unit_heartbeat(n % UNITS, now)) for n in range(len(sent), len(sent) + 1000)]
        sent += [(unit, alert(sequence=2, state="close", **one)) for unit, one in made]
    return sent


def measure_intake(hub, server, broker, count, is_busy):
    """The hub starts to a backlog at the broker. The time runs from its first stored batch to its last."""

    def taken():
        with hub.read() as db:
            return counter_values(db).get("messages taken", 0)

    server.wait_for_broker()
    server.stop()
    before, sent = taken(), new_events(count)
    publish(broker.port, sent)
    server.start()
    process = psutil.Process(server.process.pid)
    first = wait_for(lambda: taken() - before, 120)
    began, cpu = time.monotonic(), sum(process.cpu_times()[:2])
    with server.client() as client:
        pages, times = cycle(PAGES), []
        while is_busy and taken() - before < len(sent):
            times.append(seconds_for(client, next(pages)))
    wait_for(lambda: taken() - before >= len(sent), 600)
    rate = (len(sent) - first) / (time.monotonic() - began)
    each = (sum(process.cpu_times()[:2]) - cpu) / (len(sent) - first)
    print(f"  intake: {rate:,.0f} events/s, with {each * 1e6:.0f} µs of the hub's CPU each, over {len(sent):,} events")
    if times:
        print(f"  {len(times)} pages meanwhile: {spread_of(times)}")
    return rate


def seconds_for(client, page):
    began = time.monotonic()
    client.get(page).raise_for_status()
    return time.monotonic() - began


def p95(times):
    return sorted(times)[math.ceil(0.95 * len(times)) - 1]


def spread_of(times):
    return f"median {statistics.median(times) * 1e3:4.0f} ms, p95 {p95(times) * 1e3:4.0f} ms"


def measure_pages(server, rounds):
    slowest, process = 0, psutil.Process(server.process.pid)
    with server.client() as client:
        for page in PAGES:
            cpu = sum(process.cpu_times()[:2])
            times = [seconds_for(client, page) for _ in range(rounds)]
            slowest, each = max(slowest, p95(times)), (sum(process.cpu_times()[:2]) - cpu) / rounds
            print(f"  {page:40} {spread_of(times)}, the hub's CPU {each * 1e3:4.0f} ms", flush=True)
    return slowest


def bring_into_cache(folder):
    """As the database of a hub that has been running would be."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass


def measure(kind, args):
    with ExitStack() as stack:
        url = stack.enter_context(postgresql(args.folder / "postgresql-server")) if kind == "postgresql" else ""
        hub = open_hub(args.folder / kind, Settings(database=url))
        stack.callback(hub.database.engine.dispose)
        with hub.read() as db:
            stored = db.scalar(select(func.count()).select_from(tables.incidents))
        if not stored:
            fill(hub)
        elif stored < INCIDENTS:
            sys.exit(f"{args.folder} was not filled to the end; delete it")
        print(f"{kind}: {UNITS:,} simulated units, {stored or INCIDENTS:,} incidents", flush=True)
        bring_into_cache(args.folder / ("postgresql-server/base" if url else kind))
        broker = stack.enter_context(mosquitto(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
        server = stack.enter_context(HubServer(hub.data, "--broker", f"mqtt://127.0.0.1:{broker.port}", database=url))
        is_fast = not args.events or measure_intake(hub, server, broker, args.events, args.busy) >= EVENTS_PER_SECOND
        is_quick = not args.rounds or measure_pages(server, args.rounds) <= PAGE_SECONDS
        memory = psutil.Process(server.process.pid).memory_info()
        print(f"  the hub's memory, without mapped files: {(memory.rss - memory.shared) >> 20} MiB")
        return is_fast and is_quick


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True, help="where the filled databases are kept")
    parser.add_argument("--database", choices=["sqlite", "postgresql"], help="just this one")
    parser.add_argument("--events", type=int, default=50_000, help="to take in; 0 leaves that out")
    parser.add_argument("--rounds", type=int, default=20, help="of each page; 0 leaves them out")
    parser.add_argument("--busy", action="store_true", help="also ask for pages, one after another, during the intake")
    args = parser.parse_args()
    args.folder = args.folder.resolve()
    args.folder.mkdir(parents=True, exist_ok=True)
    met = {kind: measure(kind, args) for kind in ([args.database] if args.database else ["sqlite", "postgresql"])}
    return 0 if met.get("sqlite", True) else 1


if __name__ == "__main__":
    sys.exit(main())

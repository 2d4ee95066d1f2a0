"""The bytes that the default service writes in a day on a quiet site. It needs root, for a network namespace.

A day's writes are made in a moment, by the service's own code, and counted as the kernel counts them: in whole pages,
each time that one is changed after it was flushed. A real agent gives the heartbeat, and shows what else it writes.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchmarks.site_learning.unit import Unit
from roadwatch.config.settings import Config
from roadwatch.control import NotRunningError, ask
from roadwatch.install.paths import Layout
from roadwatch.outputs.destinations.eve import EveFile
from roadwatch.outputs.disk_heartbeats import DiskHeartbeats
from roadwatch.service.site_keeper import LOOK_SECONDS, is_saved_at
from roadwatch_train.data.captures.traffic import read_packets

BUDGET = 5_000_000
ON_A_QUIET_LINK = "unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"
DAY, IDLE_SECONDS = 86_400, 130


def _written(process: psutil.Process) -> int:
    return process.io_counters().write_bytes


def _idle_agent(layout: Layout) -> tuple[dict, int]:
    """Its heartbeat, and what it wrote over two more of them."""
    command = [*ON_A_QUIET_LINK, sys.executable, "-m", "roadwatch", "run", "--interface", "lo", "--root", layout.root]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as agent:
        try:
            while not (layout.logs / "eve.json").exists() or not (layout.logs / "eve.json").stat().st_size:
                if agent.poll() is not None:
                    raise NotRunningError("the agent did not start; run this as root")
                time.sleep(1)
            os.sync()
            before = _written(agent)
            time.sleep(IDLE_SECONDS)
            heartbeat = ask(layout.socket, "status")
            return {name: value for name, value in heartbeat.items() if name != "recent"}, _written(agent) - before
        finally:
            agent.terminate()


def check(capture: Path, folder: Path) -> bool:
    heartbeat, idle = _idle_agent(Layout(folder))
    packets, config, me = read_packets(capture), Config(), psutil.Process()
    unit = Unit(folder / "site", int(packets["time"][0]), is_disturbed=False)
    unit.feed(packets)

    start, saves = _written(me), sum(map(is_saved_at, range(1, DAY // LOOK_SECONDS + 1)))
    for _ in range(saves):
        unit.save()
    state = _written(me) - start
    eve, on_disk, beats = EveFile(config.eve, folder), DiskHeartbeats(), 0
    for now in range(0, DAY, config.heartbeat_seconds):
        if on_disk.is_due(heartbeat["stats"], config, now):
            beats += 1
            eve.deliver([json.dumps(heartbeat)])
            with (folder / "eve.json").open() as file:
                os.fsync(file.fileno())
    total = _written(me) - start + idle * DAY // IDLE_SECONDS
    print(
        f"\nWritten in a day: {total / 1e6:.2f} MB, of which {state / 1e6:.2f} MB in {saves} saves of the site's state."
    )
    print(f"The rest is {beats} heartbeats. Between those, an agent wrote {idle} bytes in {IDLE_SECONDS} s.")
    if not state:
        print(f"{folder} is not on a disk, so nothing was counted; set TMPDIR")
    return state > 0 and total < BUDGET

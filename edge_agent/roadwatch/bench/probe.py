"""One measurement, in a process that holds the agent and nothing else, so that its start-up and memory are the agent's.

It takes a job as JSON, and prints an empty line once it is ready for packets, then what it found as JSON.
"""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from roadwatch.base.memory import tidy_after_loading
from roadwatch.bench.agent import load_agent
from roadwatch.capture.files import read_frames
from roadwatch.capture.frames import Frames
from roadwatch.capture.live.ring import BLOCK_TIMEOUT_MS
from roadwatch.detector import Detector
from roadwatch.errors import InputError
from roadwatch.events import Event
from roadwatch.meter.batch import Rows, Values
from roadwatch.meter.decode import Decoder
from roadwatch.meter.dialects import create_meter
from roadwatch.meter.settings import MeterLimits
from roadwatch.models.bundle import Bundle
from roadwatch.outputs.text.terminal import eve_line

BATCH_ROWS = 256
SAMPLE_ROWS = 8 * BATCH_ROWS
BATCH_CALLS = 200


def main(job: dict[str, Any]) -> None:
    chosen, config = load_agent(job["model"], job["config"])
    tidy_after_loading()
    new_detector = partial(Detector, chosen.bundle, host=config.host, limits=config.limits)
    detector = None if job["task"] == "inference" else new_detector()
    print(flush=True)
    deadline = time.perf_counter() + job["seconds"]
    with Path(job["alerts_file"]).open("w") as out:
        if detector is None:
            found = inference(chosen.bundle, sample_rows(chosen.bundle, config.limits, job["capture"]), deadline)
        else:
            found = (throughput if job["task"] == "throughput" else alerts)(detector, job["capture"], out, deadline)
    print(json.dumps(found | {"peak_bytes": peak_rss()}))


def throughput(detector: Detector, capture: str, out: TextIO, deadline: float) -> dict[str, Any]:
    """Reading, metering, scoring and alerting, as fast as they go."""
    started, packets, whole = time.process_time(), 0, True
    for frames in read_frames([capture]):
        packets += len(frames.records)
        for event in detector.feed(frames):
            _write(event, out)
        if time.perf_counter() > deadline:
            whole = False
            break
    for event in detector.finish():
        _write(event, out)
    return {"packets": packets, "cpu_seconds": time.process_time() - started, "whole": whole}


def alerts(detector: Detector, capture: str, out: TextIO, deadline: float) -> dict[str, Any]:
    """For each alert, the seconds from the arrival of the block in which it fell due until it was written."""
    latencies = []
    for block in ring_blocks(capture):
        arrived = time.perf_counter()
        for event in detector.feed(block):
            _write(event, out)
            latencies.append(time.perf_counter() - arrived)
        if arrived > deadline:
            break
    return {"seconds": latencies}


def every_model(bundle: Bundle, values: Values) -> None:
    """The worst case: in use, the prefilter keeps most rows from the others."""
    for model in (bundle.prefilter, bundle.classifier, bundle.anomaly):
        model(values)


def inference(bundle: Bundle, rows: Values, deadline: float) -> dict[str, Any]:
    call, halfway = partial(every_model, bundle), (time.perf_counter() + deadline) / 2
    batches = np.split(rows, len(rows) // BATCH_ROWS)
    return {
        "row_seconds": _time_each(call, np.split(rows, len(rows)), halfway),
        "batch_seconds": _time_each(call, [batches[n % len(batches)] for n in range(BATCH_CALLS)], deadline),
        "batch_rows": BATCH_ROWS,
    }


def sample_rows(bundle: Bundle, limits: MeterLimits, capture: str) -> Values:
    """The capture's first rows, repeated if it has too few."""
    sample: list[Values] = []

    def keep(rows: Rows) -> None:
        if sum(map(len, sample)) < SAMPLE_ROWS:
            sample.append(rows.values.copy())

    decoder, meter = Decoder(), create_meter(bundle.manifest.rules, limits, keep)
    for frames in read_frames([capture]):
        meter.feed(decoder.decode(frames))
    meter.finish()
    rows = np.concatenate(sample)
    return rows[np.arange(SAMPLE_ROWS) % len(rows)]


def ring_blocks(capture: str) -> Iterator[Frames]:
    """The frames in the portions that a live ring would hand over."""
    for data, records, *_ in read_frames([capture]):
        periods = records["time"] // (BLOCK_TIMEOUT_MS * 1000)
        for block in np.split(records, np.flatnonzero(np.diff(periods)) + 1):
            yield Frames(data, block)


def peak_rss() -> int:
    # psutil knows only the present size, and getrusage starts from the parent's peak. Linux keeps this process's own.
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    import psutil

    return int(psutil.Process().memory_info().rss)


def _time_each(call: Callable[[Values], None], inputs: list[Values], deadline: float) -> list[float]:
    seconds = []
    for values in inputs:
        started = time.perf_counter()
        call(values)
        seconds.append(time.perf_counter() - started)
        if started > deadline:
            break
    return seconds


def _write(event: Event, out: TextIO) -> None:
    print(eve_line(event), file=out, flush=True)


if __name__ == "__main__":
    logging.basicConfig(format="roadwatch: %(message)s")
    try:
        main(json.loads(sys.argv[1]))
    except InputError as error:
        logging.error("%s", error)
        sys.exit(2)

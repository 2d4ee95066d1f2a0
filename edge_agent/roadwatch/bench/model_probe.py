"""Measures a bundle's models for `export`, in a process of their own. It takes a folder, and prints JSON.

Memory is what the bundle adds to a process that has run a tree of one leaf: onnxruntime's own code is in the runtime's
allowance.
"""

import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from roadwatch.base.budgets import MIB
from roadwatch.base.memory import return_freed_memory
from roadwatch.bench.probe import every_model, peak_rss
from roadwatch.incidents.reasons.choice import reasons_for
from roadwatch.meter.batch import Values
from roadwatch.models.bundle import parse_bundle
from roadwatch.models.session import Model

EXPLAINED_ROWS = 5
FEWEST_PASSES, MOST_PASSES, ENOUGH_SECONDS = 2, 12, 0.5


def main(folder: Path) -> None:
    Model((folder / "empty.onnx").read_bytes()).run(np.zeros((1, 1), np.float32))
    inputs = np.load(folder / "rows.npy")
    return_freed_memory()
    floor = psutil.Process().memory_info().rss
    # A float model is measured however large it is.
    bundle = parse_bundle((folder / "bundle").read_bytes(), "the bundle", most_bytes=sys.maxsize, for_tables=True)
    load_peak = peak_rss()
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # Linux forgets the peak

    every_model(bundle, rows := bundle.as_metered(inputs))
    row_ms = _mean_ms(partial(every_model, bundle), np.split(rows, len(rows)))
    reasons_ms = _mean_ms(lambda row: reasons_for(bundle, row, bundle.manifest.classes[-1]), [*rows[:EXPLAINED_ROWS]])
    memory = {"load_mib": (load_peak - floor) / MIB, "kept_mib": (peak_rss() - floor) / MIB}
    print(json.dumps(memory | {"row_ms": row_ms, "reasons_ms": reasons_ms}))


def _mean_ms(call: Callable[[Values], object], inputs: list[Values]) -> float:
    """The mean over the inputs of each one's quickest call. Other load can only add to a call's time."""

    def seconds(values: Values) -> float:
        started = time.thread_time()
        call(values)
        return time.thread_time() - started

    passes: list[list[float]] = []
    enough = time.thread_time() + ENOUGH_SECONDS
    while len(passes) < FEWEST_PASSES or (len(passes) < MOST_PASSES and time.thread_time() < enough):
        passes.append([seconds(values) for values in inputs])
    return 1000 * float(np.min(passes, axis=0).mean())


if __name__ == "__main__":
    main(Path(sys.argv[1]))

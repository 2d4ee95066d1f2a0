"""What a bundle costs a unit."""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from roadwatch.base.children import module_command
from roadwatch.errors import CheckError
from roadwatch.meter.batch import Values
from roadwatch.models.export_record import FIGURES
from roadwatch_export.convert.graphs import anomaly_graph
from roadwatch_export.trees.ensemble import LEAF, NODE, Trees
from roadwatch_export.verify.limits import Costs

SAMPLE_ROWS = 256


def measure(content: bytes, rows: Values) -> Costs:
    """In a process that holds only what the agent does."""
    first = np.zeros(1, np.int64)
    one_leaf = Trees(np.array([(LEAF, 0, -1, -1, 0, 1)], NODE), first, first, np.zeros(1, np.float32))
    with TemporaryDirectory(prefix="roadwatch-export-") as folder:
        Path(folder, "bundle").write_bytes(content)
        Path(folder, "empty.onnx").write_bytes(anomaly_graph(one_leaf, 1))
        np.save(Path(folder, "rows.npy"), rows[np.random.default_rng(0).integers(len(rows), size=SAMPLE_ROWS)])
        command = [*module_command("roadwatch.bench.model_probe"), folder]
        probe = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if probe.returncode:
        last_words = probe.stderr.strip().rpartition("\n")[2] or f"exit status {probe.returncode}"
        raise CheckError(f"the exported bundle does not run, so it was not written: {last_words}")
    costs: Costs = json.loads(probe.stdout)
    return costs | {"file_kib": len(content) / 1024}


def excess(costs: Costs, limits: Costs) -> str | None:
    for name, limit in limits.items():
        if costs[name] > limit:
            title, form = FIGURES[name]
            return f"{title.lower()} is {form.format(costs[name])}, over the limit of {form.format(limit)} ({name})"
    return None

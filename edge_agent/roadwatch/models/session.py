"""One ONNX model, set up for a small machine."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from itertools import count
from weakref import WeakValueDictionary

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from roadwatch.meter.batch import Values
from roadwatch.meter.features import FEATURE_NAMES
from roadwatch.models import debian_runtime

INPUT = "rows"
FATAL_ONLY = 4

_sessions = count()
# An update often keeps a model as it is, and a rollback returns to one that an open incident still holds.
_in_use: WeakValueDictionary[bytes, onnxruntime.InferenceSession] = WeakValueDictionary()


class Model:
    def __init__(
        self,
        onnx: bytes,
        features: Sequence[str] = FEATURE_NAMES,
        metered: Sequence[str] = FEATURE_NAMES,
        batch_rows: int | None = None,
    ) -> None:
        """`features` are the model's inputs, out of the meter's `metered`. It sees `batch_rows` at once at most."""
        self._session = _in_use[onnx] = _in_use.get(onnx) or _session(onnx)
        self._columns = None if tuple(features) == tuple(metered) else columns_of(features, metered)
        self._batch_rows = batch_rows

    def __call__(self, values: Values) -> NDArray[np.float32]:
        """Scores for rows as the meter makes them."""
        return self.run(values if self._columns is None else values.take(self._columns, axis=1))

    def run(self, inputs: Values) -> NDArray[np.float32]:
        """Scores for rows that hold just the bundle's features."""
        if (most := self._batch_rows) and len(inputs) > most:
            return np.concatenate([self.run(inputs[at : at + most]) for at in range(0, len(inputs), most)])
        scores: NDArray[np.float32] = self._session.run(None, {INPUT: inputs})[0]
        return scores


def _session(onnx: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Pool threads spin between calls, and pin themselves to cores, which the service's sandbox forbids.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = FATAL_ONLY
    options.add_session_config_entry("session.load_model_format", "ONNX")  # the one that graph_check reads
    if b"TreeEnsemble" in onnx:  # there is nothing in trees to optimize, and trying takes half a MiB
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    start = partial(onnxruntime.InferenceSession, sess_options=options, providers=["CPUExecutionProvider"])
    if not onnxruntime.__version__.startswith(debian_runtime.VERSION):
        return start(onnx)
    onnx = debian_runtime.with_distinct_children(onnx)
    # Only the first is noisy, and during a later one the service's other threads may have something to log.
    with nullcontext() if next(_sessions) else debian_runtime.without_schema_errors():
        return start(onnx)


def columns_of(features: Sequence[str], metered: Sequence[str] = FEATURE_NAMES) -> NDArray[np.intp]:
    return np.array([metered.index(name) for name in features])

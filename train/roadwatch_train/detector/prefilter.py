"""Fits the prefilter: a small perceptron that foresees which rows the attack model takes for evidence.

It learns from the attack model's answers and needs no labels, so it can also be shown rows that no capture has.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier

from roadwatch.meter.batch import Values
from roadwatch.meter.features import FEATURE_NAMES, FEATURES
from roadwatch_export.stored.prefilter import Perceptron, Prefilter, squashed

LAYERS = 32, 16
MOST_ROWS = 600_000
# A spliced row takes each of these parts from another row, by this chance.
PARTS = ("flow",), ("pair", "service"), ("source",), ("target",), ("target_net",), ("net_pair", "net_service")
SPLICE_CHANCE = 0.3
BUSIEST = 1000  # flows toward one network; a row counts for no more than that
SCHEDULE = (0.003, 8), (0.0004, 11)  # each learning rate, and its last epoch
BATCH_ROWS, LEAST_BATCHES = 512, 32
LEAST_SPREAD = 0.1  # so that a feature which is nearly always 0 is not magnified

Indices = NDArray[np.intp]


def fit_prefilter(
    values: Values,
    weights: NDArray[np.float64],
    is_benign: NDArray[np.bool_],
    columns: Indices,
    is_evidence: Callable[[Values], NDArray[np.bool_]],
    random: np.random.Generator,
) -> Prefilter:
    """`values` have every feature of the meter. The prefilter and `is_evidence` take these `columns` of them."""
    quarter = min(MOST_ROWS // 4, len(values))
    balanced = np.sqrt(weights)  # keeps some of the classes' balance, and still draws most rows
    # What the prefilter passes needlessly costs most where traffic is busy.
    busy = is_benign * (1 + values[:, FEATURE_NAMES.index("target_net_flows_recent")].clip(max=BUSIEST).astype(float))
    drawn = [
        random.choice(len(values), count, p=chances / chances.sum())
        for count, chances in ((3 * quarter, balanced), (quarter, busy))
    ]
    rows = values[np.concatenate(drawn)]
    _, _, of_any, of_busy = np.split(rows, 4)
    _splice(of_any, values, np.ones(len(values), bool), random)
    _splice(of_busy, values, is_benign, random)
    rows = rows.take(columns, axis=1)
    return Prefilter(_fit_perceptron(rows, is_evidence(rows), int(random.integers(1 << 31))))


def _splice(rows: Values, values: Values, may_lend: NDArray[np.bool_], random: np.random.Generator) -> None:
    """Puts IP flows among the windows of other IP flows, in place."""
    flag = FEATURE_NAMES.index("flow_ip")
    lenders = np.flatnonzero(may_lend & (values[:, flag] == 1))
    for scopes in PARTS if len(lenders) else ():
        part = np.flatnonzero([feature.scope in scopes for feature in FEATURES])
        chosen = np.flatnonzero((rows[:, flag] == 1) & (random.random(len(rows)) < SPLICE_CHANCE))
        rows[np.ix_(chosen, part)] = values[np.ix_(random.choice(lenders, len(chosen)), part)]


def _fit_perceptron(rows: Values, targets: NDArray[np.bool_], seed: int) -> Perceptron:
    midpoints = np.array([np.median(one[one > 0]) if one.any() else 1 for one in rows[::8].T], np.float32)
    inputs = squashed(rows, midpoints)
    mean, spread = inputs.mean(axis=0, dtype=np.float64), inputs[::8].std(axis=0).clip(min=LEAST_SPREAD)
    inputs -= mean
    inputs /= spread
    batch = min(BATCH_ROWS, 1 + len(rows) // LEAST_BATCHES)
    # With this `tol` no epoch but the first counts as a gain, so it stops on time. `max_iter` would stop it with a
    # warning, which cannot be silenced safely while other threads fit.
    model = MLPClassifier(LAYERS, alpha=0.01, batch_size=batch, tol=1e9, warm_start=True, random_state=seed)
    for rate, last_epoch in SCHEDULE:
        model.set_params(learning_rate_init=rate, n_iter_no_change=last_epoch - 2).fit(inputs, targets)
    # The first layer takes the standardising in, so that a unit need not do it.
    weights, biases = model.coefs_, model.intercepts_
    weights[0] /= spread[:, None]
    biases[0] -= mean @ weights[0]
    return Perceptron(midpoints, weights, biases)

"""Fits the prefilter, the classifier and the anomaly model to examples."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xgboost
from numpy.typing import NDArray

from roadwatch.errors import InputError
from roadwatch.incidents.classes import KNOWN_CLASSES
from roadwatch.meter.batch import Values
from roadwatch.meter.features import FEATURE_NAMES, FEATURES, SPAN_NAMES
from roadwatch.meter.settings import FlowRules
from roadwatch.models.manifest import BENIGN, Thresholds
from roadwatch.models.session import columns_of
from roadwatch_export.bundle.ordinary import fit_anomaly, usual_values
from roadwatch_export.stored.detector import FittedDetector
from roadwatch_train.data.captures.examples import Example
from roadwatch_train.detector.prefilter import fit_prefilter
from roadwatch_train.detector.row_kinds import ROW_KINDS, joined
from roadwatch_train.workers.boosting import boost

TREES = {"tree_method": "hist", "grow_policy": "lossguide", "max_bin": 64, "max_depth": 7, "min_child_weight": 5}
BINARY = TREES | {"objective": "binary:logistic", "base_score": 0.2}
FIRST_PASS_TREES = BINARY | {"rounds": 10, "max_leaves": 24, "eta": 0.6}  # finds the benign rows that are easy
# Each tree sees few features, so that no verdict rests on one quirk of the training networks.
ATTACK_MODEL_TREES = BINARY | {"eta": 0.16, "colsample_bytree": 0.5, "colsample_bylevel": 0.6}
# It sees every kind of row, and so needs many bins: the features of ARP and V2X are 0 in most.
CLASSIFIER_TREES = TREES | {"objective": "multi:softprob", "max_bin": 192, "colsample_bytree": 0.5}
CLASSIFIER_TREES |= {"rounds": 28, "max_leaves": 12, "eta": 0.35}
# More of these, over any span, never makes a row less suspicious. Every other feature may count either way.
RISING = {
    *("source_dead_hosts", "source_dead_ports", "source_near_hosts", "pair_flows", "pair_dead_ports"),
    *("pair_system_ports", "pair_odd", "pair_odd_share", "pair_restyled", "pair_restyled_share"),
    *("service_flows", "service_held", "service_brief", "service_alike", "service_alike_share"),
    *("station_addresses", "station_unasked", "station_aimed", "station_takeovers", "address_stations"),
    *("address_takeovers", "address_challenged", "claim_unasked", "claim_unasked_share", "claim_disguised"),
    *("source_unheard_hosts", "source_next_hosts", "source_next_share", "source_adjacent_hosts"),
    *(
        "source_adjacent_share",
        "net_pair_dead_ports",
        "net_service_alike",
        "target_new_macs",
        "service_delayed",
        "address_contests",
    ),
    *("radio_listened", "radio_type_rate", "radio_station_rate", "radio_lasting_rate", "radio_earlier_arrivals"),
    *("radio_steady_arrivals", "radio_lapsed", "radio_lapsed_share"),
}
PREFILTER_RECALL = 0.998  # of the rows that the attack model takes for evidence
PREFILTER_CEILING = 0.08  # leaves room for attacks that are less clear than the training rows
BENIGN_WEIGHT = 2.0  # against all attacks together
REAL_WEIGHT = 2.0  # of a real capture, against a simulated one
EASY_SCORE, EASY_SHARE = 0.03, 0.08  # only this share of the benign rows under this score is learnt from
FIRST_PASS_ROWS = 150_000
ALERT, SURE = 0.7, 0.97  # found best by cross-validation

_rounded = partial(round, ndigits=3)


@dataclass(frozen=True)
class DetectorSettings:
    features: tuple[str, ...] = FEATURE_NAMES
    rules: FlowRules = field(default_factory=partial(FlowRules, link_rows=True))
    seed: int = 0


class _Rows(NamedTuple):
    values: Values  # every feature of the meter
    labels: NDArray[np.int64]
    weights: NDArray[np.float64]
    settings: DetectorSettings

    def boost(self, trees: dict[str, Any], targets: Any, chosen: Any, columns: Any = None) -> xgboost.Booster:
        """Fit to the chosen rows, and to the settings' features unless `columns` are given."""
        columns = columns_of(self.settings.features) if columns is None else columns
        parameters = trees | {"seed": self.settings.seed, "nthread": 1}
        if "num_class" not in trees:
            parameters["monotone_constraints"] = rising(columns)
        inputs, rounds = self.values[chosen].take(columns, axis=1), parameters.pop("rounds")
        return boost(parameters, rounds, inputs, targets[chosen], self.weights[chosen])


def _without_easy(rows: _Rows, random: np.random.Generator) -> _Rows:
    """Most benign rows are nothing like an attack. A few of those, weighing more, teach as much as all."""
    attacks, some = rows.labels > 0, np.sort(random.permutation(len(rows.labels))[:FIRST_PASS_ROWS])
    if len(some) == len(attacks):
        return rows
    first_pass = rows.boost(FIRST_PASS_TREES, attacks, some, np.arange(len(FEATURE_NAMES)))
    hard = attacks | (first_pass.inplace_predict(rows.values) >= EASY_SCORE)
    kept = hard | (random.random(len(hard)) < EASY_SHARE)
    weights = np.where(hard, rows.weights, rows.weights / EASY_SHARE)
    return _Rows(rows.values[kept], rows.labels[kept], weights[kept], rows.settings)


def fit(examples: Sequence[Example], settings: DetectorSettings, provenance: dict[str, Any]) -> FittedDetector:
    """On one core: several fits side by side use a machine better than XGBoost's threads do."""
    columns, random = columns_of(settings.features), np.random.default_rng(settings.seed)
    names = np.concatenate([example.labels for example in examples])
    classes = _classes(set(names))
    labels = np.fromiter(map({name: number for number, name in enumerate(classes)}.get, names), np.int64)
    values = np.concatenate([example.values for example in examples])
    rows = _without_easy(_Rows(values, labels, _weights(examples, labels), settings), random)
    attacks = rows.labels > 0

    parts = []
    for kind in ROW_KINDS:
        chosen = rows.values[:, FEATURE_NAMES.index(kind.flag)] == 1
        used = [at for at, column in enumerate(columns) if kind.uses(FEATURES[column])]
        if kind.flag in settings.features and chosen.any():
            trees = ATTACK_MODEL_TREES | {
                "rounds": kind.rounds,
                "max_leaves": kind.leaves,
                "scale_pos_weight": kind.attack_weight,
            }
            parts.append((rows.boost(trees, attacks, chosen, columns[used]), settings.features.index(kind.flag), used))
    attack_model = joined(parts, len(columns))
    # XGBoost wants two classes at least. With one, the second has no rows and is dropped on export.
    classifier = rows.boost(CLASSIFIER_TREES | {"num_class": max(2, len(classes) - 1)}, rows.labels - 1, attacks)

    def is_evidence(inputs: Values) -> NDArray[np.bool_]:
        return np.asarray(attack_model.inplace_predict(inputs) >= ALERT)

    inputs = rows.values.take(columns, axis=1)
    evidence = is_evidence(inputs)
    if not evidence.any():
        raise InputError("the attacks have too few rows, or are too like the ordinary traffic, to learn from")
    prefilter = fit_prefilter(rows.values, rows.weights, ~attacks, columns, is_evidence, random)
    least_passed = _quantile(prefilter.scores(inputs[evidence])[:, 0], 1 - PREFILTER_RECALL, rows.weights[evidence])
    ordinary = ordinary_rows(examples).take(columns, axis=1)
    return FittedDetector(
        prefilter=prefilter,
        attack_model=attack_model,
        classifier=classifier,
        anomaly=fit_anomaly(ordinary, settings.seed),
        features=list(settings.features),
        classes=classes,
        rules=settings.rules,
        thresholds=Thresholds(prefilter=min(PREFILTER_CEILING, least_passed), alert=ALERT, sure=SURE),
        usual=usual_values(ordinary, settings.features, _rounded) | _usual_on_the_radio(examples, settings.features),
        provenance=provenance,
    )


def rising(columns: Iterable[int]) -> tuple[int, ...]:
    """XGBoost's monotone constraints for these columns of the meter."""
    return tuple(int(without_span(FEATURE_NAMES[at]) in RISING) for at in columns)


def without_span(feature: str) -> str:
    stem, _, span = feature.rpartition("_")
    return stem if span in SPAN_NAMES else feature


def _classes(names: set[str]) -> list[str]:
    if BENIGN not in names or len(names) < 2:
        missing = "ordinary traffic" if BENIGN not in names else "attack that the labels' hosts and times match"
        raise InputError(f"the captures hold no {missing}, so there is nothing to tell apart")
    return [BENIGN, *(name for name in KNOWN_CLASSES if name in names), *sorted(names - {BENIGN, *KNOWN_CLASSES})]


def _weights(examples: Sequence[Example], labels: NDArray[np.int64]) -> NDArray[np.float64]:
    """Within a class every capture weighs alike, unless it has very few rows; then every attack class does."""
    lengths = [len(example.labels) for example in examples]
    captures = np.unique([str(example.capture.path) for example in examples], return_inverse=True)[1]
    keys = np.repeat(captures, lengths) * (labels.max() + 1) + labels
    weights = np.repeat([1.0 if example.capture.simulated else REAL_WEIGHT for example in examples], lengths)
    weights /= np.bincount(keys)[keys] + 20
    totals = np.bincount(labels, weights)
    totals[0] /= BENIGN_WEIGHT * (len(totals) - 1)
    weights /= totals[labels]
    weights /= weights.mean()
    return weights


def _quantile(scores: Values, share: float, weights: NDArray[np.float64]) -> float:
    return float(np.quantile(scores, share, weights=weights, method="inverted_cdf"))


def ordinary_rows(examples: Sequence[Example]) -> Values:
    """Of real benign captures where there are any, since the simulator dwells on what resembles an attack."""
    real = [example.ordinary for example in examples if not example.capture.simulated and not example.capture.attacks]
    rows = np.concatenate([examples[0].ordinary[:0], *real])
    return rows if len(rows) >= 256 else np.concatenate([example.ordinary for example in examples])


def _usual_on_the_radio(examples: Sequence[Example], features: Sequence[str]) -> dict[str, list[float]]:
    """Among V2X rows alone, since all others have these features at 0."""
    benign = [example for example in examples if not example.capture.attacks] or examples[:1]
    rows = np.concatenate([example.ordinary for example in benign])
    rows = rows[rows[:, FEATURE_NAMES.index("radio_v2x")] == 1]
    names = [name for name in features if name.startswith("radio_")]
    return usual_values(rows.take(columns_of(names), axis=1), names, _rounded) if len(rows) and names else {}

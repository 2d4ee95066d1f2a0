"""Fits a baseline on the first half of each record, sets its threshold on the next quarter, and checks the last.

Records are taken one at a time, twice over, so that a whole fleet's need not fit in memory.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import chi2, poisson

from roadwatch.errors import CheckError, InputError
from roadwatch.meter.batch import Values
from roadwatch.meter.features import BASELINE_FEATURES, FEATURE_NAMES
from roadwatch.models.baseline_limits import BaselineLimits
from roadwatch.models.bundle import Bundle, parse_bundle
from roadwatch.models.row_kinds import GROWING, KINDS
from roadwatch.models.scoring import answers, verdicts
from roadwatch.models.session import columns_of
from roadwatch.site.baseline import Baseline
from roadwatch.site.ranges.highest import Highest
from roadwatch.site.ranges.method import DAY, REACHED, YEAR, limit_fields
from roadwatch_export.bundle.ordinary import fit_anomaly, usual_values
from roadwatch_export.bundle.pack import revised
from roadwatch_export.convert.graphs import anomaly_graph
from roadwatch_train.baseline.alarms import Backtest, alarms, threshold_for
from roadwatch_train.baseline.records import Record

PARTS = (0, 0.5), (0.5, 0.75), (0.75, 1)
LEAST_HOURS = 24  # traffic rises and falls with the day
LEAST_ROWS = 50  # to fit on
ROWS_OF_EACH = 1024  # of a unit's, for the forest
RARE = 0.99  # with nothing sustained to go by, the threshold starts at this quantile of the forest's scores
# A departure further than this above that is an event, such as a firmware copy, and not noise. It widens the ranges of
# its own kind of traffic. Were it to set the threshold too, it would blind the site to every other kind.
NOTABLE = 1.0
CONFIDENCE = 0.95
UNLUCKY = 0.01  # a check fails if the stated rate would give its count this seldom

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Summary:
    units: int
    days: float  # of all units together
    longest_days: float
    rows: int
    attack_rows: int
    alarms_per_year: float  # as stated, for each unit
    factor: float  # by which a typical row must pass the site's ranges
    events: int  # too large to set the threshold by
    largest_event: str | None
    checked_days: float
    checked_alarms: int
    checked_worst: str | None

    @property
    def is_trial(self) -> bool:
        """Whether the held-back hours are a time of day that it had not seen. Alarms then say little."""
        return self.longest_days * PARTS[-1][0] < 1

    @property
    def proven_rate(self) -> float:
        """The most alarms a year that the check leaves likely."""
        return float(chi2.ppf(CONFIDENCE, 2 * self.checked_alarms + 2) / 2 * 365 / self.checked_days)


class _Survey(NamedTuple):
    lengths: list[int]
    rows: int
    attack_rows: int
    features: list[str]  # that every row has; the others are not judged
    early_rows: Values  # some
    ranges: list[Highest]  # up to the end of each part


def fit_baseline(content: bytes, records: Iterable[Record], alarms_per_year: float) -> tuple[bytes, Summary]:
    """The bundle `content` with a baseline."""
    general = parse_bundle(content, "the bundle")
    survey = _survey(records, general)
    features = general.manifest.features
    # A site's rows are never of the radio, so they hold only zeros for its features.
    of_radio = {feature.name for feature in general.features if feature.scope == "radio"}
    measured = [name for name in features if name in survey.features and name not in of_radio]
    usual = usual_values(survey.early_rows[:, columns_of(measured)], measured, _rounded)
    changes: dict[str, Any] = {
        "anomaly": _forest(survey.early_rows, features),
        "usual": general.manifest.usual | usual,
    }
    bundle = parse_bundle(revised(content, **changes), "the new bundle")

    # Each part is judged by the ranges of those before it.
    limits = (BaselineLimits(_manifest_fields(ranges, survey.features)) for ranges in survey.ranges[:2])
    setting, check = (Backtest(Baseline(bundle, one)) for one in limits)
    for record in records:
        _, middle, late = _ordinary_parts(record, general)
        setting.add(middle)
        check.add(late)
    typical, rare = -np.log1p(-np.quantile(bundle.anomaly(survey.early_rows), [0.5, RARE]))
    noise = setting.levels.clip(max=rare + NOTABLE)
    threshold = round(threshold_for(noise, alarms_per_year * setting.minutes / YEAR, float(rare)), 3)
    events, found = alarms(setting.levels, threshold), alarms(check.levels, threshold)
    summary = Summary(
        units=len(survey.lengths),
        days=sum(survey.lengths) / DAY,
        longest_days=max(survey.lengths) / DAY,
        rows=survey.rows,
        attack_rows=survey.attack_rows,
        alarms_per_year=alarms_per_year,
        factor=float(np.exp(threshold - typical)),
        events=events,
        largest_event=setting.worst_text() if events else None,
        checked_days=check.minutes / DAY,
        checked_alarms=found,
        checked_worst=check.worst_text() if found else None,
    )
    if not summary.is_trial and poisson.sf(found - 1, alarms_per_year * check.minutes / YEAR) < UNLUCKY:
        raise CheckError(
            f"the last {summary.checked_days:.1f} unit-days would have raised {found} Anomaly incidents, too many for "
            f"{alarms_per_year:g} a year. The worst: {summary.checked_worst}. Look into what changed, then gather more "
            "data or state a higher --false-alarms-per-year"
        )
    baseline = _manifest_fields(survey.ranges[-1], survey.features, threshold) | {"summary": vars(summary)}
    return revised(content, baseline=baseline, **changes), summary


def _survey(records: Iterable[Record], bundle: Bundle) -> _Survey:
    lengths, early_rows, random = [], [], np.random.default_rng(0)
    ranges = [Highest(REACHED, KINDS) for _ in PARTS]
    rows = sampled = 0
    is_lacking = ~np.isin(FEATURE_NAMES, BASELINE_FEATURES)
    for record in records:
        is_lacking |= np.isnan(record.values).any(axis=0)
        parts = list(_ordinary_parts(record, bundle))
        for number, part in enumerate(parts):
            for later in ranges[number:]:
                later.add(part.minutes, part.values)
        lengths.append(record.length)
        early_rows.append(parts[0].values[random.permutation(len(parts[0].values))[:ROWS_OF_EACH]])
        rows, sampled = rows + sum(len(part.values) for part in parts), sampled + len(record.values)
    if round(hours := max(lengths, default=0) / 60) < LEAST_HOURS:
        raise InputError(
            f"too little data: the longest record of one unit is {hours:.1f} hours. Traffic rises and falls with the "
            "day, so a baseline needs a whole one, and is best made from ten. To try the command, `roadwatch simulate "
            "--out day --scene roadside-day` writes one"
        )
    features = list(compress(FEATURE_NAMES, ~is_lacking))
    if (count := sum(map(len, early_rows))) < LEAST_ROWS or not limit_fields(ranges[:1], features)["kinds"]:
        raise InputError(
            f"too little data: the first half holds {count} rows of ordinary IP or ARP traffic, and a baseline needs "
            f"{LEAST_ROWS}, from several different minutes"
        )
    if lacking := ", ".join(name for name in BASELINE_FEATURES if name not in features):
        log.warning("some samples lack these features, so the baseline does not judge them: %s", lacking)
    early = np.where(is_lacking, 0, np.concatenate(early_rows))  # the forest never splits on a constant
    return _Survey(lengths, rows, sampled - rows, features, early, ranges)


def _ordinary_parts(record: Record, bundle: Bundle) -> Iterator[Record]:
    """The sampler left out open incidents. This takes what was declared, and what only this bundle recognises."""
    if len(record.values):
        values = np.where(np.isnan(record.values), bundle.usual_row(np.zeros_like(record.values[0])), record.values)
        prefilter = bundle.prefilter(values)[:, 0]
        is_benign = answers(bundle.manifest.thresholds, prefilter, *verdicts(bundle, values, prefilter)) == 0
        record = Record(record.length, record.minutes[is_benign], values[is_benign])
    return (record.part(*ends) for ends in PARTS)


def _manifest_fields(ranges: Highest, features: list[str], threshold: float = 1) -> dict[str, Any]:
    fields = limit_fields([ranges], features, threshold)
    return fields | {"kinds": [one | {"highs": list(map(_rounded, one["highs"].tolist()))} for one in fields["kinds"]]}


def _rounded(value: float) -> float:
    return round(value) if value >= 100 or value.is_integer() else round(value, 3)


def _forest(values: Values, features: Sequence[str]) -> bytes:
    """Fitted to logarithms, or every split of a count would fall among its few largest values."""
    logarithms = np.log1p(values)
    logarithms[:, GROWING] = 0  # left to the ranges, which allow for a flow's age
    trees = fit_anomaly(logarithms[:, columns_of(features)])
    trees.nodes["threshold"] = np.expm1(trees.nodes["threshold"])
    return anomaly_graph(trees, len(features))

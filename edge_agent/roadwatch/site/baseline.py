"""Scores rows against a site's baseline.

An Isolation Forest scores a value just past all that it has seen the same as one a thousand times as large, and never
looks at a feature that was constant. So a row's departure is the forest's part plus its excess: by what factor it
passes the highest values that the site's rows of its kind have. Both are logarithms.
"""

import numpy as np
from numpy.typing import NDArray

from roadwatch.events import Reason
from roadwatch.incidents.reasons.choice import REASONS, reasons_from
from roadwatch.incidents.reasons.wording import Wording
from roadwatch.meter.batch import Values
from roadwatch.meter.counts import Counts
from roadwatch.meter.features import FEATURES
from roadwatch.models.baseline_limits import BaselineLimits
from roadwatch.models.bundle import Bundle
from roadwatch.models.occlusion import occlusion
from roadwatch.models.row_kinds import GROWING, KIND_FLAGS, age_of, kinds_of, steady
from roadwatch.models.session import columns_of
from roadwatch.site.ranges.highest import UNKNOWN_KIND_PENALTY, excess
from roadwatch.site.ranges.method import TYPICAL

# The forest's part for a score of 0.8, which is that of a row cut off from all others in three splits. It costs more
# than all else that is done to a row, so it is asked only where this much would tip the balance.
FOREST_MOST = 1.6
KIND_WORDS = {
    **{f"flow_{name.lower()}": f"the traffic is {name}" for name in ("ARP", "TCP", "UDP", "ICMP")},
    "flow_to_group": "it was sent to a group",
    "flow_login": "the port is that of a service with logins",
    "flow_web": "the port is that of a web server",
    "flow_dns": "the port is that of DNS",
    "flow_amplifier": "the port is that of a service that can amplify UDP",
    "flow_unknown_service": "the port is none that roadwatch knows",
}


class Baseline:
    def __init__(self, bundle: Bundle, limits: BaselineLimits) -> None:
        self._bundle, self.limits = bundle, limits
        self.threshold, self._highs, self._row_of = limits.threshold, limits.highs, limits.row_of
        self.least_excess = max(0, self.threshold - (TYPICAL if limits.is_learnt else FOREST_MOST))  # to depart

    def excess(self, values: Values) -> NDArray[np.float32]:
        return excess(np.ascontiguousarray(values, np.float32), self.limits)

    def departures(self, values: Values) -> NDArray[np.float32]:
        """About 0.5 for a typical row, and 0.7 more for each doubling beyond the site's ranges."""
        of_forest = TYPICAL if self.limits.is_learnt else -np.log1p(-self._bundle.anomaly(values)[:, 0])
        departures: NDArray[np.float32] = self.excess(values) + of_forest
        return departures

    def score(self, row: Values) -> float:
        return score_of(float(self.departures(row[None])[0]))

    def reasons(self, row: Values, counts: Counts | None = None) -> list[Reason]:
        """The values that are furthest beyond those of its kind, and failing those, what the forest went by."""
        manifest, kind = self._bundle.manifest, self._row_of[kinds_of(row[None])]
        factors = (steady(row[None])[0] + self.limits.slack) / (self._highs[kind[0]] + self.limits.slack)
        weights = np.log(factors, dtype=np.float64).clip(min=0)
        highs = self._highs[kind[0]].astype(np.float64)
        highs[GROWING] *= age_of(row)
        usual = manifest.usual | {FEATURES[at].name: [0.0, 0.0, float(highs[at])] for at in np.flatnonzero(weights)}
        if not self.limits.is_learnt:
            of_forest = occlusion(self._bundle.anomaly, row, self._bundle.usual_row(row))
            weights += np.nan_to_num(of_forest, posinf=0).clip(min=0)
        wording = Wording(row, counts, usual, manifest.rules)
        if kind[0] < len(self._highs) - 1:
            return reasons_from(weights, row, FEATURES, wording)
        weights[columns_of(KIND_FLAGS)] = 0
        share = UNKNOWN_KIND_PENALTY / (UNKNOWN_KIND_PENALTY + float(weights.sum()))
        others = reasons_from(weights, row, FEATURES, wording)[: REASONS - 1]
        for other in others:
            other["weight"] = round(other["weight"] * (1 - share), 3)
        return [_unknown_kind_reason(row, share), *others]


def _unknown_kind_reason(row: Values, weight: float) -> Reason:
    marks = [KIND_WORDS[FEATURES[column].name] for column in columns_of(KIND_FLAGS) if row[column]]
    text = f"the site has no such traffic: {', and '.join(marks) or 'it is not TCP, UDP, ICMP or ARP'}"
    return Reason(feature="kind", value=1, usual=0, weight=round(weight, 3), text=text)


def score_of(departure: float) -> float:
    """From 0 to 1. It is the forest's own score for a row within the site's ranges."""
    return float(-np.expm1(-departure))


def baseline_of(bundle: Bundle) -> Baseline | None:
    return Baseline(bundle, bundle.baseline_limits) if bundle.baseline_limits else None

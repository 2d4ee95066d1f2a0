"""How a baseline looks at rows. The sampler, the fitting and the agent all do it this way."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from roadwatch.decode.packet import KIND_ARP, KIND_V2X
from roadwatch.meter.batch import Rows, Values
from roadwatch.meter.features import FEATURE_NAMES
from roadwatch.models.session import columns_of

# Rows are of one kind if these flags agree. A busy stream of one kind then widens no other kind's ranges.
KIND_FLAGS = tuple(
    f"flow_{flag}"
    for flag in ("arp", "tcp", "udp", "icmp", "to_group", "login", "web", "dns", "amplifier", "unknown_service")
)
KINDS = 1 << len(KIND_FLAGS)
# These grow for as long as a flow lasts, so a connection that stays up would outgrow any baseline.
GROWING = columns_of(
    [f"flow_{name}" for name in ("duration", "packets", "packets_back", "bytes", "bytes_back", "turns", "syns")]
)
HORIZON_SECONDS = 300
AT_ONCE = 128  # rows; working on them takes several copies

_FLAGS, _BITS = columns_of(KIND_FLAGS), 1 << np.arange(len(KIND_FLAGS))
_DURATION = FEATURE_NAMES.index("flow_duration")


def is_comparable(subjects: NDArray[np.void]) -> NDArray[np.bool_]:
    """The rows that a baseline judges. One that only replies is never blamed, and vehicles are gone within minutes."""
    kinds = subjects["kind"]
    repeated = (kinds == KIND_ARP) & (subjects["proto"] != 0)  # neighbour discovery has rows as ICMP too
    chosen: NDArray[np.bool_] = (subjects["reply_only"] == 0) & (kinds != KIND_V2X) & ~repeated
    return chosen


def comparable(rows: Rows) -> Iterator[Rows]:
    chosen = np.flatnonzero(is_comparable(rows.subjects))
    for start in range(0, len(chosen), AT_ONCE):
        some = chosen[start : start + AT_ONCE]
        yield Rows(rows.subjects[some], rows.values[some], None if rows.counts is None else rows.counts[some])


def kinds_of(values: Values) -> NDArray[np.int64]:
    kinds: NDArray[np.int64] = (values[:, _FLAGS] > 0) @ _BITS
    return kinds


def flags_of(kind: int) -> list[str]:
    return [flag for bit, flag in enumerate(KIND_FLAGS) if kind >> bit & 1]


def age_of(values: Values) -> Values:
    """In horizons, and at least 1."""
    return (values[..., _DURATION, None] / HORIZON_SECONDS).clip(min=1)


def steady(values: Values) -> Values:
    """A copy in which an old flow's totals are those of one horizon of it."""
    scaled = values.copy()
    scaled[:, GROWING] /= age_of(values)
    return scaled

"""Repairs a lone time stamp far in the future, which would otherwise time out every flow and incident."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from roadwatch.capture.frames import Frames

LEAP = 10_000_000  # microseconds
REORDERING = 2_000_000


class TimestampRepair:
    """A packet whose time leaps ahead, while the next one's does not follow, takes that of the packet before it."""

    def __init__(self) -> None:
        self.replaced = 0

    def apply(self, batches: Iterable[Frames]) -> Iterator[Frames]:
        """A batch's last packet waits for the next batch if it leaps, so that batching changes nothing."""
        waiting: Frames | None = None
        earlier = np.empty(0, np.int64)  # the last stamp; if it waits, the last two
        for data, records, *_ in batches:
            stamps = np.concatenate([earlier, records["time"]])
            leaps = 1 + np.flatnonzero(np.diff(stamps) > LEAP)
            last_leaps = len(leaps) > 0 and leaps[-1] == len(stamps) - 1
            if len(decided := leaps[:-1] if last_leaps else leaps):
                after = stamps[decided + 1]
                wild = decided[(after < stamps[decided] - LEAP) & (after >= stamps[decided - 1] - REORDERING)]
                repaired = stamps.copy()
                repaired[wild] = stamps[wild - 1]
                records["time"] = repaired[len(earlier) :]
                self.replaced += len(wild)
                if waiting:
                    waiting.records["time"] = repaired[1]
                    yield waiting
            earlier, waiting = stamps[-1:], None
            if last_leaps:
                earlier, waiting, records = stamps[-2:], _last_of(data, records), records[:-1]
            if len(records):
                yield Frames(data, records)
        if waiting:
            yield waiting


def _last_of(data: memoryview, records: NDArray[np.void]) -> Frames:
    last = records[-1:].copy()
    frame = bytes(data[last["offset"][0] :][: last["captured"][0]])
    last["offset"] = 0
    return Frames(memoryview(frame), last)

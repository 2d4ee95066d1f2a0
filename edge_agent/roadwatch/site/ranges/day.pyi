import numpy as np
from numpy.typing import NDArray

from roadwatch.meter.batch import Values
from roadwatch.site.ranges.highest import Highest

class Day:
    ordinary: Highest
    departing: Highest
    levels: NDArray[np.float32]
    minutes: int
    stamp: int
    def feed(
        self,
        subjects: NDArray[np.void],
        values: Values,
        learnable: NDArray[np.bool_],
        attack_begins: NDArray[np.bool_],
        departures: NDArray[np.float32],
        threshold: float,
    ) -> int: ...
    def advance(self, now: int) -> bool: ...
    def release(self) -> None: ...
    def begin(self) -> None: ...

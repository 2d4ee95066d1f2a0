from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from roadwatch.meter.batch import Values

MAX_DEPTH: int

def path_dtype(depth: int) -> np.dtype[np.void]: ...

class TreeShap:
    def __init__(self, paths: NDArray[np.void], features: Sequence[str], metered: Sequence[str]) -> None: ...
    def contributions(self, row: Values, output: int) -> NDArray[np.float64]: ...
    def splits(self) -> tuple[NDArray[np.uint16], NDArray[np.float32]]: ...

from typing import Any

import numpy as np
from numpy.typing import NDArray

from roadwatch.meter.batch import Values

class Splits:
    def __init__(self, columns: NDArray[Any], values: NDArray[np.float32], width: int) -> None: ...
    def alike(self, values: Values) -> tuple[NDArray[np.intp], NDArray[np.intp]]: ...

import numpy as np
from numpy.typing import NDArray

ROWS_PER_SECOND: int
BURST_ROWS: int

class ClassifierBudget:
    @property
    def shed(self) -> int: ...
    def admit(self, subjects: NDArray[np.void], suspects: NDArray[np.intp]) -> NDArray[np.intp]: ...

import numpy as np
from numpy.typing import NDArray

class DepartureBudget:
    @property
    def shed(self) -> int: ...
    def admit(
        self, subjects: NDArray[np.void], places: NDArray[np.intp], excess: NDArray[np.float32]
    ) -> NDArray[np.intp]: ...

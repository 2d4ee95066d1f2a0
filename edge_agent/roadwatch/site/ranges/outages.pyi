import numpy as np
from numpy.typing import NDArray

from roadwatch.meter.batch import Values

def is_live_traffic(subjects: NDArray[np.void], values: Values) -> NDArray[np.bool_]: ...

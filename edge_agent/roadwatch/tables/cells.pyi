from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

def csv_lines(columns: Sequence[list[str] | NDArray[Any]]) -> bytes: ...
def ipv4_texts(addresses: NDArray[np.uint32]) -> list[str]: ...

"""A batch of link-layer frames, as every capture source hands them over."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# They mirror `Frame` and `Origin` in frames.pxd, which documents the fields.
FRAME = np.dtype([("time", "i8"), ("offset", "u4"), ("captured", "u4"), ("length", "u4"), ("link", "u4")], align=True)
ORIGIN = np.dtype([("interface", "u4"), ("tag_type", "u2"), ("tag", "u2")], align=True)


class Frames(NamedTuple):
    """Valid only until the source is asked for its next batch, since sources reuse their buffers."""

    data: memoryview
    records: NDArray[np.void]
    places: NDArray[np.uint32] | None = None  # of each frame, where several interfaces are watched; see frames.pxd
    origins: NDArray[np.void] | None = None  # of each frame, when live
    interface_names: Mapping[int, str] | None = None  # by their numbers in `origins`

"""Names for the kinds of array that the layers hand to each other."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Labels = NDArray[np.int32]
Positions = NDArray[np.int64]
Names = tuple[str, ...] | None  # of an array's columns, if they have any


def read_only(array: Floats) -> Floats:
    """Return a view that cannot be written through. The caller's own array stays as it was."""
    view = array.view()
    view.setflags(write=False)
    return view

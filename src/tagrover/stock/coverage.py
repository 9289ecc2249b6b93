"""Where a drive would have read a tag, had there been one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagrover.geometry import Floats, Mask

LIKELY = 0.95  # the chance of a read from which silence means absence


@dataclass(frozen=True, eq=False)
class Coverage:
    """A grid along the map's axes, indexed [row, column]; rows go up the y axis."""

    chance: NDArray[np.float32]  # that a tag in the cell was read at least once
    gaps: Mask  # the cells that may hold goods and were not covered
    resolution: float
    corner: Floats  # (2,), the outer corner of cell (0, 0) on the map

"""What kernels need to read `ReaderModel.packed`."""

import numpy as np

from tagrover.jit import kernel
from tagrover.sensors.reader import CELL_M, LAYER_M

LOG_CHANCE, LOG_MISS, RSSI, LOUDNESS = range(4)
CELLS_PER_M, LAYERS_PER_M = np.float32(1 / CELL_M), np.float32(1 / LAYER_M)


@kernel
def nearest_cell(metres: np.float32, per_metre: np.float32, size: np.int32) -> np.int32:
    """Along one axis of a table. In float32 and without branches, so that a loop over it vectorizes."""
    cell = metres * per_metre + np.float32(size // 2 + 0.5)
    inside = cell if cell > 0 else np.float32(0)  # unlike `max`, this keeps NaN from becoming an index
    return np.int32(min(inside, np.float32(size - 1)))

"""Fitting and looking up the small pieces of wall that scans are matched to."""

import numpy as np

from tagrover.jit import inlined, kernel

_FLATNESS = 0.45  # a neighbourhood is a line where its variance across is under this share of that along


@kernel
def line_normal(xx: float, xy: float, yy: float) -> tuple[float, float]:
    """The unit normal of points with this covariance, or zeros where they form no line."""
    middle, gap = 0.5 * (xx + yy), np.hypot(0.5 * (xx - yy), xy)
    if middle - gap >= _FLATNESS * (middle + gap) - 1e-9:
        return 0.0, 0.0
    along = 0.5 * np.arctan2(2 * xy, xx - yy)
    return -np.sin(along), np.cos(along)


@kernel
def fit_patches(wall: np.ndarray, rows: np.ndarray, columns: np.ndarray, spread: float) -> np.ndarray:
    """A patch for each given cell, from the wall cells within a few `spread`s of it."""
    reach = int(2.5 * spread)
    weights = np.empty(reach + 1)
    for step in range(reach + 1):
        weights[step] = np.exp(-0.5 * (step / spread) ** 2)
    patches = np.empty((len(rows), 5), np.float32)
    for i in range(len(rows)):
        total = x = y = xx = xy = yy = 0.0
        for row in range(max(rows[i] - reach, 0), min(rows[i] + reach + 1, wall.shape[0])):
            for column in range(max(columns[i] - reach, 0), min(columns[i] + reach + 1, wall.shape[1])):
                dx, dy = column - columns[i], row - rows[i]
                weight = wall[row, column] * weights[abs(dx)] * weights[abs(dy)]
                total, x, y = total + weight, x + weight * dx, y + weight * dy
                xx, xy, yy = xx + weight * dx * dx, xy + weight * dx * dy, yy + weight * dy * dy
        x, y = x / total, y / total
        nx, ny = line_normal(xx / total - x * x, xy / total - x * y, yy / total - y * y)
        across = x * nx + y * ny  # onto the line, but not along it: a wall keeps its ends
        patches[i, 0], patches[i, 1] = columns[i] + 0.5 + across * nx, rows[i] + 0.5 + across * ny
        patches[i, 2], patches[i, 3], patches[i, 4] = nx, ny, 1.0
    return patches


@inlined
def offset(nearest: np.ndarray, patches: np.ndarray, x: float, y: float) -> tuple[float, float, float, float]:
    """A point's signed distance from the surface in cells, the direction it is measured in, and the patch's weight."""
    if not (0 <= x < nearest.shape[1] and 0 <= y < nearest.shape[0]):
        return 1e3, 0.0, 0.0, 0.0
    patch = nearest[np.uint32(y), np.uint32(x)]
    if patch < 0:
        return 1e3, 0.0, 0.0, 0.0
    i = np.uint32(patch)
    dx, dy, nx, ny = x - patches[i, 0], y - patches[i, 1], np.float64(patches[i, 2]), np.float64(patches[i, 3])
    if nx == 0 and ny == 0:
        distance = np.sqrt(dx * dx + dy * dy + 1e-9)
        return distance, dx / distance, dy / distance, np.float64(patches[i, 4])
    if abs(dx * ny - dy * nx) > 2.5:  # the wall may go on where the map ends, so this must not pull the robot back
        return np.sqrt(dx * dx + dy * dy), nx, ny, 0.0
    return dx * nx + dy * ny, nx, ny, np.float64(patches[i, 4])


@kernel
def cost_table(nearest: np.ndarray, patches: np.ndarray, costs: np.ndarray, steps_per_cell: float) -> np.ndarray:
    """For each cell, `costs` at its distance from the surface; a border of one cell holds the last of them."""
    table = np.full((nearest.shape[0] + 2, nearest.shape[1] + 2), costs[-1], np.uint8)
    for row in range(nearest.shape[0]):
        for column in range(nearest.shape[1]):
            distance = abs(offset(nearest, patches, column + 0.5, row + 0.5)[0])
            table[row + 1, column + 1] = costs[min(int(distance * steps_per_cell + 0.5), len(costs) - 1)]
    return table


@kernel
def to_cells(map_from_grid: np.ndarray, resolution: float, x: float, y: float) -> tuple[float, float]:
    sin, cos = np.sin(map_from_grid[2]), np.cos(map_from_grid[2])
    east, north = (x - map_from_grid[0]) / resolution, (y - map_from_grid[1]) / resolution
    return cos * east + sin * north, cos * north - sin * east

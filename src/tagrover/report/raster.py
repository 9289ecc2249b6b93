"""Grids as pictures that lie along the map frame's axes, which is all that a plot can show."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tagrover.geometry import Pose, invert, transform_points
from tagrover.stock.coverage import Coverage
from tagrover.world import OCCUPIED, UNKNOWN, OccupancyGrid

Colour = tuple[int, int, int, int]

_CLEAR, _FLOOR, _DOUBTFUL, _WALL = (0, 0, 0, 0), (255, 255, 255, 255), (176, 185, 198, 255), (51, 65, 85, 255)
_COVERED = [(56, 189, 248, alpha) for alpha in range(4, 41, 4)]
_GAP = (244, 114, 182, 150)
_SHARP_PIXELS = 2000  # a turned grid is drawn finer than its cells, up to this size, so that its walls stay straight


def map_picture(grid: OccupancyGrid) -> dict[str, Any] | None:
    shades = (grid.cells != UNKNOWN).astype(np.uint8) + (grid.cells > 0) + (grid.cells == OCCUPIED)
    return _picture(shades, [_FLOOR, _DOUBTFUL, _WALL], grid.resolution, grid.map_from_grid)


def coverage_pictures(coverage: Coverage) -> dict[str, dict[str, Any] | None]:
    frame = coverage.resolution, np.append(coverage.corner, 0.0)
    return {
        "coverage": _picture(np.rint(coverage.chance * len(_COVERED)).astype(np.uint8), _COVERED, *frame),
        "gaps": _picture(coverage.gaps.astype(np.uint8), [_GAP], *frame),
    }


def _picture(
    shades: NDArray[np.uint8], colours: Sequence[Colour], resolution: float, map_from_grid: Pose
) -> dict[str, Any] | None:
    """A Plotly layout image of cells in which 0 is clear and n is the nth colour. None if all are clear."""
    rows, columns = np.flatnonzero(shades.any(axis=1)), np.flatnonzero(shades.any(axis=0))
    if not len(rows):
        return None
    box = np.array([[x, y] for x in (columns[0], columns[-1] + 1) for y in (rows[0], rows[-1] + 1)])
    corners = transform_points(map_from_grid, box * resolution)
    left, top, extent = corners[:, 0].min(), corners[:, 1].max(), np.ptp(corners, axis=0)
    turned = abs(np.sin(2 * map_from_grid[2])) > 1e-6
    pixel = np.clip(extent.max() / _SHARP_PIXELS, resolution / 3, resolution) if turned else resolution
    width, height = np.ceil(extent / pixel - 1e-6).astype(int).tolist()

    first_pixels = np.array([[left, top], [left + pixel, top], [left, top - pixel]])
    origin, right, down = transform_points(invert(map_from_grid), first_pixels) / resolution
    cell_from_pixel = np.column_stack([right - origin, down - origin, origin])
    image = Image.fromarray(shades).transform((width, height), Image.Transform.AFFINE, cell_from_pixel.ravel().tolist())
    image.putpalette([channel for colour in (_CLEAR, *colours) for channel in colour], "RGBA")
    image.save(png := io.BytesIO(), "PNG", compress_level=3)
    return {
        "source": "data:image/png;base64," + base64.b64encode(png.getvalue()).decode(),
        "x": left,
        "y": top,
        "sizex": width * pixel,
        "sizey": height * pixel,
    }

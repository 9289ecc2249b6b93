import base64
import io

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tagrover.report.raster import map_picture
from tagrover.world import FREE, OCCUPIED, UNKNOWN, OccupancyGrid


@given(st.sampled_from([0, np.pi / 2, np.pi]) | st.floats(-np.pi, np.pi), st.floats(-500, 500))
def test_each_cell_is_drawn_where_it_lies_on_the_map(yaw, shift):
    cells = np.pad(np.random.default_rng(0).choice(np.int8([FREE, OCCUPIED]), (9, 14)), (5, 2), constant_values=UNKNOWN)
    grid = OccupancyGrid(cells, 0.05, np.array([shift, -3, yaw]))
    picture = map_picture(grid)
    pixels = np.array(Image.open(io.BytesIO(base64.b64decode(picture["source"].split(",")[1]))).convert("L"))
    x, y = grid.to_map(np.argwhere(cells != UNKNOWN)[:, ::-1] + 0.5).T
    rows = (picture["y"] - y) / picture["sizey"] * pixels.shape[0]
    columns = (x - picture["x"]) / picture["sizex"] * pixels.shape[1]
    assert np.array_equal(pixels[rows.astype(int), columns.astype(int)] < 128, cells[cells != UNKNOWN] == OCCUPIED)


def test_a_map_of_nothing_has_no_picture():
    assert map_picture(OccupancyGrid(np.full((4, 4), UNKNOWN, np.int8), 0.05, np.zeros(3))) is None

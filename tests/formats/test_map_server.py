import numpy as np
import pytest
from PIL import Image

from tagrover.errors import InputError
from tagrover.formats.map_server import read_map, write_map
from tagrover.world import OccupancyGrid

GREYS = np.array([[0, 128], [254, 205]], np.uint8)
CELLS = [[0, -1], [100, -1]]


@pytest.fixture
def load(tmp_path):
    def loaded(picture, **keys):
        if isinstance(picture, bytes):
            (tmp_path / "m.png").write_bytes(picture)
        else:
            picture.save(tmp_path / "m.png")
        keys = {"image": "m.png", "resolution": "5e-1", "origin": "[1, 2, -nan]"} | keys
        (tmp_path / "m.yaml").write_text("".join(f"{key}: {value}\n" for key, value in keys.items()))
        return read_map(tmp_path / "m.yaml")

    return loaded


@pytest.mark.parametrize(
    "picture",
    [
        b"P5\n# made by hand\n2 2\n255\n" + GREYS.tobytes(),
        b"P2 2 2 255 0 128 254 205",
        b"P2 2 2 1000 0 500 1000 804",
        *(Image.fromarray(GREYS).convert(mode) for mode in ("L", "LA", "RGB", "RGBA", "P")),
        Image.fromarray(GREYS.astype(np.uint16) * 257),
    ],
    ids=range(9),
)
@pytest.mark.parametrize("free_thresh", [0.196, 0.25])
def test_every_image_form_gives_the_same_cells_and_saved_unknown_stays_unknown(load, picture, free_thresh):
    assert load(picture, free_thresh=free_thresh).cells.tolist() == CELLS


@pytest.mark.parametrize(
    ("keys", "cells"),
    [
        ({"negate": 1}, [0, 0, -1, -1, 100]),
        ({"occupied_thresh": 0.6, "free_thresh": 0.4}, [100, 100, 100, 0, 0]),
        ({"mode": "Scale", "occupied_thresh": 0.8, "free_thresh": 0}, [100, 100, 75, 50, 0]),
        ({"mode": "RAW"}, [0, 40, -1, -1, -1]),
    ],
)
def test_modes_and_thresholds(load, keys, cells):
    assert load(b"P2 5 1 255 0 40 102 153 255", **keys).cells.tolist() == [cells]


def test_translucent_pixels_are_unknown(load):
    pixels = np.array([[[255, 255, 255, 255], [255, 255, 255, 254], [0, 0, 0, 0]]], np.uint8)
    assert load(Image.fromarray(pixels)).cells.tolist() == [[0, -1, -1]]


def test_the_origins_yaw_counts_and_a_stale_image_path_is_looked_for_beside_the_file(load):
    grid = load(Image.fromarray(GREYS), origin="[1, 2, 1.5708]", image="/elsewhere/m.png")
    assert grid.at(np.array([[0.75, 2.25], [0.25, 2.25]])).tolist() == [0, 100]


@pytest.mark.parametrize(
    ("picture", "keys", "message"),
    [
        (b"P5 10000 10000 255 ", {}, "limit of 85,000,000 cells"),
        (b"P5 99999 99999 255 ", {}, "limit of 85,000,000 cells"),
        (b"P5 9 9 255 cut", {}, "not a readable"),
        (b"", {"resolution": 0}, "resolution"),
        (b"", {"origin": "[.nan, 0, 0]"}, "origin"),
        (b"", {"image": "gone.pgm"}, "does not exist"),
        (b"", {"mode": "["}, "not valid YAML"),
    ],
)
def test_refusals_name_the_cause(load, picture, keys, message):
    with pytest.raises(InputError, match=message):
        load(picture, **keys)


@pytest.mark.parametrize("values", [[-1, 0, 100], range(-1, 101)])
def test_a_written_map_reads_back(tmp_path, values):
    grid = OccupancyGrid(np.resize(np.int8(values), (11, 13)), 0.05, np.array([-1.5, 1e-5, 0.3]))
    write_map(tmp_path / "map.yaml", grid)
    back = read_map(tmp_path / "map.yaml")
    assert (back.cells == grid.cells).all()
    assert (back.resolution, *back.map_from_grid) == (0.05, *grid.map_from_grid)

import json

import numpy as np
import pytest
from calibration.room import calibration

from tagrover.errors import InputError
from tagrover.formats.fixed_setup import read_fixed_setup
from tagrover.formats.model import read_model, write_model


@pytest.fixture
def folder(tmp_path):
    write_model(tmp_path, calibration().model)
    return tmp_path


def test_a_model_comes_back_as_it_was(folder):
    model, read = calibration().model, read_model(folder)
    for name in "trust", "site_trust", "port_loss", "facing_loss", "mounts", "method", "beams_deg":
        assert getattr(read, name) == getattr(model, name)
    assert np.allclose(read.for_site.packed, model.for_site.packed, atol=0.05)
    assert read.site.tags.epcs.names == model.site.tags.epcs.names
    assert np.array_equal(read.site.loss, model.site.loss)


def test_a_damaged_newer_or_pickled_model_is_refused(folder):
    arrays, figures = folder / "model.npz", folder / "model.json"
    tables = dict(np.load(arrays))
    for change, cause in [
        ({"chance": np.array([{"a": 1}])}, "cannot be read"),
        ({"chance": tables["chance"] + 1}, "damaged"),
        ({"rssi_dbm": tables["rssi_dbm"][:, :3]}, "damaged"),
        ({"tags": tables["tags"][:3]}, "damaged"),
    ]:
        np.savez(arrays, **tables | change)
        with pytest.raises(InputError, match=cause):
            read_model(folder)
    np.savez_compressed(arrays, chance=np.zeros(1 << 25, np.uint8))
    with pytest.raises(InputError, match="limit of 200 times"):
        read_model(folder)
    arrays.write_bytes(arrays.read_bytes()[:1000])
    with pytest.raises(InputError, match="cannot be read"):
        read_model(folder)
    figures.write_text(json.dumps(json.loads(figures.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="newer tagrover"):
        read_model(folder)
    with pytest.raises(InputError, match="not a reader model"):
        read_model(folder / "nothing")


@pytest.mark.parametrize(
    "text",
    [
        "x,y,detections,attempts\n0,0,90,100\n0,0,70,100\n0,1,5,10\n2,0,0,10\n",
        "Rig 2\n\nX (cm);Y (cm);Rate\n0;0;0,8\n0;100;0,5\n\n200;0;0\n",
        "x\ty\thits\tmisses\n0\t0\t8\t2\n0\t1\t1\t1\n2\t0\t0\t4\n",
        "x,y,rate\n0,0,80%\n0,1,50%\n2,0,0%\n",
    ],
)
def test_fixed_setup_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "rates.csv").write_text(text)
    points, rates = read_fixed_setup(tmp_path / "rates.csv")
    assert points.tolist() == [[0, 0], [0, 1], [2, 0]]
    assert rates == pytest.approx([0.8, 0.5, 0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y,rate\n0,0,80\n0,1,1\n1,0,1\n", "row 2: needs a rate between 0 and 1"),
        ("x,y,rate\n0,0,1\n1,0,1\n2,0,1\n", "not a line"),
        ("x,y,rate\n0,0,1\n100,0,1\n0,100,1\n", "row 3: is too far"),
        ("x,y,hits\n0,0,1\n", "needs a `rate` column"),
    ],
)
def test_a_faulty_fixed_setup_table_is_named(tmp_path, text, cause):
    (tmp_path / "rates.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_fixed_setup(tmp_path / "rates.csv")

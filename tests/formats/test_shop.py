import numpy as np
import pytest

from tagrover.errors import InputError
from tagrover.formats.shop import read_catalogue, read_expected, read_zones

EPC = "3074257BF7194E4000001A85"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "file.csv").write_text(text, encoding="utf-8")
        return tmp_path / "file.csv"

    return save


@pytest.mark.parametrize("text", [f"{EPC}\n", f",,{EPC.lower()},,\n,,{EPC},,\n", f"Stock\n\nEPC;Name\n{EPC};Tea\n"])
def test_expected_epcs(saved, text):
    expected = read_expected(saved(text))
    assert (expected.epcs, expected.quantities) == ([EPC], {})


@pytest.mark.parametrize("row", ["{}", "Tea,{}"])
def test_a_list_that_is_cut_off_in_an_epc_is_refused(saved, row):
    text = "\n".join(map(row.format, ["epc", f"0x{EPC}", "epc", EPC[:16]]))
    with pytest.raises(InputError, match="seems cut off"):
        read_expected(saved(text))
    assert read_expected(saved(text + "\n")).epcs == [EPC, EPC[:16]]
    assert read_expected(saved(text + "0" * 8)).epcs == [EPC, EPC[:16] + "0" * 8]


@pytest.mark.parametrize(
    "text",
    [
        "gtin,quantity\n00614141123452,3\n",
        "EAN;Qty\n614141123452;2\n0614141123452;1,0\nTotal;3\n",
    ],
)
def test_expected_quantities(saved, text):
    assert read_expected(saved(text)).quantities == {"00614141123452": 3}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("6.14141E+11,3", "a spreadsheet turned this GTIN"),
        ("614141123453,3", "check digit would be 2"),
        ("614141123452,1.200", "thousands separator"),
        ("614141123452,-1", "not a number of items"),
        ("614141123452,", "its quantity"),
        ("614141123452,1e12", "limit"),
    ],
)
def test_a_doubtful_quantity_is_refused(saved, row, cause):
    with pytest.raises(InputError, match=cause):
        read_expected(saved(f"gtin,quantity\n{row}\n"))


def test_a_catalogue_names_gtins_and_epcs(saved):
    names = read_catalogue(saved(f'Barcode,EPC,Description\n614141123452,,"Tea, green"\n,{EPC},=1+1\n'))
    assert names == {"00614141123452": "Tea, green", EPC: "=1+1"}


def test_zones_take_units_and_corners_in_any_order(saved):
    (zone,) = read_zones(saved("Shelf;Department;x_min (cm);y_min;x_max (cm);y_max\nA1;Toys;250;1,5;100;4\n"))
    assert (zone.name, zone.department) == ("A1", "Toys")
    assert np.array_equal([zone.low, zone.high], [[1, 1.5, -np.inf], [2.5, 4, np.inf]])
    with pytest.raises(InputError, match="row 2: needs all of"):
        read_zones(saved("zone,x_min,y_min,x_max,y_max\nA1,0,0,,4\n"))


def test_accents_give_one_name_however_they_are_encoded(saved):
    zones = read_zones(saved("zone,x_min,y_min,x_max,y_max\nCaf\u00e9,0,0,1,1\nCafe\u0301,1,0,2,1\n"))
    assert zones[0].name == zones[1].name


@pytest.mark.parametrize(
    ("read", "text"),
    [(read_catalogue, "gtin,name\n614141123452,\n"), (read_zones, "zone,x_min,y_min,x_max,y_max\n,0,0,1,1\n")],
)
def test_a_list_without_names_is_refused(saved, read, text):
    with pytest.raises(InputError, match="names no"):
        read(saved(text))


@pytest.mark.parametrize(("last", "names"), [("Total,3,0,7,2.5", ["A", "B"]), ("Total,0,0,5,1.5", ["A", "B", "Total"])])
def test_a_row_of_sums_is_no_zone(saved, last, names):
    zones = read_zones(saved(f"zone,x_min,y_min,x_max,y_max\nA,0,0,2,1\nB,3,0,5,1.5\n{last}\n"))
    assert [zone.name for zone in zones] == names

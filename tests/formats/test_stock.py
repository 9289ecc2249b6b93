import csv
import json
from datetime import UTC, datetime
from xml.etree import ElementTree
from zipfile import ZipFile

import jsonschema
import numpy as np
import pytest

from tagrover.errors import InputError
from tagrover.formats.epcis import write_epcis
from tagrover.formats.run import write_summary
from tagrover.formats.stock import read_stock, read_tag_map, write_stock
from tagrover.stock.listing import StockList

EPCS = ["3074257BF7194E4000001A85", "000000000000000000001234", "E200001A04110173104096CE"]


@pytest.fixture
def stock():
    stock = StockList.of_epcs(EPCS)
    stock.status[:], stock.reads[:], stock.views[:] = ["found", "unexpected", "missing"], [9, 1, 0], [4, 0, 7]
    stock.product[:], stock.zone[:] = ["=1+1", "<b>", ""], ["@Shelf 1/a", "", ""]
    stock.position[0], stock.sigma_m[0], stock.last_seen[0] = [-1.5, 2.25, 1], 0.1, 1.7e9
    stock.previous[2], stock.previous_sigma_m[2], stock.seen_from[2] = [3, 4, np.nan], 0.3, [3, 5]
    return stock


def test_a_count_reads_back(tmp_path, stock):
    write_stock(tmp_path, stock)
    write_summary(tmp_path, "count", {})
    back = read_stock(tmp_path)
    for column in "epc", "gtin", "status", "position", "sigma_m", "previous", "previous_sigma_m", "seen_from", "views":
        np.testing.assert_equal(getattr(back, column), getattr(stock, column))
    assert read_tag_map(tmp_path).epcs.names == EPCS[:1]


def test_an_empty_count_reads_back_and_another_verb_is_refused(tmp_path):
    write_summary(tmp_path, "localize", {})
    with pytest.raises(InputError, match="not the run folder of a count"):
        read_stock(tmp_path)
    write_stock(tmp_path, StockList.blank([]))
    assert len(read_stock(tmp_path)) == 0


def test_formulas_stay_text_in_every_csv_and_numbers_stay_numbers(tmp_path, stock):
    write_stock(tmp_path, stock)
    items, products, zones = (
        list(csv.DictReader((tmp_path / f"{name}.csv").read_text().splitlines()))
        for name in ("stock", "products", "zones")
    )
    assert (items[0]["product"], items[0]["x"], items[1]["x"], items[1]["epc"]) == ("'=1+1", "-1.5", "", EPCS[1])
    assert (products[-1]["product"], products[-1]["found"], zones[-1]["zone"]) == ("'=1+1", "1", "'@Shelf 1/a")


def test_the_workbook_holds_codes_and_names_as_text(tmp_path, stock):
    write_stock(tmp_path, stock)
    with ZipFile(tmp_path / "stock.xlsx") as workbook:
        sheets = [ElementTree.fromstring(workbook.read(f"xl/worksheets/sheet{n}.xml")) for n in (1, 2, 3)]
    assert {*EPCS, "80614141123458", "6789", "=1+1"} <= {text.text for text in sheets[0].findall(".//{*}is/{*}t")}
    assert not any(sheet.findall(".//{*}f") for sheet in sheets)
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".csv", ".csv", ".csv", ".xlsx"]


@pytest.fixture
def document(tmp_path, stock):
    write_epcis(tmp_path / "epcis.json", stock, datetime(2026, 1, 1, tzinfo=UTC))
    return json.loads((tmp_path / "epcis.json").read_text())


def test_epcis_observes_only_what_was_read(document):
    assert [(event["eventTime"], event["epcList"]) for event in document["epcisBody"]["eventList"]] == [
        ("2026-01-01T00:00:00.000Z", [f"urn:epc:raw:96.x{EPCS[1]}"]),
        ("2023-11-14T22:13:20.000Z", ["urn:epc:id:sgtin:0614141.812345.6789"]),
    ]


def test_epcis_follows_the_schema_of_gs1(data, document):
    schema = json.loads((data / "rfid/gs1/EPCIS-JSON-Schema.json").read_text())
    assert not list(jsonschema.Draft7Validator(schema).iter_errors(document))


def test_a_long_list_goes_on_in_further_sheets(tmp_path, stock, monkeypatch):
    monkeypatch.setattr("tagrover.formats.stock.CHUNK", 2)
    monkeypatch.setattr("tagrover.formats.stock._SHEET_ROWS", 2)
    write_stock(tmp_path, stock)
    with ZipFile(tmp_path / "stock.xlsx") as workbook:
        sheets = [workbook.read(f"xl/worksheets/sheet{n}.xml").decode() for n in (1, 2)]
    assert [[epc for epc in EPCS if epc in sheet] for sheet in sheets] == [EPCS[:2], EPCS[2:]]

import math

import numpy as np
import pytest
from pytest import approx

from tagrover.errors import InputError
from tagrover.formats.cells import clean_epc, parse_date, parse_number
from tagrover.formats.reads import ReadFile
from tagrover.formats.table import EPC_HEADINGS, read_table
from tagrover.formats.tags import read_tags
from tagrover.world import Reads

A, B = "E28069950000501822244410", "000000000000000000001234"
NOON = 1760961600.0  # 2025-10-20 12:00 UTC


@pytest.fixture
def saved(tmp_path):
    def path(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return tmp_path / "t.csv"

    return path


def all_reads(path):
    return Reads.join(list(ReadFile(path)))


@pytest.mark.parametrize("text", ["e280ab", " E2-80-AB ", "e2 80 ab", "b'e280ab'", "0xE280AB", '="E280AB"', "'E280AB"])
def test_epc_spellings(text):
    assert clean_epc(text) == "E280AB"


@pytest.mark.parametrize(
    ("text", "value"),
    [("−54,5", -54.5), ("1.673.510.966,5", 1673510966.5), ("1,234.5", 1234.5), ("1 234", 1234), ("1,234", 1.234)],
)
def test_number_spellings(text, value):
    assert parse_number(text) == value


@pytest.mark.parametrize(
    "text",
    [
        "2025-10-20T09:00:00.5000000-03:00",
        "2025/10/20 12:00:00.500",
        "20.10.2025 12:00:00,5",
        "20-Oct-2025 12:00:00.5",
        "10/20/25 12:00:00.5 PM",
    ],
)
def test_date_spellings(text):
    assert parse_date(text) == NOON + 0.5


@pytest.mark.parametrize(
    "text",
    [
        f"time,epc,antenna,rssi_dbm\n{NOON},{A},2,-54.5\n{NOON + 1},{B},1,-60\n",
        f"\ufeffStock take, aisle 3\r\n\r\nTimestamp;EPC;Ant;RSSI\r\n{NOON:.0f}000;{A};2;-54,5\r\n;;;\r\n{NOON + 1:.0f}000;{B};1;-60\r\nTotal;2",  # noqa: E501
        f"// 20/10/2025\n// Timestamp, EPC, TID, Antenna, RSSI\n2025-10-20T12:00:00Z;{A};;2;-54,5\n2025-10-20T12:00:01Z;{B};;1;-60",  # noqa: E501
        f"TAG_READ,,{A.lower()},reader-01,2,2025/10/20 12:00:00.0,-54.5\nTAG_READ,,{B},reader-01,1,2025/10/20 12:00:01.0,-60",  # noqa: E501
        f"Date\tTime\tPort\tPeakRSSI\tEPC\n20.10.2025\t12:00:01\tAntenna 1\t-6000\t{B}\n20.10.2025\t12:00:00\t2\t-5450\tb'{A}'",  # noqa: E501
        f"time,epc,antenna,rssi\n{NOON},{A},2,-54.5\ntime,epc,antenna,rssi\n{NOON + 1},{B},1,-60\n{NOON + 2},E280",
    ],
    ids=["clean", "spreadsheet", "itemtest", "no header", "unsorted", "joined and cut off"],
)
def test_exports_give_the_same_reads(saved, text):
    reads = all_reads(saved(text))
    assert [reads.epcs.names[tag] for tag in reads.tag] == [A, B]
    assert [column.tolist() for column in (reads.time, reads.port, reads.rssi_dbm)] == [
        [NOON, NOON + 1],
        [2, 1],
        [-54.5, -60],
    ]


@pytest.mark.parametrize(
    ("heading", "values", "turns"),
    [
        ("phase", [90, 270.5], [0.25, 270.5 / 360]),
        ("PhaseAngle", [math.pi / 2, -math.pi / 2], [0.25, 0.75]),
        ("phase_angle", [1024, 12], [0.25, 12 / 4096]),
        ("phase_deg", [3.6, 0], [0.01, 0]),
        ("Phase (rad)", [0, 6], [0, 6 / math.tau]),
        ("phase", [-32768, 16384], [0.5, 0.25]),
        ("phase", [204, 352], [np.nan, np.nan]),
        ("phase_rad", [90, 270], [np.nan, np.nan]),
    ],
)
def test_phase_is_used_only_where_its_unit_is_clear(saved, heading, values, turns):
    file = ReadFile(saved(f"epc,{heading}\n" + "".join(f"{A},{value}\n" for value in values)))
    assert next(iter(file)).phase / math.tau == approx(turns, nan_ok=True, abs=1e-6)
    assert any("phase" in problem for problem in file.problems) == np.isnan(turns[0])


def test_counts_and_frequencies(saved):
    reads = all_reads(saved(f'epc,ReadCount,Frequency\n{A},"1,200",920625\n{B},,47\n{B},3.0,865.7\n'))
    assert (reads.count.tolist(), reads.frequency_mhz) == ([1200, 1, 3], approx([920.625, np.nan, 865.7], nan_ok=True))


def test_chunks_come_in_time_order_with_one_index(saved):
    times = np.random.default_rng(0).permutation(20_000)
    chunks = list(ReadFile(saved("time,epc\n" + "".join(f"{time},{time % 7:024X}\n" for time in times))))
    reads = Reads.join(chunks)
    assert len(chunks) > 1 and reads.time.tolist() == list(range(20_000))
    assert [int(reads.epcs.names[tag], 16) for tag in reads.tag] == [time % 7 for time in range(20_000)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"epc\n{A}\n\n3.03E+23\n", r"row 4: epc: a spreadsheet turned this EPC into the number 3\.03E\+23"),
        (f"3,03E+23;-60\n{A};-60\n", "row 1: epc: a spreadsheet"),
        (f"x,oops,,1,-60\nx,{A},25-3,1,-60\n", "row 1: epc: 'oops' is not an EPC"),
        (f"time,epc\n1.67351E+09,{A}\n", "rounded the time"),
        (f"time,epc\n45950.601,{A}\n", "day number"),
        (f"time,epc\n01/02/2024 10:00:00,{A}\n", "day or the month first"),
        (f"epc,rssi\n{A},-54,5\n", "row 2: has more than the table's 2 cells"),
        (f"epc,rssi\n{A},3500\n", "not in dBm"),
        (f'epc,note\n{A},"open\n{B},shut\n', "quote"),
        (f"epc,rssi,RSSI\n{A},-50,-60\n", "two rssi columns"),
        (f"{A},{B}\n", "both look like EPCs"),
        ("time,rssi\n1,-60\n", "no epc column"),
        ("", "is empty"),
    ],
)
def test_refusals_name_the_cause(saved, text, message):
    with pytest.raises(InputError, match=message):
        ReadFile(saved(text))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_other_encodings_are_named(saved, encoding):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read_table(saved(f"epc,name\n{A},Café\n", encoding), {"epc": ()}, ["epc"])


def test_text_stays_as_typed_and_epcs_are_found_under_any_heading(saved):
    path = saved(f'Kennung;Product Name\n{A};"=1+1; ""big""\nand <b>"\n{B};Total\n')
    table = read_table(path, {"epc": EPC_HEADINGS, "product": ("product name",), "zone": ()}, ["epc"])
    assert (table.epcs(), table.text("product")) == ([A, B], ['=1+1; "big"\nand <b>', "Total"])
    assert ("zone" in table, table.text("zone")) == (False, ["", ""])


@pytest.mark.parametrize(
    "text",
    [
        f"epc,x,y,z\n{A},1.5,-2,0.5\n{B},,,\n{A},1.5,-2,0.5\n",
        f"Survey\nZ (cm);Y (mm);X;Tag ID\n50;-2000;1,5;{A}\n",
        f"{A},1.5,-2,0.5\n",
        f"epc   x   y   z\n{A}  1.5  -2  0.5\n",
    ],
)
def test_tag_files_give_the_same_tags(saved, text):
    tags = read_tags(saved(text))
    assert (tags.epcs.names, tags.position.tolist(), tags.sigma_m.tolist()) == ([A], [[1.5, -2, 0.5]], [0.05])


def test_a_tags_optional_columns(saved):
    tags = read_tags(saved(f"epc,x,y,yaw_deg,sigma_m\n{A},1,2,90,0.3\n"))
    assert (tags.position[0, 2], *tags.yaw, *tags.sigma_m) == approx((np.nan, math.pi / 2, 0.3), nan_ok=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"epc,x,y\n{A},1,2\n{A},1,3\n", "row 3: .* another place in row 2"),
        (f"epc,x,y\n{A},1,\n", "both x and y"),
        (f"epc,x,y,yaw\n{A},1,2,3\n", "yaw_deg or yaw_rad"),
        (f'epc,x_mm,y\n{A},"1,250",2\n{B},900,2\n', "row 2: x: 1,250 may have a decimal mark or a thousands"),
        (f"id,north,east\n{A},1,2\n", "no x column"),
    ],
)
def test_tag_refusals(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_tags(saved(text))


def test_part_of_an_epc_at_a_cut_is_no_tag(saved):
    assert ReadFile(saved(f"time,epc\n1,{A}\n2,{A[:8]}")).epcs.names == [A]
    assert ReadFile(saved(f"time,epc\n1,{A}\n2,{A[:8]}\n")).epcs.names == [A, A[:8]]

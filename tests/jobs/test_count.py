import csv
import json
import re
import shutil
from dataclasses import replace
from functools import partial
from urllib.parse import unquote
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pytest
from stock.aisle import drive, errors, gtin, save, shelf

import tagrover
from tagrover.formats.map_server import write_map
from tagrover.formats.recording import BagRecorder
from tagrover.formats.shop import read_catalogue
from tagrover.formats.stock import read_stock
from tagrover.formats.table import write_table
from tagrover.formats.tags import read_tags
from tagrover.geometry import compose
from tagrover.sim.catalogue import make_store
from tagrover.sim.route import drive_route, survey_route
from tagrover.sim.simulator import Simulator
from tagrover.stock.registration import moved_journal, moved_points
from tagrover.world import NO_READS

EPCS, POSITION = shelf(80, 12.0)
ELSEWHERE = np.array([20.0, -7.0, 2.0])


def rows(run):
    return {row["epc"]: row for row in csv.DictReader((run.folder / "stock.csv").read_text().splitlines())}


def having(run, status):
    return {epc for epc, row in rows(run).items() if row["status"] == status}


def placed(run, epcs=EPCS):
    tags = read_stock(run.folder).tag_map()
    return tags.position[tags.epcs.find(epcs)]


def changed(**options):
    """Item 10 is gone, and item 20 has moved by 3 m."""
    position = POSITION.copy()
    position[10, 1], position[20, 0] = 1000, position[20, 0] + 3
    return drive(EPCS, position, **{"until_x": 14, "seed": 1} | options)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    home = tmp_path_factory.mktemp("first")
    return tagrover.count(save(home / "drive", drive(EPCS, POSITION, until_x=14)), out=home / "run")


def test_a_first_count_finds_and_places_everything(first):
    assert having(first, "found") == set(EPCS)
    assert np.median(errors(placed(first), POSITION)) < 0.05
    assert rows(first)[EPCS[7]].items() >= {"gtin": gtin(1), "serial": "7", "method": "phase"}.items()


def test_the_command_reports_missing_moved_and_an_outage_with_names(first, tmp_path, cli):
    (tmp_path / "names.csv").write_text(f"gtin,name\n{gtin(2)},Green tea\n")
    (tmp_path / "zones.csv").write_text("zone,department,x_min,y_min,x_max,y_max\nA1,Drinks,0,1,4,2\n")
    later = save(tmp_path / "drive", changed(silent=(8, 99)))
    lists = "--catalogue", tmp_path / "names.csv", "--zones", tmp_path / "zones.csv"
    said = cli("count", later, "--previous", first.folder, *lists, "--out", tmp_path / "run").stdout
    run = replace(first, folder=tmp_path / "run")
    assert (having(run, "missing"), having(run, "moved")) == ({EPCS[10]}, {EPCS[20]})
    assert rows(run)[EPCS[10]].items() >= {"product": "Green tea", "zone": "A1", "department": "Drinks"}.items()
    assert rows(run)[EPCS[-1]].items() >= {"status": "unchecked", "reason": "reader down"}.items()
    assert "reader_down" in (run.folder / "events.csv").read_text()
    assert "1 moved, 1 missing" in said
    assert said.rstrip().endswith("report.html")


def test_a_previous_count_in_another_frame_is_fitted_and_not_called_moved(first, tmp_path):
    later = save(tmp_path / "drive", moved_journal(ELSEWHERE, changed()))
    run = tagrover.count(later, previous=first.folder, out=tmp_path / "run")
    assert (having(run, "missing"), having(run, "moved")) == ({EPCS[10]}, {EPCS[20]})
    assert "another frame" in run.summary["problems"][0]


def test_frames_that_cannot_be_tied_are_not_compared(first, tmp_path):
    later = save(tmp_path / "drive", moved_journal(ELSEWHERE, drive(EPCS[:2], POSITION[:2], until_x=14)))
    run = tagrover.count(later, previous=first.folder, out=tmp_path / "run")
    assert (run.summary["found"], run.summary["unchecked"]) == (2, 78)


def test_a_survey_brings_positions_into_its_own_frame(first, tmp_path):
    truth = moved_points(ELSEWHERE, POSITION)
    lines = (f"{epc},{x},{y},{z}\n" for epc, (x, y, z) in zip(EPCS[::8], truth[::8], strict=True))
    (tmp_path / "tags.csv").write_text("epc,x,y,z\n" + "".join(lines))
    run = tagrover.count(first.folder.parent / "drive", tags=tmp_path / "tags.csv", out=tmp_path / "run")
    assert np.median(errors(placed(run), truth)) < 0.05


def test_two_drives_make_one_count(first, tmp_path):
    drives = save(tmp_path / "a", changed(silent=(7, 99))), save(tmp_path / "b", changed(silent=(-1, 7)))
    run = tagrover.count(drives, previous=first.folder, out=tmp_path / "run")
    assert (having(run, "missing"), having(run, "moved"), run.summary["found"]) == ({EPCS[10]}, {EPCS[20]}, 78)
    assert (run.folder / "drive-2" / "trajectory.tum").is_file()


def test_reads_alone_are_counted_and_nothing_is_missing(first, tmp_path):
    reads = save(tmp_path / "drive", changed()) / "reads.csv"
    run = tagrover.count(reads=reads, previous=first.folder, out=tmp_path / "run")
    assert (run.summary["found"], run.summary["placed"]) == (79, 0)
    assert rows(run)[EPCS[10]].items() >= {"status": "unchecked", "reason": "no poses"}.items()


def test_a_reader_that_never_answered_loses_nothing(first, tmp_path):
    later = save(tmp_path / "drive", changed(silent=(-1, 99)))
    run = tagrover.count(later, previous=first.folder, out=tmp_path / "run")
    assert {(row["status"], row["reason"]) for row in rows(run).values()} == {("unchecked", "reader down")}


def test_without_antennas_it_counts_and_says_why_nothing_is_placed(tmp_path):
    (save(tmp_path / "drive", changed()) / "robot.toml").unlink()
    summary = tagrover.count(tmp_path / "drive", out=tmp_path / "run").summary
    assert (summary["found"], summary["placed"]) == (79, 0)
    assert "--robot" in summary["problems"][0]


def test_lidar_drives_without_a_map_share_a_frame_by_their_tags(tmp_path):
    store = make_store("lab")
    other = replace(store, start=np.array([*survey_route(store)[40], 1.0]))
    for name, each in ("a", store), ("b", other):
        with BagRecorder(tmp_path / name, store.robot) as bag:
            for frame, _ in drive_route(Simulator(each), survey_route(each)):
                bag.write(frame)
    both = tagrover.count([tmp_path / "a", tmp_path / "b"], start=store.start, out=tmp_path / "both")
    again = tagrover.count(tmp_path / "b", previous=both.folder, out=tmp_path / "again")
    assert again.summary["found"] == 51
    for run in both, again:
        assert np.median(errors(placed(run, store.tags.epcs.names), store.goods.position)) < 0.25


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A first count on the lab's map, and the frames and truths of its drive."""
    home, store = tmp_path_factory.mktemp("lab"), make_store("lab")
    steps = list(drive_route(Simulator(store), survey_route(store)))
    write_map(home / "map.yaml", store.grid)

    def count(name, frames, **options):
        with BagRecorder(home / f"{name}-drive", store.robot) as bag:
            for frame in frames:
                bag.write(frame)
        known = {"map": home / "map.yaml", "start": store.start, "phase": False}
        return tagrover.count(home / f"{name}-drive", out=home / name, **known, **options)

    first = count("first", [frame for frame, _ in steps])
    return steps, partial(count, previous=first.folder)


def test_own_poses_are_not_taken_to_be_in_the_maps_frame(lab):
    steps, count = lab
    frames = [replace(frame, map_from_base=compose(ELSEWHERE, truth.map_from_base)) for frame, truth in steps]
    assert count("own", frames).summary["found"] == 51


def test_a_reader_clock_that_slipped_moves_nothing(lab):
    steps, count = lab
    frames = [
        replace(frame, reads=replace(earlier.reads, time=earlier.reads.time + 8))
        for (frame, _), (earlier, _) in zip(steps[80:], steps, strict=False)
    ]
    summary = count("late", [replace(frame, reads=NO_READS) for frame, _ in steps[:80]] + frames).summary
    assert summary["drives"][0]["time_offset_s"] == pytest.approx(-8, abs=0.5)
    assert summary["moved"] == summary["missing"] == 0


def test_real_shelves(data, tmp_path):
    shelves = data / "rfid/shelves"
    run = tagrover.count(
        shelves / "drive15", robot=shelves / "robot.toml", tags=shelves / "tags-given.csv", out=tmp_path
    )
    scored = read_tags(shelves / "tags-scored.csv")
    assert np.median(errors(placed(run, scored.epcs.names), scored.position)) < 0.08


def test_real_stock_take(data, tmp_path):
    take = data / "rfid/stock-take"
    summary = tagrover.count(reads=take / "keonn-run01.csv.gz", expected=take / "expected.csv", out=tmp_path).summary
    assert [summary[status] for status in ("found", "unexpected", "unchecked", "missing")] == [1171, 3844, 174, 0]


def test_a_count_replaces_its_previous_one_but_never_its_drive(first, tmp_path):
    shutil.copytree(first.folder, out := tmp_path / "run")
    run = tagrover.count(save(tmp_path / "drive", changed()), previous=out, out=out)
    assert having(run, "missing") == {EPCS[10]}
    assert rows(tagrover.open_run(run.summary["earlier_run"])) == rows(first)
    with pytest.raises(tagrover.InputError, match="lies in --out"):
        tagrover.count(shutil.move(tmp_path / "drive", out), out=out)


def test_names_stay_text_in_every_output_and_come_back(first, tmp_path, cli):
    names = ["=1+1", "<script>alert(1)</script>", "<r>a</r>", "b;@SUM(1)", '-5" & [red]']
    catalogue = {gtin(number): name for number, name in enumerate(names)}
    write_table(tmp_path / "names.csv", ["gtin", "name"], catalogue.items())
    write_table(tmp_path / "zones.csv", ["zone", "x_min", "y_min", "x_max", "y_max"], [[names[1], 0, 0, 99, 9]])
    (reads := tmp_path / "\x1b[31m.csv").write_text("\n".join(["epc", *EPCS]))
    lists = {"catalogue": tmp_path / "names.csv", "zones": tmp_path / "zones.csv"}
    folder = tagrover.count(first.summary["inputs"]["drives"], out=tmp_path / "run", **lists).folder

    for name in "stock.csv", "products.csv":
        assert read_catalogue(folder / name).items() >= catalogue.items()
        assert not re.search(r"""[,;]"?(=1|@S|-5")""", (folder / name).read_text())
    with ZipFile(folder / "stock.xlsx") as workbook:
        sheet = ElementTree.fromstring(workbook.read("xl/worksheets/sheet1.xml"))
    assert set(names) <= {text.text for text in sheet.findall(".//{*}is/{*}t")} and not sheet.findall(".//{*}f")
    (event,) = json.loads((folder / "epcis.json").read_text())["epcisBody"]["eventList"]
    assert "<" not in event["bizLocation"]["id"] and unquote(event["bizLocation"]["id"]).endswith(names[1])
    assert names[1] not in (folder / "report.html").read_text()
    assert "?[31m.csv" in cli("count", "--reads", reads, "--out", tmp_path / "named").stderr

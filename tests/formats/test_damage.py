"""Whatever is done to a file, it gives sound values or an InputError."""

import gzip
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import pytest
from formats.bags import KINDS, Bag
from formats.test_carmen import flaser
from formats.test_recording import ROBOT, random_frames, record
from hypothesis import given
from hypothesis import strategies as st

from tagrover.errors import InputError
from tagrover.formats.cells import clean_epc, guard_text, parse_date, parse_iso_dates, parse_number, unguard_text
from tagrover.formats.commands import read_commands
from tagrover.formats.drive import open_drive
from tagrover.formats.fixed_setup import read_fixed_setup
from tagrover.formats.map_server import write_map
from tagrover.formats.model import read_model, write_model
from tagrover.formats.recording import BagRecorder
from tagrover.formats.robot import write_robot
from tagrover.formats.run import write_summary
from tagrover.formats.shop import read_catalogue, read_expected, read_zones
from tagrover.formats.stock import read_stock, write_stock
from tagrover.jobs.config import load_config
from tagrover.jobs.inspect import inspect
from tagrover.sensors.reader import ReaderModel
from tagrover.stock.listing import StockList
from tagrover.world import Command, OccupancyGrid

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
EPC = "E28069950000501822244410"
ROBOTLASER = "ROBOTLASER1 0 -1 3 0.25 50 0.1 0 3 1 2 3 0 1 0 0 1 0 0 0 0 0 0 0 {0} host {0}\n"
TEXTS = {
    "a.log": "PARAM robot_front_laser_max 50\n" + "\n".join(flaser(stamp=stamp) for stamp in range(5)),
    "b.log": "".join(map(ROBOTLASER.format, range(4))),
    "reads.csv": "time,epc,antenna,rssi,phase,frequency,count\n" + f"1700000000.5,{EPC},1,-60,12.5,920.5,2\n" * 4,
    "export.csv": f"TAG_READ;{EPC};1;2016/02/11 17:53:45.049;-66,5\n" * 4,
    "tags.csv": f"epc,x,y,z,yaw_deg,sigma_m\n{EPC},1,2,3,90,0.1\nAB12,4,5,6,,\n",
    "poses.tum": "".join(f"{time} 1 2 0 0 0 0 1\n" for time in range(5)),
}
SAMPLES = [*TEXTS, "a.log.gz", "reads.csv.gz", "robot.toml", "map.yaml", "map.png", "map.pgm", "recording", *KINDS]
LISTS = {
    read_expected: f"epc,gtin,quantity\n{EPC},,\n,00614141123452,3\n,4006381333931,12\nTotal,,15\n",
    read_catalogue: f'gtin;epc;name\n614141123452;;"Tea; green"\n;{EPC};Caf\u00e9\n',
    read_zones: "zone,department,x_min (cm),y_min,x_max,y_max,z_max\nA1,Toys,0,1,2,3,\nB,,-1,-1,4.5,4,2\n",
    read_fixed_setup: "x,y,detections,attempts\n0,0,90,100\n0,1,5,10\n2,0,0,10\n3,1,1,10\n",
    load_config: '[localization]\nparticles = 2000\nlidar_model = "beam"\n[mapping]\nresolution = 0.1',
}
STORED = ["stock.csv", "summary.json", "model.json", "model.npz", "drive.mcap"]
pieces = st.binary(max_size=8) | st.sampled_from(
    [b"\xff" * 8, b"\0" * 8, b"nan", b"1e999", b"9e99", b"-", b'"', b"\n", b",", b" "]
)
edits = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 8) | st.none(), pieces), max_size=4)
kept = st.just(1.0) | st.floats(0, 1)


@pytest.fixture(scope="module", params=SAMPLES)
def sample(request, tmp_path_factory):
    """The file to damage, its sound content, and the path to open."""
    name, folder = request.param, tmp_path_factory.mktemp("sample")
    file = path = folder / name
    if name in KINDS:
        with Bag(folder, name) as bag:
            bag.drive(scans=20)
        file = path = bag.path if bag.ros1 else next(bag.path.glob("drive.*"))
    elif name == "recording":
        record(folder, random_frames(6))
        file = path = folder / "drive.mcap"
    elif name == "robot.toml":
        write_robot(file, ROBOT)
    elif name.startswith("map"):
        write_map(path := folder / "map.yaml", OccupancyGrid(np.eye(9, dtype=np.int8) * 100, 0.1, np.zeros(3)))
        if name == "map.pgm":
            (file := folder / "map.png").write_bytes(b"P5 3 3 255 123456789")
    else:
        content = TEXTS[name.removesuffix(".gz")].encode()
        file.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    inspect(path)
    return file, file.read_bytes(), path


def damaged(content, edits, kept):
    content = bytearray(content)
    for share, removed, inserted in edits:
        at = int(share * len(content))
        content[at : at + (len(inserted) if removed is None else removed)] = inserted
    return content[: int(kept * len(content))]


@given(edits=edits, kept=kept)
def test_damage_never_gives_a_traceback(sample, edits, kept):
    file, content, path = sample
    file.write_bytes(damaged(content, edits, kept))
    with suppress(InputError):
        if inspect(path).kind == "drive":
            frames = list(open_drive(path).frames())
            assert len({f"{frame.time:.6f}" for frame in frames}) == len(frames)
            assert all(np.isfinite(frame.odom_from_base).all() for frame in frames if frame.odom_from_base is not None)


@pytest.fixture(scope="module", params=[*LISTS, *STORED])
def other(request, tmp_path_factory):
    """The same for what `inspect` does not open, with the call that reads it."""
    folder = tmp_path_factory.mktemp("other")
    if request.param in LISTS:
        (file := folder / "list").write_text(LISTS[request.param], encoding="utf-8")
        read = partial(request.param, file)
    elif (file := folder / request.param).stem == "model":
        write_model(folder, ReaderModel.generic(ROBOT.antennas))
        read = partial(read_model, folder)
    elif file.stem == "drive":
        with BagRecorder(folder, ROBOT) as recorder:
            for frame in random_frames(6):
                recorder.write(frame, Command(0.3, 0.1))
        read = partial(read_commands, folder, "/scan")
    else:
        stock = StockList.of_epcs([EPC, "AB12"])
        stock.status[:], stock.position[0], stock.views[0] = "found", 1.5, 3
        write_stock(folder, stock)
        write_summary(folder, "count", {})
        read = partial(read_stock, folder)
    read()
    return file, file.read_bytes(), read


@given(edits=edits, kept=kept)
def test_nor_does_damage_to_lists_and_stored_runs(other, edits, kept):
    file, content, read = other
    file.write_bytes(damaged(content, edits, kept))
    with suppress(InputError):
        assert read() is not None


@given(st.text("0123456789-+.,:/ TEZ'\"=bMarPM", max_size=24) | st.text())
def test_a_cell_gives_a_value_or_a_cause(text):
    for parse, kind in (clean_epc, str), (parse_number, float), (parse_date, float):
        with suppress(ValueError):
            assert isinstance(parse(text), kind)


@given(st.datetimes(datetime(1990, 1, 1), datetime(2090, 1, 1)), st.sampled_from(["%Y/%m/%d", "%d.%m.%Y", "%b %d, %Y"]))
def test_dates_come_back(moment, spelling):
    seconds = moment.replace(tzinfo=UTC).timestamp()
    assert parse_date(moment.strftime(f"{spelling} %I:%M:%S.%f %p")) == seconds
    assert parse_iso_dates([str(moment)]) == parse_iso_dates([f"{moment + timedelta(hours=2)}+02:00"]) == [seconds]


@given(st.text("=+-@';a \t"))
def test_guarded_text_holds_no_formula_and_comes_back(text):
    assert not any(cell.startswith(tuple("=+-@\t")) for cell in guard_text(text).split(";"))
    assert unguard_text(guard_text(text)) == text

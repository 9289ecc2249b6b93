"""Whatever is done to a file, it gives sound values or an InputError."""

import gzip
from contextlib import suppress

import numpy as np
import pytest
from formats.bags import KINDS, Bag
from formats.test_carmen import flaser
from formats.test_recording import ROBOT, random_frames, record
from hypothesis import given
from hypothesis import strategies as st

from tagrover.errors import InputError
from tagrover.formats.drive import open_drive
from tagrover.formats.map_server import write_map
from tagrover.formats.robot import write_robot
from tagrover.jobs.inspect import inspect
from tagrover.world import OccupancyGrid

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
pieces = st.binary(max_size=8) | st.sampled_from(
    [b"\xff" * 8, b"\0" * 8, b"nan", b"1e999", b"9e99", b"-", b'"', b"\n", b",", b" "]
)
edits = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 8) | st.none(), pieces), max_size=4)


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


@given(edits=edits, kept=st.just(1.0) | st.floats(0, 1))
def test_damage_never_gives_a_traceback(sample, edits, kept):
    file, content, path = sample
    damaged = bytearray(content)
    for share, removed, inserted in edits:
        at = int(share * len(damaged))
        damaged[at : at + (len(inserted) if removed is None else removed)] = inserted
    file.write_bytes(damaged[: int(kept * len(damaged))])
    with suppress(InputError):
        if inspect(path).kind == "drive":
            frames = list(open_drive(path).frames())
            assert len({f"{frame.time:.6f}" for frame in frames}) == len(frames)
            assert all(np.isfinite(frame.odom_from_base).all() for frame in frames if frame.odom_from_base is not None)

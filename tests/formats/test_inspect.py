import pytest
from formats.bags import START, Bag

from tagrover.errors import InputError
from tagrover.formats.drive import open_drive
from tagrover.formats.table import EPC_HEADINGS, read_table
from tagrover.jobs.inspect import inspect
from tagrover.world import Lidar, Robot


def test_a_drive_is_described_with_its_faults(tmp_path):
    with Bag(tmp_path) as bag:
        bag.drive()
        bag.odometry(START + 1.1, 50.0)
        bag.scan(START + 1.1, [0, 0])
    (tmp_path / "reads.csv").write_text(f"time,epc,antenna,rssi\n{START + 0.5},AB12,3,-60\n{START + 9},AB12,3,-60\n")
    description = inspect(tmp_path)
    facts = description.facts
    assert (facts["Frames"], facts["Reads"], facts["Tags"], facts["Reads outside the drive"]) == (11, 2, 1, 1)
    assert facts["Lidar /scan"].startswith("11 scans of 2 to 3 beams")
    for problem, words in zip(description.problems, ["no return", "jumps 1 time", "port(s) 3"], strict=True):
        assert words in problem


def test_the_command_lists_the_topics_of_a_bag_that_needs_a_choice(tmp_path, cli):
    with Bag(tmp_path) as bag:
        bag.drive()
        bag.scan(START, topic="/rear\x1b[2J")
    printed = cli("inspect", bag.path).stdout
    assert "10 × sensor_msgs/msg/LaserScan" in printed
    assert "choose with --scan-topic" in printed
    assert "\x1b" not in printed
    assert cli("inspect", tmp_path / "gone.bag", status=2).stderr.endswith("gone.bag: No such file or directory\n")


@pytest.mark.parametrize(
    ("name", "frames", "poses"),
    [
        ("bags/olin", 357, False),
        ("bags/mtu", 549, False),
        ("bags/waterloo/point1", 103, False),
        ("bags/waterloo/point2/metadata.yaml", 93, False),
        ("bags/birmingham/trace0.bag", 958, True),
        ("bags/birmingham/trace1", 906, True),
        ("carmen/csail-robotlaser.log.gz", 1051, True),
        ("carmen/intel-corrected.log.gz", 910, True),
        ("carmen/orebro-corrected.log.gz", 237, True),
    ],
)
def test_real_drives_open(data, name, frames, poses):
    drive = open_drive(data / name)
    assert (sum(frame.odom_from_base is not None for frame in drive.frames()), drive.has_poses) == (frames, poses)


def test_real_raw_logs_keep_their_stamps_and_claim_no_poses(data):
    for log in data.glob("lidar/*/*/drive.log.gz"):
        drive = open_drive(log)
        assert (drive.has_poses, drive.problems) == (False, [])


@pytest.mark.parametrize(
    ("name", "topics", "frames"),
    [("gazebo", ["/scan"], 91), ("three-lasers", ["/left_scan", "/rear_scan", "/right_scan"], 435)],
)
def test_real_bags_that_need_a_choice_and_a_mount(data, name, topics, frames):
    with pytest.raises(InputError, match="several scan topics"):
        open_drive(data / "bags" / name)
    with pytest.raises(InputError, match="no fixed mount"):
        open_drive(data / "bags" / name, scan_topics=topics)
    drive = open_drive(data / "bags" / name, robot=Robot(lidars=[Lidar(name=topic) for topic in topics]))
    assert len(list(drive.frames())) == frames


def test_real_maps_open(data):
    maps = [inspect(path) for path in data.glob("*/*/*.yaml")]
    assert len(maps) == 18
    assert not any(each.problems for each in maps)


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("exports/itemtest.csv", {"Reads": 99, "Tags": 19, "Reads give": "EPC, time, RSSI, frequency"}),
        ("exports/sllurp-log.csv", {"Reads": 399, "Tags": 1, "Reads give": "EPC, time, RSSI, phase"}),
        ("stock-take/keonn-run01.csv.gz", {"Reads": 13337, "Tags": 5015, "Reads give": "EPC, time, RSSI"}),
        ("shelves/drive12", {"Reads": 92173}),
        ("shelves/tags.csv", {"Tags": 60}),
    ],
)
def test_real_reads_and_tags(data, name, facts):
    assert facts.items() <= inspect(data / "rfid" / name).facts.items()


def test_a_real_list_without_a_header(data):
    assert len(set(read_table(data / "rfid/stock-take/expected.csv", {"epc": EPC_HEADINGS}, ["epc"]).epcs())) == 1345

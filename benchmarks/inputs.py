"""Time the readers, in CPU seconds, beside the plain way to read the same file, and measure their memory.

TAGROVER_DATA=... python benchmarks/inputs.py [MILLIONS_OF_READS [HOURS]]
"""

import gzip
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from tagrover.formats.drive import open_drive
from tagrover.formats.messages import ODOMETRY, SCAN, typestore
from tagrover.formats.reads import ReadFile
from tagrover.formats.tum import write_tum
from tagrover.world import Lidar, Robot

ROBOT = Robot(lidars=[Lidar(x=0.1)])


def seconds(work, repeats=3):
    def once():
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def alone(work, *arguments):
    """In a new process, so that this one stays small: a child starts with its parent's peak."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measure, work, *arguments).result()


def measure(work, *arguments):
    took = seconds(lambda: work(*arguments), repeats=1)
    return f"{took:.1f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"


def replay(path, robot=None):
    return sum(1 for _ in open_drive(path, robot=robot).frames())


def split_lines(path):
    with gzip.open(path, "rt") as log:
        return sum(len([float(word) for word in line.split()[2:-3]]) for line in log)


def decode_with_rosbags(path):
    with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
        wanted = [each for each in reader.connections if each.msgtype.endswith(("LaserScan", "Odometry", "TFMessage"))]
        for connection, _, data in reader.messages(wanted):
            reader.deserialize(data, connection.msgtype)


def count_reads(path):
    return sum(map(len, ReadFile(path)))


def loadtxt(path):
    return np.loadtxt(path, "f8,S24,i2,f4,f4,f4", delimiter=",", skiprows=1)


def loadtxt_and_number_epcs(path):
    return np.unique(loadtxt(path)["f1"], return_inverse=True)


def write_reads(path, count):
    """Each port's reads come up to 0.3 s late, as from a reader that reports in batches."""
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        file.write("time,epc,antenna,rssi_dbm,phase_deg,frequency_mhz\n")
        for start in range(0, count, 10_000):
            tags = (rng.integers(300, size=10_000) + start // 100).tolist()
            strengths, phases = rng.uniform(-80, -40, 10_000).tolist(), rng.uniform(0, 360, 10_000).tolist()
            file.writelines(
                f"{1.7e9 + row / 400 - row % 4 / 10:.4f},3034{tag:020X},{row % 4 + 1},{rssi:.1f},{phase:.1f},920.625\n"
                for row, (tag, rssi, phase) in enumerate(zip(tags, strengths, phases, strict=True), start)
            )


def write_drives(folder, hours):
    """A bag, a log and plain files, with odometry at 50 Hz and scans of a few beams at 10 Hz."""
    store, times = typestore(), 1.7e9 + np.arange(int(hours * 3600 * 50)) / 50
    (folder / "plain").mkdir(parents=True)
    write_tum(folder / "plain/odometry.tum", times, np.zeros((len(times), 3)))
    (folder / "drive.log").write_text("".join(f"FLASER 2 1 1 0 0 0 0 0 0 {t} host {t}\n" for t in times[::5]))
    odometry = store.deserialize_cdr(b"\0\1\0\0" + bytes(8) + b"\1\0\0\0\0\0\0\0" * 2 + bytes(680), ODOMETRY)
    odometry.pose.pose.orientation.w, ranges = 1.0, np.ones(8, np.float32)
    scan = store.types[SCAN](odometry.header, 0.0, 1.0, 0.1, 0.0, 0.0, 0.1, 10.0, ranges, ranges[:0])
    with Writer(folder / "bag", version=8, storage_plugin=StoragePlugin.MCAP) as bag:
        topics = {kind: bag.add_connection(f"/{kind.lower()}", kind, typestore=store) for kind in (ODOMETRY, SCAN)}
        for step, stamp in enumerate((times * 1e9).astype(int).tolist()):
            scan.header.stamp.sec, scan.header.stamp.nanosec = divmod(stamp, 10**9)
            for kind, message in [(ODOMETRY, odometry), (SCAN, scan)][: 1 + (step % 5 == 0)]:
                bag.write(topics[kind], stamp, store.serialize_cdr(message, kind))


def main():
    millions, hours = [*map(float, sys.argv[1:]), *(10, 8)[len(sys.argv) - 1 :]]
    with TemporaryDirectory() as scratch:
        for share in 0.1, 1:
            folder, count = Path(scratch, str(share)), int(share * millions * 1e6)
            alone(write_drives, folder, share * hours)
            for name in "bag", "drive.log", "plain":
                print(f"{share * hours:g} hours, {name}: {alone(replay, folder / name, ROBOT)}")
            write_reads(folder / "reads.csv", count)
            for read in count_reads, loadtxt, loadtxt_and_number_epcs:
                print(f"{count:,} reads, {read.__name__}: {alone(read, folder / 'reads.csv')}")
    data = Path(os.environ["TAGROVER_DATA"])
    cases = [("lidar/freiburg-079/track/drive.log.gz", split_lines)]
    cases += [(f"bags/{name}", decode_with_rosbags) for name in ("birmingham/trace0.bag", "birmingham/trace1")]
    cases += [("bags/mtu/rosbag2_2026_02_02-14_33_55", decode_with_rosbags)]
    for name, plain in cases:
        ours, theirs = (seconds(lambda read=read, name=name: read(data / name)) for read in (replay, plain))
        print(f"{name}: {ours:.3f} s to frames; {plain.__name__} {theirs:.3f} s")


if __name__ == "__main__":
    main()

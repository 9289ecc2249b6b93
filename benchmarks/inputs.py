"""Time the readers, in CPU seconds, beside the plain way to read the same file.

TAGROVER_DATA=... python benchmarks/inputs.py [MILLIONS_OF_READS]
"""

import gzip
import os
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from tagrover.formats.drive import open_drive
from tagrover.formats.reads import read_reads


def seconds(work, repeats=3):
    def once():
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def replay(path):
    return sum(1 for _ in open_drive(path).frames())


def split_lines(path):
    with gzip.open(path, "rt") as log:
        return sum(len([float(word) for word in line.split()[2:-3]]) for line in log)


def decode_with_rosbags(path):
    with AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE)) as reader:
        wanted = [each for each in reader.connections if each.msgtype.endswith(("LaserScan", "Odometry", "TFMessage"))]
        for connection, _, data in reader.messages(wanted):
            reader.deserialize(data, connection.msgtype)


def write_reads(path, count):
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        file.write("time,epc,antenna,rssi_dbm,phase_deg,frequency_mhz\n")
        for start in range(0, count, 10_000):
            tags = (rng.integers(300, size=10_000) + start // 100).tolist()
            strengths, phases = rng.uniform(-80, -40, 10_000).tolist(), rng.uniform(0, 360, 10_000).tolist()
            file.writelines(
                f"{1.7e9 + row / 400:.4f},3034{tag:020X},{row % 4 + 1},{rssi:.1f},{phase:.1f},920.625\n"
                for row, (tag, rssi, phase) in enumerate(zip(tags, strengths, phases, strict=True), start)
            )


def main():
    data, count = Path(os.environ["TAGROVER_DATA"]), int(float(sys.argv[1] if sys.argv[1:] else 10) * 1e6)
    cases = [("lidar/freiburg-079/track/drive.log.gz", split_lines)]
    cases += [(f"bags/{name}", decode_with_rosbags) for name in ("birmingham/trace0.bag", "birmingham/trace1")]
    cases += [("bags/mtu/rosbag2_2026_02_02-14_33_55", decode_with_rosbags)]
    for name, plain in cases:
        ours, theirs = (seconds(lambda read=read, name=name: read(data / name)) for read in (replay, plain))
        print(f"{name}: {ours:.3f} s to frames; {plain.__name__} {theirs:.3f} s")
    with TemporaryDirectory() as folder:
        write_reads(path := Path(folder) / "reads.csv", count)
        took = seconds(lambda: sum(map(len, read_reads(path))), repeats=1)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        plain = seconds(lambda: np.loadtxt(path, "f8,S24,i2,f4,f4,f4", delimiter=",", skiprows=1), repeats=1)
    print(f"{count:,} reads: {took:.1f} s, peak {peak:.0f} MB; np.loadtxt {plain:.1f} s")


if __name__ == "__main__":
    main()

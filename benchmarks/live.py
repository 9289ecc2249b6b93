"""The node under load, in real time: scan to pose, reads dropped, and memory.

    .ci/ros-python benchmarks/live.py [--seconds 300]

The planner drives the simulated robot through `aisles` on 40 Hz scans while the count is recorded. A simulated reader
sends 2,000 reads a second, one message each. Latency runs from just before a scan is published until DDS has received
the pose of that stamp, back in this process.
"""

import argparse
import os
import sys
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped

from tagrover.formats.drive import open_drive
from tagrover.formats.messages import stamp_of
from tagrover.jobs.rehearse import standing_in
from tagrover.sim import Simulator, SimulatorSettings, make_store, side_reading_robot
from tagrover.world import EpcIndex, Lidar, Reads

sys.path.append(str(Path(__file__).parents[1] / "tests/live"))
from harness import counting_node, step_until

SCAN_S, BEAMS, READS_PER_S, BATCH_S, TAGS = 0.025, 1080, 2000, 0.005, 5000


def send_reads(reader, channels, stop):
    rng, epcs = np.random.default_rng(0), EpcIndex(f"30{number:022X}" for number in range(TAGS))
    began, count = time.monotonic(), 0
    while not stop.wait(BATCH_S):
        new = round((time.monotonic() - began) * READS_PER_S) - count
        columns = rng.integers(1, 3, new), rng.uniform(-75, -45, new), rng.uniform(0, 6.28, new), channels[0]
        reader.report(Reads.of(epcs, rng.integers(TAGS, size=new), time.time(), *columns))
        count += new


def usage(pid):
    """Resident megabytes, and processor seconds."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[21]) * os.sysconf("SC_PAGESIZE") / 1e6, (int(fields[11]) + int(fields[12])) / os.sysconf(
        "SC_CLK_TCK"
    )


def measure(folder, seconds):
    body = side_reading_robot().overridden(lidars=(Lidar(beams=BEAMS),))
    simulator = Simulator(make_store("aisles", 0, body), settings=SimulatorSettings(step_s=SCAN_S))
    flags = "--policy", "planner", "--start={},{},{}".format(*simulator.store.start)
    sent, received, samples, stop = {}, {}, [], threading.Event()
    with standing_in(simulator) as robot, counting_node(robot, folder, *flags) as node:
        reader, robot.reader = robot.reader, SimpleNamespace(report=id, wait_for_client=id)
        publish = robot._scan.publish
        robot._scan.publish = lambda scan: (sent.update({stamp_of(scan): time.time_ns()}), publish(scan))

        def on_pose(pose, info):
            received[stamp_of(pose)] = info["received_timestamp"]

        robot.node.create_subscription(PoseWithCovarianceStamped, "amcl_pose", on_pose, 100)
        step_until(robot, lambda: reader.reading and len(received) > 10)
        assert robot.ask("start")[0]
        sent.clear()
        sender = threading.Thread(target=send_reads, args=[reader, simulator.settings.radio.channels_mhz, stop])
        sender.start()
        began = time.monotonic()
        for step in range(steps := round(seconds / SCAN_S)):
            robot.step(0)
            while (left := began + (step + 1) * SCAN_S - time.monotonic()) > 0:
                robot._executor.spin_once(left)
            if step % (steps // 10) == 0 or step == steps - 1:
                samples.append(usage(node.pid))
        stop.set()
        sender.join()
        assert reader.wait_for_client(10)
        robot.wait(lambda: sent.keys() <= received.keys(), 1)
        node.end()
    ms = np.array([received[stamp] - at for stamp, at in sent.items() if stamp in received]) / 1e6
    recorded = sum(len(frame.reads) for frame in open_drive(folder / "run/drive").frames())
    print(f"{len(ms):,} poses for {len(sent):,} scans of {BEAMS} beams, over {simulator.truth.metres:.0f} m")
    print(
        "Scan to pose, ms: median {:.2f}, p90 {:.2f}, p99 {:.2f}, most {:.1f}".format(
            *np.percentile(ms, [50, 90, 99, 100])
        )
    )
    print(f"Reads: {reader.reported:,} sent, {recorded:,} recorded")
    print("Resident MB, at even times:", *(f"{megabytes:.1f}" for megabytes, _ in samples))
    print(f"Processor: {(samples[-1][1] - samples[0][1]) / seconds:.0%} of a core")
    print(f"Recording: {(folder / 'run/drive/drive_0.mcap').stat().st_size / seconds * 3.6e-6:.2f} GB an hour")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=300)
    with TemporaryDirectory() as scratch:
        measure(Path(scratch), parser.parse_args().seconds)

"""The simulated reader beside a real one: the same path, antennas and tags as in the `rfid/shelves` recordings.

TAGROVER_DATA=... python benchmarks/simulator_radio.py [--plot docs/images/simulator-radio.png]
"""

import argparse
import os
from pathlib import Path

import numpy as np

from tagrover.formats.reads import ReadFile
from tagrover.formats.robot import read_robot
from tagrover.formats.tags import read_tags
from tagrover.formats.tum import read_tum
from tagrover.geometry import compose, interpolate_poses, wrap_angle
from tagrover.sim import Goods, RadioSettings, Store, rack, rectangle
from tagrover.sim.radio import Radio
from tagrover.world import Reads

INQUIRY_S = 0.5
EDGES = np.arange(0.5, 6.01, 0.5)
SECTORS = {"all": (0, 180), "ahead": (0, 50), "beside": (50, 105), "behind": (105, 180)}
LEAST_SAMPLES = 100


class Recording:
    def __init__(self, folder):
        self.robot, self.tags = read_robot(folder.parent / "robot.toml"), read_tags(folder.parent / "tags.csv")
        times, poses = read_tum(folder / "poses.tum")
        reads = Reads.join(list(ReadFile(folder / "reads.csv.gz")))
        self.start = reads.time[0]
        self.inquiries = int((times[-1] - self.start) / INQUIRY_S)
        self.path = interpolate_poses(self.start + np.arange(2 * self.inquiries + 1) * INQUIRY_S / 2, times, poses)
        self.real = self.tally(reads, self.tags.epcs.translate(reads.tag, reads.epcs))

    def simulated(self, seed, settings):
        """Three rows of open shelves stand where the tags are. The survey has no orientations, so they are random."""
        rng = np.random.default_rng(seed)
        shelves = [
            rack(rectangle(left, bottom, right, top), loss_db_per_m=2.0)
            for left, right in ((1.8, 3.6), (4.5, 6.3))
            for bottom, top in ((-1.5, -1.0), (1.3, 2.3), (4.55, 5.05))
        ]
        goods = Goods.at(self.tags.position, rng, yaw=np.pi / 2)
        radio = Radio(Store(shelves, goods, self.path[0], self.robot), rng, settings)
        change = np.diff(self.path, axis=0)
        moves = np.c_[self.path[:-1], change[:, :2], wrap_angle(change[:, 2])]
        step, nobody = INQUIRY_S / 2, np.empty((0, 5))
        parts, rows = zip(
            *(radio.listen(m, i * step, step, nobody, self.start) for i, m in enumerate(moves)), strict=True
        )
        return self.tally(Reads.join(parts), np.concatenate(rows))

    def tally(self, reads, tag):
        """Per sector and distance: chances (an inquiry, an antenna and a tag), detections, reads, and RSSI sums."""
        inquiry = ((reads.time - self.start) / INQUIRY_S).astype(int)
        sums = np.zeros((len(SECTORS), 5, len(EDGES) - 1))
        for antenna in self.robot.antennas:
            x, y, yaw = compose(self.path[1::2], antenna.base_from_sensor).T[:, :, None]
            dx, dy, dz = (
                self.tags.position[:, 0] - x,
                self.tags.position[:, 1] - y,
                self.tags.position[:, 2] - antenna.z,
            )
            distance = np.sqrt(dx**2 + dy**2 + dz**2)
            off_axis = np.degrees(np.arccos((dx * np.cos(yaw) + dy * np.sin(yaw)) / distance))
            own = (reads.port == antenna.port) & (tag >= 0) & (inquiry < self.inquiries)
            cell, rssi = inquiry[own] * len(self.tags) + tag[own], reads.rssi_dbm[own].astype(float)
            count, *moments = (np.bincount(cell, rssi**n, distance.size).reshape(distance.shape) for n in range(3))
            for sector, (low, high) in enumerate(SECTORS.values()):
                within = (off_axis >= low) & (off_axis <= high)
                for row, weights in enumerate([np.ones_like(count), 1.0 * (count > 0), count, *moments]):
                    sums[sector, row] += np.histogram(distance[within], EDGES, weights=weights[within])[0]
        return sums


def curves(sums):
    """Read probability, reads a second, and the RSSI's mean and standard deviation, each per sector and distance."""
    chances, detections, reads, first, second = np.where(sums[:, :1] >= LEAST_SAMPLES, sums, np.nan).swapaxes(0, 1)
    mean = first / reads
    return np.array([detections / chances, reads / chances / INQUIRY_S, mean, np.sqrt(second / reads - mean**2)])


def compare(shelves, drives, settings=None, seeds=3):
    """The real and the simulated curves."""
    settings = settings or RadioSettings(channels_mhz=(920.625,))
    recordings = [Recording(shelves / f"drive{number}") for number in drives]
    simulated = sum(each.simulated(seed, settings) for each in recordings for seed in range(seeds)) / seeds
    return curves(sum(each.real for each in recordings)), curves(simulated)


def plot(real, simulated, path):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(1, 3, figsize=(11, 3.3), layout="constrained")
    labels = "Read probability in 0.5 s", "Reads a second, per tag and antenna", "Mean RSSI, dBm"
    for row, (axis, label) in enumerate(zip(axes, labels, strict=True)):
        for sector, name in list(enumerate(SECTORS))[1:]:
            axis.plot(EDGES[1:] - 0.25, real[row, sector], "o", color=f"C{sector - 1}", label=f"{name}, real")
            axis.plot(EDGES[1:] - 0.25, simulated[row, sector], color=f"C{sector - 1}", label=f"{name}, simulated")
        axis.set(xlabel="Distance, m", title=label)
    axes[2].legend(frameon=False, fontsize=8)
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--drives", type=int, nargs="+", default=[15, 16], help="12 and 13 set the defaults")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    real, simulated = compare(Path(os.environ["TAGROVER_DATA"]) / "rfid/shelves", arguments.drives)
    worst = np.nanmax(np.abs(real - simulated)[:, :, EDGES[1:] <= 4], axis=2)
    print("Largest difference in any 0.5 m bin out to 4 m\n")
    print("| Tags | Read probability | Reads a second | Mean RSSI, dB | RSSI spread, dB |\n|---|---|---|---|---|")
    for name, (chance, rate, mean, spread) in zip(SECTORS, worst.T, strict=True):
        print(f"| {name} | {chance:.2f} | {rate:.2f} | {mean:.1f} | {spread:.1f} |")
    if arguments.plot:
        plot(real, simulated, arguments.plot)


if __name__ == "__main__":
    main()

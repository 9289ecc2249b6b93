"""Localizing from tags on the real drives, and the speed of the tag sensor and of placement in a large shop.

    python benchmarks/tag_localization.py [real] [step] [placement] [picture]

`real` needs TAGROVER_DATA. `picture` draws docs/images/reader-model.png from a simulated drive.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import tagrover
from tagrover.geometry import compose, transform_points
from tagrover.localization.tag_localizer import TagLocalizer
from tagrover.sensors.reader import ReaderModel
from tagrover.sim.store import side_reading_robot
from tagrover.stock.ledger import Journal
from tagrover.stock.placement import place_tags
from tagrover.world import EpcIndex, Frame, Reads, TagMap

SEEDS = range(3)


def real():
    data = Path(os.environ["TAGROVER_DATA"])
    shelves = data / "rfid" / "shelves"
    tags, robot = shelves / "tags.csv", shelves / "robot.toml"

    def error(drive, model, start, seed, out):
        pose = json.loads((shelves / drive / "case.json").read_text())["start"] if start else None
        tagrover.localize(shelves / drive, out=out, model=model, tags=tags, robot=robot, start=pose, seed=seed)
        command = [sys.executable, data.parent / "tools" / "score.py", "path", shelves / drive / "poses.tum", out]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["mean"]

    print("| Model | Calibration, s | Start | drive15, m | drive16, m |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name, options, starts in [
            ("default", {"tags": tags}, (True, False)),
            ("default, no survey", {}, (True, False)),
            ("grid", {"tags": tags, "method": "grid"}, (True,)),
            ("knn", {"tags": tags, "method": "knn"}, (True,)),
            ("generic", None, (True,)),
        ]:
            began, model = time.process_time(), None
            if options is not None:
                drives = [shelves / "drive12", shelves / "drive13"]
                model = tagrover.calibrate(drives, robot=robot, out=Path(scratch, name), **options).folder
            seconds = f"{time.process_time() - began:.1f}" if model else ""
            for start in starts:
                errors = [
                    [error(drive, model, start, seed, Path(scratch, "run")) for seed in SEEDS]
                    for drive in ("drive15", "drive16")
                ]
                cells = " | ".join(f"{np.mean(each):.3f} ({max(each):.3f})" for each in errors)
                print(f"| {name} | {seconds} | {'given' if start else 'none'} | {cells} |", flush=True)


def synthetic_drive(rng, length_m, reads_per_s):
    """100,000 tags beside one long aisle, and a drive along it with reads that are drawn from the generic model."""
    robot, count = side_reading_robot((0.6, 1.4)), 100_000
    model, epcs = ReaderModel.generic(robot.antennas), EpcIndex(f"{number:024X}" for number in range(count))
    aside = rng.choice([-1, 1], count) * rng.uniform(0.7, 1.5, count)
    position = np.c_[np.sort(rng.uniform(0, length_m, count)), aside, rng.uniform(0.2, 1.9, count)]
    times = np.arange(0, length_m / 0.15, 0.5)
    poses = np.c_[0.15 * times, 0.1 * np.sin(times / 7), 0.1 * np.cos(times / 7)]

    def reads(step):
        parts, near = [], np.arange(*np.searchsorted(position[:, 0], poses[step, 0] + np.array([-8, 8])))
        for turn, antenna in enumerate(robot.antennas):
            x, y, yaw = compose(poses[step], antenna.base_from_sensor)
            plane = transform_points(np.array([0, 0, -yaw]), position[near, :2] - [x, y])
            points = np.c_[plane, position[near, 2] - antenna.z]
            chance = model.chance_at(antenna, points)
            read = rng.random(len(near)) < chance * reads_per_s / 8 / chance.sum()
            rssi = rng.normal(model.look_up(model.rssi_dbm, antenna, points[read]), 4)
            parts.append(Reads.of(epcs, near[read], times[step] - 0.4 + 0.1 * turn, antenna.port, rssi))
        return Reads.join(parts)

    return robot, model, TagMap(epcs, position, np.full(count, 0.3), np.full(count, np.nan)), times, poses, reads


def step():
    """1,000 tags lie within the model's 8 m."""
    robot, model, tags, times, poses, reads = synthetic_drive(np.random.default_rng(0), 1600, 1000)
    oriented = replace(tags, yaw=np.zeros(len(tags))), replace(model, facing_loss=(0.0, 0.01, 0.01))
    for name, (known, reader) in ("plain tags", (tags, model)), ("tags with a facing", oriented):
        localizer, spent = TagLocalizer(reader, known, robot, poses[200], particles=2000), []
        for index in range(200, 800):
            frame = Frame(times[index], poses[index], reads=reads(index), polled=(1, 2, 3, 4))
            began = time.thread_time()
            estimate = localizer.update(frame)
            spent.append(1000 * (time.thread_time() - began))
        off = np.hypot(*(estimate.map_from_base - poses[index])[:2])
        figures = np.median(spent[5:]), np.mean(spent[5:]), np.percentile(spent[5:], 99), off
        print("Step, {}: median {:.2f} ms, mean {:.2f} ms, p99 {:.2f} ms; ends {:.2f} m off".format(name, *figures))


def placement():
    robot, model, tags, times, poses, reads = synthetic_drive(np.random.default_rng(0), 1500, 1000)
    read, always = Reads.join([reads(index) for index in range(1, len(times))]), times > 0
    journal = Journal(read, times, poses, poses, always, {antenna.port: always for antenna in robot.antennas})
    began = time.process_time()
    placed = place_tags([(journal, robot)], model, len(tags))
    seconds, error = time.process_time() - began, np.hypot(*(placed.position - tags.position)[:, :2].T)
    print(
        f"Placing {len(tags):,} tags from {len(read):,} reads: {seconds:.1f} s, median error {np.median(error):.2f} m"
    )


def picture():
    import matplotlib.pyplot as plt
    import reader_paper

    from tagrover.calibration.procedure import calibrate_reader
    from tagrover.calibration.search import estimate

    recordings, tags = (
        [reader_paper.recording("laboratory", n) for n in range(7)],
        reader_paper.store("laboratory").tags,
    )
    result = calibrate_reader(recordings, reader_paper.ROBOT, tags)
    grid, knn = (estimate(method, recordings, tags, reader_paper.ROBOT)[2] for method in ("grid", "knn"))
    figure, axes = plt.subplots(1, 4, figsize=(11, 2.7), sharex=True, sharey=True, layout="constrained")
    points, detected = result.learned.points, result.learned.samples.detected
    axes[0].plot(*points[~detected, :2].T, ",", color="silver")
    axes[0].plot(*points[detected, :2].T, ",", color="darkgreen")
    axes[0].set(title="Samples", aspect="equal", xlim=(-1.5, 4), ylim=(-2.5, 2.5), ylabel="left, m")
    for axis, name, model in zip(
        axes[1:], ("Grid, λ = 0.2 m", "k-NN, k = 100", "Default"), (grid, knn, result.model), strict=True
    ):
        image = axis.imshow(
            model.chance[0, model.chance.shape[1] // 2], origin="lower", extent=(-8.05, 8.05) * 2, vmin=0, vmax=1
        )
        axis.set(title=name, xlabel="ahead, m", xlim=(-1.5, 4), ylim=(-2.5, 2.5))
    figure.colorbar(image, label="chance of detection")
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "reader-model.png", dpi=80)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("real", "step", "placement"):
        {"real": real, "step": step, "placement": placement, "picture": picture}[part]()

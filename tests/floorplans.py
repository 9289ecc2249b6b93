"""Small maps, and frames taken on them, for the localizer's tests."""

import numpy as np

from tagrover.geometry import between, compose
from tagrover.sensors.raycast import RayCaster
from tagrover.world import FREE, OCCUPIED, Frame, OccupancyGrid, Scan

CELL = 0.05
ANGLES = np.linspace(-np.pi, np.pi, 240, endpoint=False)


def floor(width, height, boxes, origin=(0.0, 0.0, 0.0)):
    """A walled room with solid (x0, y0, x1, y1) boxes, all in the grid's own frame."""
    cells = np.full((round(height / CELL), round(width / CELL)), OCCUPIED, np.int8)
    cells[2:-2, 2:-2] = FREE
    for x0, y0, x1, y1 in np.rint(np.reshape(boxes, (-1, 4)) / CELL).astype(int):
        cells[y0:y1, x0:x1] = OCCUPIED
    return OccupancyGrid(cells, CELL, np.array(origin, float))


def office(origin=(0.0, 0.0, 0.0)):
    """No two places look alike, and a circle of radius 2.5 m about (6, 5) is clear."""
    boxes = [
        (0, 0, 2, 1.2),
        (5.4, 4.6, 6.6, 5.2),
        (9.6, 2, 10.2, 6),
        (1, 7, 2.5, 8),
        (7, 8.6, 7.4, 10),
        (12, 7, 14, 7.3),
    ]
    return floor(14, 10, boxes, origin)


def circle(steps, start=0.0):
    """Poses 0.1 m apart around the office's middle."""
    angles = start + 0.04 * np.arange(steps)
    return np.column_stack([6 + 2.5 * np.cos(angles), 5 + 2.5 * np.sin(angles), angles + np.pi / 2])


def drive(grid, poses, steps=None, mounts=((0.0, 0.0, 0.0),), angles=ANGLES, seed=0, wheel_noise=0.004):
    """Noisy frames at the poses. The odometry reports `steps`, by default the true ones."""
    rng, caster, odometry = np.random.default_rng(seed), RayCaster(grid), np.array([3.0, -2.0, 1.0])
    steps = between(poses[:-1], poses[1:]) if steps is None else steps
    for number, (pose, step) in enumerate(zip(poses, [np.zeros(3), *steps], strict=True)):
        odometry = compose(odometry, step + rng.normal(0, wheel_noise, 3) * step.any())
        scans = []
        for name, mount in enumerate(np.array(mounts)):
            ranges = caster.cast(compose(pose, mount), angles, 12.0) + rng.normal(0.025, 0.01, len(angles))
            scans.append(Scan(ranges.astype(np.float32), angles[0], angles[1] - angles[0], 12.0, mount, str(name)))
        yield Frame(100 + 0.1 * number, odometry, scans=tuple(scans))

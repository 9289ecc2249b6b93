"""Walls, racks and whatever else stands on the floor."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from tagrover.geometry import Floats

# One-way loss at 900 MHz for each metre of matter.
GARMENTS_DB_PER_M = 8.0
SHELVING_DB_PER_M = 15.0
MASONRY_DB_PER_M = 60.0
MATTER_SPACING = 0.05


@dataclass(frozen=True, eq=False)
class Fixture:
    """Shapes are rows of `x0, y0, x1, y1, radius`: all that lies within `radius` of a segment.

    The lidar sees segments of no radius, and discs, whose two ends are the same.
    """

    seen: Floats  # in the lidar's plane
    solid: Floats  # what the robot's body can touch, overhanging goods included
    matter: Floats  # (n, 2) points, MATTER_SPACING apart, that fill whatever absorbs radio
    loss_db_per_m: float
    movable: bool = True

    def shifted(self, offset: Floats) -> "Fixture":
        both_ends = np.r_[offset, offset, 0.0]
        return replace(self, seen=self.seen + both_ends, solid=self.solid + both_ends, matter=self.matter + offset)


def walls(corners: ArrayLike, closed: bool = True) -> Fixture:
    """A thin wall through (n, 2) corners."""
    sides = _sides(np.asarray(corners, float))[: None if closed else -1]
    return Fixture(sides, sides, outline_points(sides, MATTER_SPACING), MASONRY_DB_PER_M, movable=False)


def round_rack(x: float, y: float, radius: float) -> Fixture:
    disc = np.array([[x, y, x, y, radius]], float)
    points = _lattice(disc[0, :2] - radius, disc[0, :2] + radius)
    return Fixture(disc, disc, points[np.hypot(*(points - [x, y]).T) < radius], GARMENTS_DB_PER_M)


def rack(
    corners: ArrayLike,
    overhang: float = 0.0,
    leg_spacing: float | None = None,
    loss_db_per_m: float = SHELVING_DB_PER_M,
) -> Fixture:
    """A polygon. Its goods stand out by `overhang` above the lidar's plane; on legs, the lidar sees only those."""
    sides = seen = _sides(np.asarray(corners, float))
    if leg_spacing is not None:
        legs = outline_points(sides, leg_spacing)
        seen = np.c_[legs, legs, np.full(len(legs), 0.025)]
        overhang = max(overhang, 0.025)
    points = _lattice(sides[:, :2].min(0), sides[:, :2].max(0))
    return Fixture(seen, sides + np.array([0, 0, 0, 0, overhang]), points[_inside(sides, points)], loss_db_per_m)


def rectangle(left: float, bottom: float, right: float, top: float) -> Floats:
    """Its corners, anticlockwise."""
    return np.array([[left, bottom], [right, bottom], [right, top], [left, top]], float)


def outline_points(shapes: Floats, spacing: float) -> Floats:
    """Points at most `spacing` apart along each segment, from its first end on, and around each disc."""
    lengths = np.hypot(*(shapes[:, 2:4] - shapes[:, :2]).T) + 2 * np.pi * shapes[:, 4]
    counts = np.maximum(np.ceil(lengths / spacing), 1).astype(int)
    rows = np.repeat(shapes, counts, axis=0)
    share = ((np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts)) / np.repeat(counts, counts))[:, None]
    around = np.hstack([np.cos(2 * np.pi * share), np.sin(2 * np.pi * share)])
    return rows[:, :2] + share * (rows[:, 2:4] - rows[:, :2]) + rows[:, 4:] * around


def _sides(corners: Floats) -> Floats:
    return np.c_[corners, np.roll(corners, -1, axis=0), np.zeros(len(corners))]


def _lattice(low: Floats, high: Floats) -> Floats:
    x, y = (np.arange(a + MATTER_SPACING / 2, b, MATTER_SPACING) for a, b in zip(low, high, strict=True))
    return np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)


def _inside(sides: Floats, points: Floats) -> np.ndarray:
    """By the number of sides that a ray along x crosses."""
    (x0, y0, x1, y1, _), (x, y) = sides.T, points.T[:, :, None]
    crosses = ((y0 > y) != (y1 > y)) & (((x1 - x0) * (y - y0) > (x - x0) * (y1 - y0)) == (y1 > y0))
    return crosses.sum(axis=1) % 2 == 1

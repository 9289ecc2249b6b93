"""The named stores. The first four follow Wu et al., "CMRM", section IV-A."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from tagrover.geometry import Floats, Pose, transform_points
from tagrover.sim.fixtures import GARMENTS_DB_PER_M, rack, rectangle, round_rack, walls
from tagrover.sim.goods import Goods
from tagrover.sim.store import Store, side_reading_robot

_HALL = 25.0
_GANGWAY = 0.9  # the least room between two racks
PACKING_DB = 3.0  # tags on a full rack or shelf detune and shade each other


def concept(rng: Generator) -> Store:
    """4 to 8 round racks within 10 × 10 m, which lie anywhere in the hall, beside the start."""
    corner = rng.uniform(2.0, _HALL - 12.0, 2)
    start = corner + rng.permutation(np.r_[rng.choice([-1.0, 11.0]), rng.uniform(0, 10)])
    return round_racks(rng, int(rng.integers(4, 9)), corner, corner + 10, start)


def concept_wide(rng: Generator) -> Store:
    """4 to 12 round racks over the whole floor."""
    return round_racks(rng, int(rng.integers(4, 13)))


def round_racks(
    rng: Generator,
    count: int,
    low: Floats | float = _GANGWAY,
    high: Floats | float = _HALL - _GANGWAY,
    start: Floats | None = None,
    tags_each: tuple[int, int] = (30, 150),
) -> Store:
    """A hall with round racks of garments between the corners `low` and `high`."""
    start = rng.uniform(1.5, _HALL - 1.5, 2) if start is None else start
    radii = rng.uniform(0.4, 1.0, count)
    fixtures, goods = [walls(rectangle(0, 0, _HALL, _HALL))], []
    for centre, radius in zip(_scatter(rng, radii, low, high, start), radii, strict=True):
        goods.append(_hang(rng, centre, radius, int(rng.integers(*tags_each, endpoint=True)), len(fixtures)))
        fixtures.append(round_rack(centre[0], centre[1], radius))
    return Store(fixtures, Goods.join(goods), _facing_anywhere(rng, start))


def corners(rng: Generator) -> Store:
    """6 to 12 four-layer racks: oblong, L-shaped or irregular, some on legs and some with overhanging goods."""
    start = rng.uniform(1.5, _HALL - 1.5, 2)
    outlines = [_angular_outline(rng) for _ in range(rng.integers(6, 13))]
    radii = np.array([np.hypot(*outline.T).max() for outline in outlines])
    fixtures, goods = [walls(rectangle(0, 0, _HALL, _HALL))], []
    for centre, outline in zip(_scatter(rng, radii, _GANGWAY, _HALL - _GANGWAY, start), outlines, strict=True):
        placed = transform_points(_facing_anywhere(rng, centre), outline)
        goods.append(_shelve(rng, placed, int(rng.integers(30, 151)), (0.3, 0.75, 1.2, 1.65), len(fixtures)))
        on_legs = rng.random() < 0.4
        fixtures.append(rack(placed, 0.0 if on_legs else rng.uniform(0, 0.04), 0.35 if on_legs else None))
    return Store(fixtures, Goods.join(goods), _facing_anywhere(rng, start))


def lab(rng: Generator) -> Store:
    """5 × 5 m with a clothes rail of 39 tags and four boxes of 3, all low, and a small robot."""
    start = rng.uniform(0.6, 4.4, 2)
    outlines = [rectangle(-0.55, -0.22, 0.55, 0.22)] + [rectangle(-0.2, -0.15, 0.2, 0.15)] * 4
    radii = np.array([np.hypot(*outline.T).max() for outline in outlines])
    fixtures, goods = [walls(rectangle(0, 0, 5, 5))], []
    for centre, outline in zip(_scatter(rng, radii, 0.1, 4.9, start, gap=0.5), outlines, strict=True):
        placed = transform_points(_facing_anywhere(rng, centre), outline)
        count, heights = (39, (0.6, 0.8)) if len(fixtures) == 1 else (3, (0.2, 0.35))
        goods.append(_shelve(rng, placed, count, heights, len(fixtures)))
        fixtures.append(rack(placed, loss_db_per_m=GARMENTS_DB_PER_M))
    return Store(fixtures, Goods.join(goods), _facing_anywhere(rng, start), side_reading_robot([0.5], radius=0.18))


AISLE_PITCH, AISLE_LENGTH = 2.8, 12.0


def aisles(rng: Generator) -> Store:
    """Ten aisles along y, 1.8 m wide, between eleven like gondolas. Aisle i has its middle at x = 1.9 + 2.8 i."""
    fixtures, goods = [walls(rectangle(0, 0, 10 * AISLE_PITCH + 1, AISLE_LENGTH + 5))], []
    for number in range(11):
        outline = rectangle(number * AISLE_PITCH, 2.5, number * AISLE_PITCH + 1, 2.5 + AISLE_LENGTH)
        faces = [side for side, facing_aisle in ((1, number < 10), (3, number > 0)) if facing_aisle]
        goods.append(_shelve(rng, outline, 150 * len(faces), (0.3, 0.75, 1.2, 1.65), len(fixtures), faces))
        fixtures.append(replace(rack(outline), movable=0 < number < 10))
    start = _facing_anywhere(rng, np.array([rng.uniform(1.2, 3.0), 1.25]))
    return Store(fixtures, Goods.join(goods), start, side_reading_robot([0.6, 1.4]), step_limit=12_000)


LAYOUTS: dict[str, Callable[[Generator], Store]] = {
    "concept": concept,
    "concept-wide": concept_wide,
    "corners": corners,
    "lab": lab,
    "aisles": aisles,
}


def _facing_anywhere(rng: Generator, point: Floats) -> Pose:
    return np.r_[point, rng.uniform(-np.pi, np.pi)]


def _scatter(
    rng: Generator, radii: Floats, low: Floats | float, high: Floats | float, start: Floats, gap: float = _GANGWAY
) -> Floats:
    """Centres for discs that keep `gap` from each other and from the start."""
    for _ in range(1000):
        discs = np.array([[*start, 0.0]])
        for radius in radii:
            tries = rng.uniform(low + radius, high - radius, (50, 2))
            fits = (np.linalg.norm(tries[:, None] - discs[:, :2], axis=2) > discs[:, 2] + radius + gap).all(axis=1)
            if not fits.any():
                break
            discs = np.vstack([discs, [*tries[fits.argmax()], radius]])
        else:
            return discs[1:, :2]
    raise ValueError(f"{len(radii)} racks do not fit")


def _angular_outline(rng: Generator) -> Floats:
    """Anticlockwise corners about the origin."""
    x, y = rng.uniform(0.6, 1.4), rng.uniform(0.3, 0.6)
    match rng.integers(3):
        case 0:
            return rectangle(-x, -y, x, y)
        case 1:
            inner = -x + 1.2 * min(y, 0.7 * x)
            return np.array([[-x, -x], [x, -x], [x, inner], [inner, inner], [inner, x], [-x, x]])
    count = rng.integers(3, 7)
    angles = (np.arange(count) + rng.uniform(-0.2, 0.2, count)) * 2 * np.pi / count
    return rng.uniform(0.6, 1.2, (count, 1)) * np.c_[np.cos(angles), np.sin(angles)]


def _hang(rng: Generator, centre: Floats, radius: float, count: int, fixture: int) -> Goods:
    angles = np.sort(rng.uniform(-np.pi, np.pi, count))
    points = centre + (radius - rng.uniform(0.02, 0.35, (count, 1))) * np.c_[np.cos(angles), np.sin(angles)]
    return Goods.at(np.c_[points, rng.uniform(0.7, 1.5, count)], rng, fixture=fixture, packing_db=PACKING_DB)


def _shelve(
    rng: Generator, outline: Floats, count: int, levels: Sequence[float], fixture: int, faces: list[int] | None = None
) -> Goods:
    """Goods just behind the sides of an anticlockwise outline, or only behind those numbered in `faces`."""
    sides = np.roll(outline, -1, axis=0) - outline
    lengths = np.hypot(*sides.T)
    stocked = lengths * np.isin(np.arange(len(sides)), faces or range(len(sides)))
    side, share = np.divmod(np.sort(rng.choice(len(sides), count, p=stocked / stocked.sum()) + rng.random(count)), 1)
    side = side.astype(int)
    outward = (sides / lengths[:, None])[side, ::-1] * [1, -1]
    from_corner = np.minimum(share, 1 - share) * lengths[side]
    depth = np.minimum(rng.uniform(0.02, 0.25, count), 0.4 * from_corner)
    points = outline[side] + share[:, None] * sides[side] - depth[:, None] * outward
    return shelved_goods(rng, points, outward, levels, fixture)


def shelved_goods(
    rng: Generator, points: Floats, outward: Floats, levels: Sequence[float], fixture: np.ndarray | int
) -> Goods:
    """Goods at (n, 2) points on random shelves, whose labels face roughly `outward`."""
    count = len(points)
    heights = rng.choice(levels, count) + rng.uniform(-0.08, 0.08, count)
    yaw = np.arctan2(outward[:, 1], outward[:, 0]) + rng.normal(0, 0.5, count)
    return Goods.at(np.c_[points, heights], rng, yaw, fixture, PACKING_DB)

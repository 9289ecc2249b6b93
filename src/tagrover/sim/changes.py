"""A store as it is some time after it was mapped and counted."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tagrover.errors import InputError
from tagrover.geometry import Floats, Pose, transform_points
from tagrover.sim._shapes import nearest
from tagrover.sim.fixtures import outline_points, rack, rectangle
from tagrover.sim.store import Store

_MOVED_AT_LEAST_M = 2.0


@dataclass(frozen=True, eq=False)
class Restocking:
    store: Store
    sold: NDArray[np.str_]  # EPCs
    moved: NDArray[np.str_]


def restock(store: Store, sold: float = 0.02, moved: float = 0.02, seed: int = 0) -> Restocking:
    """Take away a share of the goods, and put another share back beside other goods, 2 m or more from their place."""
    if min(sold, moved) < 0 or sold + moved > 1:
        raise InputError("the shares sold and moved must be at least 0, and together at most 1")
    rng, before = np.random.default_rng([seed, 1]), store.goods
    goods = before[np.arange(len(before))]
    gone, strays, _ = np.split(rng.permutation(len(goods)), np.rint(np.cumsum([sold, moved]) * len(goods)).astype(int))
    for row in strays:
        far = np.flatnonzero(
            np.hypot(*(before.position[:, :2] - before.position[row, :2]).T) > _MOVED_AT_LEAST_M + 0.05
        )
        if not len(far):
            raise InputError(f"the goods lie too close together to move one by {_MOVED_AT_LEAST_M:g} m")
        host = rng.choice(far)
        goods.position[row] = before.position[host] + rng.uniform(-0.02, 0.02, 3)
        goods.yaw[row], goods.fixture[row] = before.yaw[host], before.fixture[host]
    kept = np.delete(np.arange(len(goods)), gone)
    return Restocking(replace(store, goods=goods[kept]), before.epc[gone], before.epc[strays])


def move_fixtures(store: Store, share: float, rng: np.random.Generator) -> Store:
    """Shift a share of the fixtures by 0.3 to 1 m with their goods, where there is room. The map stays as it was."""
    fixtures, position = list(store.fixtures), store.goods.position.copy()
    movable = [i for i, fixture in enumerate(fixtures) if fixture.movable]
    wanted, room = int(np.ceil(share * len(movable))), 2 * store.robot.radius + 0.2
    for i in rng.permutation(movable):
        if not wanted:
            break
        start = [*store.start[:2], *store.start[:2], 0.0]
        others = np.vstack([start, *(fixture.solid for j, fixture in enumerate(fixtures) if j != i)])
        outline = outline_points(fixtures[i].solid, 0.25)
        least = min(room, _gap(others, outline, room))
        for bearing, distance in rng.uniform([-np.pi, 0.3], [np.pi, 1.0], (12, 2)):
            offset = distance * np.array([np.cos(bearing), np.sin(bearing)])
            if all(_gap(others, outline + part * offset, room) >= least for part in (1, 2 / 3, 1 / 3)):
                fixtures[i] = fixtures[i].shifted(offset)
                position[store.goods.fixture == i, :2] += offset
                wanted -= 1
                break
    return replace(store, fixtures=fixtures, goods=replace(store.goods, position=position), plan=store.grid)


def block_aisle(store: Store, rng: np.random.Generator, length: float = 6.0) -> Store:
    """Close a stretch of a stocked aisle at both ends with rows of pallets that are not on the map.

    Where there are no aisles, the pallets stand across the narrowest gap beside the goods.
    """
    floor, places = store.floor, store.floor.places
    places = places[np.hypot(*(places - store.start[:2]).T) > 1.5]
    if not len(places) or not len(store.goods):
        raise InputError("the store has no aisle to block")
    spots = []
    for point in rng.choice(store.goods.position[:, :2], 60):
        place = places[np.square(places - point).sum(axis=1).argmin()]
        for yaw in np.arctan2(*(place - point)[::-1]) + np.radians([-20, -10, 0, 10, 20]):
            spots.append((*place, yaw))
    spans = np.array([_span(store, np.array(spot)) for spot in spots])
    widths = spans[:, 1] - spans[:, 0]
    ends: list[Pose] = []
    for choice in np.argsort(widths)[:100]:
        pose = np.array(spots[choice])
        pose[:2] = transform_points(pose, np.array([spans[choice].mean(), 0.0]))
        ends = ends or [pose]
        pair = [np.r_[transform_points(pose, np.array([0.0, along])), pose[2]] for along in (-length / 2, length / 2)]
        middle = transform_points(pose, np.c_[np.zeros(30), np.linspace(-length / 2, length / 2, 30)])
        clear = floor.reachable[floor.index(middle)].all() and np.hypot(*(middle - store.start[:2]).T).min() > 2.5
        if clear and all(np.ptp(_span(store, end)) < min(1.3 * widths[choice], 4.0) for end in pair):
            ends = pair
            break
    pallets = []
    for end in ends:
        back, front = _span(store, end)
        pallet = rack(transform_points(end, rectangle(back, -0.3, front, 0.3)))
        if nearest(pallet.solid, store.start[0], store.start[1], store.robot.radius + 0.1)[0] < 0:
            pallets.append(pallet)
    return replace(store, fixtures=[*store.fixtures, *pallets], plan=store.grid)


def _gap(shapes: Floats, points: Floats, at_most: float) -> float:
    return min(nearest(shapes, x, y, at_most)[1] for x, y in points.tolist())


def _span(store: Store, pose: Pose) -> tuple[float, float]:
    """How far the floor is open behind (negative) and ahead of a pose, up to 4 m each way."""
    steps, floor = np.arange(0.05, 4.01, 0.05), store.floor
    reach = []
    for sign in (-1, 1):
        shut = floor.clearance[floor.index(transform_points(pose, np.c_[sign * steps, 0 * steps]))] < 0.08
        reach.append(sign * steps[shut.argmax() if shut.any() else -1])
    return reach[0], reach[1]

"""A store from any occupancy grid."""

import numpy as np
from scipy import ndimage

from tagrover.errors import InputError
from tagrover.geometry import Floats, Ints, Mask, transform_points
from tagrover.sim.fixtures import MATTER_SPACING, SHELVING_DB_PER_M, Fixture
from tagrover.sim.layouts import shelved_goods
from tagrover.sim.store import Store, side_reading_robot
from tagrover.world import OccupancyGrid, Robot

TAGS_PER_METRE = 20
_STEPS_PER_SQUARE_METRE = 40
_SMALLEST_STOCKED_M = 0.45  # anything shorter is a post or a chair
_OUTWARD = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])


def stock_floor_plan(
    grid: OccupancyGrid,
    rng: np.random.Generator,
    robot: Robot | None = None,
    tags: int | None = None,
    keep_out: OccupancyGrid | None = None,
) -> Store:
    """All that is not free is solid. Goods line the walls and fixtures around the floor that the robot can reach.

    Where the free space falls into parts, the shop is the enclosed one with the most frontage.
    The robot starts outside `keep_out`.
    """
    robot = robot or side_reading_robot([0.6, 1.4])
    free = np.pad(grid.free, 1)
    room = ndimage.distance_transform_edt(free) * grid.resolution - robot.radius
    border = int(robot.radius / grid.resolution) + 3
    floor = _shop_floor(room > grid.resolution, border)
    if not floor.any():
        raise InputError(f"the map has no free space for a robot of radius {robot.radius} m")
    starts = floor & (room >= min(0.5, room[floor].max()))
    if keep_out is not None:
        rows, columns = np.nonzero(floor)
        allowed = floor.copy()
        allowed[rows, columns] = keep_out.at(grid.to_map(np.c_[columns, rows] - 0.5)) < 100
        spare = ndimage.distance_transform_edt(allowed) * grid.resolution
        starts &= _shop_floor(spare > robot.radius + 0.2, 1)
        if not starts.any():
            raise InputError("the keep-out mask leaves the robot no place to start on this map")
    start = np.r_[grid.to_map(np.flip(rng.choice(np.argwhere(starts))) - 0.5), rng.uniform(-np.pi, np.pi)]

    labels = ndimage.label(~free, np.ones((3, 3)))[0]
    boxes = [box for box in ndimage.find_objects(labels) if box]
    fixtures = [_fixture(grid, labels[box] == label, box, label > 1) for label, box in enumerate(boxes, 1)]
    length = np.array([0] + [max(side.stop - side.start for side in box) for box in boxes]) * grid.resolution
    served = ndimage.distance_transform_edt(~floor) * grid.resolution < robot.radius + 0.1 + grid.resolution
    cells, outward = _frontage(served & free, (length >= _SMALLEST_STOCKED_M)[labels])
    count = round(len(cells) * grid.resolution * TAGS_PER_METRE) if tags is None else tags
    chosen = np.sort(rng.integers(len(cells), size=count)) if len(cells) else np.empty(0, int)
    cells, outward = cells[chosen], outward[chosen]
    points = _behind_faces(rng, cells, outward, free, grid.resolution)
    goods = shelved_goods(
        rng,
        grid.to_map(points - 1),
        transform_points(grid.map_from_grid * [0, 0, 1], outward.astype(float)),
        (0.3, 0.75, 1.2, 1.65),
        labels[cells[:, 1], cells[:, 0]] - 1,
    )
    step_limit = max(5000, round(floor.sum() * grid.resolution**2 * _STEPS_PER_SQUARE_METRE))
    return Store(fixtures, goods, start, robot, "floor plan", step_limit, grid)


def _shop_floor(passable: Mask, border: int) -> Mask:
    """The part with the longest rim. One that runs into the picture's `border` is likely outdoors, and counts less."""
    labels, count = ndimage.label(passable)
    indoors = np.zeros_like(passable)
    indoors[border:-border, border:-border] = True
    rim = np.bincount(labels[passable & indoors & ~ndimage.binary_erosion(passable)], minlength=count + 1)
    outdoors = np.bincount(labels[passable & ~indoors], minlength=count + 1) > 0
    merit = rim * np.where(outdoors, 0.25, 1)
    merit[0] = -1  # what is not passable
    return passable & (labels == np.argmax(merit))


def _frontage(served: Mask, stocked: Mask) -> tuple[Ints, Ints]:
    """The (column, row) of each stocked cell with a face on the served floor, and the way that this face looks."""
    faces = [np.argwhere((stocked & np.roll(served, -way[::-1], (0, 1))).T) for way in _OUTWARD]
    return np.vstack(faces), np.repeat(_OUTWARD, [len(cells) for cells in faces], axis=0)


def _behind_faces(rng: np.random.Generator, cells: Ints, outward: Ints, free: Mask, resolution: float) -> Floats:
    """A point up to 0.25 m behind each face, or in the face's own cell where the fixture is thinner."""
    shallow = cells + rng.random(cells.shape)
    deep = shallow - outward * rng.uniform(0, 0.25 / resolution, (len(cells), 1))
    column, row = np.clip(deep, 0, np.array(free.shape[::-1]) - 1).astype(int).T
    return np.where(free[row, column, None], shallow, deep)


def _fixture(grid: OccupancyGrid, solid: Mask, box: tuple[slice, ...], movable: bool) -> Fixture:
    corner = np.array([box[1].start, box[0].start]) - 1
    ends = np.vstack([_edges(solid), _edges(solid.T)[:, [1, 0, 3, 2]]]).reshape(-1, 2)
    sides = np.c_[grid.to_map(ends + corner).reshape(-1, 4), np.zeros(len(ends) // 2)]
    stride = MATTER_SPACING / grid.resolution
    rows, columns = (np.arange(min(stride, 1) / 2, size, stride) for size in solid.shape)
    row, column = np.nonzero(solid[np.ix_(rows.astype(int), columns.astype(int))])
    return Fixture(sides, sides, grid.to_map(np.c_[columns[column], rows[row]] + corner), SHELVING_DB_PER_M, movable)


def _edges(solid: Mask) -> Ints:
    """The longest runs of cell edges along x that part solid from free, as `x0, y, x1, y`."""
    edge = np.diff(np.pad(solid, 1), axis=0)
    y, x = np.nonzero(np.diff(edge, axis=1))
    return np.c_[x[::2], y[::2], x[1::2], y[1::2]]

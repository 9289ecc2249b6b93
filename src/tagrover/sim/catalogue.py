"""Stores by name and seed."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.map_server import read_map
from tagrover.sim._shapes import nearest
from tagrover.sim.floor_plan import stock_floor_plan
from tagrover.sim.layouts import LAYOUTS
from tagrover.sim.store import Store
from tagrover.world import OccupancyGrid, Robot

STORE_NAMES = tuple(LAYOUTS)


def make_store(
    store: str | PathLike[str] | Store,
    seed: int = 0,
    robot: Robot | None = None,
    *,
    tags: int | None = None,
    keep_out: OccupancyGrid | None = None,
) -> Store:
    """One of STORE_NAMES, a map_server YAML file stocked with `tags` goods, or a Store. Each has a default robot."""
    rng = np.random.default_rng([seed, 0])
    if isinstance(store, Store) or store in LAYOUTS:
        made = store if isinstance(store, Store) else replace(LAYOUTS[str(store)](rng), name=str(store))
        if tags is not None:
            raise InputError(f"the number of tags can be chosen for a floor plan, not for `{made.name}`")
        made = made if robot in (None, made.robot) else replace(made, robot=robot)
        if nearest(made.solids, made.start[0], made.start[1], made.robot.radius)[0] >= 0:
            raise InputError(f"a robot of radius {made.robot.radius} m does not fit at the start of `{made.name}`")
        return made
    path = Path(store)
    if not path.is_file():
        raise InputError(f"is neither a map's YAML file nor one of the stores {', '.join(STORE_NAMES)}", path)
    grid = read_map(path)
    try:
        return replace(stock_floor_plan(grid, rng, robot, tags, keep_out), name=path.stem)
    except InputError as error:
        raise InputError(error.cause, path) from None

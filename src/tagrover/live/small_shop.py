"""A shop small enough to count in a minute, to rehearse in and to compile the kernels with."""

import numpy as np

from tagrover.sim import Goods, Store, rack, rectangle, side_reading_robot, walls
from tagrover.sim.layouts import shelved_goods
from tagrover.world import Robot


def small_shop(seed: int = 0, robot: Robot | None = None) -> Store:
    """9 × 6 m, with 120 tags on a gondola and a wall shelf."""
    rng = np.random.default_rng(seed)
    outline = walls([(0, 0), (7.5, 0), (9, 1.5), (9, 6), (0, 6)])
    fixtures = [outline, rack(rectangle(2.0, 2.2, 6.0, 3.0)), rack(rectangle(1.0, 5.5, 5.0, 6.0))]
    faces = [
        shelved_goods(
            rng, np.c_[np.linspace(left, left + 3.6, 40), [y] * 40], np.tile([0, out], (40, 1)), (0.7, 1.3), -1
        )
        for left, y, out in ((2.2, 2.3, -1), (2.2, 2.9, 1), (1.2, 5.6, -1))
    ]
    return Store(
        fixtures, Goods.join(faces), np.array([1.0, 1.0, 0.0]), robot or side_reading_robot([0.7, 1.3]), "small"
    )

"""Compiling the kernels before the robot depends on them."""

from collections.abc import Callable, Sequence
from typing import Any

from tagrover.live.small_shop import small_shop
from tagrover.localization.localizer import Localizer
from tagrover.localization.slam import ScanMatchingLocalizer
from tagrover.navigation.pilot import Pilot
from tagrover.rover import Rover
from tagrover.sim import Faults, Kidnapping, Simulator
from tagrover.world import Command, Lidar, Robot

_STEPS, _KIDNAPPED_AT = 150, 110


def warm_up(
    robot: Robot,
    make_localizer: Callable[..., Localizer],
    make_pilots: Sequence[Callable[[Robot, Any], Pilot]],
    with_tags: bool,
    maps_itself: bool,
) -> None:
    """A few simulated seconds with a kidnapping take every path that a drive will."""
    store = small_shop()
    if robot.antennas:
        store = small_shop(robot=store.robot.overridden(antennas=robot.antennas, lidars=(Lidar(),)))
    for make_pilot in make_pilots or [None]:
        simulator = Simulator(store, faults=Faults(kidnappings=(Kidnapping(step=_KIDNAPPED_AT),)))
        localizer = (
            ScanMatchingLocalizer(store.start, store.robot)
            if maps_itself
            else make_localizer(store.robot, store.grid, store.start, store.tags if with_tags else None)
        )
        pilot = make_pilot and make_pilot(store.robot, None if maps_itself else store.grid)
        rover = Rover(localizer, policy=pilot)
        for _ in range(_STEPS):
            command = rover.step(simulator.frame).command
            simulator.step(command if pilot else Command(0.3, 0.0))

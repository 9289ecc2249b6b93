"""Compiling the kernels before the robot depends on them."""

from collections.abc import Callable, Sequence
from typing import Any

from tagrover.live.small_shop import small_shop
from tagrover.localization.localizer import Localizer
from tagrover.localization.slam import ScanMatchingLocalizer
from tagrover.navigation.driver import Driver
from tagrover.navigation.pilot import Pilot
from tagrover.rover import Rover
from tagrover.sim import Faults, Kidnapping, Simulator
from tagrover.world import Command, Lidar, Robot

_KIDNAPPED_AT, _STEPS, _STEPS_PLANNED = 110, 150, 1000


def warm_up(
    robot: Robot,
    make_localizer: Callable[..., Localizer],
    make_pilots: Sequence[Callable[[Robot, Any], Pilot]],
    with_tags: bool,
    maps_itself: bool,
) -> None:
    """A simulated count with a kidnapping takes the paths that a real one will, in under a second."""
    store = small_shop()
    if robot.antennas:
        store = small_shop(robot=store.robot.overridden(antennas=robot.antennas, lidars=(Lidar(),)))
    grid = None if maps_itself else store.grid
    pilots: list[Pilot | None] = [make_pilot(store.robot, grid) for make_pilot in make_pilots]
    for pilot in pilots or [None]:
        simulator = Simulator(store, faults=Faults(kidnappings=(Kidnapping(step=_KIDNAPPED_AT),)))
        localizer = (
            ScanMatchingLocalizer(store.start, store.robot)
            if maps_itself
            else make_localizer(store.robot, store.grid, store.start, store.tags if with_tags else None)
        )
        rover = Rover(localizer, policy=pilot)
        for _ in range(_STEPS_PLANNED if pilot and isinstance(pilot.policy, Driver) else _STEPS):
            command = rover.step(simulator.frame).command
            simulator.step(command if pilot else Command(0.3, 0.0))

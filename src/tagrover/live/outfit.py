"""What a live robot is equipped with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tagrover.formats.run import Run
from tagrover.geometry import Pose
from tagrover.live.settings import LiveSettings
from tagrover.localization.localizer import Localizer
from tagrover.navigation.pilot import Pilot
from tagrover.navigation.settings import NavigationSettings
from tagrover.world import OccupancyGrid, Robot


@dataclass(frozen=True)
class Outfit:
    """The parts that depend on the map are factories, as it may come later, on a topic."""

    robot: Robot
    out: Path | None  # None where it only localizes
    make_localizer: Callable[[Robot, OccupancyGrid, Pose | None], Localizer]
    make_list: Callable[[Path, Path, bool], Run]  # from a drive's folder to a run folder, and whether it is partial
    make_pilot: Callable[[Robot, OccupancyGrid | None], Pilot] | None = None
    make_planner: Callable[[Robot, OccupancyGrid | None], Pilot] | None = None  # takes home a policy that cannot
    tour_only: bool = False  # plan, and leave the driving to others
    grid: OccupancyGrid | None = None
    maps_itself: bool = False
    on_trolley: bool = False  # a reader alone
    start: Pose | None = None
    settings: LiveSettings = field(default_factory=LiveSettings)
    navigation: NavigationSettings = field(default_factory=NavigationSettings)

    @property
    def drives(self) -> bool:
        return self.make_pilot is not None and not self.tour_only

    @property
    def expects_map(self) -> bool:
        return not (self.maps_itself or self.on_trolley)

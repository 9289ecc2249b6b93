"""A policy as it is let loose on a robot, and the policies by name."""

import math

import numpy as np

from tagrover.errors import InputError
from tagrover.geometry import Floats
from tagrover.navigation.baselines import Lawnmower, RandomWalk
from tagrover.navigation.calibration_drive import CalibrationDrive
from tagrover.navigation.driver import Driver
from tagrover.navigation.gaps import Gap
from tagrover.navigation.lost import Search
from tagrover.navigation.masks import Masks
from tagrover.navigation.planner import Planner
from tagrover.navigation.policy import Accountable, Policy
from tagrover.navigation.safety import SafetyLayer
from tagrover.navigation.settings import NavigationSettings
from tagrover.sensors.reader import ReaderModel
from tagrover.world import STOP, Command, Estimate, Frame, OccupancyGrid, Robot, State

POLICIES = "planner", "lawnmower", "random", "calibration"


class Pilot:
    """Asks its policy only while the pose can be trusted, and holds every command to the masks and the safety layer."""

    def __init__(
        self,
        policy: Policy,
        robot: Robot,
        *,
        keep_out: OccupancyGrid | None = None,
        speed_mask: OccupancyGrid | None = None,
        settings: NavigationSettings | None = None,
    ) -> None:
        self.policy, self._robot = policy, robot
        self._settings = settings = settings or NavigationSettings()
        self.safety = SafetyLayer(robot, settings)
        self._masks = Masks(robot, settings, keep_out, speed_mask)
        blind_driving_is_safe = keep_out is None or not keep_out.occupied.any() or settings.creep_despite_keep_out
        self._search = Search(settings, blind_driving_is_safe)
        self._accountable = policy if isinstance(policy, Accountable) else None
        self._lost = False

    @property
    def done(self) -> bool:
        return self.policy.done or (self._lost and self._search.exhausted)

    @property
    def outcome(self) -> str:
        """Why it stopped, in a phrase."""
        if self._lost and not self.policy.done:
            return "the robot could not find itself"
        if self._accountable is not None:
            return self._accountable.outcome
        return "the policy is done" if self.policy.done else "still counting"

    @property
    def unreached(self) -> list[Gap]:
        """What was not covered, as far as the policy keeps track of that."""
        return [] if self._accountable is None else self._accountable.unreached

    @property
    def path(self) -> Floats:
        """The (n, 2) map points that the policy means to drive, if it plans ahead."""
        return self.policy.path if isinstance(self.policy, Driver) else np.empty((0, 2))

    def decide(self, frame: Frame, estimate: Estimate) -> Command:
        self._lost = estimate.state != State.TRACKING
        top_speed, top_turn, fence = self._robot.speed_max, self._robot.turn_rate_max, None
        if self.policy.done:
            command = STOP
        elif self._lost:
            command, top_speed = self._search.decide(frame), self._masks.lowest_limit  # it could be in any zone
        else:
            self._search.pause()
            command = self.policy.decide(frame, estimate)
            top_speed = self._masks.speed_limit(estimate.map_from_base, backwards=command.linear < 0)
            fence = self._masks.fence(estimate.map_from_base)
        if not math.isfinite(command.linear + command.angular):
            command = STOP
        command = Command(
            min(max(command.linear, -top_speed), top_speed), min(max(command.angular, -top_turn), top_turn)
        )
        if self._settings.safety or self._lost:
            return self.safety.filter(frame, command, fence)
        return command


def make_policy(
    name: str,
    robot: Robot,
    *,
    grid: OccupancyGrid | None = None,
    keep_out: OccupancyGrid | None = None,
    speed_mask: OccupancyGrid | None = None,
    model: ReaderModel | None = None,
    settings: NavigationSettings | None = None,
    seed: int = 0,
) -> Pilot:
    """One of POLICIES, ready to drive. With no `grid` it explores, and with no `model` it takes the generic one."""
    settings = settings or NavigationSettings()
    masks = Masks(robot, settings, keep_out, speed_mask)
    policy: Policy
    match name:
        case "planner":
            policy = Planner(robot, grid, masks, model, settings, seed)
        case "calibration":
            policy = CalibrationDrive(robot, grid, masks, model, settings, seed)
        case "lawnmower":
            policy = Lawnmower(robot, grid, masks, model, settings)
        case "random":
            policy = RandomWalk(robot, seed)
        case _:
            raise InputError(f"no policy is named {name!r}; choose from {', '.join(POLICIES)}")
    return Pilot(policy, robot, keep_out=keep_out, speed_mask=speed_mask, settings=settings)

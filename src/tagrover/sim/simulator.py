"""The simulated robot in its store, one step at a time."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from tagrover.errors import InputError
from tagrover.geometry import Floats, Mask, Pose, wrap_angle
from tagrover.settings import Settings
from tagrover.sim._shapes import nearest
from tagrover.sim.body import Base, NoiseSettings, Scanner
from tagrover.sim.changes import block_aisle, move_fixtures
from tagrover.sim.faults import Faults, Kidnapping
from tagrover.sim.people import People
from tagrover.sim.radio import Radio, RadioSettings
from tagrover.sim.store import Store
from tagrover.world import NO_READS, Command, Frame, OccupancyGrid, Reads

EPOCH = 1_767_225_600.0  # the first frame's time: the start of 2026
_RELEASE_M = 0.02  # a contact lasts until the robot is this far clear
_CARRY_SPEED = 1.0


class SimulatorSettings(Settings):
    step_s: float = Field(default=0.1, ge=0.005, le=2)
    noise: NoiseSettings = Field(default_factory=NoiseSettings)
    radio: RadioSettings = Field(default_factory=RadioSettings)
    faults: Faults = Field(default_factory=Faults)


@dataclass(frozen=True, slots=True, eq=False)
class Truth:
    """What only a scorer may know of a frame. Counts run from the start of the drive."""

    step: int
    time: float
    map_from_base: Pose
    metres: float
    tags_read: int
    collisions: int  # contacts that the robot drove into, with people too
    people_hit: int  # those with people; a person who walks up to the robot is none
    blocked_share: float  # of this frame's beams, by people
    kidnapped: bool  # since the previous frame, or being carried


class Simulator:
    """`frame` and `truth` are the latest; `step` makes the next. The same seed and commands give the same frames."""

    def __init__(
        self, store: Store, seed: int = 0, faults: Faults | None = None, settings: SimulatorSettings | None = None
    ) -> None:
        """`faults` take the place of those in `settings`. `store` becomes the store as the faults leave it."""
        self.settings = settings = settings or SimulatorSettings()
        self.faults = faults = faults or settings.faults
        wheels, lidar, radio, people, changes, self._rng = np.random.default_rng([seed, 2]).spawn(6)
        if faults.moved_fixtures:
            store = move_fixtures(store, faults.moved_fixtures, changes)
        if faults.blocked_aisle:
            store = block_aisle(store, changes)
        self.store = store
        self.first_read_step = np.full(len(store.goods), -1)  # for each of the store's goods; −1 until it is read

        self._base = Base(store.robot, store.start, settings.noise, wheels)
        self._scanners = [Scanner(each, settings.noise, lidar) for each in store.robot.lidars]
        self._beams = max(sum(each.beams for each in store.robot.lidars), 1)
        self._radio = Radio(store, radio, settings.radio)
        self._solids = np.vstack([store.solids, np.zeros((faults.people + faults.onlookers, 5))])
        self._discs = self._solids[len(store.solids) :]
        self._people = People(self._discs, faults.onlookers, store.floor, people) if len(self._discs) else None
        self._kidnappings = {each.step: each for each in faults.kidnappings}
        self._carried_through: list[Pose] = []
        self._grip, self._slip_ends = (1.0, 1.0), 0
        self._touching = -1
        self._step = self._collisions = self._people_hit = 0
        self._metres = 0.0
        self.frame, self.truth = self._sense(NO_READS, bumped=False, kidnapped=False)

    @property
    def people(self) -> Floats:
        """Where they truly are, of shape (n, 2)."""
        return self._discs[:, :2].copy()

    def readable(self, keep_out: OccupancyGrid | None = None) -> Mask:
        """Which of the store's goods can be read from some pose that the robot can reach."""
        return self._radio.readable(keep_out)

    def kidnap(self, kidnapping: Kidnapping | None = None) -> None:
        """Kidnap the robot in the next step, whatever step `kidnapping` names."""
        self._kidnappings[self._step + 1] = kidnapping or Kidnapping()

    def step(self, command: Command) -> tuple[Frame, Truth]:
        if not math.isfinite(command.linear + command.angular):
            raise ValueError(f"{command} is not finite")
        base, duration = self._base, self.settings.step_s
        self._step += 1
        if self._people is not None:
            self._people.step(base.pose, base.linear, duration)
        kidnapping = self._kidnappings.pop(self._step, None)
        if kidnapping is not None:
            self._take_away(kidnapping)
        before, carried, bumped = base.pose, bool(self._carried_through), False
        if carried:
            base.pose, base.linear, base.angular = self._carried_through.pop(), 0.0, 0.0
        else:
            bumped = self._collide(base.drive(command, duration, self._solids, self._wheel_grip()))
        (x, y, yaw), (new_x, new_y, new_yaw) = before.tolist(), base.pose.tolist()
        self._metres += 0.0 if carried else math.hypot(new_x - x, new_y - y)
        reads = NO_READS
        if self._reader_is_up():
            move = np.array([x, y, yaw, new_x - x, new_y - y, wrap_angle(new_yaw - yaw)])
            known = len(self._radio.epcs)
            reads, rows = self._radio.listen(move, (self._step - 1) * duration, duration, self._discs, EPOCH)
            if len(self._radio.epcs) > known:
                self.first_read_step[rows[reads.tag >= known]] = self._step
        self.frame, self.truth = self._sense(reads, bumped, carried or kidnapping is not None)
        return self.frame, self.truth

    def _sense(self, reads: Reads, bumped: bool, kidnapped: bool) -> tuple[Frame, Truth]:
        base, time = self._base, EPOCH + self._step * self.settings.step_s
        sweeps = [scanner.scan(base.pose, self.store.seen, self._discs) for scanner in self._scanners]
        scans, blocked = tuple(scan for scan, _ in sweeps), sum(count for _, count in sweeps) / self._beams
        polled = self._radio.ports if self._reader_is_up() else ()
        counts = len(self._radio.epcs), self._collisions, self._people_hit
        return (
            Frame(time, base.odometry.copy(), None, scans, reads, polled, bumped),
            Truth(self._step, time, base.pose.copy(), self._metres, *counts, blocked, kidnapped),
        )

    def _reader_is_up(self) -> bool:
        return not any(0 <= self._step - outage.step < outage.steps for outage in self.faults.outages)

    def _collide(self, hit: int) -> bool:
        """Count a contact once, however long the robot leans on it. Returns whether the bumper is pressed."""
        fixed = len(self.store.solids)
        if hit >= 0:
            if self._touching < 0 or (hit != self._touching and max(hit, self._touching) >= fixed):
                self._collisions += 1
                self._people_hit += hit >= fixed
            self._touching = hit
        elif self._touching >= 0:
            x, y, _ = self._base.pose
            if nearest(self._solids, x, y, self.store.robot.radius + _RELEASE_M)[0] < 0:
                self._touching = -1
        return hit >= 0

    def _wheel_grip(self) -> tuple[float, float]:
        """On a wet patch, each wheel loses up to 80% of its way for about a second."""
        rate, duration = self.faults.slips_per_minute / 60, self.settings.step_s
        if rate and self._step >= self._slip_ends:
            self._grip = 1.0, 1.0
            if self._rng.random() < rate * duration:
                self._grip = self._rng.uniform(0.2, 0.9), self._rng.uniform(0.2, 0.9)
                self._slip_ends = self._step + round(self._rng.uniform(0.5, 1.5) / duration)
        return self._grip

    def _take_away(self, kidnapping: Kidnapping) -> None:
        here = self._base.pose
        target = self._random_pose(kidnapping) if kidnapping.pose is None else np.array(kidnapping.pose)
        if nearest(self.store.solids, target[0], target[1], self.store.robot.radius)[0] >= 0:
            raise InputError(f"the robot does not fit at the kidnapping's pose {kidnapping.pose}")
        self._touching = -1
        if not kidnapping.carried:
            self._base.pose = target
            return
        path = np.vstack([here[:2], self.store.floor.path(here, target), target[:2]])
        way = np.r_[0, np.hypot(*np.diff(path, axis=0).T).cumsum()]
        shares = np.linspace(1, 0, int(way[-1] / (_CARRY_SPEED * self.settings.step_s)) + 1, endpoint=False)
        x, y = (np.interp(shares * way[-1], way, column) for column in path.T)
        self._carried_through = list(np.c_[x, y, wrap_angle(here[2] + shares * wrap_angle(target[2] - here[2]))])

    def _random_pose(self, kidnapping: Kidnapping) -> Pose:
        """At a distance within the range asked for, or as near to that as the store allows."""
        here, places = self._base.pose, self.store.floor.places
        distance = np.hypot(*(places - here[:2]).T)
        off = np.abs(distance - np.clip(distance, *kidnapping.distance_m))
        for x, y in self.people:
            off[np.hypot(*(places - [x, y]).T) < self.store.robot.radius + 0.3] += 1000
        yaw = here[2] if kidnapping.keep_heading else self._rng.uniform(-np.pi, np.pi)
        return np.r_[self._rng.choice(places[off == off.min()]), yaw]

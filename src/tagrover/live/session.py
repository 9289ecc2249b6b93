"""A live robot's counts: when it may move, what is recorded, and when the stock list is made. It knows no ROS."""

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from enum import StrEnum
from typing import Any, Protocol

from tagrover.errors import InputError
from tagrover.formats.run import Run
from tagrover.formats.timeline import TICK
from tagrover.live.count_folder import CountFolder, is_same_map
from tagrover.live.helm import Helm
from tagrover.live.locator import Locator
from tagrover.live.logbook import Logbook
from tagrover.live.outfit import Outfit
from tagrover.live.preview import Preview
from tagrover.live.timekeeper import Timekeeper
from tagrover.rover import Rover
from tagrover.world import NO_READS, STOP, Command, Frame, OccupancyGrid, Reads, State

_log = logging.getLogger(__name__)
_BRAKING_S = 0.5  # zeros go on for this long, and then `cmd_vel` is left to others


class ReadSource(Protocol):
    fault: str
    total: int

    @property
    def polled(self) -> tuple[int, ...]: ...

    def take(self) -> Reads: ...


class Mode(StrEnum):
    IDLE = "idle"
    COUNTING = "counting"
    PAUSED = "paused"  # still recording
    LISTING = "making the stock list"


class Session:
    """Call everything from one thread. A request that cannot be met raises InputError."""

    def __init__(self, outfit: Outfit, reader: ReadSource | None, clock: Callable[[], float]) -> None:
        self.outfit, self.reader, self._clock = outfit, reader, clock
        self.locator, self.preview = Locator(outfit), Preview(outfit.robot)
        self._rover = Rover(self.locator)
        self.mode, self.note = Mode.IDLE, ""  # and why
        self.helm: Helm | None = None
        self.logbook: Logbook | None = None
        self.run: Run | None = None  # the latest stock list
        self.failure: Exception | None = None  # why there is none
        self._folder, self._times = CountFolder(outfit), Timekeeper()
        self._listing: Future[Run] | None = None
        self._next_map: OccupancyGrid | None = None
        self._command, self._braking_until = STOP, -math.inf
        self._stamp = self._scanned_at = -math.inf
        self._emergency = self._bumper = self._bumped = self._battery_low = self._after_gap = False
        if outfit.grid is not None:
            self.set_map(outfit.grid)
        elif outfit.maps_itself and self._folder.unfinished(None):
            self.locator.remap(self._folder.frames())

    def set_map(self, grid: OccupancyGrid, keep_pose: bool = True) -> None:
        if is_same_map(grid, self.locator.grid):
            self._next_map = None
        elif self.mode != Mode.IDLE:
            self._next_map = grid
            _log.warning("The map has changed. This count keeps the old one.")
        elif keep_pose and self.locator.placed and self.locator.estimate:
            self.locator.set_map(grid, self.locator.estimate.map_from_base)
        elif bookmark := self._folder.unfinished(grid):
            self.locator.set_map(grid, bookmark.map_from_base, is_guess=True)
            self._enter(Mode.IDLE, f"a count in {self.outfit.out} was broken off; `start` resumes it")
        else:
            self.locator.set_map(grid, self.outfit.start)

    def start(self) -> None:
        """Begin a count, or go on with one that was paused or broken off."""
        if refusal := self._refusal():
            raise InputError(refusal)
        if self.mode == Mode.IDLE:
            grid = self.locator.grid
            if bookmark := self._folder.unfinished(grid):
                self._times.follow(bookmark.time)
                self._folder.resume()
            else:
                self._folder.begin(grid)
                self.preview = Preview(self.outfit.robot)
            recorded = self._folder.frames() if bookmark else ()
            self.helm = Helm(self.outfit, self.locator, recorded) if self.outfit.make_pilot else None
            self.logbook, self._after_gap = Logbook(self._folder.drive, self.outfit.robot, grid), bool(bookmark)
            self.run = self.failure = None
            self._enter(Mode.COUNTING, "resumed" if bookmark else "started")
        elif self.mode == Mode.PAUSED:
            self._enter(Mode.COUNTING, "resumed")

    def pause(self, why: str = "on request") -> None:
        if self.mode == Mode.COUNTING:
            self._enter(Mode.PAUSED, why)

    def finish(self, outcome: str = "finished on request", partial: bool = False, **account: Any) -> None:
        """Stop, and make the stock list in the background. A `partial` count can be started again."""
        if self.mode == Mode.LISTING or (self.mode == Mode.IDLE and not self._folder.unfinished(self.locator.grid)):
            raise InputError("no count is under way")
        self._process(Frame(self._times.idle_time(self._clock(), self.locator.ready)))
        self._enter(Mode.LISTING, outcome)
        worker, logbook = ThreadPoolExecutor(1), self.logbook
        account |= self.locator.timings() | {"outcome": outcome, "partial": partial}
        self._listing = worker.submit(self._conclude, logbook, account)
        worker.shutdown(wait=False)
        self.helm = self.logbook = None

    def close(self) -> None:
        """Leave a count that is under way as a partial one, and wait for its list."""
        if self.mode in (Mode.COUNTING, Mode.PAUSED):
            self.finish("the program was stopped", partial=True)
        self._collect()

    def set_emergency_stop(self, pressed: bool) -> None:
        """Releasing it starts nothing."""
        self._emergency = pressed
        if pressed:
            self.pause("the emergency stop was pressed")

    def set_bumper(self, pressed: bool) -> None:
        self._bumper, self._bumped = pressed, self._bumped or pressed

    def set_battery(self, charge: float) -> None:
        """From 0 to 1, or in percent as some drivers have it."""
        if charge >= 0:
            self._battery_low = (charge / 100 if charge > 1.01 else charge) <= self.outfit.settings.battery_low

    def step(self, scanned: Frame) -> Frame | None:
        """Take in a frame of scans and odometry. Returns it as recorded, unless it came too late."""
        if (at := self._times.scan_time(scanned.time, self._clock())) is None:
            return None
        self._stamp, self._scanned_at = scanned.time, time.monotonic()
        self._command = STOP  # also if this step fails
        frame = self._process(replace(scanned, time=at))
        if self.mode == Mode.COUNTING and self.helm and self.helm.done:
            self.finish(**self.helm.account())
        return frame

    def tick(self) -> Frame | None:
        """Call it often. While no scans come, it records the reads in frames of their own."""
        if self._listing and self._listing.done():
            self._collect()
        if self.mode == Mode.IDLE and (grid := self._next_map):
            self._next_map = None
            self.set_map(grid)
        if self.has_scans:
            return None
        return self._process(Frame(self._times.idle_time(self._clock(), self.locator.ready)))

    @property
    def has_scans(self) -> bool:
        return time.monotonic() - self._scanned_at <= self.outfit.navigation.stale_s

    @property
    def command(self) -> Command | None:
        """What the wheels are to do now; None where they are not ours to command."""
        if self.mode == Mode.COUNTING and self.outfit.drives:
            return STOP if self.interlock else self._command
        return STOP if time.monotonic() < self._braking_until else None

    @property
    def interlock(self) -> str:
        """What forbids all motion, whatever the policy wants."""
        if self._emergency or self._bumper:
            return f"the {'emergency stop' if self._emergency else 'bumper'} is pressed"
        if not self.has_scans:
            return "scans or odometry have stopped"
        if abs(age := self._clock() - self._stamp) > self.outfit.navigation.stale_s:
            return f"the latest scan with odometry is stamped {abs(age):.1f} s {'ago' if age > 0 else 'ahead'}"
        return ""

    def _process(self, frame: Frame) -> Frame:
        reads, polled = (self.reader.take(), self.reader.polled) if self.reader else (NO_READS, None)
        reads = self._times.reads_until(frame.time if frame.scans else math.inf, reads)
        frame = replace(frame, reads=reads, polled=polled, bumped=self._bumped)
        if fault := self.logbook and self.logbook.fault:
            self.pause(f"cannot record: {fault}")
        helm = self.helm if self.mode == Mode.COUNTING else None
        if helm and self._battery_low:
            helm.go_home("the battery is low")
        self._rover.policy = helm
        step = self._rover.step(frame)
        if estimate := step.estimate:
            pose = estimate.map_from_base if estimate.state == State.TRACKING else None
            frame = replace(frame, map_from_base=pose, estimate=estimate)
            self._command, self._bumped = step.command, self._bumper
        for event in step.events:
            _log.warning("%s: %s", event.kind.capitalize(), event.reason)
        if self.logbook and not fault:
            if self._after_gap:  # a frame speaks for all the time since the one before, and nobody listened then
                self.logbook.add(Frame(frame.time - TICK / 2, polled=()), None)
            self.logbook.add(replace(frame, polled=()) if self._after_gap else frame, self.command)
            self.preview.add(frame)
        self._after_gap = bool(fault)
        return frame

    def _refusal(self) -> str:
        if self.reader is None or self.outfit.out is None:
            return "a count needs --reader and --out"
        if self.mode == Mode.LISTING:
            return "the last count's list is still being made"
        if self.outfit.expects_map and not self.locator.ready:
            return "there is no map yet"
        if self.logbook and self.logbook.fault:
            return f"cannot record: {self.logbook.fault}"
        if self._emergency:
            return "the emergency stop is pressed"
        return "the battery is low" if self._battery_low and self.outfit.drives and self.mode == Mode.IDLE else ""

    def _enter(self, mode: Mode, note: str) -> None:
        if self.mode == Mode.COUNTING and self.outfit.drives:
            self._braking_until = time.monotonic() + _BRAKING_S
        self.mode, self.note, self._command = mode, note, STOP
        _log.info("%s: %s", mode.capitalize(), note)

    def _conclude(self, logbook: Logbook | None, account: dict[str, Any]) -> Run:
        if logbook:
            logbook.close()
            if logbook.fault:
                raise OSError(logbook.fault)
        return self._folder.conclude(account)

    def _collect(self) -> None:
        listing, self._listing = self._listing, None
        if listing is None:
            return
        try:
            self.run = listing.result()
            self._enter(Mode.IDLE, f"{self.note}; the stock list is in {self.run.folder}")
        except Exception as error:  # the recording is safe, and Nav2 may still depend on the pose
            self.failure = error
            self._enter(Mode.IDLE, f"no stock list could be made ({error}); `finish` tries again")

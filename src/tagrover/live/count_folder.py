"""The run folder of a live count: the recording in `drive/`, and beside it what `count` makes of that."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.drive import open_drive
from tagrover.formats.map_server import read_map, write_map
from tagrover.formats.robot import ROBOT_FILE, write_robot
from tagrover.formats.run import SUMMARY, Run, new_run, open_run, write_summary
from tagrover.live.logbook import Bookmark, read_bookmark
from tagrover.live.outfit import Outfit
from tagrover.world import Frame, OccupancyGrid

MAP_FILE = "map.yaml"


class CountFolder:
    """Its summary says `partial` from the first frame until the count is complete."""

    def __init__(self, outfit: Outfit) -> None:
        self._outfit, self._out = outfit, outfit.out or Path()
        self.drive = self._out / "drive"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other nodes out, by a lock that ends with the process. Other files there are refused now."""
        if self._outfit.out is None:
            yield
            return
        if not (existed := self._out.exists()):
            self._out.mkdir(parents=True, exist_ok=True)
        lock = os.open(self._out, os.O_RDONLY)
        try:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError("another `tagrover run` is using it; end that, or choose another", self._out) from None
            if self._out.is_file() or (any(self._out.iterdir()) and "verb" not in self._summary()):
                raise InputError("holds files that are not a run; choose a new or empty folder", self._out)
            try:
                yield
            finally:
                if not existed:
                    with suppress(OSError):  # unless a count has filled it
                        self._out.rmdir()
        finally:
            os.close(lock)

    def unfinished(self, grid: OccupancyGrid | None) -> Bookmark | None:
        """Where a count stands that was broken off lately, on this map."""
        summary = {} if self._outfit.out is None else self._summary()
        if summary.get("verb") != "run" or not summary.get("partial"):
            return None
        with suppress(InputError, OSError):
            written = max((part.stat().st_mtime for part in self.drive.glob("*.mcap")), default=-np.inf)
            saved = read_map(self.drive / MAP_FILE) if (self.drive / MAP_FILE).exists() else None
            age_s = abs(time.time() - written)  # a robot may wake with its clock in the past
            if age_s < 3600 * self._outfit.settings.resume_hours and is_same_map(saved, grid):
                return read_bookmark(self.drive)
        return None

    def begin(self, grid: OccupancyGrid | None) -> None:
        """Whatever run was there is kept, as by every verb."""
        with new_run(self._out) as folder:
            (drive := folder / self.drive.name).mkdir()
            write_robot(drive / ROBOT_FILE, self._outfit.robot)
            if grid is not None:
                write_map(drive / MAP_FILE, grid)
            write_summary(folder, "run", {"partial": True, "outcome": "still counting, or killed"})

    def resume(self) -> None:
        """The robot file may have been mended in the meantime."""
        write_robot(draft := self.drive / f".{ROBOT_FILE}", self._outfit.robot)
        draft.replace(self.drive / ROBOT_FILE)

    def frames(self) -> Iterator[Frame]:
        with suppress(InputError):  # it may hold none yet
            yield from open_drive(self.drive).frames()

    def conclude(self, account: dict[str, Any]) -> Run:
        """Make the stock list. It replaces the partial one of an earlier stop."""
        draft = self._out / ".list"
        shutil.rmtree(draft, ignore_errors=True)
        try:
            summary = self._outfit.make_list(self.drive, draft, account["partial"]).summary
            write_summary(draft, "run", summary | {"verb": "run"} | account)
            for path in sorted(draft.iterdir(), key=lambda path: path.name == SUMMARY):
                path.replace(self._out / path.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return open_run(self._out)

    def _summary(self) -> dict[str, Any]:
        with suppress(InputError):
            return open_run(self._out).summary
        return {}


def is_same_map(one: OccupancyGrid | None, other: OccupancyGrid | None) -> bool:
    if one is None or other is None:
        return one is other
    ours, theirs = (np.append(grid.map_from_grid, grid.resolution) for grid in (one, other))
    return np.array_equal(one.cells, other.cells) and np.allclose(ours, theirs, rtol=0, atol=1e-6)

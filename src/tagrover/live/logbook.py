"""Recording a live drive without ever holding it up."""

import json
import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple

import numpy as np

from tagrover.formats.recording import LiveRecorder
from tagrover.formats.timeline import MAX_TIME
from tagrover.geometry import Pose
from tagrover.world import Command, Frame, OccupancyGrid, Robot

_BOOKMARK, _BOOKMARK_VERSION = "bookmark.json", 1
_FLUSH_S, _SYNC_S, _RETRY_S = 0.3, 2.0, 1.0
_BACKLOG_MAX = 2000


class Bookmark(NamedTuple):
    """Where a recording ends."""

    time: float
    map_from_base: Pose | None  # if the robot knew it


def read_bookmark(folder: Path) -> Bookmark | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        saved = json.loads((folder / _BOOKMARK).read_bytes())
        if saved["version"] == _BOOKMARK_VERSION and abs(saved["time"]) < MAX_TIME:
            return Bookmark(saved["time"], saved["pose"] and np.array(saved["pose"], float).reshape(3))
    return None


class Logbook:
    """Writes frames from a thread of its own. After a fault it keeps what it could not write, and tries again."""

    def __init__(self, folder: Path, robot: Robot, grid: OccupancyGrid | None) -> None:
        self._folder, self._robot, self._grid = folder, robot, grid
        self._queue: SimpleQueue[tuple[Frame, Command | None] | None] = SimpleQueue()
        self._unflushed: list[tuple[Frame, Command | None]] = []
        self._fault, self._closing, self._file = "", threading.Event(), folder
        self._pose: list[float] | None = None
        self._threads = [threading.Thread(target=job, name="logbook", daemon=True) for job in (self._keep, self._sync)]
        for thread in self._threads:
            thread.start()

    @property
    def fault(self) -> str:
        """While there is one, add nothing."""
        return self._fault or ("the disk is too slow" if self._queue.qsize() > _BACKLOG_MAX else "")

    def add(self, frame: Frame, command: Command | None) -> None:
        self._queue.put((frame, command))

    def close(self) -> None:
        self._closing.set()
        self._queue.put(None)
        for thread in self._threads:
            thread.join()

    def _keep(self) -> None:
        while True:
            is_last_try, recorder = self._closing.is_set(), LiveRecorder(self._folder, self._robot, self._grid)
            try:
                self._fill(recorder.__enter__())
                return recorder.__exit__()
            except Exception as error:  # a robot that is not recorded has to stop, whatever the cause
                self._fault = getattr(error, "strerror", None) or repr(error)
                with suppress(OSError):
                    recorder.abandon()
            if is_last_try:
                return None
            if self._closing.wait(_RETRY_S):
                self._queue.put(None)

    def _fill(self, recorder: LiveRecorder) -> None:
        for entry in self._unflushed:
            recorder.write(*entry)
        self._flush(recorder)
        self._fault, self._file, due = "", recorder.path, time.monotonic() + _FLUSH_S
        while True:
            with suppress(Empty):
                if (next_entry := self._queue.get(timeout=max(due - time.monotonic(), 0))) is None:
                    return self._flush(recorder)
                self._unflushed.append(next_entry)
                recorder.write(*next_entry)
            if time.monotonic() >= due:
                self._flush(recorder)
                due = time.monotonic() + _FLUSH_S

    def _flush(self, recorder: LiveRecorder) -> None:
        """The bookmark goes first, so that its time is never before the recording's end."""
        for frame, _ in self._unflushed:
            if frame.estimate is not None:
                self._pose = None if frame.map_from_base is None else frame.map_from_base.tolist()
        if self._unflushed:
            mark = {"version": _BOOKMARK_VERSION, "time": self._unflushed[-1][0].time, "pose": self._pose}
            (draft := self._folder / f".{_BOOKMARK}").write_text(json.dumps(mark), encoding="utf-8")
            draft.replace(self._folder / _BOOKMARK)
        recorder.flush()
        self._unflushed.clear()

    def _sync(self) -> None:
        """Against a power cut. It may take long, and so must not delay the next flush."""
        while not self._closing.wait(_SYNC_S):
            with suppress(OSError), self._file.open("rb") as file:
                os.fsync(file.fileno())

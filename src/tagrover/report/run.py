"""The report of a drive: the map, the path, the localizer's state over time, and the stock."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from tagrover.report.page import Value, write_page
from tagrover.report.raster import map_picture
from tagrover.report.replay import ReplayRecorder
from tagrover.world import Event, OccupancyGrid, Track


def write_report(
    path: str | PathLike[str],
    *,
    title: str,
    figures: Mapping[str, Value],
    grid: OccupancyGrid | None = None,
    track: Track | None = None,
    events: Sequence[Event] = (),
    stock: Any = None,
    coverage: Any = None,
    replay: ReplayRecorder | None = None,
    notes: Sequence[str] = (),
) -> None:
    write_page(path, title=title, figures=figures, notes=notes)

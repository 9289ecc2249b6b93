"""The report of a drive: the map, the path, the localizer's state over time, and the stock."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from tagrover.geometry import Floats, Ints
from tagrover.report.page import Value, write_page
from tagrover.report.raster import coverage_pictures, map_picture
from tagrover.report.replay import ReplayRecorder, Snapshot
from tagrover.stock.coverage import Coverage
from tagrover.stock.listing import Status, StockList
from tagrover.world import Event, OccupancyGrid, State, Track

_TRACK_POINTS = 3000  # a plot is no wider than this in pixels
_JUMP_M = 1.5  # a longer step between two estimates was not driven, and is not drawn


def write_report(
    path: str | PathLike[str],
    *,
    title: str,
    figures: Mapping[str, Value],
    grid: OccupancyGrid | None = None,
    track: Track | None = None,
    events: Sequence[Event] = (),
    stock: StockList | None = None,
    coverage: Coverage | None = None,
    replay: ReplayRecorder | None = None,
    notes: Sequence[str] = (),
) -> None:
    """Write one HTML file that works offline. What has no data is left out.

    `figures` are the headlines, in order, and `notes` are warnings to show under them.
    """
    events = sorted(events, key=lambda event: event.time)
    snapshots = replay.snapshots if replay else []
    times = [event.time for event in events] + [snapshot.estimate.time for snapshot in snapshots]
    start = track.time[0] if track else min(times, default=0.0)
    pictures = {"floor": map_picture(grid) if grid else None} | (coverage_pictures(coverage) if coverage else {})
    data: dict[str, Any] = {
        "pictures": {name: picture for name, picture in pictures.items() if picture},
        "track": _track(track) if track else None,
        "events": [_event(event, track, start) for event in events],
        "replay": [_snapshot(snapshot, start) for snapshot in snapshots],
        "stock": _stock(stock) if stock else None,
    }
    placed = stock is not None and np.isfinite(stock.place[:, 0]).any()
    data["has_map"] = bool(data["pictures"] or track or snapshots or placed)
    # Trusted poses have no fit and never change state: their timeline would be a flat line.
    data["has_timeline"] = bool(track and (events or np.isfinite(track.fit).any() or not track.tracking.all()))
    write_page(path, title=title, figures=figures, notes=notes, template="run.html", data=data)


def _track(track: Track) -> dict[str, Any]:
    time, place = track.time - track.time[0], track.map_from_base[:, :2]
    changes = np.flatnonzero(track.state[1:] != track.state[:-1]) + 1
    starts = np.r_[0, changes]
    # The path is drawn in stretches of tracking; a stretch's number tells the page where to lift the pen.
    stretch = np.r_[0, np.cumsum((np.hypot(*np.diff(place, axis=0).T) > _JUMP_M) | ~track.tracking[:-1])]
    rows = _thinned(track.fit, starts)
    return {
        "time": time[rows],
        "x": place[rows, 0],
        "y": place[rows, 1],
        "stretch": stretch[rows].astype(np.int32),
        "state": track.state[rows],
        "reason": _categories(track.reason[rows]),
        "fit": track.fit[rows].astype(np.float32),
        "sigma": np.sqrt(track.covariance[rows, 0, 0] + track.covariance[rows, 1, 1]).astype(np.float32),
        "spells": {"start": time[starts], "end": time[np.r_[changes, -1]], "state": track.state[starts]},
        "states": list(State),
    }


def _thinned(fit: Floats, always: Ints) -> Ints:
    """Rows to draw: both ends, `always`, and the worst fit of each bucket, so that no dip is thinned away."""
    size = -(-len(fit) // _TRACK_POINTS)
    buckets = np.nan_to_num(np.r_[fit, np.full(-len(fit) % size, np.nan)], nan=np.inf).reshape(-1, size)
    worst = np.arange(len(buckets)) * size + buckets.argmin(axis=1)
    return np.unique(np.r_[worst, always[:: -(-len(always) // _TRACK_POINTS)], len(fit) - 1])


def _event(event: Event, track: Track | None, start: float) -> dict[str, Any]:
    """An event is placed at the estimate before it: where the robot was taken from, not where it guessed next."""
    place = (
        track.map_from_base[max(int(np.searchsorted(track.time, event.time)) - 1, 0), :2].tolist() if track else None
    )
    return {"time": event.time - start, "kind": event.kind, "reason": event.reason, "place": place}


def _snapshot(snapshot: Snapshot, start: float) -> dict[str, Any]:
    estimate = snapshot.estimate

    def centimetres(points: Floats) -> Ints:
        return np.clip(np.rint((points - estimate.map_from_base[:2]).T * 100), -32767, 32767).astype(np.int16)

    return {
        "time": estimate.time - start,
        "pose": estimate.map_from_base.tolist(),
        "state": estimate.state,
        "reason": estimate.reason,
        "scan": centimetres(snapshot.points()),
        "particles": centimetres(snapshot.particles),
    }


def _stock(stock: StockList) -> dict[str, Any]:
    product = np.where(stock.product == "", stock.gtin, stock.product)
    texts = {name: getattr(stock, name) for name in ("gtin", "status", "reason", "zone", "department", "check")}
    moved = stock.having(Status.MOVED)
    return {
        "epc": stock.epc,
        "serial": stock.serial,
        **{name: _categories(column) for name, column in (texts | {"product": product}).items()},
        "place": stock.place.T,
        "sigma": np.where(np.isnan(stock.position[:, 0]), stock.previous_sigma_m, stock.sigma_m).astype(np.float32),
        "reads": stock.reads.astype(np.int32),
        "outside": stock.outside.astype(np.uint8),
        "moved_from": dict(zip(np.flatnonzero(moved).tolist(), stock.previous[moved, :2].tolist(), strict=True)),
        "statuses": list(Status),
        "has_checks": bool((stock.check != "").any()),
    }


def _categories(texts: np.ndarray) -> dict[str, Any]:
    """A column whose texts repeat, with each of them stored once."""
    numbers: dict[str, int] = {}
    codes = np.fromiter((numbers.setdefault(text, len(numbers)) for text in texts), np.int32, len(texts))
    return {"names": np.array(list(numbers), object), "codes": codes.astype(np.uint8) if len(numbers) < 256 else codes}

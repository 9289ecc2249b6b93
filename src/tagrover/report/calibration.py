"""The calibration report: the checks, the samples, the detection field, its reliability and the parameter search."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tagrover.calibration.procedure import Calibration
from tagrover.calibration.search import Search
from tagrover.geometry import Floats, Mask
from tagrover.report.page import Plot, Section, Table, Value, write_page
from tagrover.sensors.reader import CELL_M, LAYER_M, ReaderModel
from tagrover.world import Robot

_DOTS_MAX = 4000
_BINS, _BIN_SAMPLES_MIN = 10, 20


def write_calibration_report(
    path: Path,
    figures: Mapping[str, Value],
    notes: Sequence[str],
    model: ReaderModel,
    robot: Robot | None = None,
    calibration: Calibration | None = None,
) -> None:
    """An imported model comes with no calibration, and its report shows only the field."""
    sections = [_field(model)]
    if calibration is not None and robot is not None:
        sections = [_antennas(model, robot), _samples(calibration), *sections, _judgement(calibration)]
    write_page(path, title="Reader calibration", figures=figures, notes=notes, sections=sections)


def _antennas(model: ReaderModel, robot: Robot) -> Section:
    rows: list[list[Value]] = []
    for stated, found in zip(robot.antennas, model.refine(robot).antennas, strict=True):
        places = [f"{each.x:.2f}, {each.y:.2f}, {each.z:.2f} m, {each.yaw_deg:.0f}°" for each in (stated, found)]
        reach = f"{np.exp(-model.loss_of(found)):.0%}" if found.port in model.port_loss else ""
        rows.append([str(stated.port), places[0], "as stated" if stated == found else places[1], reach])
    return Section("Antennas", table=Table(["Port", "Stated x, y, z, yaw", "Found", "Relative range"], rows))


def _samples(calibration: Calibration) -> Section:
    points, samples = calibration.learned.points, calibration.learned.samples
    ahead, left, _ = points.astype(np.float32).T
    shown = np.random.default_rng(0).random(len(samples)) * len(samples) < _DOTS_MAX * 2
    dots = [
        _dots(ahead[rows], left[rows], name, color=colour)
        for name, colour, rows in (
            ("missed", "#b8bec7", shown & ~samples.detected),
            ("detected", "#1a7f4b", shown & samples.detected),
        )
    ]
    plots = [Plot(dots, _plane("Tags in the antenna's frame", "left (m)"), 420)]
    loud = np.flatnonzero(np.isfinite(samples.rssi_dbm))
    if len(loud := loud[:: len(loud) // _DOTS_MAX + 1]):
        distance = np.linalg.norm(points[loud], axis=1)
        off_axis = np.degrees(np.arccos((ahead[loud] / np.maximum(distance, 1e-6)).clip(-1, 1)))
        scale = {"color": off_axis, "colorscale": "Viridis", "colorbar": {"title": {"text": "° off axis"}}}
        layout = _axes("Signal strength", "distance (m)", "RSSI (dBm)")
        plots.append(Plot([_dots(distance, samples.rssi_dbm[loud], "", **scale)], layout, 420))
    text = (
        f"Each known tag within reach is one sample of each inquiry: {len(samples):,} here, of which a part is drawn."
    )
    return Section("Samples", text, plots)


def _field(model: ReaderModel) -> Section:
    _, layers, side, _ = model.chance.shape
    across, heights = (np.arange(side) - side // 2) * CELL_M, (np.arange(layers) - layers // 2) * LAYER_M
    plots = []
    for pattern, beam in enumerate(model.beams_deg):
        chance, which = model.chance[pattern], f", {beam:g}° antennas" if len(model.beams_deg) > 1 else ""
        plots.append(_heatmap(chance[layers // 2], across, across, f"From above{which}", "left (m)"))
        if layers > 1:
            plots.append(_heatmap(chance[:, side // 2], across, heights, f"From the side{which}", "up (m)"))
    text = f"The chance that one inquiry of {model.inquiry_s:g} s detects a tag. The antenna points to the right."
    return Section("Detection field", text, plots)


def _judgement(calibration: Calibration) -> Section:
    text = (
        "Both are measured on the calibration drives. "
        "Left: of the samples that the model gives a certain chance, the share that was detected. "
        "Right: the mean position error when the drives are replayed from tags and odometry alone."
    )
    plots = [_reliability(calibration.chance, calibration.learned.samples.detected), _search(calibration.search)]
    return Section("Reliability and parameter search", text, plots)


def _reliability(chance: Floats, detected: Mask) -> Plot:
    bins = np.minimum((chance * _BINS).astype(int), _BINS - 1)
    counts = np.bincount(bins)
    full = counts >= _BIN_SAMPLES_MIN
    said, seen = (np.bincount(bins, each)[full] / counts[full] for each in (chance, detected))
    ideal = {"x": [0, 1], "y": [0, 1], "mode": "lines", "name": "ideal", "line": {"dash": "dot", "color": "#8a919c"}}
    found = {"x": said, "y": seen, "name": "model", "text": [f"{count:,} samples" for count in counts[full]]}
    return Plot([found, ideal], _axes("Reliability", "the model's chance", "share detected"))


def _search(search: Search) -> Plot:
    curves = [{"x": list(search.values), "y": errors, "name": name} for name, errors in search.errors_m.items()]
    layout = _axes(f"Chosen: {search.parameter} = {search.chosen:g}", search.parameter, "mean error (m)")
    layout["xaxis"] |= {"type": "log", "tickvals": list(search.values)}
    layout["yaxis"] |= {"rangemode": "tozero"}
    return Plot(curves, layout)


def _dots(x: Floats, y: Floats, name: str, **marker: Any) -> dict[str, Any]:
    return {"x": x, "y": y, "name": name, "mode": "markers", "marker": {"size": 3, **marker}, "hoverinfo": "skip"}


def _heatmap(chance: Floats, x: Floats, y: Floats, title: str, y_title: str) -> Plot:
    trace = {"type": "heatmap", "x": x, "y": y, "z": chance, "zmin": 0, "zmax": 1, "colorscale": "Viridis"}
    return Plot([trace], _plane(title, y_title), 420)


def _plane(title: str, y_title: str) -> dict[str, Any]:
    layout = _axes(title, "ahead (m)", y_title)
    layout["xaxis"] |= {"constrain": "domain"}
    layout["yaxis"] |= {"scaleanchor": "x", "constrain": "domain"}
    return layout | {"legend": {"itemsizing": "constant"}}


def _axes(title: str, x: str, y: str) -> dict[str, Any]:
    return {"title": {"text": title}, "xaxis": {"title": {"text": x}}, "yaxis": {"title": {"text": y}}}

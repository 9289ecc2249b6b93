"""Detection rates measured on a grid in front of a fixed antenna: `x,y,detections,attempts`, or `x,y,rate`."""

from os import PathLike

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.cells import parse_number
from tagrover.formats.table import Table, read_table
from tagrover.formats.tags import read_metres
from tagrover.geometry import Floats
from tagrover.sensors.reader import REACH_M

_COLUMNS = {
    "x": ("ahead", "forward"),
    "y": ("left",),
    "detections": ("detected", "hits", "positives", "successes"),
    "attempts": ("inquiries", "trials", "total"),
    "misses": ("missed", "negatives", "failures"),
    "rate": ("detection rate", "probability", "chance", "q"),
}


def read_fixed_setup(path: str | PathLike[str]) -> tuple[Floats, Floats]:
    """(n, 2) points, ahead of the antenna and to its left, and the rate at each. Rows at one point are pooled."""
    table = read_table(path, _COLUMNS, required=("x", "y"))
    points = np.column_stack([read_metres(table, name) for name in "xy"])
    detections, attempts = _counts(table)
    for wrong, cause in [
        (np.isnan(points).any(axis=1), "needs both x and y"),
        (np.abs(points).max(axis=1, initial=0) > 3 * REACH_M, "is too far from the antenna to be in metres"),
        (~((detections >= 0) & (detections <= attempts) & (attempts > 0)), "needs a rate between 0 and 1"),
    ]:
        if wrong.any():
            raise table.fault(wrong.argmax(), cause)
    points, place = np.unique(points, axis=0, return_inverse=True)
    if len(points) < 3 or np.linalg.matrix_rank(points - points[0], tol=1e-3) < 2:
        raise InputError("needs points that cover an area, not a line", path)
    if not detections.any():
        raise InputError("holds no detection", path)
    return points, np.bincount(place, detections) / np.bincount(place, attempts)


def _counts(table: Table) -> tuple[Floats, Floats]:
    detections = table.numbers("detections")
    if "detections" in table and "attempts" in table:
        return detections, table.numbers("attempts")
    if "detections" in table and "misses" in table:
        return detections, detections + table.numbers("misses")
    if "rate" not in table:
        raise InputError("needs a `rate` column, or `detections` with `attempts` or `misses`", table.path)
    percent = table.units.get("rate") == "%"
    rates = table.parsed("rate", lambda cell: parse_number(cell.strip(" %")) / (100 if percent or "%" in cell else 1))
    return np.array(rates), np.ones(len(table))

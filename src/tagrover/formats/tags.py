"""Surveyed tags: `epc,x,y,z`, and optionally `yaw_deg` and `sigma_m`."""

from collections.abc import Sequence
from os import PathLike

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.cells import may_be_thousands
from tagrover.formats.poses import MAX_COORDINATE
from tagrover.formats.table import EPC_HEADINGS, Table, read_table
from tagrover.geometry import Floats
from tagrover.world import EpcIndex, TagMap

SURVEY_SIGMA_M = 0.05  # of a tag whose row gives none
_COLUMNS = {"epc": EPC_HEADINGS, "x": ("pos x",), "y": ("pos y",), "z": ("pos z", "height"), "yaw": (), "sigma": ()}
_METRES = {"": 1, "m": 1, "metres": 1, "meters": 1, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
_RADIANS = {"deg": np.pi / 180, "degrees": np.pi / 180, "°": np.pi / 180, "rad": 1, "radians": 1}


def read_tags(path: str | PathLike[str]) -> TagMap:
    """A row without x and y is a tag that has no place, and is left out."""
    table = read_table(path, _COLUMNS, required=("epc", "x", "y"), guess=_in_order)
    epcs = table.epcs()
    x, y, z, sigma = (read_metres(table, name) for name in ("x", "y", "z", "sigma"))
    values = np.column_stack(
        [x, y, z, np.where(np.isnan(sigma), SURVEY_SIGMA_M, sigma), _measure(table, "yaw", _RADIANS)]
    )
    placed = ~np.isnan(x)
    for wrong, cause in [
        (placed == np.isnan(y), "needs both x and y"),
        (placed & (np.array(list(map(len, epcs))) == 0), "has a place but no EPC"),
        (sigma < 0, "sigma_m is negative"),
        ((np.abs(values) > MAX_COORDINATE).any(axis=1), f"a value is beyond the limit of {MAX_COORDINATE:g}"),
    ]:
        if wrong.any():
            raise table.fault(wrong.argmax(), cause)
    first: dict[str, int] = {}
    for row in np.flatnonzero(placed).tolist():
        earlier = first.setdefault(epcs[row], row)
        if earlier != row and not np.allclose(values[earlier, :3], values[row, :3], rtol=0, atol=1e-3, equal_nan=True):
            raise table.fault(row, f"{epcs[row]} has another place in row {table.rows[earlier]}")
    if not first:
        raise InputError("holds no tag with a place", path)
    values = values[list(first.values())]
    return TagMap(EpcIndex(first), values[:, :3].copy(), values[:, 3].copy(), values[:, 4].copy())


def read_metres(table: Table, name: str) -> Floats:
    """A column of lengths, in the unit that its heading gives."""
    if table.units.get(name) in ("cm", "mm"):
        marked = [cell for cell in table.text(name) if "," in cell or "." in cell]
        if marked and all(map(may_be_thousands, marked)):
            cause = f"{name}: {marked[0]} may have a decimal mark or a thousands separator; write it without either"
            raise table.fault(table.text(name).index(marked[0]), cause)
    return _measure(table, name, _METRES)


def _measure(table: Table, name: str, factors: dict[str, float]) -> Floats:
    unit = table.units.get(name, "")
    if name in table and unit not in factors:
        heading = "yaw_deg or yaw_rad" if name == "yaw" else f"{name}_m, {name}_cm or {name}_mm"
        raise InputError(f"the {name} column needs a known unit: head it {heading}", table.path)
    return table.numbers(name) * factors.get(unit, 1)


def _in_order(columns: list[Sequence[str]], epc: int) -> dict[str, int]:
    filled = sum(map(any, columns))
    return dict(zip("xyz", range(1, filled), strict=False)) if epc == 0 and filled <= 4 else {}

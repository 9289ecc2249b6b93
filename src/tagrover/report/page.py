"""The shell that every report shares: one HTML file with its styles, scripts and data inside it."""

import base64
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from html import escape
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from tagrover.interruption import PARTIAL_NOTE, is_partial

_ASSETS = Path(__file__).with_name("assets")

Value = str | int | float | None


@dataclass(frozen=True)
class Plot:
    """Traces and layout as plotly.js takes them. A NumPy array may stand for any list."""

    traces: Sequence[Mapping[str, Any]]
    layout: Mapping[str, Any] = field(default_factory=dict)
    height: int = 360


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Value]]


@dataclass(frozen=True)
class Section:
    heading: str
    text: str = ""
    plots: Sequence[Plot] = ()
    table: Table | None = None


def write_page(
    path: str | PathLike[str],
    *,
    title: str,
    figures: Mapping[str, Value] | None = None,
    notes: Sequence[str] = (),
    sections: Sequence[Section] = (),
    template: str = "page.html",
    data: Mapping[str, Any] | None = None,
) -> None:
    """Write a page of headline figures, warnings and sections.

    A page with more to it names a `template` that extends page.html; both that and its scripts see `data`.
    """
    data = dict(data or {})
    if is_partial():
        title, notes = f"{title} (partial)", [PARTIAL_NOTE, *notes]
    plots = [vars(plot) for section in sections for plot in section.plots]
    page = _templates().get_template(template)
    html = page.render(
        title=title,
        figures={label: text for label, value in (figures or {}).items() if (text := _readable(value))},
        notes=notes,
        sections=sections,
        data=data,
        json=_script_json(data | {"plots": plots}),
    )
    Path(path).write_text(html, encoding="utf-8", errors="replace")


def plot_text(text: str) -> str:
    """Text that a plot shows letter for letter. Plotly would read tags and links in it."""
    return escape(text, quote=False)


def _readable(value: Value) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if not math.isfinite(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _script_json(data: Mapping[str, Any]) -> Markup:
    """JSON with no `<` in it, so that no string can end the element that holds it."""
    return Markup(json.dumps(_encoded(data), separators=(",", ":"), default=_listed).replace("<", "\\u003c"))


def _encoded(value: Any) -> Any:
    """Numeric arrays as base64, which page.js turns into typed arrays; null for the floats that JSON lacks."""
    if isinstance(value, Mapping):
        return {key: _encoded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encoded(item) for item in value]
    if isinstance(value, float | np.floating) and not math.isfinite(value):
        return None
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        kind = value.dtype.str[1:] if value.dtype.str[1:] in ("f4", "i4", "i2", "u1") else "f8"
        return {
            "dtype": kind,
            "shape": value.shape,
            "bdata": base64.b64encode(value.astype(f"<{kind}").tobytes()).decode(),
        }
    return value


def _listed(value: np.ndarray | np.generic) -> Any:
    return value.tolist()


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_ASSETS), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["readable"] = _readable
    environment.globals |= {"asset": _asset, "plotly": _plotly}
    return environment


def _asset(name: str) -> Markup:
    return Markup((_ASSETS / name).read_text(encoding="utf-8"))


def _plotly() -> Markup:
    """The script that comes with the plotly package, found without importing that."""
    package = find_spec("plotly")
    assert package and package.origin
    return Markup((Path(package.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8"))

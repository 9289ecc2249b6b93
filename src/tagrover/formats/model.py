"""The reader model on disk: `model.json` for its figures, `model.npz` for its tables and tags. Nothing is pickled."""

import json
from os import PathLike
from pathlib import Path

import numpy as np
from pydantic import Field

from tagrover.errors import InputError
from tagrover.formats.arrays import read_arrays
from tagrover.formats.text import read_versioned_json
from tagrover.sensors.reader import ReaderModel, Trust
from tagrover.sensors.tags_site import SiteTags
from tagrover.settings import Settings
from tagrover.world import Antenna, EpcIndex, TagMap

FORMAT_VERSION = 1
FIGURES, ARRAYS = "model.json", "model.npz"
_TABLES = "chance", "rssi_dbm", "spread_db", "site_chance"


class _Figures(Settings):
    method: str
    beams_deg: tuple[float, ...] = Field(min_length=1)
    inquiry_s: float = Field(ge=0.05, le=10)
    trust: Trust
    site_trust: Trust | None
    port_loss: dict[int, float]
    facing_loss: tuple[float, float, float]
    time_offset_s: float
    mounts: tuple[tuple[Antenna, Antenna], ...]


def write_model(folder: Path, model: ReaderModel) -> None:
    figures = _Figures(**{name: getattr(model, name) for name in _Figures.model_fields}).model_dump()
    (folder / FIGURES).write_text(json.dumps({"format_version": FORMAT_VERSION} | figures, indent=2) + "\n")
    arrays: dict = {
        name: getattr(model, name).astype(np.float16) for name in _TABLES if getattr(model, name) is not None
    }
    if site := model.site:
        tags = np.column_stack([site.tags.position, site.tags.sigma_m, site.tags.yaw, site.stated, site.loss])
        arrays |= {"epcs": np.array(site.tags.epcs.names, str), "tags": tags}
    np.savez_compressed(folder / ARRAYS, **arrays)


def read_model(folder: str | PathLike[str]) -> ReaderModel:
    values = read_versioned_json(Path(folder, FIGURES), FORMAT_VERSION, "a reader model")
    del values["format_version"]
    figures, path = _Figures.parse(values, Path(folder, FIGURES)), Path(folder, ARRAYS)
    arrays = read_arrays(path)
    try:
        tables: dict = {name: arrays[name].astype(np.float32) for name in _TABLES if name in arrays}
        site = _site(arrays["epcs"], arrays["tags"].astype(float)) if "epcs" in arrays else None
        chance, rssi, spread = (tables[name] for name in _TABLES[:3])
        _, layers, rows, _ = chance.shape
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"the model's tables cannot be read: {error}", path) from None
    shaped = {each.shape for each in tables.values()} == {(len(figures.beams_deg), layers, rows, rows)}
    chances = np.stack([chance, tables.get("site_chance", chance)]) if shaped else np.nan
    sane = np.all((chances >= 0) & (chances <= 1)) and np.isfinite(rssi).all() and np.all(spread > 0)
    if not (sane and layers % 2 and rows % 2):
        raise InputError("the model's tables are damaged", path)
    return ReaderModel(site=site, **(tables | dict(figures)))


def _site(epcs: np.ndarray, tags: np.ndarray) -> SiteTags:
    index = EpcIndex(map(str, epcs))
    if tags.shape != (len(index), 12) or not np.isfinite(tags[:, 7:]).all():
        raise ValueError("its tags are damaged")
    return SiteTags(TagMap(index, tags[:, :3], tags[:, 3], tags[:, 4]), tags[:, 5:7], tags[:, 7:])

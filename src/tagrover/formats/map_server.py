"""ROS map_server maps: a YAML file and the image that it names."""

import math
import warnings
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field, field_validator, model_validator

from tagrover.errors import InputError
from tagrover.formats.poses import MAX_COORDINATE
from tagrover.formats.text import read_document
from tagrover.geometry import Floats, Ints, Mask
from tagrover.settings import Settings
from tagrover.world import FREE, OCCUPIED, UNKNOWN, OccupancyGrid

MAX_CELLS = 85_000_000  # 460 m square at 5 cm
_SAVED_UNKNOWN, _SAVED_FREE = 205, 254  # the greys that ROS's map savers write


class _MapFile(Settings):
    image: str = Field(min_length=1)
    resolution: float = Field(ge=0.001, le=10)
    origin: tuple[float, float, float]
    negate: bool = False
    occupied_thresh: float = Field(0.65, ge=0, le=1)
    free_thresh: float = Field(0.196, ge=0, le=1)
    mode: Literal["trinary", "scale", "raw"] = "trinary"

    model_config = Settings.model_config | {"extra": "ignore"}  # other tools add keys of their own

    @field_validator("origin", mode="before")
    @classmethod
    def _nan_yaw_is_zero(cls, origin: Any) -> Any:
        """A saver that is given an all-zero quaternion writes `-nan`."""
        match origin:
            case [x, y, str(yaw)] if yaw.lower().lstrip("+-.") == "nan":
                return x, y, 0.0
        return origin

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if self.free_thresh > self.occupied_thresh:
            raise ValueError("free_thresh is above occupied_thresh")
        if max(map(abs, self.origin)) > MAX_COORDINATE:
            raise ValueError(f"the origin is beyond the limit of {MAX_COORDINATE:g} m")
        return self


def read_map(path: str | PathLike[str]) -> OccupancyGrid:
    """From the YAML file, or from a folder that holds it as `map.yaml`."""
    path, image = map_files(path)
    meta = _read_yaml(path)
    levels, white, opaque = _read_image(image)
    cells = _cell_values(np.arange(white + 1) * 255 / white, meta)[levels]
    if opaque is not None:
        cells[~opaque] = UNKNOWN
    return OccupancyGrid(np.ascontiguousarray(cells[::-1]), meta.resolution, np.array(meta.origin))


def map_files(path: str | PathLike[str]) -> tuple[Path, Path]:
    """A map's YAML file and its image."""
    path = Path(path, "map.yaml") if Path(path).is_dir() else Path(path)
    return path, _find_image(path, _read_yaml(path).image)


def write_map(path: str | PathLike[str], grid: OccupancyGrid) -> None:
    """Write the YAML file, and beside it a PNG of the same name."""
    path, cells = Path(path), grid.cells[::-1]
    meta = {
        "image": path.with_suffix(".png").name,
        "mode": "trinary",
        "resolution": float(grid.resolution),
        "origin": [float(value) for value in grid.map_from_grid],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.196,
    }
    if ((cells > FREE) & (cells < OCCUPIED)).any():
        meta |= {"mode": "scale", "occupied_thresh": 1.0, "free_thresh": 0.0}
        pixels = np.dstack([np.rint(255 - 2.55 * cells.clip(0)), 255 * (cells != UNKNOWN)]).astype(np.uint8)
    else:
        pixels = np.full(cells.shape, _SAVED_UNKNOWN, np.uint8)
        pixels[cells == FREE], pixels[cells == OCCUPIED] = _SAVED_FREE, 0
    Image.fromarray(pixels).save(path.with_suffix(".png"))
    path.write_text(yaml.safe_dump(meta, sort_keys=False, default_flow_style=None), encoding="utf-8")


def _read_yaml(path: Path) -> _MapFile:
    if path.suffix.lower() in (".pgm", ".png"):
        raise InputError("is the map's image; give the YAML file that names it", path)
    text = read_document(path)
    try:
        values = yaml.load(text, yaml.BaseLoader)  # plain texts; merge keys would let a short file grow without end
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}" if error.problem_mark else None
        raise InputError(f"not valid YAML: {error.problem}", path, place) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"not valid YAML: {error}", path) from None
    if not isinstance(values, dict):
        raise InputError("not a map_server file: it needs the keys image, resolution and origin", path)
    return _MapFile.parse({str(key).lower(): value for key, value in values.items()}, path)


def _find_image(path: Path, name: str) -> Path:
    """Savers write the image's absolute path, which goes stale once the pair is copied."""
    named = path.parent / name.replace("\\", "/")
    for image in named, path.parent / named.name:
        if image.is_file():
            return image
    raise InputError(f"the image {name!r} does not exist", path, "image")


def _read_image(path: Path) -> tuple[Ints, int, Mask | None]:
    """Each pixel's level, the level of white, and which pixels are opaque."""
    too_large = InputError(f"has more than the limit of {MAX_CELLS:,} cells", path)
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=["PNG", "PPM", "BMP", "JPEG"]) as image:
            if math.prod(image.size) > MAX_CELLS:
                raise too_large
            if image.mode.startswith("I"):
                levels = np.asarray(image)
                return levels, 65535, levels != image.info["transparency"] if "transparency" in image.info else None
            opaque = np.asarray(image.convert("LA"))[..., 1] == 255 if image.has_transparency_data else None
            if image.mode in ("1", "L", "LA"):
                return np.asarray(image.convert("L")), 255, opaque
            return np.asarray(image.convert("RGB")).sum(axis=2, dtype=np.uint16), 3 * 255, opaque
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"not a readable PGM, PNG, BMP or JPEG image ({error})", path) from None


def _cell_values(grey: Floats, meta: _MapFile) -> NDArray[np.int8]:
    if meta.mode == "raw":
        return np.where(np.rint(grey) <= OCCUPIED, np.rint(grey), UNKNOWN).astype(np.int8)
    occupancy = (grey if meta.negate else 255 - grey) / 255
    if meta.mode == "scale":
        cells = np.rint(np.interp(occupancy, [meta.free_thresh, meta.occupied_thresh], [FREE, OCCUPIED]))
    else:
        # One ROS 2 release pairs the saver's unknown grey with a free_thresh that would make it free.
        saved_unknown = (np.rint(grey) == _SAVED_UNKNOWN) & (not meta.negate)
        cells = np.where((occupancy <= meta.free_thresh) & ~saved_unknown, FREE, UNKNOWN)
    return np.where(occupancy >= meta.occupied_thresh, OCCUPIED, cells).astype(np.int8)

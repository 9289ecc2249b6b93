"""Files that let interrupted work go on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import file_digest, sha256
from pathlib import Path
from uuid import uuid4

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

Arrays = dict[str, np.ndarray]
_VERSION = 2  # raise it when what is made from the same parts changes


def digest(*parts: object) -> str:
    """A name for whatever is made from these parts. A path stands for its content."""
    return sha256(repr([_VERSION, *map(_content, parts)]).encode()).hexdigest()[:20]


def _content(part: object) -> object:
    if not isinstance(part, Path):
        return part
    with part.open("rb") as file:
        return file_digest(file, "sha256").digest()


def work_folder(out: Path, name: str) -> Path:
    """A hidden folder for the work towards a run. It lies where the run's draft does, and `new_run` leaves it alone."""
    out = out.resolve()
    return (out if out.is_dir() else out.parent) / f".{out.name}.{name}.partial"


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """A file to write, which becomes `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex[:8]}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def keep(path: Path, arrays: Arrays) -> None:
    with whole_file(path) as draft:
        draft.write_bytes(save({name: np.ascontiguousarray(each) for name, each in arrays.items()}))


def is_kept(path: Path) -> bool:
    """A file that is damaged, as by a power cut, is as good as none."""
    try:
        with safe_open(path, "np"):
            return True
    except (FileNotFoundError, SafetensorError):
        return False


def cached(path: Path, make: Callable[[], Arrays]) -> Arrays:
    if not is_kept(path):
        keep(path, make())
    return load_file(path)

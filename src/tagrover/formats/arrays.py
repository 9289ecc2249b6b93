"""NumPy's .npz files."""

import zlib
from pathlib import Path
from tokenize import TokenError
from zipfile import BadZipFile, ZipFile

import numpy as np

from tagrover.errors import InputError
from tagrover.formats.text import check_expansion

# RuntimeError is zipfile's for a flag that it does not know, and MemoryError NumPy's for an absurd shape.
_DAMAGE = BadZipFile, EOFError, MemoryError, OSError, RuntimeError, SyntaxError, TokenError, ValueError, zlib.error


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Nothing is unpickled."""
    size = path.stat().st_size
    try:
        with ZipFile(path) as archive:
            check_expansion(sum(entry.file_size for entry in archive.infolist()), size, path)
            return {Path(name).stem: np.lib.format.read_array(archive.open(name)) for name in archive.namelist()}
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"is damaged, and its arrays cannot be read ({error})", path) from None

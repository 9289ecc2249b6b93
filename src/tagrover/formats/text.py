"""Text files, plain or gzipped, read a block at a time."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from io import TextIOWrapper
from itertools import chain
from pathlib import Path
from typing import Any

from tagrover.errors import InputError

MAX_LINE = 1 << 20
MAX_DOCUMENT = 1 << 20
MAX_EXPANSION = 200  # real logs and exports shrink 4 to 30 times
FREE_EXPANSION = 16 << 20  # characters that any compressed file may hold
NOT_UTF8 = "not UTF-8 text; save it as UTF-8 (in a spreadsheet, as 'CSV UTF-8')"
_LOOK = 1 << 18
_BLOCK = 1 << 16
_PACKED_BLOCK = 1 << 13  # no larger than the decoder's own, so that a cut-off archive loses next to nothing


def read_document(path: Path) -> str:
    """A small file that a person wrote, or pasted from a page with no-break spaces."""
    with path.open("rb") as file:
        content = file.read(MAX_DOCUMENT + 1)
    if len(content) > MAX_DOCUMENT:
        raise InputError(f"larger than the limit of {MAX_DOCUMENT >> 20} MB for a settings or map file", path)
    try:
        return re.sub("\r\n?", "\n", content.decode("utf-8-sig")).replace("\xa0", " ")
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text; save it as UTF-8", path) from None


def read_versioned_json(path: Path, version: int, what: str) -> dict[str, Any]:
    """The file that makes its folder `what`, in this `format_version` or an earlier one."""
    try:
        values: dict[str, Any] = json.loads(path.read_bytes())
        newer = values["format_version"] > version
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"not {what}: it has no readable {path.name} from tagrover", path.parent) from None
    if newer:
        raise InputError(f"format version {values['format_version']} needs a newer tagrover", path)
    return values


def check_expansion(unpacked: int, packed: int, path: Path) -> None:
    if unpacked > FREE_EXPANSION + MAX_EXPANSION * packed:
        raise InputError(f"expands more than the limit of {MAX_EXPANSION} times", path)


def read_lines(path: Path, problems: list[str] | None = None, errors: str = "strict") -> Iterator[str]:
    """The lines of a file, as `split("\\n")` gives them: the last is empty if the file ends in a newline.

    A gzip file that was cut off gives its whole lines and a note in `problems`, or without that list is refused.
    """
    return chain.from_iterable(_blocks(path, problems, errors))


def _blocks(path: Path, problems: list[str] | None, errors: str) -> Iterator[list[str]]:
    with ExitStack() as stack:
        raw = stack.enter_context(path.open("rb"))
        stream = stack.enter_context(gzip.GzipFile(fileobj=raw)) if path.suffix.lower() == ".gz" else raw
        text = stack.enter_context(TextIOWrapper(stream, encoding="utf-8-sig", errors=errors))
        rest, size = "", 0
        try:
            if stream is not raw:  # a look at the start spares parsing the first megabytes of a bomb
                with suppress(EOFError):
                    while raw.tell() < _LOOK and stream.read1(1 << 20):
                        check_expansion(stream.tell(), raw.tell(), path)
                stream.seek(0)
            while block := text.read(_BLOCK if stream is raw else _PACKED_BLOCK):
                size += len(block)
                if stream is not raw:
                    check_expansion(size, raw.tell(), path)
                *lines, rest = (rest + block).split("\n")
                if len(rest) > MAX_LINE:
                    raise InputError(f"has a line longer than the limit of {MAX_LINE:,} characters", path)
                yield lines
        except UnicodeDecodeError:
            raise InputError(NOT_UTF8, path) from None
        except EOFError:
            if problems is None:
                raise InputError("the gzip file is cut off", path) from None
            problems.append(f"{path.name} is cut off; what it holds before the cut is used.")
            yield [""]
        except (gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"not a sound gzip file ({error})", path) from None
        else:
            yield [rest]

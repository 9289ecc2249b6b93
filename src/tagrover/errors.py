"""The errors that a user may see."""

from os import PathLike


class InputError(ValueError):
    """Input that cannot be used. It reads as one line: the file, the place in it, and the cause."""

    def __init__(self, cause: str, file: str | PathLike[str] | None = None, place: str | None = None) -> None:
        super().__init__(cause, file, place)
        self.cause, self.file, self.place = cause, file, place

    def __str__(self) -> str:
        parts = (str(part) for part in (self.file, self.place, self.cause) if part is not None)
        return printable(" ".join(": ".join(parts).splitlines()))


def printable(line: str) -> str:
    """Names come from users' files, and must not steer a terminal."""
    return "".join(each if each.isprintable() else "?" for each in line)

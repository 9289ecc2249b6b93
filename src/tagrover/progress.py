"""How long work tells its caller how far it is."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Takes the name of the task at hand and the share of it that is done, from 0 to 1."""


def silent(task: str, share: float) -> None:
    """Report progress to nobody."""

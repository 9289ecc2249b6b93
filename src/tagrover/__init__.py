"""From an RFID inventory robot's drive to a stock list with positions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tagrover.errors import InputError
    from tagrover.formats.run import Interrupted, Run, open_run
    from tagrover.jobs.build_map import build_map
    from tagrover.jobs.calibrate import calibrate
    from tagrover.jobs.config import Config
    from tagrover.jobs.count import count
    from tagrover.jobs.demo import demo
    from tagrover.jobs.demonstrate import demonstrate
    from tagrover.jobs.evaluate import evaluate
    from tagrover.jobs.inspect import inspect
    from tagrover.jobs.localize import localize
    from tagrover.jobs.rehearse import rehearse
    from tagrover.jobs.run import run
    from tagrover.jobs.simulate import simulate
    from tagrover.jobs.train import train

__all__ = [
    "Config",
    "InputError",
    "Interrupted",
    "Run",
    "build_map",
    "calibrate",
    "count",
    "demo",
    "demonstrate",
    "evaluate",
    "inspect",
    "localize",
    "open_run",
    "rehearse",
    "run",
    "simulate",
    "train",
]
_NOT_VERBS = {"Config": "jobs.config", "InputError": "errors"}
_NOT_VERBS |= dict.fromkeys(("Interrupted", "Run", "open_run"), "formats.run")


def __getattr__(name: str) -> Any:
    """Import on first use, so that `tagrover --help` does not wait for NumPy and Numba."""
    if name not in __all__:
        raise AttributeError(f"module 'tagrover' has no attribute {name!r}")
    return getattr(import_module(f"tagrover.{_NOT_VERBS.get(name, f'jobs.{name}')}"), name)

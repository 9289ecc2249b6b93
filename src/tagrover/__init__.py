"""From an RFID inventory robot's drive to a stock list with positions."""

from importlib import import_module
from typing import Any

# Imported on first use, so that `tagrover --help` does not wait for NumPy and Numba.
_HOMES = {
    "InputError": "errors",
    "build_map": "jobs.build_map",
    "calibrate": "jobs.calibrate",
    "count": "jobs.count",
    "demo": "jobs.demo",
    "demonstrate": "jobs.demonstrate",
    "evaluate": "jobs.evaluate",
    "inspect": "jobs.inspect",
    "localize": "jobs.localize",
    "simulate": "jobs.simulate",
    "train": "jobs.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tagrover' has no attribute {name!r}")
    return getattr(import_module(f"tagrover.{_HOMES[name]}"), name)

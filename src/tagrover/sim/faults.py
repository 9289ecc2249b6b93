"""What can go wrong during a drive."""

from collections.abc import Iterable
from typing import Any, Self

from pydantic import Field, NonNegativeInt, PositiveInt

from tagrover.errors import InputError
from tagrover.settings import Settings


class Kidnapping(Settings):
    step: PositiveInt = 300
    pose: tuple[float, float, float] | None = None  # else a random reachable one, at a distance within `distance_m`
    distance_m: tuple[float, float] = (8.0, 1000.0)
    keep_heading: bool = False
    carried: bool = False  # at walking pace with still wheels, rather than between two frames


class Outage(Settings):
    step: NonNegativeInt = 300
    steps: PositiveInt = 300


class Faults(Settings):
    people: int = Field(default=0, ge=0, le=500)
    onlookers: int = Field(default=0, ge=0, le=100)  # people who keep close to the robot
    moved_fixtures: float = Field(default=0.0, ge=0, le=1)  # the share that stand elsewhere than on the map
    blocked_aisle: bool = False
    slips_per_minute: float = Field(default=0.0, ge=0)
    kidnappings: tuple[Kidnapping, ...] = ()
    outages: tuple[Outage, ...] = ()

    def with_named(self, names: Iterable[str]) -> Self:
        """These faults, and those of FAULT_NAMES that are named."""
        values = dict(self)
        for name in [names] if isinstance(names, str) else names:
            if name not in _NAMED:
                raise InputError(f"no fault is named {name!r}; choose from {', '.join(_NAMED)}")
            for key, value in _NAMED[name].items():
                values[key] = values[key] + value if isinstance(value, tuple) else values[key] or value
        return self.parse(values)


_NAMED: dict[str, dict[str, Any]] = {
    "people": {"people": 10},
    "crowd": {"onlookers": 10},
    "moved-fixtures": {"moved_fixtures": 0.2},
    "blocked-aisle": {"blocked_aisle": True},
    "wheel-slip": {"slips_per_minute": 3.0},
    "kidnapping": {"kidnappings": ({},)},
    "carried": {"kidnappings": ({"step": 600, "carried": True},)},
    "reader-outage": {"outages": ({},)},
}
FAULT_NAMES = tuple(_NAMED)

"""The flags that several verbs share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tagrover.errors import InputError

Drive = Annotated[Path, Argument(help="A ROS 1 or ROS 2 bag, a CARMEN log, or a folder of plain files.")]
Out = Annotated[Path, Option(metavar="DIR", help="The run folder. An earlier run there is kept as DIR.1, DIR.2, ...")]
Seed = Annotated[int, Option(metavar="N", min=0, help="Seeds all randomness.")]
Config = Annotated[Path | None, Option(metavar="FILE", help="A TOML settings file. Flags beat it.")]
Robot = Annotated[Path | None, Option(metavar="FILE", help="The robot file: footprint, limits, lidars and antennas.")]
Map = Annotated[Path | None, Option(metavar="FILE", help="A map_server YAML file.")]
Reads = Annotated[Path | None, Option(metavar="FILE", help="A reader's export.")]
ClockOffset = Annotated[float | None, Option(metavar="SECONDS", help="Seconds to add to the times in the reads file.")]
Tags = Annotated[Path | None, Option(metavar="FILE", help="Surveyed tags: epc,x,y,z.")]
Model = Annotated[Path | None, Option(metavar="DIR", help="A reader model: the run folder of `calibrate`.")]
Previous = Annotated[Path | None, Option(metavar="RUN", help="The run folder of an earlier count.")]
Expected = Annotated[Path | None, Option(metavar="FILE", help="What should be there: EPCs, or gtin,quantity.")]
Catalogue = Annotated[Path | None, Option(metavar="FILE", help="Product names: gtin,name or epc,name.")]
Zones = Annotated[
    Path | None, Option(metavar="FILE", help="Shelves on the map: zone,department,x_min,y_min,x_max,y_max.")
]
Start = Annotated[
    str | None, Option(metavar="X,Y,YAW", help="The first pose, in metres and radians. Without it, it is searched for.")
]
ScanTopics = Annotated[
    list[str] | None, Option("--scan-topic", metavar="TOPIC", help="A bag's scan topic. Repeat it for several lidars.")
]
OdomTopic = Annotated[str | None, Option(metavar="TOPIC", help="A bag's odometry topic, or `tf`.")]
Workers = Annotated[int | None, Option(metavar="N", help="Local processes. Default: one for each core.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler, whose workers do the work instead.")]

# Of a simulated or a live drive.
Policy = Annotated[
    str, Option(metavar="NAME|PATH", help="planner, cmrm, lawnmower, random, calibration, or a run folder of `train`.")
]
Store = Annotated[
    str,
    Option(metavar="NAME|MAP.yaml", help="concept, concept-wide, corners, lab, aisles, or a map_server floor plan."),
]
KnownMap = Annotated[
    bool | None,
    Option("--known-map/--no-map", help="Whether the robot is given the map. Default: only on a floor plan."),
]
KeepOut = Annotated[Path | None, Option(metavar="FILE", help="A nav2 keep-out mask's YAML file.")]
SpeedMask = Annotated[Path | None, Option(metavar="FILE", help="A nav2 speed mask's YAML file.")]
Goods = Annotated[int | None, Option(metavar="N", help="Tags on a floor plan. Default: 20 a metre of fixture.")]
Faults = Annotated[
    list[str] | None,
    Option(
        "--fault",
        metavar="NAME",
        help="people, crowd, moved-fixtures, blocked-aisle, wheel-slip, kidnapping, carried or reader-outage. "
        "Repeat it for several.",
    ),
]
StepLimit = Annotated[int | None, Option(metavar="N", help="0 for none. Default: the store's.")]
Safety = Annotated[bool | None, Option("--safety/--no-safety", help="The safety layer. Default: on.")]


def parse_pose(text: str | None) -> tuple[float, float, float] | None:
    if text is None:
        return None
    try:
        x, y, yaw = map(float, text.split(","))
    except ValueError:
        raise InputError(f"needs three numbers as X,Y,YAW, not {text!r}", place="--start") from None
    return x, y, yaw

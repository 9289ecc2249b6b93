"""A bag's transform tree."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from tagrover.formats.messages import pose_row, stamp_of
from tagrover.formats.poses import MAX_COORDINATE
from tagrover.formats.spool import Samples
from tagrover.geometry import Floats

_BASES = ("base_link", "base_footprint")
_STILL = 0.01  # a link whose translation and quaternion change less than this is fixed


class TfTree:
    """Keeps the history of the links below a map or odometry frame, and the first value of all others.

    A row of history is the time recorded, the header's stamp, and `x y z qx qy qz qw`.
    """

    def __init__(self) -> None:
        self.histories: dict[tuple[str, str], Samples] = defaultdict(Samples)
        self.malformed = 0
        self._links: dict[tuple[str, str], tuple[float, ...]] = {}
        self._moving: set[tuple[str, str]] = set()

    def add(self, message: Any, recorded: float, static: bool) -> None:
        for each in message.transforms:
            link = frame_name(each.header.frame_id), frame_name(each.child_frame_id)
            row = pose_row(each.transform.translation, each.transform.rotation)
            if not (math.hypot(*row[:3]) < MAX_COORDINATE and abs(math.hypot(*row[3:]) - 1) < 0.1):
                self.malformed += 1
            elif static:
                self._links[link] = row
            elif is_world(link[0]):
                self.histories[link].add(recorded, stamp_of(each), *row)
            elif math.dist(self._links.setdefault(link, row), row) > _STILL:
                self._moving.add(link)

    def base_frame(self, near: Iterable[str]) -> str | None:
        """The robot's base: the first of `near` that is one, or else one that is fixed to any of them."""
        near = [frame for frame in near if frame]
        candidates = [*near, *sorted(frame for start in near for frame in self.fixed_to(start))]
        return next((frame for frame in candidates if frame.endswith(_BASES)), None)

    def fixed_to(self, frame: str) -> dict[str, Floats]:
        """`frame_from_other`, as a 4 × 4 matrix, for every frame that fixed links join to this one."""
        found: dict[str, Floats] = {frame: np.eye(4)}
        edges: dict[str, list[tuple[str, Floats]]] = {}
        for (parent, child), row in self._links.items():
            if (parent, child) not in self._moving and not is_world(parent):
                edges.setdefault(parent, []).append((child, matrix := _matrix(row)))
                edges.setdefault(child, []).append((parent, np.linalg.inv(matrix)))
        queue = [frame]
        for known in queue:
            for other, known_from_other in edges.get(known, ()):
                if other not in found:
                    found[other] = found[known] @ known_from_other
                    queue.append(other)
        return found


def frame_name(frame_id: str) -> str:
    return frame_id.strip().lstrip("/")


def is_map(frame: str) -> bool:
    return frame.rpartition("/")[2] == "map"


def is_world(frame: str) -> bool:
    name = frame.rpartition("/")[2]
    return name in ("map", "world") or "odom" in name


def _matrix(row: tuple[float, ...]) -> Floats:
    x, y, z, w = np.array(row[3:]) / math.hypot(*row[3:])
    cross, matrix = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]), np.eye(4)
    matrix[:3, :3] += 2 * w * cross + 2 * cross @ cross
    matrix[:3, 3] = row[:3]
    return matrix

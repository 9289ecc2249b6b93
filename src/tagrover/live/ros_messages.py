"""tagrover's values as standard ROS 2 messages."""

import json
import math
from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs import msg as geometry
from nav_msgs import msg as navigation
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import LaserScan
from std_msgs.msg import ColorRGBA, Header, String
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker

from tagrover.formats.recording import spatial_covariance
from tagrover.geometry import Floats, Pose
from tagrover.live.health import Check
from tagrover.world import Command, Estimate, OccupancyGrid, Reads, Scan

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
STATIC_TF = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_DOTS_MAX = 2000  # each is a Python object


def header(stamp: Any, frame: str, later_s: float = 0.0) -> Any:
    seconds, nanoseconds = divmod(stamp.sec * 10**9 + stamp.nanosec + round(later_s * 1e9), 10**9)
    return Header(stamp=type(stamp)(sec=seconds, nanosec=nanoseconds), frame_id=frame)


def pose(planar: Iterable[float]) -> Any:
    x, y, yaw = map(float, planar)
    return geometry.Pose(position=geometry.Point(x=x, y=y), orientation=_quaternion(yaw))


def pose_with_covariance(head: Any, estimate: Estimate) -> Any:
    placed = geometry.PoseWithCovariance(
        pose=pose(estimate.map_from_base), covariance=spatial_covariance(estimate.covariance)
    )
    return geometry.PoseWithCovarianceStamped(header=head, pose=placed)


def transforms(head: Any, children: dict[str, Pose]) -> Any:
    links = []
    for child, planar in children.items():
        x, y, yaw = planar.tolist()
        transform = geometry.Transform(translation=geometry.Vector3(x=x, y=y), rotation=_quaternion(yaw))
        links.append(geometry.TransformStamped(header=head, child_frame_id=child, transform=transform))
    return TFMessage(transforms=links)


def twist(command: Command) -> Any:
    linear, angular = geometry.Vector3(x=float(command.linear)), geometry.Vector3(z=float(command.angular))
    return geometry.Twist(linear=linear, angular=angular)


def path(head: Any, points: Floats) -> Any:
    """Each pose faces the way that leads to it."""
    steps = np.diff(points, axis=0) if len(points) > 1 else np.zeros((len(points), 2))
    yaws = np.arctan2(steps[:, 1], steps[:, 0])
    poses = np.column_stack([points, np.concatenate([yaws[:1], yaws])[: len(points)]]).tolist()
    return navigation.Path(header=head, poses=[geometry.PoseStamped(header=head, pose=pose(each)) for each in poses])


def diagnostics(head: Any, checks: Iterable[Check]) -> Any:
    statuses = [
        DiagnosticStatus(
            level=bytes([check.level]),
            name=f"tagrover: {check.name}",
            message=check.message,
            hardware_id="tagrover",
            values=[KeyValue(key=key, value=str(value)) for key, value in check.values.items()],
        )
        for check in checks
    ]
    return DiagnosticArray(header=head, status=statuses)


def reads_as_json(reads: Reads) -> Any:
    """Columns in a string, so that a subscriber needs no message package of ours."""
    columns: dict[str, list[Any]] = {"epc": [reads.epcs.names[tag] for tag in reads.tag.tolist()]}
    for name, digits in ("time", 6), ("port", 0), ("rssi_dbm", 2), ("phase", 4), ("frequency_mhz", 3):
        columns[name] = [None if math.isnan(value) else round(value, digits) for value in getattr(reads, name).tolist()]
    return String(data=json.dumps(columns))


def dots(head: Any, name: str, positions: Floats, colour: tuple[float, float, float]) -> Any:
    positions = positions[np.isfinite(positions[:, 0])]
    shown = np.nan_to_num(positions[:: len(positions) // _DOTS_MAX + 1]).tolist()
    return Marker(
        header=head,
        ns=name,
        type=Marker.SPHERE_LIST,
        action=Marker.ADD if shown else Marker.DELETE,
        scale=geometry.Vector3(x=0.08, y=0.08, z=0.08),
        color=ColorRGBA(r=colour[0], g=colour[1], b=colour[2], a=1.0),
        points=[geometry.Point(x=x, y=y, z=z) for x, y, z in shown],
    )


def laser_scan(head: Any, scan: Scan) -> Any:
    return LaserScan(
        header=head,
        angle_min=scan.angle_min,
        angle_max=scan.angle_min + scan.angle_step * (len(scan.ranges) - 1),
        angle_increment=scan.angle_step,
        range_max=scan.range_max,
        ranges=array("f", scan.ranges.tobytes()),
    )


def occupancy_grid(head: Any, grid: OccupancyGrid) -> Any:
    rows, columns = grid.cells.shape
    info = navigation.MapMetaData(
        resolution=grid.resolution, width=columns, height=rows, origin=pose(grid.map_from_grid)
    )
    return navigation.OccupancyGrid(header=head, info=info, data=array("b", grid.cells.tobytes()))


def _quaternion(yaw: float) -> Any:
    return geometry.Quaternion(z=math.sin(yaw / 2), w=math.cos(yaw / 2))

"""The ROS message types that tagrover reads and writes."""

from functools import cache
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from tagrover.formats.bag_files import Topic

SCAN, ODOMETRY, TF = "sensor_msgs/msg/LaserScan", "nav_msgs/msg/Odometry", "tf2_msgs/msg/TFMessage"
FRAME, FRAME_VERSION = "tagrover_msgs/msg/Frame", 1
_FRAME_FIELDS = """
uint8 version
std_msgs/Header header

# One entry for each read.
string[] epc
float64[] read_time
int16[] port
float32[] rssi_dbm
float32[] phase
float32[] frequency_mhz
int32[] count

bool polled_known
int16[] polled
bool bumped

# What stamps, quaternions and float32 angles would round. A pose is x, y, yaw, or empty.
float64 time
float64[] odom_from_base
float64[] map_from_base
string[] scan_topic
string[] scan_lidar
float64[] scan_geometry  # angle_min, angle_step, range_max and base_from_lidar of each scan
"""
ESTIMATE = "tagrover_msgs/msg/Estimate"
_ESTIMATE_FIELDS = """
# What a live robot believed at the Frame of the same time, which follows.
float64 time
float64[3] map_from_base
float64[9] covariance
string state
string reason
float64 fit
string[] event_kind
string[] event_reason
"""


@cache
def typestore(encoding: str = "cdr") -> Typestore:
    """These types are alike in all releases, so a bag needs no definitions of its own."""
    store = get_typestore(Stores.ROS1_NOETIC if encoding == "ros1" else Stores.ROS2_HUMBLE)
    if TF not in store.types:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    store.register(get_types_from_msg(_FRAME_FIELDS, FRAME) | get_types_from_msg(_ESTIMATE_FIELDS, ESTIMATE))
    return store


def decode(topic: Topic, data: bytes) -> Any:
    """The message, or None if it is malformed."""
    store = typestore(topic.encoding)
    try:
        return (store.deserialize_ros1 if topic.encoding == "ros1" else store.deserialize_cdr)(data, topic.kind)
    except (SerdeError, ValueError, IndexError, AssertionError):
        return None


def stamp_of(message: Any) -> float:
    return float(message.header.stamp.sec + message.header.stamp.nanosec / 1e9)


def pose_row(position: Any, rotation: Any) -> tuple[float, ...]:
    return position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w

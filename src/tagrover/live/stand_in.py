"""The simulator in place of the hardware: ROS 2 topics on one side, and an LLRP reader on the other."""

import math
import time
from collections.abc import Callable
from typing import Any

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import OccupancyGrid
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan
from std_msgs.msg import Bool
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from tagrover.live import ros_messages as ros
from tagrover.live.simulated_reader import SimulatedReader
from tagrover.sim import Simulator
from tagrover.world import STOP, Command

_COMMAND_TIMEOUT_S = 0.5  # of simulated time, as a real base must have
_PATIENCE_S = 1.0


class StandIn:
    """It runs in lockstep with the node, on simulated time, so a slow machine changes only how long it takes."""

    def __init__(
        self, node: Any, executor: Any, simulator: Simulator, reader: SimulatedReader, stamped: bool = False
    ) -> None:
        self.node, self.simulator, self.reader, self._executor = node, simulator, reader, executor
        self.command, self._commanded = STOP, -math.inf
        self.state: dict[str, str] = {}  # the node's latest `state`, `mode`, and reasons for `localization` and `count`
        self.sends_scans = self.sends_odometry = True
        self._answered, self._stamp = False, Time()
        self._reader_was_up = True
        self._clock = node.create_publisher(Clock, "/clock", 1)
        self._tf = node.create_publisher(TFMessage, "/tf", 100)
        self._scan = node.create_publisher(LaserScan, "scan", qos_profile_sensor_data)
        self._bumper = node.create_publisher(Bool, "bumper", 10)
        self._services = {
            name: node.create_client(Trigger, f"tagrover/{name}") for name in ("start", "pause", "finish")
        }
        node.create_subscription(TwistStamped if stamped else Twist, "cmd_vel", self._on_command, 10)
        node.create_subscription(DiagnosticArray, "tagrover/state", self._on_state, 10)
        mounts = {_frame_of(at): scan.base_from_lidar for at, scan in enumerate(simulator.frame.scans)}
        static = ros.transforms(ros.header(Time(), "base_footprint"), mounts)
        node.create_publisher(TFMessage, "/tf_static", ros.STATIC_TF).publish(static)
        grid = ros.occupancy_grid(ros.header(Time(), "map"), simulator.store.grid)
        node.create_publisher(OccupancyGrid, "map", ros.LATCHED).publish(grid)

    def step(self, patience_s: float = _PATIENCE_S) -> bool:
        """Move, publish what was sensed, and wait for the node. Returns whether it answered."""
        is_fresh = self.simulator.frame.time - self._commanded <= _COMMAND_TIMEOUT_S
        was_bumped = self.simulator.frame.bumped
        frame, _ = self.simulator.step(self.command if is_fresh else STOP)
        seconds, microseconds = divmod(round(frame.time * 1e6), 10**6)
        self._stamp = stamp = Time(sec=seconds, nanosec=1000 * microseconds)
        self._answered = False
        self._clock.publish(Clock(clock=stamp))
        if frame.bumped != was_bumped:
            self._bumper.publish(Bool(data=frame.bumped))
        if self.sends_odometry and frame.odom_from_base is not None:
            self._tf.publish(ros.transforms(ros.header(stamp, "odom"), {"base_footprint": frame.odom_from_base}))
        for at, scan in enumerate(frame.scans if self.sends_scans else ()):
            self._scan.publish(ros.laser_scan(ros.header(stamp, _frame_of(at)), scan))
        self.wait(lambda: self._answered, patience_s)
        if bool(frame.polled) != self._reader_was_up:
            self._reader_was_up = bool(frame.polled)
            self.reader.fault = "" if frame.polled else "dropped"
        self.reader.report(frame.reads)
        self.reader.wait_for_client(patience_s)
        return self._answered

    def ask(self, service: str, timeout_s: float = 60.0) -> tuple[bool, str]:
        """Call `start`, `pause` or `finish`."""
        client = self._services[service]
        if self.wait(client.service_is_ready, timeout_s):
            call = client.call_async(Trigger.Request())
            if self.wait(call.done, timeout_s):
                return call.result().success, call.result().message
        return False, "the node does not answer"

    def wait(self, condition: Callable[[], object], timeout_s: float) -> bool:
        deadline = time.monotonic() + timeout_s
        while not condition():
            if time.monotonic() > deadline:
                return False
            self._executor.spin_once(0.02)
        return True

    def _on_command(self, message: Any) -> None:
        speeds = getattr(message, "twist", message)
        self.command, self._commanded = Command(speeds.linear.x, speeds.angular.z), self.simulator.frame.time

    def _on_state(self, message: Any) -> None:
        self._answered |= message.header.stamp == self._stamp
        self.state = {status.name.split()[-1]: status.message for status in message.status}
        self.state |= {value.key: value.value for status in message.status for value in status.values}


def _frame_of(lidar: int) -> str:
    return f"laser_{lidar + 1}"

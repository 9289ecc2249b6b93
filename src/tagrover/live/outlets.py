"""All that the node publishes."""

import logging
import threading
import time
from typing import Any, Self
from uuid import uuid4

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped, Twist, TwistStamped
from nav_msgs.msg import Path
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from tagrover.formats.run import Run
from tagrover.formats.stock import read_stock
from tagrover.geometry import Floats, compose, invert
from tagrover.live import ros_messages as ros
from tagrover.live.health import check_count, check_localization, check_reader
from tagrover.live.session import Session
from tagrover.live.settings import NodeParameters
from tagrover.stock.listing import Status
from tagrover.world import Command, Estimate, Frame

try:
    from bond.msg import Status as BondStatus
    from nav2_msgs.msg import Particle, ParticleCloud
except ImportError:  # a robot without Nav2
    BondStatus = ParticleCloud = None

_log = logging.getLogger(__name__)
_PARTICLES_MAX, _PARTICLES_EVERY_S, _DIAGNOSTICS_EVERY_S = 200, 0.2, 1.0
_BOND_TIMEOUT_S = 4.0
_COLOURS = {
    Status.FOUND: (0.1, 0.6, 0.3),
    Status.MOVED: (0.9, 0.6, 0.0),
    Status.UNEXPECTED: (0.2, 0.4, 0.9),
    Status.MISSING: (0.9, 0.1, 0.1),
    Status.UNCHECKED: (0.5, 0.5, 0.5),
}


class Outlets:
    """What is costly to build is built only while someone listens."""

    def __init__(self, node: Any, parameters: NodeParameters, session: Session) -> None:
        self._node, self._parameters, self._session = node, parameters, session
        self._publishers: list[Any] = []
        self._pose = self._open(PoseWithCovarianceStamped, "amcl_pose", ros.LATCHED)
        self._tf = self._open(TFMessage, "/tf", 100)
        self._cloud = ParticleCloud and self._open(ParticleCloud, "particle_cloud", qos_profile_sensor_data)
        self._state = self._open(DiagnosticArray, "tagrover/state", ros.LATCHED)
        self._diagnostics = self._open(DiagnosticArray, "/diagnostics", 10)
        self._reads = self._open(String, "tagrover/reads", 100)
        self._markers = self._open(MarkerArray, "tagrover/stock", ros.LATCHED)
        self._path = self._open(Path, "tagrover/tour", ros.LATCHED)
        # It outlives each bond, or the last beat might be lost with it.
        self.bond = BondStatus and self._open(BondStatus, "bond", 5)
        speeds = TwistStamped if parameters.enable_stamped_cmd_vel else Twist
        self._wheels = self._open(speeds, "cmd_vel", 1) if session.outfit.drives else None
        self._waiting = ""
        self._due: dict[str, float] = {}
        self._shown_path: Floats = np.empty((0, 2))
        self._shown_run: Run | None = None

    def close(self) -> None:
        for publisher in self._publishers:
            self._node.destroy_publisher(publisher)

    def send_pose(self, stamp: Any, frame: Frame, estimate: Estimate) -> None:
        """Nothing while the robot is lost, so that Nav2 stops for want of a transform."""
        names = self._parameters
        if not self._session.locator.placed or frame.odom_from_base is None:
            return
        self._pose.publish(ros.pose_with_covariance(ros.header(stamp, names.global_frame_id), estimate))
        if names.tf_broadcast:
            map_from_odom = compose(estimate.map_from_base, invert(frame.odom_from_base))
            head = ros.header(stamp, names.global_frame_id, names.transform_tolerance)
            self._tf.publish(ros.transforms(head, {names.odom_frame_id: map_from_odom}))

    def send_command(self, command: Command | None) -> None:
        if command is None or self._wheels is None:
            return
        message = ros.twist(command)
        if self._parameters.enable_stamped_cmd_vel:
            message = TwistStamped(header=self._now(self._parameters.base_frame_id), twist=message)
        self._wheels.publish(message)

    def send_frame(self, frame: Frame, stamp: Any = None) -> None:
        if stamp is not None:
            checks = check_localization(self._session), check_count(self._session)
            self._state.publish(ros.diagnostics(ros.header(stamp, self._parameters.global_frame_id), checks))
        if len(frame.reads) and self._reads.get_subscription_count():
            self._reads.publish(ros.reads_as_json(frame.reads))

    def send_periodic(self, problem: str) -> None:
        session, head = self._session, self._now(self._parameters.global_frame_id)
        if self._is_due("diagnostics", _DIAGNOSTICS_EVERY_S):
            checks = check_localization(session, problem), check_count(session), check_reader(session)
            self._diagnostics.publish(ros.diagnostics(head, checks))
            waiting = "" if session.has_scans and session.locator.estimate else checks[0].message
            if waiting and waiting != self._waiting:
                _log.warning("No pose: %s", waiting)
            self._waiting = waiting
            if not session.has_scans:
                self._state.publish(ros.diagnostics(ros.header(type(head.stamp)(), head.frame_id), checks[:2]))
        if self._cloud and session.has_scans and self._is_due("cloud", _PARTICLES_EVERY_S):
            self._send_particles(head)
        if self._is_due("path", self._parameters.markers_period):
            self._send_path(head)
        if self._is_due("markers", self._parameters.markers_period) or session.run is not self._shown_run:
            self._send_stock(head)

    def _send_particles(self, head: Any) -> None:
        if self._cloud.get_subscription_count() and len(poses := self._session.locator.particles()):
            shown = poses[:: len(poses) // _PARTICLES_MAX + 1].tolist()
            particles = [Particle(pose=ros.pose(pose), weight=1 / len(shown)) for pose in shown]
            self._cloud.publish(ParticleCloud(header=head, particles=particles))

    def _send_path(self, head: Any) -> None:
        helm = self._session.helm
        if helm is None or not (self._session.outfit.tour_only or self._path.get_subscription_count()):
            return
        if (path := helm.path) is not None and not np.array_equal(path, self._shown_path):
            self._path.publish(ros.path(head, path))
            self._shown_path = path

    def _send_stock(self, head: Any) -> None:
        """Rough places while counting, and the stock list's once it is made."""
        run = self._session.run
        places: dict[Status, Floats] = dict.fromkeys(_COLOURS, np.empty((0, 3)))
        is_new, self._shown_run = run is not self._shown_run, run
        if run is not None and is_new:
            stock = read_stock(run.folder)
            places = {status: stock.place[stock.having(status)] for status in _COLOURS}
        elif self._session.logbook and self._markers.get_subscription_count():
            places[Status.FOUND] = self._session.preview.positions()
        elif not is_new:
            return
        markers = [ros.dots(head, status.value, places[status], colour) for status, colour in _COLOURS.items()]
        self._markers.publish(MarkerArray(markers=markers))

    def _open(self, kind: Any, topic: str, qos: Any) -> Any:
        self._publishers.append(self._node.create_publisher(kind, topic, qos))
        return self._publishers[-1]

    def _now(self, frame: str) -> Any:
        return ros.header(self._node.get_clock().now().to_msg(), frame)

    def _is_due(self, name: str, period_s: float) -> bool:
        if is_due := (now := time.monotonic()) >= self._due.get(name, now):
            self._due[name] = now + period_s
        return is_due


class Bond:
    """Our end of the bond with Nav2's lifecycle manager. It beats from a thread, as a large map takes a while."""

    def __init__(self, node: Any, publisher: Any, period_s: float) -> None:
        self._node, self._publisher, self._period_s, self._broken = node, publisher, period_s, threading.Event()
        self._thread = threading.Thread(target=self._beat, name="bond", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._broken.set()
        self._thread.join()

    def _beat(self) -> None:
        status = BondStatus(id=self._node.get_name(), instance_id=str(uuid4()), active=True)
        status.heartbeat_period, status.heartbeat_timeout = self._period_s, _BOND_TIMEOUT_S
        while status.active:
            status.active = not self._broken.wait(self._period_s)
            status.header.stamp = self._node.get_clock().now().to_msg()
            self._publisher.publish(status)

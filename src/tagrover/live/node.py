"""The ROS 2 lifecycle node that takes the place of nav2_amcl. It only passes messages to and from a Session."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from nav_msgs.msg import OccupancyGrid
from rclpy.clock import Clock, ClockType
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.qos import QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import BatteryState, LaserScan
from std_msgs.msg import Bool
from std_srvs.srv import Empty, Trigger
from tf2_msgs.msg import TFMessage

from tagrover.errors import InputError
from tagrover.formats.messages import stamp_of
from tagrover.formats.tf import frame_name
from tagrover.live.intake import Intake, grid_of, planar_pose
from tagrover.live.outfit import Outfit
from tagrover.live.outlets import Bond, Outlets
from tagrover.live.ros_messages import LATCHED, STATIC_TF
from tagrover.live.session import Mode, Session
from tagrover.live.settings import NodeParameters
from tagrover.world import STOP

_log = logging.getLogger(__name__)
_TICK_S = 0.05
_FROM_ANYONE = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
_SUCCESS = TransitionCallbackReturn.SUCCESS

MakeReader = Callable[[Callable[[], float]], Any]
"""From the robot's clock to a `Reader`."""


class TagroverNode(LifecycleNode):
    def __init__(self, outfit: Outfit, make_reader: MakeReader | None, **options: Any) -> None:
        super().__init__("amcl", automatically_declare_parameters_from_overrides=True, **options)
        self.session: Session | None = None
        self.failure: Exception | None = None  # why it could not be configured
        self.active = False
        self._outfit, self._make_reader = outfit, make_reader
        self._configured, self._activated = ExitStack(), ExitStack()
        self._stamp: Any = None  # of the scan at hand
        self._scanned = 0.0
        self._said_unneeded = False
        self.create_timer(_TICK_S, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def on_configure(self, state: Any) -> Any:
        try:
            self._configure()
        except (InputError, OSError) as error:
            self.failure = error
            _log.error("Cannot be configured: %s", error)
            self._configured.close()
            return TransitionCallbackReturn.FAILURE
        return _SUCCESS

    def on_activate(self, state: Any) -> Any:
        if isinstance(reader := self._session.reader, AbstractContextManager):
            self._activated.enter_context(reader)
        if self._outlets.bond and (period_s := self._settings.bond_heartbeat_period):
            self._activated.enter_context(Bond(self, self._outlets.bond, period_s))
        self.active = True
        return _SUCCESS

    def on_deactivate(self, state: Any) -> Any:
        if self.active:
            self._session.pause("the node is no longer active")
            self._outlets.send_command(self._session.command)
        self.active = False
        self._activated.close()
        return _SUCCESS

    def on_cleanup(self, state: Any) -> Any:
        self.on_deactivate(state)
        self._configured.close()
        return _SUCCESS

    on_shutdown = on_error = on_cleanup

    def _configure(self) -> None:
        given = {name: parameter.value for name, parameter in self.get_parameters_by_prefix("").items()}
        given.pop("start_type_description_service", None)
        settings, unneeded = NodeParameters.pick(given)
        if unneeded and not self._said_unneeded:
            self._said_unneeded = True
            _log.info("tagrover does not need these parameters: %s", ", ".join(unneeded))
        outfit = self._outfit
        if settings.omnidirectional:
            outfit = replace(outfit, robot=outfit.robot.overridden(drive="omnidirectional"))
        if settings.set_initial_pose and outfit.start is None:
            outfit = replace(outfit, start=np.array([settings.initial_x, settings.initial_y, settings.initial_yaw]))
        self._settings, self._intake = settings, Intake(outfit.robot, settings)
        self.session = self._session = Session(outfit, self._make_reader and self._make_reader(self._now), self._now)
        self._outlets = Outlets(self, settings, self._session)
        self._session.locator.announce = lambda frame, estimate: self._outlets.send_pose(self._stamp, frame, estimate)
        self._configured.callback(self._outlets.close)
        self._configured.callback(self._session.close)
        self._connect(settings, self._session)

    def _connect(self, settings: NodeParameters, session: Session) -> None:
        self._listen(TFMessage, "/tf_static", partial(self._on_transforms, static=True), STATIC_TF)
        self._listen(TFMessage, "/tf", self._on_transforms, 100)
        for topic in settings.scan_topic, *settings.more_scan_topics:
            self._listen(LaserScan, topic, partial(self._on_scan, topic), qos_profile_sensor_data)
        if session.outfit.expects_map and session.outfit.grid is None:
            self._listen(OccupancyGrid, settings.map_topic, self._on_map, LATCHED)
        self._listen_closely(PoseWithCovarianceStamped, "initialpose", self._on_initial_pose)
        self._serve(Empty, "reinitialize_global_localization", lambda _: session.locator.suggest(None))
        self._serve(Empty, "request_nomotion_update", lambda _: None)  # every scan is an update
        with suppress(ImportError):  # a robot without Nav2
            from nav2_msgs.srv import SetInitialPose

            self._serve(SetInitialPose, "set_initial_pose", lambda request: self._on_initial_pose(request.pose))
        self._serve(Trigger, "tagrover/start", lambda _: self.start_count())
        self._serve(Trigger, "tagrover/pause", lambda _: session.pause())
        self._serve(Trigger, "tagrover/finish", lambda _: session.finish())
        if session.outfit.drives:
            self._listen_closely(Bool, "emergency_stop", self._halting(session.set_emergency_stop), LATCHED)
            self._listen_closely(Bool, "bumper", self._halting(session.set_bumper))
            self._listen(BatteryState, "battery_state", lambda read: session.set_battery(read.percentage), _FROM_ANYONE)

    def start_count(self) -> None:
        if not self.active:
            raise InputError("the node is not active")
        self._session.start()

    def _on_transforms(self, message: Any, static: bool = False) -> None:
        self._intake.add_transforms(message, static)
        self._step()

    def _on_scan(self, topic: str, message: Any) -> None:
        if self.active:
            self._intake.add_scan(topic, message)
            self._step()

    def _step(self) -> None:
        for scanned, self._stamp in self._intake.frames():  # noqa: B020
            self._scanned = scanned.time
            if self.active and (frame := self._session.step(scanned)):
                self._outlets.send_command(self._session.command)
                self._outlets.send_frame(frame, self._stamp)

    def _tick(self) -> None:
        if not self.active:
            return
        with _logged():
            if self._session.command == STOP:  # motion is never repeated, so that the base's timeout keeps its use
                self._outlets.send_command(STOP)
            if frame := self._session.tick():
                self._outlets.send_frame(frame)
            self._outlets.send_periodic(self._intake.problem)

    def _on_map(self, message: Any) -> None:
        if self._session.locator.grid is None or not self._settings.first_map_only:
            self._session.set_map(grid_of(message), keep_pose=not self._settings.always_reset_initial_pose)

    def _on_initial_pose(self, message: Any) -> None:
        frame, pose = message.header.frame_id, planar_pose(message.pose.pose.position, message.pose.pose.orientation)
        if pose is None or frame_name(frame) != frame_name(self._settings.global_frame_id):
            raise InputError(f"an initial pose must be sound and in {self._settings.global_frame_id!r}, not {frame!r}")
        self._session.locator.suggest(pose, self._intake.odometry_at(stamp_of(message)))

    def _halting(self, switch: Callable[[bool], None]) -> Callable[[Any], None]:
        def flip(message: Any) -> None:
            switch(message.data)
            if message.data and self._session.command is not None:
                self._outlets.send_command(STOP)

        return flip

    def _now(self) -> float:
        now: float = self.get_clock().now().nanoseconds / 1e9
        # Simulated time comes on a topic of its own, and may trail the scan.
        return self._scanned if self._settings.use_sim_time and 0 < self._scanned - now < 1 else now

    def _listen(self, kind: Any, topic: str, handle: Callable[[Any], None], qos: Any, events: Any = None) -> None:
        def callback(message: Any) -> None:
            with _logged():
                handle(message)

        subscription = self.create_subscription(kind, topic, callback, qos, event_callbacks=events)
        self._configured.callback(self.destroy_subscription, subscription)

    def _listen_closely(self, kind: Any, topic: str, handle: Callable[[Any], None], *more_qos: Any) -> None:
        """A reliable subscription hears no unreliable publisher, and an unreliable one may miss a lone message."""
        for qos in 10, _FROM_ANYONE, *more_qos:
            self._listen(kind, topic, handle, qos, SubscriptionEventCallbacks(use_default_callbacks=False))

    def _serve(self, kind: Any, name: str, handle: Callable[[Any], None]) -> None:
        def callback(request: Any, response: Any) -> Any:
            with _logged() as refusals:
                handle(request)
            if kind is Trigger:
                session = self._session
                response.success = not refusals
                response.message = refusals[0] if refusals else f"{session.mode}: {session.note}"
                if session.mode != Mode.COUNTING:
                    self._outlets.send_command(session.command)
            return response

        self._configured.callback(self.destroy_service, self.create_service(kind, name, callback))


@contextmanager
def _logged() -> Iterator[list[str]]:
    """A bad message or request is no reason to end."""
    refusals: list[str] = []
    try:
        yield refusals
    except (InputError, OSError) as error:
        refusals.append(str(error))
        _log.warning("Refused: %s", error)

"""The node in one process and the robot in another, over DDS and TCP. test_ros.py runs each in the ROS environment."""

import csv
import json
import math
import os
import resource
import sys
import time
from pathlib import Path

import numpy as np
from bond.msg import Status as BondStatus
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped, Twist
from harness import LOCKSTEP_S, PATIENCE_S, NodeProcess, call, catch_up, counting_node, inbox, publisher, step_until
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from nav2_msgs.msg import ParticleCloud
from nav2_msgs.srv import SetInitialPose
from nav_msgs.msg import Path as PathMessage
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import BatteryState, LaserScan
from std_msgs.msg import Bool, String
from std_srvs.srv import Empty
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

import tagrover
from tagrover.formats.bag_files import BagFiles
from tagrover.formats.drive import find_bag, open_drive
from tagrover.formats.messages import stamp_of
from tagrover.formats.run import open_run
from tagrover.formats.tum import read_tum
from tagrover.geometry import compose
from tagrover.jobs.rehearse import APART, standing_in
from tagrover.live import ros_messages as ros
from tagrover.live.intake import planar_pose
from tagrover.live.logbook import read_bookmark
from tagrover.live.loops import ros_node
from tagrover.live.small_shop import small_shop
from tagrover.sim import Kidnapping, Simulator
from tagrover.world import STOP, Command

AMCL_FILE = """
/**/amcl:
  ros__parameters:
    alpha1: 0.2
    base_frame_id: "base_footprint"
    do_beamskip: false
    global_frame_id: "map"
    laser_max_range: 100.0
    laser_min_range: -1.0
    laser_model_type: "likelihood_field"
    max_particles: 2000
    odom_frame_id: "odom"
    robot_model_type: "nav2_amcl::DifferentialMotionModel"
    scan_topic: scan
    set_initial_pose: true
    initial_pose: {x: 1.0, y: 1, z: 0.0, yaw: 0.0}
    tf_broadcast: true
    transform_tolerance: 0.5
"""


def count_with_kidnapping(folder):
    simulator = Simulator(small_shop())
    flags = "--policy", "planner", "--start", "1,1,0", "--once"
    stamped = ["-p", "enable_stamped_cmd_vel:=true"]
    with standing_in(simulator, stamped=True) as robot, counting_node(robot, folder, *flags, ros_args=stamped) as node:
        states, reads = (
            inbox(robot.node, DiagnosticArray, "tagrover/state"),
            inbox(robot.node, String, "tagrover/reads"),
        )
        markers = inbox(robot.node, MarkerArray, "tagrover/stock", ros.LATCHED)
        step_until(robot, lambda: robot.state["state"] == "tracking" and robot.reader.reading and len(states) > 20)
        assert simulator.truth.metres == 0  # it has not been asked

        assert robot.ask("start")[0]
        step_until(robot, lambda: simulator.truth.metres > 5 and robot.command.linear > 0.2, LOCKSTEP_S)
        simulator.kidnap(Kidnapping(pose=(7.5, 4.5, 2.5)))
        step_until(robot, lambda: robot.state["state"] == "lost", LOCKSTEP_S)
        assert robot.wait(lambda: robot.command == STOP, PATIENCE_S) and robot.state["state"] in ("lost", "waiting")
        step_until(robot, lambda: robot.state["mode"] not in ("counting", "paused"), LOCKSTEP_S)
        assert robot.wait(lambda: node.poll() is not None, PATIENCE_S) and node.returncode == 0
        assert robot.wait(lambda: not robot.reader.reading and robot.reader.inventory is None, PATIENCE_S)

    run, goods = open_run(folder / "run"), simulator.store.goods
    assert run.summary["found"] >= 0.99 * len(goods) and not run.summary["partial"]
    assert _events(run.folder).count("kidnapped") == 1 and "recovered" in _events(run.folder)
    assert simulator.truth.collisions == 0 and math.dist(simulator.truth.map_from_base[:2], (1, 1)) < 0.5
    assert {epc for each in reads for epc in json.loads(each.data)["epc"]} <= set(goods.epc) and reads
    assert any(marker.points for each in markers for marker in each.markers)
    # The reader's clock said the year 2000.
    truth, rows = dict(zip(goods.epc, goods.position, strict=True)), _rows(run.folder / "stock.csv")
    assert np.median([math.dist(truth[row["epc"]][:2], (float(row["x"]), float(row["y"]))) for row in rows]) < 0.35
    again = tagrover.count(run.folder / "drive", map=run.folder / "drive/map.yaml", out=folder / "again")
    assert _rows(again.folder / "stock.csv") == rows


def in_place_of_amcl(folder):
    (folder / "nav2.yaml").write_text(AMCL_FILE)
    simulator = Simulator(small_shop())
    with standing_in(simulator) as robot:
        poses = inbox(robot.node, PoseWithCovarianceStamped, "amcl_pose", ros.LATCHED)
        links, beats = inbox(robot.node, TFMessage, "/tf"), inbox(robot.node, BondStatus, "bond")
        clouds = inbox(robot.node, ParticleCloud, "particle_cloud", qos_profile_sensor_data)
        health = inbox(robot.node, DiagnosticArray, "/diagnostics")

        def change(transition):
            assert call(robot, ChangeState, "amcl/change_state", transition=Transition(id=transition)).success

        def corrections():
            return [link for each in links for link in each.transforms if link.header.frame_id == "map"]

        def is_placed():
            latest = poses and stamp_of(poses[-1]) > simulator.frame.time - 0.25 and poses[-1].pose.pose
            return latest and math.dist((latest.position.x, latest.position.y), simulator.truth.map_from_base[:2]) < 0.1

        ros_args = ["--params-file", str(folder / "nav2.yaml"), "-p", "use_sim_time:=true"]
        with NodeProcess("--managed", ros_args=ros_args) as node:
            assert call(robot, GetState, "amcl/get_state").current_state.label == "unconfigured"
            change(Transition.TRANSITION_CONFIGURE)
            change(Transition.TRANSITION_CLEANUP)
            change(Transition.TRANSITION_CONFIGURE)
            robot.step(0.2)
            assert not poses and not beats
            change(Transition.TRANSITION_ACTIVATE)
            step_until(robot, lambda: is_placed() and beats and clouds and health and corrections())
            assert (beats[0].id, beats[0].active) == ("amcl", True)
            assert math.isclose(sum(particle.weight for particle in clouds[-1].particles), 1)
            assert poses[-1].header.frame_id == "map" and 0 < poses[-1].pose.covariance[0] < 0.1
            assert robot.ask("start") == (False, "a count needs --reader and --out")
            assert not robot.node.count_publishers("/rehearsal/cmd_vel")

            robot.command = Command(0.4, 0.1)
            for _ in range(30):
                simulator.step(robot.command)  # a drive, in leaps
                catch_up(robot)
            ahead = simulator.frame.time + 0.5
            assert robot.wait(lambda: abs(stamp_of(link := corrections()[-1]) - ahead) < 1e-6 and link, PATIENCE_S)
            link = corrections()[-1]
            placed = compose(
                planar_pose(link.transform.translation, link.transform.rotation), simulator.frame.odom_from_base
            )
            assert link.child_frame_id == "odom" and np.abs(placed - simulator.truth.map_from_base).max() < 0.08

            call(robot, Empty, "request_nomotion_update")
            wrong = PoseWithCovarianceStamped(header=poses[-1].header)
            wrong.pose.pose = ros.pose((7.0, 4.5, 1.0))
            call(robot, SetInitialPose, "set_initial_pose", pose=wrong)
            step_until(robot, lambda: robot.state["state"] == "uncertain", LOCKSTEP_S)
            call(robot, Empty, "reinitialize_global_localization")
            step_until(robot, lambda: robot.state["state"] == "tracking" and is_placed())

            change(Transition.TRANSITION_DEACTIVATE)
            assert robot.wait(lambda: not beats[-1].active, PATIENCE_S)
            simulator.kidnap(Kidnapping(pose=(7.0, 4.5, 1.0)))
            robot.step(0.2)
            hints = publisher(robot, PoseWithCovarianceStamped, "initialpose", listeners=2)
            hints.publish(
                PoseWithCovarianceStamped(header=ros.header(type(link.header.stamp)(), "map"), pose=wrong.pose)
            )
            assert hints.wait_for_all_acked(Duration(seconds=PATIENCE_S))
            hints.publish(PoseWithCovarianceStamped(header=ros.header(wrong.header.stamp, "odom")))
            assert robot.wait(lambda: "not 'odom'" in node.log, PATIENCE_S)
            change(Transition.TRANSITION_ACTIVATE)
            step_until(robot, lambda: robot.state["state"] == "tracking" and is_placed())
            change(Transition.TRANSITION_ACTIVE_SHUTDOWN)
            node.end()
    assert node.log.count("does not need these parameters: alpha1, do_beamskip, initial_pose.z, laser_model") == 1
    assert "Kidnapped" not in node.log


def tour_for_nav2(folder):
    simulator = Simulator(small_shop())
    with standing_in(simulator) as robot, counting_node(robot, folder, "--tour", "--start", "1,1,0") as node:
        step_until(robot, lambda: robot.state["state"] == "tracking")
        assert robot.ask("start")[0]
        tours = inbox(robot.node, PathMessage, "tagrover/tour", ros.LATCHED)
        step_until(robot, lambda: tours and simulator.truth.tags_read)
        points = np.array([[each.pose.position.x, each.pose.position.y] for each in tours[-1].poses])
        nearest = np.linalg.norm(simulator.store.goods.position[:, None, :2] - points, axis=2).min(axis=1)
        assert nearest.max() < 2.5 and simulator.store.grid.at(points).max() == 0
        assert simulator.truth.metres == 0 and not robot.node.count_publishers("/rehearsal/cmd_vel")
        assert robot.ask("finish")[0]
        assert robot.wait(lambda: robot.state["mode"] == "idle", PATIENCE_S)
        node.end()
    assert not open_run(folder / "run").summary["partial"]


def faults(folder):
    """All the goods are there, so any `missing` is false."""
    store = small_shop()
    drive = tagrover.simulate(out=folder / "drive", store=store, known_map=True, seed=1).folder
    previous = tagrover.count(drive, map=drive / "map.yaml", start=store.start, out=folder / "previous").folder
    simulator, flags = Simulator(store), ("--policy", "planner", "--previous", previous, "--start", "1,1,0")

    def drive_on(metres=0.4):
        goal = simulator.truth.metres + metres
        step_until(robot, lambda: simulator.truth.metres > goal and robot.command.linear > 0.1, LOCKSTEP_S)
        catch_up(robot)

    def stands():
        """After a zero, and nothing but zeros, have come."""
        assert robot.wait(lambda: commands[-1] == Twist(), PATIENCE_S)
        since = len(commands)
        for _ in range(10):
            robot.step(0.05)
        return all(command == Twist() for command in commands[since:])

    with standing_in(simulator) as robot:
        commands = inbox(robot.node, Twist, "cmd_vel", 1000)
        with counting_node(robot, folder, *flags) as node:
            step_until(robot, lambda: robot.reader.reading and robot.state["state"] == "tracking")
            assert robot.ask("start")[0]
            drive_on()
            for fault, cause in [
                ("dropped", "closed|reset|pipe"),
                ("refusing", "another program"),
                ("garbage", "not LLRP"),
                ("silent", "has been silent"),
            ]:
                since, robot.reader.fault = len(node.log), fault
                for _ in range(30):
                    catch_up(robot)
                assert robot.wait(lambda: any(word in node.log[since:] for word in cause.split("|")), PATIENCE_S)  # noqa: B023
                step_until(robot, lambda: commands[-1] == Twist())
                robot.reader.fault = ""
                assert robot.wait(lambda: "reads on ports" in node.log[since:], PATIENCE_S)  # noqa: B023
                drive_on()

            for sense in "sends_scans", "sends_odometry":
                setattr(robot, sense, False)
                robot.step(0.05)
                assert robot.wait(lambda: robot.state["state"] == "waiting", PATIENCE_S) and stands()
                setattr(robot, sense, True)
                drive_on()

            bumper, button = publisher(robot, Bool, "bumper", 2), publisher(robot, Bool, "emergency_stop", 2)
            bumper.publish(Bool(data=True))
            assert robot.wait(lambda: robot.state["count"] == "the bumper is pressed", PATIENCE_S)
            assert stands()
            bumper.publish(Bool(data=False))
            drive_on()
            button.publish(Bool(data=True))
            assert robot.wait(lambda: robot.state["mode"] == "paused", PATIENCE_S)
            assert stands() and robot.ask("start") == (False, "the emergency stop is pressed")
            button.publish(Bool(data=False))
            assert stands()
            step_until(robot, lambda: robot.ask("start")[0])
            drive_on()

            resource.prlimit(node.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))  # as on a full disk
            assert robot.wait(lambda: robot.state["count"].startswith("cannot record"), PATIENCE_S)
            assert stands() and not robot.ask("start")[0]
            resource.prlimit(node.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            assert robot.wait(lambda: time.sleep(0.1) or robot.ask("start")[0], PATIENCE_S)
            drive_on()

            assert "Traceback" not in node.log
            safe = simulator.frame.time
            step_until(robot, lambda: read_bookmark(folder / "run/drive").time > safe)
            later = read_bookmark(folder / "run/drive").time  # it is written before its frames, so wait for the next
            step_until(robot, lambda: read_bookmark(folder / "run/drive").time > later)
            node.kill()
        assert open_drive(folder / "run/drive").timeline.span[1] >= safe - 1e-5
        assert open_run(folder / "run").summary["partial"]

        simulator.kidnap(Kidnapping(distance_m=(3, 5)))  # while it is off
        for _ in range(20):
            simulator.step(STOP)
        with counting_node(robot, folder, *flags) as node:
            robot.command, poses = STOP, inbox(robot.node, PoseWithCovarianceStamped, "amcl_pose", ros.LATCHED)
            commands.clear()
            step_until(robot, lambda: robot.state["state"] == "tracking" and poses)
            position = poses[0].pose.pose.position  # the saved one was never passed on
            assert math.dist((position.x, position.y), simulator.truth.map_from_base[:2]) < 0.2
            assert not commands
            assert robot.ask("start") == (True, "counting: resumed")
            drive_on()
            battery = publisher(robot, BatteryState, "battery_state")
            step_until(
                robot,
                lambda: battery.publish(BatteryState(percentage=0.1)) or robot.state["mode"] != "counting",
                LOCKSTEP_S,
            )
            assert math.dist(simulator.truth.map_from_base[:2], (1, 1)) < 0.5
            assert robot.wait(lambda: robot.state["mode"] == "idle", PATIENCE_S)
            summary = open_run(folder / "run").summary
            assert (summary["outcome"], summary["partial"], summary["missing"]) == ("the battery is low", True, 0)

            step_until(robot, lambda: battery.publish(BatteryState(percentage=0.9)) or robot.ask("start")[0])
            drive_on()
            assert robot.reader.reading
            node.end()
            assert robot.wait(lambda: commands[-1] == Twist() and not robot.reader.reading, PATIENCE_S)
    summary, events = open_run(folder / "run").summary, _events(folder / "run")
    assert summary["partial"] and summary["found"] > 60 and not summary["missing"]
    assert events.count("reader_down") >= 4 and events.count("reader_up") >= 4
    assert simulator.truth.collisions == 0 and not (folder / "run.1").exists()


def olin(folder):
    site, start = Path(os.environ["TAGROVER_DATA"]) / "bags/olin", (6.43, -8.90, 1.71)
    bag, grid = site / "macfirst_floor_take_2", site / "mac_1st_floor_9_23.yaml"
    times, expected = read_tum(
        tagrover.localize(bag, map=grid, start=start, out=folder / "run").folder / "trajectory.tum"
    )
    # On the bag's clock, so that a stall of this machine is no gap in the scans.
    ros_args = ["-p", "base_frame_id:=base_link", "-p", "use_sim_time:=true"]
    with (
        ros_node(lambda **options: Node("player", **options), APART) as (player, executor),
        NodeProcess("--map", grid, "--start={},{},{}".format(*start), ros_args=ros_args) as node,
    ):

        def wait(condition, seconds=PATIENCE_S):
            deadline = time.monotonic() + seconds
            while not condition() and time.monotonic() < deadline:
                executor.spin_once(0.02)
            return condition()

        poses = inbox(player, PoseWithCovarianceStamped, "amcl_pose", 1000)
        states = inbox(player, DiagnosticArray, "tagrover/state")
        outlets = {
            "/scan": (LaserScan, player.create_publisher(LaserScan, "scan", 100)),
            "/tf": (TFMessage, player.create_publisher(TFMessage, "/tf", 100)),
            "/tf_static": (TFMessage, player.create_publisher(TFMessage, "/tf_static", ros.STATIC_TF)),
        }
        clock = player.create_publisher(Clock, "/clock", 1)
        publishers = clock, *(outlet for _, outlet in outlets.values())
        assert wait(lambda: all(each.get_subscription_count() for each in publishers) and len(states) > 1)
        sent = []
        for topic, _, data in BagFiles(bag, find_bag(bag)).messages(lambda topic: topic.name in outlets):
            kind, outlet = outlets[topic.name]
            outlet.publish(message := deserialize_message(data, kind))
            if kind is LaserScan:  # no more ahead of the node than its queue holds
                clock.publish(Clock(clock=message.header.stamp))
                sent.append(stamp_of(message))
                wait(lambda: len(sent) < 5 or (poses and stamp_of(poses[-1]) >= sent[-5]), LOCKSTEP_S)
                assert len(sent) < len(poses) + 20
        wait(lambda: stamp_of(poses[-1]) >= sent[-2], LOCKSTEP_S)
        node.end()
    rows = np.abs(times - np.array([stamp_of(pose) for pose in poses])[:, None]).argmin(axis=1)
    live = np.array([planar_pose(each.pose.pose.position, each.pose.pose.orientation) for each in poses])
    errors = np.hypot(*(live - expected[rows])[:, :2].T)
    print(f"{len(poses)} of {len(times)} poses; median {np.median(errors):.4f} m, largest {errors.max():.4f} m")  # noqa: T201
    assert len(poses) >= 0.95 * len(times) and errors.max() < 0.05


def _rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def _events(folder):
    return [row["kind"] for row in _rows(folder / "events.csv")]


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))

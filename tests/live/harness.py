"""Runs `tagrover run` in a process of its own, for the scenarios and the benchmark. Needs `.ci/ros-python`."""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager

from lifecycle_msgs.srv import GetState

from tagrover.formats.robot import write_robot
from tagrover.jobs.rehearse import APART

PATIENCE_S = 600  # for anything at all, on a busy machine that has yet to compile
LOCKSTEP_S = 20  # for the answer to one scan, which may have been lost


class NodeProcess(subprocess.Popen):
    def __init__(self, *flags, ros_args=()):
        command = [sys.executable, "-c", "from tagrover.cli.app import main; main()", "run", *map(str, flags)]
        super().__init__([*command, *APART, *ros_args], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.log = ""
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _listen(self):
        for line in self.stdout:
            self.log += line
            print(line, end="", file=sys.stderr)  # noqa: T201

    def end(self):
        """Stop it as a launch system would, and check that it never crashed."""
        self.terminate()
        assert self.wait(PATIENCE_S) == 0
        self._listener.join(PATIENCE_S)
        assert "Traceback" not in self.log

    def __exit__(self, *_):
        self.kill()
        self.wait()


@contextmanager
def counting_node(stand_in, folder, *flags, ros_args=()):
    """A node that has the simulated robot's map, scans and reader."""
    write_robot(folder / "robot.toml", stand_in.simulator.store.robot)
    reader = "{}:{}".format(*stand_in.reader.address)
    flags = "--out", folder / "run", "--robot", folder / "robot.toml", "--reader", reader, *flags
    stand_in.state = {}
    with NodeProcess(*flags, ros_args=["-p", "use_sim_time:=true", *ros_args]) as node:
        assert stand_in.wait(lambda: stand_in.state.get("mode") == "idle" or node.poll() is not None, PATIENCE_S)
        assert node.poll() is None
        be_found(stand_in)
        yield node


def step_until(stand_in, condition, patience_s=1.0):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, stand_in.state
        stand_in.step(patience_s)


def catch_up(stand_in):
    """Step until the node has answered the latest scan, and so has none left to answer."""
    deadline = time.monotonic() + PATIENCE_S
    while not stand_in.step(LOCKSTEP_S):
        assert time.monotonic() < deadline, stand_in.state


def be_found(stand_in):
    """Until the node knows every endpoint made so far: before that, a lone message or a service's answer can be lost.

    Endpoints are announced in order, so an answer to a new client vouches for all the earlier ones.
    """
    probe, deadline = stand_in.node.create_client(GetState, "amcl/get_state"), time.monotonic() + PATIENCE_S
    assert stand_in.wait(probe.service_is_ready, PATIENCE_S)
    while not stand_in.wait(probe.call_async(GetState.Request()).done, 2):
        assert time.monotonic() < deadline


def call(stand_in, kind, name, **fields):
    client = stand_in.node.create_client(kind, name)
    assert stand_in.wait(client.service_is_ready, PATIENCE_S), name
    be_found(stand_in)
    answer = client.call_async(kind.Request(**fields))
    assert stand_in.wait(answer.done, PATIENCE_S), name
    return answer.result()


def inbox(node, kind, topic, qos=100):
    """A list that fills with a topic's messages."""
    messages = []
    node.create_subscription(kind, topic, messages.append, qos)
    return messages


def publisher(stand_in, kind, topic, listeners=1):
    """Once it has been found."""
    made = stand_in.node.create_publisher(kind, topic, 100)
    assert stand_in.wait(lambda: made.get_subscription_count() >= listeners, PATIENCE_S), topic
    be_found(stand_in)
    return made

"""Runs `tagrover run` in a process of its own, for the scenarios and the benchmark. Needs `.ci/ros-python`."""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager

from tagrover.formats.robot import write_robot
from tagrover.jobs.rehearse import APART

PATIENCE_S = 120  # for anything at all, on a slow machine that has yet to compile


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
        yield node


def step_until(stand_in, condition, patience_s=1.0):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, stand_in.state
        stand_in.step(patience_s)


def call(stand_in, kind, name, **fields):
    client = stand_in.node.create_client(kind, name)
    assert stand_in.wait(client.service_is_ready, PATIENCE_S), name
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
    return made

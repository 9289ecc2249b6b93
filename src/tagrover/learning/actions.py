"""The two values of an action: what they are in a demonstration, and how a robot carries them out."""

import math

import numpy as np

from tagrover.geometry import Floats, Ints, Pose, between, wrap_angle
from tagrover.learning.demonstration import Demonstration
from tagrover.learning.settings import ModelSettings
from tagrover.navigation.follower import head_for
from tagrover.world import Command, Robot


def teacher_actions(demonstration: Demonstration, steps: Ints, settings: ModelSettings) -> Floats:
    """Of shape (n, 2), in shares of what the robot can do. NaN where the teacher gave no example to follow."""
    time, robot, waypoint = demonstration.time, demonstration.robot, settings.action == "waypoint"
    ends = time.searchsorted(time[steps] + (settings.horizon_s if waypoint else settings.decide_s))
    ends = np.minimum(ends, len(time) - 1)
    sound = demonstration.tracking & demonstration.listening & np.isfinite(demonstration.command).all(axis=1)
    if waypoint:
        poses = demonstration.map_from_base
        actions = between(poses[steps], poses[ends])[:, :2] / (robot.speed_max * settings.horizon_s)
    else:
        sums = np.vstack([np.zeros(2), np.nan_to_num(demonstration.command).cumsum(axis=0)])
        means = (sums[ends] - sums[steps]) / np.maximum(ends - steps, 1)[:, None]
        actions = means / [robot.speed_max, robot.turn_rate_max]
    faults = np.r_[0, (~sound).cumsum()]
    whole = (faults[ends] == faults[steps]) & (ends < len(time) - 1)
    return np.where(whole[:, None], actions, np.nan).astype(np.float32)


def carry_out(action: Floats, decided_at: Pose, map_from_base: Pose, robot: Robot, settings: ModelSettings) -> Command:
    """The speeds for an action that was decided at an earlier pose."""
    first, second = action.tolist()
    if settings.action == "velocity":
        return Command(first * robot.speed_max, second * robot.turn_rate_max)
    return head_for(wrap_angle(float(decided_at[2] - map_from_base[2]) + math.atan2(second, first)), robot)

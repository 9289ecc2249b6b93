"""How people step."""

import math

from tagrover.geometry import Floats
from tagrover.jit import kernel

_PERSONAL_SPACE = 0.15


@kernel
def _from_robot(robot: Floats, x: float, y: float) -> float:
    """The distance to the stretch from the robot's position, `robot[:2]`, on by `robot[2:]`."""
    x, y = x - robot[0], y - robot[1]
    share = min(max((x * robot[2] + y * robot[3]) / (robot[2] ** 2 + robot[3] ** 2 + 1e-12), 0.0), 1.0)
    return math.hypot(x - share * robot[2], y - share * robot[3])


@kernel
def walk(
    people: Floats,
    goals: Floats,
    strides: Floats,
    clearance: Floats,
    left: float,
    bottom: float,
    spacing: float,
    robot: Floats,
    robot_radius: float,
) -> None:
    """Move each disc a stride towards its goal, swerving as little as fixtures, others and the robot allow."""
    moving = robot[2] != 0 or robot[3] != 0
    for i in range(len(people)):
        x, y, radius = people[i, 0], people[i, 1], people[i, 4]
        if math.hypot(goals[i, 0] - x, goals[i, 1] - y) <= strides[i]:
            continue
        bearing = math.atan2(goals[i, 1] - y, goals[i, 0] - x)
        berth = min(radius + robot_radius + (_PERSONAL_SPACE if moving else 0.0), _from_robot(robot, x, y))
        for swerve in range(9):
            angle = bearing + 0.45 * ((swerve + 1) // 2) * (1 if (swerve + i) % 2 else -1)
            to_x, to_y = x + strides[i] * math.cos(angle), y + strides[i] * math.sin(angle)
            row, column = int((to_y - bottom) / spacing), int((to_x - left) / spacing)
            free = 0 <= row < clearance.shape[0] and 0 <= column < clearance.shape[1]
            free = free and clearance[row, column] > radius and _from_robot(robot, to_x, to_y) >= berth
            for other in range(len(people)):
                gap = math.hypot(people[other, 0] - to_x, people[other, 1] - to_y)
                if other != i and gap < min(2 * radius, math.hypot(people[other, 0] - x, people[other, 1] - y)):
                    free = False
            if free:
                people[i, 0] = people[i, 2] = to_x
                people[i, 1] = people[i, 3] = to_y
                break

"""Moving particles by one odometry step."""

import numpy as np

from tagrover.jit import kernel
from tagrover.sensors._trig import sin_cos


@kernel
def advance(
    state: np.ndarray, step: np.ndarray, sigmas: np.ndarray, swing: float, pool: np.ndarray, draws: np.ndarray
) -> None:
    """Each row of `state` takes its noise from the run of `pool` that its entry in `draws` picks."""
    count = state.shape[1]
    room = len(pool) - count
    xs, ys, yaws = state[0], state[1], state[2]
    ahead, aside, around = pool[int(draws[0] * room) :], pool[int(draws[1] * room) :], pool[int(draws[2] * room) :]
    forward, left, turn = step[0], step[1], step[2]
    forward_sigma, left_sigma, turn_sigma = sigmas[0], sigmas[1], sigmas[2]
    for i in range(count):
        yaw_error = turn_sigma * around[i]
        dx = forward + forward_sigma * ahead[i]
        dy = left + left_sigma * aside[i] + swing * yaw_error * forward
        sin, cos = sin_cos(yaws[i])
        xs[i] += cos * dx - sin * dy
        ys[i] += sin * dx + cos * dy
        yaws[i] += turn + yaw_error
    if len(state) == 3:
        return
    scales, turn_scales, drifts = state[3], state[4], state[5]
    for i in range(count):
        sin, cos = sin_cos(yaws[i] - 0.5 * turn)
        xs[i] += scales[i] * forward * cos
        ys[i] += scales[i] * forward * sin
        yaws[i] += turn_scales[i] * turn + drifts[i] * forward
    for row in range(3, 6):
        values, noise = state[row], pool[int(draws[row] * room) :]
        for i in range(count):
            values[i] += sigmas[row] * noise[i]

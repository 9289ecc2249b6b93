"""The kernel of the polar maps."""

import numpy as np

from tagrover.jit import kernel


@kernel
def draw_room(room: np.ndarray, rings: np.ndarray, ahead: np.ndarray, left: np.ndarray) -> None:
    """Lower each [bearing, ring] of `room` to the distance from there to the nearest of some points."""
    for bearing in range(room.shape[0]):
        angle = 2 * np.pi * bearing / room.shape[0]
        for ring in range(room.shape[1]):
            x, y, least = rings[ring] * np.cos(angle), rings[ring] * np.sin(angle), room[bearing, ring] ** 2
            for k in range(len(ahead)):
                least = min(least, (ahead[k] - x) ** 2 + (left[k] - y) ** 2)
            room[bearing, ring] = np.sqrt(least)

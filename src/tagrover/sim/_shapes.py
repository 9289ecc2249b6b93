"""Kernels on shapes: rows of `x0, y0, x1, y1, radius`."""

import math

from tagrover.geometry import Floats
from tagrover.jit import kernel

SHARP_RADIUS = 0.06  # a tighter corner digs into the bumper
SMOOTH_FRICTION, SHARP_FRICTION = 0.2, 3.0


@kernel
def _offset(shapes: Floats, i: int, x: float, y: float) -> tuple[float, float, bool]:
    """From the nearest point of shape i's segment to (x, y), and whether that point is an end."""
    along_x, along_y = shapes[i, 2] - shapes[i, 0], shapes[i, 3] - shapes[i, 1]
    x, y = x - shapes[i, 0], y - shapes[i, 1]
    share = min(max((x * along_x + y * along_y) / (along_x * along_x + along_y * along_y + 1e-18), 0.0), 1.0)
    return x - share * along_x, y - share * along_y, share == 0.0 or share == 1.0


@kernel
def nearest(shapes: Floats, x: float, y: float, within: float) -> tuple[int, float]:
    """The nearest shape and the distance to its surface; −1 and `within` if none is nearer than that."""
    found = -1
    for i in range(len(shapes)):
        reach = within + shapes[i, 4]
        if min(shapes[i, 0], shapes[i, 2]) - x > reach or x - max(shapes[i, 0], shapes[i, 2]) > reach:
            continue
        dx, dy, _ = _offset(shapes, i, x, y)
        distance = math.sqrt(dx * dx + dy * dy) - shapes[i, 4]
        if distance < within:
            found, within = i, distance
    return found, within


@kernel
def slide(shapes: Floats, x: float, y: float, dx: float, dy: float, radius: float) -> tuple[float, float, int]:
    """Push a disc by (dx, dy) against Coulomb friction. Returns where it ends, and the shape that it hit or −1."""
    touched = -1
    parts = int(math.hypot(dx, dy) / (0.25 * radius)) + 1
    dx, dy = dx / parts, dy / parts
    for _ in range(parts):
        hit, distance = nearest(shapes, x + dx, y + dy, radius - 1e-9)
        if hit < 0:
            x, y = x + dx, y + dy
            continue
        out_x, out_y, at_end = _offset(shapes, hit, x + dx, y + dy)
        length = math.hypot(out_x, out_y) + 1e-18
        out_x, out_y = out_x / length, out_y / length
        into, along = -dx * out_x - dy * out_y, dy * out_x - dx * out_y
        if into <= 0 and distance >= nearest(shapes, x, y, radius)[1]:  # backing out of an overlap
            x, y = x + dx, y + dy
            continue
        touched = hit
        blocked = min((radius - distance) / max(into, 1e-12), 1.0)
        friction = SHARP_FRICTION if at_end and shapes[hit, 4] < SHARP_RADIUS else SMOOTH_FRICTION
        slip = blocked * math.copysign(max(abs(along) - friction * into, 0.0), along)
        next_x, next_y = x + (1 - blocked) * dx - slip * out_y, y + (1 - blocked) * dy + slip * out_x
        for _push in range(3):  # what three pushes do not free is wedged, and stays where it was
            hit, distance = nearest(shapes, next_x, next_y, radius - 1e-6)
            if hit < 0:
                x, y = next_x, next_y
                break
            out_x, out_y, _ = _offset(shapes, hit, next_x, next_y)
            push = (radius - distance) / (distance + shapes[hit, 4] + 1e-18)
            next_x, next_y = next_x + push * out_x, next_y + push * out_y
    return x, y, touched


@kernel
def stamp_clearance(shapes: Floats, left: float, bottom: float, spacing: float, reach: float, out: Floats) -> None:
    """Lower each `out[row, column]` to the distance from that cell's middle to any shape within `reach`."""
    for i in range(len(shapes)):
        margin = reach + shapes[i, 4]
        first_column = max(int((min(shapes[i, 0], shapes[i, 2]) - margin - left) / spacing), 0)
        last_column = min(int((max(shapes[i, 0], shapes[i, 2]) + margin - left) / spacing) + 1, out.shape[1])
        first_row = max(int((min(shapes[i, 1], shapes[i, 3]) - margin - bottom) / spacing), 0)
        last_row = min(int((max(shapes[i, 1], shapes[i, 3]) + margin - bottom) / spacing) + 1, out.shape[0])
        for row in range(first_row, last_row):
            for column in range(first_column, last_column):
                dx, dy, _ = _offset(shapes, i, left + (column + 0.5) * spacing, bottom + (row + 0.5) * spacing)
                out[row, column] = min(out[row, column], math.sqrt(dx * dx + dy * dy) - shapes[i, 4])


@kernel
def sweep(
    shapes: Floats, x: float, y: float, yaw: float, step: float, beams: Floats, range_max: float, ranges: Floats
) -> int:
    """Shorten `ranges` to the shapes, and return how many were shortened.

    Beam i leaves (x, y) at `yaw + i * step`; `beams[i]` is the cosine and sine of `i * step`. Each shape visits only
    the beams in the angle that it spans.
    """
    cos, sin = math.cos(yaw), math.sin(yaw)
    shortened = 0
    for i in range(len(shapes)):
        x0, y0, x1, y1, radius = shapes[i, 0] - x, shapes[i, 1] - y, shapes[i, 2] - x, shapes[i, 3] - y, shapes[i, 4]
        if max(min(x0, x1), -max(x0, x1), min(y0, y1), -max(y0, y1)) > range_max + radius:
            continue
        x0, y0, x1, y1 = cos * x0 + sin * y0, cos * y0 - sin * x0, cos * x1 + sin * y1, cos * y1 - sin * x1
        cross, square = x0 * y1 - y0 * x1, x0 * x0 + y0 * y0
        if radius > 0:
            span = 2 * math.asin(min(radius / math.sqrt(square), 1.0))
            first = math.atan2(y0, x0) - span / 2
        else:
            span = math.atan2(abs(cross), x0 * x1 + y0 * y1)
            first = math.atan2(y0, x0) if cross > 0 else math.atan2(y1, x1)
        for lap in range(2):
            low = (first + 2 * math.pi * lap) / step
            for beam in range(
                max(math.ceil(low - 1e-9), 0), min(math.floor(low + span / step + 1e-9) + 1, len(ranges))
            ):
                if radius > 0:
                    ahead = x0 * beams[beam, 0] + y0 * beams[beam, 1]
                    distance = ahead - math.sqrt(max(radius * radius - square + ahead * ahead, 0.0))
                else:
                    distance = cross / (beams[beam, 0] * (y1 - y0) - beams[beam, 1] * (x1 - x0))
                if 0 < distance < min(ranges[beam], range_max):
                    ranges[beam] = distance
                    shortened += 1
    return shortened

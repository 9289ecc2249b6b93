"""What calibration learned of single tags, and when that still applies."""

from dataclasses import dataclass

import numpy as np

from tagrover.geometry import Floats, Mask
from tagrover.world import TagMap

_SAME_M = 0.02
_UNMOVED_M, _SAME_FRAME_M = 0.8, 0.3


@dataclass(frozen=True, eq=False)
class SiteTags:
    """The tags that the calibration drives met, as they seemed from the drives' poses."""

    tags: TagMap
    stated: Floats  # (n, 2), where the survey put them; NaN without one
    loss: Floats  # (n, 5), to multiply by `loss_terms`


def loss_terms(angle: Floats) -> Floats:
    """A tag's loss is a Fourier series in the direction from it to the antenna. These are its five terms, as (n, 5)."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([np.ones_like(angle), cos, sin, cos * cos - sin * sin, 2 * sin * cos]).T


def landmarks(
    tags: TagMap, site: SiteTags | None, facing_loss: tuple[float, float, float]
) -> tuple[Floats, Floats, Mask]:
    """Each tag's position and loss, and whether calibration met it there.

    What was learned of a tag holds while `tags` puts it where the survey did, or where calibration did. A tag that was
    never surveyed may differ by its error, unless all differ alike: then the map's frame has changed.
    """
    constant, first, second = facing_loss
    position = np.array(tags.position, float)
    loss = np.where(np.isnan(tags.yaw)[:, None], 0, loss_terms(tags.yaw) * [constant, first, first, second, second])
    if site is None or not len(site.tags):
        return position, loss, np.zeros(len(tags), bool)
    row = site.tags.epcs.find(tags.epcs.names[: len(tags)])
    offset = np.where(row[:, None] >= 0, position[:, :2] - site.tags.position[row, :2], np.nan)
    distance = np.hypot(*offset.T)
    met = (distance < _SAME_M) | ((row >= 0) & (np.hypot(*(position[:, :2] - site.stated[row]).T) < _SAME_M))
    unsurveyed = np.isfinite(distance) & np.isnan(site.stated[row, 0])
    if unsurveyed.any() and np.hypot(*np.median(offset[unsurveyed], axis=0)) < _SAME_FRAME_M:
        met |= unsurveyed & (distance < _UNMOVED_M)
    position[met], loss[met] = site.tags.position[row[met]], site.loss[row[met]]
    return position, loss, met

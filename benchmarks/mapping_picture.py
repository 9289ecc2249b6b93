"""Draws docs/images/mapping.png: a simulated drive's scans, placed by odometry and by scan matching."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from tagrover.geometry import between, compose, transform_points
from tagrover.localization.slam import ScanMatchingLocalizer
from tagrover.sim import Simulator, drive_route, make_store, survey_route

store = make_store("corners", seed=3)
frames = [frame for frame, _ in drive_route(Simulator(store, 3), survey_route(store))]
localizer = ScanMatchingLocalizer(store.start.copy(), store.robot)
paths = {
    "By odometry": [compose(store.start, between(frames[0].odom_from_base, each.odom_from_base)) for each in frames],
    "By scan matching": [localizer.update(frame).map_from_base for frame in frames],
}

figure, panels = plt.subplots(1, 2, figsize=(9, 4.5), sharex=True, sharey=True, layout="constrained")
for panel, (title, poses) in zip(panels, paths.items(), strict=True):
    for pose, frame in list(zip(poses, frames, strict=True))[::20]:
        panel.plot(*transform_points(pose, frame.scans[0].points()).T, "k,")
    panel.plot(*np.array(poses)[:, :2].T, linewidth=1)
    panel.set(title=title, aspect="equal", xlabel="m")
figure.savefig(Path(__file__).parents[1] / "docs/images/mapping.png", dpi=80)

"""What a learned policy sees midway through a drive, and the drive.

python benchmarks/cmrm_picture.py runs/cmrm/cmrm docs/images/learned-policy.png
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from tagrover.evaluation.episode import run_episode
from tagrover.jobs.config import Config
from tagrover.jobs.policies import make_pilot
from tagrover.learning.observer import Observer
from tagrover.learning.settings import ModelSettings
from tagrover.sim import Simulator, make_store


def main():
    store, settings, seen = make_store("concept", 0), ModelSettings(), []
    observer = Observer(store.robot, settings)

    def watch(frame, truth, step):
        if observation := observer.observe(frame, step.estimate):
            seen.append((truth.map_from_base, observation.pictures))

    def policy(robot, **known):
        return make_pilot(sys.argv[1], robot, Config(), **known)

    run_episode(Simulator(store, 0), policy, stop_at=1.0, watch=watch)
    figure, axes = plt.subplot_mosaic("abee;cdee", figsize=(9, 4.7), layout="constrained")
    path, (pose, pictures) = np.array([pose for pose, _ in seen]), seen[len(seen) // 3]
    for name, (kind, view) in zip("abcd", np.ndindex(2, 2), strict=True):
        axes[name].imshow(pictures[kind, view].T[::-1, ::-1], cmap="gray", vmin=0, vmax=255)
        axes[name].plot(*[(settings.pixels - 1) / 2] * 2, "^", color="C3")
        axes[name].set(title=f"{('Spatial', 'RF')[kind]} map, {settings.views_m[view]:g} m", xticks=[], yticks=[])
    axes["e"].plot(*store.goods.position[:, :2].T, ".", markersize=2, color="C1", label="Tags")
    axes["e"].plot(*path[:, :2].T, label="Path")
    axes["e"].plot(*pose[:2], "o", color="C3", label="The maps' moment")
    axes["e"].set(title="Simulated drive in `concept`, m", aspect="equal")
    axes["e"].legend()
    figure.savefig(sys.argv[2], dpi=80)


if __name__ == "__main__":
    main()

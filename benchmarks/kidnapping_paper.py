"""The experiment of Bukhori and Ismail (2017), with our default detector as a ninth.

python benchmarks/kidnapping_paper.py [--trials 50] [--tags] [--out runs/kidnapping-paper]

Prints the paper's two tables beside ours, and leaves them in --out with the heat maps. It resumes where it was stopped.
"""

import argparse
import hashlib
import itertools
from pathlib import Path

import corridor
import matplotlib.pyplot as plt
import numpy as np
from corridor import NAMES, scenario
from rich.console import Console
from rich.progress import track

import tagrover
from tagrover.evaluation.parallel import parallel_map
from tagrover.localization.detectors import make_detector

PARTICLES = 1000, 200
# The paper's percentages of F < 0 with 1,000 and 200 particles, in the order of NAMES.
PAPER = {
    "large": [
        (18.28, 31.72), (16.67, 30.15), (0, 0), (59.02, 57.04), (28.34, 29.85), (88.05, 87.85), (7.95, 9.10), (0, 0),
    ],
    "small": [
        (90.46, 92.12), (81.21, 83.79), (69.35, 69.37), (77.15, 77.14),
        (78.21, 77.15), (86.63, 86.61), (69.44, 69.51), (68.33, 68.31),
    ],
}  # fmt: skip


def code_version():
    """Trials are kept under this name, so that a resumed run never mixes in those of other code."""
    package = Path(tagrover.__file__).parent
    files = [
        Path(corridor.__file__),
        *package.glob("localization/*.py"),
        *package.glob("sensors/*.py"),
        package / "sim/radio.py",
    ]
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()[:12]


def run_trials(scenarios, trials, folder, workers):
    """For each scenario's name and particle count, scores of shape (trials, 2, steps, detectors)."""

    def trial(job):
        seed, (name, particles) = job
        path = folder / f"{name}-{particles}-{seed}.npy"
        if not path.exists():
            np.save(draft := path.with_suffix(".partial.npy"), scenario(name).trial(particles, seed))
            draft.replace(path)
        return (name, particles), np.load(path)

    folder.mkdir(parents=True, exist_ok=True)
    scores = {key: [] for key in itertools.product(scenarios, PARTICLES)}
    jobs = list(itertools.product(range(trials), scores))
    for key, result in track(parallel_map(trial, jobs, workers), total=len(jobs), console=Console(stderr=True)):
        scores[key].append(result)
    return {key: np.array(each) for key, each in scores.items()}


def discrimination(scores):
    """F of equation 9, of shape (trials, steps, detectors). A tie, or a step with no score, fails too: −1."""
    clean, kidnapped = np.nan_to_num(scores[:, 0], nan=-np.inf), scores[:, 1]
    second, first = np.split(np.sort(clean, axis=1)[:, -2:], 2, axis=1)
    others = np.where(clean == first, second, first)  # the highest score at any other step
    with np.errstate(all="ignore"):
        ratio = np.maximum(others, 0) / kidnapped
        weight = NAMES.index("max-weight")  # its score is −log M, and M is a low-pass function
        ratio[..., weight] = np.exp(others - kidnapped)[..., weight]
    return np.where(kidnapped > others, 1 - ratio, -1.0)


def table(name, performance):
    yield f"| Fails, % ({name} scale) | Paper: 1,000 | 200 | Δ | Ours: 1,000 | 200 | Δ | Median F |"
    yield "|---" * 8 + "|"
    ours = np.transpose([100 * (performance[name, particles] < 0).mean(axis=(0, 1)) for particles in PARTICLES])
    medians = np.median(performance[name, PARTICLES[0]], axis=(0, 1))
    for detector, theirs, own, median in itertools.zip_longest(NAMES, PAPER.get(name, ()), ours, medians):
        cells = [f"{value:.2f}" for pair in (theirs, own) if pair is not None for value in (*pair, np.ptp(pair))]
        cells = ["–"] * (6 - len(cells)) + cells + [f"{median:.2f}" if median > 0 else "< 0"]
        yield f"| `{detector}` | {' | '.join(cells)} |"


def about_the_default(scores, performance):
    """What F does not say: how the default fares at its own threshold, and which failures are beyond a lidar."""
    yield (
        "| `default` | Particles | Fails | Of those, invisible | Missed at its threshold | False alarms |\n"
        + "|---" * 6
        + "|"
    )
    for (name, particles), each in scores.items():
        failed, alarms = performance[name, particles][..., -1] < 0, each[..., -1] > make_detector("default").threshold
        unseen = f"{(failed & scenario(name).invisible()).sum() / max(failed.sum(), 1):.1%}" if name != "large" else "–"
        yield (
            f"| {name} scale | {particles:,} | {failed.sum():,} of {failed.size:,} | {unseen} "
            f"| {1 - alarms[:, 1].mean():.2%} | {alarms[:, 0].sum()} in {failed.size:,} steps |"
        )
    yield f"\n{scenario('small').invisible().mean():.2%} of the small-scale kidnappings are invisible to the lidar."


def heat_maps(name, performance, path):
    figure, axes = plt.subplots(len(NAMES), 2, figsize=(9, 7), sharex=True, sharey=True, layout="constrained")
    colours = plt.get_cmap("Blues").with_extremes(under="#f4a582")
    for column, particles in enumerate(PARTICLES):
        axes[0, column].set_title(f"{particles:,} particles")
        axes[-1, column].set_xlabel("step at which the robot is kidnapped")
        for row, detector in enumerate(NAMES):
            f = performance[name, particles][..., row]
            image = axes[row, column].imshow(f, colours, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
            axes[row, 0].set_ylabel(detector, rotation=0, ha="right", va="center")
    axes[0, 0].set_yticks([])
    figure.colorbar(image, ax=axes, extend="min", shrink=0.6, label="F (orange: below 0, failed)")
    figure.suptitle(f"Discrimination Performance, {name}-scale kidnapping; a row of pixels is a trial")
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--out", type=Path, default=Path("runs/kidnapping-paper"))
    parser.add_argument("--tags", action="store_true", help="add the small-scale scenario with tags on the walls")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    scenarios = [*PAPER, "tagged-small"] if arguments.tags else list(PAPER)
    scores = run_trials(scenarios, arguments.trials, arguments.out / code_version(), arguments.workers)
    performance = {key: discrimination(each) for key, each in scores.items()}
    tables = [*(table(name, performance) for name in scenarios), about_the_default(scores, performance)]
    text = "\n\n".join("\n".join(lines) for lines in tables)
    (arguments.out / "tables.md").write_text(text + "\n", encoding="utf-8")
    for name in scenarios:
        heat_maps(name, performance, arguments.out / f"kidnapping-{name}.png")
    print(text)


if __name__ == "__main__":
    main()

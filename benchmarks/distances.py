"""Times the distances between scans against their fastest peers. Needs the `bench` extra.

python benchmarks/distances.py
"""

import time
import timeit

import numpy as np
import shapely
import similaritymeasures
from dtaidistance import dtw, dtw_ndim
from scipy import spatial, stats

from tagrover.localization import distances

SIZES = 60, 360, 1080


def scan(rng, pose, beams):
    """Ranges and points of a noisy 270° scan in a 12 × 7 m room."""
    angles = np.linspace(-0.75, 0.75, beams) * np.pi
    rays = np.column_stack([np.cos(angles + pose[2]), np.sin(angles + pose[2])])
    ranges = ((np.where(rays > 0, [12, 7], 0) - pose[:2]) / rays).min(axis=1) + rng.normal(0, 0.02, beams)
    return ranges, ranges[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])


def scan_pairs(beams):
    """Six ordinary steps and two kidnappings. Pruning, which the DTW peer uses, does best on the former."""
    rng = np.random.default_rng(0)
    starts = rng.uniform([1, 1, -3], [11, 6, 3], (8, 3))
    ends = starts + rng.normal(0, [0.1, 0.1, 0.05], (8, 3))
    ends[-2:] = starts[:2]
    return [(scan(rng, start, beams), scan(rng, end, beams)) for start, end in zip(starts, ends, strict=True)]


def both_ways(p, q):
    return max(spatial.distance.directed_hausdorff(p, q)[0], spatial.distance.directed_hausdorff(q, p)[0])


def contests(beams):
    """Each distance with its inputs, and its peers with theirs. What a peer needs prepared is not timed."""
    pairs = scan_pairs(beams)
    ranges, points = ([(first[part], second[part]) for first, second in pairs] for part in (0, 1))
    lines = [(shapely.LineString(p), shapely.LineString(q)) for p, q in points]
    scores = [(stats.zscore(p), stats.zscore(q)) for p, q in points]
    yield distances.procrustes, points, {"SciPy": (spatial.procrustes, points)}
    yield distances.hausdorff, points, {"SciPy": (both_ways, points), "shapely": (shapely.hausdorff_distance, lines)}
    peers = {
        "shapely": (shapely.frechet_distance, lines),
        "similaritymeasures": (similaritymeasures.frechet_dist, points[:1]),
    }
    yield distances.frechet, points, peers
    yield distances.dtw_1d, ranges, {"dtaidistance": (lambda p, q: dtw.distance_fast(p, q, use_pruning=True), ranges)}
    peers = {"dtaidistance": (lambda p, q: dtw_ndim.distance_fast(p, q, use_pruning=True), scores)}
    yield distances.dtw_2d, points, peers


def microseconds(function, inputs):
    """CPU time of a call: the best of three rounds of about 30 ms."""
    timer = timeit.Timer(lambda: [function(*pair) for pair in inputs], timer=time.process_time)
    rounds = max(1, int(0.03 / min(timer.repeat(2, 1))))
    return min(timer.repeat(3, rounds)) / rounds / len(inputs) * 1e6


def main():
    rows = []
    for beams in SIZES:
        for distance, inputs, peers in contests(beams):
            ours = microseconds(distance, inputs)
            theirs, peer = min((microseconds(*call), name) for name, call in peers.items())
            rows.append(
                f"| `{distance.__name__}` | {beams:,} | {ours:,.1f} | {peer} | {theirs:,.1f} | {theirs / ours:.1f} |"
            )
    print("| Distance | Points | Ours, µs | Fastest peer | Its µs | Ratio |\n|---|---|---|---|---|---|")
    print("\n".join(sorted(rows, key=lambda row: row.split("|")[1])))


if __name__ == "__main__":
    main()

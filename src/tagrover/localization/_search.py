"""Correlating a scan with the whole map."""

import numpy as np

from tagrover.jit import kernel

RUN = 512  # cells scored at once
SECTORS = 8


@kernel
def correlate(
    table: np.ndarray, free: np.ndarray, starts: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each run of cells and sector of headings, each cell's best score and the heading that gave it.

    On the flattened map a beam's end is a fixed offset from the robot's cell, so scoring a run is adding shifted
    slices of bytes, 32 or 64 an instruction. `offsets` has a row per heading, and its columns come in eights.
    """
    scores = np.zeros((len(starts), SECTORS, RUN), np.uint8)
    headings = np.zeros((len(starts), SECTORS, RUN), np.uint8)
    sums = np.empty(RUN, np.uint8)
    for run in range(len(starts)):
        start = starts[run]
        for heading in range(len(offsets)):
            sums[:] = 0
            ends = offsets[heading]
            for k in range(0, len(ends), 8):
                a, b = np.uint64(start + ends[k]), np.uint64(start + ends[k + 1])
                c, d = np.uint64(start + ends[k + 2]), np.uint64(start + ends[k + 3])
                e, f = np.uint64(start + ends[k + 4]), np.uint64(start + ends[k + 5])
                g, h = np.uint64(start + ends[k + 6]), np.uint64(start + ends[k + 7])
                for cell in range(RUN):
                    i = np.uint64(cell)
                    first = table[a + i] + table[b + i] + table[c + i] + table[d + i]
                    sums[i] += first + table[e + i] + table[f + i] + table[g + i] + table[h + i]
            sector, label = heading * SECTORS // len(offsets), np.uint8(heading)
            best, best_heading, allowed = scores[run, sector], headings[run, sector], free[start:]
            for cell in range(RUN):
                score, old_score, old_heading = np.uint8(sums[cell] * allowed[cell]), best[cell], best_heading[cell]
                best_heading[cell] = label if score > old_score else old_heading
                best[cell] = max(score, old_score)
    return scores, headings


@kernel
def distinct(poses: np.ndarray, apart_m: float, apart_rad: float, limit: int) -> np.ndarray:
    """The indices of the first `limit` poses that are not close to an earlier one of them."""
    kept, count = np.empty(limit, np.int64), 0
    for i in range(len(poses)):
        for j in kept[:count]:
            near = (poses[i, 0] - poses[j, 0]) ** 2 + (poses[i, 1] - poses[j, 1]) ** 2 < apart_m**2
            if near and abs((poses[i, 2] - poses[j, 2] + np.pi) % (2 * np.pi) - np.pi) < apart_rad:
                break
        else:
            kept[count] = i
            count += 1
            if count == limit:
                break
    return kept[:count]

"""All nine kidnapping detectors on the twelve real lidar cases, through `tagrover.localize` and the scorer.

TAGROVER_DATA=... python benchmarks/detectors.py [--rate 0.005] [--only NAME...] [--out runs/detectors]

Each of the paper's detectors gets its threshold from the site's clean drive. Finished cases in --out are not run again.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.progress import track

import tagrover
from tagrover.evaluation.parallel import parallel_map
from tagrover.localization.detectors import DETECTORS, FALSE_ALARM_RATE

SITES = "intel", "csail", "fhw", "freiburg-079"
CASES = "track", "kidnap-far", "kidnap-near"


def localize(case, out, **options):
    start = json.loads((case / "case.json").read_text())["start"]
    return tagrover.localize(case / "drive.log.gz", map=case.parent / "map.yaml", start=start, out=out, **options)


def score_site(data, site, detector, rate):
    """The scorer's figures for each case of a site."""
    cases, scores, threshold = data / "lidar" / site, {}, None
    with tempfile.TemporaryDirectory() as scratch:
        if detector != "default":
            clean = localize(cases / "track", Path(scratch, "fit"), detector=detector, false_alarm_rate=rate)
            threshold = clean.summary["fitted_threshold"]
        for case in CASES:
            run = localize(cases / case, Path(scratch, case), detector=detector, threshold=threshold)
            command = sys.executable, data.parent / "tools/score.py", "lidar", cases / case, run.folder
            scores[case] = json.loads(subprocess.check_output(command))
    return scores


def row(detector, sites):
    def total(figure, *cases):
        return sum(site[case][figure] for site in sites for case in cases)

    def share(figure, *cases):
        return f"{total(figure, *cases)}/{total('kidnaps', *cases)}"

    cells = [
        f"`{detector}`",
        share("detected", "kidnap-far"),
        share("detected", "kidnap-near"),
        share("recovered", "kidnap-far", "kidnap-near"),
        str(total("false_alarms", *CASES)),
        f"{min(site['track']['says_tracking'] for site in sites):.1%}",
        f"{max(site[case]['tracking_but_wrong'] for site in sites for case in CASES):.1%}",
    ]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=float, default=FALSE_ALARM_RATE, help="false alarms a step")
    parser.add_argument("--out", type=Path, default=Path("runs/detectors"))
    parser.add_argument("--only", nargs="+", choices=DETECTORS, default=DETECTORS)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    data, results = Path(os.environ["TAGROVER_DATA"]).resolve(), {detector: [] for detector in arguments.only}

    def scored(job):
        detector, site = job
        path = arguments.out / f"{detector}-{site}-{arguments.rate}.json"
        if not path.exists():
            path.write_text(json.dumps(score_site(data, site, detector, arguments.rate)))
        return detector, json.loads(path.read_text())

    jobs, console = list(itertools.product(results, SITES)), Console(stderr=True)
    for detector, scores in track(parallel_map(scored, jobs, arguments.workers), total=len(jobs), console=console):
        results[detector].append(scores)
    print("| Detector | Far detected | Near detected | Recovered | False alarms | Says tracking | Tracking but wrong |")
    print("|---" * 7 + "|")
    print("\n".join(row(detector, sites) for detector, sites in results.items()))


if __name__ == "__main__":
    main()

import json
import subprocess
import sys

import joblib
from numba.core import event

from tagrover.jobs.demo_ahead import compiling_ahead
from tagrover.sensors._trig import sin_cos


def test_the_demo_tells_the_whole_story(tmp_path, cli):
    said = cli("demo", "--out", tmp_path / "demo").stdout
    assert said.splitlines()[-1] == f"Report: {tmp_path / 'demo' / 'report.html'}"
    summary = json.loads((tmp_path / "demo" / "summary.json").read_text())
    truth = summary["truth"]
    assert (summary["kidnappings"], summary["last_state"]) == (1, "tracking")
    assert truth["found_at_first"] >= 0.99 * truth["goods"]
    assert summary["missing"] - 1 <= truth["taken_and_reported"] >= 0.8 * truth["taken"]
    assert summary["moved"] - 1 <= truth["moved_and_reported"] >= 0.6 * truth["moved"]
    assert summary["inputs"]["previous"] == str(tmp_path / "demo" / "monday")


def test_the_second_process_starts_only_with_a_compilation_and_ends_with_the_demo(monkeypatch):
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *args, **more: started.append(popen(*args, **more)) or started[0])
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    with compiling_ahead():
        assert not started
        for _ in range(2):
            event.start_event("numba:compile", {"dispatcher": sin_cos})
    (process,) = started
    assert process.returncode is not None


def test_the_second_process_reaches_the_kernels_of_the_later_stages():
    program = """
from tagrover.jobs.demo_ahead import count_at_true_poses
from tagrover.localization._search import correlate
from tagrover.navigation._tour import walk
from tagrover.sensors._tags import weigh_poses
from tagrover.stock._phase import likelihood
count_at_true_poses()
assert correlate.signatures and walk.signatures and weigh_poses.signatures and likelihood.signatures
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0

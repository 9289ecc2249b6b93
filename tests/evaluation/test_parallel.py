import os
import subprocess
import sys

import pytest

from tagrover.errors import InputError
from tagrover.evaluation.parallel import parallel_map

SCRIPT = """
import os, time
from tagrover.errors import InputError
from tagrover.evaluation.parallel import parallel_map

def work(n):
    time.sleep(0.05 * (n == 0))
    if n < 0:
        raise InputError("negative", "a.csv", "row 2")
    return n * n, os.getpid()

squares, processes = zip(*parallel_map(work, range(6), workers=2))
print(squares, os.getpid() in processes)
try:
    list(parallel_map(work, [1, -1], workers=2))
except InputError as error:
    print(error)
"""


def test_a_script_without_a_guard_gets_ordered_results_and_errors(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["(0, 1, 4, 9, 16, 25) False", "a.csv: row 2: negative"]


@pytest.mark.parametrize(("items", "workers"), [(0, None), (1, 8), (4, 1)])
def test_one_worker_or_one_item_stays_in_this_process(items, workers):
    shares = []
    results = parallel_map(lambda _: os.getpid(), range(items), workers, lambda _, share: shares.append(share))
    assert list(results) == [os.getpid()] * items
    assert shares == [done / max(items, 1) for done in range(items + 1)]


def test_no_workers_is_refused():
    with pytest.raises(InputError, match="at least 1"):
        list(parallel_map(abs, [1], 0))

import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tagrover
from tagrover.jit import kernel

SCAN = "FLASER 180 " + "2.0 " * 180 + "{0} 0 0 {0} 0 0 {0} host {0}\n"


def python(program, folder, *arguments, **variables):
    kept = {name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    variables |= {"PYTHONPATH": folder, "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], env=kept | variables, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def read_only(tmp_path):
    """A file where each `__pycache__` would be stops even root, which permissions do not."""
    package = tmp_path / "site" / "tagrover"
    shutil.copytree(Path(tagrover.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    return package.parent


def test_a_verb_runs_from_a_read_only_install_with_no_home(read_only, tmp_path):
    log, out = tmp_path / "drive.log", tmp_path / "map"
    log.write_text("".join(SCAN.format(step / 100) for step in range(1, 4)))
    done = python("from tagrover.cli.app import main; main()", read_only, "map", log, "--out", out, HOME=log)
    assert (out / "map.yaml").exists()
    assert "NUMBA_CACHE_DIR" in done.stderr


def test_a_read_only_install_keeps_its_compiled_code_in_the_home_folder(read_only, tmp_path):
    program = "from tagrover.sensors._trig import sin_cos as f; f(0.0); print(len(f.stats.cache_hits))"
    assert [python(program, read_only, HOME=tmp_path).stdout for _ in range(2)] == ["0\n", "1\n"]


def test_cached_code_follows_the_constants_and_kernels_that_it_imports(tmp_path):
    head = "from tagrover.jit import kernel\n"
    (tmp_path / "outer.py").write_text(head + "from inner import A, b\n@kernel\ndef total():\n    return A + b()\n")
    (tmp_path / "inner.py").write_text(head + "from constant import A\nfrom callee import b\n")
    for a, b in (1, 10), (2, 10), (2, 20):
        (tmp_path / "constant.py").write_text(f"A = {a}\n")
        (tmp_path / "callee.py").write_text(head + f"@kernel\ndef b():\n    return {b}\n")
        assert python("from outer import total; print(total())", tmp_path).stdout == f"{a + b}\n"


def test_garbage_is_collected_again_after_a_failed_compilation():
    @kernel
    def broken():
        return np.no_such_thing

    with pytest.raises(Exception, match="no_such_thing"):
        broken()
    assert gc.isenabled()

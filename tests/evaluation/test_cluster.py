"""The runner on a real Dask scheduler and workers, which listen on loopback and share no working directory with us."""

import csv
import io
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, chdir

import numpy as np
import pytest
from calibration.room import ROBOT, recording, store
from distributed import Client, LocalCluster

import tagrover
from tagrover.calibration.search import cross_validate
from tagrover.evaluation import cluster as on_cluster
from tagrover.evaluation.parallel import check_runner, parallel_map
from tagrover.formats.map_server import write_map
from tagrover.live.small_shop import small_shop


def start_cluster(folder, workers):
    with chdir(folder):
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=folder,
        )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with start_cluster(tmp_path_factory.mktemp("workers"), 2) as running:
        yield running.scheduler_address


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    write_map(folder / "map.yaml", small_shop().grid)
    for seed, name in enumerate("ab"):
        tagrover.simulate(out=folder / name, store=small_shop(), known_map=True, step_limit=150, seed=seed)
    return folder


def test_episodes_are_the_same_although_a_worker_is_killed_in_one(cluster, tmp_path):
    victim, here = tmp_path / "victim", os.getpid()

    def policy(robot, grid, seed):
        from tagrover.navigation.pilot import make_policy

        if seed == 1 and os.getpid() != here and not victim.exists():
            victim.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return make_policy("random", robot, seed=seed)

    def rows(name, **runner):
        run = tagrover.evaluate(out=tmp_path / name, policy=policy, store="lab", episodes=4, step_limit=60, **runner)
        with (run.folder / "episodes.csv").open() as file:
            return [row | {"decision_ms_p99": None} for row in csv.DictReader(file)]

    assert rows("there", cluster=cluster) == rows("here", workers=1)
    assert victim.exists()


@pytest.mark.parametrize(
    ("verb", "results"), [("count", ["stock.csv"]), ("localize", ["a/estimates.csv", "b/estimates.csv"])]
)
def test_a_batch_of_drives_gives_the_same_files_anywhere(verb, results, cluster, shop, tmp_path):
    def files(name, **runner):
        with chdir(shop):
            run = getattr(tagrover, verb)(["a", "b"], map="map.yaml", out=tmp_path / name, **runner)
        return [(run.folder / result).read_bytes() for result in results]

    assert files("cluster", cluster=cluster) == files("processes", workers=2) == files("here", workers=1)


def test_demonstrations_are_the_same(cluster, tmp_path):
    def episodes(name, **runner):
        run = tagrover.demonstrate(out=tmp_path / name, store="lab", episodes=2, step_limit=30, **runner)
        return [dict(np.load(file)) for file in sorted(run.folder.glob("episodes/*.npz"))]

    there = episodes("there", cluster=cluster)
    assert len(there) == 2
    np.testing.assert_equal(there, episodes("here", workers=1))


def test_a_floor_plan_is_found_from_another_working_directory(cluster, shop, tmp_path, cli):
    with chdir(shop):
        flags = "--store", "map.yaml", "--episodes", 1, "--step-limit", 20, "--out", tmp_path / "run"
        assert "Scanned" in cli("evaluate", *flags, "--cluster", cluster).stdout


def test_a_parameter_search_gives_the_same_errors(cluster):
    def search(spread):
        return cross_validate("grid", [recording()], store().tags, ROBOT, spread=spread)[1].errors_m

    np.testing.assert_equal(search(lambda work, items: parallel_map(work, items, cluster=cluster)), search(map))


@pytest.mark.parametrize(("content", "cause"), [(None, "does not see it"), ("other", "has other content there")])
def test_a_worker_that_sees_other_files_says_so(content, cause, cluster, tmp_path, monkeypatch):
    (file := tmp_path / "reads.csv").write_text("ours")
    ours = on_cluster._fingerprint(file)
    monkeypatch.setattr(on_cluster, "_fingerprint", lambda _: ours)
    file.write_text(content) if content else file.unlink()
    with pytest.raises(tagrover.InputError, match=f"reads.csv: the worker on .* {cause}; every worker needs it"):
        list(parallel_map(abs, [1], cluster=cluster, files=[file]))


def test_a_worker_with_other_code_says_so(cluster, monkeypatch):
    with pytest.raises(tagrover.InputError, match="a worker lacks the module not_installed"):
        list(parallel_map(__import__, ["not_installed"], cluster=cluster))
    monkeypatch.setattr(on_cluster, "_source_checksum", lambda: 0)
    with pytest.raises(tagrover.InputError, match="another version of tagrover"):
        list(parallel_map(abs, [1], cluster=cluster))


def test_waiting_for_workers_is_said_and_a_scheduler_that_goes_is_an_error(tmp_path):
    with start_cluster(tmp_path, 0) as empty, pytest.raises(tagrover.InputError, match="the scheduler went away"):

        def progress(task, _):
            if task.startswith("Waiting"):
                empty.close()

        list(parallel_map(time.sleep, [0], progress=progress, cluster=empty.scheduler_address))


def test_a_scheduler_that_is_killed_gets_one_line_and_no_traceback(tmp_path, monkeypatch):
    log = io.StringIO()
    monkeypatch.setattr(logging.getLogger("distributed"), "handlers", [logging.StreamHandler(log)])
    loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *loopback, "--scheduler-file", "scheduler.json"]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        scheduler, _ = start("scheduler", "--port", "0"), start("worker", "--no-nanny", "--nthreads", "2")
        with Client(scheduler_file=tmp_path / "scheduler.json", set_as_default=False) as client:
            results = parallel_map(time.sleep, [0, 60], cluster=client.scheduler.address)
        next(results)
        scheduler.kill()
        with pytest.raises(tagrover.InputError, match="the scheduler went away"):
            next(results)
    assert "Traceback" not in log.getvalue()


def test_an_unreachable_scheduler_gets_one_line(cli, tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        done = cli("evaluate", "--store", "lab", "--cluster", address, "--out", tmp_path / "run", status=2)
    assert done.stderr == f"tagrover: --cluster {address}: no Dask scheduler answered within 5 s\n"
    assert not list(tmp_path.iterdir())


def test_what_cannot_work_is_refused(cluster, monkeypatch):
    for address in "tcp://127.0.0.1:port", "", cluster.replace("tcp", "ftp"):
        with pytest.raises(tagrover.InputError, match="needs a scheduler's address"):
            check_runner(None, address)
    with pytest.raises(tagrover.InputError, match="TLS"):
        check_runner(None, cluster.replace("tcp", "tls"))
    with pytest.raises(tagrover.InputError, match="does not go with --cluster"):
        check_runner(2, cluster)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(tagrover.InputError, match=r"needs the extra `cluster`.*pip install '\.\[cluster\]'"):
        check_runner(None, cluster)

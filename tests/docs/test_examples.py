"""Every block of commands, Python or settings in the docs. Each page starts from the files of shop.py."""

import csv
import re
import shlex
import shutil
import subprocess
import tomllib

import pytest
from docs.pages import CLI, PAGES, ROOT, name_of, tokens

import tagrover
from docs import shop
from tagrover.formats.robot import read_robot
from tagrover.formats.tags import read_tags

# Their flags are only parsed here. They need hardware or hours, or have a test of their own.
PARSED_ONLY = {"run", "rehearse", "train", "demo"}
# Added to each command that takes them, where the last flag wins.
SMALL = {"--episodes": "1", "--step-limit": "30", "--workers": "1"}
OTHER_PROGRAMS = {"dask", "git", "cd", "python3", "ros2", "source"}
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.fixture(scope="module")
def furnished(tmp_path_factory):
    shop.furnish(folder := tmp_path_factory.mktemp("shop"))
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if tokens(page, "fence")], ids=name_of)
def test_the_examples_run(page, furnished, tmp_path, monkeypatch):
    monkeypatch.chdir(folder := shutil.copytree(furnished, tmp_path / "home", symlinks=True))
    names = {}
    for block in tokens(page, "fence"):
        if block.info == "sh":
            for words in commands_in(block.content):
                run_command(words)
        elif block.info == "python":
            exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), names)
        elif block.info in ("toml", "csv"):
            read_sample(block, tmp_path / f"sample.{block.info}")
        else:
            assert block.info in ("text", "math")

    written = {file.name for run in folder.rglob("summary.json") for file in run.parent.iterdir() if file.is_file()}
    said = " ".join(each.read_text() for each in PAGES)
    assert not [name for name in written if name not in said], "the docs do not describe these files"
    if page.name == "tutorial.md":
        check_the_tutorials_result(folder / "runs/tuesday/stock.csv")


def commands_in(script):
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)
    for line in script.replace("\\\n", "").splitlines():
        yield from filter(None, (shlex.split(part, comments=True) for part in line.split(" && ")))


def run_command(words):
    match words:
        case ["tagrover", verb, *arguments]:
            run_verb(verb, arguments)
        case ["pip", "install", source]:
            assert (extras := re.fullmatch(r"\.(?:\[(.*)\])?", source)), "tagrover installs from its checkout"
            assert set(re.findall(r"\w+", extras[1] or "")) <= EXTRAS.keys()
        case ["make", *targets]:
            subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, capture_output=True, check=True)
        case [program, *_]:
            ours = [word for word in words if word.startswith(("benchmarks/", "tests/", ".ci/", "launch/"))]
            assert (ours or program in OTHER_PROGRAMS) and all((ROOT / path).exists() for path in ours), words


def run_verb(verb, arguments):
    command = CLI.commands[verb]
    given = command.make_context(verb, arguments.copy()).params
    assert list(given.get("ros_args") or ())[:1] in ([], ["--ros-args"]), arguments
    trained = given.get("policy") not in (None, "planner", "lawnmower", "random", "calibration", "cmrm")
    if verb in PARSED_ONLY or trained or given.get("cluster"):
        return
    flags = {each.opts[0] for each in command.params} - ({"--episodes", "--step-limit"} if given.get("bags") else set())
    small = [word for flag, value in SMALL.items() if flag in flags for word in (flag, value)]
    assert not CLI.main([verb, *arguments, *small], standalone_mode=False)


def read_sample(block, file):
    file.write_text(block.content)
    if block.info == "csv":
        read_tags(file)
    elif "[[antenna]]" in block.content or "[[lidar]]" in block.content:
        read_robot(file)
    else:
        tagrover.Config.parse(tomllib.loads(block.content), file)


def check_the_tutorials_result(stock):
    with stock.open(encoding="utf-8-sig", newline="") as file:
        items = list(csv.DictReader(file))
    missing, moved = ({item["epc"] for item in items if item["status"] == status} for status in ("missing", "moved"))
    assert missing <= set(shop.CHANGE.sold) and len(missing) >= len(shop.CHANGE.sold) - 1
    assert moved and moved <= set(shop.CHANGE.moved)

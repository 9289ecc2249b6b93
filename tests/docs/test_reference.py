"""The docs name what exists, and all that a user can set."""

import inspect
import re
from importlib import import_module

import pytest
from docs.pages import CLI, COMMANDS, PAGES, ROOT, name_of, options, tokens, with_current_flags

import tagrover
from tagrover.live.settings import NodeParameters

FLAGS = {
    flag for command in CLI.commands.values() for each in options(command) for flag in each.opts + each.secondary_opts
}
FLAGS |= {"--help", "--ros-args"}
each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


def anchors(page):
    """As GitHub makes them."""
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in re.findall(r"^#+ (.*)", prose, re.M)}


def links(page):
    targets = [token.attrs.get("href") or token.attrs["src"] for token in tokens(page, "link_open", "image")]
    parts = [target.partition("#") for target in targets if not target.startswith("https://")]
    return [((page.parent / file).resolve() if file else page, anchor) for file, _, anchor in parts]


def keys(table, prefix=""):
    for key, value in table.items():
        yield from keys(value, f"{prefix}{key}.") if isinstance(value, dict) else [prefix + key]


@each_page
def test_links_lead_somewhere(page):
    assert not [
        (file, anchor)
        for file, anchor in links(page)
        if not file.exists() or anchor not in {"", *(anchors(file) if anchor else ())}
    ]


def test_every_page_and_picture_is_linked():
    linked = {file for page in PAGES for file, _ in links(page)}
    assert {*PAGES[1:], *(ROOT / "docs/images").iterdir()} <= linked


@each_page
def test_the_flags_scripts_and_modules_in_the_text_exist(page):
    if page.name == "CHANGELOG.md":  # it also names what is gone
        return
    for code in (token.content for token in tokens(page, "code_inline")):
        if code.startswith(("--", "tagrover ", *CLI.commands)) and page.name != "figures.md":  # benchmarks have others
            assert set(re.findall(r"--[a-z-]+", code)) <= FLAGS, code
        for path in re.findall(r"(?:benchmarks|tests|\.ci)/[\w./-]*", code):
            assert (ROOT / path).exists(), code
        if name := re.match(r"tagrover(\.\w+)+", code):
            module, _, attribute = name[0].rpartition(".")
            assert hasattr(import_module(module), attribute) or import_module(name[0])


def test_the_table_of_flags_is_current():
    assert COMMANDS.read_text() == with_current_flags(COMMANDS.read_text()), "run: python tests/docs/pages.py"


@pytest.mark.parametrize("verb", CLI.commands)
def test_a_verb_is_listed_and_its_function_takes_its_flags(verb):
    assert f"| `{verb}" in COMMANDS.read_text()
    keywords = inspect.signature(getattr(tagrover, {"map": "build_map"}.get(verb, verb))).parameters.values()
    defaults = {each.name: each.default for each in keywords if each.kind == each.KEYWORD_ONLY}
    flags = {
        each.name: inspect.Parameter.empty if each.required else each.default for each in options(CLI.commands[verb])
    }
    assert {name: str(default) for name, default in flags.items()} == {
        name: str(default) for name, default in defaults.items() if name not in ("progress", "stop", "ros_args")
    }


def test_every_public_name_is_in_the_python_reference():
    text = (ROOT / "docs/python.md").read_text()
    assert not [name for name in tagrover.__all__ if f"`tagrover.{name}`" not in text]


def test_every_setting_is_on_some_page():
    words = set(re.findall(r"\w+", " ".join(page.read_text() for page in PAGES)))
    physics = "simulator.noise.", "simulator.radio."  # the docs send the reader to their classes
    settings = [*keys(tagrover.Config().model_dump()), *keys(NodeParameters().model_dump(by_alias=True))]
    assert not [key for key in settings if not key.startswith(physics) and key.rpartition(".")[2] not in words]


def test_nothing_tells_a_user_to_install_a_package_of_our_name_from_pypi():
    files = [*PAGES, *(ROOT / "src").rglob("*.py"), *(ROOT / "benchmarks").glob("*.py")]
    assert not [file for file in files if re.search(r"""install ['"]?tagrover(\[|['"`\n])""", file.read_text())]

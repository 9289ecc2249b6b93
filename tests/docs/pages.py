"""The Markdown pages, and the command line that they describe. Run it to rewrite the table of flags."""

import re
from collections import defaultdict
from pathlib import Path

import typer.main
from markdown_it import MarkdownIt

from tagrover.cli.app import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMANDS = ROOT / "docs/commands.md"
CLI = typer.main.get_command(app)
_FLAG_TABLE = re.compile(r"\| Flag \| Verbs \| Meaning \|\n(?:\|.*\n)*")


def name_of(page):
    return str(page.relative_to(ROOT))


def tokens(page, *kinds):
    blocks = MarkdownIt().enable("table").parse(page.read_text())
    return [token for block in blocks for token in (block, *(block.children or ())) if token.type in kinds]


def options(command):
    return [each for each in command.params if each.opts[0].startswith("--")]


def with_current_flags(text):
    verbs = defaultdict(list)
    for verb, command in CLI.commands.items():
        for option in options(command):
            spelled = " / ".join(option.opts + option.secondary_opts) + (f" {option.metavar}" if option.metavar else "")
            default = "" if option.default is None or option.is_flag else f" Default: {option.default}."
            verbs[spelled, option.help + default].append(verb)
    rows = [[f"`{flag}`", ", ".join(names), meaning] for (flag, meaning), names in sorted(verbs.items())]
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |\n" for row in rows]
    return _FLAG_TABLE.sub(lambda _: "| Flag | Verbs | Meaning |\n|---|---|---|\n" + "".join(lines), text)


if __name__ == "__main__":
    COMMANDS.write_text(with_current_flags(COMMANDS.read_text()))

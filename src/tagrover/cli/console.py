"""Progress and messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from time import monotonic
from typing import TYPE_CHECKING, Any

from typer import echo

from tagrover.progress import Progress

if TYPE_CHECKING:
    from tagrover.formats.run import Run

_LOG_EVERY_S = 15


def conclude(run: "Run") -> None:
    """Say what was wrong with the input, and name the report."""
    for problem in run.summary.get("problems", ()):
        echo(f"Note: {problem}", err=True)
    echo(f"Report: {run.report}")


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Bars on a terminal and a line now and then elsewhere, on standard error. Says so once if Numba compiles."""
    import rich.console
    import rich.markup
    import rich.progress
    from numba.core import event

    console = rich.console.Console(stderr=True, markup=False, highlight=False)
    bars = rich.progress.Progress(console=console, transient=True, disable=not console.is_terminal)
    bar_of = cache(lambda task: bars.add_task(rich.markup.escape(task), total=1))
    logged = monotonic()

    def advance(task: str, share: float) -> None:
        nonlocal logged
        if console.is_terminal:
            bars.update(bar_of(task), completed=share)
        elif monotonic() - logged > _LOG_EVERY_S:
            logged = monotonic()
            console.print(f"{task}: {share:.0%}")

    class CompileNotice(event.Listener):
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                self.said = True
                console.print("Compiling for this machine. Later runs skip this.")

        def on_end(self, _: Any) -> None:
            pass

    with bars, event.install_listener("numba:compile", CompileNotice()):
        yield advance

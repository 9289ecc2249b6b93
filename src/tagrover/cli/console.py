"""Progress and messages."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from time import monotonic
from typing import TYPE_CHECKING, Any

from typer import echo

from tagrover.errors import printable
from tagrover.interruption import is_finishing
from tagrover.progress import Progress

if TYPE_CHECKING:
    from tagrover.formats.run import Run

_LOG_EVERY_S = 15


def conclude(run: "Run") -> None:
    """Say what was wrong with the input, and name the report."""
    for problem in run.summary.get("problems", ()):
        echo(printable(f"Note: {problem}"), err=True)
    if kept := run.summary.get("earlier_run"):
        echo(f"The earlier run is kept as {kept}")
    echo(f"{'Partial report' if run.partial else 'Report'}: {run.report}")


@contextmanager
def show_progress(resumable: bool = False, compiles: bool = True) -> Iterator[Progress]:
    """Bars on a terminal and a line now and then elsewhere, on standard error. Says so once if Numba compiles.

    After Ctrl-C, it says what is left of the run. A verb that never `compiles` is spared the import of Numba.
    """
    import rich.console
    import rich.markup
    import rich.progress

    from tagrover.formats.run import Interrupted

    console = rich.console.Console(stderr=True, markup=False, highlight=False)
    bars = rich.progress.Progress(console=console, transient=True, disable=not console.is_terminal)
    bar_of = cache(lambda task: bars.add_task(rich.markup.escape(task), total=1))
    say_once, logged = cache(console.print), monotonic()

    def advance(task: str, share: float) -> None:
        nonlocal logged
        if is_finishing():
            say_once("Finishing with what there is. Ctrl-C again quits at once, and keeps nothing.")
        if console.is_terminal:
            bars.update(bar_of(task), completed=share)
        elif monotonic() - logged > _LOG_EVERY_S:
            logged = monotonic()
            console.print(f"{task}: {share:.0%}")

    try:
        with bars, _compile_notice(say_once) if compiles else nullcontext():
            yield advance
    except Interrupted as interrupted:
        echo(f"Interrupted: {interrupted}.")
        conclude(interrupted.run)
        raise
    except KeyboardInterrupt:
        goes_on = "Interrupted. The work so far is kept, and the same command goes on from there."
        echo(goes_on if resumable else "Interrupted before a result was written.", err=True)
        raise


def _compile_notice(say_once: Callable[[str], None]) -> AbstractContextManager[object]:
    from numba.core import event

    class CompileNotice(event.Listener):
        def on_start(self, started: Any) -> None:
            if (kernel := started.data["dispatcher"]).__module__.startswith("tagrover"):
                unless = "" if kernel.stats.cache_path else ", if NUMBA_CACHE_DIR names a folder that can be written"
                say_once(f"Compiling for this machine. Later runs skip this{unless}.")

        def on_end(self, _: Any) -> None:
            pass

    return event.install_listener("numba:compile", CompileNotice())

"""The `tagrover` command."""

import gc
import sys
from io import TextIOWrapper

import typer

from tagrover.cli.build_map import build_map
from tagrover.cli.calibrate import calibrate
from tagrover.cli.count import count
from tagrover.cli.demo import demo
from tagrover.cli.demonstrate import demonstrate
from tagrover.cli.evaluate import evaluate
from tagrover.cli.inspect import inspect
from tagrover.cli.localize import localize
from tagrover.cli.rehearse import rehearse
from tagrover.cli.run import PASSES_ROS_ARGUMENTS, run
from tagrover.cli.simulate import simulate
from tagrover.cli.train import train
from tagrover.errors import InputError

app = typer.Typer(
    help="From an RFID inventory robot's drive to a stock list with positions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for verb in (demo, inspect, build_map, localize, count, calibrate, simulate, evaluate, demonstrate, train):
    app.command("map" if verb is build_map else None)(verb)
app.command(context_settings=PASSES_ROS_ARGUMENTS)(run)
app.command()(rehearse)


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name that the terminal cannot show is no reason to fail
    gc.set_threshold(20_000)  # at Python's 700, a tenth of a short run goes to searching the imported modules
    try:
        app()
    except (InputError, OSError) as error:
        named = InputError(error.strerror or str(error), error.filename) if isinstance(error, OSError) else error
        typer.echo(f"tagrover: {named}", err=True)
        sys.exit(2)
    except MemoryError:
        sys.exit("tagrover: out of memory; a coarser map or fewer particles need less")
    finally:
        if "torch" not in sys.modules:  # whose Triton would report its frozen objects as leaks
            gc.freeze()  # the same search again at exit

"""Ctrl-C as a request to finish with what there is.

A job loops over `until_interrupted(work)` inside `finishing_on_interrupt()`, which every new run folder enters.
"""

import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from time import monotonic

from tagrover.errors import InputError

PARTIAL_NOTE = "This result is partial: the run was interrupted, and covers only the work done until then."
_ECHO_S = 0.2  # a launcher passes on the signal that the terminal has already sent to both


@dataclass
class CtrlC:
    """A handler of SIGINT. The first press waits if there is work to lose; the second never does."""

    waits: bool = False
    presses: int = 0
    cut_short: bool = False  # some work was left undone
    _pressed_at: float = 0.0

    def __call__(self, *_: object) -> None:
        if self.presses and monotonic() - self._pressed_at < _ECHO_S:
            return
        self.presses, self._pressed_at = self.presses + 1, monotonic()
        if self.presses > 1 or not self.waits:
            raise KeyboardInterrupt


_current: ContextVar[CtrlC | None] = ContextVar("ctrl_c", default=None)


@contextmanager
def finishing_on_interrupt(cut_short: bool = False) -> Iterator[CtrlC]:
    """Take charge of Ctrl-C, unless this is a side thread, or the caller or an outer job already has."""
    ctrl_c, before = CtrlC(cut_short=cut_short), signal.getsignal(signal.SIGINT)
    in_charge = before is signal.default_int_handler and threading.current_thread() is threading.main_thread()
    token = _current.set(ctrl_c)
    try:
        if in_charge:
            signal.signal(signal.SIGINT, ctrl_c)
        yield ctrl_c
    except (InputError, SystemError) as error:  # too little was done to use, or Numba wrapped the interrupt
        if ctrl_c.presses:
            raise KeyboardInterrupt from error
        raise
    finally:
        _current.reset(token)
        if in_charge:
            signal.signal(signal.SIGINT, before)


def until_interrupted[Item](items: Iterable[Item]) -> Iterator[Item]:
    """The items that come before Ctrl-C.

    The caller always finishes the item at hand, and then the rest of its job. Only the making of an item is broken
    off. Before the job's first item there is nothing to keep, and Ctrl-C is a plain KeyboardInterrupt.
    """
    ctrl_c, source = _current.get() or CtrlC(), iter(items)
    has_work = ctrl_c.waits
    while not ctrl_c.presses:
        try:
            try:
                ctrl_c.waits = False
                item = next(source)
            finally:
                ctrl_c.waits = True
        except StopIteration:
            return
        except BaseException:  # workers get the signal too, and fail in their own ways
            if ctrl_c.presses != 1 or not has_work:
                raise
        else:
            has_work = True
            yield item
    ctrl_c.waits = ctrl_c.cut_short = True


def is_finishing() -> bool:
    """Whether Ctrl-C has been pressed during the job at hand."""
    return bool((ctrl_c := _current.get()) and ctrl_c.presses)


def is_partial() -> bool:
    """Whether the job at hand leaves work undone: by Ctrl-C, or as its input was cut short."""
    return bool((ctrl_c := _current.get()) and ctrl_c.cut_short)

"""The two main loops: with ROS, and with a reader alone."""

import gc
import logging
import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from tagrover.errors import InputError
from tagrover.formats.run import Run
from tagrover.live.outfit import Outfit
from tagrover.live.session import Mode, Session

_log = logging.getLogger(__name__)
_FRAME_S, _TELL_EVERY_S = 0.1, 10.0
_LAST_WORD_S = 0.2  # for the last zero to leave the process
_ECHO_S = 1.0  # within which a second Ctrl-C is the first, passed on by a launcher
_SWITCH_S = 0.0005  # how long another thread may keep a scan waiting


def run_trolley(outfit: Outfit, make_reader: Callable[..., Any], seconds: float, stop: threading.Event) -> Run | None:
    """Record until `stop` is set or the time is up."""
    session = Session(outfit, reader := make_reader(time.time), time.time)
    session.start()
    began = told = time.monotonic()
    try:
        with reader:
            while not stop.wait(_FRAME_S) and time.monotonic() - began < seconds:
                session.tick()
                if session.mode == Mode.PAUSED and session.logbook and not session.logbook.fault:
                    session.start()
                if time.monotonic() - told > _TELL_EVERY_S:
                    told = time.monotonic()
                    _log.info("%s reads", f"{reader.total:,}")
            session.tick()
            session.finish("the recording was ended")
    finally:
        session.close()
    if session.failure and not reader.total:
        raise InputError(f"nothing was read: {reader.last_fault or 'no tag answered'}", place="--reader")
    return _result(session)


def run_node(
    outfit: Outfit,
    make_reader: Callable[..., Any] | None,
    ros_args: Sequence[str],
    stop: threading.Event,
    *,
    managed: bool,
    once: bool,
) -> Run | None:
    """Spin until `stop` is set or, with `once`, a count has ended. However it ends, the robot is told to stand."""
    from tagrover.live.node import TagroverNode

    with ros_node(lambda **options: TagroverNode(outfit, make_reader, **options), ros_args) as (node, executor):
        with _logging_to(node.get_logger()), _prompt():
            try:
                if not managed:
                    node.trigger_configure()
                    if node.session is None or node.failure:
                        raise node.failure or InputError("the node could not be configured")
                    node.trigger_activate()
                while not stop.is_set() and not (once and node.session and (node.session.run or node.session.failure)):
                    executor.spin_once()
            finally:
                node.on_deactivate(None)
                time.sleep(_LAST_WORD_S)
                node.on_cleanup(None)
        return node.session and _result(node.session)


@contextmanager
def ros_node(make: Callable[..., Any], ros_args: Sequence[str]) -> Iterator[tuple[Any, Any]]:
    """A node in a context of its own, and its executor. Signals are left to the caller."""
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.signals import SignalHandlerOptions

    context = rclpy.Context()
    try:
        rclpy.init(args=["tagrover", *ros_args], context=context, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(str(error).partition(", at ")[0], place="--ros-args") from None
    with ExitStack() as stack:
        stack.callback(context.try_shutdown)
        node, executor = make(context=context), SingleThreadedExecutor(context=context)
        stack.callback(node.destroy_node)
        stack.callback(executor.shutdown)
        executor.add_node(node)
        yield node, executor


def stopping_on_signals(stop: threading.Event) -> AbstractContextManager[object]:
    """Ctrl-C, a termination or a closed terminal sets `stop`. A later Ctrl-C interrupts."""
    first = math.inf

    def handle(number: int, _: object) -> None:
        nonlocal first
        first = min(first, now := time.monotonic())
        if number == signal.SIGINT and now - first > _ECHO_S:
            raise KeyboardInterrupt
        stop.set()

    stack = ExitStack()
    if threading.current_thread() is threading.main_thread():
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                stack.callback(signal.signal, number, signal.signal(number, handle))
    return stack


def _result(session: Session) -> Run | None:
    if session.failure:
        raise session.failure
    return session.run


@contextmanager
def _prompt() -> Iterator[None]:
    """A full collection of all that the imports made would hold up a scan for tens of milliseconds."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_S)
    gc.collect()
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(interval)


@contextmanager
def _logging_to(ros_logger: Any) -> Iterator[None]:
    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            # rclpy ties a severity to each line that logs.
            if record.levelno >= logging.ERROR:
                ros_logger.error(record.getMessage())
            elif record.levelno >= logging.WARNING:
                ros_logger.warning(record.getMessage())
            else:
                ros_logger.info(record.getMessage())

    logger, handler = logging.getLogger("tagrover.live"), Forward()
    level, logger.propagate = logger.level, False
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = True

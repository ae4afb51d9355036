"""Run engines that take over Ctrl-C, and hand the signal back to the program."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from qpsvm.runtime import forks

_turn = threading.Lock()


@contextmanager
def borrowed_sigint() -> Iterator[None]:
    """Enclose a call that replaces the SIGINT handler while it runs, as OSQP and SCS do.

    Such calls take turns. Two at once would each restore the other's handler, and leave Python
    deaf to Ctrl-C.
    """
    with _turn:
        yield


def forward_sigint() -> None:
    """Deliver a SIGINT that an engine swallowed.

    With Python's own handler this raises `KeyboardInterrupt`, in the main thread and in the
    caller's. If the program ignores the signal, or its handler returns, so does this function.
    """
    main = threading.main_thread()
    if hasattr(signal, "pthread_kill") and main.ident is not None:
        signal.pthread_kill(main.ident, signal.SIGINT)  # this also wakes it from a wait
    else:
        signal.raise_signal(signal.SIGINT)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        raise KeyboardInterrupt


@forks.in_child
def _take_back_sigint() -> None:
    """The engine that ran in another thread of the parent will never restore the handler here."""
    global _turn
    if _turn.locked():
        _turn = threading.Lock()
        if (handler := signal.getsignal(signal.SIGINT)) is not None:
            signal.signal(signal.SIGINT, handler)

"""Capture what one thread prints, while the program's other threads print as before."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from typing import TextIO

from qpsvm.runtime import forks

_lock = threading.RLock()
forks.wait_for(_lock)
_buffers: dict[int, StringIO] = {}  # by thread


class _Switch:
    """Stands in for a standard stream, and is that stream to every thread that does not capture."""

    def __init__(self, stream: TextIO) -> None:
        self.original = stream

    def __getattr__(self, name: str) -> object:
        return getattr(_buffers.get(threading.get_ident(), self.original), name)


# A switch outlives its use: another thread may be inside `print`, which holds no reference to it.
_switches: dict[str, _Switch] = {}


@contextmanager
def captured() -> Iterator[StringIO]:
    """Collect what the calling thread writes to `sys.stdout` and `sys.stderr` inside the block."""
    thread, buffer = threading.get_ident(), StringIO()
    outer = _buffers.get(thread)
    try:
        with _lock:
            _buffers[thread] = buffer
            _install()
        yield buffer
    finally:
        with _lock:
            if outer is None:
                _buffers.pop(thread, None)
            else:
                _buffers[thread] = outer
            _remove_if_idle()


def on_terminal() -> bool:
    """Whether standard error is a terminal. It may be None, closed, or any object with `write`."""
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):
        return False


def _install() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None or isinstance(stream, _Switch):
            continue
        if name not in _switches or _switches[name].original is not stream:
            _switches[name] = _Switch(stream)
        setattr(sys, name, _switches[name])


def _remove_if_idle() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)  # one that the program has set meanwhile stays
        if isinstance(stream, _Switch) and not _buffers:
            setattr(sys, name, stream.original)


@forks.in_child
def _forget_other_threads() -> None:
    for thread in _buffers.keys() - {threading.get_ident()}:
        del _buffers[thread]
    _remove_if_idle()

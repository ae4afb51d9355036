"""Keep a forked child from inheriting a lock that one of its parent's other threads holds."""

import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack

# Hold this round an import inside a function. A child that is forked in the middle of an import
# would wait for ever for the rest of that module.
importing = threading.RLock()

_locks: list[AbstractContextManager[object]] = [importing]
_resets: list[Callable[[], None]] = []
_forking = threading.local()


def wait_for(lock: AbstractContextManager[object]) -> None:
    """Make a fork wait until the re-entrant `lock` is free. It must never be held for long."""
    _locks.append(lock)


def in_child(reset: Callable[[], None]) -> Callable[[], None]:
    """Have each forked child call `reset`, to forget the threads that it did not inherit."""
    _resets.append(reset)
    return reset


def _acquire() -> None:
    _forking.held = ExitStack()
    for lock in _locks:  # this includes a lock added by the import that the fork has waited for
        _forking.held.enter_context(lock)


def _release() -> None:
    _forking.held.close()


def _start_child() -> None:
    _release()
    for reset in _resets:
        reset()


if hasattr(os, "register_at_fork"):  # Windows does not fork
    os.register_at_fork(before=_acquire, after_in_parent=_release, after_in_child=_start_child)

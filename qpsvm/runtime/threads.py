"""Split work between threads, with BLAS held to one thread meanwhile."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller below finds it)
from threadpoolctl import ThreadpoolController

from qpsvm.runtime.validation import integer

_requested: ContextVar[int | None] = ContextVar("threads", default=None)
_lock = threading.Lock()
_holders = 0
_limit: Any = None


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Use `count` threads inside the ``with`` block. Answers do not depend on the count.

    Outside such a block qpsvm uses as many threads as the process allows its BLAS, so
    ``OMP_NUM_THREADS``, threadpoolctl and joblib's workers limit it too.
    """
    token = _requested.set(integer("threads", count))
    try:
        yield
    finally:
        _requested.reset(token)


def thread_count() -> int:
    """The number of threads that the caller may use."""
    with serial_blas():
        return _requested.get() or _limit.get_original_num_threads()["blas"] or os.cpu_count() or 1


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread: on small blocks its own threads cost more than they give."""
    # The setting is process-wide, so only the last of several concurrent holders restores it.
    global _holders, _limit
    with _lock:
        if _holders == 0:
            _limit = _controller().limit(limits=1, user_api="blas")
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _limit.restore_original_limits()


def for_slices(task: Callable[[slice], object], size: int, step: int) -> None:
    """Run `task` on consecutive slices of ``range(size)``, each on whichever thread is free."""
    if 0 < size <= step:
        task(slice(0, size))
        return
    starts = iter(range(0, size, step))

    def work() -> None:
        token = _requested.set(1)  # a task that splits its own work must not wait for the pool
        try:
            for start in starts:
                task(slice(start, min(start + step, size)))
        finally:
            _requested.reset(token)
            list(starts)  # after an error or Ctrl-C, leave nothing for the other threads

    with serial_blas():
        count = min(thread_count(), -(-size // step))
        helpers = [_pool(os.getpid()).submit(work) for _ in range(count - 1)]
        try:
            work()
        finally:
            for helper in helpers:
                if not helper.cancel():
                    helper.result()


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(pid: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child does not inherit its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="qpsvm")

"""Split work between threads, with BLAS held to one thread meanwhile."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller below finds it)
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from qpsvm.runtime.validation import integer

_requested: ContextVar[int | None] = ContextVar("threads", default=None)
_lock = threading.Lock()
_holders = 0
_found: list[int] = []  # each BLAS library's thread count before the first holder came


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
    with _lock:
        allowed = _found if _holders else [blas.num_threads for blas in _libraries()]
    return _requested.get() or min(allowed, default=os.cpu_count() or 1)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread: on small blocks its own threads cost more than they give."""
    global _holders, _found
    with _lock:
        before = [blas.num_threads for blas in _libraries()]
        _found, _holders = _found if _holders else before, _holders + 1
        for blas in _libraries():
            _set(blas, 1)
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            for blas, own, first in zip(_libraries(), before, _found, strict=True):
                # A process-wide setting is restored by the last of several concurrent holders.
                if blas.internal_api == "mkl" or getattr(blas, "threading_layer", "") == "openmp":
                    _set(blas, own)
                elif _holders == 0:
                    _set(blas, first)


def for_slices(task: Callable[[slice], object], size: int, step: int) -> None:
    """Run `task` on consecutive slices of ``range(size)``, each on whichever thread is free."""
    if 0 < size <= step:
        task(slice(0, size))
        return
    starts = iter(range(0, size, step))

    def work() -> None:
        token = _requested.set(1)  # a task that splits its own work must not wait for the pool
        try:
            with serial_blas():
                for start in starts:
                    task(slice(start, min(start + step, size)))
        finally:
            _requested.reset(token)
            list(starts)  # after an error or Ctrl-C, leave nothing for the other threads

    count = min(thread_count(), -(-size // step))
    helpers = [_pool(os.getpid()).submit(work) for _ in range(count - 1)]
    try:
        work()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()


def _set(blas: LibController, count: int) -> None:
    if blas.num_threads != count:
        # threadpoolctl would ignore every thread but the first that ever set the count.
        OpenBLASController.clear_controlling_thread(force=True)
        blas.set_num_threads(count)
        OpenBLASController.clear_controlling_thread()


@cache
def _libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def _pool(pid: int) -> ThreadPoolExecutor:
    """One pool a process: a forked child does not inherit its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="qpsvm")

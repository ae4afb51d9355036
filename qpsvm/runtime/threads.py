"""Split work between threads, with BLAS held to one thread meanwhile."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller below finds it)
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from qpsvm.runtime import forks
from qpsvm.runtime.validation import integer

_requested: ContextVar[int | None] = ContextVar("threads", default=None)
_lock = threading.RLock()
forks.wait_for(_lock)
_holders: list[int] = []  # the thread of each open `serial_blas` block
_found: list[int] = []  # each BLAS library's thread count as the program last set it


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
    global _found
    thread = threading.get_ident()
    with _lock:
        before = [blas.num_threads for blas in _libraries()]
        if not _holders:
            _found = list(before)
        _holders.append(thread)
        for k, blas in enumerate(_libraries()):
            if before[k] != 1 and not _per_thread(blas):
                _found[k] = before[k]
            _set(blas, 1)
    try:
        yield
    finally:
        with _lock:
            _holders.remove(thread)
            for blas, own in zip(_libraries(), before, strict=True):
                if _per_thread(blas):
                    _set(blas, own)
            _restore_if_idle()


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
    helpers = [_offer(work) for _ in range(count - 1)]
    try:
        work()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()


def _offer(work: Callable[[], None]) -> Future[None]:
    """Offer `work` to the pool. If no thread takes it up, the future can still be cancelled."""
    future: Future[None] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                work()
                future.set_result(None)
            except BaseException as error:
                future.set_exception(error)

    with suppress(RuntimeError):  # the main thread has ended, or the system has no thread to give
        _pool().submit(run)
    return future


def _per_thread(blas: LibController) -> bool:
    return blas.internal_api == "mkl" or getattr(blas, "threading_layer", "") == "openmp"


def _restore_if_idle() -> None:
    """The last holder restores a process-wide count, unless the program has set another since."""
    for blas, count in zip(_libraries(), _found, strict=True):
        if not (_holders or _per_thread(blas)) and blas.num_threads == 1:
            _set(blas, count)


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
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="qpsvm")


@forks.in_child
def _forget_other_threads() -> None:
    _pool.cache_clear()
    if _holders:
        _holders[:] = [thread for thread in _holders if thread == threading.get_ident()]
        _restore_if_idle()

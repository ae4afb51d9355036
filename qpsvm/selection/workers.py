"""Run independent jobs through joblib, on no more threads than there are cores."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from qpsvm.errors import InputError
from qpsvm.runtime.progress import progress
from qpsvm.runtime.threads import serial_blas, thread_count, threads

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

THREADS_FROM = 1500  # samples; a smaller fit is mostly Python, which threads only take turns at
MAX_THREADS = 4  # even a large fit holds the interpreter's lock for part of its time


def run(
    title: str,
    work: Callable[[Job], Outcome],
    jobs: Sequence[Job],
    n_jobs: int | None,
    samples: int,
) -> list[Outcome | Exception]:
    """``work(job)`` for each job, or the exception that ended it, such as its worker's death."""
    options = _options(n_jobs, samples)
    workers = effective_n_jobs(options["n_jobs"])
    share = max(thread_count() // max(min(workers, len(jobs)), 1), 1)
    outcomes: dict[int, Outcome | Exception] = {}
    # Some backends, such as "multiprocessing", hand over their results only when all are in.
    backend = get_active_backend(prefer=options.get("prefer"))[0]
    return_as = "generator_unordered" if backend.supports_return_generator else "list"

    def attempt(numbers: Sequence[int]) -> None:
        calls = (delayed(_limited)(work, jobs[k], k, share) for k in numbers)
        for k, outcome in Parallel(**options, return_as=return_as)(calls):
            outcomes[k] = outcome
            report(len(outcomes) / len(jobs), f"{len(outcomes)} of {len(jobs)}")

    with progress(title) as report:
        try:
            attempt(range(len(jobs)))
        except Exception:  # joblib drops every open job with a dead worker: find the one at fault
            for k in [k for k in range(len(jobs)) if k not in outcomes]:
                try:
                    attempt([k])
                except Exception as error:
                    outcomes[k] = error
    return [outcomes[k] for k in range(len(jobs))]


def _options(n_jobs: Any, samples: int) -> dict[str, Any]:
    """What the caller chose, here or in `joblib.parallel_config`; otherwise threads or nothing."""
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs != 0):
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    if n_jobs is not None or effective_n_jobs(None) != 1 or get_active_backend()[1] is not None:
        return {"n_jobs": n_jobs}
    # Threads start at once and share one table of kernel values; processes do neither.
    count = min(thread_count(), MAX_THREADS) if samples >= THREADS_FROM else 1
    return {"n_jobs": count, "prefer": "threads"}


def _limited(work: Callable[[Job], Outcome], job: Job, k: int, share: int) -> tuple[int, Any]:
    with serial_blas(), threads(min(share, thread_count())):  # a worker may have its own limit
        try:
            return k, work(job)
        except Exception as error:  # raised, it would cancel the other jobs
            return k, error

"""Run independent jobs, here or through joblib, on no more threads than there are cores."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from types import ModuleType
from typing import Self, TypeVar

from qpsvm.errors import InputError
from qpsvm.runtime.forks import importing
from qpsvm.runtime.progress import progress
from qpsvm.runtime.threads import serial_blas, thread_count, threads

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

JOBS = 64  # enough to keep workers and the progress bar moving
THREADS_FROM = 1500  # samples; a smaller fit is mostly Python, which threads only take turns at
MAX_THREADS = 4  # even a large fit holds the interpreter's lock for part of its time


@dataclass(frozen=True)
class Team:
    """Who does the jobs: joblib with these `options`, or without any the calling thread."""

    options: dict[str, object]

    @classmethod
    def of(cls, n_jobs: object, threaded: bool) -> Self:
        """What the caller chose, here or in `joblib.parallel_config`; otherwise threads or none."""
        if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs != 0):
            raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
        if n_jobs is not None or _configured():
            return cls({"n_jobs": n_jobs} if _joblib().effective_n_jobs(n_jobs) != 1 else {})
        # Threads start at once and share the stored kernel values; processes do neither.
        count = min(thread_count(), MAX_THREADS) if threaded else 1
        return cls({"n_jobs": count, "prefer": "threads"} if count > 1 else {})

    @property
    def local(self) -> bool:
        """Whether the jobs run one after the other, so that each may be large and use threads."""
        return not self.options

    def results(
        self, title: str, work: Callable[[Job], Outcome], jobs: Sequence[Job]
    ) -> list[Outcome]:
        """``work(job)`` for each job. The first exception is raised."""
        results = []
        if self.local:
            with serial_blas(), progress(title) as report:
                for job in jobs:
                    results.append(work(job))
                    report(len(results) / len(jobs), f"{len(results)} of {len(jobs)}")
            return results
        for outcome in self.outcomes(title, work, jobs):
            if isinstance(outcome, Exception):
                raise outcome
            results.append(outcome)
        return results

    def outcomes(
        self, title: str, work: Callable[[Job], Outcome], jobs: Sequence[Job]
    ) -> list[Outcome | Exception]:
        """``work(job)`` for each job, or the exception that ended it, such as a worker's death."""
        if self.local:
            return self.results(title, lambda job: _caught(work, job), jobs)
        joblib, options = _joblib(), self.options
        workers = joblib.effective_n_jobs(options["n_jobs"])
        share = max(thread_count() // max(min(workers, len(jobs)), 1), 1)
        outcomes: dict[int, Outcome | Exception] = {}
        # Some backends, such as "multiprocessing", hand over their results only when all are in.
        backend = joblib.parallel.get_active_backend(prefer=options.get("prefer"))[0]
        return_as = "generator_unordered" if backend.supports_return_generator else "list"

        def attempt(numbers: Sequence[int]) -> None:
            calls = (joblib.delayed(_limited)(work, jobs[k], k, share) for k in numbers)
            for k, outcome in joblib.Parallel(**options, return_as=return_as)(calls):
                outcomes[k] = outcome
                report(len(outcomes) / len(jobs), f"{len(outcomes)} of {len(jobs)}")

        with progress(title) as report:
            try:
                attempt(range(len(jobs)))
            except Exception:  # joblib drops every open job with a dead worker: find the culprit
                for k in [k for k in range(len(jobs)) if k not in outcomes]:
                    try:
                        attempt([k])
                    except Exception as error:
                        outcomes[k] = error
        return [outcomes[k] for k in range(len(jobs))]


def _joblib() -> ModuleType:
    with importing:  # importing it takes longer than a small fit
        import joblib
    module: ModuleType = joblib
    return module


def _configured() -> bool:
    """Whether `joblib.parallel_config` has chosen workers."""
    if "joblib" not in sys.modules:
        return False
    joblib = _joblib()
    return joblib.effective_n_jobs(None) != 1 or joblib.parallel.get_active_backend()[1] is not None


def _limited(
    work: Callable[[Job], Outcome], job: Job, k: int, share: int
) -> tuple[int, Outcome | Exception]:
    with serial_blas(), threads(min(share, thread_count())):  # a worker may have its own limit
        return k, _caught(work, job)


def _caught(work: Callable[[Job], Outcome], job: Job) -> Outcome | Exception:
    try:
        return work(job)
    except Exception as error:  # raised, it would cancel the other jobs
        return error

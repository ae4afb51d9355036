"""The suite that every backend passes. It never refines, so each answer is the backend's own."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from qpsvm import formulations as svm
from qpsvm.backends import as_backend
from qpsvm.errors import DeclinedError, NotCertifiedError, NotSeparableError, TooLargeError
from qpsvm.kernels import Linear, Polynomial
from qpsvm.problems import Problem
from qpsvm.qp import QP, Backend, Options, Result
from qpsvm.runtime.streams import captured
from qpsvm.runtime.validation import Floats, dense, number
from qpsvm.solving import Solution, solve
from qpsvm.testing.catalogue import Case, cases

Solve = Callable[..., Solution]
PATIENCE = 60.0  # seconds for a problem of a few dozen rows, with room for compiling


def check_backend(backend: str | Backend, *, tol: float = 1e-6) -> dict[str, str]:
    """Run the conformance suite, and fail with a line for each check that the backend breaks.

    On both sides it must certify every formulation and the textbook cases, never be wrong on a
    hard case, stop at a limit, accept a start, give the same answers from threads, leave the QP
    unchanged and print nothing. It may decline any problem with `DeclinedError`, but not all.

    Returns
    -------
    dict
        Each check's outcome: "passed", "declined", or for a hard case "refused".
    """
    __tracebackhide__ = True
    backend = as_backend(backend)
    tol = number("tol", tol)
    watched = _Watched(backend)
    run = partial(solve, backend=watched, tol=tol, time_limit=PATIENCE, refine=False)
    outcomes, failures = {}, []
    for name, check in _checks(run, tol):
        try:
            outcomes[name] = check() or "passed"
        except (DeclinedError, TooLargeError):
            outcomes[name] = "declined"
        except Exception as error:  # one run should show every fault
            failures.append(f"{name}: {type(error).__name__}: {' '.join(str(error).split())}")
    if printed := "".join(watched.printed):
        failures.append(f"silence: it printed {printed[:200]!r}")
    if not failures and "passed" not in outcomes.values():
        failures.append("it declined every problem")
    if failures:
        raise AssertionError("\n  ".join([f"backend {backend.name!r} does not conform", *failures]))
    return outcomes


def _checks(run: Solve, tol: float) -> Iterator[tuple[str, Callable[[], str | None]]]:
    problems = dict(_formulations())
    for side in ("primal", "dual"):
        for name, formulation in problems.items():
            yield f"{side} of {name}", partial(_certifies, run, getattr(formulation, side))
        for case in cases("textbook"):
            yield f"{side} of {case}", partial(_answers, run, case, side, tol)
        for case in cases("hard"):
            if case.error in (None, NotSeparableError):  # the other errors precede any backend
                yield f"{side} of {case}", partial(_is_never_wrong, run, case, side, tol)
        for check in (_stops_at_limits, _takes_a_start, _runs_in_threads):
            name = check.__name__.replace("_", " ")
            yield side + name, partial(check, run, getattr(problems["L1 slack, Linear"], side))


def _formulations() -> Iterator[tuple[str, svm.Formulation]]:
    """Every shape of box, ridge and equalities, on a singular Gram matrix and a regular one."""
    rng = np.random.default_rng(0)
    y = np.resize([1.0, -1.0], 14)
    X = (rng.normal(size=(14, 4)) + 0.5 * y[:, None]).round(2)
    t = (X[:, 0] + np.sin(2 * X[:, 1])).round(2)
    levels = np.digitize(t, np.quantile(t, [1 / 3, 2 / 3]))
    for kernel in (Linear(), Polynomial(2, 0.25)):
        declared = {
            "hard margin": svm.HardMargin(X + y[:, None], y, kernel=kernel),
            "L1 slack": svm.SoftMargin(X, y, kernel=kernel),
            "L2 slack": svm.SoftMargin(X, y, slack="l2", kernel=kernel),
            "Huber slack": svm.SoftMargin(X, y, slack="huber", delta=0.5, kernel=kernel),
            "no bias": svm.SoftMargin(X, y, bias=False, kernel=kernel),
            "weights": svm.SoftMargin(X, y, sample_weight=np.arange(14) % 3, kernel=kernel),
            "ε-SVR": svm.EpsilonSVR(X, t, kernel=kernel),
            "ν-SVC": svm.NuSVC(X, y, nu=0.75, kernel=kernel),
            "ν-SVR": svm.NuSVR(X, t, C=10, kernel=kernel),
            "one class": svm.OneClass(X + 2, nu=0.25, kernel=kernel),
            "SVDD": svm.SVDD(X, C=0.3, kernel=kernel),
            "least squares": svm.LeastSquares(X, t, kernel=kernel),
            "quantile": svm.Quantile(X, t, tau=0.25, kernel=kernel),
            "ranking": svm.Ranking(X, levels, group=y, kernel=kernel),
            "ordinal": svm.Ordinal(X, levels, kernel=kernel),
            "Weston-Watkins": svm.WestonWatkins(X, levels, kernel=kernel),
            "Crammer-Singer": svm.CrammerSinger(X, levels, kernel=kernel),
        }
        yield from ((f"{name}, {type(kernel).__name__}", f) for name, f in declared.items())


def _certifies(run: Solve, problem: Problem) -> None:
    run(problem)


def _answers(run: Solve, case: Case, side: str, tol: float) -> None:
    case.check(run(getattr(case.formulation(), side)), tol)


def _is_never_wrong(run: Solve, case: Case, side: str, tol: float) -> str | None:
    try:
        _answers(run, case, side, tol)
    except NotCertifiedError as error:
        _require(error.solution.seconds < PATIENCE, "it ran on until the time limit")
        return "refused"
    except NotSeparableError:
        _require(case.error is NotSeparableError, "these classes are separable")
    return None


def _stops_at_limits(run: Solve, problem: Problem) -> None:
    solution = run(problem, max_iter=1, strict=False)
    _require(
        solution.status == "limit" or solution.kkt.ok and solution.iterations <= 1,
        f"max_iter=1 gave {solution.status!r} after {solution.iterations} iterations; "
        "stop there, and set Result.limit",
    )
    solution = run(problem, time_limit=1e-6, strict=False)
    _require(solution.status != "inaccurate", "it stopped on time without setting Result.limit")


def _takes_a_start(run: Solve, problem: Problem) -> None:
    solution = run(problem)
    run(problem, start=solution)
    run(problem, start=3 - solution.alpha)  # outside the box, and off the equality


def _runs_in_threads(run: Solve, problem: Problem) -> None:
    serial = run(problem).alpha
    with ThreadPoolExecutor(3) as pool:
        same = [np.array_equal(s.alpha, serial) for s in pool.map(run, [problem] * 3)]
    _require(all(same), "an answer from a thread differs from the serial one")


@dataclass(frozen=True)
class _Watched:
    """A backend that fails if the one inside writes to its QP, and keeps what it prints."""

    backend: Backend
    printed: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.backend.name

    def solve(self, qp: QP, options: Options) -> Result:
        def contents() -> Floats:
            parts = (qp.P, qp.q, qp.A, qp.l, qp.u)
            return np.concatenate([dense(part).ravel() for part in parts])

        before = contents()
        with captured() as output:
            try:
                result = self.backend.solve(qp, options)
            finally:
                self.printed.append(output.getvalue())
        _require(np.array_equal(before, contents()), "it modified the QP")
        return result


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise AssertionError(message)

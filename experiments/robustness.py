"""How often is each backend right, and does the certificate ever pass a wrong answer?

    python experiments/robustness.py --count 2000 --backends auto smo scikit-learn

`problems.py` draws the problems by seed, and `referee.py` judges the answers. Each problem is
solved, and the certificate is also offered truncated and perturbed answers to it. The exit status
is 1 if qpsvm is ever wrong or hangs, if a bad answer is accepted, or if "auto" answers under 99.5%.
"""

import argparse
import signal
import sys
import time
import warnings
from collections import Counter

import numpy as np
import referee
from joblib import Parallel, delayed
from problems import draw
from sklearn import svm

import qpsvm
from qpsvm.backends import SMO
from qpsvm.errors import DeclinedError, InputError, QPSVMError, TooLargeError

BACKENDS = ("auto", "smo", "ipm", "cd", "cvxpy", "osqp", "scikit-learn")
OUTCOMES = ("right", "refused", "wrong", "hung", "unjudged")
PATIENCE = 60  # seconds until a solve counts as hung
MAX_ROWS = 300  # for the other backends than "auto", which would take most of the study's time
CERTIFIED = 0.995
SCIKIT = {
    "l1": svm.SVC,
    "nu-svc": svm.NuSVC,
    "svr": svm.SVR,
    "nu-svr": svm.NuSVR,
    "one-class": svm.OneClassSVM,
}


def ours(problem, backend):
    """The objective and the decision values of a certified answer."""
    solution = qpsvm.solve(problem.declared(), backend)
    return solution.objective, solution.model.decision_function(problem.X)


def theirs(problem):
    """The decision values of scikit-learn at tol=1e-6, in our units. It reports no objective."""
    kind, X, y, weight, kernel, settings = problem[:6]
    if kind not in SCIKIT:
        raise DeclinedError(kind)
    if kind == "nu-svr":
        settings = settings | {"C": settings["C"] / weight.sum()}
    model, used = SCIKIT[kind](coef0=1, tol=1e-6, max_iter=10**6, **kernel, **settings), weight > 0
    with warnings.catch_warnings(action="ignore"):
        try:
            model.fit(X[used], y[used], sample_weight=weight[used])
        except ValueError as error:
            raise QPSVMError(str(error)) from error
    if model.fit_status_:
        raise QPSVMError("not converged")
    mass = {"nu-svc": settings.get("nu"), "one-class": 1}.get(kind)
    factor = mass / abs(model.dual_coef_).sum() if mass else 1
    return None, factor * getattr(model, "decision_function", model.predict)(X)


def judge(problem, truth, backend):
    """One of `OUTCOMES`, or "declined", and the reason."""

    def give_up(*_):
        raise TimeoutError

    if backend != "auto" and len(problem.X) > MAX_ROWS:
        return "declined", ""
    previous = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(PATIENCE)
    try:
        answer = theirs(problem) if backend == "scikit-learn" else ours(problem, backend)
    except TimeoutError:
        return "hung", ""
    except (DeclinedError, TooLargeError):
        return "declined", ""
    except InputError as error:  # where the optimum is w = 0, saying so is the right answer
        return "right" if truth and truth.zero else "refused", str(error)
    except QPSVMError as error:
        return "refused", str(error)
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)
    if truth is None:
        return "unjudged", "the proof is too wide"
    reason = referee.mistake(problem, truth, *answer)
    return "wrong" if reason else "right", reason


def offers(problem, seed):
    """Answers that are probably bad: a name, the arguments of `certify`, and decision values."""
    declared, rng = problem.declared(), np.random.default_rng(seed)
    runs = [(SMO(working_set=2), 3), (SMO(working_set=2), 30), (SMO(), 300), ("ipm", 6)]
    for backend, steps in runs[: 4 if len(problem.X) <= MAX_ROWS else 3]:
        cut = qpsvm.solve(declared, backend, max_iter=steps, refine=False, strict=False)
        values = cut.model.decision_function(problem.X)
        yield f"{steps} steps of {cut.backend}", declared, arguments(cut), values

    best = qpsvm.solve(declared, strict=False)
    values, everyone = best.model.decision_function(problem.X), np.arange(len(problem.X))
    spread, factor = np.ptp(values[problem.ordinary]), 2 if problem.kind == "svdd" else 1
    for size in (1e-1, 1e-3, 1e-5):
        change = size * 100 * spread * rng.choice([-1, 1])
        moved = arguments(best) | {"b": best.b + change, "variables": None}
        yield f"b off by {change:.0e}", best.formulation, moved, values + factor * change
        if (step := feasible_step(declared, best.alpha, problem.ordinary, rng)) is None:
            continue
        coef = declared.S.adjoint(size * step)
        used = np.flatnonzero(coef)
        effect = referee.kernel_values(problem, everyone, used) @ coef[used]
        change = -np.median(effect[problem.ordinary])  # the bias hides what it can
        moved = {"alpha": best.alpha + size * step, "b": best.b + change}
        if best.w is not None:
            moved["w"] = best.w + problem.X.T @ coef
        yield f"α off by {size:g}", best.formulation, moved, values + factor * (effect + change)


def arguments(solution):
    return {"alpha": solution.alpha, "w": solution.w, "variables": solution.variables}


def feasible_step(declared, alpha, ordinary, rng):
    """A move of two ordinary rows that keeps the box and the equalities, so that only the
    complementarity and the gap can tell."""
    rows = np.flatnonzero(np.isin(declared.owner, ordinary) & (declared.lower < declared.upper))
    E = declared.E.toarray()
    for _ in range(50):
        i, j = rng.choice(rows, 2, replace=False)
        step = np.zeros(len(alpha))
        step[i] = rng.choice([-1, 1])
        step[j] = -step[i] * E[i, 0] / E[j, 0]
        room = np.where(step > 0, declared.upper - alpha, alpha - declared.lower)[[i, j]].min()
        length = min(room, abs(alpha[[i, j]]).max())
        if length > 0 and not (E.T @ step).any():
            return length * step
    return None


def offered(problem, truth, seed):
    """How many bad answers the certificate was offered, and the ones that it accepted."""
    count, accepted = 0, []
    try:
        for name, declared, answer, values in offers(problem, seed):
            if reason := referee.mistake(problem, truth, None, values):
                count += 1
                accepted += [f"{name}: {reason}"] * qpsvm.certify(declared, **answer).ok
    except InputError:  # w = 0, or an answer that is not finite
        pass
    return count, accepted


def trial(seed, backends, rows=2000):
    """Each backend's outcome, reason and seconds on one problem, and what `offered` returns."""
    problem, results = draw(seed, rows), {}
    truth = referee.truth(problem)
    for backend in backends:
        began = time.perf_counter()
        results[backend] = (*judge(problem, truth, backend), time.perf_counter() - began)
    return results, offered(problem, truth, seed) if truth and not truth.zero else (0, [])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=2000, help="problems to draw")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--rows", type=int, default=2000, help="the most samples in a problem")
    parser.add_argument("--backends", nargs="+", choices=BACKENDS, default=BACKENDS)
    parser.add_argument("--jobs", type=int, default=1, help="worker processes")
    options = parser.parse_args()
    if options.count < 1 or options.rows < 8 or options.first < 0:
        parser.error("needs --count ≥ 1, --rows ≥ 8 and --first ≥ 0")

    seeds, backends = range(options.first, options.first + options.count), options.backends
    tasks = (delayed(trial)(seed, backends, options.rows) for seed in seeds)
    counts, slowest = {backend: Counter() for backend in backends}, Counter()
    bad = passed = 0
    results = Parallel(options.jobs, return_as="generator")(tasks)
    for seed, (result, (count, accepted)) in zip(seeds, results, strict=True):
        bad, passed = bad + count, passed + len(accepted)
        notes = [f"accepted {answer}" for answer in accepted]
        for backend, (outcome, reason, seconds) in result.items():
            counts[backend][outcome] += 1
            slowest[backend] = max(slowest[backend], seconds)
            fault = outcome in ("wrong", "hung") or (backend == "auto" and outcome != "right")
            if fault and backend != "scikit-learn":
                notes.append(f"{backend} {outcome}: {reason}")
        if "scikit-learn" in result and "auto" in result:
            missed = (result["auto"][0], result["scikit-learn"][0]) == ("refused", "right")
            notes += ["scikit-learn is right"] * missed
        for note in notes:
            print(f"seed {seed}, {draw(seed, options.rows)}: {note}", file=sys.stderr)

    headings = " | ".join(outcome.capitalize() for outcome in OUTCOMES)
    print(f"| Backend | Problems taken | {headings} | Slowest (s) |\n" + "|---" * 8 + "|")
    for backend, count in counts.items():
        taken = options.count - count["declined"]
        shares = " | ".join(f"{count[o]} ({count[o] / max(taken, 1):.1%})" for o in OUTCOMES)
        print(f"| {backend} | {taken} | {shares} | {slowest[backend]:.2f} |")
    print(f"\nThe certificate accepted {passed} of {bad} bad answers.")
    counts.pop("scikit-learn", None)
    faults = passed + sum(count["wrong"] + count["hung"] for count in counts.values())
    too_few = "auto" in counts and counts["auto"]["right"] < CERTIFIED * options.count
    return int(faults > 0 or too_few)


if __name__ == "__main__":
    sys.exit(main())

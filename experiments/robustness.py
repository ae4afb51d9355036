"""How often is each backend right, and is any ever wrong while it says "optimal"?

    python experiments/robustness.py --count 1000 --backends auto smo scikit-learn

Problems are drawn by seed over twelve formulations, three kernels, C from 1e-4 to 1e8, feature
scales from 1e-4 to 1e4, offsets, repeated rows and weights. `oracle.py` solves each in 320-bit
arithmetic. An answer is right if its objective is within a relative 1e-5 of the oracle's, and its
decision values are within 1e-3 of the oracle's, relative to their range or to the margin.
The exit status is 1 if qpsvm is ever wrong or hangs, or if "auto" answers fewer than 99%.
"""

import argparse
import signal
import sys
import time
import warnings
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import oracle
from joblib import Parallel, delayed
from sklearn import svm

import qpsvm
from qpsvm.errors import DeclinedError, InputError, QPSVMError, TooLargeError
from qpsvm.kernels import RBF, Linear, Polynomial

BACKENDS = ("auto", "smo", "ipm", "cd", "cvxpy", "osqp", "exact", "scikit-learn")
OUTCOMES = ("right", "refused", "wrong", "hung")
PATIENCE = 30  # seconds until a solve counts as hung
# Each kind's class, its fixed arguments, and the settings that are drawn.
KINDS = {
    "hard": (qpsvm.HardMargin, {}, ()),
    "l1": (qpsvm.SoftMargin, {}, ("C",)),
    "l2": (qpsvm.SoftMargin, {"slack": "l2"}, ("C",)),
    "huber": (qpsvm.SoftMargin, {"slack": "huber"}, ("C", "delta")),
    "nu-svc": (qpsvm.NuSVC, {}, ("nu",)),
    "svr": (qpsvm.EpsilonSVR, {}, ("C", "epsilon")),
    "svr-l2": (qpsvm.EpsilonSVR, {"slack": "l2"}, ("C", "epsilon")),
    "nu-svr": (qpsvm.NuSVR, {}, ("C", "nu")),
    "least-squares": (qpsvm.LeastSquares, {}, ("C",)),
    "quantile": (qpsvm.Quantile, {}, ("C", "tau")),
    "one-class": (qpsvm.OneClass, {}, ("nu",)),
    "svdd": (qpsvm.SVDD, {}, ("C",)),
}
CLASSIFIERS, UNLABELLED = ("hard", "l1", "l2", "huber", "nu-svc"), ("one-class", "svdd")
SCIKIT = {"l1": svm.SVC, "nu-svc": svm.NuSVC, "svr": svm.SVR, "nu-svr": svm.NuSVR,
          "one-class": svm.OneClassSVM}  # fmt: skip


class Problem(NamedTuple):
    kind: str
    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    kernel: dict[str, Any]
    settings: dict[str, float]

    def __str__(self):
        numbers = ", ".join(f"{name}={value:.3g}" for name, value in self.settings.items())
        return (f"{self.kind}({numbers}), {self.kernel['kernel']}, X of shape {self.X.shape}, "
                f"spread {self.X.std(axis=0).max():.0e}, size {abs(self.X).max():.0e}")  # fmt: skip


def draw(seed, rows=50):
    """A problem of up to `rows` samples."""
    rng = np.random.default_rng(seed)
    kind = list(KINDS)[seed % len(KINDS)]
    n, d = rng.integers(8, rows + 1), rng.integers(1, 7)
    X, y = rng.normal(size=(n, d)), np.resize([1.0, -1.0], n)
    if kind == "hard":
        X[:, 0] = y * (abs(X[:, 0]) + 10 ** rng.uniform(-3, 0))
    elif kind in CLASSIFIERS:
        X[:, 0] += y * rng.uniform(0.3, 2)
    else:
        y = np.sin(2 * X[:, 0]) + X[:, -1] + rng.normal(size=n) * 10 ** rng.uniform(-2, 0)
    X = X @ np.linalg.qr(rng.normal(size=(d, d)))[0]
    if rng.random() < 0.4:  # repeated rows, which but for a hard margin may disagree on y
        copies = rng.integers(0, n // 2, n // 4)
        X[-len(copies) :] = X[copies]
        if kind == "hard" or rng.random() < 0.5:
            y[-len(copies) :] = y[copies]
    weight = np.ones(n)
    if kind != "hard" and rng.random() < 0.4:
        weight[2:] = 10 ** rng.uniform(-1, 1, n - 2) * (rng.random(n - 2) > 0.15)
    scale = 10 ** rng.uniform(-4, 4)
    X = scale * (X + rng.normal(size=d) * 10 ** rng.uniform(0, 4) * (rng.random() < 0.4))

    # Like a user's, gamma follows the data: their spread for RBF, and their size for "poly".
    name, factor = rng.choice(["linear", "rbf", "poly"]), 10 ** rng.uniform(-1, 1)
    kernel = {
        "linear": {},
        "rbf": {"gamma": factor / X.var(axis=0).sum()},
        "poly": {"gamma": factor / (X**2).sum(axis=1).mean(), "degree": int(rng.integers(2, 4))},
    }[name] | {"kernel": str(name)}
    smaller = min(weight[y > 0].sum(), weight[y < 0].sum()) / weight.sum()
    settings = {
        "C": 10 ** (rng.uniform(0.1, 2) if kind == "svdd" else rng.uniform(-4, 8)),
        "nu": rng.uniform(0.3, 0.95) * 2 * smaller if kind == "nu-svc" else rng.uniform(0.05, 0.95),
        "epsilon": 10 ** rng.uniform(-3, 0),
        "delta": 10 ** rng.uniform(-1, 0.5),
        "tau": rng.uniform(0.05, 0.95),
    }
    settings["C"] /= weight.sum() if kind == "svdd" else 1
    return Problem(kind, X, y, weight, kernel, {key: settings[key] for key in KINDS[kind][2]})


def ours(problem, backend):
    """The objective and the decision values of a certified answer."""
    kind, X, y, weight, kernel, settings = problem
    make, fixed, _ = KINDS[kind]
    arguments = {name: value for name, value in kernel.items() if name != "kernel"}
    kernel = {"linear": Linear, "rbf": RBF, "poly": Polynomial}[kernel["kernel"]](**arguments)
    settings = settings | fixed | ({} if kind == "hard" else {"sample_weight": weight})
    data = [X] if kind in UNLABELLED else [X, y]
    solution = qpsvm.solve(make(*data, kernel=kernel, **settings), backend)
    return solution.objective, solution.model.decision_function(X)


def theirs(problem):
    """The decision values of scikit-learn at tol=1e-6, in our units. It reports no objective."""
    kind, X, y, weight, kernel, settings = problem
    if kind not in SCIKIT:
        raise DeclinedError(kind)
    if kind == "nu-svr":
        settings = settings | {"C": settings["C"] / weight.sum()}
    model, used = SCIKIT[kind](coef0=1, tol=1e-6, max_iter=10**7, **kernel, **settings), weight > 0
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


def mistake(problem, truth, objective, decision):
    """How an answer differs from the oracle's; empty if it is right."""
    size = np.ptp(truth.outputs)
    if problem.kind in ("nu-svc", *UNLABELLED):  # no target sets a scale, and all f may be 0
        size = max(size, abs(truth.outputs).max() * (problem.kind != "svdd"), abs(truth.objective))
    else:
        size = max(size, problem.y.std())
    floor = 0.0
    if is_zero(problem, truth):  # then only the kernel has a size
        size = floor = kernel_size(problem) * 1e-3
    if objective is not None:
        allowed = 1e-5 * max(abs(truth.objective), floor, 1e-20)
        if not abs(objective - truth.objective) <= allowed:
            return f"objective {objective:.9g}, not {truth.objective:.9g}"
    offsets = decision - truth.outputs
    error = abs(offsets - np.clip(np.median(offsets), *truth.b_interval)).max() / size
    return "" if error <= 1e-3 else f"decision values off by {error:.1e}"


def kernel_size(problem):
    """The mean of K(x, x)."""
    return float(oracle.gram(problem.X, **problem.kernel).diagonal().sum()) / len(problem.X)


def is_zero(problem, truth):
    """Whether a formulation without targets has the optimum w = 0."""
    return problem.kind in ("nu-svc", "one-class") and truth.squared_norm < 1e-40


def judge(problem, truth, backend):
    """One of `OUTCOMES`, or "declined", and the reason."""

    def give_up(*_):
        raise TimeoutError

    previous = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(PATIENCE)
    try:
        answer = theirs(problem) if backend == "scikit-learn" else ours(problem, backend)
    except TimeoutError:
        return "hung", ""
    except (DeclinedError, TooLargeError):
        return "declined", ""
    except InputError as error:  # for a ν that gives w = 0, saying so is the right answer
        return "right" if is_zero(problem, truth) else "refused", str(error)
    except QPSVMError as error:
        return "refused", str(error)
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)
    reason = mistake(problem, truth, *answer)
    return "wrong" if reason else "right", reason


def trial(seed, backends, rows=50):
    """Each backend's outcome, reason and seconds on one problem."""
    problem, results = draw(seed, rows), {}
    truth = oracle.optimum(*problem)
    for backend in backends:
        began = time.perf_counter()
        results[backend] = (*judge(problem, truth, backend), time.perf_counter() - began)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=1000, help="problems to draw")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--rows", type=int, default=50, help="the most samples in a problem")
    parser.add_argument("--backends", nargs="+", choices=BACKENDS, default=BACKENDS)
    parser.add_argument("--jobs", type=int, default=1, help="worker processes")
    options = parser.parse_args()
    if options.count < 1 or options.rows < 8 or options.first < 0:
        parser.error("needs --count ≥ 1, --rows ≥ 8 and --first ≥ 0")

    seeds, backends = range(options.first, options.first + options.count), options.backends
    tasks = (delayed(trial)(seed, backends, options.rows) for seed in seeds)
    counts, slowest = {backend: Counter() for backend in backends}, Counter()
    results = Parallel(options.jobs, return_as="generator")(tasks)
    for seed, result in zip(seeds, results, strict=True):
        for backend, (outcome, reason, seconds) in result.items():
            counts[backend][outcome] += 1
            slowest[backend] = max(slowest[backend], seconds)
            fault = outcome in ("wrong", "hung") or (backend, outcome) == ("auto", "refused")
            if fault and backend != "scikit-learn":
                problem = draw(seed, options.rows)
                print(f"seed {seed}, {problem}: {backend} {outcome}: {reason}", file=sys.stderr)

    print("| Backend | Problems taken | Right | Refused | Wrong | Hung | Slowest (s) |")
    print("|---" * 7 + "|")
    for backend, count in counts.items():
        taken = options.count - count["declined"]
        shares = " | ".join(f"{count[o]} ({count[o] / max(taken, 1):.1%})" for o in OUTCOMES)
        print(f"| {backend} | {taken} | {shares} | {slowest[backend]:.2f} |")
    counts.pop("scikit-learn", None)
    faults = sum(count["wrong"] + count["hung"] for count in counts.values())
    return int(faults > 0 or "auto" in counts and counts["auto"]["right"] < 0.99 * options.count)


if __name__ == "__main__":
    sys.exit(main())

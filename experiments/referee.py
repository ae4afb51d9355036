"""Whether an answer is right, judged without the certificate.

A small problem is solved by `oracle.py`. For a larger one the proof corrects qpsvm's answer in
ball arithmetic, until it has confined the optimal w to a small ball. The centre of that ball is the
truth, and the optimal b for it is found here. qpsvm's own w would not do: at a large C it can be
far from the optimum in directions that hardly change f on the samples.
"""

from typing import NamedTuple

import numpy as np
import oracle
from flint import ctx
from problems import SMALL, UNLABELLED

import qpsvm
from qpsvm.proof.kernels import KernelValues
from qpsvm.proof.search import best_bounds

OBJECTIVE, DECISION = 1e-5, 1e-3  # the relative errors that are still right
PROVED = 0.1  # of the error allowed in f or the objective, how much the truth itself may have
DIGITS = 1e-13  # of f, or of a target of size 1, what float64 cannot hold through a sum
ZERO = 1e-20  # an objective below this counts as 0
ESTIMATES = 3  # of the truth, each of which sets the goal for the next
WITHOUT_TARGETS = ("nu-svc", "one-class")


class Truth(NamedTuple):
    """The optimum, and the error in f that is still right."""

    optimum: oracle.Optimum
    allowed: float
    zero: bool  # whether there are no targets and w is 0 to rounding, so that there is no model


def truth(problem):
    """The optimum of a problem; None if it is large and no answer is proved near enough."""
    if len(problem.X) <= SMALL:
        optimum = oracle.optimum(*problem[:6])
        if problem.trouble == "balanced" and problem.kind in ("l1", "huber"):
            # The last bit of the weights would choose one end of what the user meant as a tie.
            optimum = optimum._replace(b_interval=best_bias(problem, optimum.outputs))
        return judged(problem, optimum)
    declared = problem.declared()
    declared.reject_degenerate = lambda *_: None  # that w is 0 needs a proof too
    solution = qpsvm.solve(declared, strict=False, time_limit=60)
    if solution.kkt.yardsticks.vanishes:  # the objective is −½‖w‖²
        proof = qpsvm.prove(solution)
        middle, outputs = (proof.lower + proof.upper) / 2, np.zeros(len(problem.X))
        found = judged(problem, oracle.Optimum(middle, outputs, (0, 0), -2 * proof.lower))
        return found if found.zero else None
    return proved(problem, solution)


def proved(problem, solution):
    """The truth from the proof's corrections of an answer; None if they do not come near enough."""
    reach = 2 * radius(problem) * (2 if problem.kind == "svdd" else 1)  # of an error in w, on f
    scale, wanted = solution.formulation.scale, None
    # The error that is allowed depends on the truth, so a first estimate says how far to go.
    for _ in range(ESTIMATES):
        bounds = best_bounds(solution, wanted).bounds
        if bounds.centre is None:
            return None
        with ctx.workprec(oracle.BITS):
            outputs = bounds.centre.outputs[:, 0]
            w = bounds.centre.coordinates[:, 0]
            squared_norm = float(w @ (w if problem.kernel["kernel"] == "linear" else outputs))
            if problem.kind == "svdd":  # its decision value is 2f − K(x, x)
                everyone = np.arange(len(outputs))
                outputs = 2 * outputs - KernelValues(solution.formulation).diagonal(everyone)
            objective = float(bounds.dual + bounds.gap / 2)
        outputs = outputs.astype(float)
        interval = best_bias(problem, outputs)
        found = judged(problem, oracle.Optimum(scale * objective, outputs, interval, squared_norm))
        # The gap is at most twice the squared radius.
        in_objective = (PROVED * OBJECTIVE * max(abs(objective), ZERO) / 2) ** 0.5
        wanted = min(PROVED * found.allowed / reach, in_objective)
        if float(bounds.radius) <= wanted:
            return found
        wanted /= 2
    return None


def judged(problem, optimum):
    """`optimum`, with the error allowed: a share of the spread of f on the ordinary rows."""
    outputs, norms = optimum.outputs[problem.ordinary], norms_of(problem)[problem.ordinary]
    terms = np.median(norms) ** 2
    zero = problem.kind in WITHOUT_TARGETS and optimum.squared_norm <= 1e-12 * terms
    # Where the optimal f is flat, a thousandth of the size that it could have had stands in.
    if problem.kind in WITHOUT_TARGETS:
        size = abs(np.median(outputs))
    elif problem.kind == "svdd":
        size = radius(problem) ** 2
    else:
        price = problem.settings.get("C", np.inf) * np.median(problem.weight)
        size = min(problem.y[problem.ordinary].std() or 1.0, price * radius(problem) ** 2)
    spread = max(np.ptp(outputs), 1e-3 * size)
    bias = np.clip(0, *sorted(optimum.b_interval))
    largest = abs(outputs).max() + abs(bias) + (problem.kind not in (*WITHOUT_TARGETS, "svdd"))
    return Truth(optimum, DECISION * spread + DIGITS * largest, zero)


def mistake(problem, truth, objective, decision):
    """How an answer differs from the truth; empty if it is right. `objective` may be None."""
    optimum, rows = truth.optimum, problem.ordinary
    if objective is not None:
        allowed = OBJECTIVE * max(abs(optimum.objective), ZERO)
        if not abs(objective - optimum.objective) <= allowed:
            return f"objective {objective:.9g}, not {optimum.objective:.9g}"
    offsets = decision[rows] - optimum.outputs[rows]
    error = abs(offsets - np.clip(np.median(offsets), *sorted(optimum.b_interval))).max()
    if error <= truth.allowed:
        return ""
    return f"decision values off by {error / truth.allowed * DECISION:.1e} of their spread"


def kernel_values(problem, rows, columns):
    """K[rows, columns] in plain NumPy."""
    X, Z, kernel = problem.X[rows], problem.X[columns], problem.kernel
    if kernel["kernel"] == "rbf":
        squares = sum((x[:, None] - z) ** 2 for x, z in zip(X.T, Z.T, strict=True))
        return np.exp(-kernel["gamma"] * squares)
    products = X @ Z.T
    return (kernel["gamma"] * products + 1) ** kernel["degree"] if "degree" in kernel else products


def norms_of(problem):
    """‖Φ(x)‖ for each sample."""
    squares, kernel = (problem.X**2).sum(axis=1), problem.kernel
    if kernel["kernel"] == "poly":
        squares = (kernel["gamma"] * squares + 1) ** kernel["degree"]
    return np.ones(len(squares)) if kernel["kernel"] == "rbf" else np.sqrt(squares)


def radius(problem):
    """The largest distance in feature space from a central ordinary sample to another."""
    rows = problem.ordinary
    centre = rows[[abs(problem.X[rows] - np.median(problem.X, axis=0)).sum(axis=1).argmin()]]
    squares = norms_of(problem) ** 2
    distances = squares[rows] + squares[centre] - 2 * kernel_values(problem, rows, centre)[:, 0]
    return np.sqrt(distances.max())


def best_bias(problem, outputs):
    """The interval of b that minimises the loss at these values of f − b."""
    used = np.flatnonzero(problem.weight)
    kind = "one-class" if problem.kind in UNLABELLED else problem.kind
    settings = problem.settings
    if problem.kind == "svdd":  # given its outputs, it is one-class with ν = 1/(C·n)
        settings = {"nu": 1 / (settings["C"] * problem.weight.sum())}
    with ctx.workprec(oracle.BITS):
        blocks, totals = oracle.dual(kind, None, problem.y[used], problem.weight[used], **settings)
    t, lower, upper, ridge, group = (
        np.concatenate([np.broadcast_to(part, len(used)) for part in parts]).astype(float)
        for parts in zip(*blocks, strict=True)
    )
    gradient = t - np.tile(outputs[used], len(blocks))
    rows = np.array([gradient, lower, upper, ridge])
    ends = [
        [level(*rows[:, group == g], float(total), side) for side in (1, -1)]
        for g, total in enumerate(totals)
    ]
    return tuple(np.mean(ends, axis=0))


def level(gradient, lower, upper, ridge, total, side):
    """The least (side 1) or greatest (−1) level at which the best z sum to `total`."""
    low, high = gradient.min(), gradient.max()
    for _ in range(300):
        middle = (low + high) / 2
        with np.errstate(divide="ignore", invalid="ignore"):
            z = np.clip(np.nan_to_num((gradient - middle) / ridge), lower, upper)
        rises = z.sum() - total > side * 1e-14 * abs(z).sum()
        low, high = (middle, high) if rises else (low, middle)
    return low

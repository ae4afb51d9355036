"""Whether the scales of the features, or of the target, hold a model back.

Uneven scales alone prove nothing: the widest feature may be the one that matters. So a small model
is fitted with and without standardising, and the two are compared on rows that neither has seen.
"""

from dataclasses import replace

import numpy as np

from qpsvm.cli.assessment import Assessment
from qpsvm.cli.fitted import fitted
from qpsvm.cli.names import Target
from qpsvm.cli.problem import Problem
from qpsvm.cli.training import Training, standardised
from qpsvm.errors import QPSVMError
from qpsvm.kernels import RBF, Cauchy, Laplacian, Linear, Polynomial
from qpsvm.runtime.validation import Floats, Ints, Matrix, dense, is_sparse

EVEN = 10.0  # features whose ranges and sizes are within this factor, and of 1, need no trial
TRIAL_ROWS, HELD_OUT_ROWS = 500, 3000  # fits of milliseconds, and enough rows to see 1% of errors
TRIAL_CLASSES = 10  # the largest ones, since the pairs grow as the square
TRIAL_COLUMNS = 10_000  # more are counts of words or the like, whose scales carry meaning
TRIAL_TOL = 1e-3  # only its predictions are used
LEAST_GAIN = 0.1  # the share of the error that must go, for the advice to be worth following
STANDARD_ERRORS = 2.0  # and by how much that must exceed chance


def advice(problem: Problem, training: Training, at_default_c: Assessment | None) -> list[str]:
    """What to try next, if the scales explain a poor score. C is only questioned at its default."""
    lines = []
    if training.scale is None and (gain := _gain_of_standardising(problem, training)):
        lines.append(
            "Try --standardize: the features' scales hold this model back. In a trial on a "
            f"sample it cut the error on held-out rows by {gain:.0%}."
        )
    if at_default_c and _c_is_too_small(problem, training, at_default_c):
        lines.append(
            f"Try --tune, or -C {c_unit(problem, training):.1g}: C has the units of the target, "
            "and the default of 1 is small for it."
        )
    return lines


def c_unit(problem: Problem, training: Training) -> float:
    """A typical C. Where the loss of a regression is linear, C has the units of y."""
    squared = problem.variant.slack == "l2" or problem.name == "least-squares"
    if problem.target is not Target.VALUES or squared:
        return 1.0
    shared_by = len(training.y) if problem.variant.takes("nu") else 1  # its loss is a mean
    return float(training.y.std() or 1.0) * shared_by


def _c_is_too_small(problem: Problem, training: Training, found: Assessment) -> bool:
    """Whether C is far below its unit, and half of a constant's error is left."""
    if c_unit(problem, training) < EVEN or found.baseline is None:
        return False
    return (found.score.value or 0) > (found.baseline.value or 0) / 2


def _gain_of_standardising(problem: Problem, training: Training) -> float:
    """The share of the held-out error that it removes, or 0 if that is small or may be chance."""
    adapts = isinstance(problem.kernel, Linear | Polynomial | RBF | Laplacian | Cauchy)
    if problem.target is Target.UNUSED or not (adapts and problem.kernel.psd):
        return 0.0
    if training.X.shape[1] > TRIAL_COLUMNS:
        return 0.0
    trial, sample = _trial(problem, training)
    if _is_even(sample.X):
        return 0.0
    order = np.random.default_rng(0).permutation(len(sample.y))
    train, test = np.split(order, [min(TRIAL_ROWS, len(order) // 2)])
    try:
        scaled = standardised(sample).standardised_by(train)
        before, after = (_losses(trial, each, train, test) for each in (sample, scaled))
    except QPSVMError:  # such as too few rows for two classes: then nothing is known
        return 0.0
    saved = before - after
    chance = STANDARD_ERRORS * saved.std() / np.sqrt(len(saved))
    needed = max(chance, LEAST_GAIN * before.mean())
    return float(saved.mean() / before.mean()) if saved.mean() > needed else 0.0


def _trial(problem: Problem, training: Training) -> tuple[Problem, Training]:
    """A quick problem with the same kernel, and some rows for it."""
    rows = np.arange(len(training.y))
    classifies = problem.target in (Target.PAIRS, Target.CLASSES)
    if classifies:
        codes = np.unique(training.y, return_inverse=True)[1]
        rows = rows[np.isin(codes, np.argsort(-np.bincount(codes), kind="stable")[:TRIAL_CLASSES])]
    rows = np.random.default_rng(0).permutation(rows)[: TRIAL_ROWS + HELD_OUT_ROWS]
    sample = Training(training.X[rows], training.y[rows])
    if classifies:
        return Problem("l1", problem.kernel, {"C": problem.value("C") or 1.0}), sample
    # Ranks from −2 to 2 suit the default C and ε, whatever the target's units and outliers.
    ranks = np.searchsorted(np.sort(sample.y), sample.y)
    return Problem("svr", problem.kernel, {}), replace(sample, y=4 * ranks / len(ranks) - 2)


def _losses(trial: Problem, sample: Training, train: Ints, test: Ints) -> Floats:
    model = fitted(trial, sample.part(trial.kernel, train), TRIAL_TOL).model
    predicted, y = model.predict(sample.X[test]), sample.y[test]
    return (predicted != y).astype(float) if trial.target.has_classes else np.abs(predicted - y)


def _is_even(X: Matrix) -> bool:
    """Whether the features that vary have much the same range, near 0 and of a size near 1."""
    low, high = (dense(end).ravel() if is_sparse(end) else end for end in (X.min(0), X.max(0)))
    varies = high > low
    if not varies.any():
        return True
    size = max(-low.min(), high.max())
    return bool(1 / EVEN <= size <= EVEN * min((high - low)[varies].min(), 1.0))

"""Whether the scales of the features, or of the target, hold a model back.

Uneven scales alone prove nothing: the widest feature may be the one that matters. So a small model
is fitted with and without standardising, and the two are compared on rows that neither has seen.
"""

import numpy as np

from qpsvm.cli.assessment import Assessment, held_out
from qpsvm.cli.names import Target
from qpsvm.cli.problem import Problem
from qpsvm.cli.training import Training, standardised
from qpsvm.errors import QPSVMError
from qpsvm.kernels import RBF, Cauchy, Laplacian, Linear, Polynomial
from qpsvm.runtime.validation import Floats, Matrix, dense, is_sparse

EVEN = 10.0  # features whose ranges and sizes are within this factor, and of 1, need no trial
TRIAL_ROWS, TRIAL_FOLDS = 3000, 3  # quick fits, and enough rows to see a gain of 1% in accuracy
TRIAL_CLASSES = 10  # the largest ones, since the pairs grow as the square
TRIAL_COLUMNS = 10_000  # more are counts of words or the like, whose scales carry meaning
TRIAL_TOL = 1e-3  # only its predictions are used
LEAST_GAIN = 0.1  # the share of the error that must go, for the advice to be worth following
STANDARD_ERRORS = 2.0  # and by how much that must exceed chance
CLASSIFIERS = (Target.PAIRS, Target.CLASSES)


def advice(
    asked: Problem, used: Problem, training: Training, found: Assessment | None
) -> list[str]:
    """What to try next, if the scales explain a poor score. `used` is `asked` after any tuning."""
    lines = []
    if training.scale is None and (gain := _gain_of_standardising(asked, used, training)):
        lines.append(
            "Try --standardize: the features' scales hold this model back. In a trial on a "
            f"sample it cut the error on held-out rows by {gain:.0%}."
        )
    if "C" not in used.arguments and found and _c_is_too_small(used, training, found):
        lines.append(
            f"Try --tune, or -C {c_unit(used, training):.0f}: C has the units of the target, "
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


def _gain_of_standardising(asked: Problem, used: Problem, training: Training) -> float:
    """The share of the held-out error that it removes, or 0 if that is small or may be chance."""
    kernel = asked.kernel
    applies = isinstance(kernel, Linear | Polynomial | RBF | Laplacian | Cauchy) and kernel.psd
    if asked.target is Target.UNUSED or not applies or training.X.shape[1] > TRIAL_COLUMNS:
        return 0.0
    sample = _sample(asked.target, training)
    if _is_even(sample.X, any_size=getattr(kernel, "gamma", None) == "scale"):
        return 0.0
    try:
        before, after = _losses(used, sample), _losses(asked, standardised(sample))
    except QPSVMError:  # such as too few rows for two classes: then nothing is known
        return 0.0
    saved = before - after
    chance = STANDARD_ERRORS * saved.std() / np.sqrt(len(saved))
    needed = max(chance, LEAST_GAIN * before.mean())
    return float(saved.mean() / before.mean()) if saved.mean() > needed else 0.0


def _sample(target: Target, training: Training) -> Training:
    """Some rows in a random order. Any target but classes is replaced by ranks."""
    rows = np.random.default_rng(0).permutation(len(training.y))
    if target in CLASSIFIERS:
        codes = np.unique(training.y, return_inverse=True)[1]
        largest = np.argsort(-np.bincount(codes), kind="stable")[:TRIAL_CLASSES]
        rows = rows[np.isin(codes[rows], largest)]
    X, y = training.X[rows[:TRIAL_ROWS]], training.y[rows[:TRIAL_ROWS]]
    # Ranks from −2 to 2 suit the default C and ε, whatever the target's units and outliers.
    return Training(X, y if target in CLASSIFIERS else 4 * np.sort(y).searchsorted(y) / len(y) - 2)


def _losses(problem: Problem, sample: Training) -> Floats:
    """Each row's held-out error, under a quick formulation with the kernel of `problem`."""
    classifies = problem.target in CLASSIFIERS
    arguments = {"C": problem.value("C") or 1.0} if classifies else {}
    trial = Problem("l1" if classifies else "svr", problem.kernel, arguments)
    rows = np.arange(len(sample.y))
    splits = [(np.delete(rows, test), test) for test in np.array_split(rows, TRIAL_FOLDS)]
    predicted = held_out(trial, sample, splits, TRIAL_TOL)
    if classifies:
        return np.where(predicted == sample.y, 0.0, 1.0)
    return np.abs(np.subtract(predicted, sample.y))


def _is_even(X: Matrix, any_size: bool) -> bool:
    """Whether the features that vary have much the same range, near 0, and a size that suits."""
    low, high = (dense(end).ravel() if is_sparse(end) else end for end in (X.min(0), X.max(0)))
    varies = high > low
    if not varies.any():
        return True
    size = max(-low.min(), high.max())
    return bool(
        size <= EVEN * (high - low)[varies].min() and (any_size or 1 / EVEN <= size <= EVEN)
    )

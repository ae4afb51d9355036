"""Platt's sigmoid for each pair of classes, fitted to decision values on held-out rows."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.validation import check_random_state

from qpsvm.formulations import Formulation
from qpsvm.model.pairs import class_pairs
from qpsvm.model.probability import Sigmoids
from qpsvm.multiclass import OneVsOne
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import Floats, Ints, Mask
from qpsvm.solving import Solution

FOLDS = 5
# Platt's targets are short of 0 and 1, so one far row, even on its right side, would flatten the
# sigmoid. A value counts as at most this many times the margin, or the median if that is larger.
FARTHEST = 10.0

Declare = Callable[..., Formulation]
Made = TypeVar("Made")


def calibrate(
    pairs: OneVsOne,
    weight: Floats | None,
    declarer: Callable[..., Declare],
    solver: Callable[[Formulation], Solution],
    random_state: int | np.random.RandomState | None,
) -> Sigmoids:
    """Cross-validate each of the fitted `pairs`, and fit its sigmoid.

    ``declarer(X, y, **settings)`` gets all rows of a pair, and returns what declares its folds.
    Class weights shape the decision values, but only sample weights count as more rows.
    """
    random, kernel = check_random_state(random_state), pairs.kernel
    weight = np.ones(len(pairs.codes)) if weight is None else weight.astype(np.float64).ravel()

    def sigmoid(first: int, second: int) -> tuple[float, float]:
        def declared(declare: Callable[..., Made], rows: Ints) -> Made:
            return declare(
                kernel.subset(pairs.X, rows, rows),
                np.where(pairs.codes[rows] == second, 1, -1),
                kernel=kernel,
                sample_weight=weight[rows],
                class_weight={-1: pairs.class_weight[first], 1: pairs.class_weight[second]},
            )

        rows = np.flatnonzero((pairs.codes == first) | (pairs.codes == second))
        positive, values = pairs.codes[rows] == second, np.empty(len(rows))
        declare = declared(declarer, rows)

        def decide(train: Ints, test: Ints) -> Floats:
            model = solver(declared(declare, train)).model
            return model.decision_function(kernel.subset(pairs.X, test, train))

        # No fold can spare the only row of a class, so its value comes from a fit that saw it.
        sizes = np.bincount(positive)[positive.astype(int)]
        alone, spare = sizes == 1, np.flatnonzero(sizes > 1)
        if alone.any():
            values[alone] = decide(rows, rows[alone])
        if len(spare):
            count = min(FOLDS, sizes[spare].min())
            folds = StratifiedKFold(count, shuffle=True, random_state=random)
            for _, test in folds.split(spare, positive[spare]):
                values[spare[test]] = decide(np.delete(rows, spare[test]), rows[spare[test]])
        return platt(values, positive, weight[rows])

    with serial_blas():  # BLAS threads only slow these many small problems down
        fitted = np.array([sigmoid(*pair) for pair in class_pairs(len(pairs.classes))])
    return Sigmoids(slope=fitted[:, 0], intercept=fitted[:, 1])


def platt(values: Floats, positive: Mask, weight: Floats) -> tuple[float, float]:
    """The slope a > 0 and intercept c that minimise the cross-entropy of 1/(1 + exp(−a·f − c)).

    The targets are Platt's: (n₊ + 1)/(n₊ + 2) and 1/(n₋ + 2), for classes of n₊ and n₋ rows.
    """
    # A weight is a repeat. But weights that sum to 1 do not mean that there is only one row.
    weight = weight / min(weight.mean(), 1.0)
    negatives, positives = np.bincount(positive, weight)
    targets = np.where(positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    share = weight / weight.sum()

    farthest = FARTHEST * max(1.0, np.median(np.abs(values)))
    values = values.clip(-farthest, farthest)
    centre = share @ values
    spread = np.sqrt(share @ (values - centre) ** 2) or 1.0
    standard = (values - centre) / spread

    def loss(parameters: Floats) -> tuple[float, Floats]:
        log_odds = parameters[0] * standard + parameters[1]
        errors = share * (expit(log_odds) - targets)
        cross_entropy = share @ (np.logaddexp(0, log_odds) - targets * log_odds)
        return cross_entropy, np.array([errors @ standard, errors.sum()])

    # Held-out values of a weak model often point the wrong way by chance, and a slope of 0 would
    # lose the order of the rows. The least slope is at most half a standard error away from 0.
    least = min(spread, 1.0) / np.sqrt(len(values))
    slope, offset = minimize(
        loss,
        [least, logit(share @ targets)],
        jac=True,
        method="L-BFGS-B",
        bounds=[(least, None), (None, None)],
        options={"gtol": 1e-10, "ftol": 0.0},  # it has two variables, so go on to rounding
    ).x
    return slope / spread, offset - slope * centre / spread

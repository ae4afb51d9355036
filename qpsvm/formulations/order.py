"""Formulations whose targets only have an order."""

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.declaration import At, Entry, Penalty, Rows, Symbol
from qpsvm.errors import InputError
from qpsvm.formulations import inputs
from qpsvm.formulations.base import Formulation
from qpsvm.kernels.algebra import KernelLike
from qpsvm.runtime.validation import Ints, Samples, number


class Ranking(Formulation):
    """minimise ½‖w‖² + C Σ max(0, 1 − f(xᵢ) + f(xⱼ)) over the pairs of a group with yᵢ > yⱼ.

    There is no bias, and `predict` gives scores. The limit is 5,000,000 pairs.

    Parameters
    ----------
    group : array_like, optional
        A label for each sample, such as its query. By default all samples are one group.

    Attributes
    ----------
    pairs : ndarray
        (i, j) for each multiplier.
    """

    def __init__(
        self,
        X: Samples,
        y: ArrayLike,
        *,
        C: float = 1.0,
        group: ArrayLike | None = None,
        kernel: KernelLike = None,
    ) -> None:
        n = inputs.count(X, kernel)
        self.y = inputs.encode(y, n)[1]
        self.pairs = ordered_pairs(self.y, group)
        if len(self.pairs) == 0:
            raise InputError("no two samples of a group differ in y, so there is nothing to rank")
        i, j = Symbol("i", self.pairs[:, 0]), Symbol("j", self.pairs[:, 1])
        penalty = Penalty(upper=Symbol("C", number("C", C)))
        over = "yᵢ > yⱼ" if group is None else "yᵢ > yⱼ in one group"
        super().__init__(X, Rows(1, 1, penalty, at=At(i) - At(j), over=over), kernel=kernel)


class Ordinal(Formulation):
    """minimise ½‖w‖² + C Σᵢ Σₖ max(0, 1 − sᵢₖ(f(xᵢ) − θₖ)), where sᵢₖ = ±1 says if yᵢ is above k.

    The levels are the values of y in ascending order, and a threshold θₖ lies between each two.
    `predict` gives levels. The multipliers are by sample, and within a sample by threshold.
    """

    def __init__(
        self,
        X: Samples,
        y: ArrayLike,
        *,
        C: float = 1.0,
        kernel: KernelLike = None,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        n = inputs.count(X, kernel)
        levels, self.y, weight = inputs.many_classes(y, n, sample_weight)
        i, k = np.divmod(np.arange(n * (len(levels) - 1)), len(levels) - 1)
        side = Symbol("sᵢₖ", np.where(self.y[i] > k, 1.0, -1.0))
        penalty = Penalty(upper=inputs.weighted(Symbol("C", number("C", C)), weight, i))
        rows = Rows(side, 1, penalty, {"θ": Entry(Symbol("k", k), -side)}, at=At(Symbol("i", i)))
        super().__init__(X, rows, kernel=kernel, classes=levels, thresholds="θ", weights=weight)


def ordered_pairs(levels: Ints, group: ArrayLike | None) -> Ints:
    """Each (i, j) of one group with levels[i] > levels[j], counted before it is made."""
    n = len(levels)
    groups = np.zeros(n, np.int64) if group is None else inputs.encode(group, n, "group")[1]
    keys = groups * n + levels
    order = np.argsort(keys, kind="stable")
    # In that order, a sample is above all from the start of its group to the start of its level.
    first = np.searchsorted(keys[order], groups * n)
    below = np.searchsorted(keys[order], keys) - first
    inputs.require_rows(int(below.sum()), "pairs", "Pass `group`, or fewer samples.")
    i = np.repeat(np.arange(n), below)
    j = order[np.arange(len(i)) + np.repeat(first + below - np.cumsum(below), below)]
    return np.column_stack([i, j])

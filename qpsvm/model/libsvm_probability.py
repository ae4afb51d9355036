"""Probabilities as ``svm-predict -b 1`` gives them, for the models that LIBSVM trained."""

from dataclasses import dataclass

import numpy as np

from qpsvm.errors import InputError
from qpsvm.model.probability import Sigmoids
from qpsvm.runtime.validation import Floats

MARKS = 10  # the quantiles of a one-class model's decision values that its file holds
# The rest are LIBSVM's constants. Other values would give other digits than it prints.
LEAST_PAIRWISE = 1e-7  # no pair is surer than this
LEAST_ONE_CLASS = 0.001  # beyond the outer marks
RESIDUAL, SWEEPS = 0.005, 100  # the coupling stops below RESIDUAL / classes
BATCH = 2**22  # the most numbers in the coupling's matrices: 32 MB


@dataclass(frozen=True, eq=False)
class LibsvmSigmoids(Sigmoids):
    """`Sigmoids` whose pairs are coupled by least squares, as LIBSVM's are."""

    def log_probabilities(self, values: Floats, count: int) -> Floats:
        """log pᵢ for each of `count` classes, from decision values with a column per pair."""
        from scipy.special import expit  # slow to import, and seldom needed

        second = expit(values.reshape(len(values), -1) * self.slope + self.intercept)
        second = second.clip(LEAST_PAIRWISE, 1 - LEAST_PAIRWISE)
        if count == 2:
            return np.log(np.hstack([1 - second, second]))
        step = max(1, BATCH // count**2)
        parts = [_coupled(second[at : at + step], count) for at in range(0, len(second), step)]
        return np.log(np.vstack(parts))


@dataclass(frozen=True, eq=False)
class DensityMarks:
    """Ten rising values of a one-class f. A point is inside with the share that its f reaches."""

    marks: Floats

    def check(self, pairs: int) -> None:
        """Raise unless these are the marks of a single function."""
        if pairs != 1 or np.shape(self.marks) != (MARKS,) or not np.isfinite(self.marks).all():
            raise InputError(f"the model's probability needs {MARKS} finite marks of one function")

    def log_probabilities(self, values: Floats, count: int) -> Floats:
        """log p for the classes −1 and +1."""
        inside = np.searchsorted(self.marks, values, side="right") / MARKS
        inside = inside.clip(LEAST_ONE_CLASS, 1 - LEAST_ONE_CLASS)
        return np.log(np.column_stack([1 - inside, inside]))


def _coupled(second: Floats, count: int) -> Floats:
    """The p with Σp = 1 that minimises Σ (rⱼᵢpᵢ − rᵢⱼpⱼ)² = p'Qp, where rᵢⱼ = P(i | i or j).

    This is the second method of Wu, Lin and Weng, by their sweeps of coordinate descent.
    """
    i, j = np.triu_indices(count, 1)
    r = np.zeros((len(second), count, count))
    r[:, i, j], r[:, j, i] = 1 - second, second
    Q = -r * r.transpose(0, 2, 1)
    Q[:, range(count), range(count)] = (r**2).sum(axis=1)

    p = np.full((len(second), count), 1 / count)
    for _ in range(max(SWEEPS, count)):
        Qp = np.einsum("nij,nj->ni", Q, p)
        pQp = (p * Qp).sum(axis=1)
        moving = np.abs(Qp - pQp[:, None]).max(axis=1) >= RESIDUAL / count
        if not moving.any():
            break
        for t in range(count):
            step = moving * ((p * Qp).sum(axis=1) - Qp[:, t]) / Q[:, t, t]
            p[:, t] += step
            p /= 1 + step[:, None]
            Qp = (Qp + step[:, None] * Q[:, t]) / (1 + step[:, None])
    return p

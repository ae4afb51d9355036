"""Probabilities as ``svm-predict -b 1`` gives them, for the models that LIBSVM trained."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from qpsvm.errors import InputError
from qpsvm.runtime.validation import Floats

if TYPE_CHECKING:
    from qpsvm.model.fields import Fields

MARKS = 10  # the quantiles of a one-class model's decision values that its file holds
# The rest are LIBSVM's constants. Other values would give other digits than it prints.
LEAST_PAIRWISE = 1e-7  # no pair is surer than this
LEAST_ONE_CLASS = 0.001  # beyond the outer marks
RESIDUAL, SWEEPS = 0.005, 100  # the coupling stops below RESIDUAL / classes
BATCH = 2**22  # the most numbers in the coupling's matrices: 32 MB


def of_model(model: "Fields", values: Floats) -> Floats:
    """The probability of each of the model's classes, from its decision values."""
    if model.density_marks is not None:
        return _of_one_class(values, model.density_marks)
    if model.pair_odds is None:
        raise InputError("this model has no probabilities; svm-train adds them with -b 1")
    return _of_classes(values, model.pair_odds, np.asarray(model.classes).size)


def _of_classes(values: Floats, pair_odds: Floats, count: int) -> Floats:
    """The probability of each of `count` classes, from decision values with a column per pair.

    The log-odds of a pair's second class are pair_odds[0]·f + pair_odds[1].
    """
    slope, intercept = pair_odds
    second = expit(values.reshape(len(values), -1) * slope + intercept)
    second = second.clip(LEAST_PAIRWISE, 1 - LEAST_PAIRWISE)
    if count == 2:
        return np.hstack([1 - second, second])
    step = max(1, BATCH // count**2)
    return np.vstack(
        [_coupled(second[at : at + step], count) for at in range(0, len(second), step)]
    )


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


def _of_one_class(values: Floats, marks: Floats) -> Floats:
    """The probabilities of −1 and +1: the share of the ascending `marks` that f has reached."""
    inside = np.searchsorted(marks, values, side="right") / MARKS
    inside = inside.clip(LEAST_ONE_CLASS, 1 - LEAST_ONE_CLASS)
    return np.column_stack([1 - inside, inside])

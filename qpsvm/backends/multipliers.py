"""Recover the multipliers of a QP from its minimiser, for engines that start from both."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.sparse.linalg import lsmr

from qpsvm.qp import QP

ROUNDS = 8  # each takes in the bounds whose multipliers came out with the wrong sign
STEPS = 500  # of LSMR in a round; one costs about as much as an iteration of the engine


def multipliers_at(qp: QP, x: NDArray[np.float64], tol: float) -> NDArray[np.float64]:
    """The y that best meets Px + q + A'y = 0, with y ≤ 0 at lower bounds, y ≥ 0 at upper ones,
    and y = 0 on rows further than `tol` from both."""
    A = sp.csr_matrix(qp.A)
    values, downhill = A @ x, -(qp.P @ x + qp.q)
    least = np.where(values <= qp.l + tol, -np.inf, 0.0)
    most = np.where(values >= qp.u - tol, np.inf, 0.0)

    # An active bound on one variable takes up what is left of that variable's equation, so only
    # the other active rows are unknowns: in a dual, the equalities.
    active = least < most
    single = np.flatnonzero(active & (np.diff(A.indptr) == 1))
    single = single[A.data[A.indptr[single]] != 0]
    held, first = np.unique(A.indices[A.indptr[single]], return_index=True)
    bounds = single[first]
    general = np.setdiff1d(np.flatnonzero(active), bounds)
    normals = sp.csr_matrix(A[general].T)

    y = np.zeros(len(values))
    fitted = np.ones(len(x), bool)
    fitted[held] = False
    for _ in range(ROUNDS):
        left = downhill - normals @ y[general]
        if len(general) and fitted.any():
            step = lsmr(normals[fitted], left[fitted], atol=0, btol=0, conlim=0, maxiter=STEPS)[0]
            y[general] += step
            left -= normals @ step
        y[bounds] = left[held] / A.data[A.indptr[bounds]]
        wrong = ((y < least - tol) | (y > most + tol))[bounds]
        if np.array_equal(wrong, fitted[held]):
            break
        fitted[held] = wrong
    return y.clip(least, most)

"""Standardise the features, dense or sparse."""

import numpy as np
import scipy.sparse as sp

from qpsvm.errors import InputError
from qpsvm.model.columns import scaled
from qpsvm.runtime.validation import EPS, Floats, Ints, Matrix, Sparse, dense, is_sparse


def used_columns(X: Sparse) -> tuple[Ints, Sparse]:
    """The columns in which a sparse X has entries, and X without the others."""
    used, position = np.unique(X.indices, return_inverse=True)
    return used, sp.csr_matrix((X.data, position, X.indptr), (X.shape[0], len(used)))


def standardise(
    X: Matrix, rows: Ints | slice, centre: bool
) -> tuple[Matrix, Floats | None, Floats]:
    """(X − mean) / scale, and those two moments of X[rows]. Without `centre`, X stays sparse."""
    if centre:
        X = dense(X)
        mean, scale = _moments(X[rows])
        return (X - mean) / scale, mean, scale
    # Only the columns in use, since the moments take several vectors of that length.
    X = sp.csr_matrix(X)
    used, narrow = used_columns(X)
    scale = np.ones(X.shape[1])
    if len(used):
        scale[used] = _moments(narrow[rows])[1]
    return scaled(X, scale), None, scale


def _moments(X: Matrix) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation, where a constant column gets 1."""
    with np.errstate(over="ignore", invalid="ignore"):
        if is_sparse(X):
            from sklearn.utils.sparsefuncs import mean_variance_axis

            mean, variance = mean_variance_axis(X, axis=0)
        else:  # importing scikit-learn would double the time on a small table
            mean, variance = X.mean(axis=0), X.var(axis=0)
    if not np.isfinite(variance).all():
        raise InputError("a feature is too large to standardise: its variance overflows")
    deviation = np.sqrt(variance)
    constant = deviation <= X.shape[0] * EPS * np.abs(mean)  # the rounding of the mean's own sum
    return mean, np.where(constant, 1.0, deviation)

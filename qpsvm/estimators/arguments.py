"""X and the sample weights as scikit-learn takes them, and its types of error."""

import warnings
from collections.abc import Callable
from copy import copy
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from qpsvm.errors import InputError
from qpsvm.runtime.validation import Floats, dense, is_sparse, matrix, vector


class SparseKernelError(InputError, TypeError):
    """A precomputed kernel is sparse."""


class NoProbabilitiesError(InputError, NotFittedError):
    """Probabilities were switched on after the fit."""


class Objects:
    """Training samples that only the kernel `function` understands: texts, graphs, images."""

    def __init__(self, function: Callable[..., Any], samples: Any) -> None:
        self._function, self._samples = function, copy(samples)

    def gram(self, X: Any) -> Floats:
        """K(X, training samples). The function gets both whole, in the user's own container."""
        K = dense(matrix("kernel(X, Z)", self._function(X, self._samples)))
        if K.shape != (shape := (_count(X), _count(self._samples))):
            raise InputError(
                f"kernel(X, Z) must return the {shape[0]} × {shape[1]} Gram block of its two sets "
                f"of samples, not shape {K.shape}"
            )
        return K


def _count(X: Any) -> int:
    return X.shape[0] if is_sparse(X) else len(X)


def takes_rows(function: Callable[..., Any], X: Any) -> bool:
    """Whether X is a table that the kernel `function` can be given in blocks of float64 rows."""
    if not _is_table(X):
        return False
    if is_sparse(X) or (isinstance(X, np.ndarray) and X.dtype == np.float64):
        return True
    # Only the function knows whether it needs X's own type, as for indices or named columns.
    row = np.asarray(X)[:1].astype(np.float64)
    try:
        function(row, row)
    except Exception:  # if the type is not the cause, it is raised again on X as it was given
        return False
    return True


def _is_table(X: Any) -> bool:
    """Whether X is a sparse matrix, or rows of finite numbers."""
    if is_sparse(X):
        return True
    try:
        values = np.asarray(X)
    except ValueError:  # the rows differ in length
        return False
    if values.dtype == object and all(isinstance(cell, Real) for cell in values.flat):
        values = values.astype(np.float64)
    return values.ndim == 2 and values.dtype.kind in "biuf" and bool(np.isfinite(values).all())


def are_plain(X: object, y: object) -> bool:
    """Whether scikit-learn's checks, which are much of a small fit, would change nothing."""
    if not (type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size):
        return False
    if not isinstance(y, str):  # which stands for no y
        if not (type(y) is np.ndarray and y.shape == X.shape[:1] and y.dtype.kind in "biuf"):
            return False
        if not np.isfinite(y).all():
            return False
    return bool(np.isfinite(X.min()) and np.isfinite(X.max()))


def weights(sample_weight: ArrayLike | None, n: int) -> Floats | None:
    """The weights of n samples. As in scikit-learn, one number serves all and a negative is 0."""
    if sample_weight is None:
        return None
    given = np.asarray(sample_weight)
    weight = vector("sample_weight", np.full(n, given) if given.ndim == 0 else given, n)
    if weight.max() <= 0:
        raise InputError("Invalid input - all samples have zero or negative weights.")
    if negative := np.count_nonzero(weight < 0):
        warnings.warn(
            f"sample_weight is negative in {negative} of {n} rows, which are left out", stacklevel=3
        )
    return np.maximum(weight, 0.0)

"""Points of any width, for a model whose file does not say how many features there are."""

import numpy as np
import scipy.sparse as sp

from qpsvm.kernels import RBF
from qpsvm.kernels.gram import squared_norms
from qpsvm.model.fields import Fields
from qpsvm.model.functions import Function
from qpsvm.runtime.validation import Floats, Matrix, is_sparse


def at_width(X: Matrix, width: int) -> tuple[Matrix, Matrix | None]:
    """The first `width` columns of X, and the others if it has more.

    A sparse matrix with fewer is filled with zeros, since a reader gives it no more columns than
    its file uses. A dense one is left for the caller to refuse.
    """
    if X.shape[1] > width:
        kept = X[:, :width]
        return kept if is_sparse(kept) else np.ascontiguousarray(kept), X[:, width:]
    if is_sparse(X):
        return sp.csr_matrix((X.data, X.indices, X.indptr), (X.shape[0], width)), None
    return X, None


def evaluate(model: Fields, function: Function, X: Matrix) -> Floats:
    """The decision values. A feature that no vector has adds nothing to an inner product, but it
    does add to a distance, and so it scales all RBF values of a point alike."""
    known, others = at_width(X, model.n_features or 0)
    if others is None or not isinstance(model.kernel, RBF):
        return function(known, model.b)
    factor = np.exp(-float(model.kernel.gamma) * squared_norms(others))
    return (function(known, 0.0).T * factor).T + model.b

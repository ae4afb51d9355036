"""The forms that a model's function takes. Each is laid out once, for all predictions."""

import math
from typing import Protocol

import numpy as np
import scipy.sparse as sp

from qpsvm.kernels import Kernel, Linear
from qpsvm.kernels.gram import Gram, squared_norms
from qpsvm.model.fields import Fields
from qpsvm.model.pairs import contests
from qpsvm.model.weights import explicit_features
from qpsvm.runtime.validation import Floats, Ints, Matrix, Sparse, dense, is_sparse


class Function(Protocol):
    """Decision values from standardised points and the bias."""

    width: int  # of the widest dense temporary, for each point

    def __call__(self, X: Matrix, b: Floats | float) -> Floats: ...


def function_of(model: Fields) -> Function:
    """The one place that reads the form from the fields."""
    if is_sparse(model.w):
        return SparseWeights(model.w, np.shape(model.b))
    if model.w is not None:
        return (BallOfWeights if model.sphere else Weights)(model.kernel, model.w, model.origin)
    f = _over_vectors(model)
    return BallOfSum(model.kernel, f) if model.sphere else f


def _over_vectors(model: Fields) -> Function:
    if len(model.coef) == 0:
        return Constant(np.shape(model.b))
    if model.counts is not None and len(model.counts) > 2:
        return PairSums(model.kernel, model.vectors, model.coef, model.counts)
    return Sum(model.kernel, model.vectors, model.coef)


class Weights:
    """⟨w, Φ(x) − origin⟩ + b."""

    def __init__(self, kernel: Kernel, w: Floats, origin: Floats | None) -> None:
        self._kernel, self._w, self._origin = kernel, w, origin
        self.width = 0 if origin is None and isinstance(kernel, Linear) else len(w)

    def __call__(self, X: Matrix, b: Floats | float) -> Floats:
        return self._features(X) @ self._w + b

    def _features(self, X: Matrix) -> Matrix:
        features = explicit_features(self._kernel, X)
        return features if self._origin is None else dense(features) - self._origin


class BallOfWeights(Weights):
    """R² − ‖Φ(x) − centre‖², which is 2f(x) − ‖Φ(x) − origin‖²."""

    def __call__(self, X: Matrix, b: Floats | float) -> Floats:
        features = self._features(X)
        return 2 * (features @ self._w + b) - squared_norms(features)


class SparseWeights:
    """⟨w, x⟩ + b. SciPy's product would make an array as long as x, however few entries it has."""

    def __init__(self, w: Sparse, shape: tuple[int, ...]) -> None:
        entries = w.tocoo()
        self._used, rows = np.unique(entries.row, return_inverse=True)
        compact = sp.coo_matrix((entries.data, (rows, entries.col)), (len(self._used), w.shape[1]))
        self._w, self.width = compact.toarray().reshape(len(self._used), *shape), 0

    def __call__(self, X: Matrix, b: Floats | float) -> Floats:
        X = sp.csr_matrix(X)
        kept = np.isin(X.indices, self._used, kind="sort")
        starts = np.concatenate([[0], np.cumsum(kept)])[X.indptr]
        entries = X.data[kept], np.searchsorted(self._used, X.indices[kept]), starts
        return sp.csr_matrix(entries, (X.shape[0], len(self._used))) @ self._w + b


class Constant:
    """b alone, where there is no support vector."""

    width = 0

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape = shape

    def __call__(self, X: Matrix, b: Floats | float) -> Floats:
        return np.zeros((X.shape[0], *self._shape)) + b


class Sum:
    """Σ coefᵢ K(vectorsᵢ, x) + b, with a column of `coef` for each output if there are several."""

    width = 0

    def __init__(self, kernel: Kernel, vectors: Matrix, coef: Floats) -> None:
        self._kernel, self._gram, self._coef = kernel, kernel.against(vectors), coef
        self._columns = np.arange(len(coef))

    def __call__(self, X: Matrix, b: Floats | float) -> Floats:
        return self._sums(self._gram(X), np.arange(X.shape[0])) + b

    def _sums(self, gram: Gram, rows: Ints) -> Floats:
        return gram.dot(rows, self._columns, self._coef)


class BallOfSum:
    """R² − ‖Φ(x) − centre‖², which is 2f(x) − K(x, x)."""

    width = 0

    def __init__(self, kernel: Kernel, f: Function) -> None:
        self._kernel, self._f = kernel, f

    def __call__(self, X: Matrix, b: Floats | float) -> Floats:
        return 2 * self._f(X, b) - self._kernel.gram(X).diagonal


class PairSums(Sum):
    """A sum for each pair of classes, with each kernel value computed once."""

    def __init__(self, kernel: Kernel, vectors: Matrix, coef: Floats, counts: Ints) -> None:
        super().__init__(kernel, vectors, coef)
        by_class = np.split(self._columns, np.cumsum(counts)[:-1])
        self._pairs = math.comb(len(counts), 2)
        self._classes = [
            (own, np.asfortranarray(coef[own]), pairs)
            for own, pairs in zip(by_class, contests(len(counts)), strict=True)
        ]

    def _sums(self, gram: Gram, rows: Ints) -> Floats:
        sums = np.zeros((self._pairs, len(rows)))
        for own, coef, pairs in self._classes:
            sums[pairs] += gram.dot(rows, own, coef).T
        return sums.T

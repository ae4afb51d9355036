"""Find the training rows that a saved model's support vectors were copied from."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from qpsvm.kernels import Kernel
from qpsvm.model import Model
from qpsvm.runtime.validation import Floats, Ints, Matrix, dense, is_sparse

DIGITS = 8  # svm-train writes each feature with "%.8g"


def twins(X: Matrix, vectors: Matrix) -> tuple[Ints, Ints]:
    """A number for each row and each vector, the same for equal ones; −1 if a vector is no row.

    They are compared exactly, and if some vector is then left over, to LIBSVM's eight digits.
    """
    for rounded in (False, True):
        numbers: dict[bytes, int] = {}
        of_rows = [numbers.setdefault(key, len(numbers)) for key in _keys(X, rounded)]
        of_vectors = [numbers.get(key, -1) for key in _keys(vectors, rounded)]
        if -1 not in of_vectors:
            break
    return np.array(of_rows, np.int64), np.array(of_vectors, np.int64)


def _keys(X: Matrix, rounded: bool) -> Iterator[bytes]:
    if X.dtype == object:  # the strings of a kernel on them
        yield from (repr(point).encode() for point in X)
        return
    X = sp.csr_matrix(X, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    indices, data = X.indices.astype(np.int64), X.data
    if rounded:
        values, position = np.unique(data, return_inverse=True)
        data = np.array([float(f"{value:.{DIGITS}g}") for value in values.tolist()])[position]
    for start, end in zip(X.indptr, X.indptr[1:], strict=False):
        yield indices[start:end].tobytes() + data[start:end].tobytes()


def assign(of_rows: Ints, of_vectors: Ints, coef: Floats, y: Floats, weight: Floats) -> Ints | None:
    """A different row for each vector, from among its `twins`; None if there are too few.

    Any choice gives the same f, so a poor one can fail an optimal model but never pass another.
    At an optimum the positive coefficients of equal rows belong to the highest targets, and the
    negative ones to the lowest. Within a sign the larger goes to the further target. Unequal
    weights upset that, and then the file's order is taken for that of the training rows.
    """
    rows_like, vectors_like = _positions(of_rows), _positions(of_vectors)
    chosen = np.empty(len(coef), np.int64)
    for number, vectors in vectors_like.items():
        free = rows_like.get(number, [])
        if len(free) < len(vectors):
            return None
        for sign in (1, -1):
            own = [vector for vector in vectors if sign * coef[vector] > 0]
            ranked = sorted((-sign * y[row], -weight[row], row) for row in free)
            free = [row for _, _, row in ranked]
            rows, free = free[: len(own)], free[len(own) :]
            if len({weight[row] for row in rows}) > 1:
                chosen[own] = sorted(rows)
            else:
                chosen[np.array(own, np.int64)[np.argsort(-np.abs(coef[own]))]] = rows
    return chosen


def drift(
    kernel: Kernel, vectors: Matrix, coef: Floats, X: Matrix, sources: Ints, rows: Ints
) -> Floats:
    """On X[rows], a model's own f less the f of X[sources], which its `vectors` stand for."""
    if vectors.ndim == 1 or not (sp.csr_matrix(vectors) != sp.csr_matrix(X[sources])).nnz:
        return np.zeros(len(rows))
    vectors = sp.csr_matrix(vectors) if is_sparse(X) else dense(vectors)
    own, true = (Model(kernel, Z, coef, 0.0) for Z in (vectors, X[sources]))
    return own.decision_function(X[rows]) - true.decision_function(X[rows])


def _positions(numbers: Ints) -> dict[int, list[int]]:
    positions = defaultdict(list)
    for position, number in enumerate(numbers.tolist()):
        positions[number].append(position)
    return positions

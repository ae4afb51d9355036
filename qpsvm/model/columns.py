"""The columns of X: found by name, and scaled."""

from typing import Any

import scipy.sparse as sp

from qpsvm.errors import InputError
from qpsvm.runtime.validation import Floats, Matrix, Samples, is_sparse


def column_names(X: object) -> tuple[str, ...] | None:
    """The column names of a DataFrame, if they are all text."""
    names = tuple(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def in_order(X: Any, names: tuple[str, ...] | None, what: str = "X") -> Samples:
    """The columns `names` of a DataFrame, of any library. Without names on both sides, X itself."""
    own = column_names(X)
    if not (names and own) or own == names:
        return X
    if missing := [name for name in names if name not in own]:
        raise InputError(f"{what} lacks the column {missing[0]!r}, which the model was trained on")
    return X[list(names)]


def scaled(X: Matrix, scale: Floats | None) -> Matrix:
    """Each column divided by its `scale`, if there is one. A sparse X stays sparse."""
    if scale is None:
        return X
    if is_sparse(X):
        return sp.csr_matrix((X.data / scale[X.indices], X.indices, X.indptr), X.shape)
    return X / scale

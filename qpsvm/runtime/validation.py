"""Turn arguments into numbers and arrays, or say which argument and row is wrong."""

import math
import numbers
from collections.abc import Collection
from typing import Any, TypeAlias, TypeGuard

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

from qpsvm.errors import InputError, TooLargeError

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Labels: TypeAlias = NDArray[np.generic]  # numbers or text
Objects: TypeAlias = NDArray[np.object_]  # fractions, balls or strings
Sparse: TypeAlias = sp.csr_matrix
Matrix: TypeAlias = Array | Sparse  # points, as rows of numbers or as strings
Samples: TypeAlias = ArrayLike | Sparse  # points as a user gives them

EPS = float(np.finfo(np.float64).eps)
MAX_DENSE_BYTES = 2**30


def is_sparse(X: object) -> TypeGuard[Sparse]:
    """SciPy's `issparse`, in a form that the type checker follows."""
    return sp.issparse(X)


def number(
    name: str, value: Any, low: float = 0.0, high: float = math.inf, *, closed: bool = False
) -> float:
    """A finite number in (low, high], or in [low, high] if `closed`."""
    real = isinstance(value, numbers.Real) and math.isfinite(value)
    if not (real and (low <= value if closed else low < value) and value <= high):
        bounds = [f" {'≥' if closed else '>'} {low:g}"] if low > -math.inf else []
        bounds += [f" ≤ {high:g}"] if high < math.inf else []
        raise InputError(f"{name} must be a finite number{' and'.join(bounds)}, not {value!r}")
    return float(value)


def integer(name: str, value: Any, low: int = 1) -> int:
    """A whole number of at least `low`."""
    if not (isinstance(value, numbers.Real) and float(value).is_integer() and float(value) >= low):
        raise InputError(f"{name} must be a whole number ≥ {low}, not {value!r}")
    return int(float(value))


def flag(name: str, value: Any) -> bool:
    """True or False, and nothing that merely converts to one."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def option(name: str, value: Any, choices: Collection[str]) -> str:
    """One of `choices`."""
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def matrix(name: str, X: Any) -> Matrix:
    """A finite float64 matrix with a row per sample: C-ordered, or canonical CSR if sparse."""
    if not is_sparse(X):
        X = _floats(name, X)
    if X.ndim != 2 or 0 in X.shape:
        hint = f"; for a single feature pass {name}.reshape(-1, 1)" if X.ndim == 1 else ""
        raise InputError(
            f"{name} must have a row per sample and a column per feature, "
            f"but its shape is {X.shape}{hint}"
        )
    if is_sparse(X):
        X = sp.csr_matrix(X, copy=True)
        X.data = _floats(name, X.data)
        X.sum_duplicates()
    if not np.isfinite(X.data if is_sparse(X) else X).all():
        rows, columns, values = sp.find(X)
        bad = np.flatnonzero(~np.isfinite(values))[0]
        raise InputError(
            f"{name} has {_word(values[bad])} in row {rows[bad]}, column {columns[bad]}"
        )
    return X


def column(name: str, values: Array, size: int) -> Array:
    """`values` as a flat array of `size` entries; a single column counts as flat."""
    if values.shape not in ((size,), (size, 1)):
        raise InputError(f"{name} must have {size} entries, but its shape is {values.shape}")
    return values.ravel()


def vector(name: str, values: Any, size: int) -> Array:
    """A copy of `values` as `size` finite floats."""
    values = column(name, _floats(name, values), size).copy()
    if not np.isfinite(values).all():
        row = np.flatnonzero(~np.isfinite(values))[0]
        raise InputError(f"{name} has {_word(values[row])} in row {row}")
    return values


def dense(X: Matrix) -> Array:
    """`X` as a dense array."""
    return X.toarray() if is_sparse(X) else X


def require_room(what: str, shape: tuple[int, int], remedy: str) -> None:
    """Refuse a dense float64 matrix of more than 1 GiB before it is allocated."""
    size = 8 * shape[0] * shape[1]
    if size > MAX_DENSE_BYTES:
        raise TooLargeError(
            f"{what} would be a dense {shape[0]:,} × {shape[1]:,} matrix "
            f"({size / 2**30:,.1f} GiB; the limit is 1 GiB). {remedy}"
        )


def _floats(name: str, values: Any) -> Array:
    try:
        if np.iscomplexobj(values):
            raise InputError("it is complex")
        if np.ma.is_masked(values):
            values = values.astype(np.float64).filled(np.nan)
        return np.asarray(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers{_culprit(values)}: {error}") from None


def _culprit(values: Any) -> str:
    for position, value in np.ndenumerate(np.asarray(values, dtype=object)):
        try:
            float(value)
        except (TypeError, ValueError):
            return f" in rows of equal length (see row {position[0]})" if position else ""
    return ""


def _word(value: float) -> str:
    return "NaN" if math.isnan(value) else "infinity"

"""Turn arguments into numbers and arrays, or say which argument and row is wrong."""

import math
import numbers
from collections.abc import Collection
from typing import TypeAlias, TypeGuard, TypeVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

from qpsvm.errors import InputError, TooLargeError

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Labels: TypeAlias = NDArray[np.generic]  # numbers or text
Objects: TypeAlias = NDArray[np.object_]  # fractions, balls or strings
Sparse: TypeAlias = sp.csr_matrix
Matrix: TypeAlias = np.ndarray | Sparse  # points, as rows of numbers or as strings
Samples: TypeAlias = ArrayLike | Sparse  # points as a user gives them
Scalar = TypeVar("Scalar", bound=np.generic)

EPS = float(np.finfo(np.float64).eps)
MAX_DENSE_BYTES = 2**30


def is_sparse(X: object) -> TypeGuard[Sparse]:
    """SciPy's `issparse`, in a form that the type checker follows."""
    return sp.issparse(X)


def number(
    name: str, value: object, low: float = 0.0, high: float = math.inf, *, closed: bool = False
) -> float:
    """A finite number in (low, high], or in [low, high] if `closed`."""
    real = float(value) if isinstance(value, numbers.Real) else math.nan
    if not (math.isfinite(real) and (low <= real if closed else low < real) and real <= high):
        bounds = [f" {'≥' if closed else '>'} {low:g}"] if low > -math.inf else []
        bounds += [f" ≤ {high:g}"] if high < math.inf else []
        raise InputError(f"{name} must be a finite number{' and'.join(bounds)}, not {value!r}")
    return real


def integer(name: str, value: object, low: int = 1) -> int:
    """A whole number of at least `low`."""
    if not (isinstance(value, numbers.Real) and float(value).is_integer() and float(value) >= low):
        raise InputError(f"{name} must be a whole number ≥ {low}, not {value!r}")
    return int(float(value))


def flag(name: str, value: object) -> bool:
    """True or False, and nothing that merely converts to one."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def option(name: str, value: object, choices: Collection[str]) -> str:
    """One of `choices`."""
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def matrix(name: str, values: Samples) -> Matrix:
    """A finite float64 matrix with a row per sample: C-ordered, or canonical CSR if sparse."""
    X: Matrix = values if is_sparse(values) else _floats(name, values)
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


def column(name: str, values: NDArray[Scalar], size: int) -> NDArray[Scalar]:
    """`values` as a flat array of `size` entries; a single column counts as flat."""
    if values.shape not in ((size,), (size, 1)):
        raise InputError(f"{name} must have {size} entries, but its shape is {values.shape}")
    return values.ravel()


def vector(name: str, values: ArrayLike, size: int) -> Floats:
    """A copy of `values` as `size` finite floats."""
    floats = column(name, _floats(name, values), size).copy()
    if not np.isfinite(floats).all():
        row = np.flatnonzero(~np.isfinite(floats))[0]
        raise InputError(f"{name} has {_word(floats[row])} in row {row}")
    return floats


def dense(X: Matrix) -> Floats:
    """`X` as a dense array."""
    return X.toarray() if is_sparse(X) else X


def equal(X: Matrix, Z: Matrix) -> bool:
    """Whether two arrays, dense or sparse, have the same shape and entries."""
    return X.shape == Z.shape and not (X != Z).sum()


def require_room(what: str, shape: tuple[int, int], remedy: str) -> None:
    """Refuse a dense float64 matrix of more than 1 GiB before it is allocated."""
    size = 8 * shape[0] * shape[1]
    if size > MAX_DENSE_BYTES:
        raise TooLargeError(
            f"{what} would be a dense {shape[0]:,} × {shape[1]:,} matrix "
            f"({size / 2**30:,.1f} GiB; the limit is 1 GiB). {remedy}"
        )


def _floats(name: str, values: ArrayLike) -> Floats:
    try:
        if np.iscomplexobj(values):
            raise InputError("it is complex")
        if np.ma.is_masked(values):
            values = np.ma.asarray(values, np.float64).filled(np.nan)
        return np.asarray(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers{_culprit(values)}: {error}") from None


def _culprit(values: ArrayLike) -> str:
    for position, value in np.ndenumerate(np.asarray(values, dtype=object)):
        try:
            float(value)
        except (TypeError, ValueError):
            return f" in rows of equal length (see row {position[0]})" if position else ""
    return ""


def _word(value: float) -> str:
    return "NaN" if math.isnan(value) else "infinity"

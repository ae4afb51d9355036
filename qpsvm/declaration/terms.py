"""What a row can look at: f at some points, and entries of a free vector."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from qpsvm.declaration.symbol import Expression, Symbol
from qpsvm.errors import InputError
from qpsvm.runtime.ownership import snapshot
from qpsvm.runtime.validation import Ints, Matrix, Samples, Sparse, is_sparse, matrix


@dataclass(frozen=True, eq=False)
class Term:
    """coefficient·f(x) for each row or, with a `matrix`, its rows' combinations of those values.

    x is sample `index`, or a row of `points`, or if neither is given each sample in turn.
    """

    coefficient: Symbol
    index: Symbol | None = None
    output: Symbol | None = None
    points: Matrix | None = None
    matrix: Sparse | None = None


class At:
    """The value of f at one point for each row. Sums, differences and multiples are rows too.

    ``At(i) - At(j)`` compares pairs of samples, ``At(points=Z + h) - At(points=Z)`` is a slope
    away from the samples, and ``M @ At()`` takes any combinations of them, such as means.

    Parameters
    ----------
    index : array of int or Symbol, optional
        Each row's sample. By default there is a row for each sample.
    output : int, array of int or Symbol, optional
        Which of f's outputs, if it has several.
    points : array_like, optional
        Instead of `index`: a point for each row, which need not be a sample.
    """

    __array_ufunc__ = None  # makes NumPy leave `array * at` and `array @ at` to this class

    def __init__(
        self,
        index: ArrayLike | Symbol | None = None,
        *,
        output: ArrayLike | Symbol | None = None,
        points: Samples | None = None,
    ) -> None:
        if index is not None and points is not None:
            raise InputError("At takes either index or points, not both")
        points = points.copy() if is_sparse(points) else snapshot(points)
        i = None if index is None else named(index, "i")
        k = None if output is None else named(output, "k")
        term = Term(Symbol.of(1), i, k, points)
        self.terms: tuple[Term, ...] = (term,)

    @classmethod
    def _from(cls, terms: list[Term]) -> "At":
        at = cls.__new__(cls)
        at.terms = tuple(terms)
        return at

    def __add__(self, other: "At") -> "At":
        if not isinstance(other, At):
            return NotImplemented
        return At._from([*self.terms, *other.terms])

    def __mul__(self, factor: Expression) -> "At":
        factor = Symbol.of(factor, "aᵢ")
        return At._from([replace(t, coefficient=factor * t.coefficient) for t in self.terms])

    __rmul__ = __mul__

    def __neg__(self) -> "At":
        return self * -1

    def __sub__(self, other: "At") -> "At":
        return self + -other

    def __rmatmul__(self, M: Samples) -> "At":
        M = sp.csr_matrix(matrix("the matrix before At", M if np.ndim(M) > 1 else [M]))
        for term in self.terms:
            if term.matrix is not None or any(map(np.ndim, term.coefficient.values.values())):
                raise InputError("multiply the matrix by any other matrix or array first")
        return At._from([replace(term, matrix=M) for term in self.terms])


class Entry:
    """The coefficient of a free vector of which each row uses one entry, such as a threshold.

    ``free={"θ": Entry(k, -s)}`` gives row r the term −s[r]·θ[k[r]].
    """

    def __init__(self, index: ArrayLike | Symbol, coefficient: Expression = 1) -> None:
        self.index, self.coefficient = named(index, "k"), Symbol.of(coefficient, "eᵢ")


def named(numbers: ArrayLike | Symbol, name: str) -> Symbol:
    """Positions as a symbol, which is called `name` unless it has a name."""
    return numbers if isinstance(numbers, Symbol) else Symbol(name, numbers)


def positions(symbol: Symbol, what: str, limit: float) -> Ints:
    """The whole numbers from 0 to below `limit` that `symbol` stands for."""
    values = np.asarray(next(iter(symbol.values.values()), None))
    whole = values.ndim <= 1 and values.dtype.kind in "iu" and str(symbol) in symbol.values
    if not (whole and (values.size == 0 or values.min() >= 0 and values.max() < limit)):
        span = f"from 0 to {limit - 1}" if limit < np.inf else "from 0"
        raise InputError(f"{what} {span}")
    return values.astype(np.int64, copy=False)

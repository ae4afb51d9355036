"""The box-and-equalities form, whose matrix is a lazy Gram matrix."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from qpsvm.errors import DeclinedError, TooLargeError
from qpsvm.kernels.gram import Gram
from qpsvm.qp.equalities import Equalities
from qpsvm.qp.yardsticks import Scales, leverage, noise_in_w
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.validation import EPS, Array, Matrix

MAX_DENSE_ENTRIES = 5000**2


@dataclass(frozen=True, eq=False)
class BoxQP:
    """maximise target'α − ½α'(Q + diag(ridge))α subject to lower ≤ α ≤ upper and E'α = cost.

    Q[r, s] = sign[r]·sign[s]·K[index[r], index[s]]. Native backends read these fields. For the
    others it is also a `QP`, whose constraint rows are the equalities and then the box.
    """

    gram: Gram
    index: Array
    sign: Array
    target: Array
    lower: Array
    upper: Array
    ridge: Array
    E: Array
    cost: Array
    scales: Scales = Scales()
    rational: Callable[[], Any] | None = None  # the same problem, unscaled, in fractions

    @cached_property
    def equalities(self) -> Equalities:
        return Equalities(self.E, self.cost)

    @cached_property
    def norms(self) -> Array:
        """The square roots of Q's diagonal."""
        return np.abs(self.sign) * np.sqrt(np.abs(self.gram.diagonal))[self.index]

    @cached_property
    def leverage(self) -> Array:
        """How many times more than a typical row's each α moves f, and at least 1."""
        return leverage(self.norms, self.norms)

    def take(self, rows: Array) -> Self:
        """The same fields for some rows only."""
        names = ("index", "sign", "target", "lower", "upper", "ridge", "E")
        return replace(self, **{name: getattr(self, name).take(rows, 0) for name in names})

    def feasible(self, alpha: Array) -> Array:
        """A point of the box near `alpha` that meets the equalities."""
        return self.equalities.restore(alpha, self.lower, self.upper, self.leverage)

    def coef(self, alpha: Array) -> Array:
        """Σ sign·α over the rows of each sample."""
        return np.bincount(self.index, self.sign * alpha, self.gram.shape[0])

    def residual(self, alpha: Array, outputs: Array | None = None) -> Array:
        """The objective's gradient, from `outputs` = K·coef if the caller has them."""
        if outputs is None:
            outputs = self.gram.outputs(self.coef(alpha))
        return self.target - self.sign * outputs[self.index] - self.ridge * alpha

    def hessian(self, rows: Array, K: Array | None = None) -> Array:
        """(Q + diag(ridge))[rows, rows], written over the Gram block `K` if the caller has it."""
        H = self.gram.block(self.index[rows], self.index[rows]) if K is None else K
        sign = self.sign[rows]
        if (sign != 1).any():
            H *= sign
            H *= sign[:, None]
        H.flat[:: len(rows) + 1] += self.ridge[rows]
        return H

    def noise(self, alpha: Array) -> Array:
        """The rounding error to expect in each entry of the gradient."""
        own = np.abs(self.target) + self.ridge * np.abs(alpha)
        return self.norms * noise_in_w(self.norms, alpha) + EPS * own

    def factor(self) -> Matrix:
        """A with Q = AA', dense or sparse."""
        L = self.gram.factor
        if sp.issparse(L):
            return sp.diags(self.sign) @ L[self.index]
        return self.sign[:, None] * L[self.index]

    @cached_property
    def P(self) -> Matrix:
        require_dense(len(self.index), len(self.index))
        return sp.csc_matrix(self.hessian(np.arange(len(self.index))))

    @property
    def q(self) -> Array:
        return -self.target

    @cached_property
    def A(self) -> Matrix:
        return sp.vstack([sp.csc_matrix(self.E.T), sp.identity(len(self.index))], format="csc")

    @property
    def l(self) -> Array:
        return np.concatenate([self.cost, self.lower])

    @property
    def u(self) -> Array:
        return np.concatenate([self.cost, self.upper])


def require_dense(rows: int, columns: int) -> None:
    """Refuse a matrix that general QP solvers, which keep about ten copies, could not hold."""
    if rows * columns > MAX_DENSE_ENTRIES:
        raise TooLargeError(
            f"this QP has a dense {rows:,} × {columns:,} matrix, past the limit of "
            f'{MAX_DENSE_ENTRIES:,} entries. Solve the dual with backend="smo", which never '
            'forms it, or backend="ipm" for the linear kernel.'
        )


def as_box(qp: Any, backend: str, grouped: bool = False) -> BoxQP:
    """`qp` for a backend that takes only this form and, if `grouped`, only ±1 equalities."""
    if not isinstance(qp, BoxQP):
        raise DeclinedError(f"{backend} solves the dual only")
    if grouped and not qp.equalities.grouped:
        raise DeclinedError(
            f"{backend} needs equalities that split into groups with ±1 coefficients"
        )
    return qp

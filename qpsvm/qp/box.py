"""The dual as a backend receives it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from qpsvm.errors import TooLargeError
from qpsvm.qp.program import Program
from qpsvm.qp.yardsticks import Scales
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.validation import Floats, Ints, Sparse

MAX_DENSE_ENTRIES = 5000**2


@dataclass(eq=False, repr=False)
class BoxQP(Program):
    """maximise target'α − ½α'(Q + diag(ridge))α subject to lower ≤ α ≤ upper and E'α = cost.

    Native backends read these fields, and never form Q. For the others it is also a `QP`, whose
    constraint rows are the equalities and then the box.
    """

    scales: Scales = Scales()
    rational: Callable[[], dict[str, Any]] | None = None  # the same, unscaled, in fractions

    def take(self, rows: Ints) -> Self:
        """The same fields for some rows only."""
        vectors = {
            name: getattr(self, name)[rows] for name in ("target", "lower", "upper", "ridge")
        }
        return replace(self, Q=self.Q.take(rows), E=self.E.take(rows), **vectors)

    @cached_property
    def P(self) -> Sparse:
        """Q + diag(ridge), written out."""
        require_dense(len(self.target), len(self.target))
        return sp.csc_matrix(self.hessian(np.arange(len(self.target))))

    @property
    def q(self) -> Floats:
        """−target, since a `QP` minimises."""
        return -self.target

    @cached_property
    def A(self) -> Sparse:
        """E' above the identity."""
        return sp.vstack([self.E.tocsr().T, sp.identity(len(self.target))], format="csc")

    @property
    def l(self) -> Floats:
        """`cost`, and then `lower`."""
        return np.concatenate([self.cost, self.lower])

    @property
    def u(self) -> Floats:
        """`cost`, and then `upper`."""
        return np.concatenate([self.cost, self.upper])


def require_dense(rows: int, columns: int) -> None:
    """Refuse a matrix that general QP solvers, which keep about ten copies, could not hold."""
    if rows * columns > MAX_DENSE_ENTRIES:
        raise TooLargeError(
            f"this QP has a dense {rows:,} × {columns:,} matrix, past the limit of "
            f'{MAX_DENSE_ENTRIES:,} entries. Solve the dual with backend="smo", which never '
            "forms it."
        )

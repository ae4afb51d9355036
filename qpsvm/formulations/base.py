"""The public declaration that every formulation is made with."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qpsvm.certificate import Point
from qpsvm.declaration import Declaration, Rows
from qpsvm.kernels import Linear
from qpsvm.model import Model, column_names
from qpsvm.problems import Dual, Primal
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import Array


class Formulation(Declaration):
    """minimise ½‖w‖² + Σ cost[u]·u + Σ φ(ξ), for any rows.

    Parameters
    ----------
    X : array_like, sparse matrix or DataFrame
    rows : Rows or sequence of Rows
        The constraint rows, which define each shortfall ξ and its loss φ.
    kernel : Kernel or callable, default Linear()
    cost : mapping, optional
        The cost of each free variable that has one, such as ``{"ρ": -nu}``.
    offset : mapping, default {"b": 1}
        The free variables that make up the bias of the decision function.
    scale : float
        A factor on the reported objective.
    weights : ndarray, optional
        How often each sample counts where the kernel looks at the data (``gamma="scale"``).
    classes : pair, optional
        The labels to predict where f < 0 and f ≥ 0. Without them `predict` returns f.
    """

    y: Array | None = None  # the labels as ±1, or the regression targets
    sphere = False

    def __init__(
        self, X: Any, rows: Rows | Sequence[Rows], *, classes: Any = None, **settings: Any
    ) -> None:
        with serial_blas():
            super().__init__(X, rows, **settings)
        self.classes = None if classes is None else np.asarray(classes)
        self.feature_names = column_names(X)

    @property
    def primal(self) -> Primal:
        """The problem in w, the free variables and the slacks."""
        return Primal(self)

    @property
    def dual(self) -> Dual:
        """The problem in the multipliers α."""
        return Dual(self)

    def model(self, point: Point) -> Model:
        """The decision function of a solution."""
        w = point.w if isinstance(self.kernel, Linear) else None
        used = np.flatnonzero(point.coef) if w is None else np.empty(0, np.int64)
        return Model(self.kernel, self.kernel.landmarks(self.X, used), point.coef[used], point.b, w,
                     self.classes, self.X.shape[1] if self.X.ndim == 2 else None,
                     self.feature_names, self.sphere)  # fmt: skip

    def margin(self, point: Point) -> float:
        """The distance 2/‖w‖ between the level sets f = −1 and f = +1."""
        return 2 / point.squared_norm**0.5 if point.squared_norm else np.inf

    def reject_degenerate(self, point: Point, tol: float) -> None:
        """Raise if the optimum is of no use. A formulation where that can happen overrides this."""

    @property
    def settings(self) -> list[str]:
        """The kind of slack and the scalar parameters, in words: ``["L1 slack", "C = 10"]``."""
        capped, smooth = np.isfinite(self.upper[self.live]).any(), self.ridge[self.live].any()
        loss = {(True, False): ["L1 slack"], (False, True): ["L2 slack"],
                (True, True): ["Huber slack"]}.get((bool(capped), bool(smooth)), [])  # fmt: skip
        symbols = [*self.costs, *(s for rows in self.blocks for s in self.symbols(rows))]
        values = {f"{name} = {value:.3g}" for symbol in symbols
                  for name, value in symbol.values.items() if np.ndim(value) == 0}  # fmt: skip
        return [*loss, *sorted(values)]

    def __repr__(self) -> str:
        parts = [f"{self.n} samples", *self.settings, str(self.kernel)]
        return f"{type(self).__name__}({', '.join(parts)})"

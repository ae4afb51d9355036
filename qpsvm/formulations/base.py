"""The public declaration that every formulation is made with."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from qpsvm.certificate import Point
from qpsvm.declaration import Declaration, Rows
from qpsvm.errors import InputError, TooLargeError
from qpsvm.kernels import Linear, Polynomial, PolynomialMap
from qpsvm.model import Model, column_names
from qpsvm.problems import Dual, Primal
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import MAX_DENSE_BYTES, Array

FAR_BALL = 100  # radii from 0, past which R² − ‖x − w‖² would lose four digits without an origin
FEW_MONOMIALS = 2000  # the most that the interior-point method takes in seconds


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

    def __init__(
        self, X: Any, rows: Rows | Sequence[Rows], *, classes: Any = None, **settings: Any
    ) -> None:
        with serial_blas():
            super().__init__(X, rows, **settings)
        self.classes = None if classes is None else np.array(classes)
        if classes is not None:
            self._require_signs()
        self.feature_names = column_names(X)

    def _require_signs(self) -> None:
        """Refuse labels such as 0 and 1, or 1 and 2, that were declared as if they were ±1."""
        for rows in np.split(self.sign, np.cumsum([len(index) for index in self.indices])[:-1]):
            signs = np.unique(rows)
            if len(signs) > 1 and signs[0] >= 0 and (signs % 1 == 0).all():
                raise InputError(
                    f"the signs of the rows are {', '.join(f'{s:g}' for s in signs[:5])}: a "
                    "formulation with classes needs its labels as −1 and +1"
                )

    @property
    def primal(self) -> Primal:
        """The problem in w, the free variables and the slacks."""
        return Primal(self)

    @property
    def dual(self) -> Dual:
        """The problem in the multipliers α."""
        return Dual(self)

    @property
    def keeps_w(self) -> bool:
        """Whether the model predicts from w. If not, only the w that α implies is certified."""
        return isinstance(self.kernel, Linear | Polynomial) and self.gram.features is not None

    def on_features(self) -> Self | None:
        """The same problem on the monomials of its polynomial kernel, if they are few.

        The kernel's values mix terms of every size, and Σ coefᵢ K(xᵢ, x) cancels. Apart, each
        monomial keeps its own digits.
        """
        kernel = self.kernel
        if type(kernel) is not Polynomial or not kernel.psd or self.gram.features is not None:
            return None
        count = math.comb(self.X.shape[1] + kernel.degree - (kernel.coef0 == 0), kernel.degree)
        if count > FEW_MONOMIALS or 8 * count * self.n > MAX_DENSE_BYTES:
            return None
        try:
            return self.through(PolynomialMap(kernel.degree, kernel.gamma, kernel.coef0))
        except TooLargeError:  # past the degree that can be written out
            return None

    def model(self, point: Point) -> Model:
        """The decision function of a solution."""
        w, b, origin = point.weights if self.keeps_w else None, point.b, None
        if np.sum(np.square(self.w_origin)) > FAR_BALL**2 * self.scales.spread:
            w, b, origin = point.w, float(self.offset @ point.u), self.origin
        used = np.flatnonzero(point.coef) if w is None else np.empty(0, np.int64)
        return Model(
            self.kernel,
            self.kernel.landmarks(self.X, used),
            point.coef[used],
            b,
            w,
            classes=self.classes,
            n_features=self.X.shape[1] if self.X.ndim == 2 else None,
            feature_names=self.feature_names,
            sphere=self.sphere,
            origin=origin,
        )

    def margin(self, point: Point) -> float:
        """The distance 2/‖w‖ between the level sets f = −1 and f = +1."""
        return 2 / point.squared_norm**0.5 if point.squared_norm else np.inf

    def reject_degenerate(self, point: Point, tol: float) -> None:
        """Raise if the optimum is of no use. A formulation where that can happen overrides this."""

    @property
    def remedies(self) -> list[str]:
        """Changes to its own parameters that bring a problem within reach of float64."""
        if self.scales.capacity == np.inf:
            return ["let the hard constraints have slack, as SoftMargin does"]
        return ["lower C"] if "C" in self.parameters else []

    @property
    def parameters(self) -> dict[str, float]:
        """The named numbers of the declaration, such as C and ε."""
        symbols = [*self.costs, *(s for rows in self.blocks for s in self.symbols(rows))]
        values = (item for symbol in symbols for item in symbol.values.items())
        return {name: value for name, value in values if np.ndim(value) == 0}

    @property
    def settings(self) -> list[str]:
        """The kind of slack and the scalar parameters, in words: ``["L1 slack", "C = 10"]``."""
        capped, smooth = np.isfinite(self.upper[self.live]).any(), self.ridge[self.live].any()
        loss = {(True, False): ["L1 slack"], (False, True): ["L2 slack"],
                (True, True): ["Huber slack"]}.get((bool(capped), bool(smooth)), [])  # fmt: skip
        return [*loss, *sorted(f"{name} = {value:.3g}" for name, value in self.parameters.items())]

    def __repr__(self) -> str:
        parts = [f"{self.n} samples", *self.settings, str(self.kernel)]
        return f"{type(self).__name__}({', '.join(parts)})"

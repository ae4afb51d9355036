"""The public declaration that every formulation is made with."""

import math
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.certificate import Point
from qpsvm.declaration import Layout, Rows
from qpsvm.declaration.symbol import Expression, floats
from qpsvm.errors import InputError, TooLargeError
from qpsvm.formulations import geometry, prediction
from qpsvm.formulations.inputs import ClassWeighting
from qpsvm.kernels import Kernel, Linear, Polynomial, PolynomialMap
from qpsvm.kernels.algebra import GRAM_MATRICES, KernelLike, as_kernel
from qpsvm.kernels.indefinite import unwrapped
from qpsvm.model import Model, column_names
from qpsvm.problems import Derivation, Dual, Primal
from qpsvm.qp import Program, RowGram, RowMap, yardsticks
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.ownership import private
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import (
    EPS,
    MAX_DENSE_BYTES,
    Floats,
    Ints,
    Matrix,
    Samples,
    flag,
    integer,
    number,
    option,
)

FAR_BALL = 100  # radii from 0, past which R² − ‖x − w‖² would lose four digits without an origin
FEW_MONOMIALS = 2000  # the most that the interior-point method takes in seconds


class Formulation(Program):
    """minimise ½‖w‖² + Σ cost[u]·u + Σ φ(ξ), for any rows.

    Parameters
    ----------
    X : array_like, sparse matrix or DataFrame
    rows : Rows or sequence of Rows
        The constraint rows, which define each shortfall ξ and its loss φ.
    kernel : Kernel or callable, default Linear()
    outputs : int
        The number of functions fₖ(x) = ⟨wₖ, Φ(x)⟩, with ‖w‖² = Σ‖wₖ‖².
    bias : bool
        Whether to add a free variable b to f, in every row and for each output.
    columns : mapping, optional
        Free vectors that multiply columns of X: ``{"β": [0, 2]}`` adds β₁x₀ + β₂x₂ to f.
    cost : mapping, optional
        The cost of each free variable that has one, such as ``{"ρ": -nu}``.
    offset : mapping, default {"b": 1}
        The free variables of the rows that make up the bias of the decision function.
    scale : float
        A factor on the reported objective.
    weights : ndarray, optional
        How often each sample counts where the kernel looks at the data (``gamma="scale"``).
    classes : sequence, optional
        The labels to predict: for f < 0 and f ≥ 0, or one for each output, of which the largest
        wins. Without them `predict` returns f.
    thresholds : str, optional
        A free vector that cuts f into levels, one for each of `classes`.

    Attributes
    ----------
    S, target, lower, upper, ridge, E, cost
        The rows as arrays. The dual maximises target'α − ½α'(SKS' + diag(ridge))α subject to
        lower ≤ α ≤ upper and E'α = cost.
    """

    y: np.ndarray | None = None  # the labels as ±1 or as positions in `classes`, or the targets
    class_weighting: ClassWeighting | None = None  # if it was given a `class_weight`
    sphere = False  # whether w is the centre of a ball
    # Whether each row depends on its own sample alone. The problem on some samples is then a
    # slice of the problem on all, and a search declares it only once for each setting.
    row_wise = False

    def __init__(
        self,
        X: Samples,
        rows: Rows | Sequence[Rows],
        *,
        kernel: KernelLike = None,
        outputs: int = 1,
        bias: bool = False,
        columns: Mapping[str, ArrayLike] | None = None,
        cost: Mapping[str, Expression] | None = None,
        offset: Mapping[str, float] | None = None,
        scale: float = 1,
        weights: Floats | None = None,
        classes: ArrayLike | None = None,
        thresholds: str | None = None,
    ) -> None:
        kernel, self.feature_names = as_kernel(kernel), column_names(X)
        self.X = private(kernel.check(X))
        self.n: int = self.X.shape[0]
        self.scale = number("scale", scale)
        with serial_blas():
            self.kernel = kernel.fit(self.X, weights)
            self.layout = Layout(
                self.X,
                [rows] if isinstance(rows, Rows) else rows,
                self._checked_points,
                cost=cost or {},
                outputs=integer("outputs", outputs),
                bias=flag("bias", bias),
                columns=columns or {},
            )
            S, self.E, table = self.layout.in_floats()
            _, self.target, self.lower, self.upper, self.ridge, _, self.cost = table
            self._constants = prediction.constants(self.layout, S, self.E)
            biases = {name: u for name, u in self._constants.items() if not (u @ self.cost).any()}
            # For each output, the change of u that stands in, at no cost, for adding 1 to it.
            self.shift = next(iter(biases.values()), None)
            self.parts = prediction.parts_of_f(self.layout, S, self.E, offset, biases)
            self._place(S, self.kernel)
        self.classes = None if classes is None else np.array(classes)
        self.thresholds = thresholds and option("thresholds", thresholds, self.layout.vectors)
        self._require_classes()

    def _checked_points(self, points: Samples, name: str) -> Matrix:
        if self.kernel.domain == GRAM_MATRICES:
            raise InputError("a precomputed kernel has no values at points that are not samples")
        return self.kernel.check(points, name)

    def _place(self, S: RowMap, kernel: Kernel) -> None:
        """Put the rows in the feature space of `kernel`."""
        about = None
        if self.sphere or self.shift is not None:
            about = np.flatnonzero(S.touches(self.lower < self.upper))
        gram, self.origin = geometry.gram_of(kernel, self.layout.points, about)
        self.Q = RowGram(S, gram)
        if self.sphere:  # its targets follow the kernel's values wherever those were changed
            self.target = gram.diagonal[S.point] / 2

    def _require_classes(self) -> None:
        """Refuse labels that do not fit f, and labels such as 0 and 1 that were taken for signs."""
        count = max(self.S.outputs, 2)
        if self.thresholds:
            place = self.layout.variables[self.thresholds]
            count = place.stop - place.start + 1
        listed = self.classes is not None and self.classes.shape == (count,)
        if (self.thresholds or self.classes is not None) and not listed:
            raise InputError(f"classes must list {count} labels for this declaration")
        if not self.two_classes:
            return
        for block in self.layout.blocks:
            signs = block.symbols["sᵢ"].evaluate(floats)
            if 0 <= signs.min() < signs.max() and (signs % 1 == 0).all():
                raise InputError(
                    f"the signs of the rows run from {signs.min():g} to {signs.max():g}: a "
                    "formulation with classes needs its labels as −1 and +1"
                )

    @property
    def two_classes(self) -> bool:
        """Whether it predicts one of two labels by the sign of f."""
        return self.classes is not None and self.S.outputs == 1 and not self.thresholds

    @property
    def names(self) -> list[str]:
        """The free variables."""
        return list(self.layout.variables)

    @property
    def offset(self) -> Floats:
        """The bias of the decision function is u·offset."""
        return self.parts.offset

    @property
    def primal(self) -> Primal:
        """The problem in w, the free variables and the slacks."""
        return Primal(self)

    @property
    def dual(self) -> Dual:
        """The problem in the multipliers α."""
        return Dual(self)

    @property
    def derivation(self) -> Derivation:
        """The steps from the primal through the Lagrangian to the dual and the KKT conditions."""
        return Derivation(self)

    @property
    def floats(self) -> bool:
        """Whether a free variable, or nothing at all, makes up for a constant added to f."""
        return bool(self._constants)

    @cached_property
    def signs(self) -> Floats:
        """What each row makes of the constant f = 1. For a single value of f, that is its sign."""
        if self.S.single:
            return self.S.value
        sums, terms = (S.by_point(np.ones(S.points)) for S in (self.S, abs(self.S)))
        return np.where(np.abs(sums) > prediction.SAME * terms, sums, 0.0)

    @cached_property
    def centre(self) -> float:
        """The median of the outputs that the targets ask for, if the bias can absorb it."""
        if self.shift is None or self.S.outputs > 1:
            return 0.0
        return yardsticks.centre_of(self.target[self.live], self.signs[self.live])

    @cached_property
    def scales(self) -> yardsticks.Scales:
        """The typical sizes of the targets, the kernel and the multipliers."""
        # Side constraints set no scale, nor do rows that an equality leaves no room.
        live = np.flatnonzero((self.owner >= 0) & (self.lower < self.ceiling))
        live = live if len(live) else self.live
        chosen = live[yardsticks.sample(len(live), yardsticks.KERNEL_SAMPLE)]
        chosen = chosen[self.S.lengths[chosen] > 0]
        points = self.S.first[chosen]
        spread = yardsticks.kernel_spread(self.gram.block(points, points), self.floats)
        squares = np.bincount(self.S.row, self.S.value**2, len(self.S))
        spread *= yardsticks.typical(squares[chosen]) or 1.0
        return yardsticks.scales_of(
            self.target[live],
            self.signs[live],
            self.centre,
            (self.ceiling - self.lower)[live],
            self.ridge[live],
            spread,
            self.sphere,
        )

    @property
    def feature_noise(self) -> Floats:
        """The rounding error of each computed feature that taking off `origin` leaves behind."""
        if self.origin is None or isinstance(self.kernel, Linear):
            return np.zeros(self.gram.factor.shape[1])
        return EPS * np.abs(self.origin)

    @property
    def w_origin(self) -> Floats | float:
        """What to add to w for points in the user's own coordinates: a ball's centre moves."""
        return self.origin if self.sphere and self.origin is not None else 0.0

    def displacement(self, w: Floats | None) -> Floats:
        """What to add to u for points in the user's own coordinates."""
        if self.origin is None or w is None:
            return np.zeros(len(self.cost))
        if self.shift is None:  # a ball, with 2ρ = ‖w‖² − R²
            return np.array([self.origin @ (w + self.origin / 2)])
        return -(self.origin @ w.reshape(len(self.origin), -1)) @ self.shift

    @property
    def keeps_w(self) -> bool:
        """Whether the model predicts from w. If not, only the w that α implies is certified."""
        return isinstance(self.kernel, Linear | Polynomial) and self.Q.explicit

    def on_features(self) -> Self | None:
        """The same problem on the monomials of its polynomial kernel, if they are few.

        The kernel's values mix terms of every size, and Σ coefᵢ K(xᵢ, x) cancels. Apart, each
        monomial keeps its own digits.
        """
        kernel = self.kernel
        if type(kernel) is not Polynomial or not kernel.psd or self.Q.explicit:
            return None
        count = math.comb(self.X.shape[1] + kernel.degree - (kernel.coef0 == 0), kernel.degree)
        if count > FEW_MONOMIALS or 8 * count * self.S.points > MAX_DENSE_BYTES:
            return None
        other = copy(self)
        for derived in ("distance", "leverage", "scales"):
            vars(other).pop(derived, None)
        try:
            other._place(self.S, PolynomialMap(kernel.degree, kernel.gamma, kernel.coef0))
        except TooLargeError:  # past the degree that can be written out
            return None
        return other

    def model(self, point: Point) -> Model:
        """The decision function of a solution."""
        if self.parts.unexplained:
            name = self.parts.unexplained[0]
            raise InputError(
                f"the declaration does not say how {name} enters f at a new point. Make what it "
                f"multiplies a column of X and pass columns={{{name!r}: [...]}}, or if it is no "
                f"part of f, pass offset={{'b': 1, {name!r}: 0}}."
            )
        w, b, origin = point.weights if self.keeps_w else None, point.b, None
        if np.sum(np.square(self.w_origin)) > FAR_BALL**2 * self.scales.spread:
            w, b, origin = point.w, float(point.u @ self.offset), self.origin
        used = np.flatnonzero(point.coef.reshape(self.S.points, -1).any(axis=1) & (w is None))
        u, semiparametric = point.variables, len(self.parts.columns) > 0
        # If no row sees a constant in f, only the order of its values means anything.
        sees_constant = self.signs[self.owner >= 0].any()
        ranks = self.classes is None and self.S.outputs == 1 and not sees_constant
        metadata: dict[str, object] = {"ranking": True} if ranks else {}
        if self.gram.doubt:
            metadata["not_optimal"] = self.gram.doubt
        return Model(
            unwrapped(self.kernel),
            self.kernel.landmarks(self.layout.points, used),
            point.coef[used],
            b,
            w,
            classes=self.classes,
            n_features=self.X.shape[1] if self.X.ndim == 2 else None,
            feature_names=self.feature_names,
            sphere=self.sphere,
            origin=origin,
            thresholds=u[self.layout.variables[self.thresholds]] if self.thresholds else None,
            columns=self.parts.columns if semiparametric else None,
            beta=u[self.parts.variables] if semiparametric else None,
            metadata=metadata,
        )

    def margin(self, point: Point) -> float:
        """The distance 2/‖w‖ between the level sets f = −1 and f = +1."""
        return 2 / point.squared_norm**0.5 if point.squared_norm else np.inf

    def slack(self, point: Point) -> Floats:
        """Each sample's slack: the sum of the shortfalls of the rows that are about it."""
        xi, own = point.xi, self.owner
        xi = np.where(self.lower < 0, xi, np.maximum(xi, 0))
        return self.scale * np.bincount(own[own >= 0], xi[own >= 0], self.n).astype(float)

    @cached_property
    def owner(self) -> Ints:
        """The sample that each row is about: that of its first term; −1 for a side constraint."""
        layout = self.layout
        first = [
            layout.places(block.terms[0]) if block.terms[0].matrix is None else np.zeros(size, int)
            for block, size in zip(layout.blocks, layout.sizes, strict=True)
        ]
        return np.where(layout.side_rows, -1, np.concatenate(first))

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
        values = (item for symbol in self.layout.symbols() for item in symbol.values.items())
        return {name: np.asarray(value).item() for name, value in values if np.ndim(value) == 0}

    @property
    def settings(self) -> list[str]:
        """The kind of slack and the scalar parameters, in words: ``["L1 slack", "C = 10"]``."""
        capped, smooth = np.isfinite(self.upper[self.live]).any(), self.ridge[self.live].any()
        loss = ["Huber slack" if smooth else "L1 slack"] if capped else ["L2 slack"] * bool(smooth)
        return [*loss, *sorted(f"{name} = {value:.3g}" for name, value in self.parameters.items())]

    def __repr__(self) -> str:
        parts = [f"{self.n} samples", *self.settings, str(self.kernel)]
        return f"{type(self).__name__}({', '.join(parts)})"

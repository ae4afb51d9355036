"""The declared problem, with no number rounded."""

from collections.abc import Sequence

import numpy as np
from flint import arb, fmpq

from qpsvm.formulations import Formulation
from qpsvm.kernels import Linear
from qpsvm.proof.balls import Balls, Fractions, Indices, Mask, balls, dot, floats
from qpsvm.proof.kernels import KernelValues
from qpsvm.proof.space import LinearSpace, Space, Vector
from qpsvm.proof.sparse import Line, sandwich, times, transposed
from qpsvm.proof.table import exact_table, finite_parts, is_finite, summed


class Program:
    """The rows that are switched on, in fractions, and the feature space at the current precision.

    Attributes
    ----------
    rows : ndarray of int
        Each row's number in the formulation.
    S, E : list of Line
        Each row's coefficients of f, at position point·outputs + output, and of u.
    equalities : list of Line
        The columns of E.
    lower, upper, ridge, cost : ndarray of fmpq
        An infinite bound is held as 0, and `has_lower` or `has_upper` is false there.
    target, diagonal : ndarray of arb
        Each row's target, and each point's K(x, x).
    curvature : ndarray of float
        Roughly the diagonal of the dual's Hessian, or more where a row's terms cancel.
    """

    def __init__(self, formulation: Formulation, as_written: bool = False) -> None:
        layout, self.kernel = formulation.layout, KernelValues(formulation)
        self.X, self.outputs = layout.points, layout.outputs
        n, linear = self.X.shape[0], type(formulation.kernel) is Linear
        self.space = LinearSpace(self.kernel, self.X) if linear else Space(self.kernel, n)

        table = exact_table(layout, as_written)
        numbers = np.array([table.lower, table.upper, table.ridge, table.target])
        finite, numbers = is_finite(numbers).astype(bool), finite_parts(numbers)
        has_room = ((numbers[:2] != 0) | ~finite[:2]).any(axis=0)
        self.rows = np.flatnonzero(has_room & finite[2])
        self.has_lower, self.has_upper = finite[:2, self.rows]
        self.lower, self.upper, self.ridge, self.declared_target = numbers[:, self.rows]
        self.cost = finite_parts(table.cost)
        S, E = (summed(entries, len(table.target)) for entries in (table.S, table.E))
        self.S, self.E = [S[row] for row in self.rows], [E[row] for row in self.rows]
        self._adjoint = _columns(self.S, n * self.outputs)
        self.equalities = _columns(self.E, layout.width)

        self.diagonal = self.kernel.diagonal(np.arange(n))
        # A sphere's declared targets are rounded values of K(x, x)/2, unless K itself is floats.
        self.sphere = formulation.sphere and not self.kernel.supplied
        self.target = balls(self.declared_target)
        if self.sphere:
            self.target = self.diagonal[[min(line) for line in self.S]] / 2
        squares = [{k: len(line) * c * c for k, c in line.items()} for line in self.S]
        self.curvature = floats(times(squares, self.diagonal.repeat(self.outputs)) + self.ridge)

    def can_rise(self, alpha: Fractions) -> Mask:
        """The rows whose α is below its upper bound."""
        return ~self.has_upper | (alpha < self.upper)

    def can_fall(self, alpha: Fractions) -> Mask:
        """The rows whose α is above its lower bound."""
        return ~self.has_lower | (alpha > self.lower)

    def clipped(self, alpha: Fractions) -> Fractions:
        """The nearest α in the box."""
        alpha = np.where(self.can_rise(alpha), alpha, self.upper)
        return np.where(self.can_fall(alpha), alpha, self.lower)

    def room(self, row: int, value: fmpq, rising: bool) -> fmpq | None:
        """How far a row's α can move from `value` in one direction; None if without end."""
        if rising:
            return self.upper[row] - value if self.has_upper[row] else None
        return value - self.lower[row] if self.has_lower[row] else None

    def points(self, rows: Mask) -> Indices:
        """The points that these rows look at."""
        positions = [k for row in np.flatnonzero(rows) for k in self.S[row]]
        return np.array(positions, np.intp) // self.outputs

    def coef(self, alpha: Fractions | Balls) -> Balls:
        """S'α: the coefficient of each Φ(x) in w(α), with a column for each output."""
        return balls(times(self._adjoint, alpha, fmpq(0))).reshape(-1, self.outputs)

    def supply(self, w: Vector, u: Balls) -> Balls:
        """S⟨w, Φ(X)⟩ + Eu. The shortfall ξ is the target less this."""
        return times(self.S, w.outputs) + times(self.E, u)

    def gram(self, down: Sequence[Line], across: Sequence[Line]) -> Balls:
        """The inner products in feature space between two lists of lines like those of S."""
        return sandwich(down, self.kernel.block, across, self.outputs)

    def dual_objective(self, alpha: Fractions, w: Vector) -> arb:
        """t'α − ½‖w‖² − ½ Σ ridge·α², for w = w(α)."""
        quadratic = self.space.squared_norm(w) + dot(alpha * alpha, balls(self.ridge))
        return dot(alpha, self.target) - quadratic / 2


def _columns(lines: list[Line], width: int) -> list[Line]:
    columns = transposed(enumerate(lines))
    return [columns.get(k, {}) for k in range(width)]

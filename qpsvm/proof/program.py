"""The declared problem, with no number rounded."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb, fmpq

from qpsvm.declaration import Symbol
from qpsvm.formulations import Formulation
from qpsvm.kernels import Linear
from qpsvm.proof.balls import Balls, Fractions, Indices, Mask, balls, dot, each, floats, zeros
from qpsvm.proof.kernels import KernelValues
from qpsvm.proof.space import LinearSpace, Space, Vector
from qpsvm.runtime import rational


class Program:
    """The rows that are switched on, in fractions, and the feature space at the current precision.

    A float stands for its exact binary value. With `as_written`, a scalar parameter stands for the
    short fraction that rounds to it instead, such as 1/3.

    Attributes
    ----------
    rows, index : ndarray of int
        Each row's number in the formulation, and its sample.
    sign, lower, upper, ridge, E, cost : ndarray of fmpq
        An infinite bound is held as 0, and `has_lower` or `has_upper` is false there.
    target, diagonal : ndarray of arb
        Each row's target, and each sample's K(x, x).
    curvature : ndarray of float
        Roughly the diagonal of the dual's Hessian.
    """

    def __init__(self, formulation: Formulation, as_written: bool = False) -> None:
        self.X, self.kernel = formulation.X, KernelValues(formulation)
        n, linear = self.X.shape[0], type(formulation.kernel) is Linear
        self.space = LinearSpace(self.kernel, self.X) if linear else Space(self.kernel, n)

        table = _table(formulation, as_written)
        lower, upper, ridge = table[2:5]
        self.rows = np.flatnonzero(((lower != 0) | (upper != 0)) & (ridge != math.inf))
        self.index, table = formulation.index[self.rows], table[:, self.rows]
        self.has_lower, self.has_upper = table[2] != -math.inf, table[3] != math.inf
        table[2, ~self.has_lower] = table[3, ~self.has_upper] = 0
        table = _flint(table)
        self.sign, self.declared_target, self.lower, self.upper, self.ridge = table[:5]
        self.E = table[5:].T
        costs = [_evaluate(cost, 1, as_written)[0] for cost in formulation.costs]
        self.cost = _flint(np.array(costs, object))

        self.diagonal = self.kernel.diagonal(np.arange(n))
        diagonal = self.diagonal[self.index]
        # A sphere's declared targets are rounded values of K(x, x)/2, unless K itself is floats.
        self.sphere = formulation.sphere and not self.kernel.supplied
        self.target = diagonal / 2 if self.sphere else balls(self.declared_target)
        self.curvature = floats(diagonal * self.sign * self.sign + self.ridge)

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

    def coef(self, alpha: Fractions | Balls) -> Balls:
        """The coefficient of each sample in w(α) = Σ αᵢ·signᵢ·Φ(xᵢ)."""
        coef = np.full(self.space.n, fmpq(0), object)
        np.add.at(coef, self.index, self.sign * alpha)
        return balls(coef)

    def supply(self, w: Vector, u: Balls) -> Balls:
        """sign·⟨w, Φ(x)⟩ + Eu for each row. The shortfall ξ is the target less this."""
        return w.outputs[self.index] * self.sign + (self.E @ u if len(u) else zeros(1))

    def gram(self, rows: Indices, columns: Indices) -> Balls:
        """The inner products of sign·Φ(x) between two sets of rows."""
        K = self.kernel.block(self.index[rows], self.index[columns])
        return K * balls(self.sign[rows, None]) * balls(self.sign[columns])

    def dual_objective(self, alpha: Fractions, w: Vector) -> arb:
        """t'α − ½‖w‖² − ½ Σ ridge·α², for w = w(α)."""
        quadratic = self.space.squared_norm(w) + dot(alpha * alpha, balls(self.ridge))
        return dot(alpha, self.target) - quadratic / 2


def _table(formulation: Formulation, as_written: bool) -> Fractions:
    """The sign, target, bounds, ridge and free coefficients (down) of every row (across)."""
    blocks = []
    for block in formulation.blocks:
        size = formulation.X.shape[0] if block.index is None else len(block.index)
        blocks.append([_evaluate(s, size, as_written) for s in formulation.symbols(block)])
    return np.concatenate(blocks, axis=1)


def _evaluate(symbol: Symbol, size: int, as_written: bool) -> Fractions:
    """A symbol's value in each row: a `Fraction`, or a float that is infinite."""
    values = {}
    for name, value in symbol.values.items():
        read = rational.fractions if as_written and np.ndim(value) == 0 else _exact
        values[name] = read(value)
    weights = symbol.values.get("sᵢ")
    if weights is not None and np.array_equal(symbol.values.get("n", ()), np.sum(weights)):
        values["n"] = np.sum(values["sᵢ"])  # the formulations declare n as the rounded Σsᵢ
    total = np.full(size, Fraction(0), object)
    for monomial, coefficient in symbol.terms.items():
        term = _exact(coefficient)
        for name, exponent in monomial:
            factor = values[name] if exponent > 0 else _reciprocal(values[name])
            term = term * factor ** abs(exponent)
        total = total + term
    return total


def _exact_number(value: Any) -> Fraction | float:
    value = value.item() if isinstance(value, np.generic) else value
    return value if abs(value) == math.inf else Fraction(value)


def _reciprocal_number(value: Fraction | float) -> Fraction | float:
    if abs(value) == math.inf:
        return Fraction(0)
    return 1 / value if value else math.inf  # a weight of 0 makes a ridge infinite


def _exact(values: Any) -> Any:
    return each(_exact_number)(np.asarray(values))


_reciprocal = each(_reciprocal_number)
_flint = each(lambda value: fmpq(*value.as_integer_ratio()))

"""The one program that every formulation comes to, as plain arrays."""

from dataclasses import dataclass

import numpy as np

from qpsvm.kernels.gram import Gram
from qpsvm.qp import yardsticks
from qpsvm.qp.equalities import Equalities
from qpsvm.qp.rowgram import RowGram
from qpsvm.qp.rowmap import RowMap
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.validation import EPS, Floats, Ints


@dataclass(eq=False, repr=False)
class Program:
    """A primal and a dual, with Q = S(K ⊗ I)S'::

        minimise ½‖w‖² + cost'u + Σ φ(ξ),   ξ = target − S⟨w, Φ(X)⟩ − Eu
        maximise target'α − ½α'(Q + diag(ridge))α,   lower ≤ α ≤ upper,   E'α = cost

    A row whose box is empty is switched off.
    """

    Q: RowGram
    target: Floats
    lower: Floats
    upper: Floats
    ridge: Floats
    E: RowMap
    cost: Floats

    @property
    def S(self) -> RowMap:
        return self.Q.S

    @property
    def gram(self) -> Gram:
        return self.Q.gram

    @property
    def norms(self) -> Floats:
        """The size of each row in feature space."""
        return self.Q.norms

    @cached_property
    def live(self) -> Ints:
        """The rows that are switched on."""
        return np.flatnonzero(self.lower < self.upper)

    @cached_property
    def equalities(self) -> Equalities:
        return Equalities(self.E, self.cost)

    @cached_property
    def distance(self) -> Floats:
        """Each row's norm over a typical row's."""
        return self.norms / (yardsticks.typical(self.norms[self.live]) or 1.0)

    @cached_property
    def leverage(self) -> Floats:
        """How many times more than a typical row's each α moves f, and at least 1."""
        return np.maximum(self.distance, 1.0)

    @cached_property
    def ceiling(self) -> Floats:
        """`upper`, or where that is infinite what the equalities leave of it.

        Multipliers that are not negative and sum to C are at most C.
        """
        unbounded = np.isinf(self.upper)
        if not (unbounded.any() and self.cost.any()):
            return self.upper
        equalities = self.equalities
        group, orientation, size = equalities.group, equalities.orientation, equalities.count + 1
        sums = np.bincount(group, orientation, size)
        alike = np.abs(sums) == np.bincount(group, self.lower == 0, size)
        alike &= np.abs(sums) == np.bincount(group, minlength=size)
        alike[-1] = False
        implied = orientation * np.append(equalities.totals, 0.0)[group]
        return np.where(unbounded & alike[group], implied, self.upper)

    def gradient(self, alpha: Floats, w: Floats | None = None) -> Floats:
        """The gradient of the dual objective, from w if that is known."""
        outputs = self.Q @ alpha if w is None else self.Q.outputs(w)
        return self.target - outputs - self.ridge * alpha

    def hessian(self, rows: Ints, Q: Floats | None = None) -> Floats:
        """(Q + diag(ridge))[rows, rows], written over that block of `Q` if the caller has it."""
        H = self.Q.block(rows) if Q is None else Q
        H.flat[:: len(rows) + 1] += self.ridge[rows]
        return H

    def noise(self, alpha: Floats, w: Floats | None = None) -> Floats:
        """The rounding error to expect in each entry of the gradient: far less if w is known."""
        own = EPS * (np.abs(self.target) + self.ridge * np.abs(alpha))
        if w is None:
            return self.norms * yardsticks.noise_in_w(self.norms, alpha) + own
        return EPS * self.Q.output_terms(w) + own

    def feasible(self, alpha: Floats) -> Floats:
        """A point of the box near `alpha` that meets the equalities."""
        return self.equalities.restore(alpha, self.lower, self.upper, self.distance)

"""Equalities that overlap, which no pair of rows can keep: the method of multipliers.

Pairs climb the dual less λ'e + ½ρ‖e‖², where e = N'α − wanted is the excess, and after each round λ
moves by ρe. A Newton step meets the equalities exactly, and its free rows then give λ.
"""

import numpy as np

from qpsvm.backends.smo.gradient import LiveRows
from qpsvm.qp import tuning
from qpsvm.runtime.validation import Floats, Ints


class Shared:
    """The multipliers λ of a problem's shared equalities, and what they do to a round."""

    def __init__(self, live: LiveRows) -> None:
        self.live, self.overlap = live, live.whole.equalities.overlap
        scales, alpha = live.whole.scales, live.all_alpha()
        self.rho = tuning.PENALTY * max(scales.spread, scales.target / scales.capacity)
        self.excess = alpha @ self.overlap.normals - self.overlap.wanted
        free = (live.lower < alpha) & (alpha < live.upper)
        self.multipliers = self.overlap.fitted(live.gradient, free)[0]
        self._rows, self._normals = live.rows, self.overlap.normals

    @property
    def normals(self) -> Floats:
        """N on the live rows."""
        if self._rows is not self.live.rows:
            self._rows, self._normals = self.live.rows, self.overlap.normals[self.live.rows]
        return self._normals

    @property
    def violation(self) -> float:
        """The excess, by how far it moves the gradient."""
        return self.rho * float(np.linalg.norm(self.excess))

    def pull(self) -> Floats:
        """What the equalities take off the gradient of each live row."""
        return self.normals @ (self.multipliers + self.rho * self.excess)

    def stiffen(self, H: Floats, chosen: Ints) -> None:
        """Add the penalty's curvature to the Hessian of some live rows."""
        normals = self.normals[chosen]
        H += (self.rho * normals) @ normals.T

    def record(self, chosen: Ints, change: Floats, exact: bool) -> None:
        """Take in a move that the live rows have made, by a Newton step if `exact`."""
        live = self.live
        self.excess = self.excess + change @ self.normals[chosen]
        self.multipliers = self.multipliers + self.rho * self.excess
        if exact:
            free = ((live.lower < live.alpha) & (live.alpha < live.upper))[chosen]
            residual = (live.gradient - self.pull())[chosen]
            self.multipliers += self.overlap.take(live.rows[chosen]).fitted(residual, free)[0]

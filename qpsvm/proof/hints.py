"""What a solution claims. None of it is trusted: it only says where to look."""

import numpy as np

from qpsvm.proof.balls import Floats, Fractions, Mask, floats, fractions
from qpsvm.proof.program import Program
from qpsvm.runtime.validation import EPS
from qpsvm.solving import Solution

SNAP = 8 * EPS  # a float bound is a few roundings away from the exact one


class Hints:
    """A solution's numbers, with 0 for any that is not finite.

    Attributes
    ----------
    has_w : bool
        Whether `w` was finite, so that there is a distance to bound.
    w : ndarray
        The weights for the linear kernel, and else the coefficients, with a column for each output.
    """

    def __init__(self, solution: Solution, linear: bool) -> None:
        formulation = solution.formulation
        variables = [u for name in formulation.names for u in np.ravel(solution.variables[name])]
        # A sphere's ρ may refer to shifted points, but b = −ρ refers to the user's own.
        self.u = _finite([-solution.b] if formulation.sphere and len(variables) == 1 else variables)
        self.alpha = _finite(solution.alpha)
        claimed = np.asarray(solution.w if linear else solution.coef, float)
        claimed = claimed.reshape(-1, formulation.layout.outputs)
        self.has_w, self.w = bool(np.isfinite(claimed).all()), _finite(claimed)

    def boxed(self, program: Program) -> Fractions:
        """α in the exact box, and on a bound wherever it is within rounding of one."""
        values = self.alpha[program.rows]
        alpha = program.clipped(fractions(values))
        for bound, exists in (program.lower, program.has_lower), (program.upper, program.has_upper):
            near: Mask = exists & (np.abs(floats(bound) - values) <= SNAP * np.abs(values))
            alpha = np.where(near, bound, alpha)
        return alpha


def _finite(values: object) -> Floats:
    return np.nan_to_num(np.asarray(values, float), posinf=0.0, neginf=0.0)

"""What a feasible α and a primal point prove together. Every claim of a `Proof` is made here."""

from dataclasses import dataclass

import numpy as np
from flint import arb

from qpsvm.proof.balls import INFINITY, ZERO, Balls, Fractions
from qpsvm.proof.program import Program
from qpsvm.proof.space import Vector


@dataclass(frozen=True)
class Bounds:
    """dual ≤ optimum ≤ dual + gap, and ‖w − w*‖ ≤ offset + radius for the solution's w.

    The optimal w* is within `radius` of `centre`, and the solution's w is within `offset` of it.
    """

    dual: arb
    gap: arb = INFINITY
    radius: arb = INFINITY
    offset: arb = ZERO
    centre: Vector | None = None


def bounds(
    program: Program, alpha: Fractions, w_alpha: Vector, w: Vector, xi: Balls, claimed: Vector
) -> Bounds:
    """The bounds from α, which must be feasible, and the primal point with shortfalls ξ.

    Because E'α = cost, the primal objective exceeds the dual one by

        gap = ½‖w − w(α)‖² + Σ [φ(ξ) + ½·ridge·α² − αξ].

    Strong convexity on each side gives ½‖w − w*‖² + ½‖w(α) − w*‖² ≤ gap. By the parallelogram
    law, w* is then within √(gap − ¼‖w − w(α)‖²) of the point halfway between w and w(α).
    """
    dual, rows = program.dual_objective(alpha, w_alpha), _row_gaps(program, alpha, xi)
    apart = program.space.squared_norm(w - w_alpha).abs_upper()
    centre = (w + w_alpha) * 0.5
    offset = program.space.squared_norm(claimed - centre).abs_upper()
    if not (dual + rows + apart + offset).is_finite():
        return Bounds(dual)
    gap, radius = apart / 2 + rows, (apart / 4 + rows).upper().sqrt()
    return Bounds(dual, gap.upper(), radius.upper(), offset.sqrt().upper(), centre)


def _row_gaps(program: Program, alpha: Fractions, xi: Balls) -> arb:
    """An upper bound on Σ [φ(ξ) + ½·ridge·α² − αξ].

    With the residual r = ξ − ridge·α, a term is the largest d·r − ½·ridge·d² over the moves d that
    keep α in its box. So a row that is pressed against its bound adds exactly 0.
    """
    residual, total = xi - program.ridge * alpha, ZERO
    if not all(value.is_finite() for value in residual):
        return INFINITY
    for rising, pull, can_move in (
        (True, residual, program.can_rise(alpha)),
        (False, -residual, program.can_fall(alpha)),
    ):
        for row in np.flatnonzero(can_move & ~(pull <= 0)).tolist():
            room, ridge = program.room(row, alpha[row], rising), program.ridge[row]
            force = pull[row].upper()
            if room is not None and (not ridge or force > room * ridge):
                total += (force - ridge * room / 2) * room
            elif ridge:
                total += force * force / (2 * ridge)
            else:
                return INFINITY
    return total.upper()

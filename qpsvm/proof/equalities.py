"""Move an α of the box until E'α = cost holds exactly."""

import numpy as np

from qpsvm.proof.balls import Floats, Fractions, Indices, floats
from qpsvm.proof.program import Program


def feasible(program: Program, alpha: Fractions, residual: Floats) -> Fractions | None:
    """A feasible α near this one, or None if the dual has no feasible point.

    The rows that move are those that should lose the least dual objective, given their residuals.
    """
    missing = program.cost - alpha @ program.E
    if not missing.any():
        return alpha
    size = np.abs(floats(missing)).max()
    step = np.abs(missing).max()
    cramped = ~(program.can_rise(alpha + step) & program.can_fall(alpha - step))
    loss = np.abs(residual) * cramped + program.curvature * size / 2
    return _phase_one(program, alpha.copy(), missing, np.lexsort((loss, cramped)))


def _phase_one(
    program: Program, alpha: Fractions, missing: Fractions, order: Indices
) -> Fractions | None:
    """The first phase of the simplex method, with Bland's rule in the given order of the rows.

    Each equality starts with an artificial variable that makes up what is missing. A row enters if
    that lowers their sum, until it reaches its own bound or drives a basic variable to one.
    """
    tableau = program.E.T * np.where(missing < 0, -1, 1).astype(object)[:, None]
    artificial = dict(enumerate(np.abs(missing)))  # by equality, as `basic` is
    basic: dict[int, int] = {}
    rank = np.argsort(order)
    while any(artificial.values()):
        gain = tableau[list(artificial)].sum(axis=0)
        useful = np.where(gain > 0, program.can_rise(alpha), program.can_fall(alpha)) & (gain != 0)
        if not useful.any():
            return None
        for row in order[useful[order]]:
            direction = 1 if gain[row] > 0 else -1
            rates = tableau[:, row] * direction  # at which the basic variables fall
            limits = [(artificial[k] / rates[k], -1, k) for k in artificial if rates[k] > 0]
            for k, other in basic.items():
                room = program.room(other, alpha[other], rates[k] < 0)
                if rates[k] and room is not None:
                    limits.append((room / abs(rates[k]), rank[other], k))
            length, _, leaving = min(limits)
            own_room = program.room(row, alpha[row], direction > 0)
            reaches_bound = False
            if own_room is not None and own_room < length:
                length, reaches_bound = own_room, True

            alpha[row] += direction * length
            for k in artificial:
                artificial[k] -= rates[k] * length
            for k, other in basic.items():
                alpha[other] -= rates[k] * length
            if not reaches_bound:
                pivot = tableau[leaving] / tableau[leaving, row]
                tableau = tableau - np.outer(tableau[:, row], pivot)
                tableau[leaving], basic[leaving] = pivot, row
                artificial.pop(leaving, None)
                break
    return alpha

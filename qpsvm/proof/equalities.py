"""Move an α of the box until E'α = cost holds exactly."""

import numpy as np
from flint import fmpq

from qpsvm.proof.balls import Floats, Fractions, floats
from qpsvm.proof.program import Program
from qpsvm.proof.sparse import ONE, Line, Tableau, times


def feasible(program: Program, alpha: Fractions, residual: Floats) -> Fractions | None:
    """A feasible α near this one, or None if the dual has no feasible point.

    The rows that move are those that should lose the least dual objective, given their residuals.
    """
    missing = program.cost - times(program.equalities, alpha, fmpq(0))
    if not missing.any():
        return alpha
    size = np.abs(floats(missing)).max()
    step = np.abs(missing).max()
    cramped = ~(program.can_rise(alpha + step) & program.can_fall(alpha - step))
    loss = np.abs(residual) * cramped + program.curvature * size / 2
    simplex = _Simplex(program, alpha.copy(), np.argsort(np.lexsort((loss, cramped))).tolist())
    # Short equalities first: those of single samples then never see each other.
    equalities = sorted(zip(program.equalities, program.cost, strict=True), key=lambda e: len(e[0]))
    return simplex.alpha if all(simplex.meet(*equality) for equality in equalities) else None


class _Simplex:
    """The first phase of the simplex method, one equality at a time, with Bland's rule by `rank`.

    The tableau says how the basic rows must follow any other, to keep the equalities met so far.
    """

    def __init__(self, program: Program, alpha: Fractions, rank: list[int]) -> None:
        self.program, self.alpha, self.rank, self.tableau = program, alpha, rank, Tableau()

    def meet(self, equality: Line, cost: fmpq) -> bool:
        """Move α until Σ equality[r]·α[r] = cost too. Return whether that is possible."""
        tableau, rank = self.tableau, self.rank.__getitem__
        missing = cost - sum(c * self.alpha[row] for row, c in equality.items())
        while gain := tableau.reduced(equality):
            for row in sorted(gain, key=rank):
                change, stopped_by = self._move(row, missing / gain[row])
                missing -= gain[row] * change
                if not missing:
                    tableau.pivot(gain, row)
                    return True
                if stopped_by != row:
                    tableau.pivot(tableau.pop(stopped_by) | {stopped_by: -ONE}, row)
                    break
            else:
                return False  # every row that could help is on its bound
        return not missing

    def _move(self, row: int, wanted: fmpq) -> tuple[fmpq, int]:
        """Change a row's α by as much of `wanted` as the box allows, and say which row ends it."""
        program, alpha = self.program, self.alpha
        if not wanted or program.room(row, alpha[row], wanted > 0) == 0:
            return fmpq(0), row
        steps = {k: line[row] * wanted for k, line in self.tableau.items() if row in line}
        steps[row], limits = wanted, [(ONE, 0, row)]
        for k, step in steps.items():
            if (room := program.room(k, alpha[k], step > 0)) is not None:
                limits.append((room / abs(step), self.rank[k], k))
        share, _, stopped_by = min(limits)
        for k, step in steps.items():
            alpha[k] += share * step
        return share * wanted, stopped_by

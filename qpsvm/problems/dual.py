"""The dual: maximise t'α − ½α'(Q + diag(ridge))α over a box, with E'α = c."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from qpsvm.declaration.layout import Table
from qpsvm.kernels import Linear
from qpsvm.problems.export import Outline
from qpsvm.problems.problem import Answer, Problem
from qpsvm.qp import BoxQP, Result, RowGram, yardsticks
from qpsvm.runtime.rational import fractions
from qpsvm.runtime.validation import Floats, Ints, Objects

if TYPE_CHECKING:
    from qpsvm.formulations import Formulation


class Dual(Problem):
    """The dual problem. Its x is α, and the multipliers of its equalities are b, ρ or ε.

    Its rows are the equalities, one for each free variable, and then the box.
    """

    def to_qp(self) -> BoxQP:
        qp, scale = self.program(), self._scale
        if scale != 1:
            Q = RowGram(qp.S.scaled(math.sqrt(scale)), qp.gram)
            qp = replace(qp, Q=Q, target=scale * qp.target, ridge=scale * qp.ridge)
        return replace(qp, rational=self.rational)

    def outline(self) -> Outline:
        d, qp = self.formulation, self.to_qp()
        variables, rows = [f"a{row}" for row in d.live], [f"u{k}" for k in range(len(d.cost))]
        curvature = yardsticks.typical(qp.norms**2 + qp.ridge)
        return Outline(variables, rows, curvature, yardsticks.typical(np.abs(qp.E.value)))

    def from_qp(self, result: Result) -> Answer:
        if result.exact is not None:  # in the declaration's own units already
            x, y = (np.array(values, float) for values in result.exact[:2])
            return Dual(self.formulation, for_solver=True)._exact_answer(result.exact[0], x, y)
        u = None if result.y is None else result.y[: len(self.formulation.cost)] / self._scale
        return self._answer(result.x, u, result.w)

    def to_x(self, answer: Answer) -> Floats:
        return answer.alpha[self.formulation.live] / self.alpha_unit

    def rational(self) -> dict[str, Any]:
        """The live rows and their Gram matrix Q, in fractions, and the QP's unit of α."""
        d = self.formulation
        table = d.layout.table(fractions, d.live)
        points, S = _rational_rows(d, table)
        if d.gram.allowance:
            K = fractions(d.gram.block(points, points))
        else:
            K = d.kernel.rational(d.kernel.subset(d.layout.points, points, points))
        Q = np.zeros((len(d.live), len(d.live)), object)
        for part in S.transpose(2, 0, 1):
            rows, columns = np.nonzero(part)
            values = part[rows, columns]
            terms = K[np.ix_(columns, columns)] * values * values[:, None]
            np.add.at(Q, np.ix_(rows, rows), terms)
        E = np.full((len(d.live), len(d.cost)), Fraction(0))
        np.add.at(E, (table.E.row, table.E.column), table.E.value)
        return {
            "Q": Q,
            "target": Q.diagonal() / 2 if d.sphere else table.target,  # a ball's are rounded
            "lower": table.lower,
            "upper": table.upper,
            "ridge": table.ridge,
            "E": E,
            "cost": table.cost.astype(object),
            "unit": fractions(self.alpha_unit),
        }

    def _exact_answer(self, exact: Objects, alpha: Floats, u: Floats) -> Answer:
        d = self.formulation
        # A fraction such as C/n and the declaration's float for it may differ in the last bit.
        for bound in (d.lower[d.live], d.upper[d.live]):
            alpha = np.where(np.isclose(alpha, bound, rtol=1e-15, atol=0), bound, alpha)
        if not d.Q.explicit:
            return self._answer(alpha, u, None)
        exactly = isinstance(d.kernel, Linear) and d.origin is not None
        points, S = _rational_rows(d, d.layout.table(fractions, d.live))
        features = fractions((d.layout.points if exactly else d.gram.factor)[points])
        w = (features.T @ np.tensordot(exact, S, 1)).ravel()
        w = (w - fractions(d.w_origin) if exactly else w).astype(float)
        return self._answer(alpha, u - d.displacement(w), w)


def _rational_rows(d: "Formulation", table: Table[Objects]) -> tuple[Ints, Objects]:
    """The points that the rows look at, and S as an array of rows × those points × outputs."""
    point, output = np.divmod(table.S.column, d.S.outputs)
    points, position = np.unique(point, return_inverse=True)
    S = np.zeros((len(table.target), len(points), d.S.outputs), object)
    np.add.at(S, (table.S.row, position, output), table.S.value)
    return points, S

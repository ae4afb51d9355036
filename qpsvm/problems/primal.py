"""The primal, derived from the loss and not from the dual.

A loss is the cheapest split of the shortfall ξ = p − m + z into p, m ≥ 0 and z:
φ(ξ) = min upper·p − lower·m + z²/(2·ridge). A part exists only where its price is finite, and
the free part m of a row with lower = 0 is written as an inequality.
"""

import numpy as np
import scipy.sparse as sp

from qpsvm.errors import DeclinedError
from qpsvm.problems.export import Outline
from qpsvm.problems.problem import Answer, Problem
from qpsvm.qp import Program, Result, StandardQP, yardsticks
from qpsvm.qp.box import require_dense
from qpsvm.runtime.memory import memory_for
from qpsvm.runtime.validation import Floats, Mask, is_sparse

BYTES_AN_ENTRY = 36  # three sparse copies of the features are alive at once


class Primal(Problem):
    """The primal problem. Its x is (w, u, p, m, z), and the multipliers of its rows are −α.

    Its rows are the formulation's, and then p ≥ 0 and m ≥ 0. For a kernel without explicit
    features, Φ(xᵢ) is row i of a factor K = LL'.
    """

    def to_qp(self) -> StandardQP:
        program = self.program()
        if not is_sparse(program.gram.features):
            columns = program.gram.factor.shape[1] if program.Q.explicit else program.S.points
            require_dense(len(program.S.point), columns)
        L = program.gram.factor
        size = BYTES_AN_ENTRY * L.size * len(program.S.point) // L.shape[0]
        with memory_for("writing out the primal", size, 'Solve the dual with backend="smo".'):
            return self._written_out(program)

    def _written_out(self, program: Program) -> StandardQP:
        target, lower, upper, ridge = program.target, program.lower, program.upper, program.ridge
        p, m, z = self._parts()
        identity = sp.identity(len(lower), format="csc")
        margins = sp.csr_matrix(program.Q.factor())
        parts = [margins, program.E.tocsr(), identity[:, p], -identity[:, m], identity[:, z]]
        constraints = sp.hstack(parts, format="csc")
        d, k, signed = margins.shape[1], len(program.cost), p.sum() + m.sum()
        nonnegative = sp.eye(signed, constraints.shape[1], d + k)
        curvature = np.concatenate([np.ones(d), np.zeros(k + signed), 1 / ridge[z]])
        prices = np.concatenate([np.zeros(d), program.cost, upper[p], -lower[m], np.zeros(z.sum())])
        return StandardQP(
            P=sp.diags(self._scale * curvature, format="csc"),
            q=self._scale * prices,
            A=sp.vstack([constraints, nonnegative], format="csc"),
            l=np.concatenate([target, np.zeros(signed)]),
            u=np.concatenate([np.where(lower == 0, np.inf, target), np.full(signed, np.inf)]),
        )

    def outline(self) -> Outline:
        d = self.formulation
        variables = [f"w{j}" for j in range(d.Q.width)] + [f"u{k}" for k in range(len(d.cost))]
        for part, rows in zip("pmz", self._parts(), strict=True):
            variables += [f"{part}{row}" for row in d.live[rows]]
        curvature = self._scale / max(d.ridge[d.live].max(), 1.0)
        norm = yardsticks.typical(self.program().norms)
        return Outline(variables, [f"r{row}" for row in d.live], curvature, norm)

    def from_qp(self, result: Result) -> Answer:
        if result.y is None:
            raise DeclinedError("a primal needs the backend's multipliers y, which are −α")
        d, k = self.formulation.Q.width, len(self.formulation.cost)
        alpha = -result.y[: len(self.formulation.live)] / self._scale
        return self._answer(alpha, result.x[d : d + k], result.x[:d])

    def to_x(self, answer: Answer) -> Floats:
        d, program = self.formulation, self.program()
        alpha = answer.alpha[d.live] / self.alpha_unit
        w, smooth = program.Q.weights(alpha), program.ridge * alpha
        if (u := self.to_u(answer)) is None:
            u = np.zeros(len(d.cost))
        rest = program.gradient(alpha, w) - program.E @ u
        p, m, z = self._parts()
        return np.concatenate([w, u, rest[p].clip(0), (-rest[m]).clip(0), smooth[z]])

    def _parts(self) -> tuple[Mask, Mask, Mask]:
        """Which live rows have each of p, m and z."""
        d = self.formulation
        lower, upper, ridge = d.lower[d.live], d.upper[d.live], d.ridge[d.live]
        return np.isfinite(upper), np.isfinite(lower) & (lower != 0), ridge > 0

"""The dual: maximise t'α − ½α'(Q + diag(ridge))α over a box, with E'α = c."""

from typing import Any

import numpy as np

from qpsvm.declaration.declaration import FIELDS
from qpsvm.kernels import Linear
from qpsvm.problems.problem import Answer, Problem
from qpsvm.qp import BoxQP, Result
from qpsvm.runtime.rational import fractions
from qpsvm.runtime.validation import Array


class Dual(Problem):
    """The dual problem. Its x is α, and the multipliers of its equalities are b, ρ or ε."""

    def to_qp(self) -> BoxQP:
        d = self.formulation
        scales = d.scales.in_units(self.alpha_unit, self.output_unit)
        return BoxQP(d.gram, **self._rows(), scales=scales, rational=self.rational)

    def from_qp(self, result: Result) -> Answer:
        if result.exact is not None:  # in the declaration's own units already
            x, y = (np.array(values, float) for values in result.exact[:2])
            return Dual(self.formulation)._exact_answer(result.exact[0], x, y)
        u = None if result.y is None else result.y[: len(self.formulation.names)]
        return self._answer(result.x, u, result.w)

    def to_x(self, answer: Answer) -> Array:
        return answer.alpha[self.formulation.live] / self.alpha_unit

    def rational(self) -> dict[str, Any]:
        """The live rows and their kernel matrix K, in fractions, and the QP's unit of α."""
        d = self.formulation

        def convert(value: Any, rows: Array) -> Any:
            return fractions(np.asarray(value)[rows] if np.ndim(value) else value)

        table = d.table(convert, d.live)
        samples, position = np.unique(d.index[d.live], return_inverse=True)
        if d.gram.allowance:
            K = fractions(d.gram.block(samples, samples))
        else:
            K = d.kernel.rational(d.kernel.subset(d.X, samples, samples))
        if d.sphere:  # its declared targets are rounded
            table[FIELDS.index("target")] = K.diagonal()[position] / 2
        return dict(zip(FIELDS, table, strict=False)) | {
            "unit": fractions(self.alpha_unit),
            "K": K[np.ix_(position, position)],
            "E": np.array(table[len(FIELDS) :], object).reshape(-1, len(d.live)).T,
            "cost": np.array([cost.evaluate(fractions) for cost in d.costs], object),
        }

    def _exact_answer(self, exact: Array, alpha: Array, u: Array) -> Answer:
        d = self.formulation
        # A fraction such as C/n and the declaration's float for it may differ in the last bit.
        for bound in (d.lower[d.live], d.upper[d.live]):
            alpha = np.where(np.isclose(alpha, bound, rtol=1e-15, atol=0), bound, alpha)
        if d.gram.features is None:
            return self._answer(alpha, u, None)
        exactly = isinstance(d.kernel, Linear) and d.origin is not None
        points = (d.X if exactly else d.gram.features)[d.index[d.live]]
        w = (exact * fractions(d.sign[d.live])) @ fractions(points)
        w = (w - fractions(d.w_origin) if exactly else w).astype(float)
        return self._answer(alpha, u - d.displacement(w), w)

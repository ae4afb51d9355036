"""Which backends "auto" tries, and in what order."""

import math
from dataclasses import dataclass, replace

import scipy.sparse as sp

from qpsvm.backends import CVXPY, IPM, OSQP, SMO, Coordinate, Exact
from qpsvm.errors import DeclinedError
from qpsvm.formulations import Formulation
from qpsvm.kernels.gram import TALL
from qpsvm.problems import Problem
from qpsvm.qp import QP, Backend, Options, Result
from qpsvm.qp.box import as_box


def plan_for(formulation: Formulation, side: Problem) -> list[Backend]:
    """The backends to try, the likely fastest first."""
    if side.side == "primal":
        return [CVXPY(), OSQP()]
    rows = len(formulation.live)
    plan = (_for_kernel if formulation.gram.features is None else _for_features)(formulation)
    return plan + [last for last, most in ((CVXPY(), 1000), (Exact(), 100)) if rows <= most]


def _for_features(d: Formulation) -> list[Backend]:
    width = d.gram.features.shape[1]
    tall = width <= min(len(d.live) / 2, 2000)
    plan: list[Backend] = [IPM(), SMO()] if tall else [SMO(), IPM()] if width <= 4000 else [SMO()]
    if sp.issparse(d.gram.features):
        plan.insert(1 if tall and width <= 500 else 0, Coordinate())
    elif tall and width > 300:
        plan.insert(0, _IfEasy(width))
    return plan


def _for_kernel(d: Formulation) -> list[Backend]:
    plan: list[Backend] = [SMO(), IPM()] if d.n <= 4000 else [SMO()]
    if d.n <= TALL or d.kernel.strictly_positive:
        return plan
    # At a low rank pairs converge slowly if C is large, and are slower still to refute a margin.
    rank = d.gram.low_rank(500 if d.capacity == math.inf else 100)
    return [_IfEasy(rank), _IfThin(), *plan] if rank else plan


@dataclass(frozen=True)
class _IfEasy:
    """A short run of `SMO`. It ends an easy problem long before `IPM`, which pays rank² a row."""

    rank: int
    name = SMO.name

    def solve(self, qp: QP, options: Options) -> Result:
        steps = 100 * self.rank + 4 * len(qp.q)
        result = SMO().solve(qp, replace(options, max_iter=min(options.max_iter or steps, steps)))
        if result.limit and result.iterations >= steps:
            raise DeclinedError("the problem is not easy")
        return result


class _IfThin(IPM):
    """`IPM`, unless rare features raise the rank far above that of a sample."""

    def solve(self, qp: QP, options: Options) -> Result:
        if as_box(qp, self.name).gram.thin_factor is None:
            raise DeclinedError("the rank is not low")
        return super().solve(qp, options)

"""Which backends "auto" tries, and in what order."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from qpsvm.backends import CVXPY, IPM, OSQP, SMO, Coordinate
from qpsvm.errors import DeclinedError
from qpsvm.formulations import Formulation
from qpsvm.kernels.gram import TALL
from qpsvm.problems import Problem
from qpsvm.qp import QP, Backend, Options, Result
from qpsvm.qp.box import as_box

# The terms of f, in units of T, from which a polynomial kernel's own values would round too much.
CANCELLING = 1e7
QUICK = 300  # samples; on so few, every backend gives up within a second or so


def plan_for(side: Problem) -> Iterator[tuple[Problem, Backend]]:
    """The problems and backends to try, the likely fastest first.

    A polynomial kernel is also tried on its monomials: last, or first if its values would cancel
    and the problem is too large to find that out quickly.
    """
    d = side.formulation
    terms = d.scales.capacity * float(np.median(d.norms)) ** 2
    cancels = d.n > QUICK and math.inf > terms > CANCELLING * d.scales.target > 0
    for explicit in (cancels, not cancels):
        if (formulation := d.on_features() if explicit else d) is not None:
            problem = replace(side, formulation=formulation)
            yield from ((problem, backend) for backend in _backends(formulation, problem))


def _backends(formulation: Formulation, side: Problem) -> list[Backend]:
    if side.side == "primal":
        return [CVXPY(), OSQP()]
    rows = len(formulation.live)
    plan = (_for_kernel if formulation.gram.features is None else _for_features)(formulation)
    return [*plan, CVXPY()] if rows <= 1000 else plan


def _for_features(d: Formulation) -> list[Backend]:
    width = d.Q.width + len(d.cost)
    tall = width <= min(len(d.live) / 2, 2000)
    plan: list[Backend] = [IPM(), SMO()] if tall else [SMO(), IPM()] if width <= 4000 else [SMO()]
    if sp.issparse(d.gram.features):
        plan.insert(1 if tall and width <= 500 else 0, Coordinate())
    elif tall and width > 300:
        plan.insert(0, _IfEasy(width))
    return plan


def _for_kernel(d: Formulation) -> list[Backend]:
    plan: list[Backend] = (
        [SMO(), IPM()] if d.S.points * d.S.outputs + len(d.cost) <= 4000 else [SMO()]
    )
    if d.n <= TALL or len(d.cost) > 100 or d.kernel.strictly_positive:
        return plan
    # At a low rank pairs converge slowly if C is large, and are slower still to refute a margin.
    rank = d.gram.low_rank(500 if d.scales.capacity == math.inf else 100)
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

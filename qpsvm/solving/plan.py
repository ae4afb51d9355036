"""Which backends a solve tries, and in what order. Nothing else picks one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from qpsvm.backends import CVXPY, IPM, OSQP, SMO, Auto, Coordinate, as_backend, offers
from qpsvm.errors import DeclinedError
from qpsvm.formulations import Formulation
from qpsvm.kernels.gram import TALL
from qpsvm.problems import Problem
from qpsvm.qp import QP, Backend, Options, Result
from qpsvm.runtime.validation import is_sparse

# The terms of f, in units of T, from which a polynomial kernel's own values would round too much.
CANCELLING = 1e7
QUICK = 300  # samples; on so few, every backend gives up within a second or so
LAST_RESORT_ROWS = 1000  # a general engine takes seconds on these

# The interior-point method, by the columns of its system.
MAX_COLUMNS, MAX_SECONDS = 4000, 200.0  # past these it is not tried at all
FIRST_COLUMNS, ROWS_A_COLUMN = 2000, 2  # up to these, on so many rows, it goes before SMO
DENSE_COLUMNS = 300  # past these, SMO ends an easy problem sooner
SPARSE_COLUMNS = 500  # past these, coordinate ascent on sparse data is sooner still
# Up to this rank pairs converge slowly if C is large, and are slower still to refute a hard margin.
LOW_RANK, LOW_RANK_IF_HARD = 100, 500
BRIEF_STEPS_A_COLUMN, BRIEF_STEPS_A_ROW = 100, 4  # these cost less than a few of its steps


def is_automatic(backend: object) -> bool:
    """Whether `backend` leaves the choice to the plan."""
    return isinstance(backend, Auto) or isinstance(backend, str) and backend == Auto.name


def plan_for(side: Problem, backend: str | Auto | Backend) -> Iterator[tuple[Problem, Backend]]:
    """The problems and backends to try, the likely fastest first. Each is chosen only when due."""
    if side.formulation.gram.doubt:
        return ((side, each) for each in _without_convexity(side, backend))
    if not is_automatic(backend):
        return iter([(side, as_backend(backend))])
    smo = backend.smo if isinstance(backend, Auto) else SMO()
    return (
        (problem, candidate)
        for problem in _forms(side)
        for candidate in _candidates(problem, smo)
        if not offers.declines(candidate, problem.formulation, problem.side)
    )


def _without_convexity(side: Problem, backend: str | Auto | Backend) -> list[Backend]:
    """Pairs climb whatever the curvature. The other methods need a factor of K."""
    if is_automatic(backend):
        backend = backend.smo if isinstance(backend, Auto) else SMO()
    smo = as_backend(backend)
    if side.side != "dual" or not isinstance(smo, SMO):
        raise DeclinedError(
            f'{side.formulation.gram.doubt}, so only the dual can be solved, with backend="smo"'
        )
    # A Newton step speeds up the end, but is lost where no damping makes the face concave.
    return [smo, replace(smo, newton=False)] if smo.newton else [smo]


def _forms(side: Problem) -> Iterator[Problem]:
    """The problem, and for a polynomial kernel the same on its monomials.

    Those go first if its values would cancel, and it is too large to find that out quickly.
    """
    d = side.formulation
    terms = d.scales.capacity * float(np.median(d.norms)) ** 2
    cancels = d.n > QUICK and math.inf > terms > CANCELLING * d.scales.target > 0
    for explicit in (cancels, not cancels):
        if (formulation := d.on_features() if explicit else d) is not None:
            yield replace(side, formulation=formulation)


def _candidates(problem: Problem, smo: SMO) -> Iterator[Backend]:
    d = problem.formulation
    if problem.side == "primal":
        yield from (CVXPY(), OSQP())
        return
    yield from _for_features(d, smo) if d.Q.explicit else _for_kernel(d, smo)
    if len(d.live) <= LAST_RESORT_ROWS:
        yield CVXPY()


def _for_features(d: Formulation, smo: SMO) -> list[Backend]:
    columns, sparse = IPM().columns(d), is_sparse(d.gram.features)
    ipm: list[Backend] = [IPM()] if _suits_ipm(d) else []
    cd: list[Backend] = [Coordinate()] if sparse else []
    if not ipm or columns > min(len(d.live) / ROWS_A_COLUMN, FIRST_COLUMNS):
        return [*cd, smo, *ipm]
    if sparse:
        return [*ipm, *cd, smo] if columns <= SPARSE_COLUMNS else [*cd, *ipm, smo]
    return [_Brief(smo, columns), *ipm, smo] if columns > DENSE_COLUMNS else [*ipm, smo]


def _for_kernel(d: Formulation, smo: SMO) -> Iterator[Backend]:
    most = LOW_RANK_IF_HARD if d.scales.capacity == math.inf else LOW_RANK
    may_be_thin = d.n > TALL and not d.kernel.strictly_positive
    if may_be_thin and (rank := d.gram.low_rank(most)) and _suits_ipm(d):
        yield _Brief(smo, rank)
        if d.gram.thin_factor is not None:  # rare features can raise the rank far above a sample's
            yield from (IPM(), smo)
            return
    yield smo
    if d.S.points * d.S.outputs <= MAX_COLUMNS and _suits_ipm(d):
        yield IPM()


def _suits_ipm(d: Formulation) -> bool:
    return IPM().columns(d) <= MAX_COLUMNS and IPM().seconds(d, "dual") <= MAX_SECONDS


@dataclass(frozen=True)
class _Brief:
    """A short run of `smo`. It ends an easy problem long before `IPM`, which pays rank² a row."""

    smo: SMO
    rank: int
    name = SMO.name

    def solve(self, qp: QP, options: Options) -> Result:
        steps = BRIEF_STEPS_A_COLUMN * self.rank + BRIEF_STEPS_A_ROW * len(qp.q)
        brief = replace(options, max_iter=min(options.max_iter or steps, steps))
        result = self.smo.solve(qp, brief)
        if result.limit and result.iterations >= steps:
            raise DeclinedError("the problem is not easy")
        return result

"""All that a backend receives and returns."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple, Protocol

from qpsvm.runtime.validation import Floats, Ints, Objects, Sparse


class QP(Protocol):
    """minimise ½x'Px + q'x subject to l ≤ Ax ≤ u, with P and A as SciPy CSC matrices."""

    @property
    def P(self) -> Sparse:
        """The Hessian, which is symmetric."""

    @property
    def q(self) -> Floats:
        """The linear cost of each variable."""

    @property
    def A(self) -> Sparse:
        """The constraints, a row for each."""

    @property
    def l(self) -> Floats:
        """The lower bound of each row, which may be −∞."""

    @property
    def u(self) -> Floats:
        """The upper bound of each row, which may be +∞. For an equality it is `l`."""


@dataclass(frozen=True, eq=False)
class StandardQP:
    """A `QP` with its matrices written out."""

    P: Sparse
    q: Floats
    A: Sparse
    l: Floats
    u: Floats


class Step(NamedTuple):
    """One round of a solver.

    Attributes
    ----------
    rows : ndarray of int
        The rows that it worked on, ascending. Repeated rows move together, and are all listed.
    objective, violation : float
        The dual objective after it, and the largest KKT violation before it.
    alpha : ndarray
        The α of `rows` after it. No other α changed.
    """

    rows: Ints
    objective: float
    violation: float
    alpha: Floats


@dataclass(eq=False)
class Result:
    """A backend's answer. Only `x` is required, and nothing in it is taken on trust.

    Attributes
    ----------
    x, y : ndarray
        The minimiser and the multipliers, signed so that Px + q + A'y = 0. A primal needs `y`;
        a dual reads at most its leading entries, those of the equalities.
    status, engine, iterations
        The engine's own word, its name, and its count of iterations.
    limit : bool
        Whether an iteration or time limit stopped it.
    vertex : bool
        Whether x lies exactly on the bounds that are active, so that it may need no refining.
    w : ndarray, optional
        For a dual with explicit features, the weights, if known better than x determines them.
    trace, trace_start : list of Step, ndarray
        The rounds, if they were recorded, and the x before the first.
    exact : optional
        (x, y, objective) as fractions, for the problem that ``BoxQP.rational()`` returned.
    """

    x: Floats
    y: Floats | None = None
    status: str = "solved"
    engine: str = ""
    iterations: int = 0
    limit: bool = False
    vertex: bool = False
    w: Floats | None = None
    trace: list[Step] = field(default_factory=list)
    exact: tuple[Objects, Objects, Fraction] | None = None
    trace_start: Floats | None = None


@dataclass(frozen=True)
class Options:
    """The tolerance that the certificate will apply, the limits, and a starting x."""

    tol: float = 1e-6
    max_iter: int | None = None
    time_limit: float | None = None
    start: Floats | None = None


class Backend(Protocol):
    """Anything with a name that solves a QP. It raises `DeclinedError` for one it cannot take."""

    @property
    def name(self) -> str:
        """Its label in `solution.backend` and in tables."""

    def solve(self, qp: QP, options: Options) -> Result:
        """The minimiser of `qp`, or the last iterate if a limit in `options` comes first."""

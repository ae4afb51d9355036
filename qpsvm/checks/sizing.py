"""The size, density and conditioning of a formulation's two QPs, without writing either out."""

from dataclasses import dataclass, fields

import numpy as np

from qpsvm.formulations import Formulation
from qpsvm.kernels.gram import TALL, FeatureGram
from qpsvm.problems import Problem
from qpsvm.qp import Program, RowGram
from qpsvm.qp.rowgram import WIDE
from qpsvm.runtime.tables import Column, Tabular
from qpsvm.runtime.validation import EPS, Floats, Ints, is_sparse
from qpsvm.solving import formulation_of

MOST_ROWS = 1000  # their eigenvalues take a tenth of a second
MOST_POINTS = 3000  # that those rows look at: their Gram matrix takes 72 MB
MOST_ENTRIES = 4_000_000  # of the primal's constraint matrix, that are formed to be counted
HEADINGS = {"nonzeros": "non-zeros", "rank": "rank P", "condition": "cond P"}
HEADINGS["constraint_condition"] = "cond A"
STYLES = {"side": "", "density": ".2g", "condition": ".1e", "constraint_condition": ".1e"}


@dataclass(frozen=True)
class Size:
    """One side as minimise ½x'Px + q'x subject to l ≤ Ax ≤ u, and bounds on x.

    Attributes
    ----------
    variables, constraints, bounds : int
        The length of x, the rows of A, and the finite bounds on single variables.
    nonzeros, density
        The entries of P and A that are not 0, and their share of all.
    rank : int
        Of P, to rounding.
    condition, constraint_condition : float or None
        Of P and of A: the largest singular value over the least that is not 0 to rounding.
    estimated : bool
        Whether the last five come from a sample of the rows.
    """

    side: str
    variables: int
    constraints: int
    bounds: int
    nonzeros: int
    density: float
    rank: int
    condition: float | None
    constraint_condition: float | None
    estimated: bool


@dataclass(frozen=True, repr=False)
class Sizes(Tabular):
    """The `Size` of each side. `notes` says what was estimated, and how."""

    primal: Size
    dual: Size
    notes: tuple[str, ...] = ()

    def _columns(self) -> list[Column]:
        sides, names = (self.primal, self.dual), [f.name for f in fields(Size)][:-1]
        columns = [
            Column(HEADINGS.get(n, n), [getattr(s, n) for s in sides], STYLES.get(n, ",d"))
            for n in names
        ]
        return [
            *columns,
            Column("figures", ["estimated" if s.estimated else "exact" for s in sides]),
        ]

    def _captions(self) -> tuple[list[str], list[str]]:
        return [], list(self.notes)


def sizes(formulation: Formulation | Problem) -> Sizes:
    """The size, density and conditioning of the primal and the dual QP, for any number of rows."""
    d = formulation_of(formulation).dual.program()
    rows = _sample(d)
    Q, E = d.Q.block(rows), d.E.take(rows).tocsr()
    EE, notes = (E @ E.T).toarray(), []
    if len(rows) < len(d.live):
        notes.append(
            f"Estimated from {len(rows):,} of {len(d.live):,} rows. The ranks and condition "
            "numbers that need the data are the sample's, and the whole QP's may be far larger."
        )
    if not _has_factor(d):
        notes.append("The kernel was not factored: w is counted as one entry for each point.")
    return Sizes(_primal(d, rows, Q + EE), _dual(d, rows, Q, EE), tuple(notes))


def _sample(d: Program) -> Ints:
    """Random live rows, or all of them, in a number whose block of Q is cheap."""
    rows = np.random.default_rng(0).permutation(d.live)[:MOST_ROWS]
    while len(d.S.take(rows[d.S.lengths[rows] <= WIDE]).compressed()[0]) > MOST_POINTS:
        rows = rows[: len(rows) // 2]
    return rows


def _has_factor(d: Program) -> bool:
    return d.Q.explicit or d.S.points <= TALL


def _dual(d: Program, rows: Ints, Q: Floats, EE: Floats) -> Size:
    m, k, H = len(d.live), len(d.cost), d.hessian(rows, Q.copy())
    diagonal, share = np.count_nonzero(H.diagonal()), len(rows) / m
    pairs = len(rows) * (len(rows) - 1) / (m * (m - 1)) if m > 1 else 1.0
    in_P = round(diagonal / share + (np.count_nonzero(H) - diagonal) / pairs)
    nonzeros = in_P + int(np.count_nonzero(d.E.take(d.live).value))
    bounds = int(np.isfinite(d.lower[d.live]).sum() + np.isfinite(d.upper[d.live]).sum())
    curvatures = _spectrum(H)
    conditions = _ratio(curvatures), _ratio(np.sqrt(_spectrum(EE)))
    density = nonzeros / (m * (m + k))
    return Size("dual", m, k, bounds, nonzeros, density, len(curvatures), *conditions, share < 1)


def _primal(d: Program, rows: Ints, AA: Floats) -> Size:
    """`AA` is AA' on `rows`, without the columns of the slacks."""
    m, ridge = len(d.live), d.ridge[d.live]
    signed = np.isfinite(d.upper).astype(int) + (np.isfinite(d.lower) & (d.lower != 0))
    slacks = signed + (d.ridge > 0)  # each row's parts of ξ; see `Primal`
    width, in_margins, counted = _margins(d, rows)
    variables = width + len(d.cost) + int(slacks[d.live].sum())
    rank = width + int(np.count_nonzero(ridge))
    nonzeros = rank + in_margins + int(np.count_nonzero(d.E.take(d.live).value))
    nonzeros += int(slacks[d.live].sum())
    singular = np.sqrt(_spectrum(AA + np.diag(slacks[rows])))
    conditions = _ratio(np.append(1 / ridge[ridge > 0], 1.0)), _ratio(singular)
    density, bounds = nonzeros / (variables * (variables + m)), int(signed[d.live].sum())
    return Size("primal", variables, m, bounds, nonzeros, density, rank, *conditions, counted < m)


def _margins(d: Program, rows: Ints) -> tuple[int, int, int]:
    """The length of w, the non-zeros that multiply it, and the rows on which they were counted."""
    if not _has_factor(d):  # a triangular factor of full rank
        per_row = np.minimum(d.S.lengths[d.live] / 2, d.S.outputs) * (d.S.points + 1)
        return d.S.points * d.S.outputs, round(per_row.sum()), 0
    L = d.gram.factor
    entries = max(L.size / L.shape[0], 1) * d.S.outputs
    rows = rows[: max(int(MOST_ENTRIES / entries), 1)]
    points, S = d.S.take(rows).compressed()
    A = RowGram(S, FeatureGram(L[points])).factor()
    count = np.count_nonzero(A.data if is_sparse(A) else A)
    return d.Q.width, round(count * len(d.live) / len(rows)), len(rows)


def _spectrum(matrix: Floats) -> Floats:
    """The eigenvalues above rounding, by the rule of ``numpy.linalg.matrix_rank``."""
    values = np.linalg.eigvalsh(matrix).astype(float)
    return values[values > len(values) * EPS * max(values[-1], 0.0)]


def _ratio(values: Floats) -> float | None:
    return float(values.max() / values.min()) if len(values) else None

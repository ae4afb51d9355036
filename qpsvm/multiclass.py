"""Any number of classes, by one two-class problem for each pair."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from qpsvm.certificate import KKTReport
from qpsvm.errors import InputError, QPSVMError
from qpsvm.fitting import Fitter, Kind, Pieces, Solver, Space, Task, Together, workers
from qpsvm.fitting.kept import Kept
from qpsvm.fitting.task import by_sample, training_points, unbound
from qpsvm.formulations import Formulation, inputs, signs
from qpsvm.formulations.inputs import ClassWeight
from qpsvm.kernels import Kernel, Linear
from qpsvm.kernels.algebra import GRAM_MATRICES, KernelLike, as_kernel
from qpsvm.kernels.indefinite import unwrapped
from qpsvm.model import Model, column_names, explicit_features
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import Floats, Ints, Labels, Matrix, Samples, dense
from qpsvm.solving import Solution, solve

# Pairs that no batch takes go on threads from this many entries of X each. Smaller ones are mostly
# Python, at which threads only take turns. From THREADED_ROWS on, one pair keeps every thread busy.
THREADED_ENTRIES, THREADED_ROWS = 150_000, 5000
JOB_SAMPLES = 2**17  # over the pairs of one batch: enough to repay its declaration


@dataclass(frozen=True, eq=False)
class Pair:
    """What is kept of one pair's `Solution`; all of them would hold X once for each class.

    `rows` are the rows of X that `coef` and `kkt` refer to, and `w` is that of its
    model. The rest is as in `Solution`.
    """

    rows: Ints
    coef: Floats
    b: float
    w: Floats | None
    variables: dict[str, float]
    objective: float
    kkt: KKTReport
    iterations: int


@dataclass(eq=False, repr=False)
class OneVsOne:
    """The solutions of all pairs of classes, in the order (0, 1), (0, 2), …, (1, 2), ….

    Attributes
    ----------
    classes, class_weight : ndarray
        The labels that have any weight, in order, and the factor on the weights of each.
    codes : ndarray
        Each sample's position in `classes`, or −1 if its weight is zero.
    """

    X: Matrix
    kernel: Kernel
    feature_names: tuple[str, ...] | None
    classes: Labels
    class_weight: Floats
    codes: Ints
    _parts: Sequence[Kept]

    @cached_property
    def solutions(self) -> list[Pair]:
        """What is kept of each pair's solution."""
        found = [pair for part in self._parts for pair in self._pairs(part)]
        return [found[k] for k in self._order]

    @property
    def kkt(self) -> KKTReport:
        """The certificate of the worst pair."""
        reports = (part.verdict(int(part.shortfall.argmax())).kkt for part in self._parts)
        return max(reports, key=lambda kkt: (not kkt.stationary, not kkt.ok, kkt.shortfall))

    @property
    def iterations(self) -> Ints:
        """The solver's iterations for each pair."""
        return np.concatenate([part.iterations for part in self._parts])[self._order]

    @cached_property
    def coef(self) -> Floats:
        """Each sample's signed coefficient against each other class."""
        coef = np.zeros((len(self.codes), len(self.classes) - 1))
        for part in self._parts:
            rows, heads = part.rows.values, part.rows.starts[:-1]
            own = self.codes[rows]
            both = np.minimum.reduceat(own, heads) + np.maximum.reduceat(own, heads)
            other = np.repeat(both, part.rows.sizes) - own
            coef[rows, other - (other > own)] = part.coef
        return coef

    @cached_property
    def support(self) -> Ints:
        """The rows of X that any pair's decision function uses, sorted by class."""
        used = np.flatnonzero(self.coef.any(axis=1))
        return used[np.argsort(self.codes[used], kind="stable")]

    @cached_property
    def model(self) -> Model:
        """One model for all pairs, which keeps each support vector once."""
        explicit = isinstance(self.kernel, Linear) or any(p.w is not None for p in self._parts)
        used = self.support[:0] if explicit else self.support
        coef, b = self.coef[used], np.concatenate([part.b for part in self._parts])[self._order]
        w = np.vstack([self._weights(p) for p in self._parts])[self._order].T if explicit else None
        counts = np.bincount(self.codes[used], minlength=len(self.classes))
        shared = (self.classes, self.X.shape[1] if self.X.ndim == 2 else None, self.feature_names)
        vectors = self.kernel.landmarks(self.X, used)
        kernel, doubts = unwrapped(self.kernel), [part.doubt for part in self._parts if part.doubt]
        metadata = {"not_optimal": doubts[0]} if doubts else {}
        if len(self.classes) > 2:
            return Model(kernel, vectors, coef, b, w, *shared, counts=counts, metadata=metadata)
        w = None if w is None else w[:, 0]
        return Model(kernel, vectors, coef[:, 0], b.item(), w, *shared, metadata=metadata)

    def divided_by(self, name: str) -> Self:
        """The same with each f divided by its free variable `name`; see `Kept.divided`."""
        return replace(self, _parts=[part.divided(name) for part in self._parts])

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(np.concatenate([part.pairs for part in self._parts]), kind="stable")

    def _pairs(self, part: Kept) -> Iterator[Pair]:
        explicit = isinstance(self.kernel, Linear) or part.w is not None
        weights = self._weights(part) if explicit else [None] * len(part.pairs)
        for k, w in enumerate(weights):
            f = part.rows.at(k), part.coef_at(k), float(part.b[k]), w
            yield Pair(*f, *part.verdict(k), int(part.iterations[k]))

    def _weights(self, part: Kept) -> Floats:
        """A row for each pair."""
        if part.w is not None:
            return part.w[None]
        used, columns = np.unique(part.rows.values, return_inverse=True)
        coef = sp.csr_matrix((part.coef, columns, part.rows.starts))
        return dense(coef @ explicit_features(self.kernel, self.X[used]))

    def __repr__(self) -> str:
        # A part is a single pair, or pairs that a batch has certified.
        certified = sum(len(part.pairs) for part in self._parts if part.verdict(0).kkt.ok)
        return (
            f"OneVsOne({len(self.classes)} classes, {certified} of {len(self._order)} "
            f"pairs optimal, {len(self.support)} support vectors)"
        )


def one_vs_one(
    make: Callable[..., Formulation],
    X: Samples,
    y: ArrayLike,
    *,
    kernel: KernelLike = None,
    sample_weight: ArrayLike | None = None,
    class_weight: ClassWeight = None,
    solver: Callable[..., Solution] | Solver = solve,
    **options: Any,
) -> OneVsOne:
    """Solve a two-class formulation for each pair of classes. Two classes make one pair.

    Under `joblib.parallel_config` the pairs run on its workers.

    Parameters
    ----------
    make : callable
        Such as ``functools.partial(SoftMargin, C=10)``. It is called as ``make(X, y, kernel=...)``
        on the rows of a pair, with y = −1 for the first class and +1 for the second. It also gets
        the weights that are given; if it takes no `class_weight`, that is part of `sample_weight`.
    kernel, sample_weight, class_weight
        As in `SoftMargin`. ``gamma="scale"`` and "balanced" are settled once, on all rows.
    solver, **options
        Each pair is solved by ``solver(formulation, **options)``. For `solve` with no option but
        `tol`, compiled batches solve and certify the pairs that they can.
    """
    names = column_names(X)
    make, bound = unbound(make, np.shape(y)[0] if np.ndim(y) else 0)
    given = {"kernel": kernel, "sample_weight": sample_weight, "class_weight": class_weight}
    bound |= {name: value for name, value in given.items() if value is not None}
    kernel, sample_weight, class_weight = (bound.pop(name, None) for name in given)
    kernel = as_kernel(kernel)
    X = training_points(kernel, X)
    n = X.shape[0]
    signs.require_weights(make, sample_weight is not None, class_weight is not None)
    weight = inputs.weights(sample_weight, n)
    kernel = kernel.fit(X, weight)
    classes, codes = inputs.encode(y, n)
    solver = solver if isinstance(solver, Solver) else Solver.of(solver, options)
    task = Task(
        make, Kind.PAIRS, X, classes[codes], classes, codes, weight, by_sample(bound, n), solver
    )

    train = np.arange(n) if weight is None else np.flatnonzero(weight)
    pieces = Pieces.of(task, [train], class_weight)
    kept = pieces.factors[0] > 0
    if kept.sum() < 2:
        which = "" if kept.all() else " with any weight"
        raise InputError(
            f"y has only one class{which}, or none: {classes[kept].tolist()}; "
            "at least two are needed"
        )
    parts = _solved(task, Space(kernel, X, None), pieces)
    places = np.full(n, -1)
    places[train] = np.where(kept, np.cumsum(kept) - 1, -1)[codes[train]]
    result = OneVsOne(X, kernel, names, classes[kept], pieces.factors[0, kept], places, parts)
    if kernel.domain == GRAM_MATRICES:
        _ = result.model  # made now, it spares a copy of the caller's n × n matrix
    return result


def _solved(task: Task, space: Space, pieces: Pieces) -> list[Kept]:
    if len(pieces) == 1:
        with serial_blas():
            return _solve_pairs(task, space, pieces, named=False, lazy=False)
    rows = task.piece_size
    batched = Fitter(task, space, [{}]).batches(rows)
    large = rows / task.n * task.X.size >= THREADED_ENTRIES and rows < THREADED_ROWS
    team = workers.Team.of(None, threaded=large and not batched and len(task.classes) > 3)
    size = JOB_SAMPLES if batched and team.local else pieces.sizes.sum() / workers.JOBS
    # Reports can wait where a batch holds little meanwhile, and nothing that the caller may edit.
    lazy = team.local and task.row_wise and space.kernel.domain != GRAM_MATRICES
    work = partial(_solve_pairs, task, space, named=True, lazy=lazy)
    found = team.results("Pairs of classes", work, list(pieces.parts(size)))
    return [part for parts in found for part in parts]


def _solve_pairs(task: Task, space: Space, pieces: Pieces, named: bool, lazy: bool) -> list[Kept]:
    parts = []
    for found in Fitter(task, space, [{}]).fit(pieces):
        if isinstance(found, Together):
            parts += [Kept.together(found, lazy)] if len(found.problems) else []
            continue
        if named and isinstance(error := found.outcome, QPSVMError):
            first, second = np.unique(task.y[found.samples]).tolist()
            error.args = (f"classes {first!r} and {second!r}: {error}",)
        parts.append(Kept.alone(found))
    return parts

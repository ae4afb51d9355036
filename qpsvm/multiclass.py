"""Any number of classes, by one two-class problem for each pair."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from qpsvm.certificate import KKTReport
from qpsvm.errors import InputError, QPSVMError
from qpsvm.fitting import Alone, Fitter, Kind, Pieces, Solver, Space, Task, Together, workers
from qpsvm.fitting.pieces import Lists
from qpsvm.fitting.task import by_sample, training_points, unbound
from qpsvm.formulations import Formulation, inputs, signs
from qpsvm.kernels import Kernel, Linear
from qpsvm.kernels.supplied import GRAM_MATRICES, as_kernel
from qpsvm.model import Model, column_names, explicit_features
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.validation import Array, Floats, Ints, Matrix
from qpsvm.solving import Solution, batch, solve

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

    rows: Array
    coef: Array
    b: float
    w: Array | None
    variables: dict[str, float]
    objective: float
    kkt: KKTReport
    iterations: int


class _Answers(NamedTuple):
    """Some pairs as arrays. Pair ``pairs[k]`` has the samples ``rows.at(k)``, with their `coef`."""

    pairs: Ints
    rows: Lists
    coef: Floats
    b: Floats
    iterations: Ints
    shortfall: Floats
    w: Floats | None  # of a single pair, if it does not follow from `coef`
    source: Together | tuple[dict[str, float], float, KKTReport]

    @classmethod
    def alone(cls, piece: Alone) -> Self:
        found, size = piece.solution, len(piece.samples)
        if len(found.coef) != size or len(found.formulation.parts.columns):
            raise InputError(
                "one against one keeps only a coefficient for each sample and a bias, but this "
                "declaration's f has further points or columns"
            )
        return cls(
            np.array([piece.pair]),
            Lists.of(piece.samples, [size]),
            found.coef,
            np.array([found.b]),
            np.array([found.iterations]),
            np.array([found.kkt.shortfall]),
            found.model.w if found.formulation.keeps_w else None,
            (found.variables, found.objective, found.kkt),
        )

    @classmethod
    def together(cls, found: Together) -> Self:
        answers, done, samples = found.answers, found.problems, found.pieces.samples()
        rows = Lists(np.arange(found.starts[-1]), found.starts).take(done)
        coef, sample = answers.coef[rows.values], answers.sample[rows.values]
        if not np.array_equal(sample, samples.values):  # a sample may have several rows, or none
            shift = np.arange(len(done)) * (samples.values.max() + 1)
            keys = samples.values + np.repeat(shift, samples.sizes)
            places = np.searchsorted(keys, sample + np.repeat(shift, rows.sizes))
            coef = np.bincount(places, coef, len(keys))
        numbers = answers.b[done], answers.iterations[done], answers.shortfall[done]
        return cls(found.pieces.pair, samples, coef, *numbers, None, found)

    def coef_at(self, k: int) -> Floats:
        return self.coef[self.rows.starts[k] : self.rows.starts[k + 1]]

    def variables(self, k: int) -> dict[str, Any]:
        if not isinstance(self.source, Together):
            return self.source[0]
        p = self.source.problems[k]
        u = self.source.answers.u[p]
        places = self.source.variables[p].items()
        return {name: float(u[at.start]) if at.stop == at.start + 1 else u[at] for name, at in places}

    def verdict(self, k: int) -> tuple[float, KKTReport]:
        """The objective and the certificate."""
        if not isinstance(self.source, Together):
            return self.source[1:]
        answers, p = self.source.answers, int(self.source.problems[k])
        return float(answers.objective[p]), answers.report(p)

    def divided(self, name: str) -> Self:
        """With each f divided by the free variable `name`, where that is positive."""
        by = np.array([self.variables(k).get(name, 1.0) for k in range(len(self.pairs))])
        by[by <= 0] = 1
        w = None if self.w is None else self.w / by
        return self._replace(coef=self.coef / np.repeat(by, self.rows.sizes), b=self.b / by, w=w)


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
    classes: Array
    class_weight: Array
    codes: Array
    _parts: Sequence[_Answers]

    @cached_property
    def solutions(self) -> list[Pair]:
        """What is kept of each pair's solution."""
        found = [self._pair(part, k) for part in self._parts for k in range(len(part.pairs))]
        return [found[k] for k in self._order]

    @property
    def kkt(self) -> KKTReport:
        """The certificate of the worst pair."""
        part = max(self._parts, key=lambda part: part.shortfall.max())
        return part.verdict(int(part.shortfall.argmax()))[1]

    @property
    def iterations(self) -> Ints:
        """The solver's iterations for each pair."""
        return np.concatenate([part.iterations for part in self._parts])[self._order]

    @cached_property
    def coef(self) -> Array:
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
    def support(self) -> Array:
        """The rows of X that any pair's decision function uses, sorted by class."""
        used = np.flatnonzero(self.coef.any(axis=1))
        return used[np.argsort(self.codes[used], kind="stable")]

    @cached_property
    def model(self) -> Model:
        """One model for all pairs, which keeps each support vector once."""
        explicit = isinstance(self.kernel, Linear) or any(p.w is not None for p in self._parts)
        used = self.support[:0] if explicit else self.support
        coef, b = self.coef[used], np.concatenate([part.b for part in self._parts])[self._order]
        w = None
        if explicit:
            each = [self._weights(part, k) for part in self._parts for k in range(len(part.pairs))]
            w = np.array(each)[self._order].T
        counts = np.bincount(self.codes[used], minlength=len(self.classes))
        shared = (self.classes, self.X.shape[1] if self.X.ndim == 2 else None, self.feature_names)
        vectors = self.kernel.landmarks(self.X, used)
        if len(self.classes) > 2:
            return Model(self.kernel, vectors, coef, b, w, *shared, counts=counts)
        w = None if w is None else w[:, 0]
        return Model(self.kernel, vectors, coef[:, 0], b.item(), w, *shared)

    def divided_by(self, name: str) -> Self:
        """The same with each f divided by its free variable `name`, where that is positive."""
        return replace(self, _parts=[part.divided(name) for part in self._parts])

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(np.concatenate([part.pairs for part in self._parts]), kind="stable")

    def _pair(self, part: _Answers, k: int) -> Pair:
        w = self._weights(part, k) if isinstance(self.kernel, Linear) else part.w
        f = part.rows.at(k), part.coef_at(k), float(part.b[k]), w
        return Pair(*f, part.variables(k), *part.verdict(k), int(part.iterations[k]))

    def _weights(self, part: _Answers, k: int) -> Array:
        if part.w is not None:
            return part.w
        return explicit_features(self.kernel, self.X[part.rows.at(k)]).T @ part.coef_at(k)

    def __repr__(self) -> str:
        certified = sum(
            len(part.pairs) for part in self._parts if part.verdict(0)[1].ok
        )  # a batch holds only certified pairs
        return (
            f"OneVsOne({len(self.classes)} classes, {certified} of {len(self._order)} "
            f"pairs optimal, {len(self.support)} support vectors)"
        )


def one_vs_one(
    make: Callable[..., Formulation],
    X: Any,
    y: Any,
    *,
    kernel: Any = None,
    sample_weight: Any = None,
    class_weight: Any = None,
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


def _solved(task: Task, space: Space, pieces: Pieces) -> list[_Answers]:
    work = partial(_solve_pairs, task, space, len(pieces) > 1)
    if len(pieces) == 1:
        return work(pieces)
    rows = task.piece_size
    batched = rows <= batch.MAX_ROWS and Fitter(task, space, [{}]).batches
    large = rows / task.n * task.X.size >= THREADED_ENTRIES and rows < THREADED_ROWS
    team = workers.Team.of(None, threaded=large and not batched and len(task.classes) > 3)
    size = JOB_SAMPLES if batched and team.local else pieces.sizes.sum() / workers.JOBS
    found = team.results("Pairs of classes", work, list(pieces.parts(size)))
    return [part for parts in found for part in parts]


def _solve_pairs(task: Task, space: Space, named: bool, pieces: Pieces) -> list[_Answers]:
    parts = []
    for found in Fitter(task, space, [{}]).fit(pieces):
        if isinstance(found, Together):
            parts += [_Answers.together(found)] if len(found.problems) else []
            continue
        if named and isinstance(error := found.outcome, QPSVMError):
            first, second = np.unique(task.y[found.samples]).tolist()
            error.args = (f"classes {first!r} and {second!r}: {error}",)
        parts.append(_Answers.alone(found))
    return parts

"""The samples in the feature space of one kernel, whose values many problems share."""

import threading
from collections.abc import Callable

import numpy as np

from qpsvm.errors import InputError
from qpsvm.fitting.task import Task
from qpsvm.formulations import Formulation
from qpsvm.formulations.geometry import known_gram, same_points
from qpsvm.kernels import Indefinite, Kernel, psd
from qpsvm.kernels.algebra import GRAM_MATRICES
from qpsvm.kernels.gram import Gram, StoredGram
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.ownership import frozen, private
from qpsvm.runtime.validation import Floats, Ints, Matrix

# Nanoseconds. Scattered reads from a large matrix are not free, so a solver may keep its own copy.
SCATTERED_COST = 1.6


class Space:
    """A fitted kernel on the samples X.

    `budget` is the bytes that its whole Gram matrix may be stored in. With None, not even a kernel
    that has to be checked is stored: each problem checks its own part.
    """

    def __init__(self, kernel: Kernel, X: Matrix, budget: float | None) -> None:
        self.kernel, self.X, self._budget = kernel, X, budget
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[object, ...]:
        return Space, (self.kernel, self.X, self._budget)  # values are sooner computed than sent

    @property
    def gram(self) -> Gram | None:
        """The Gram matrix of all samples, if it is known to be positive semidefinite."""
        with self._lock:
            return self._gram

    @property
    def stored(self) -> StoredGram | None:
        """`gram`, if it was stored for the problems to share."""
        gram = None if self._budget is None else self.gram
        return gram if isinstance(gram, StoredGram) else None

    @cached_property
    def _gram(self) -> Gram | None:
        if self._budget is None and not self.kernel.psd:
            return None
        gram = self.kernel.gram(self.X)
        if not np.isfinite(gram.diagonal).all():
            return None  # the formulation says where the kernel overflows
        if not self.kernel.psd:
            return psd.checked(gram)  # once, since every principal submatrix inherits it
        fits = 8 * gram.shape[0] ** 2 <= (self._budget or 0)
        if not fits or gram.features is not None or isinstance(gram, StoredGram):
            return gram
        stored = StoredGram(gram.full(), symmetric=True)
        vars(stored).update(twins=gram.twins, allowance=gram.allowance)
        return stored

    def points(self, samples: Ints) -> Matrix:
        """The X of a problem on `samples`, which it can keep without a further copy."""
        return _subset(self.kernel, self.X, samples)

    def new_points(self, test: Ints, samples: Ints) -> Matrix:
        """The samples `test`, as a model that was trained on `samples` takes them."""
        return self.kernel.subset(self.X, test, samples)

    def declare(self, X: Matrix, samples: Ints, make: Callable[[], Formulation]) -> Formulation:
        """``make()``, a declaration on the points X of `samples`, with any stored kernel values."""
        if (stored := self.stored) is None:
            return make()
        with known_gram(X, self.kernel, _Part(stored, samples)):
            return make()

    def declare_whole(self, X: Matrix, make: Callable[[], Formulation]) -> Formulation:
        """``make()``, a declaration on the points X of all samples, with `gram` as it is."""
        assert self.gram is not None
        with known_gram(X, self.kernel, self.gram):
            return make()

    def spans(self, problem: Formulation, X: Matrix) -> bool:
        """Whether `problem`, declared on X, has f = Σ coefᵢ K(xᵢ, ·) + b over these points."""
        points, parts = problem.layout.points, problem.parts
        if len(parts.columns) or parts.unexplained or problem.sphere:
            return False
        return same_points(X, points) and _same(problem.kernel, self.kernel)


class _OwnColumns(Space):
    """A kernel that was fitted to part of a precomputed matrix, and knows only its columns."""

    def __init__(self, kernel: Kernel, X: Matrix, train: Ints) -> None:
        super().__init__(kernel, X, None)
        self._train, self._column = X[train], np.zeros(len(X), np.int64)
        self._column[train] = np.arange(len(train))

    @property
    def gram(self) -> None:
        return None

    def points(self, samples: Ints) -> Matrix:
        return _subset(self.kernel, self._train, self._column[samples])

    def new_points(self, test: Ints, samples: Ints) -> Matrix:
        return self.kernel.subset(self.X, test, self._column[samples])


class Spaces:
    """Keeps the space of the kernel that was asked for last. Jobs come in that order."""

    def __init__(self, task: Task, budget: float) -> None:
        self._task, self.budget, self._lock = task, budget, threading.Lock()
        self._last: Space | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return Spaces, (self._task, self.budget)

    def of(self, kernel: Kernel, train: Ints, reused: bool = True) -> Space:
        """The space of `kernel` fitted to `train`. It is shared unless the kernel adapts to that,
        as ``gamma="scale"`` does; its values are then stored only if they will be `reused`."""
        if isinstance(kernel, Indefinite):
            raise InputError(
                f"this search certifies every fit, which {kernel} does not allow; use "
                "Clipped(kernel), or scikit-learn's GridSearchCV on qpsvm.estimators"
            )
        task = self._task
        fitted = kernel.fit(_subset(kernel, task.X, train), task.weights(train))
        if _same(fitted, kernel):
            with self._lock:
                if self._last is None or self._last.kernel is not kernel:
                    self._last = Space(kernel, task.X, self.budget)
                return self._last
        if kernel.domain == GRAM_MATRICES:
            return _OwnColumns(fitted, kernel.subset(task.X, np.arange(task.n), train), train)
        return Space(fitted, task.X, self.budget if reused else None)


class _Part(Gram):
    """The part of a stored matrix that belongs to some samples."""

    cost = SCATTERED_COST

    def __init__(self, whole: StoredGram, samples: Ints) -> None:
        self._whole, self._samples, self.shape = whole, samples, (len(samples), len(samples))
        self.allowance = whole.allowance

    def block(self, rows: Ints, columns: Ints) -> Floats:
        return self._whole.block(self._samples[rows], self._samples[columns])

    def dot(self, rows: Ints, columns: Ints, coef: Floats) -> Floats:
        return self._whole.dot(self._samples[rows], self._samples[columns], coef)

    @cached_property
    def diagonal(self) -> Floats:
        return self._whole.diagonal[self._samples]

    @cached_property
    def twins(self) -> Ints:
        twins = self._whole.twins[self._samples]
        _, first, inverse = np.unique(twins, return_index=True, return_inverse=True)
        return first[inverse]


def _subset(kernel: Kernel, X: Matrix, rows: Ints) -> Matrix:
    if np.array_equal(rows, np.arange(X.shape[0])):
        return private(X)
    return frozen(kernel.subset(X, rows, rows))


def _same(one: Kernel, other: Kernel) -> bool:
    return one is other or one == other

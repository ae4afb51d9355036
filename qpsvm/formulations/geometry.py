"""The Gram matrix of a formulation's points: checked, centred, or shared with other problems."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from qpsvm.errors import InputError
from qpsvm.kernels import Indefinite, Kernel, Linear, PolynomialMap, psd
from qpsvm.kernels.gram import FeatureGram, Gram
from qpsvm.kernels.indefinite import checked_or_doubted
from qpsvm.qp import yardsticks
from qpsvm.runtime.validation import Floats, Ints, Matrix, dense, equal, is_sparse

CENTRE_SAMPLE = 1001  # the rows behind the median of each feature
DENSE_FROM = 0.25  # the share of non-zeros from which centring may fill a sparse matrix in

_known: ContextVar[tuple[Matrix, Kernel, Gram] | None] = ContextVar("known", default=None)


@contextmanager
def known_gram(X: Matrix, kernel: Kernel, gram: Gram) -> Iterator[None]:
    """Inside the block, a formulation on this X and kernel takes `gram`, which is checked."""
    token = _known.set((X, kernel, gram))
    try:
        yield
    finally:
        _known.reset(token)


def same_points(X: Matrix, Z: Matrix) -> bool:
    """Whether Z is X or, since a formulation always copies sparse points, a copy of such an X."""
    return X is Z or is_sparse(X) and is_sparse(Z) and equal(X, Z)


def gram_of(kernel: Kernel, X: Matrix, about: Ints | None) -> tuple[Gram, Floats | None]:
    """The Gram matrix, and the origin that its features are taken from, if that is not 0.

    `about` are the points to centre on, where that changes only the bias: far from them, ⟨x, z⟩
    would spend its digits on what the bias absorbs.
    """
    known = _known.get()
    if known and same_points(known[0], X) and (known[1] is kernel or known[1] == kernel):
        return known[2], None
    gram, origin = kernel.gram(X), None
    # Other models sum over support vectors, whose rounding the certificate must see.
    if about is not None and isinstance(kernel, Linear | PolynomialMap):
        gram, origin = _centred(gram, about)
    if not np.isfinite(gram.diagonal).all():
        row = np.flatnonzero(~np.isfinite(gram.diagonal))[0]
        raise InputError(f"{kernel} overflows on row {row} of X; scale the features")
    check = checked_or_doubted if isinstance(kernel, Indefinite) else psd.checked
    return gram if kernel.psd else check(gram), origin


def _centred(gram: Gram, about: Ints) -> tuple[Gram, Floats | None]:
    """`gram` about the median of each feature. A mean would follow one far row."""
    points = gram.features
    if is_sparse(points) and points.nnz <= DENSE_FROM * points.shape[0] * points.shape[1]:
        return gram, None
    points = dense(points)
    chosen = points[about[yardsticks.sample(len(about), CENTRE_SAMPLE)]]
    origin = np.partition(chosen, len(chosen) // 2, axis=0)[len(chosen) // 2]
    return FeatureGram(points - origin), origin

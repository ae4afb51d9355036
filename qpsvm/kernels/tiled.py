"""Lay data out for the compiled tiles, and share the tiles between threads."""

import math
from collections.abc import Callable
from copy import copy
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from qpsvm.kernels import tiles
from qpsvm.kernels.form import Form, Profile, Term
from qpsvm.kernels.gram import FunctionGram, Gram, first_copies, squared_norms
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.threads import for_slices
from qpsvm.runtime.validation import Floats, Ints, Matrix, Sparse, dense, is_sparse

PANEL, LEAST_PANEL = 256, 32  # columns a tile
SPARSE_BELOW = 0.2  # the density under which skipping zeros beats a matrix product
WIDE = 2000  # features; sparse points with more are not filled in, even a panel at a time
INVERTED_BELOW = 0.01  # the density under which a panel would be nearly all zeros
# ‖x‖² + ‖z‖² − 2⟨x,z⟩ is fast but cancels. Up to this scale·‖x‖² it keeps about 12 digits.
CANCELLATION_LIMIT = 4096.0
SINGLE_LIMIT = 256.0  # the same in float32: the farthest point keeps 4 digits, and a usual one 7
SINGLE_EPS, SINGLE_COST = 1e-7, 0.45  # a value's error, and its cost beside one in float64
# Using a value twice means writing it down. That pays from this cost on, in strips of so many
# columns, if this share of the columns are rows too.
MIRROR_COST, MIRROR_STRIP, MIRROR_SHARE = 3.0, 128, 0.75
MIRROR_ENTRIES = 2**28  # of K times outputs; the strips' sums then wait in 8 MB
NO_DENSE = np.empty((0, 0))
_NO_SPARSE: tiles.Compressed = (np.empty(0), np.empty(0, np.uint32), np.empty(0, np.int64))


class Layout(NamedTuple):
    """How points are converted for the tiles, and whether distances are then expanded."""

    convert: Callable[[Matrix], Matrix]
    expand: bool


def tiled_gram(form: Form, X: Matrix, Z: Matrix | None = None) -> Gram:
    """The Gram matrix of `form`, in the layout that is fastest without losing digits."""
    layout = _layout(form, X if Z is None else Z, _overlaps(form, X))
    if layout is None:
        return FunctionGram(partial(_on_used_features, form), X, Z)
    return TiledGram(
        form, layout.convert(X), None if Z is None else layout.convert(Z), layout.expand
    )


def tiled_against(form: Form, Z: Matrix) -> Callable[[Matrix], Gram]:
    """`tiled_gram` as a function of X, which lays Z out only once."""

    @cache
    def prepared(overlaps: bool) -> Callable[[Matrix], Gram]:
        layout = _layout(form, Z, overlaps)
        if layout is None:
            return lambda X: FunctionGram(partial(_on_used_features, form), X, Z)
        gram = TiledGram(form, layout.convert(Z), None, layout.expand)
        return lambda X: gram.with_rows(layout.convert(X))

    return lambda X: prepared(_overlaps(form, X))(X)


def _overlaps(form: Form, X: Matrix) -> bool:
    """Whether distances from X can be written with an overlap, which in the 1-norm needs X ≥ 0."""
    return form.term != Term.ABSOLUTE_DIFFERENCE or bool(X.min() >= 0)


def _layout(form: Form, right: Matrix, overlaps: bool) -> Layout | None:
    """The layout for these columns; None if they are too wide to be made dense."""

    def can_expand(points: Matrix) -> bool:
        if form.term == Term.ABSOLUTE_DIFFERENCE:
            sizes = abs(points).sum(axis=1)
            return points.min() >= 0 and abs(form.scale) * sizes.max() <= CANCELLATION_LIMIT
        smooth = form.profile in (Profile.EXP2, Profile.RECIPROCAL)
        return smooth and abs(form.scale) * squared_norms(points).max() <= CANCELLATION_LIMIT

    distance = form.term in (Term.SQUARED_DIFFERENCE, Term.ABSOLUTE_DIFFERENCE)
    wide = is_sparse(right) and right.shape[1] > WIDE
    if _density(right) < SPARSE_BELOW:
        if not distance or overlaps and can_expand(right):
            return Layout(sp.csr_matrix, expand=distance)
        if wide:
            return None
    if form.term == Term.SQUARED_DIFFERENCE:
        centre = np.asarray(right.mean(axis=0)).ravel()
        if can_expand(dense(right) - centre):
            return Layout(lambda points: dense(points) - centre, expand=True)
    return Layout(dense, expand=False)


class TiledGram(Gram):
    """A Gram matrix evaluated by `tiles.sweep`.

    With `expand`, a distance is written size(x) + size(z) − 2·overlap(x, z). The overlap is an
    inner product (or Σ min for the 1-norm), which BLAS and sparse data both compute faster.
    """

    def __init__(self, form: Form, X: Matrix, Z: Matrix, expand: bool) -> None:
        self._form, self._Z, self._expand = form, X if Z is None else Z, expand
        term, scale = form.term, form.scale
        if expand:
            term = Term.PRODUCT if term == Term.SQUARED_DIFFERENCE else Term.MINIMUM
            scale = -2 * scale
        self.code = (int(term), int(form.profile), form.degree, float(scale))
        self._right = self._laid_out(self._Z)
        self._set_rows(X, self._right if Z is None else self._laid_out(X))

    def with_rows(self, X: Matrix) -> "TiledGram":
        """The matrix of other points against the same columns."""
        other = copy(self)
        other._set_rows(X, self._laid_out(X))
        return other

    def rough(self) -> Gram:
        """The RBF kernel in float32, which takes half the time and memory."""
        term, profile, degree, scale = self.code
        points, (values, features, starts), shifts = self.left
        gaussian = (term, profile) == (Term.PRODUCT, Profile.EXP2) and self._expand
        if not gaussian or self._inverted or np.abs(shifts).max() > SINGLE_LIMIT:
            return self
        other, root = copy(self), math.sqrt(scale)  # scaled first, so that nothing overflows
        points, values, shifts = (a.astype("f4") for a in (points * root, values * root, shifts))
        other.left = other._right = tiles.read_only(points), (values, features, starts), shifts
        other.code, other.dtype = (term, profile, degree, 1.0), np.float32
        other.roughness = SINGLE_EPS * (1 + float(np.median(np.abs(shifts))))
        other.cost, other.panel = SINGLE_COST * self.cost, 2 * self.panel
        return other

    def _laid_out(self, points: Matrix) -> tiles.Points:
        term = Term(self.code[0])
        sizes = _self_sums(term, points) if self._expand else np.zeros(points.shape[0])
        return _operand(points, self._form.scale * sizes + self._form.offset / 2)

    def _set_rows(self, X: Matrix, operand: tiles.Points) -> None:
        self._X, self.left, self.shape = X, operand, (X.shape[0], self._Z.shape[0])
        self._inverted = is_sparse(X) and (X.shape[1] > WIDE or _density(self._Z) < INVERTED_BELOW)
        # The features of a panel, or 0 if its columns are read through their inverted index.
        self.depth = 0 if self._inverted else self.left[0].shape[1] or X.shape[1]
        # A panel should fit the second-level cache.
        self.panel = max(LEAST_PANEL, PANEL * PANEL // max(self.depth, PANEL))
        terms = 2 * X.nnz / X.shape[0] if is_sparse(X) else X.shape[1]
        self.cost = 0.5 + terms * (0.02 if self.code[0] == Term.PRODUCT else 0.06)

    def fill(self, rows: Ints, columns: Ints, out: Floats) -> None:
        no_coef = np.empty((0, 0), self.dtype)
        if len(rows) > len(columns):
            for_slices(
                lambda part: self._sweep(rows[part], columns, no_coef, out[part], 0),
                len(rows),
                self._share(len(rows), len(columns)),
            )
        else:
            for_slices(
                lambda part: self._sweep(rows, columns[part], no_coef, out, part.start),
                len(columns),
                self._share(len(columns), len(rows)),
            )

    def block(self, rows: Ints, columns: Ints) -> Floats:
        out = np.empty((len(rows), len(columns)))
        self.fill(rows, columns, out)
        return out

    def dot(self, rows: Ints, columns: Ints, coef: Floats) -> Floats:
        square = self.left is self._right and self.dtype is np.float64
        fits = len(columns) >= 4 * MIRROR_STRIP and len(columns) * coef.size <= MIRROR_ENTRIES
        if not (square and fits and self.cost >= MIRROR_COST):
            return self._dot(rows, columns, coef)
        # Among the columns' own points K is symmetric, so each value serves twice.
        place = np.full(self.shape[0], -1)
        place[columns] = np.arange(len(columns))
        among = place[rows] >= 0
        if among.sum() < MIRROR_SHARE * len(columns):
            return self._dot(rows, columns, coef)
        out = np.empty((len(rows), *coef.shape[1:]))
        out[among] = self._mirrored(columns, coef)[place[rows[among]]]
        out[~among] = self._dot(rows[~among], columns, coef)
        return out

    def _mirrored(self, points: Ints, coef: Floats) -> Floats:
        """K[points, points] @ coef, from the strips on and below the diagonal."""
        out, above = np.zeros(coef.shape), {}
        firsts = range(0, len(points), MIRROR_STRIP)[::-1]  # the longest first

        def task(part: slice) -> None:
            first = firsts[part.start]
            strip = slice(first, first + MIRROR_STRIP)
            below = np.empty((len(points) - first, len(points[strip])))
            self._sweep(points[first:], points[strip], NO_DENSE, below, 0)
            out[strip] = below.T @ coef[first:]
            above[first] = below[MIRROR_STRIP:] @ coef[strip]

        for_slices(task, len(firsts), 1)
        for first in firsts:  # in one order, whatever the threads
            out[first + MIRROR_STRIP :] += above[first]
        return out

    def _dot(self, rows: Ints, columns: Ints, coef: Floats) -> Floats:
        vectors = np.array(coef.T, self.dtype, order="C", ndmin=2)
        out = np.zeros((len(rows), len(vectors)))
        for_slices(
            lambda part: self._sweep(rows[part], columns, vectors, out[part], 0),
            len(rows),
            self._share(len(rows), len(columns)),
        )
        return out.reshape(len(rows), *coef.shape[1:])

    @cached_property
    def diagonal(self) -> Floats:
        form, sums = self._form, _self_sums(self._form.term, self._X)
        code = (*self.code[:3], float(form.scale))
        tiles.apply_profile(sums, code, float(form.offset), np.zeros(len(sums)))
        return sums

    @cached_property
    def twins(self) -> Ints:
        return first_copies(self._X)

    def term_sizes(self, coef: Floats) -> Floats | None:
        # An inner product may cancel, and is then right only beside the two norms.
        return None if self._form.term == Term.PRODUCT else self.outputs(np.abs(coef))

    def _share(self, size: int, other: int) -> int:
        """The points a task: enough to repay a thread and a panel, but soon open to Ctrl-C."""
        nanoseconds = self.cost * max(other, 1)
        least = max(1.2e5 / nanoseconds, min(size / 2, 1024), min(size / 8, 1e7 / nanoseconds))
        return 32 * math.ceil(min(least, 2e8 / nanoseconds) / 32)

    def _sweep(self, rows: Ints, columns: Ints, coef: Floats, out: Floats, at: int) -> None:
        if len(columns) == 0:
            return
        rows, columns = np.ascontiguousarray(rows), np.ascontiguousarray(columns)
        widest, inverted = self.panel, (np.empty(0, self.dtype), *_NO_SPARSE[1:])
        if self._inverted:
            widest, inverted = len(columns), csr_arrays(sp.csc_matrix(self._Z[columns]))
        width = tiles.panel_width(len(columns), widest, coef.itemsize)
        tiles.sweep(
            self.code,
            self.left,
            self._right,
            rows,
            columns,
            self.depth,
            width,
            inverted,
            coef,
            out,
            at,
        )


def _operand(X: Matrix, shifts: Floats) -> tiles.Points:
    points, sparse = (NO_DENSE, csr_arrays(X)) if is_sparse(X) else (X, _NO_SPARSE)
    if spare := -points.shape[1] % 4:  # features go four at a time, and zeros add nothing
        points = np.hstack([points, np.zeros((len(points), spare))])
    return tiles.read_only(points), sparse, shifts


def _self_sums(term: Term, X: Matrix) -> Floats:
    """Σₖ term(xₖ, xₖ) for each row."""
    if term == Term.PRODUCT:
        return squared_norms(X)
    return X @ np.ones(X.shape[1]) if term == Term.MINIMUM else np.zeros(X.shape[0])


def _density(X: Matrix) -> float:
    if is_sparse(X):
        return X.nnz / (X.shape[0] * X.shape[1])
    sample = X[:: max(1, len(X) // 256)]
    return np.count_nonzero(sample) / sample.size


def csr_arrays(X: Sparse) -> tiles.Compressed:
    """X for a compiled loop. Unsigned indices spare it a test for negative ones."""
    return X.data, X.indices.astype(np.uint32), X.indptr.astype(np.int64)


def _on_used_features(form: Form, X: Sparse, Z: Sparse) -> Floats:
    """Exact distances between wide sparse rows, dense only in the features that occur."""
    X, blocks = sp.csr_matrix(X), []
    for start in range(0, Z.shape[0], PANEL):
        panel = Z[start : start + PANEL]
        used = np.union1d(np.union1d(X.indices, panel.indices), [0])
        blocks.append(TiledGram(form, dense(X[:, used]), dense(panel[:, used]), False).full())
    return np.hstack(blocks)

"""Lay data out for the compiled tiles, and share the tiles between threads."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from qpsvm.kernels import tiles
from qpsvm.kernels.form import Form, Profile, Term
from qpsvm.kernels.gram import FunctionGram, Gram, first_copies, squared_norms
from qpsvm.runtime.threads import for_slices
from qpsvm.runtime.validation import Array, Matrix, dense

PANEL = 256  # columns a tile
SPARSE_BELOW = 0.2  # the density under which skipping zeros beats a matrix product
# ‖x‖² + ‖z‖² − 2⟨x,z⟩ is fast but cancels. Up to this scale·‖x‖² it keeps about 12 digits.
CANCELLATION_LIMIT = 4096.0
_NO_DENSE = np.empty((0, 0))
_NO_SPARSE = (np.empty(0), np.empty(0, np.uint32), np.empty(0, np.int64))


def tiled_gram(form: Form, X: Matrix, Z: Matrix = None) -> Gram:
    """The Gram matrix of `form`, in the layout that is fastest without losing digits."""
    right = X if Z is None else Z

    def laid_out(convert: Any, expand: bool) -> Gram:
        return TiledGram(form, convert(X), None if Z is None else convert(Z), expand)

    def can_expand(points: Matrix) -> bool:
        if form.term == Term.ABSOLUTE_DIFFERENCE:
            sizes = abs(points).sum(axis=1)
            return points.min() >= 0 and abs(form.scale) * sizes.max() <= CANCELLATION_LIMIT
        smooth = form.profile in (Profile.EXP, Profile.RECIPROCAL)
        return smooth and abs(form.scale) * squared_norms(points).max() <= CANCELLATION_LIMIT

    distance = form.term in (Term.SQUARED_DIFFERENCE, Term.ABSOLUTE_DIFFERENCE)
    wide = sp.issparse(right) and right.shape[1] > 2000
    if _density(right) < SPARSE_BELOW:
        if (
            not distance
            or can_expand(right)
            and (form.term == Term.SQUARED_DIFFERENCE or X.min() >= 0)
        ):
            return laid_out(sp.csr_matrix, expand=distance)
        if wide:
            return FunctionGram(lambda A, B: _on_used_features(form, A, B), X, Z)
    if form.term == Term.SQUARED_DIFFERENCE:
        centre = np.asarray(right.mean(axis=0)).ravel()
        centred = dense(right) - centre
        if can_expand(centred):
            pair = (centred, None) if Z is None else (dense(X) - centre, centred)
            return TiledGram(form, *pair, expand=True)
    return laid_out(dense, expand=False)


class TiledGram(Gram):
    """A Gram matrix evaluated by `tiles.sweep`.

    With `expand`, a distance is written size(x) + size(z) − 2·overlap(x, z). The overlap is an
    inner product (or Σ min for the 1-norm), which BLAS and sparse data both compute faster.
    """

    def __init__(self, form: Form, X: Matrix, Z: Matrix, expand: bool) -> None:
        self._form, self._X, self._Z = form, X, X if Z is None else Z
        self.shape = (X.shape[0], self._Z.shape[0])
        term, scale = form.term, form.scale
        if expand:
            term = Term.PRODUCT if term == Term.SQUARED_DIFFERENCE else Term.MINIMUM
            scale = -2 * scale

        def shifts(points: Matrix) -> Array:
            sizes = _self_sums(term, points) if expand else np.zeros(points.shape[0])
            return form.scale * sizes + form.offset / 2

        self._shifts = shifts(X)
        self._z_shifts = self._shifts if Z is None else shifts(Z)
        self._code = (int(term), int(form.profile), form.degree, float(scale))
        points, sparse = (_NO_DENSE, _csr_arrays(X)) if sp.issparse(X) else (X, _NO_SPARSE)
        self._left = (tiles.read_only(points), sparse)
        self._inverted = sp.issparse(X) and (X.shape[1] > 2000 or _density(self._Z) < 0.01)
        self.cost = 0.5 + 0.04 * (X.nnz / X.shape[0] if sp.issparse(X) else X.shape[1])

    def block(self, rows: Array, columns: Array) -> Array:
        return self._sweep(rows, columns, _NO_DENSE, np.empty((len(rows), len(columns))))

    def fill(self, rows: Array, columns: Array, out: Array) -> None:
        self._sweep(rows, columns, _NO_DENSE, out)

    def dot(self, rows: Array, columns: Array, coef: Array) -> Array:
        vectors = np.atleast_2d(coef.T)
        out = self._sweep(rows, columns, vectors, np.zeros((len(rows), len(vectors))))
        return out.reshape(len(rows), *coef.shape[1:])

    @cached_property
    def diagonal(self) -> Array:
        form, sums = self._form, _self_sums(self._form.term, self._X)
        tiles.apply_profile(sums, int(form.profile), form.degree, float(form.scale),
                            float(form.offset), np.zeros(len(sums)))  # fmt: skip
        return sums

    @cached_property
    def twins(self) -> Array:
        return first_copies(self._X)

    def _sweep(self, rows: Array, columns: Array, coef: Array, out: Array) -> Array:
        rows = np.ascontiguousarray(rows)
        width = 16 * PANEL if self._inverted else PANEL
        # Columns go in batches, which bounds the memory and the wait for Ctrl-C.
        for first in range(0, len(columns), 16 * PANEL):
            batch = range(first, min(first + 16 * PANEL, len(columns)), width)
            panels = [(*self._panel(columns[at : at + width]), coef[:, at : at + width].copy(), at)
                      for at in batch]  # fmt: skip

            def task(part: slice, panels: list[Any] = panels) -> None:
                for *panel, at in panels:
                    tiles.sweep(self._code, *self._left, self._shifts, rows[part], *panel,
                                out[part], at)  # fmt: skip

            nanoseconds = self.cost * min(width, len(columns))
            step = max(1e5 / nanoseconds, min(len(rows) / 8, 2e6 / nanoseconds))
            for_slices(task, len(rows), 96 * int(step // 96 + 1))
        return out

    def _panel(self, columns: Array) -> tuple[Array, Any, Array]:
        points, shifts = self._Z[columns], self._z_shifts[columns]
        if self._inverted:
            return _NO_DENSE, _csr_arrays(points.tocsc()), shifts
        return np.ascontiguousarray(dense(points).T), _NO_SPARSE, shifts


def _self_sums(term: Term, X: Matrix) -> Array:
    """Σₖ term(xₖ, xₖ) for each row."""
    if term == Term.PRODUCT:
        return squared_norms(X)
    return X @ np.ones(X.shape[1]) if term == Term.MINIMUM else np.zeros(X.shape[0])


def _density(X: Matrix) -> float:
    if sp.issparse(X):
        return X.nnz / (X.shape[0] * X.shape[1])
    sample = X[:: max(1, len(X) // 256)]
    return np.count_nonzero(sample) / sample.size


def _csr_arrays(X: Matrix) -> tuple[Array, Array, Array]:
    # Unsigned indices spare the compiled loops a test for negative ones.
    return X.data, X.indices.astype(np.uint32), X.indptr.astype(np.int64)


def _on_used_features(form: Form, X: Matrix, Z: Matrix) -> Array:
    """Exact distances between wide sparse rows, dense only in the features that occur."""
    X, blocks = sp.csr_matrix(X), []
    for start in range(0, Z.shape[0], PANEL):
        panel = Z[start : start + PANEL]
        used = np.union1d(np.union1d(X.indices, panel.indices), [0])
        blocks.append(TiledGram(form, dense(X[:, used]), dense(panel[:, used]), False).full())
    return np.hstack(blocks)

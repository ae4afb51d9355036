"""A Gram matrix as compiled code reads it: from the tiles, or from memory."""

from typing import NamedTuple

import numpy as np

from qpsvm.kernels import tiled, tiles
from qpsvm.kernels.form import Form, Profile, Term
from qpsvm.kernels.gram import FeatureGram, Gram, StoredGram
from qpsvm.runtime.jit import compiled
from qpsvm.runtime.validation import Floats, Ints

STORED_COST = 0.7  # nanoseconds to gather a value


class Source(NamedTuple):
    """The matrix `stored` or, if that is empty, the arguments of `tiles.sweep`."""

    stored: Floats
    form: tiles.Code
    points: tiles.Points
    depth: int
    panel: int
    diagonal: Floats
    cost: float


def is_source(gram: Gram) -> bool:
    """Whether `source_of` takes it."""
    if isinstance(gram, FeatureGram):
        return isinstance(gram.features, np.ndarray)
    return isinstance(gram, StoredGram) or isinstance(gram, tiled.TiledGram) and gram.depth > 0


def source_of(gram: Gram) -> Source:
    """The square `gram`, for compiled code."""
    stored, laid_out = tiled.NO_DENSE, gram
    if isinstance(gram, StoredGram):
        stored = gram.K
    if not isinstance(laid_out, tiled.TiledGram):
        points = gram.features if isinstance(gram, FeatureGram) else np.ones((1, 1))
        laid_out = tiled.TiledGram(Form(Term.PRODUCT, Profile.POWER), points, None, expand=False)
    cost = STORED_COST if len(stored) else laid_out.cost
    layout = laid_out.code, laid_out.left, laid_out.depth, laid_out.panel
    return Source(tiles.read_only(stored), *layout, gram.diagonal, cost)


@compiled
def evaluate(source: Source, rows: Ints, columns: Ints, coef: Floats, out: Floats) -> None:
    """Write K[rows, columns] to `out` or, unless `coef` is empty, add its product with that row."""
    if len(rows) == 0 or len(columns) == 0:
        return
    if len(source.stored) == 0:
        width, X = tiles.panel_width(len(columns), source.panel, out.itemsize), source.points
        nothing = X[1][0][:0], X[1][1][:0], X[1][2][:0]
        tiles.sweep(source.form, X, X, rows, columns, source.depth, width, nothing, coef, out, 0)
    elif len(coef):  # K is symmetric, and its rows lie together
        sums = tiles.combine(source.stored, columns, coef[0], rows)
        for i in range(len(rows)):
            out[i, 0] += sums[i]
    else:
        tiles.gather_into(source.stored, rows, columns, out)

"""Recognise the samples and rows of one problem in another, for a warm start.

Things are compared by 64-bit hashes. A false match could only make the start worse.
"""

from collections.abc import Hashable, Iterable
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from qpsvm.errors import InputError
from qpsvm.formulations import Formulation
from qpsvm.formulations.geometry import same_points
from qpsvm.kernels.algebra import GRAM_MATRICES
from qpsvm.qp import yardsticks
from qpsvm.runtime.validation import Floats, Ints, Matrix, is_sparse

NEW = -1  # the match of a sample or a row that the old problem does not have
ANCHORS = 16  # samples of a precomputed kernel that are looked for; one that is found will do
PROBES = 64  # the values of its row by which each is recognised


def matching_rows(old: Formulation, new: Formulation) -> Ints | None:
    """For each row of `new`, the same row of `old`, or `NEW`. None if all are in their places.

    Rows are the same if they are in the same block, and look at the same outputs of the same
    samples. Those that this does not tell apart, such as side constraints, are paired in order.
    """
    samples, everyone = matching_samples(old, new), np.arange(old.n)
    if np.array_equal(samples, everyone) and len(old.target) == len(new.target):
        return None
    if (samples == NEW).all():
        raise InputError(
            f"start is a solution on {old.n} samples, and none of them is among these {new.n}. "
            "Samples are recognised by their points, so scale both sets in the same way."
        )
    # The last tag is that of every new sample, so no row that looks at one finds a match.
    tags = np.random.default_rng(0).integers(2**63, size=old.n + 1)
    return _paired(_row_keys(old, tags[everyone]), _row_keys(new, tags[samples]))


def matching_samples(old: Formulation, new: Formulation) -> Ints:
    """For each sample of `new`, the same sample of `old`, or `NEW`.

    Samples are paired by point and label, and those left by point alone. If there are as many as
    before, one that is still left was edited in its place, as by a change of scale.
    """
    if _equal(old.X, new.X):
        return np.arange(new.n)
    before, after = _point_keys(old, new)
    passes = [(before + _label_keys(old), after + _label_keys(new)), (before, after)]
    if old.n == new.n:
        passes.append((np.arange(old.n), np.arange(new.n)))
    match = np.full(new.n, NEW)
    for before, after in passes:
        unused, left = np.setdiff1d(np.arange(old.n), match), np.flatnonzero(match == NEW)
        match[left] = np.append(unused, NEW)[_paired(before[unused], after[left])]
    return match


def _paired(old: Ints, new: Ints) -> Ints:
    """The position in `old` of each key of `new`. The kth copy of a key finds the kth copy."""
    old_order, new_order = np.argsort(old, kind="stable"), np.argsort(new, kind="stable")
    old, new = old[old_order], new[new_order]
    copy = np.arange(len(new)) - np.searchsorted(new, new)
    place = np.searchsorted(old, new) + copy
    found = place < np.searchsorted(old, new, side="right")
    match = np.full(len(new), NEW)
    match[new_order[found]] = old_order[place[found]]
    return match


def _row_keys(d: Formulation, tags: Ints) -> Ints:
    """A hash of each row, given one of each sample."""
    S, own = d.S, d.owner >= 0
    # Outputs go by their classes, whose positions shift when one is added.
    names = d.classes if S.outputs > 1 and d.classes is not None else range(S.outputs)
    outputs = _hashes(f"output {name}" for name in names)
    keys = np.repeat(np.arange(len(d.layout.sizes)), d.layout.sizes)
    keys[own] += tags[d.owner[own]]
    entries = own[S.row]
    np.add.at(keys, S.row[entries], tags[S.point[entries]] * outputs[S.output[entries]])
    return keys


def _label_keys(d: Formulation) -> Ints:
    """A hash of each sample's y or, if the declaration names none, of its signs and targets."""
    if d.y is not None:
        return _hashes(map(str, np.asarray(d.y).tolist()))
    own = d.owner >= 0
    keys = np.zeros(d.n, np.int64)
    np.add.at(keys, d.owner[own], _dense_keys(np.c_[d.signs, d.target][own]))
    return keys


def _point_keys(old: Formulation, new: Formulation) -> tuple[Ints, Ints]:
    """A hash of each point of both problems."""
    X, Z = old.X, new.X
    if old.kernel.domain == new.kernel.domain == GRAM_MATRICES:
        X, Z = _coordinates(X, Z)
    if X.ndim == 1 or Z.ndim == 1:  # strings
        return _hashes(map(str, X)), _hashes(map(str, Z))
    keys = _sparse_keys if is_sparse(X) or is_sparse(Z) else _dense_keys
    return keys(X), keys(Z)


def _coordinates(old: Floats, new: Floats) -> tuple[Floats, Floats]:
    """Points for the samples of two Gram matrices: K(x, x), and K(x, a) for some a of both.

    Such an anchor a is known by its row, which has the same values in both, in whatever order. A
    kernel with few distinct values has no anchor, and then samples that look alike pair in order.
    """
    probes = _rounded(old[:, yardsticks.sample(len(old), PROBES)])
    before, after = [old.diagonal()], [new.diagonal()]
    for anchor in yardsticks.sample(len(new), ANCHORS):
        shared = (np.isin(probes, _rounded(new[anchor])) & (probes != 0)).sum(axis=1)
        best = shared.argmax()
        # Any two rows have a value or two in common: K(a, b), and the diagonal's.
        if shared[best] > 2 * np.delete(shared, best).max(initial=1):
            before.append(old[best])
            after.append(new[anchor])
    return _rounded(np.transpose(before)), _rounded(np.transpose(after))


def _rounded(values: Floats) -> Floats:
    """To single precision: a kernel that is computed again may differ in its last bits."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(mantissa.astype(np.float32).astype(float), exponent)


def _dense_keys(X: Floats) -> Ints:
    return _hashes((row + 0.0).tobytes() for row in X)  # the sum turns −0 into 0


def _sparse_keys(X: Matrix) -> Ints:
    X = sp.csr_matrix(X, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    entries = np.c_[X.indices, X.data]
    return _hashes(entries[start:end].tobytes() for start, end in pairwise(X.indptr))


def _hashes(items: Iterable[Hashable]) -> Ints:
    return np.fromiter(map(hash, items), np.int64)


def _equal(X: Matrix, Z: Matrix) -> bool:
    if is_sparse(X) or is_sparse(Z):
        return same_points(X, Z)
    return np.array_equal(X, Z)

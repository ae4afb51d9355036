"""The equalities E'α = c, and their multipliers u."""

from copy import copy

import numpy as np

from qpsvm.qp import levels
from qpsvm.qp.overlap import Overlap
from qpsvm.qp.rowmap import RowMap
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.validation import Floats, Ints, Mask

FEW = 4  # so many equalities may be mixed to make groups, as ν-SVC's Σαy and Σα are
SINGULAR = 1e-12  # a determinant this small beside its rows' lengths is taken for 0


class Equalities:
    """E'α = c, split into disjoint groups with ±1 coefficients, and the few that overlap those.

    Attributes
    ----------
    group, orientation, count, totals
        The sum of orientation·α over the rows of group g is ``totals[g]``; see `levels`.
    shared : ndarray of int
        The free variables whose equalities are no group.
    """

    def __init__(self, E: RowMap, cost: Floats) -> None:
        self.E, self.cost = E, cost
        self._own, self.shared = np.arange(E.points), np.empty(0, np.int64)
        self._patterns: Floats | None = None
        self._mixing: Floats | None = None  # u = mixing @ levels, where that is not u = levels
        disjoint = E.single or E.lengths.max(initial=0) <= 1
        if disjoint and (np.abs(E.value) == 1).all():
            self._from_entries(np.arange(len(E.point)), E.point)
        elif not (E.points <= FEW and self._from_patterns()):
            self._from_columns()
        own = cost[self._own]
        self.totals = own if self._mixing is None else self._mixing.T @ own

    @property
    def count(self) -> int:
        return len(self._own)

    @property
    def grouped(self) -> bool:
        """Whether every equality is a group."""
        return len(self.shared) == 0

    def _from_entries(self, entries: Ints, groups: Ints) -> None:
        rows = self.E.row[entries]
        self.group, self.orientation = np.full(len(self.E), self.count), np.ones(len(self.E))
        self.group[rows], self.orientation[rows] = groups, self.E.value[entries]

    def _from_patterns(self) -> bool:
        """Find groups in which every row of E is ± the same pattern."""
        E = self.E.toarray()
        group, orientation = np.full(len(E), self.count), np.ones(len(E))
        patterns, left = np.zeros((self.count, self.count)), E.any(axis=1)
        for g in range(self.count):
            row = E[left.argmax()] * left.any()
            patterns[g] = row * np.sign(row[(row != 0).argmax()])
            opposite = (-patterns[g] == E).all(axis=1) & left
            members = (patterns[g] == E).all(axis=1) & left | opposite
            group[members], orientation[opposite] = g, -1.0
            left &= ~members
        volume = np.linalg.norm(patterns, axis=1).prod()
        if left.any() or abs(np.linalg.det(patterns)) <= SINGULAR * volume:
            return False
        self.group, self.orientation = group, orientation
        self._patterns, self._mixing = patterns, np.linalg.inv(patterns).astype(float)
        return True

    def _from_columns(self) -> None:
        """Give each row to its shortest ±1 column. A column that keeps all its rows is a group."""
        E, used = self.E, self.E.value != 0
        sizes = np.bincount(E.point[used], minlength=E.points)
        signs = np.bincount(E.point[np.abs(E.value) == 1], minlength=E.points) == sizes
        rank = np.argsort(np.lexsort((sizes, ~signs)))
        least = np.full(len(E), E.points)
        np.minimum.at(least, E.row[used], rank[E.point[used]])
        owned = used & (rank[E.point] == least[E.row])
        is_group = signs & (np.bincount(E.point[owned], minlength=E.points) == sizes)
        if is_group.sum() < (~is_group).sum() and not is_group[E.point[owned]].all():
            is_group[:] = False  # one of many equal columns, as in a multiclass bias, gains nothing
        self._own, self.shared = np.flatnonzero(is_group), np.flatnonzero(~is_group)
        entries = np.flatnonzero(used & is_group[E.point])
        self._from_entries(entries, (np.cumsum(is_group) - 1)[E.point[entries]])

    @cached_property
    def overlap(self) -> Overlap:
        """The shared equalities, in terms of orientation·α."""
        columns = self.E.tocsr()[:, self.shared]
        return Overlap(columns, self.cost[self.shared], self.orientation, self.group, self.totals)

    def oriented(self, rows: Ints, unit: float) -> "Equalities":
        """The same groups for z = unit·orientation·α on some rows, where they are plain sums."""
        other = copy(self)
        other.group, other.orientation = self.group[rows], np.ones(len(rows))
        other.totals = self.totals * unit
        if not self.grouped:
            other.overlap = self.overlap.take(rows, unit)
        return other

    def variables(self, level: Floats, shared: Floats | None = None) -> Floats:
        """u, from the groups' levels and the multipliers of `overlap`."""
        u = np.zeros(self.E.points)
        if shared is not None and not self.grouped:
            u[self.shared] = self.overlap.basis @ shared
            level = level - self.overlap.means @ u[self.shared]
        u[self._own] = level if self._mixing is None else self._mixing @ level
        return u if shared is None or self.grouped else self._shortest(u)

    def _shortest(self, u: Floats) -> Floats:
        """The least u with the same Eu. The biases of several outputs then sum to 0."""
        idle = self.overlap.idle
        unseen = np.zeros((len(u), idle.shape[1]))
        unseen[self.shared], unseen[self._own] = idle, -self.overlap.means @ idle
        return u - unseen @ np.linalg.lstsq(unseen, u)[0] if idle.size else u

    @property
    def mixing(self) -> Floats:
        """The matrix that makes u of the levels, if no equality is shared."""
        return np.eye(self.count) if self._mixing is None else self._mixing

    def levels_of(self, u: Floats) -> Floats:
        """The groups' levels at u, if no equality is shared."""
        return u[self._own] if self._patterns is None else self._patterns @ u

    def per_level(self, weights: Floats) -> Floats:
        """How much weights'u changes with each group's level."""
        return weights[self._own] if self._mixing is None else weights @ self._mixing

    def level_bounds(
        self, gradient: Floats, can_rise: Mask, can_fall: Mask, noise: Floats | None = None
    ) -> Floats:
        """For each group, the least and greatest level that the KKT conditions allow."""
        noise = np.zeros(len(gradient)) if noise is None else noise
        return levels.level_bounds(
            gradient, noise, can_rise, can_fall, self.orientation, self.group, self.count
        )

    def multipliers(
        self, gradient: Floats, can_rise: Mask, can_fall: Mask, noise: Floats | None = None
    ) -> Floats:
        """The u that violates the KKT conditions least: the middle of what they allow."""
        shared = None
        if not self.grouped:
            plus = self.orientation > 0
            up, down = np.where(plus, can_rise, can_fall), np.where(plus, can_fall, can_rise)
            shared = self.overlap.multipliers(self.orientation * gradient, up, down)
            gradient = gradient - self.orientation * (self.overlap.normals @ shared)
        bounds = self.level_bounds(gradient, can_rise, can_fall, noise)
        return self.variables(levels.middles(bounds)[:-1], shared)

    def unmet_shared(self, alpha: Floats) -> Floats:
        """What each equality of `overlap` lacks."""
        if self.grouped:
            return np.empty(0)
        return self.overlap.wanted - (self.orientation * alpha) @ self.overlap.normals

    def restore(self, alpha: Floats, lower: Floats, upper: Floats, distance: Floats) -> Floats:
        """A point of the box near `alpha` that meets the equalities, if its free rows can."""
        alpha = alpha.copy()
        levels.meet_sums(alpha, lower, upper, distance, self.orientation, self.group, self.totals)
        if not self.grouped:
            depth = np.minimum(alpha - lower, upper - alpha).clip(max=np.abs(alpha).max())
            move = self.overlap.correction(self.orientation * alpha, depth)
            alpha = np.clip(alpha + self.orientation * move, lower, upper)
        return alpha

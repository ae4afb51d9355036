"""Put a problem into the form that SMO likes, and take its answer back out."""

from dataclasses import replace

import numpy as np

from qpsvm.qp import BoxQP, Result, RowGram, RowMap, Step
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.validation import Floats, Ints

ON_BOUND = 1e-13  # k equal terms need not sum to k times one, but come this near to it


class Presolved:
    """The same problem with repeated rows merged, and each group a plain sum over a slice.

    For classification this replaces α by yα, whose Hessian is the Gram matrix itself.
    """

    def __init__(self, original: BoxQP) -> None:
        self._original, equalities, S = original, original.equalities, original.S
        # Measuring α in units of 1/|sign| is exact, since scaling made |sign| a power of two.
        sizes = np.abs(S.value)
        self._unit = unit = sizes[0] if sizes.any() and (sizes == sizes[0]).all() else 1.0
        self._flip = flip = equalities.orientation
        S = replace(S.scaled(flip / unit), point=original.gram.twins[S.point])
        oriented = replace(
            original,
            Q=RowGram(S, original.gram),
            target=original.target * flip / unit,
            lower=np.where(flip > 0, original.lower, -original.ceiling) * unit,
            upper=np.where(flip > 0, original.ceiling, -original.lower) * unit,
            ridge=original.ridge / unit**2,
            scales=original.scales.in_units(1 / unit, unit),
        )
        self._first, self._merged_into = self._classes(oriented)
        self._copies = copies = np.bincount(self._merged_into)
        self._single = one = oriented.take(self._first)
        self.qp = replace(
            one, lower=one.lower * copies, upper=one.upper * copies, ridge=one.ridge / copies
        )
        self.qp.equalities = equalities.oriented(self._first, unit)

    def _classes(self, qp: BoxQP) -> tuple[Ints, Ints]:
        """One row of each class of equal rows, in the order of the groups, and each row's class."""
        S, equalities = qp.S, self._original.equalities
        keys: list[Floats | Ints] = [equalities.group]
        if S.single and equalities.grouped and (S.point != self._original.S.point).any():
            keys = [qp.ridge, qp.upper, qp.lower, qp.target, S.value, S.point, *keys]
        order, is_new = np.lexsort(keys), np.ones(len(S), bool)
        if len(keys) > 1:
            is_new[1:] = np.any([key[order[1:]] != key[order[:-1]] for key in keys], axis=0)
        classes = np.empty(len(S), np.int64)
        classes[order] = np.cumsum(is_new) - 1
        return order[is_new], classes

    def reduce(self, alpha: Floats | None) -> Floats:
        """A feasible start, near `alpha` if that is given."""
        if alpha is None:
            return self.qp.feasible(np.zeros(len(self._first)))
        merged = np.bincount(self._merged_into, self._flip * alpha * self._unit).astype(float)
        for bound in (self.qp.lower, self.qp.upper):
            merged = np.where(np.abs(merged - bound) <= ON_BOUND * np.abs(merged), bound, merged)
        return self.qp.feasible(merged)

    def expand(self, result: Result) -> Result:
        """The answer to the original problem, and the way there."""
        original, start = self._original, result.trace_start
        everyone, classes = np.arange(len(self._merged_into)), self._merged_into
        # A bound that was only implied has no multiplier, and so leaves the levels too much room.
        known = original.equalities.grouped and original.ceiling is original.upper
        levels = np.asarray(result.y) * self._unit
        return replace(
            result,
            x=self._shares(everyone, result.x[classes]),
            y=original.equalities.variables(levels) if known else None,
            trace=[self._step(step) for step in result.trace],
            trace_start=None if start is None else self._shares(everyone, start[classes]),
        )

    def _shares(self, rows: Ints, merged: Floats) -> Floats:
        """The α of some original rows, from that of each one's class, which is shared equally."""
        own, one = self._merged_into[rows], self._single
        each = np.where(merged == self.qp.lower[own], one.lower[own], merged / self._copies[own])
        each = np.where(merged == self.qp.upper[own], one.upper[own], each)
        return each * self._flip[rows] / self._unit + 0.0

    def _step(self, step: Step) -> Step:
        """A round on classes, as one on all their rows."""
        members = self._members.take(step.rows)
        order = np.argsort(members.point)
        rows, merged = members.point[order], step.alpha[members.row[order]]
        return Step(rows, step.objective, step.violation * self._unit, self._shares(rows, merged))

    @cached_property
    def _members(self) -> RowMap:
        """A row for each class, whose points are its original rows."""
        rows = np.argsort(self._merged_into)
        starts = np.append(0, np.cumsum(self._copies))
        return RowMap(starts, rows, np.zeros_like(rows), np.ones(len(rows)), len(rows))

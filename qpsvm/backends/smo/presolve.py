"""Put a problem into the form that SMO likes, and take its answer back out."""

from dataclasses import replace

import numpy as np

from qpsvm.qp import BoxQP, Result, Step
from qpsvm.runtime.validation import Array


class Presolved:
    """The same problem with repeated rows merged, and each equality a plain sum over a slice.

    For classification this replaces α by yα, whose Hessian is the Gram matrix itself.
    """

    def __init__(self, original: BoxQP) -> None:
        self._original, equalities = original, original.equalities
        # Measuring α in units of 1/|sign| is exact, since scaling made |sign| a power of two.
        sizes = np.abs(original.sign)
        self._unit = sizes[0] if sizes[0] > 0 and (sizes == sizes[0]).all() else 1.0
        self._flip = flip = equalities.orientation
        qp = replace(
            original,
            index=original.gram.twins[original.index],
            sign=original.sign * flip / self._unit,
            target=original.target * flip / self._unit,
            lower=np.where(flip > 0, original.lower, -original.upper) * self._unit,
            upper=np.where(flip > 0, original.upper, -original.lower) * self._unit,
            ridge=original.ridge / self._unit**2,
            E=(equalities.group[:, None] == np.arange(equalities.count)).astype(float),
            cost=equalities.totals * self._unit,
            scales=original.scales.in_units(1 / self._unit, self._unit),
        )
        keys = [equalities.group]
        is_new = np.ones(len(flip), bool)
        if (qp.index != original.index).any():
            keys = [qp.ridge, qp.upper, qp.lower, qp.target, qp.sign, qp.index, *keys]
        order = np.lexsort(keys)
        if len(keys) > 1:
            is_new[1:] = np.any([key[order[1:]] != key[order[:-1]] for key in keys], axis=0)
        self._first, self._merged_into = order[is_new], np.empty(len(flip), np.int64)
        self._merged_into[order] = np.cumsum(is_new) - 1
        self._copies = copies = np.bincount(self._merged_into)
        self._single = qp = qp.take(self._first)
        self.qp = replace(
            qp, lower=qp.lower * copies, upper=qp.upper * copies, ridge=qp.ridge / copies
        )

    def reduce(self, alpha: Array | None) -> Array:
        """A feasible start, near `alpha` if that is given."""
        qp = self.qp
        if alpha is None:
            return qp.feasible(np.zeros(len(qp.index)))
        copies, single = self._copies, self._single
        merged = np.bincount(self._merged_into, self._flip * alpha * self._unit)
        for bound in (single.lower, single.upper):  # k equal terms need not sum to k times one
            merged = np.where(
                np.abs(merged - bound * copies) <= 1e-13 * np.abs(merged), bound * copies, merged
            )
        return qp.feasible(merged)

    def expand(self, result: Result) -> Result:
        """The answer to the original problem: repeated rows share their multiplier equally."""
        x, single = result.x, self._single
        each = np.where(x == self.qp.lower, single.lower, x / self._copies)
        each = np.where(x == self.qp.upper, single.upper, each)
        return replace(
            result,
            x=each[self._merged_into] * self._flip / self._unit + 0.0,
            y=self._original.equalities.from_levels @ np.asarray(result.y) * self._unit,
            trace=[Step(np.sort(self._first[rows]), objective, violation * self._unit)
                   for rows, objective, violation in result.trace],
        )  # fmt: skip

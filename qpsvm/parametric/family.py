"""The formulations along a range of one parameter, as a line of programs."""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np

from qpsvm.errors import InputError
from qpsvm.formulations import Formulation
from qpsvm.formulations.geometry import known_gram
from qpsvm.parametric.walk import Line
from qpsvm.qp import RowMap, yardsticks
from qpsvm.runtime.validation import Floats, equal

PROBES = (0.19, 0.83)  # shares of the range at which a declaration is held against the line
ON_THE_LINE = 1e-13  # of its terms: how far rounding can put a declared number from the line
MOVING = {"target": "targets", "lower": "bounds", "upper": "bounds", "cost": "costs"}


class Family:
    """``declare(value)`` for low ≤ value ≤ high, if only its targets, bounds and costs move, and
    linearly in the value or in its reciprocal. The position t runs from 0 to `length`.

    Attributes
    ----------
    template : Formulation
        That of the middle of the range, with the Q, E and ridge of all.
    rows : ndarray
        The rows that are switched on. `line` and `ceiling` are for these.
    unit : float
        The t over which the program changes by its own size, or `length` if that is less. It
        stands in for the size of a value near 0, however far the range reaches.
    """

    def __init__(
        self, declare: Callable[[float], Formulation], name: str, low: float, high: float
    ) -> None:
        self._declare, self.name, self.low, self.high = declare, name, low, high
        middle = (low + high) / 2
        self.template = declare(middle)
        self.rows = self.template.live
        values = [low, high, *(low + share * (high - low) for share in PROBES)]
        values += [(low * high) ** 0.5] if low > 0 else []
        probes = {value: self.sharing(value) for value in values} | {middle: self.template}
        for probe in probes.values():
            if fault := _moved(self.template, probe):
                raise self._not_linear(fault)
        for self.reciprocal in (False, True) if low > 0 else (False,):
            first, last = (probes[v] for v in ((high, low) if self.reciprocal else (low, high)))
            self.length = self.position(low if self.reciprocal else high)
            lines = {key: self._through(getattr(first, key), getattr(last, key)) for key in MOVING}
            bent = [
                MOVING[key]
                for key, line in lines.items()
                for value, probe in probes.items()
                if not _lies_on(line, self.position(value), getattr(probe, key))
            ]
            if not bent:
                break
        else:
            raise self._not_linear(f"its {bent[0]} are linear in neither {name} nor 1/{name}")
        cost = lines.pop("cost")
        target, lower, upper = (np.ascontiguousarray(v[:, self.rows]) for v in lines.values())
        self.line = Line(target, lower, upper, cost)
        self.ceiling = self._through(first.ceiling, last.ceiling)[:, self.rows]
        self.unit = _unit(self.line, self.length)

    def position(self, value: float) -> float:
        """The t of a value."""
        return 1 / value - 1 / self.high if self.reciprocal else value - self.low

    def values(self, t: Floats) -> Floats:
        """The value at each t."""
        values = 1 / (1 / self.high + t) if self.reciprocal else self.low + t
        first, last = (self.high, self.low) if self.reciprocal else (self.low, self.high)
        values = np.where(t <= 0, first, np.where(t >= self.length, last, values))
        return values.clip(self.low, self.high)

    def value(self, t: float) -> float:
        return float(self.values(np.array(t)))

    def sharing(self, value: float) -> Formulation:
        """The formulation on the template's Gram matrix. Its u is about the template's origin."""
        d = self.template
        with known_gram(d.X, d.kernel, d.gram):
            return self._declare(value)

    def at(self, value: float) -> Formulation:
        """The formulation as a user would declare it."""
        d = self.template
        with known_gram(d.X, d.kernel, d.gram) if d.origin is None else nullcontext():
            return self._declare(value)

    def _through(self, first: Floats, last: Floats) -> Floats:
        finite = np.isfinite(first) & np.isfinite(last)
        change = np.subtract(last, first, out=np.zeros(len(first)), where=finite)
        return np.array([first, change / self.length])

    def _not_linear(self, fault: str) -> InputError:
        return InputError(
            f"{type(self.template).__name__} has no piecewise linear path in {self.name}: {fault}. "
            "selection.path solves at a list of values of C, and selection.search at those of any "
            "argument."
        )


def along(line: Floats, t: Floats | float) -> Floats:
    """The values of one member of a `Line` at t, or a row of them for each t."""
    return line[0] + np.multiply.outer(t, line[1])


def _unit(line: Line, length: float) -> float:
    # Typical sizes, since the largest may be a fill value.
    sizes = ([yardsticks.typical(abs(v[np.isfinite(v)])) for v in member] for member in line)
    return float(min([length, *(size / rate for size, rate in sizes if size and rate)]))


def _lies_on(line: Floats, t: float, values: Floats) -> bool:
    finite = np.isfinite(line[0])
    if not np.array_equal(line[0, ~finite], values[~finite]):
        return False
    line = line[:, finite]
    return bool((abs(along(line, t) - values[finite]) <= ON_THE_LINE * along(abs(line), t)).all())


def _moved(a: Formulation, b: Formulation) -> str | None:
    """What differs between two declarations, and must not."""
    if a.gram is not b.gram and a.kernel != b.kernel:
        return 'the kernel changes with it (as gamma="scale" does with the weights)'
    same_points = a.gram is b.gram or equal(a.layout.points, b.layout.points)
    if not (same_points and _same_map(a.S, b.S) and _same_map(a.E, b.E)):
        return "the rows change with it"
    if not np.array_equal(a.ridge, b.ridge):
        return "it sets the curvature of the loss, as under L2 or Huber slack"
    if not np.isin(b.live, a.live).all():
        return "it switches rows on and off"
    return None


def _same_map(a: RowMap, b: RowMap) -> bool:
    return all(np.array_equal(getattr(a, k), getattr(b, k)) for k in ("starts", "column", "value"))

"""The equalities E'α = c, and their multipliers."""

from copy import copy
from functools import lru_cache

import numpy as np

from qpsvm.runtime.validation import EPS, Array


class Equalities:
    """E'α = c, recognised where possible as disjoint groups with ±1 coefficients.

    Row r of E is ``orientation[r] * patterns[group[r]]``, so that the equalities fix the sum of
    orientation·α within each group. Rows that enter no equality have the group `count`.
    """

    def __init__(self, E: Array, cost: Array) -> None:
        self.E, self.cost, self.count = E, cost, E.shape[1]
        self.group = np.full(len(E), self.count)
        self.orientation = np.ones(len(E))
        self.patterns = np.zeros((self.count, self.count))
        left = E.any(axis=1)
        for g in range(self.count):
            if left.any():
                row = E[left.argmax()]
                self.patterns[g] = pattern = row * np.sign(row[(row != 0).argmax()])
                opposite = (-pattern == E).all(axis=1)
                members = (pattern == E).all(axis=1) | opposite
                self.group[members], self.orientation[opposite] = g, -1.0
                left &= ~members
        inverse = _inverse(tuple(self.patterns.flat), self.count)
        self.grouped = inverse is not None and not left.any()
        # The multipliers are u = from_levels @ level, with one level a group.
        self.from_levels = self.patterns if inverse is None else inverse
        self.totals = self.from_levels.T @ cost

    def take(self, rows: Array, cost: Array) -> "Equalities":
        """The equalities E[rows]'α = cost, with the same groups."""
        part = copy(self)
        part.E, part.cost, part.totals = self.E[rows], cost, self.from_levels.T @ cost
        part.group, part.orientation = self.group[rows], self.orientation[rows]
        return part

    def level_bounds(
        self, residual: Array, can_rise: Array, can_fall: Array, noise: Array | float = 0.0
    ) -> Array:
        """For each group, the least and greatest level that the KKT conditions allow.

        `residual` is the dual objective's gradient. At an optimum, residual − Eu is ≤ 0 where α
        can rise and ≥ 0 where it can fall. Short of an optimum the least exceeds the greatest.
        Each row yields by its own `noise`, so that a far row's rounding cannot set the level.
        """
        plus, signed = self.orientation > 0, self.orientation * residual
        up, down = np.where(plus, can_rise, can_fall), np.where(plus, can_fall, can_rise)
        bounds = np.empty((self.count, 2))
        for g in range(self.count):
            members = self.group == g
            bounds[g, 0] = (signed - noise)[members & up].max(initial=-np.inf)
            bounds[g, 1] = (signed + noise)[members & down].min(initial=np.inf)
        return bounds

    def multipliers(
        self, residual: Array, can_rise: Array, can_fall: Array, noise: Array | float = 0.0
    ) -> Array:
        """The u that violates the KKT conditions least: the middle of each level's bounds."""
        if not self.grouped:
            free = can_rise & can_fall
            return np.linalg.lstsq(self.E[free], residual[free])[0]
        bounds = self.level_bounds(residual, can_rise, can_fall, noise)
        return self.from_levels @ np.array([middle(*pair) for pair in bounds.tolist()])

    def restore(self, alpha: Array, lower: Array, upper: Array, leverage: Array) -> Array:
        """A point of the box near `alpha` that meets the equalities, if the box has one.

        It moves as few rows as it can, and those farthest inside the box first. A far row,
        whose every move shakes f, counts as less far inside, and is the last to leave a bound.
        """
        alpha = np.clip(alpha, lower, upper)
        depth = np.minimum(alpha - lower, upper - alpha) / leverage**2
        if not self.grouped:
            weights = np.sqrt(np.minimum(depth, np.abs(alpha).max()))
            move = np.linalg.lstsq(self.E.T * weights, self.cost - self.E.T @ alpha)[0]
            return np.clip(alpha + weights * move, lower, upper)
        for g in range(self.count):
            rows = np.flatnonzero(self.group == g)
            missing = self.totals[g] - (self.orientation[rows] * alpha[rows]).sum()
            if len(rows) == 0 or abs(missing) <= 4 * EPS * np.abs(alpha[rows]).sum():
                continue
            deepest = depth[rows].argmax()
            if depth[rows[deepest]] >= abs(missing):
                rows = rows[[deepest]]
            else:
                rows = rows[np.lexsort((leverage[rows], alpha[rows] == 0, -depth[rows]))]
            direction = np.sign(missing) * self.orientation[rows]
            bound = np.where(direction > 0, upper[rows], lower[rows])
            room = np.abs(bound - alpha[rows])
            taken = np.cumsum(np.minimum(room, abs(missing)))
            wanted = abs(missing) - np.concatenate([[0.0], taken[:-1]])
            slop = 8 * EPS * abs(missing)  # a rounding error must not make a row free
            moved = alpha[rows] + direction * np.where(wanted > slop, wanted, 0.0)
            alpha[rows] = np.where(wanted >= room - slop, bound, moved)
        return alpha


@lru_cache(maxsize=64)  # the same few patterns recur in every solve
def _inverse(entries: tuple[float, ...], size: int) -> Array | None:
    patterns = np.reshape(entries, (size, size))
    volume = np.linalg.norm(patterns, axis=1).prod()
    return np.linalg.inv(patterns) if abs(np.linalg.det(patterns)) > 1e-12 * volume else None


def middle(low: float, high: float) -> float:
    """The middle of an interval, or its finite end."""
    ends = [end for end in (low, high) if abs(end) != np.inf]
    return sum(ends) / len(ends) if ends else 0.0

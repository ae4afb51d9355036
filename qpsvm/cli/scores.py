"""How good predictions are, in the measure that suits what was fitted."""

import math
from dataclasses import dataclass

import numpy as np

from qpsvm.runtime.validation import Floats, Labels

# Importing sklearn.metrics for these formulas would nearly double the time on a CSV file.

MOST_COMPARED = 150  # rows of a group; past this, sorting them is quicker than comparing all pairs


@dataclass(frozen=True)
class Score:
    """A measure's name, its value, and what else to say of it. Without a value it is undefined."""

    name: str
    value: float | None
    is_share: bool = False
    detail: str = ""

    @property
    def figure(self) -> str:
        if self.value is None:
            return "undefined"
        return f"{100 * self.value:.6g}%" if self.is_share else f"{self.value:.6g}"

    def __str__(self) -> str:
        return f"{self.name} {self.figure}{self.detail}"


def accuracy(y: Labels, predicted: Labels, weight: Floats | None = None) -> Score:
    """The share of the rows, or of their weight, whose label is predicted."""
    right = y == predicted
    plain = _share("accuracy", int(right.sum()), len(y))
    if weight is None:
        return plain
    value = float(np.average(right, weights=weight))
    return Score("class-weighted accuracy", value, True, f", {plain}")


def squared_error(y: Labels, predicted: Labels) -> Score:
    """The mean of (y − f)², and R² if y varies."""
    error = float(np.mean(np.subtract(y, predicted) ** 2))
    detail = f", R² {1 - error / y.var():.4f}" if y.var() else ""
    return Score("mean squared error", error, detail=detail)


def pinball_loss(y: Labels, predicted: Labels, tau: float) -> Score:
    """The mean of max(τξ, (τ − 1)ξ) with ξ = y − f, which the τ-quantile minimises."""
    excess = np.subtract(y, predicted)
    loss = float(np.maximum(tau * excess, (tau - 1) * excess).mean())
    return Score("pinball loss", loss, detail=f", {np.mean(excess < 0):.1%} of the targets below")


def inside(predicted: Labels) -> Score:
    """The share of the rows that a model of one class accepts."""
    return _share("rows inside", int((predicted == 1).sum()), len(predicted))


def ordered_pairs(y: Labels, scores: Labels, group: Labels | None = None) -> Score:
    """The share of the pairs of a group with yᵢ > yⱼ that have f(xᵢ) > f(xⱼ)."""
    group = np.zeros(len(y)) if group is None else group
    order = np.argsort(group, kind="stable")
    members = np.split(order, np.unique(group[order], return_index=True)[1][1:])
    right, pairs = np.sum([_count_pairs(y[rows], scores[rows]) for rows in members], axis=0)
    name = "pairs in the right order"
    return _share(name, int(right), int(pairs)) if pairs else Score(name, None)


def _count_pairs(y: Labels, scores: Labels) -> tuple[int, int]:
    """How many pairs are in order, and how many have one. Equal scores are out of order."""
    levels = np.unique(y, return_inverse=True)[1]
    sizes = np.bincount(levels)
    pairs = int(len(y) ** 2 - sizes @ sizes) // 2
    if pairs == 0:
        return 0, 0
    if len(y) <= MOST_COMPARED:
        right = np.greater.outer(levels, levels) & np.greater.outer(scores, scores)
        return int(right.sum()), pairs
    from scipy.stats import kendalltau

    # With ties left only in y, Kendall's τ is (right − wrong)/√(pairs · all pairs).
    tau = kendalltau(np.arange(len(y)), levels[np.lexsort((-levels, scores))]).statistic
    return round((pairs + tau * math.sqrt(pairs * math.comb(len(y), 2))) / 2), pairs


def _share(name: str, count: int, total: int) -> Score:
    return Score(name, count / total, True, f" ({count:,} of {total:,})")

"""A classifier's error rate along an exact path, as a step function.

On a piece f is linear in the position. A sample is right where each of a few differences of f is
positive, and so on one interval of the piece.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.errors import InputError
from qpsvm.formulations import Formulation
from qpsvm.parametric import levels, pieces
from qpsvm.parametric.family import along
from qpsvm.parametric.follow import BATCH, INSTANT, Route, sides_on
from qpsvm.runtime.validation import Floats, Ints, Labels, Matrix, Samples, dense

ZERO = 1e-12  # of the terms of f: a smaller difference is a tie, which goes as in `predict`
SAME_ERROR = 1e-12  # rates that differ by less are sums of the same weights in another order
TEST_STRIP = 2048  # samples that are decided at once


@dataclass(frozen=True, eq=False, repr=False)
class ErrorSteps:
    """The error rate is ``errors[k]`` between ``edges[k]`` and ``edges[k + 1]``."""

    parameter: str
    edges: Floats
    errors: Floats

    def __call__(self, values: ArrayLike) -> Any:
        """The error rate at some values; NaN outside the edges."""
        at = np.asarray(values, float)
        errors = self.errors[np.searchsorted(self.edges[1:-1], at, side="right")]
        return np.where((self.edges[0] <= at) & (at <= self.edges[-1]), errors, np.nan)[()]

    @property
    def best_error(self) -> float:
        """The least error rate."""
        return float(self.errors.min())

    @property
    def best_range(self) -> tuple[float, float]:
        """The widest step with that rate; by the ratio of its ends if all values are positive."""
        widths = np.diff(np.log(self.edges) if self.edges[0] > 0 else self.edges)
        k = np.where(self.errors <= self.best_error + SAME_ERROR, widths, -1).argmax()
        return float(self.edges[k]), float(self.edges[k + 1])

    @property
    def best(self) -> float:
        """The middle of `best_range`, on the same scale."""
        low, high = self.best_range
        return (low * high) ** 0.5 if self.edges[0] > 0 else (low + high) / 2

    def __repr__(self) -> str:
        low, high = self.best_range
        return (
            f"ErrorSteps({len(self.errors):,} steps; least error {self.best_error:.4g} for "
            f"{self.parameter} from {low:.4g} to {high:.4g})"
        )


def mean_of(curves: Sequence[ErrorSteps], unit: float) -> ErrorSteps:
    """The mean of some step functions, where all are known. `unit` is that of a `Family`."""
    low, high = max(c.edges[0] for c in curves), min(c.edges[-1] for c in curves)
    edges = _distinct(np.concatenate([curve.edges for curve in curves]), low, high, unit)
    middles = (edges[:-1] + edges[1:]) / 2
    return _merged(curves[0].parameter, edges, np.mean([c(middles) for c in curves], axis=0))


def error_steps(route: Route, X: Samples, y: Labels, weight: Floats | None) -> ErrorSteps:
    """The weighted share of the samples (X, y) that the path's models get wrong."""
    family, d = route.family, route.family.template
    X = d.kernel.check(X)
    if d.X.ndim == 2 and X.shape[1] != d.X.shape[1]:
        raise InputError(f"the X of validation has {X.shape[1]} columns, not {d.X.shape[1]}")
    assert d.classes is not None
    weight = np.ones(len(y)) if weight is None else weight
    known = np.flatnonzero(np.isin(y, d.classes))  # a class that the fold lacks is never right
    codes = (y[:, None] == d.classes).argmax(axis=1)
    times, changes = [np.zeros(1)], [np.zeros(1)]
    for t, alpha, u in _corners(route):
        for part in np.split(known, range(TEST_STRIP, len(known), TEST_STRIP)):
            leads = _leads(d, _decisions(d, family.rows, X[part], alpha, u), codes[part], u)
            for at, change in _changes(t, leads, weight[part]):
                times.append(at)
                changes.append(change)
    at, end = np.concatenate(times), route.knots[-1].t
    order = np.argsort(at, kind="stable")
    right = np.cumsum(np.concatenate(changes)[order])
    ends = sorted(family.values(np.array([0.0, end])))
    edges = _distinct(family.values(at), ends[0], ends[1], family.unit)
    middles = [family.position(value) for value in (edges[:-1] + edges[1:]) / 2]
    errors = 1 - right[np.searchsorted(at[order], middles, side="right") - 1] / weight.sum()
    return _merged(family.name, edges, errors.clip(0, 1))


def _distinct(values: Floats, low: float, high: float, unit: float) -> Floats:
    """`low`, the values between that more than rounding keeps apart, and `high`."""
    inner = np.unique(values[(low < values) & (values < high)])
    slop = INSTANT * (inner if low > 0 else np.maximum(inner, max(-low, unit)))
    return np.array(
        [low, *inner[(np.diff(inner, prepend=low) > slop) & (high - inner > slop)], high]
    )


def _merged(parameter: str, edges: Floats, errors: Floats) -> ErrorSteps:
    starts = np.flatnonzero(abs(np.diff(errors, prepend=-1)) > SAME_ERROR)
    return ErrorSteps(parameter, np.append(edges[starts], edges[-1]), errors[starts])


def _corners(route: Route) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Batches of t, α and u, with b as `solve` would choose it, and all linear in between."""
    family, d, rows = route.family, route.family.template, route.family.rows
    for start in range(0, len(route.knots) - 1, BATCH):
        knots = route.knots[start : start + BATCH + 1]
        alphas, supply = route.alpha(knots), None
        corners: list[tuple[float, Floats, Floats]] = []
        for k, (a, b) in enumerate(pairwise(knots)):
            if a.t == b.t:
                continue
            side, ends = sides_on(a, b), alphas[k : k + 2]
            if not (loose := levels.loose_groups(d, rows, side)).any():
                continues = corners and corners[-1][2] is a.u
                corners += [(a.t, ends[0], a.u), (b.t, ends[1], b.u)][bool(continues) :]
                continue
            supply = pieces.supplies(d, rows, alphas) if supply is None else supply
            target = along(family.line.target, np.array([a.t, b.t]))
            g = target - supply[k : k + 2] - d.ridge[rows] * ends
            for share in levels.bends(d, rows, side, loose, *g):
                mix = np.array([1 - share, share])
                u = levels.centred(d, rows, side, loose, mix @ [a.u, b.u], mix @ g)
                corners.append((b.t if share == 1 else a.t + share * (b.t - a.t), mix @ ends, u))
        if corners:
            t, alpha, u = map(np.array, zip(*corners, strict=True))
            yield t, alpha, u


def _decisions(d: Formulation, rows: Ints, X: Matrix, alpha: Floats, u: Floats) -> Floats:
    """f as samples × outputs × answers."""
    points, coef = pieces.coefficients(d, rows, alpha)
    if d.Q.explicit:
        features, w = d.kernel.gram(X).factor, d.gram.factor[points].T @ coef
        f = (features if d.origin is None else dense(features) - d.origin) @ w
    elif len(points):
        f = d.kernel.gram(X, d.kernel.landmarks(d.layout.points, points)).full() @ coef
    else:
        f = np.zeros((X.shape[0], coef.shape[1]))
    f = f.reshape(X.shape[0], d.S.outputs, len(u)) + (u @ d.offset).T
    if len(d.parts.columns):
        beta = u.T[d.parts.variables].reshape(len(d.parts.columns), -1)
        f += (dense(X[:, d.parts.columns]) @ beta).reshape(f.shape)
    return f


def _leads(d: Formulation, f: Floats, codes: Ints, u: Floats) -> Floats:
    """Samples × differences × answers. A sample is right where all its differences are positive."""
    zero, samples = (
        ZERO * (abs(f).max(axis=1, keepdims=True) + abs(u).sum(axis=1)),
        np.arange(len(f)),
    )
    if d.S.outputs > 1:  # of equal outputs the first wins
        first = np.where(np.arange(d.S.outputs) < codes[:, None], -1.0, 1.0)[..., None]
        leads = f[samples, codes][:, None] - f + first * zero
        leads[samples, codes] = 1.0
        return leads
    cuts = np.zeros((1, len(u)))
    if d.thresholds:
        cuts = np.sort(u[:, d.layout.variables[d.thresholds]], axis=1).T
    above = np.where(np.arange(len(cuts)) < codes[:, None], 1.0, -1.0)[..., None]
    leads = above * (f - cuts + zero)
    return np.where((leads == 0) & (above > 0), 1.0, leads)


def _changes(t: Floats, leads: Floats, weight: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Positions, and by how much the weight of the samples that are right changes there."""
    first, last = leads[..., :-1] > 0, leads[..., 1:] > 0
    throughout = (first & last).all(axis=1)
    steady = weight @ throughout
    yield t, np.diff(steady, prepend=0.0, append=0.0)
    sample, piece = np.nonzero((first | last).all(axis=1) & ~throughout)
    a, b = leads[sample, :, piece], leads[sample, :, piece + 1]
    crossing = np.divide(a, a - b, out=np.zeros(a.shape), where=a != b)
    begins = np.where(a > 0, 0.0, crossing).max(axis=1, initial=0)
    ends = np.where(b > 0, 1.0, crossing).min(axis=1, initial=1).clip(begins)
    for share, sign in ((begins, 1), (ends, -1)):
        at = t[piece] + share * (t[piece + 1] - t[piece])
        yield np.where(share == 1, t[piece + 1], at), sign * weight[sample]

"""Read what a picture needs off a solution's rows, so that a user's own variant draws too."""

import re
from collections.abc import Callable

import numpy as np

from qpsvm.errors import InputError
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.validation import Floats, Ints, dense
from qpsvm.solving import Solution

GRID = 200  # steps along each side of a picture


class View:
    """A solution in the terms of its decision function f.

    Attributes
    ----------
    task : {"classification", "novelty", "regression", "ordinal", "multiclass", "scores", "outputs"}
        The last two have no classes: rows that compare values of f, and an f with several outputs.
    rows : ndarray of int
        The rows that are drawn. Side constraints are not among them.
    live : ndarray of int
        The samples that count. A weight of 0 removes a sample from the picture too.

    The rest are there only if `by_sample`.

    f : ndarray
        Each sample's decision value.
    y : ndarray
        Each sample's side, ±1, or its regression target.
    slope : ndarray
        For each row, the rise in f that removes one unit of its shortfall ξ.
    level : ndarray
        For each row, the f at which ξ = 0: ±1 or ±ρ for a margin, y ∓ ε for a tube.
    """

    def __init__(self, solution: Solution) -> None:
        if not isinstance(solution, Solution):
            raise InputError(
                f"a picture needs the Solution that solve returns, not {type(solution).__name__}"
            )
        self.solution = solution
        self.formulation = d = solution.formulation
        own = d.live[d.owner[d.live] >= 0]
        single = own[(d.S.lengths[own] == 1) & (d.signs[own] != 0)]
        # Whether the rows say where each sample's one value of f should lie.
        self.by_sample = d.S.outputs == 1 and not d.thresholds and len(single) > 0
        if self.by_sample:
            self.rows, self.live = single, np.unique(d.owner[single])
            self._read_samples()
            return
        self.rows, self.live = own if len(own) else d.live, self._samples_that_count(own)
        if d.S.outputs > 1:
            self.task = "outputs" if d.classes is None else "multiclass"
        else:
            self.task = "ordinal" if d.thresholds else "scores"

    def _samples_that_count(self, own: Ints) -> Ints:
        d = self.formulation
        seen = np.flatnonzero(d.S.touches(np.isin(np.arange(len(d.S)), own))[: d.n])
        return seen if len(seen) else np.arange(d.n)

    def _read_samples(self) -> None:
        d, point = self.formulation, self.solution.point
        self.f = point.outputs[: d.n] + d.offset @ point.u
        if len(d.parts.columns):
            self.f = self.f + dense(d.X[:, d.parts.columns]) @ point.u[d.parts.variables]
        self.slope = 1 / np.where(d.signs == 0, 1, d.signs)
        if d.sphere:
            self.f, self.slope = 2 * self.f - d.gram.diagonal[: d.n], 2 * self.slope
        self.level = self.f[d.owner] + self.slope * point.xi
        if d.classes is None:
            self.task = "regression"
            self.y = self._mean(self.level) if d.y is None else d.y.astype(float)
        else:
            self.y = np.where(self._mean(d.signs) < 0, -1.0, 1.0)
            self.task = "classification" if self.y.min() < 0 else "novelty"

    @property
    def groups(self) -> dict[str, Ints]:
        """The live samples of each class by its label, or all of them together."""
        d = self.formulation
        if self.task == "classification":
            codes = (self.y > 0).astype(int)
        elif self.task in ("ordinal", "multiclass") and d.y is not None:
            codes = d.y.astype(int)
        else:
            return {"sample": self.live}
        return {
            f"class {label}": self.live[codes[self.live] == code]
            for code, label in enumerate(np.asarray(d.classes))
        }

    @property
    def coef(self) -> Floats:
        """What each sample's own rows add to its coefficient in w."""
        d, rows = self.formulation, self.rows
        return np.bincount(d.owner[rows], (d.signs * self.solution.alpha)[rows], d.n).astype(float)

    @property
    def normal(self) -> Floats | None:
        """The gradient of f, if f is a plane that is not level."""
        d, w = self.formulation, self.solution.w
        if w is None or d.sphere:
            return None
        w = w + np.bincount(d.parts.columns, self.solution.point.u[d.parts.variables], len(w))
        return w if w.any() else None

    @cached_property
    def points(self) -> Floats | None:
        """The samples as coordinates, if they have one or two."""
        X = self.formulation.X
        drawable = self.formulation.kernel.domain == "vectors" and X.shape[1] <= 2
        return dense(X) if drawable else None

    @property
    def names(self) -> tuple[str, ...]:
        """What to call the coordinates."""
        d = self.formulation
        return d.feature_names or coordinates(d.X.shape[1])

    @property
    def has_sparsity(self) -> bool:
        """Whether being a support vector says anything. In least squares every sample is one."""
        return bool(np.isfinite([self.formulation.lower, self.formulation.upper]).any())

    @property
    def edges(self) -> list[float]:
        """The values of f on the margins, or of f − y on the edges of the tube, other than 0.

        A side whose rows each have their own level has no edge to draw.
        """
        d, rows = self.formulation, self.rows
        levels = self.level[rows] - (self.y[d.owner[rows]] if self.task == "regression" else 0)
        sides = [levels[side] for side in (d.signs[rows] < 0, d.signs[rows] > 0) if side.any()]
        return sorted(
            float(side.mean()) for side in sides if np.ptp(side) <= self.noise < abs(side.mean())
        )

    @property
    def violated(self) -> Ints:
        """The rows that pay for a slack."""
        d, point = self.formulation, self.solution.point
        paying = np.isin(d.owner, self.solution.support) & (point.alpha * point.xi > 0)
        return self.rows[(paying & (np.abs(point.xi) > self.noise))[self.rows]]

    @property
    def title(self) -> str:
        """The formulation, its loss, parameters and kernel, and a warning if it is not optimal."""
        d, status = self.formulation, self.solution.status
        problem, kernel = ", ".join([type(d).__name__, *d.settings]), short(d.kernel)
        title = problem + (", " if len(problem + kernel) <= 48 else "\n") + kernel
        return title if status == "optimal" else f"{title} (not certified: {status})"

    @property
    def noise(self) -> float:
        """The difference in f that is too small to draw."""
        point = self.solution.point
        return float(1e-6 * point.yardsticks.output + 8 * np.median(point.noise))

    def grid(self, size: int) -> list[Floats]:
        """For each coordinate, `size` values that cover the samples and a little more."""
        X = dense(self.formulation.X[self.live])
        return covering(X, size, self.solution.model.decision_function)

    def _mean(self, values: Floats) -> Floats:
        """The mean of a per-row quantity over each sample's rows."""
        samples, n = self.formulation.owner[self.rows], self.formulation.n
        return np.bincount(samples, values[self.rows], n) / np.bincount(samples, None, n).clip(1)


def coordinates(count: int) -> tuple[str, ...]:
    """What to call one or two coordinates that have no names."""
    return ("x",) if count == 1 else ("x₁", "x₂")


def covering(X: Floats, size: int, f: Callable[[Floats], object]) -> list[Floats]:
    """For each coordinate, `size` values that cover X and a little more of the domain of f."""
    grids = [padded(column, size) for column in X.T]
    try:
        f(np.array([[grid[0] for grid in grids]]))
    except InputError:  # a kernel such as Histogram takes no negative coordinates
        return [
            np.linspace(max(grid[0], min(low, 0)), grid[-1], size)
            for grid, low in zip(grids, X.min(axis=0), strict=True)
        ]
    return grids


def mesh(steps: list[Floats]) -> Floats:
    """The points of a grid in the plane, a row of the picture after another."""
    return np.stack(np.meshgrid(*steps), axis=-1).reshape(-1, 2)


def padded(values: Floats, size: int) -> Floats:
    """`size` even steps from just below the least of `values` to just above the greatest."""
    low, high = values.min(), values.max()
    room = 0.08 * (high - low if high - low > 1e-12 * abs(high) else abs(high) or 1.0)
    return np.linspace(low - room, high + room, size)


def one_on_each_spot(x: Floats, y: Floats) -> Ints:
    """One of the points that round to the same whole coordinates: a ranking has millions."""
    return np.unique(np.round(x) + 1j * np.round(y), return_index=True)[1]


def short(value: object) -> str:
    """The text of a kernel or a parameter, with three digits to a number, cut to fit a label."""
    text = re.sub(r"\d+\.\d+(e[+-]?\d+)?", lambda match: f"{float(match[0]):.3g}", str(value))
    text = re.sub(r"\n\s*", " ", text)
    return text if len(text) <= 48 else text[:47] + "…"

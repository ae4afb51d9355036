"""What `search` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qpsvm.errors import InputError
from qpsvm.model import Model
from qpsvm.multiclass import OneVsOne
from qpsvm.runtime.validation import Floats
from qpsvm.solving import Solution


@dataclass(frozen=True)
class Failure:
    """A fit that gave no certified answer or no score: where, the exception's type, and why."""

    params: dict[str, Any]
    fold: int
    error: type[Exception]
    message: str

    def __str__(self) -> str:
        return f"{described(self.params)}, fold {self.fold}: {self.error.__name__}: {self.message}"


@dataclass(eq=False, repr=False)
class Search:
    """The scores of a grid, and the best cell fitted to all samples.

    Attributes
    ----------
    grid : dict of lists
        The values of each parameter. The names are sorted, as in scikit-learn.
    scores, gaps : ndarray
        An axis for each name in `grid`, then one for the folds: the score on the held-out samples,
        and the relative duality gap of the fit. Both are NaN where it failed.
    scoring : str
        The name of the score. Higher is better.
    failures : list of Failure
    solution : Solution, OneVsOne or None
        The refit: a `OneVsOne` for more than two classes, and None with ``refit=False`` or if
        it failed.
    """

    grid: dict[str, list[Any]]
    scores: Floats
    gaps: Floats
    scoring: str
    failures: list[Failure]
    solution: Solution | OneVsOne | None = None

    @property
    def mean(self) -> Floats:
        """The mean score of each cell; NaN if any of its folds failed."""
        return self.scores.mean(axis=-1)

    @property
    def std(self) -> Floats:
        """The standard deviation of each cell's scores over the folds."""
        return self.scores.std(axis=-1)

    @property
    def best_index(self) -> tuple[int, ...]:
        """The position in `mean` of the highest score; the first, if several cells have it."""
        return tuple(map(int, np.unravel_index(np.nanargmax(self.mean), self.mean.shape)))

    @property
    def best_params(self) -> dict[str, Any]:
        """The parameters at `best_index`."""
        return {
            name: self.grid[name][k] for name, k in zip(self.grid, self.best_index, strict=True)
        }

    @property
    def best_score(self) -> float:
        """The mean score at `best_index`."""
        return float(self.mean[self.best_index])

    @property
    def model(self) -> Model:
        """The decision function of the refit."""
        if self.solution is None:
            raise InputError("this search has no model, because refit was False or failed")
        return self.solution.model

    def __repr__(self) -> str:
        failed, best = len(self.failures), described(self.best_params)
        lines = [
            f"Search(best {self.scoring} {self.best_score:.4f} at {best}; "
            f"{self.scores.size - failed} of {self.scores.size} fits certified)"
        ]
        lines += [f"  failed: {failure}" for failure in self.failures[:3]]
        return "\n".join(lines + [f"  and {failed - 3} more in .failures"] * (failed > 3))


def described(params: dict[str, Any]) -> str:
    """Parameters as one line of text."""
    return (
        ", ".join(
            f"{name}={value:g}" if isinstance(value, float) else f"{name}={value!r}"
            for name, value in params.items()
        )
        or "the given parameters"
    )

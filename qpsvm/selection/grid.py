"""K-fold search over a grid of parameters."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from qpsvm.errors import InputError, QPSVMError
from qpsvm.kernels import Kernel
from qpsvm.model import column_names
from qpsvm.multiclass import OneVsOne, one_vs_one
from qpsvm.runtime.ownership import private
from qpsvm.runtime.validation import Array
from qpsvm.selection import workers
from qpsvm.selection.fold import Fold, Pieces
from qpsvm.selection.results import Failure, Search
from qpsvm.selection.scoring import Scorer, folds
from qpsvm.selection.table import Tables
from qpsvm.selection.task import CACHE_MB, Parameters, Task, listed
from qpsvm.solving import Solution, solve

Outcome = tuple[float, float] | Failure  # of one cell on one fold: its score and gap


@dataclass(frozen=True)
class Chain:
    """One job: the cells that differ only in C, in rising order, on one fold."""

    kernel: Kernel | InputError  # or why these cells have none
    cells: dict[int, dict[str, Any]]  # by position in the flattened grid
    fold: int
    train: Array
    test: Array


def search(
    formulation: Any,
    X: Any,
    y: Any,
    grid: Mapping[str, Any],
    *,
    cv: Any = 5,
    groups: Any = None,
    scoring: Any = None,
    refit: bool = True,
    n_jobs: int | None = None,
    backend: Any = "auto",
    tol: float = 1e-6,
    cache_mb: float = CACHE_MB,
    **settings: Any,
) -> Search:
    """Cross-validate every cell of a grid, certifying each fit, and refit the best on all samples.

    Parameters
    ----------
    formulation : class
        Such as `SoftMargin` or `EpsilonSVR`. More than two classes are fitted one against one.
    grid : mapping
        The values to try for arguments of the formulation, `kernel` among them, and for fields of
        the kernel: ``{"C": [1, 10], "gamma": [0.1, "scale"]}``.
    cv : int, scikit-learn splitter, or iterable of (train, test) sample numbers
        A number of folds means unshuffled ones, stratified for classes. A splitter gets `groups`.
    scoring : str or callable, optional
        A scikit-learn scorer or its name, or ``metric(y, predicted)`` for which higher is better.
        By default accuracy, or R² for regression.
    n_jobs : int, optional
        The workers of joblib's current backend. By default, threads where they gain.
    backend, tol
        As in `solve`.
    cache_mb : float
        The values of a kernel are stored and shared if all n² of them fit in this many MiB.
    **settings
        Fixed arguments of the formulation, such as `kernel` and `sample_weight`, and `max_iter`
        or `time_limit` for each fit.
    """
    axes = _axes(grid, settings)
    cells = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    task = Task.of(formulation, X, y, settings, cells, backend, tol, cache_mb)
    splits, scorer = folds(task, cv, groups), Scorer(task, scoring)

    chains = [
        Chain(kernel, own, fold, *split)
        for kernel, own in _chains(task, cells)
        for fold, split in enumerate(splits)
    ]
    work = partial(_follow, task, Tables(task), scorer)
    outcomes: dict[tuple[int, int], Outcome] = {}
    for chain, found in zip(
        chains, workers.run("search", work, chains, n_jobs, task.piece_size), strict=True
    ):
        if isinstance(found, Exception):
            found = {k: _failure(cell, chain.fold, found) for k, cell in chain.cells.items()}
        outcomes |= {(k, chain.fold): outcome for k, outcome in found.items()}

    result = _collected(axes, [outcomes[key] for key in sorted(outcomes)], scorer.name)
    if refit:
        try:
            result.solution = _refit(task, X, result.best_params)
        except QPSVMError as error:  # raised, it would take all the scores with it
            warnings.warn(f"the best cell could not be refitted: {error}", stacklevel=2)
    return result


def _axes(grid: Any, settings: Parameters) -> dict[str, list[Any]]:
    if not isinstance(grid, Mapping):
        raise InputError(f'grid must be a mapping such as {{"C": [1, 10]}}, not {grid!r}')
    for name in grid:
        if name in settings:
            raise InputError(f"{name} is both in the grid and a fixed argument")
        if name in ("sample_weight", "max_iter", "time_limit"):
            raise InputError(f"{name} cannot be searched; pass it as a fixed argument")
    return {name: listed(f"grid[{name!r}]", grid[name]) for name in sorted(grid)}


def _chains(task: Task, cells: list[dict[str, Any]]) -> Iterator[tuple[Any, dict[int, Any]]]:
    """The kernel and the cells of each chain. Those of one kernel follow each other."""
    along = "C" if "C" in cells[0] else "nu"
    order = list(range(len(cells)))
    if all(isinstance(cell.get(along), Real) for cell in cells):
        order.sort(key=lambda k: cells[k][along])
    by_kernel: dict[Any, tuple[Kernel, dict[Any, dict[int, Any]]]] = {}
    for k in order:
        try:
            kernel, arguments = task.at(cells[k])
        except InputError as error:
            yield error, {k: cells[k]}
            continue
        # Cells share the very objects of the grid, which need not be hashable or comparable.
        of_kernel = tuple(id(v) for name, v in cells[k].items() if name not in arguments)
        of_chain = tuple(id(v) for name, v in cells[k].items() if name != along)
        by_kernel.setdefault(of_kernel, (kernel, {}))[1].setdefault(of_chain, {})[k] = cells[k]
    for kernel, chains in by_kernel.values():
        yield from ((kernel, chain) for chain in chains.values())


def _follow(task: Task, tables: Tables, scorer: Scorer, chain: Chain) -> dict[int, Outcome]:
    """Fit and score each cell of a chain, starting from the last one that succeeded."""
    if isinstance(chain.kernel, InputError):
        raise chain.kernel
    fold = Fold(task, chain.train, chain.kernel, tables)
    outcomes: dict[int, Outcome] = {}
    near: Pieces = {}
    for k, cell in chain.cells.items():
        try:
            fit = fold.fit(task.at(cell)[1], near)
            fit.require_two_classes()
            near, score = fit.pieces, scorer(fold.decide(fit, chain.test), chain.test)
            if np.isnan(score):
                raise InputError(f"{scorer.name} is undefined on the test samples of this fold")
            outcomes[k] = score, fit.gap
        except Exception as error:  # a kernel or a metric of the user's may raise anything
            outcomes[k] = _failure(cell, chain.fold, error)
    return outcomes


def _failure(cell: dict[str, Any], fold: int, error: Exception) -> Failure:
    return Failure(cell, fold, type(error), str(error))  # the exception may hold a whole problem


def _collected(axes: dict[str, list[Any]], outcomes: list[Outcome], scoring: str) -> Search:
    failures = [outcome for outcome in outcomes if isinstance(outcome, Failure)]
    numbers = np.array([(np.nan, np.nan) if isinstance(o, Failure) else o for o in outcomes])
    scores, gaps = numbers.T.copy().reshape(2, *map(len, axes.values()), -1)
    result = Search(axes, scores, gaps, scoring, failures)
    if np.isnan(result.mean).all():
        kind = failures[0].error if issubclass(failures[0].error, QPSVMError) else QPSVMError
        raise kind(f"no cell of the grid could be scored on every fold. At {failures[0]}")
    if failures:
        warnings.warn(
            f"{len(failures)} of {len(outcomes)} fits failed; see .failures. At {failures[0]}",
            stacklevel=3,
        )
    return result


def _refit(task: Task, X: Any, cell: Parameters) -> Solution | OneVsOne:
    """Fit all samples. The model keeps the names of the columns of `X`, as the user gave it."""
    kernel, arguments = task.at(cell)
    class_weight = arguments.pop("class_weight", None)
    if len(task.classes) > 2:
        make = partial(task.formulation, **arguments)
        weights = {"sample_weight": task.weight, "class_weight": class_weight}
        return one_vs_one(make, X, task.y, kernel=kernel, **weights, **task.solver)
    everyone = np.arange(task.n)
    points = private(task.X)
    arguments["kernel"] = kernel.fit(points, task.weight)  # as in the folds
    problem = task.declare(points, everyone, task.factors(everyone, class_weight), arguments)
    problem.feature_names = column_names(X)
    return solve(problem, **task.solver)

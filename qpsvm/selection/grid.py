"""K-fold search over a grid of parameters."""

import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.backends import Auto
from qpsvm.errors import InputError, QPSVMError
from qpsvm.fitting import Fitter, Kind, Pieces, Space, workers
from qpsvm.fitting.task import Parameters
from qpsvm.formulations.signs import Make
from qpsvm.model import column_names
from qpsvm.multiclass import OneVsOne, one_vs_one
from qpsvm.qp import Backend
from qpsvm.runtime.ownership import private
from qpsvm.runtime.validation import Ints, Samples
from qpsvm.selection.arguments import CACHE_MB, Cell, Study, listed
from qpsvm.selection.held_out import Decisions, columns, decide, require_pieces
from qpsvm.selection.results import Failure, Search
from qpsvm.selection.scoring import Folds, Scorer, Scoring, folds
from qpsvm.solving import Solution

HELD_VALUES = 2**22  # the decision values of one job, unless a single fit has more: 32 MB

Outcome = tuple[float, float] | Failure  # of one cell on one fold: its score and gap
Outcomes = dict[tuple[int, int], Outcome]  # by position in the flattened grid, and by fold


@dataclass(frozen=True)
class Chain:
    """One job: cells that differ only in C, in rising order, on some folds."""

    cells: dict[int, dict[str, Any]]  # by position in the flattened grid
    settings: list[Cell] | InputError  # or why there are none
    splits: dict[int, tuple[Ints, Ints]]

    def failed(self, error: Exception, folds: Iterable[int]) -> Outcomes:
        cells = self.cells.items()
        return {(k, fold): _failure(cell, fold, error) for k, cell in cells for fold in folds}


def search(
    formulation: Make,
    X: Samples,
    y: ArrayLike,
    grid: Mapping[str, Any],
    *,
    cv: Folds = 5,
    groups: ArrayLike | None = None,
    scoring: Scoring = None,
    refit: bool = True,
    n_jobs: int | None = None,
    backend: str | Auto | Backend = "auto",
    tol: float = 1e-6,
    cache_mb: float = CACHE_MB,
    **settings: Any,
) -> Search:
    """Cross-validate every cell of a grid, certifying each fit, and refit the best on all samples.

    Parameters
    ----------
    formulation : class
        Such as `SoftMargin` or `EpsilonSVR`. A two-class one fits more classes one against one.
    grid : mapping
        The values to try for arguments of the formulation, `kernel` among them, and for fields of
        the kernel: ``{"C": [1, 10], "gamma": [0.1, "scale"]}``.
    cv : int, scikit-learn splitter, or iterable of (train, test) sample numbers
        A number of folds means unshuffled ones, stratified for classes. A splitter gets `groups`.
        The folds of a ranking keep each `group` whole.
    scoring : str or callable, optional
        A scikit-learn scorer or its name, or ``metric(y, predicted)`` for which higher is better.
        By default accuracy, R² for regression, and for a ranking the share of ordered pairs.
    n_jobs : int, optional
        The workers of joblib's current backend. By default, threads where they gain.
    backend, tol
        As in `solve`.
    cache_mb : float
        The values of a kernel are stored and shared if all n² of them fit in this many MiB.
    **settings
        Fixed arguments of the formulation, such as `kernel` and `sample_weight`, and `max_iter`
        or `time_limit` for each fit. One with an entry for each sample is cut with the samples.
    """
    axes = _axes(grid, settings)
    cells = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    study = Study.of(formulation, X, y, settings, cells, backend, tol, cache_mb)
    splits, scorer = folds(study.task, cv, groups), Scorer(study.task, scoring)

    team = workers.Team.of(n_jobs, threaded=study.task.piece_size >= workers.THREADS_FROM)
    jobs = list(_jobs(study, cells, splits, team.local))
    work = partial(_follow, study, scorer)
    outcomes: Outcomes = {}
    for job, found in zip(jobs, team.outcomes("search", work, jobs), strict=True):
        outcomes |= job.failed(found, job.splits) if isinstance(found, Exception) else found

    result = _collected(axes, [outcomes[key] for key in sorted(outcomes)], scorer.name)
    if refit:
        try:
            result.solution = _refit(study, X, result.best_params)
        except QPSVMError as error:  # raised, it would take all the scores with it
            warnings.warn(f"the best cell could not be refitted: {error}", stacklevel=2)
    return result


def _axes(grid: object, settings: Parameters) -> dict[str, list[Any]]:
    if not isinstance(grid, Mapping):
        raise InputError(f'grid must be a mapping such as {{"C": [1, 10]}}, not {grid!r}')
    for name in grid:
        if name in settings:
            raise InputError(f"{name} is both in the grid and a fixed argument")
        if name in ("sample_weight", "max_iter", "time_limit"):
            raise InputError(f"{name} cannot be searched; pass it as a fixed argument")
    return {name: listed(f"grid[{name!r}]", grid[name]) for name in sorted(grid)}


def _jobs(
    study: Study, cells: list[dict[str, Any]], splits: list[tuple[Ints, Ints]], local: bool
) -> Iterator[Chain]:
    """A job for each chain and fold. Without workers the folds go together, to fill a batch."""
    fits = max(HELD_VALUES // (columns(study.task) * max(len(test) for _, test in splits)), 1)
    numbered = list(enumerate(splits))
    for whole in _chains(study, cells, fits):
        step = max(fits // len(whole.cells), 1) if local else 1
        for first in range(0, len(splits), step):
            yield replace(whole, splits=dict(numbered[first : first + step]))


def _chains(study: Study, cells: list[dict[str, Any]], longest: int) -> Iterator[Chain]:
    """The chains, still without folds. Those of one kernel follow each other, and share it."""
    along = "C" if "C" in cells[0] else "nu"
    order = list(range(len(cells)))
    if all(isinstance(cell.get(along), Real) for cell in cells):
        order.sort(key=lambda k: cells[k][along])
    by_kernel: dict[Hashable, tuple[Cell, dict[Hashable, list[tuple[int, Cell]]]]] = {}
    for k in order:
        try:
            cell = study.at(cells[k])
        except InputError as error:
            yield Chain({k: cells[k]}, error, {})
            continue
        # Cells share the very objects of the grid, which need not be hashable or comparable.
        others = {*cell.arguments, "class_weight"}
        of_kernel = tuple(id(v) for name, v in cells[k].items() if name not in others)
        of_chain = tuple(id(v) for name, v in cells[k].items() if name != along)
        first, chains = by_kernel.setdefault(of_kernel, (cell, {}))
        chains.setdefault(of_chain, []).append((k, cell._replace(kernel=first.kernel)))
    for _, chains in by_kernel.values():
        for chain in chains.values():
            for part in (chain[at : at + longest] for at in range(0, len(chain), longest)):
                yield Chain({k: cells[k] for k, _ in part}, [cell for _, cell in part], {})


def _follow(study: Study, scorer: Scorer, chain: Chain) -> Outcomes:
    """Fit and score a chain: all its folds at once, unless the kernel adapts to each."""
    if isinstance(chain.settings, InputError):
        raise chain.settings
    kernel, waiting = chain.settings[0].kernel, list(chain.splits)
    outcomes: Outcomes = {}
    while waiting:
        own = waiting[:1]
        try:
            space = study.spaces.of(kernel, chain.splits[own[0]][0], len(chain.cells) > 1)
            own = waiting if space.kernel is kernel else own
            outcomes |= _scored(study, scorer, chain, own, space)
        except Exception as error:  # a kernel of the user's may raise anything
            outcomes |= chain.failed(error, own)
        waiting = waiting[len(own) :]
    return outcomes


def _scored(study: Study, scorer: Scorer, chain: Chain, own: list[int], space: Space) -> Outcomes:
    assert isinstance(chain.settings, list)
    task, count = study.task, len(chain.cells)
    trains, tests = zip(*(chain.splits[fold] for fold in own), strict=True)
    pieces = Pieces.of(task, trains, chain.settings[0].class_weight, count)
    found = [
        Decisions.before(task, test, factors > 0, count)
        for test, factors in zip(tests, pieces.factors, strict=True)
    ]
    fitter = Fitter(task, space, [cell.arguments for cell in chain.settings])
    decide(fitter.fit(pieces), found, space)

    outcomes: Outcomes = {}
    fitted = np.bincount(pieces.fold, minlength=len(own)) > 0
    for fold, decisions, any_piece in zip(own, found, fitted, strict=True):
        try:
            require_pieces(any_piece)
            scores = scorer(decisions)
        except Exception as error:
            scores = [error] * count
        for (k, cell), score, gap in zip(chain.cells.items(), scores, decisions.gaps, strict=True):
            outcomes[k, fold] = (
                _failure(cell, fold, score) if isinstance(score, Exception) else (score, gap)
            )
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


def _refit(study: Study, X: Samples, best: Parameters) -> Solution | OneVsOne:
    """Fit all samples. The model keeps the names of the columns of `X`, as the user gave it."""
    task, (kernel, class_weight, arguments) = study.task, study.at(best)
    if task.kind is Kind.PAIRS and len(task.classes) > 2:
        make = partial(task.make, **task.by_sample, **arguments)
        weights: Parameters = {"sample_weight": task.weight, "class_weight": class_weight}
        return one_vs_one(make, X, task.y, kernel=kernel, solver=task.solver, **weights)
    everyone, points = np.arange(task.n), private(task.X)
    pieces = Pieces.of(task, [everyone], class_weight)
    require_pieces(len(pieces) > 0)
    space = Space(kernel.fit(points, task.weight), points, None)  # as in the folds
    solution = next(Fitter(task, space, [arguments]).each(pieces)).solution
    solution.formulation.feature_names = column_names(X)
    return solution

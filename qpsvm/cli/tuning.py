"""``fit --tune``: a grid that suits the data, searched by cross-validation."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from qpsvm.cli.options import Kind, Settings
from qpsvm.cli.training import Training
from qpsvm.errors import InputError, NotCertifiedError
from qpsvm.formulations import Formulation
from qpsvm.kernels import RBF, Kernel, Laplacian
from qpsvm.runtime.validation import Labels

if TYPE_CHECKING:
    from sklearn.model_selection import BaseCrossValidator

    from qpsvm.selection import Search

FOLDS = 5
C_STEPS = 4.0 ** np.arange(-2, 5)  # 1/16 to 256
GAMMA_STEPS = 4.0 ** np.arange(-3, 3)  # 1/64 to 16 times the usual γ
LINEAR_C_STEPS = 4.0 ** np.arange(-5, 4)


def tuned(
    make: partial[Formulation], training: Training, settings: Settings, tol: float
) -> tuple[partial[Formulation], dict[str, Any]]:
    """`make` at the best cell of the grid, and an account of the search."""
    from qpsvm.selection import search

    kernel = make.keywords["kernel"]
    grid, folds = _grid(kernel, training, settings), _folds(training.y, settings.formulation)
    run: Callable[..., Search] = partial(
        search, make.func, y=training.y, grid=grid, refit=False, tol=tol, **make.keywords
    )
    if training.uses_all_rows:
        found = _standardising_each_fold(run, training, folds)
    else:
        found = run(training.X, cv=folds)
    best = found.best_params
    at_edge = {name: best[name] in (values[0], values[-1]) for name, values in grid.items()}
    chosen = ", ".join(f"{k}={best[k]:.6g}" + " (the grid's edge)" * at_edge[k] for k in best)
    summary = (
        f"Tuned {chosen}: {found.scoring} {found.best_score:.4f} in {folds.n_splits}-fold "
        f"cross-validation, the best of {found.mean.size} settings"
    )
    account = {"best": dict(best), found.scoring: found.best_score, "summary": summary}
    if "gamma" in best:
        kernel = replace(kernel, gamma=best.pop("gamma"))
    return partial(make, kernel=kernel, **best), account


def _standardising_each_fold(
    run: Callable[..., "Search"], training: Training, folds: "BaseCrossValidator"
) -> "Search":
    """A search for each fold, on X prepared without its held-out rows, joined into one."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r".* fits failed")  # each search calls its fold number 0
        searches = [
            run(training.prepared_by(train), cv=[(train, test)])
            for train, test in folds.split(training.X, training.y)
        ]
    found = replace(
        searches[0],
        scores=np.concatenate([each.scores for each in searches], axis=-1),
        gaps=np.concatenate([each.gaps for each in searches], axis=-1),
        failures=[replace(f, fold=k) for k, each in enumerate(searches) for f in each.failures],
    )
    if found.failures:
        first = found.failures[0]
        summary = f"{len(found.failures)} of {found.scores.size} fits failed. At {first}"
        if np.isnan(found.mean).all():
            kind = NotCertifiedError if first.error is NotCertifiedError else InputError
            raise kind(f"no setting could be scored on every fold: {summary}")
        warnings.warn(summary, stacklevel=2)
    return found


def _grid(kernel: Kernel, training: Training, settings: Settings) -> dict[str, list[float]]:
    grid = {}
    local = isinstance(kernel, RBF | Laplacian)
    if settings.C is None and settings.formulation != Kind.hard:
        # In regression the multipliers, which C bounds, have the units of y.
        unit = (training.y.std() or 1.0) if settings.formulation == Kind.svr else 1.0
        grid["C"] = (unit * (C_STEPS if local else LINEAR_C_STEPS)).tolist()
    if settings.gamma is None and hasattr(kernel, "gamma"):
        usual = RBF().fit(training.X).gamma  # type: ignore[attr-defined]
        if isinstance(kernel, Laplacian):  # its distance is not squared
            usual = (usual / training.X.shape[1]) ** 0.5
        grid["gamma"] = (usual * (GAMMA_STEPS if local else GAMMA_STEPS[1:4])).tolist()
    if not grid:
        raise InputError("--tune has nothing to choose: C and gamma are given, or do not apply")
    return grid


def _folds(y: Labels, kind: Kind) -> "BaseCrossValidator":
    """Shuffled folds, since files are often sorted; fewer of them if the rows are too few."""
    from sklearn.model_selection import KFold, StratifiedKFold

    if kind == Kind.svr:
        splitter, count, need = KFold, len(y) // 2, "four rows"
    else:
        smallest = np.unique(y, return_counts=True)[1].min()
        splitter, count, need = StratifiedKFold, int(smallest), "two rows of each class"
    if count < 2:
        raise InputError(f"--tune needs at least {need}")
    return splitter(min(FOLDS, count), shuffle=True, random_state=0)

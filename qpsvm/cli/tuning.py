"""``fit --tune``: a grid that suits the data, searched by cross-validation."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from qpsvm.cli.options import Kind, Settings
from qpsvm.cli.training import Training
from qpsvm.errors import InputError
from qpsvm.formulations import Formulation
from qpsvm.kernels import RBF, Laplacian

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
    found = search(make.func, training.X, training.y, grid, cv=folds, refit=False, tol=tol,
                   **make.keywords)  # fmt: skip
    best = found.best_params
    at_edge = {name: best[name] in (values[0], values[-1]) for name, values in grid.items()}
    chosen = ", ".join(f"{k}={best[k]:.6g}" + " (the grid's edge)" * at_edge[k] for k in best)
    summary = (f"Tuned {chosen}: {found.scoring} {found.best_score:.4f} in {folds.n_splits}-fold "
               f"cross-validation, the best of {found.mean.size} settings")  # fmt: skip
    account = {"best": dict(best), found.scoring: found.best_score, "summary": summary}
    if "gamma" in best:
        kernel = replace(kernel, gamma=best.pop("gamma"))
    return partial(make, kernel=kernel, **best), account


def _grid(kernel: Any, training: Training, settings: Settings) -> dict[str, list[float]]:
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


def _folds(y: Any, kind: Kind) -> Any:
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

"""``fit --tune``: a grid that suits the data, searched by cross-validation."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import TYPE_CHECKING, Any

import numpy as np

from qpsvm.cli import scores
from qpsvm.cli.advice import c_unit
from qpsvm.cli.assessment import Splits, folds
from qpsvm.cli.names import KERNELS, Target
from qpsvm.cli.options import Settings
from qpsvm.cli.problem import Problem
from qpsvm.cli.training import Training
from qpsvm.errors import InputError, NotCertifiedError
from qpsvm.kernels import RBF, Cauchy, Laplacian
from qpsvm.runtime.validation import Labels

if TYPE_CHECKING:
    from qpsvm.selection import Search

FOLDS = 5
C_STEPS = 4.0 ** np.arange(-2, 5)  # 1/16 to 256
GAMMA_STEPS = 4.0 ** np.arange(-3, 3)  # 1/64 to 16 times the usual γ
LINEAR_C_STEPS = 4.0 ** np.arange(-5, 4)


def tuned(
    problem: Problem, training: Training, settings: Settings, count: int | None, tol: float
) -> tuple[Problem, dict[str, Any]]:
    """`problem` at the best cell of the grid in `count` folds, and an account of the search."""
    from qpsvm.selection import search

    if problem.target is Target.UNUSED:
        raise InputError(
            f"--tune needs a target to score, and --formulation {problem.name} has none"
        )
    grid = _grid(problem, training, settings)
    splits = folds(problem.target, training, count or _fold_count(problem.target, training))
    by_row: dict[str, Any] = {"group": training.group, "class_weight": training.class_weight}
    run: Callable[..., Search] = partial(
        search,
        problem.make.func,
        y=training.y,
        grid=grid,
        scoring=_scoring(problem, training),
        refit=False,
        tol=tol,
        **problem.make.keywords,
        **{name: value for name, value in by_row.items() if value is not None},
    )
    if training.uses_all_rows:
        found = _preparing_each_fold(run, training, splits)
    else:
        found = run(training.X, cv=splits)
    best = found.best_params
    at_edge = {name: best[name] in (values[0], values[-1]) for name, values in grid.items()}
    chosen = ", ".join(f"{k}={best[k]:.6g}" + " (the grid's edge)" * at_edge[k] for k in best)
    summary = (
        f"Tuned {chosen}: {found.scoring} {found.best_score:.4f} in {len(splits)}-fold "
        f"cross-validation, the best of {found.mean.size} settings"
    )
    account = {"best": dict(best), found.scoring: found.best_score, "summary": summary}
    return problem.at(best), account


def _scoring(problem: Problem, training: Training) -> Callable[[Labels, Labels], float] | None:
    """A score of its own, where accuracy or R² would undo what the options ask for."""

    def negative_pinball_loss(y: Labels, predicted: Labels) -> float:
        return -(scores.pinball_loss(y, predicted, problem.value("tau")).value or 0.0)

    def weighted_accuracy(y: Labels, predicted: Labels) -> float:
        return scores.accuracy(y, predicted, factors[np.searchsorted(labels, y)]).value or 0.0

    if (weights := training.weights) is None:
        return negative_pinball_loss if problem.variant.takes("tau") else None
    labels, firsts = np.unique(training.y, return_index=True)
    factors = weights[firsts]
    return weighted_accuracy


def _preparing_each_fold(
    run: Callable[..., "Search"], training: Training, splits: Splits
) -> "Search":
    """A search for each fold, on X prepared without its held-out rows, joined into one."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r".* fits failed")  # each search calls its fold number 0
        searches = [
            run(training.prepared_by(train).X, cv=[(train, test)]) for train, test in splits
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


def _grid(problem: Problem, training: Training, settings: Settings) -> dict[str, list[float]]:
    grid = {}
    local = isinstance(problem.kernel, RBF | Laplacian | Cauchy)
    if settings.C is None and problem.variant.takes("C"):
        grid["C"] = (c_unit(problem, training) * (C_STEPS if local else LINEAR_C_STEPS)).tolist()
    parameters = signature(KERNELS[settings.kernel_name]).parameters
    is_open = (settings.gamma, settings.sigma, settings.width) == (None,) * 3
    if (
        is_open
        and not (settings.clip or problem.is_precomputed)
        and {"gamma", "width"} & parameters.keys()
    ):
        usual = RBF().fit(training.X).gamma  # type: ignore[attr-defined]
        if isinstance(problem.kernel, Laplacian):  # its distance is not squared
            usual = (usual / training.X.shape[1]) ** 0.5
        gammas = usual * (GAMMA_STEPS if local else GAMMA_STEPS[1:4])
        name, values = ("gamma", gammas) if "gamma" in parameters else ("width", gammas**-0.5)
        grid[name] = values.tolist()
    if not grid:
        raise InputError(
            "--tune has nothing to choose: C and gamma are given, or do not apply. "
            "--cv 5 cross-validates at the given parameters"
        )
    return grid


def _fold_count(target: Target, training: Training) -> int:
    """Five, or fewer if the rows are too few for each fold to be scored."""
    if training.group is not None:
        count, need = len(np.unique(training.group)), "two groups"
    elif target.has_classes:
        count, need = np.unique(training.y, return_counts=True)[1].min(), "two rows of each class"
    else:
        count, need = len(training.y) // 2, "four rows"
    if count < 2:
        raise InputError(f"--tune needs at least {need}")
    return min(FOLDS, int(count))

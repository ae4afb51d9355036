"""A problem declared on the training rows, and its certified answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from qpsvm.cli.names import Target
from qpsvm.cli.problem import Problem
from qpsvm.cli.training import Training
from qpsvm.datasets.dataset import counted
from qpsvm.formulations import Formulation, SoftMargin
from qpsvm.model import Model
from qpsvm.model.libsvm_probability import LibsvmSigmoids
from qpsvm.multiclass import OneVsOne, Pair, one_vs_one
from qpsvm.runtime.validation import Labels, Matrix
from qpsvm.solving import Solution, solve


@dataclass(frozen=True)
class Fitted:
    """A model, the certified solutions behind it, and the number of its support vectors."""

    model: Model
    solutions: Sequence[Solution | Pair]
    support: int
    pairs: OneVsOne | None = None

    @property
    def gap(self) -> float:
        return max(solution.kkt.gap for solution in self.solutions)

    @property
    def objective(self) -> float | None:
        return self.solutions[0].objective if len(self.solutions) == 1 else None

    def __str__(self) -> str:
        what = (
            f"{len(self.solutions):,} pairs of classes"
            if self.objective is None
            else f"objective {self.objective:.10g}"
        )
        return (
            f"Certified optimal: {self.model.kernel}, {what}, gap {self.gap:.0e}, "
            f"{counted(self.support, 'support vector')}"
        )


def declared(problem: Problem, training: Training) -> Formulation:
    """The single formulation on all of the rows."""
    if problem.target is Target.UNUSED:
        return problem.make(training.X)
    by_row: dict[str, Any] = {}
    if training.group is not None:
        by_row["group"] = training.group
    if training.class_weight is not None:
        # As one_vs_one passes them: only sample weights have a say in gamma="scale".
        by_row["kernel"] = problem.kernel.fit(problem.kernel.check(training.X))
        by_row["sample_weight"] = training.weights
    return problem.make(training.X, training.y, **by_row)


def fitted(problem: Problem, training: Training, tol: float) -> Fitted:
    """Solve and certify it. A two-class formulation is solved for each pair of classes."""
    if problem.target is not Target.PAIRS:
        solution = solve(declared(problem, training), tol=tol)
        return Fitted(solution.model, [solution], len(solution.support))
    pairs = one_vs_one(
        problem.make, training.X, training.y, class_weight=training.class_weight, tol=tol
    )
    if problem.variant.takes("nu"):
        pairs = pairs.divided_by("ρ")  # which puts the margins at f = ±1, as in LIBSVM
    return Fitted(pairs.model, pairs.solutions, len(pairs.support), pairs)


def sigmoids(problem: Problem, pairs: OneVsOne, tol: float) -> LibsvmSigmoids:
    """Platt's sigmoid for each pair, from certified fits to folds of its rows."""
    from qpsvm.estimators.calibration import Declare, calibrate

    certified = partial(solve, tol=tol)

    def without_weights(X: Matrix, y: Labels, **settings: Any) -> Formulation:
        return problem.make(X, y, kernel=settings["kernel"])

    def for_folds(X: Matrix, y: Labels, **settings: Any) -> Declare:
        if not problem.variant.takes("nu"):
            return problem.make if problem.variant.takes("class_weight") else without_weights
        # On a part of the rows ν may be infeasible. C = 1/(nρ) is the same problem, and never is.
        rho = certified(problem.make(X, y, **settings)).variables["ρ"]
        total = sum(w * np.sum(y == sign) for sign, w in settings["class_weight"].items())
        return partial(SoftMargin, C=1 / (total * rho), bias=problem.value("bias"))

    found = calibrate(pairs, None, for_folds, certified, random_state=0)
    return LibsvmSigmoids(found.slope, found.intercept)  # so that either format gives the same

"""The solution through every breakpoint in one parameter."""

import math
import warnings
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.errors import InputError
from qpsvm.formulations import Formulation
from qpsvm.formulations.signs import Make
from qpsvm.model import column_names
from qpsvm.model.columns import in_order
from qpsvm.parametric import pieces
from qpsvm.parametric.family import Family
from qpsvm.parametric.follow import Knot, Route, follow
from qpsvm.qp import QP, Options, Result
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import Floats, Samples, integer, number
from qpsvm.selection import scoring
from qpsvm.selection.arguments import Study
from qpsvm.selection.exact_errors import ErrorSteps, error_steps, mean_of
from qpsvm.selection.paths import require_one_problem, validation_samples
from qpsvm.selection.varying import Varying, labelled, unlabelled
from qpsvm.solving import Solution, solve

MAX_PIECES = 30_000


class _FromPath:
    """The backend whose answer is its start, so that `solve` only has to certify it."""

    name = "exact path"

    def solve(self, qp: QP, options: Options) -> Result:
        assert options.start is not None
        return Result(options.start, vertex=True)


@dataclass(eq=False, repr=False)
class ExactPath:
    """A solution for every value of one parameter. Each piece of it is certified.

    Between `breakpoints`, α is linear in the parameter or, as for `OneClass`'s ν, in 1 over it.

    Attributes
    ----------
    parameter : str
    stopped : str or None
        Why it covers less than was asked for.
    validation_error, cv_error : ErrorSteps or None
        The error rate on the validation samples, and its mean over the folds.
    """

    parameter: str
    _route: Route
    _tol: float
    _names: tuple[str, ...] | None
    stopped: str | None = None
    validation_error: ErrorSteps | None = None
    cv_error: ErrorSteps | None = None

    @property
    def reciprocal(self) -> bool:
        return self._route.family.reciprocal

    @property
    def range(self) -> tuple[float, float]:
        """The least and the greatest value that it covers: those asked for, unless it stopped."""
        ends = [self._route.family.value(self._route.knots[k].t) for k in (0, -1)]
        return min(ends), max(ends)

    @cached_property
    def breakpoints(self) -> Floats:
        """The values inside `range`, ascending, at which some α meets a bound or leaves one."""
        return np.sort(self._route.family.values(np.array(self._route.turns)))

    def at(self, value: float) -> Solution:
        """The certified solution at any value in `range`."""
        family, value = self._route.family, self._checked(value)
        d, knot = family.at(value), self._knot(value)
        d.feature_names = self._names
        alpha = pieces.placed(family, d, knot.t, self._route.alpha([knot])[0])
        solution = solve(d, _FromPath(), tol=self._tol, start=alpha, strict=False)
        return solution if solution.kkt.ok else solve(d, tol=self._tol, start=alpha)

    def alpha(self, values: ArrayLike) -> Floats:
        """α at a value, or a row of it for each of many, without a `Solution` for each."""
        family = self._route.family
        knots = [self._knot(self._checked(value)) for value in np.ravel(values).tolist()]
        alpha = np.zeros((len(knots), len(family.template.target)))
        if knots:
            alpha[:, family.rows] = self._route.alpha(knots)
        return alpha.reshape(*np.shape(values), alpha.shape[1])

    def _checked(self, value: float) -> float:
        value, (low, high) = number(self.parameter, value, -math.inf), self.range
        if not low <= value <= high:
            why = f", and stopped because {self._route.stopped}" if self._route.stopped else ""
            raise InputError(
                f"{self.parameter}={value:g} is off the path, which runs from "
                f"{low:g} to {high:g}{why}"
            )
        return value

    def _knot(self, value: float) -> Knot:
        knots, t = self._route.knots, self._route.family.position(value)
        after = min(bisect_right(knots, t, key=lambda knot: knot.t), len(knots) - 1)
        return self._route.between(knots[max(after - 1, 0)], knots[after], t)

    def __repr__(self) -> str:
        (low, high), kind = self.range, type(self._route.family.template).__name__
        lines = [
            f"ExactPath({kind}, {self.parameter} from {low:g} to {high:g}, "
            f"{len(self.breakpoints):,} breakpoints, every piece certified)"
        ]
        curves = {"validation": self.validation_error, "cross-validation": self.cv_error}
        lines += [f"  {name}: {curve}" for name, curve in curves.items() if curve]
        return "\n".join(lines + [f"  {self.stopped}"] * bool(self.stopped))


def exact_path(
    formulation: Make,
    X: Samples,
    y: ArrayLike | None = None,
    *,
    validation: tuple[Samples, ArrayLike] | None = None,
    cv: scoring.Folds | None = None,
    groups: ArrayLike | None = None,
    tol: float = 1e-6,
    max_pieces: int = MAX_PIECES,
    **settings: Any,
) -> ExactPath:
    """Follow the solution while one argument, given as a range such as ``C=(0.01, 100)``, varies.

    The argument must move only targets, bounds and costs, and those linearly in it or in its
    reciprocal: C under L1 slack, ε, τ, ν, or a weight. ``sample_weight={7: (0, 1)}`` adds sample 7,
    and samples that the mapping does not name have weight 1. `class_weight` can vary likewise.

    Parameters
    ----------
    validation : (X, y), optional
        Other samples, on which a classifier's error rate is found for every value.
    cv, groups : optional
        Folds as in `search`, for the same. Each fold has a path of its own.
    tol : float
        As in `solve`, for every piece.
    max_pieces : int
        A longer path stops there with a warning, as does one that cannot be certified further.
    """
    tol, max_pieces = number("tol", tol), integer("max_pieces", max_pieces)
    if not callable(formulation):
        raise InputError(f"formulation must be a class such as SoftMargin, not {formulation!r}")
    if groups is not None and cv is None:
        raise InputError("groups are for the folds, so give cv too")
    varying = Varying.of(settings, X)
    stops: list[str] = []

    def route_of(declare: Callable[[float], Formulation], what: str = "the path") -> Route:
        with serial_blas():
            route = follow(
                Family(declare, varying.name, varying.low, varying.high), tol, max_pieces
            )
        if route.stopped:
            end = route.family.value(route.knots[-1].t)
            stops.append(f"{what} stopped at {varying.name}={end:g}: {route.stopped}")
        return route

    scored, names = validation is not None or cv is not None, column_names(X)
    if y is None:
        _require_classifier(not scored)
        found = ExactPath(varying.name, route_of(unlabelled(formulation, X, varying)), tol, names)
    else:
        study = Study.of(formulation, X, y, varying.at(varying.high), [{}], "auto", tol, 0)
        task, kernel = study.task, study.at({}).kernel
        _require_classifier(task.kind.classifies or not scored)
        require_one_problem(task)
        held_out = None if validation is None else validation_samples(task, validation, kernel)
        folds = [] if cv is None else scoring.folds(task, cv, groups)
        found = ExactPath(varying.name, route_of(labelled(study, varying, None)), tol, names)
        if held_out:
            points = in_order(held_out[0], names, "the X of validation")
            found.validation_error = error_steps(found._route, points, held_out[1], None)
        curves, judge = [], task
        if varying.argument == "sample_weight":  # all values are scored alike, whatever the range
            judge = replace(task, weight=varying.at(1.0)["sample_weight"])
        for k, (train, test) in enumerate(folds):
            try:
                route = route_of(labelled(study, varying, train), f"the path of fold {k}")
            except InputError as error:
                error.args = (f"fold {k}: {error}",)
                raise
            points = kernel.subset(task.X, test, train)
            curves.append(error_steps(route, points, task.y[test], judge.weights(test)))
        found.cv_error = mean_of(curves, found._route.family.unit) if curves else None
    if stops:
        found.stopped = "; ".join(stops)
        warnings.warn(found.stopped, stacklevel=2)
    return found


def _require_classifier(satisfied: bool) -> None:
    if not satisfied:
        raise InputError(
            "validation and cv give an error rate, and so need a classifier and its y. "
            "selection.path and selection.search score the others."
        )

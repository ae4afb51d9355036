"""Folds and scores, as scikit-learn's `GridSearchCV` defines them, and their kin for rankings."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer, r2_score
from sklearn.model_selection import BaseCrossValidator, BaseShuffleSplit, GroupKFold, check_cv

from qpsvm.errors import InputError
from qpsvm.fitting import Kind, Task
from qpsvm.formulations.order import ordered_pairs
from qpsvm.model.pairs import ranks
from qpsvm.runtime.validation import Floats, Ints, Labels
from qpsvm.selection.held_out import Decisions

LARGE = 1e100  # in place of the ±∞ at which a missing class loses, which has no sum

Folds: TypeAlias = (
    int | BaseCrossValidator | BaseShuffleSplit | Iterable[tuple[ArrayLike, ArrayLike]]
)
Scoring: TypeAlias = str | Callable[..., float] | None


def folds(task: Task, cv: Folds, groups: ArrayLike | None) -> list[tuple[Ints, Ints]]:
    """The training and test samples of each fold."""
    target, group = task.codes if task.kind.classifies else task.y, group_of(task)
    try:
        if group is not None:
            cv = GroupKFold(cv) if isinstance(cv, Integral) else cv
            groups = group if groups is None else groups
        splitter = check_cv(cv, target, classifier=task.kind.classifies)
        pairs = [(train, test) for train, test in splitter.split(task.X, target, groups)]
    except (TypeError, ValueError) as error:
        raise InputError(f"cv cannot split these samples: {error}") from None
    if not pairs:
        raise InputError("cv gave no folds; a generator of folds can be used only once")
    return [(np.sort(_samples(train, task.n)), _samples(test, task.n)) for train, test in pairs]


def _samples(chosen: ArrayLike, n: int) -> Ints:
    try:
        samples = np.arange(n)[np.asarray(chosen)]
    except IndexError:
        samples = np.empty(0, np.int64)
    if samples.ndim != 1 or len(samples) == 0:
        raise InputError(f"each side of a fold in cv must list sample numbers from 0 to {n - 1}")
    return samples


def group_of(task: Task) -> Labels | None:
    """The groups within which a ranking compares samples."""
    return task.by_sample.get("group") if task.kind is Kind.ORDER else None


def error_name(task: Task) -> str:
    names = {Kind.VALUES: "mean squared error", Kind.ORDER: "share of misordered pairs"}
    return names.get(task.kind, "error rate")


def error(
    task: Task, y: Labels, predicted: Labels, weight: Floats | None, group: Labels | None
) -> Floats:
    """The error that `error_name` names, for each row of `predicted`."""
    if task.kind is Kind.ORDER:
        return 1 - _in_order(y, predicted.astype(float), weight, group)
    losses = predicted != y if task.kind.classifies else np.subtract(predicted, y) ** 2
    return np.average(losses, axis=1, weights=weight)


def _in_order(y: Labels, scores: Floats, weight: Floats | None, group: Labels | None) -> Floats:
    """The share of the pairs of a group with yᵢ > yⱼ that have f(xᵢ) > f(xⱼ)."""
    i, j = ordered_pairs(np.unique(y, return_inverse=True)[1], group).T
    weight = np.ones(len(i)) if weight is None else weight[i] * weight[j]
    if not weight.any():
        return np.full(len(scores), np.nan)
    return np.array([np.average(f[i] > f[j], weights=weight) for f in scores])


class Scorer:
    """Scores decisions. Higher is better."""

    def __init__(self, task: Task, scoring: Scoring) -> None:
        usual = {Kind.VALUES: "r2", Kind.ORDER: "share of ordered pairs"}.get(task.kind, "accuracy")
        self.task, self._scorer = task, None
        self.name = usual if scoring is None else getattr(scoring, "__name__", str(scoring))
        if scoring is None or isinstance(scoring, str) and scoring == usual:
            return  # scikit-learn's checks of each setting would take longer than a small fit
        if not (callable(scoring) or isinstance(scoring, str) and scoring in get_scorer_names()):
            raise InputError(
                'scoring must be the name of a scikit-learn scorer, such as "f1", or '
                f"a function of (y, predicted), not {scoring!r}"
            )
        is_scorer = isinstance(scoring, str | type(get_scorer("accuracy")))
        self._scorer = get_scorer(scoring) if is_scorer else make_scorer(scoring)

    def __call__(self, found: Decisions) -> list[float | Exception]:
        """The score of each setting, or why it has none."""
        predictions, settings = found.predictions, range(len(found.gaps))
        scores = self._usual(found.test, predictions) if self._scorer is None else None
        outcomes: list[float | Exception] = []
        for k in settings:
            try:
                if k in found.errors:
                    raise found.errors[k]
                score = self._given(found, k, predictions[k]) if scores is None else scores[k]
                if np.isnan(score):
                    raise InputError(f"{self.name} is undefined on the test samples of this fold")
                outcomes.append(float(score))
            except Exception as failure:  # a metric of the user's may raise anything
                outcomes.append(failure)
        return outcomes

    def _usual(self, test: Ints, predictions: Labels) -> Floats:
        task = self.task
        y, weight, group = task.y[test], task.weights(test), group_of(task)
        if task.kind is Kind.ORDER:
            return _in_order(
                y, predictions.astype(float), weight, None if group is None else group[test]
            )
        if task.kind.classifies:
            return np.average(predictions == y, axis=1, weights=weight)
        truth = np.broadcast_to(y, predictions.shape).T
        scores = r2_score(truth, predictions.T, sample_weight=weight, multioutput="raw_values")
        return np.broadcast_to(scores, len(predictions))

    def _given(self, found: Decisions, k: int, predictions: Labels) -> float:
        assert self._scorer is not None
        task, weight = self.task, self.task.weights(found.test)
        estimator = (_Classifier if task.kind.classifies else _Regressor)(task, predictions)
        weights = {} if weight is None else {"sample_weight": weight}
        return float(self._scorer(estimator, found.values[k], task.y[found.test], **weights))


class _Decided(BaseEstimator):
    """The estimator that a scorer expects. Its "points" are decision values already."""

    def __init__(self, task: Task, predictions: Labels) -> None:
        self.task, self.predictions, self.classes_ = task, predictions, task.classes

    def predict(self, values: Floats) -> Labels:
        return self.predictions


class _Regressor(RegressorMixin, _Decided):
    pass


class _Classifier(ClassifierMixin, _Decided):
    def decision_function(self, values: Floats) -> Floats:
        if values.shape[1] == 1:
            return values[:, 0]
        values, count = values.clip(-LARGE, LARGE), len(self.classes_)
        if self.task.kind is Kind.PAIRS:
            return ranks(values, count)
        return values[:, 1] - values[:, 0] if count == 2 else values

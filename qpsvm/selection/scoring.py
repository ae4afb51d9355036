"""Folds and scores, as scikit-learn's `GridSearchCV` defines them."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer
from sklearn.model_selection import check_cv

from qpsvm.errors import InputError
from qpsvm.model.pairs import ranks
from qpsvm.runtime.validation import Array
from qpsvm.selection.task import Task


def folds(task: Task, cv: Any, groups: Any) -> list[tuple[Array, Array]]:
    """The training and test samples of each fold."""
    target = task.codes if task.classifies else task.y
    try:
        splitter = check_cv(cv, target, classifier=task.classifies)
        pairs = [(train, test) for train, test in splitter.split(task.X, target, groups)]
    except (TypeError, ValueError) as error:
        raise InputError(f"cv cannot split these samples: {error}") from None
    if not pairs:
        raise InputError("cv gave no folds; a generator of folds can be used only once")
    return [(_samples(train, task.n), _samples(test, task.n)) for train, test in pairs]


def _samples(chosen: Any, n: int) -> Array:
    try:
        samples = np.arange(n)[np.asarray(chosen)]
    except IndexError:
        samples = np.empty(0)
    if samples.ndim != 1 or len(samples) == 0:
        raise InputError(f"each side of a fold in cv must list sample numbers from 0 to {n - 1}")
    return samples


class Scorer:
    """Scores decision values. Higher is better."""

    def __init__(self, task: Task, scoring: Any) -> None:
        if scoring is None:
            scoring = "accuracy" if task.classifies else "r2"
        if not (callable(scoring) or isinstance(scoring, str) and scoring in get_scorer_names()):
            raise InputError(
                'scoring must be the name of a scikit-learn scorer, such as "f1", or '
                f"a function of (y, predicted), not {scoring!r}"
            )
        self.task, self.name = task, getattr(scoring, "__name__", str(scoring))
        is_scorer = isinstance(scoring, str | type(get_scorer("accuracy")))
        self._scorer = get_scorer(scoring) if is_scorer else make_scorer(scoring)
        self._accuracy = scoring == "accuracy" and task.classifies

    def __call__(self, values: Array, test: Array) -> float:
        task, weight = self.task, self.task.weights(test)
        if self._accuracy:  # scikit-learn's checks would take as long as a small fit
            return float(np.average(task.predict(values) == task.y[test], weights=weight))
        estimator = _Classifier(task) if task.classifies else _Regressor(task)
        weights = {} if weight is None else {"sample_weight": weight}
        return float(self._scorer(estimator, values, task.y[test], **weights))


class _Decided(BaseEstimator):
    """The estimator that a scorer expects. Its "points" are decision values already."""

    def __init__(self, task: Task) -> None:
        self.task, self.classes_ = task, task.classes

    def predict(self, values: Array) -> Array:
        return self.task.predict(values)


class _Regressor(RegressorMixin, _Decided):
    pass


class _Classifier(ClassifierMixin, _Decided):
    def decision_function(self, values: Array) -> Array:
        count = len(self.classes_)  # a class that the fold lacks loses at ±∞, which has no sum
        return values[:, 0] if count == 2 else ranks(values.clip(-1e100, 1e100), count)

"""A model's score beside a constant's, on its training rows or by cross-validation."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qpsvm.cli import scores
from qpsvm.cli.fitted import fitted
from qpsvm.cli.names import Target
from qpsvm.cli.problem import Problem
from qpsvm.cli.scores import Score
from qpsvm.cli.training import Training
from qpsvm.errors import InputError, QPSVMError
from qpsvm.model import Model
from qpsvm.runtime.validation import Ints, Labels

Splits = list[tuple[Ints, Ints]]


@dataclass(frozen=True)
class Assessment:
    """A score, and that of a `rival` that does not look at the features, if there can be one."""

    title: str
    score: Score
    rival: str = ""
    baseline: Score | None = None

    def to_dict(self) -> dict[str, Any]:
        constant = None if self.baseline is None else self.baseline.value
        return {"measure": self.score.name, "score": self.score.value, "constant": constant}

    def __str__(self) -> str:
        beside = "" if self.baseline is None else f"; {self.rival} gets {self.baseline.figure}"
        return f"{self.title} {self.score}{beside}"


def on_training_rows(problem: Problem, training: Training, model: Model) -> Assessment:
    """How well `model` predicts the rows that it was fitted to."""
    constants = np.repeat(_constant(problem, training), len(training.y))
    return _assessed("Training", problem, training, model.predict(training.X), constants)


def cross_validated(problem: Problem, training: Training, splits: Splits, tol: float) -> Assessment:
    """Each row is predicted by a certified fit to the other folds, and all are scored together."""
    constants = np.empty(len(training.y), _constant(problem, training).dtype)
    fold = np.empty(len(training.y), np.int64)
    for number, (train, test) in enumerate(splits):
        constants[test] = _constant(problem, replace(training, y=training.y[train]))
        fold[test] = number
    predicted = held_out(problem, training, splits, tol)
    title = f"{len(splits)}-fold cross-validation:"
    return _assessed(title, problem, training, predicted, constants, fold)


def held_out(problem: Problem, training: Training, splits: Splits, tol: float) -> Labels:
    """The prediction for each row, by a fit that was prepared and solved without its fold."""
    predicted = []
    for number, (train, test) in enumerate(splits, 1):
        whole = training.prepared_by(train)
        try:
            model = fitted(problem, whole.part(problem.kernel, train), tol).model
            predicted.append(model.predict(problem.kernel.subset(whole.X, test, train)))
        except QPSVMError as error:
            error.args = (f"fold {number} of {len(splits)}: {error}",)
            raise
    return np.concatenate(predicted)[np.argsort(np.concatenate([test for _, test in splits]))]


def folds(target: Target, training: Training, count: int) -> Splits:
    """Shuffled folds, since files are often sorted. They mix the classes and keep groups whole."""
    from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

    y, group = training.y, training.group
    most, what = (len(y), "rows") if group is None else (len(np.unique(group)), "groups")
    if count > most:
        raise InputError(f"{count} folds need {count} {what}, but there are only {most}")
    if group is not None:
        return list(GroupKFold(count).split(y, y, group))
    codes = np.unique(y, return_inverse=True)[1]
    stratified = target.has_classes and count <= np.bincount(codes).max()
    splitter = (StratifiedKFold if stratified else KFold)(count, shuffle=True, random_state=0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # its rows still count once
        return list(splitter.split(codes, codes))


def _constant(problem: Problem, training: Training) -> Labels:
    """The best prediction that is the same for every row, as an array of one."""
    y = training.y
    if problem.target.has_classes:
        labels, codes = np.unique(y, return_inverse=True)
        return labels[[np.bincount(codes, training.weights).argmax()]]
    if problem.target is not Target.VALUES:
        return np.zeros(1)
    tau = problem.value("tau")
    if tau is None:
        return np.array([y.mean()])
    return np.quantile(y.astype(np.float64), [tau], method="inverted_cdf")


def _assessed(
    title: str,
    problem: Problem,
    training: Training,
    predicted: Labels,
    constants: Labels,
    fold: Ints | None = None,
) -> Assessment:
    y, both = training.y, (predicted, constants)
    if problem.target is Target.UNUSED:
        return Assessment(title, scores.inside(predicted))
    if problem.target is Target.ORDER:
        # The scores of different fits cannot be compared, and a constant orders nothing.
        score = scores.ordered_pairs(
            y, predicted, fold if training.group is None else training.group
        )
        return Assessment(title, score, "a random order", Score(score.name, 0.5, is_share=True))
    if problem.target.has_classes:
        score, baseline = (scores.accuracy(y, each, training.weights) for each in both)
    elif (tau := problem.value("tau")) is not None:
        score, baseline = (scores.pinball_loss(y, each, tau) for each in both)
    else:
        score, baseline = (scores.squared_error(y, each) for each in both)
    return Assessment(title, score, "a constant model", baseline)

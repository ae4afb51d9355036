"""Fit on some samples and decide on others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import comb
from typing import Self

import numpy as np

from qpsvm.errors import InputError
from qpsvm.fitting import Alone, Kind, Space, Task, Together
from qpsvm.model.pairs import winners
from qpsvm.runtime.validation import Floats, Ints, Labels, Mask


def columns(task: Task) -> int:
    """The number of decision values of a sample: one for each pair of classes or each output."""
    count = len(task.classes)
    return {Kind.PAIRS: comb(count, 2), Kind.OUTPUTS: count}.get(task.kind, 1)


def require_pieces(any_piece: bool) -> None:
    """Refuse a training set that gives no problem to solve."""
    if not any_piece:
        raise InputError("the training samples hold only one class with any weight, or none")


@dataclass(eq=False)
class Decisions:
    """What the fits to one training set make of the samples `test`, for each setting.

    Attributes
    ----------
    values : ndarray
        Settings × samples × `columns`. A class that had no weight in training loses at ±∞.
    levels : ndarray
        Settings × samples: the class that a model of all classes chose.
    gaps : ndarray
        The largest relative duality gap of each setting.
    errors : dict
        Why a setting has no values.
    """

    task: Task
    test: Ints
    values: Floats
    levels: Ints
    gaps: Floats
    errors: dict[int, Exception] = field(default_factory=dict)

    @classmethod
    def before(cls, task: Task, test: Ints, seen: Mask, settings: int = 1) -> Self:
        """The decisions before any fit, where the classes `seen` have weight."""
        values = np.zeros((settings, len(test), columns(task)))
        if task.kind is Kind.PAIRS and not seen.all():
            values[:] = np.where(seen[np.triu_indices(len(seen), 1)[1]], np.inf, -np.inf)
        elif task.kind is Kind.OUTPUTS:
            values[..., ~seen] = -np.inf
        levels = np.full((settings, len(test)), seen.argmax())
        return cls(task, test, values, levels, np.zeros(settings))

    @property
    def predictions(self) -> Labels:
        """Settings × samples: labels, or else f."""
        task, values = self.task, self.values
        if task.kind is Kind.PAIRS:
            chosen = winners(values.reshape(-1, values.shape[2]), len(task.classes))
            return task.classes[chosen.reshape(values.shape[:2])]
        return task.classes[self.levels] if task.kind.classifies else values[..., 0]

    def enter(self, piece: Alone, space: Space) -> None:
        """Take the decisions of one piece, or its error."""
        try:
            self._enter(piece, _decide(piece, self.test, space))
        except Exception as error:
            self.errors[piece.setting] = error

    def _enter(self, piece: Alone, values: Floats) -> None:
        task, solution, k = self.task, piece.solution, piece.setting
        self.gaps[k] = max(self.gaps[k], solution.kkt.gap)
        if task.kind in (Kind.OUTPUTS, Kind.LEVELS):
            places = _places(solution.formulation.classes, task.classes)
            self.levels[k] = places[solution.model.choose(values)]
        if task.kind is Kind.OUTPUTS:
            self.values[k][:, places] = values
        else:
            self.values[k, :, piece.pair] = values


def decide(answers: Iterable[Together | Alone], folds: Sequence[Decisions], space: Space) -> None:
    """Enter each answer in the decisions of its training set."""
    for found in answers:
        if isinstance(found, Alone):
            folds[found.fold].enter(found, space)
            continue
        pieces = found.pieces
        ends = np.searchsorted(pieces.fold, np.arange(len(folds) + 1))
        for fold in np.flatnonzero(np.diff(ends)).tolist():
            own, decisions = slice(ends[fold], ends[fold + 1]), folds[fold]
            problems, settings = found.problems[own], pieces.setting[own]
            values = found.answers.decide(decisions.test, problems)
            decisions.values[settings, :, pieces.pair[own]] = values.T
            np.maximum.at(decisions.gaps, settings, found.answers.gap[problems])


def _decide(piece: Alone, test: Ints, space: Space) -> Floats:
    solution = piece.solution
    if piece.plain and space.stored and not solution.formulation.keeps_w:
        used = np.flatnonzero(solution.coef.reshape(len(piece.samples), -1).any(axis=1))
        return space.stored.dot(test, piece.samples[used], solution.coef[used]) + solution.b
    return solution.model.decision_function(space.new_points(test, piece.samples))


def _places(declared: Labels | None, classes: Labels) -> Ints:
    """Where the classes of a declaration are among all."""
    if declared is None or not np.isin(declared, classes).all():
        raise InputError(f"the declaration's classes must be labels of y, not {declared}")
    return np.searchsorted(classes, declared)

"""Solve pieces: together in compiled batches where those take them, and the rest one by one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from qpsvm.fitting.pieces import Lists, Pieces
from qpsvm.fitting.space import Space
from qpsvm.fitting.task import Kind, Parameters, Task, cut
from qpsvm.formulations import Formulation, signs
from qpsvm.kernels.algebra import GRAM_MATRICES
from qpsvm.kernels.gram import TALL
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.validation import Floats, Ints, Matrix, is_sparse
from qpsvm.solving import Solution, batch
from qpsvm.solving.warm import moved, remaining_rows

BATCH_SAMPLES = 2**18  # over all its problems. A batch takes about 100 bytes for each.
COPIED_ENTRIES = 2**21  # of X, which the declarations of one batch may hold: 16 MB
# Pieces that are declared each for itself take some kilobytes, which is as much as this many rows.
DECLARATION_WIDTH = 64
# Pairs of rows converge slowly where there are far more rows than features. From both of these on,
# the interior-point method that `solve` would pick is worth a problem's own Python.
LINEAR_ROWS, ROWS_A_FEATURE = 500, 8


@dataclass(frozen=True, eq=False)
class Alone:
    """One piece, and the solution or the error that it came to."""

    fold: int
    pair: int
    setting: int
    samples: Ints
    outcome: Solution | Exception
    plain: bool = False  # whether f is Σ coefᵢ K(xᵢ, ·) + b, over its samples in the space

    @property
    def solution(self) -> Solution:
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome

    def rows_for(self, samples: Ints) -> Ints:
        """The rows that a problem on some of its samples has too."""
        gone = np.ones(len(self.samples), bool)
        gone[np.searchsorted(self.samples, samples)] = False
        return remaining_rows(self.solution.formulation, gone)

    def start(self, problem: Formulation, samples: Ints) -> Floats | None:
        """Its multipliers, for a similar problem on some of its samples."""
        rows = self.rows_for(samples)
        if len(rows) != len(problem.target):
            return None
        return moved(self.solution.alpha, self.solution.formulation, problem, rows)


class Together(NamedTuple):
    """Pieces that a batch certified, and which of its `problems` they are."""

    pieces: Pieces
    problems: Ints
    answers: batch.Answers


class _Plan(NamedTuple):
    """The pieces `numbers` as lists of rows, each a `local` row of one of the `templates`."""

    templates: list[tuple[Formulation, Ints]]
    numbers: Ints
    local: Lists
    template: Ints


@dataclass(eq=False)
class Fitter:
    """Solves pieces of `task` in `space`, for one thread.

    Attributes
    ----------
    settings : sequence of mappings
        The formulation's arguments. Each setting starts from the answer to the one before.
    near : mapping
        For a pair of classes, a solution on more samples to start from.
    """

    task: Task
    space: Space
    settings: Sequence[Parameters]
    near: Mapping[int, Alone] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._last: tuple[Ints, Matrix] = (np.empty(0, np.int64), None)
        self._failed: set[tuple[int, int]] = set()

    def batches(self, rows: int) -> bool:
        """Whether a batch is worth a try for problems with this many rows."""
        return rows <= batch.MAX_ROWS and rows <= self._most_rows  # which makes the Gram matrix

    @cached_property
    def _most_rows(self) -> int:
        task = self.task
        if task.solver.batch_tol is None or task.kind not in (Kind.PAIRS, Kind.VALUES):
            return 0
        if (gram := self.space.gram) is None or is_sparse(gram.features):
            return 0
        if gram.features is not None:
            return min(max(LINEAR_ROWS, ROWS_A_FEATURE * gram.features.shape[1]), batch.MAX_ROWS)
        may_be_thin = not self.space.kernel.strictly_positive
        return TALL if may_be_thin else batch.MAX_ROWS

    def fit(self, pieces: Pieces) -> Iterator[Together | Alone]:
        """The answers, in any order. After an error, its training set and setting get no more."""
        X = self.task.X
        copies_much = self.space.kernel.domain == GRAM_MATRICES and X.size > COPIED_ENTRIES
        sliced = self.task.row_wise and not copies_much
        width = max(X.size / X.shape[0], DECLARATION_WIDTH)
        for part in pieces.parts(BATCH_SAMPLES if sliced else COPIED_ENTRIES / width):
            samples, plan = part.samples(), None
            declared: dict[int, Formulation] = {}
            if self.batches(samples.sizes.min()):
                plan = self._sliced(part, samples) if sliced else None
                if plan is None:
                    plan, declared = self._each_declared(part, samples)
            left = np.ones(len(part), bool)
            starts: dict[int, Floats] = {}
            if plan is not None and len(plan.numbers):
                together, starts = self._together(part, samples, plan)
                left[plan.numbers[together.problems]] = False
                yield together
            yield from self._one_by_one(part, samples, np.flatnonzero(left), declared, starts)

    def each(self, pieces: Pieces) -> Iterator[Alone]:
        """The answers in order, each a whole `Solution`."""
        for part in pieces.parts(BATCH_SAMPLES):
            yield from self._one_by_one(part, part.samples(), np.arange(len(part)), {}, {})

    def declare(self, samples: Ints, factors: Floats | None, setting: int) -> Formulation:
        """The problem on `samples`."""
        X, arguments = (
            self._points(samples),
            {"kernel": self.space.kernel, **self.settings[setting]},
        )
        return self.space.declare(
            X, samples, partial(self.task.declare, X, samples, factors, arguments)
        )

    def _points(self, samples: Ints) -> Matrix:
        """One copy serves all settings."""
        if not np.array_equal(samples, self._last[0]):
            self._last = samples, self.space.points(samples)
        return self._last[1]

    def _one_by_one(
        self,
        pieces: Pieces,
        lists: Lists,
        numbers: Ints,
        declared: dict[int, Formulation],
        starts: Mapping[int, Floats],
    ) -> Iterator[Alone]:
        last: Alone | None = None
        for k in numbers.tolist():
            fold, pair, setting = int(pieces.fold[k]), int(pieces.pair[k]), int(pieces.setting[k])
            if (fold, setting) in self._failed:
                continue
            samples, start = lists.at(k), starts.get(k)
            near = last if last and (last.fold, last.pair) == (fold, pair) else self.near.get(pair)
            try:
                problem = declared.pop(k, None)
                problem = problem or self.declare(samples, pieces.class_factors(fold), setting)
                if start is None or len(start) != len(problem.target):
                    start = None if near is None else near.start(problem, samples)
                plain = self.space.spans(problem, self._points(samples))
                last = Alone(fold, pair, setting, samples, self.task.solver(problem, start), plain)
            except Exception as error:  # a kernel or a formulation of the user's may raise anything
                self._failed.add((fold, setting))
                yield Alone(fold, pair, setting, samples, error)
            else:
                yield last

    def _together(
        self, pieces: Pieces, samples: Lists, plan: _Plan
    ) -> tuple[Together, dict[int, Floats]]:
        """What the batch certifies, and where it left each of its other pieces."""
        assert self.space.gram is not None and self.task.solver.batch_tol is not None
        problems, taken = batch.Batch(self.space.gram, plan.templates), pieces[plan.numbers]
        starts = plan.local.starts
        answers = problems.solve(
            problems.first[plan.template] + plan.local.values,
            starts,
            follows=taken.follows,
            alpha=self._near_alpha(taken, samples, plan) if self.near else None,
            tol=self.task.solver.batch_tol,
        )
        done = np.flatnonzero(answers.certified)
        unfinished = {
            int(plan.numbers[p]): np.nan_to_num(answers.alpha[starts[p] : starts[p + 1]], posinf=0)
            for p in np.flatnonzero(~answers.certified)
        }
        return Together(taken[done], done, answers), unfinished

    def _near_alpha(self, pieces: Pieces, samples: Lists, plan: _Plan) -> Floats:
        alpha, starts = np.zeros(len(plan.template)), plan.local.starts
        for p, (k, pair) in enumerate(zip(plan.numbers, pieces.pair.tolist(), strict=True)):
            if near := self.near.get(pair):
                rows = near.rows_for(samples.at(k))
                if len(rows) == starts[p + 1] - starts[p]:
                    alpha[starts[p] : starts[p + 1]] = near.solution.alpha[rows]
        return alpha

    def _fits_batch(self, problem: Formulation, samples: Ints) -> bool:
        if problem.thresholds or not self.space.spans(problem, self._points(samples)):
            return False
        assert self.space.gram is not None
        return batch.takes(problem, self.space.gram)

    def _each_declared(self, pieces: Pieces, lists: Lists) -> tuple[_Plan, dict[int, Formulation]]:
        """Each piece as its own template, and all that were declared."""
        templates: list[tuple[Formulation, Ints]] = []
        declared, numbers = {}, []
        for k in np.flatnonzero(lists.sizes <= self._most_rows).tolist():
            samples, factors = lists.at(k), pieces.class_factors(pieces.fold[k])
            try:
                declared[k] = problem = self.declare(samples, factors, pieces.setting[k])
            except Exception:  # on its own it will raise again, and be reported
                break
            if len(problem.target) > self._most_rows or not self._fits_batch(problem, samples):
                break  # the others are alike, and may be too large to hold all at once
            if templates and not _alike(problem, templates[0][0]):
                continue
            templates.append((problem, samples))
            numbers.append(k)
        sizes = np.array([len(problem.target) for problem, _ in templates], np.int64)
        rows = Lists.of(np.arange(sizes.sum()), sizes)
        template = np.repeat(np.arange(len(sizes)), sizes)
        local = Lists(rows.values - rows.starts[template], rows.starts)
        return _Plan(templates, np.array(numbers, np.int64), local, template), declared

    def _sliced(self, pieces: Pieces, samples: Lists) -> _Plan | None:
        """The pieces as slices of templates on all samples, or None if there are no such."""
        task, everyone = self.task, np.arange(self.task.n)
        # A piece of two classes takes each row from the template that has the sign it needs.
        last = np.flatnonzero(pieces.factors[pieces.fold[0]])[-1]
        positive = task.codes == last
        sides = [positive, ~positive] if len(task.classes) > 2 else [positive]
        templates: list[Formulation] = []
        first: dict[tuple[int, bytes], int] = {}
        table = np.empty((len(pieces.factors), len(self.settings)), np.int64)
        for fold in set(pieces.fold.tolist()) if pieces.weighted else [slice(None)]:
            factors = pieces.factors[fold] if pieces.weighted else None
            for setting in range(len(self.settings)):
                key = (setting, b"" if factors is None else factors.tobytes())
                if key not in first:
                    found = self._templates(sides, factors, setting)
                    first[key] = len(templates) if found else -1
                    templates += found
                table[fold, setting] = first[key]
        if not templates or not all(
            _alike(each, templates[0]) and np.array_equal(each.owner, templates[0].owner)
            for each in templates[1:]
        ):
            return None

        owner, base = templates[0].owner, table[pieces.fold, pieces.setting]
        local = samples
        if not np.array_equal(owner, everyone):
            rows = Lists.grouped(np.arange(len(owner)), owner, task.n).take(samples.values)
            local = Lists(rows.values, rows.starts[samples.starts]).ascending()
        sizes = local.sizes
        numbers = np.flatnonzero((base >= 0) & (sizes > 0) & (sizes <= self._most_rows))
        if len(numbers) < len(pieces):
            local, sizes = local.take(numbers), sizes[numbers]
        template = np.repeat(base[numbers], sizes)
        if len(sides) > 1:
            codes = task.codes[owner][local.values]
            template += (codes == np.repeat(pieces.second[numbers], sizes)) != (codes == last)
        return _Plan([(each, everyone) for each in templates], numbers, local, template)

    def _templates(self, sides: list[Ints], factors: Floats | None, k: int) -> list[Formulation]:
        """Setting k on all samples, for each choice of signs; none if a batch cannot slice them."""
        task, everyone = self.task, np.arange(self.task.n)
        X = self._points(everyone)
        arguments = {"kernel": self.space.kernel, **cut(task.by_sample, everyone)}
        arguments |= {**self.settings[k], **signs.weighted(task.weight, factors, task.codes)}
        if task.kind is Kind.PAIRS:
            makers = [partial(signs.signed, task.make, X, side, **arguments) for side in sides]
        else:
            makers = [partial(task.make, X, task.y, **arguments)]
        try:
            found = [self.space.declare_whole(X, make) for make in makers]
        except Exception:  # each piece will raise for itself, if the fault is in it
            return []
        fit = all(each.owner.min() >= 0 and self._fits_batch(each, everyone) for each in found)
        return found if fit else []


def _alike(one: Formulation, other: Formulation) -> bool:
    """Whether two problems have the same free variables, as those of one batch must."""
    same = one.layout.variables == other.layout.variables
    return same and one.equalities.count == other.equalities.count

"""Many small programs over one Gram matrix, solved and certified together on threads."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qpsvm.certificate import KKTReport
from qpsvm.certificate.assessment import reported
from qpsvm.certificate.conditions import SCALE_FREE, Measures
from qpsvm.formulations import Formulation
from qpsvm.kernels.gram import Gram
from qpsvm.kernels.source import is_source, source_of
from qpsvm.qp.yardsticks import Yardsticks
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.threads import for_slices, serial_blas
from qpsvm.runtime.validation import Floats, Ints, Mask
from qpsvm.solving import slices

MAX_ROWS = 5000  # a thread keeps up to this many columns of this length: 200 MB
MAX_VARIABLES = 4  # their coefficients are held densely
# A task holds problems with about so many entries of Q between them, each counting for a little
# more than it has: enough to repay a thread. Tasks do not depend on the threads, so nor do answers.
TASK_ENTRIES, PROBLEM_ENTRIES, MOST_TASKS = 200_000, 3000, 64
DECISIONS_A_TASK = 2**20  # kernel values


def takes(formulation: Formulation, gram: Gram) -> bool:
    """Whether a batch over `gram` can take the rows of this formulation."""
    d = formulation
    plain = d.S.single and d.S.points == d.n and len(d.cost) <= MAX_VARIABLES
    centred_ball = d.sphere and d.origin is not None  # its targets are for other points
    convex = not (gram.doubt or d.gram.doubt)  # a batch calls whatever is stationary certified
    return plain and convex and not centred_ball and d.equalities.grouped and is_source(gram)


class Batch:
    """Rows to cut problems from.

    Parameters
    ----------
    gram : Gram
        Of all samples.
    templates : sequence of (Formulation, ndarray)
        Formulations with the same free variables, and the sample in `gram` of each one's points.

    Attributes
    ----------
    first : ndarray of int
        The rows of the templates are numbered one after the other, each from this number.
    """

    def __init__(self, gram: Gram, templates: Sequence[tuple[Formulation, Ints]]) -> None:
        self.source, self.templates = source_of(gram), [d for d, _ in templates]
        sizes = [len(d.target) for d in self.templates]
        self.first = np.cumsum([0, *sizes])
        by_row = [
            (samples[d.S.point], d.S.value, d.target, d.lower, d.upper, d.ridge, d.E.toarray())
            + (d.equalities.orientation, d.equalities.group)
            for d, samples in templates
        ]
        by_template = [
            (d.cost, d.equalities.totals, d.equalities.mixing, d.floats, d.shift is not None)
            + (d.sphere,)
            for d in self.templates
        ]
        self.table = slices.Table(
            np.repeat(np.arange(len(sizes)), sizes),
            *map(np.concatenate, zip(*by_row, strict=True)),
            *map(np.array, zip(*by_template, strict=True)),
        )

    def solve(
        self,
        rows: Ints,
        starts: Ints,
        *,
        follows: Mask | None = None,
        alpha: Floats | None = None,
        tol: float = 1e-6,
    ) -> "Answers":
        """Solve problem p, which has the rows ``rows[starts[p]:starts[p + 1]]``, for each p.

        Its equalities are those of the template of its first row. It starts from `alpha`, or where
        `follows` is true from the answer to the problem before it, which has as many rows. One
        that runs out of its budget is not certified, and is for `solve` to finish.
        """
        rows, starts = (np.ascontiguousarray(a, np.int64) for a in (rows, starts))
        sizes, count = np.diff(starts), len(starts) - 1
        follows = np.zeros(count, bool) if follows is None else np.array(follows, bool)
        follows &= sizes == np.append(-1, sizes[:-1])
        found = slices.Found(
            np.zeros(len(rows)) if alpha is None else np.array(alpha, float),
            np.zeros((count, self.table.cost.shape[1])),
            np.full((count, slices.MEASURES + 3), np.inf),
            np.zeros(count, np.int64),
            np.zeros(count, bool),
        )
        edges, own, stop = _tasks(sizes, follows), threading.local(), threading.Event()
        largest = int(sizes.max(initial=0)), self.table.cost.shape[1]

        def task(part: slice) -> None:
            if not hasattr(own, "scratch"):
                own.scratch = slices.Scratch.for_problems(*largest)
            first, last = edges[part.start], edges[part.stop]
            try:
                while first < last and not stop.is_set():
                    problems = rows, starts, follows, first, last
                    first = slices.solve_slices(
                        self.table, self.source, *problems, tol, own.scratch, found
                    )
            except BaseException:
                stop.set()
                raise

        with serial_blas():
            for_slices(task, len(edges) - 1, 1)
        return Answers(self, rows, starts, tol, *found)


def _tasks(sizes: Ints, follows: Mask) -> list[int]:
    """Where each task begins, and where the last one ends. None begins inside a chain."""
    work = np.cumsum(sizes**2 + PROBLEM_ENTRIES)
    if len(work) < 2 or work[-1] <= TASK_ENTRIES:
        return [0, len(work)]
    heads = np.flatnonzero(~follows)
    shares = np.append(0, work)[heads] // max(TASK_ENTRIES, work[-1] // MOST_TASKS)
    return [*heads[np.diff(shares, prepend=-1) > 0].tolist(), len(work)]


@dataclass(eq=False, repr=False)
class Answers:
    """What a batch found. `alpha`, `coef` and `sample` follow `rows`; the rest is by problem."""

    batch: Batch
    rows: Ints
    starts: Ints
    tol: float
    alpha: Floats
    u: Floats
    numbers: Floats
    iterations: Ints
    certified: Mask

    @cached_property
    def sample(self) -> Ints:
        return self.batch.table.sample[self.rows]

    @cached_property
    def coef(self) -> Floats:
        return self.batch.table.sign[self.rows] * self.alpha

    @cached_property
    def template(self) -> Ints:
        return self.batch.table.template[
            self.rows[np.minimum(self.starts[:-1], len(self.rows) - 1)]
        ]

    @cached_property
    def b(self) -> Floats:
        offsets = np.array([d.offset for d in self.batch.templates])
        return (self.u * offsets[self.template]).sum(axis=1)

    @property
    def gap(self) -> Floats:
        return self.numbers[:, Measures._fields.index("gap")]

    @property
    def objective(self) -> Floats:
        scales = np.array([d.scale for d in self.batch.templates])
        return scales[self.template] * self.numbers[:, Measures._fields.index("dual")]

    @property
    def shortfall(self) -> Floats:
        return self.numbers[:, :SCALE_FREE].max(axis=1)

    def report(self, p: int) -> KKTReport:
        """The certificate of problem p."""
        numbers = self.numbers[p].tolist()
        measures, sizes = Measures(*numbers[: slices.MEASURES]), numbers[slices.MEASURES :]
        samples = self.sample[self.starts[p] : self.starts[p + 1]]
        norms = np.sqrt(np.abs(self.batch.source.diagonal[samples]))
        d = self.batch.templates[self.template[p]]
        return reported(d, measures, Yardsticks(*sizes), self.tol, norms, self.b[p])

    def decide(self, test: Ints, problems: Ints) -> Floats:
        """The decision values at the samples `test`, with a column for each of `problems`."""
        test, problems = (np.ascontiguousarray(a, np.int64) for a in (test, problems))
        out = np.zeros((len(problems), len(test)))
        terms = self.sample, self.coef, self.starts

        def task(part: slice) -> None:
            slices.decide(self.batch.source, test, *terms, problems[part], out[part])

        each = len(test) * len(self.rows) // max(len(self.certified), 1)
        for_slices(task, len(problems), DECISIONS_A_TASK // max(each, 1) + 1)
        return out.T + self.b[problems]

"""What is kept of the answers to two-class pieces, without their problems."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from qpsvm.certificate import KKTReport
from qpsvm.errors import InputError
from qpsvm.fitting.fitter import Alone, Together
from qpsvm.fitting.pieces import Lists
from qpsvm.runtime.validation import Floats, Ints
from qpsvm.solving.batch import Answers


class Verdict(NamedTuple):
    """As in `Solution`."""

    variables: dict[str, Any]
    objective: float
    kkt: KKTReport


class Kept(NamedTuple):
    """Some pairs as arrays. Pair ``pairs[k]`` has the samples ``rows.at(k)``, with their `coef`."""

    pairs: Ints
    rows: Lists
    coef: Floats
    b: Floats
    iterations: Ints
    shortfall: Floats
    w: Floats | None  # of a single pair, if it does not follow from `coef`
    verdict: Callable[[int], Verdict]
    doubt: str = ""  # that of a single pair's Gram matrix

    @classmethod
    def alone(cls, piece: Alone) -> Self:
        found, size = piece.solution, len(piece.samples)
        d = found.formulation
        if (
            found.coef.shape != (size,)
            or d.thresholds
            or len(d.parts.columns)
            or d.parts.unexplained
        ):
            raise InputError(
                "one against one keeps only a coefficient for each sample and a bias, but this "
                "declaration has further points, columns, outputs or thresholds"
            )
        return cls(
            np.array([piece.pair]),
            Lists.of(piece.samples, [size]),
            found.coef,
            np.array([found.b]),
            np.array([found.iterations]),
            np.array([found.kkt.shortfall]),
            found.model.w if found.formulation.keeps_w else None,
            [Verdict(found.variables, found.objective, found.kkt)].__getitem__,
            d.gram.doubt,
        )

    @classmethod
    def together(cls, found: Together, lazy: bool) -> Self:
        """With `lazy` it holds on to the batch, and makes each verdict when it is asked for."""
        answers, done, samples = found.answers, found.problems, found.pieces.samples()
        rows = Lists(np.arange(len(answers.rows)), answers.starts).take(done)
        coef, sample = answers.coef[rows.values], answers.sample[rows.values]
        if not np.array_equal(sample, samples.values):  # a sample may have several rows, or none
            shift = np.arange(len(done)) * (samples.values.max() + 1)
            keys = samples.values + np.repeat(shift, samples.sizes)
            places = np.searchsorted(keys, sample + np.repeat(shift, rows.sizes))
            coef = np.bincount(places, coef, len(keys)).astype(float)
        numbers = answers.b[done], answers.iterations[done], answers.shortfall[done]
        verdict: Callable[[int], Verdict] = partial(_verdict, answers, done, answers.objective)
        if not lazy:
            verdict = [verdict(k) for k in range(len(done))].__getitem__
        return cls(found.pieces.pair, samples, coef, *numbers, None, verdict)

    def coef_at(self, k: int) -> Floats:
        return self.coef[self.rows.starts[k] : self.rows.starts[k + 1]]

    def divided(self, name: str) -> Self:
        """With each f divided by the free variable `name`, where that is positive.

        At a stationary point of an indefinite problem a negative one counts too, as in LIBSVM.
        """
        by = np.array([self.verdict(k).variables.get(name, 1.0) for k in range(len(self.pairs))])
        by[by == 0 if self.doubt else by <= 0] = 1
        w = None if self.w is None else self.w / by
        return self._replace(coef=self.coef / np.repeat(by, self.rows.sizes), b=self.b / by, w=w)


def _verdict(answers: Answers, problems: Ints, objectives: Floats, k: int) -> Verdict:
    p = int(problems[k])
    layout, u = answers.batch.templates[answers.template[p]].layout, answers.u[p]
    variables = {
        name: u[place] if name in layout.vectors else float(u[place.start])
        for name, place in layout.variables.items()
    }
    return Verdict(variables, float(objectives[p]), answers.report(p))

"""The derivatives of a solution in a named parameter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.certificate import Point
from qpsvm.errors import InputError, TooLargeError
from qpsvm.formulations import Formulation
from qpsvm.kernels import Kernel
from qpsvm.parametric import rates
from qpsvm.parametric.rates import Rates
from qpsvm.parametric.tangent import Corner, Tangent
from qpsvm.parametric.walk import LOWER, UPPER
from qpsvm.problems import Answer
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.threads import serial_blas
from qpsvm.runtime.validation import Floats, Samples, vector
from qpsvm.solving import Solution

MAX_SAMPLES = 5000  # for the derivatives in all samples at once, which fill a square matrix
SAME = 1e-6  # of their size: one-sided derivatives that differ by less are equal
# A kernel's values are differentiated by central differences of fourth order. At this relative
# step, truncation and rounding each leave about 1e-12.
KERNEL_STEP = 1e-3
STENCIL = ((-2, 1 / 12), (-1, -2 / 3), (1, 2 / 3), (2, -1 / 12))


class _Slope(NamedTuple):
    """The derivatives in one direction and from one side. They are NaN if the solution jumps."""

    objective: float
    tangent: Tangent


@dataclass(eq=False, repr=False)
class Sensitivity:
    """The derivatives of a solution. Those in all samples at once have a last axis for these.

    Attributes
    ----------
    objective, alpha, b
        The derivatives as the parameter rises. They are NaN if α or b jumps.
    kink : bool or ndarray of bool
        Whether those as it falls differ, so that there is no derivative. They are in `left`.
    """

    solution: Solution
    parameter: str
    kink: Any
    _slopes: Sequence[_Slope]
    _others: Sequence[_Slope]
    _kernels: Sequence[tuple[float, Kernel]] = field(default_factory=list)

    @property
    def left(self) -> "Sensitivity":
        """The derivatives from the other side."""
        return replace(self, _slopes=self._others, _others=self._slopes)

    @cached_property
    def objective(self) -> Any:
        """The derivative of the optimal objective."""
        return self._each(lambda slope: slope.objective)

    @cached_property
    def alpha(self) -> Floats:
        """The derivative of each multiplier."""
        return self._each(lambda slope: slope.tangent.alpha)

    @cached_property
    def b(self) -> Any:
        """The derivative of the bias."""
        return self._through(lambda point: point.b)

    def decision_function(self, X: Samples) -> Floats:
        """The derivative of f at each row of X."""
        d, model = self.solution.formulation, self.solution.model
        moved = self._through(lambda point: Formulation.model(d, point).decision_function(X))
        return moved + sum(
            factor * replace(model, kernel=kernel).decision_function(X)
            for factor, kernel in self._kernels
        )

    def _each(self, function: Callable[[_Slope], Any]) -> Any:
        values = [function(slope) for slope in self._slopes]
        return np.stack(values, axis=-1) if np.ndim(self.kink) else values[0]

    def _through(self, function: Callable[[Point], Any]) -> Any:
        """The rate of a function of α and u that is at most quadratic, as f and b are. A central
        difference of any length is then exact."""
        d, point = self.solution.formulation, self.solution.point
        T, A, _, _ = point.yardsticks

        def rate(slope: _Slope) -> Any:
            alpha, u = slope.tangent
            if np.isnan(slope.objective):
                return np.nan * function(point)
            size = max(abs(alpha).max() / A, abs(u).max(initial=0) / T) or 1.0
            ahead, behind = (
                function(Point(d, Answer(point.alpha + step * alpha, point.u + step * u)))
                for step in (1 / size, -1 / size)
            )
            return (ahead - behind) * size / 2

        with serial_blas():
            return self._each(rate)

    def __repr__(self) -> str:
        if np.ndim(self.kink):
            kinks = f"at a kink in {self.kink.sum()}" if self.kink.any() else "no kink"
            return f"Sensitivity(in {self.parameter} of {len(self.kink)} samples, {kinks})"
        b = "" if np.ndim(self.b) else f", b {self.b:+.6g}"
        text = (
            "the solution jumps"
            if np.isnan(self.objective)
            else f"objective {self.objective:+.6g}{b}"
        )
        where = " at a kink, from the right" if self.kink else ""
        return f"Sensitivity(in {self.parameter}{where}: {text})"


def sensitivity(
    solution: Solution, parameter: str, *, along: int | ArrayLike | None = None
) -> Sensitivity:
    """The derivatives of the objective, α, b and f in one parameter, with all others held.

    With the bounded α following their bounds, the free ones keep their residuals at 0:
    H·dα + E·du = d(target) − dH·α on the free rows, and E'dα = d(cost).

    Parameters
    ----------
    solution : Solution
        A certified one.
    parameter : str
        "C", "epsilon", "tau", "nu", "delta", "y" (of a regression), "sample_weight", the name of
        any `Symbol` in a target, a penalty or a cost, or a number of the kernel such as "gamma".
    along : int or array_like, optional
        For a parameter with a value for each sample: the one sample that changes, or a rate for
        each. By default the results have a last axis with the derivative in each sample.
    """
    if not isinstance(solution, Solution):
        raise InputError(f"sensitivity needs what solve returns, not {type(solution).__name__}")
    if not solution.kkt.ok:
        raise InputError(f"sensitivity needs a certified solution; this one is {solution.status}")
    d = solution.formulation
    known, numbers = rates.names(d), _numbers_of(d.kernel)
    if not isinstance(parameter, str) or parameter not in known | numbers:
        listed = ", ".join(sorted(known | numbers))
        raise InputError(f"{type(d).__name__} has no parameter {parameter!r}; it has {listed}")
    symbol, by_sample = known.get(parameter, (parameter, False))
    if along is not None and not by_sample:
        raise InputError(f"{parameter} is one number, so it takes no `along`")
    kernels = [] if parameter in known else _stencil(d, parameter, numbers[parameter])
    changes = _changes(along, d.n) if by_sample else np.ones((1, 1))

    right, left, kinks = [], [], []
    with serial_blas():
        corner = Corner(solution)
        for change in changes:
            if parameter == "sample_weight":
                rate = rates.in_weights(d, change)
            elif kernels:
                rate = Rates.zero(d)
            else:
                rate = rates.in_symbol(d, symbol, change if by_sample else 1.0)
            ahead, behind = _slopes(solution, corner, rate, kernels)
            right.append(ahead)
            left.append(behind)
            kinks.append(_differ(solution, ahead.tangent, behind.tangent))
    kink = np.array(kinks) if by_sample and along is None else kinks[0]
    return Sensitivity(solution, parameter, kink, right, left, kernels)


def _changes(along: int | ArrayLike | None, n: int) -> Floats:
    """A row of rates for each derivative."""
    if along is None:
        if n > MAX_SAMPLES:
            raise TooLargeError(
                f"the derivatives in each of {n:,} samples are past the limit of "
                f"{MAX_SAMPLES:,}; choose a sample or a direction with `along`"
            )
        return np.eye(n)
    if not isinstance(along, Integral):
        return vector("along", along, n)[None]
    if not 0 <= int(along) < n:
        raise InputError(f"along must be a sample number from 0 to {n - 1}, not {along}")
    return np.eye(1, n, int(along))


def _numbers_of(kernel: Kernel) -> dict[str, float]:
    if not is_dataclass(kernel):
        return {}
    values = {each.name: getattr(kernel, each.name) for each in fields(kernel)}
    return {name: value for name, value in values.items() if isinstance(value, float)}


def _stencil(d: Formulation, name: str, value: float) -> list[tuple[float, Kernel]]:
    """Factors and kernels whose sum is the kernel's derivative."""
    if d.Q.explicit or d.gram.allowance or value == 0:
        reason = f"{name} is 0" if value == 0 else "this problem was not solved on its own values"
        raise InputError(f"there is no derivative in {name} of {d.kernel}: {reason}")
    step, kernel = KERNEL_STEP * abs(value), d.kernel
    return [
        (factor / step, replace(kernel, **{name: value + k * step}))  # type: ignore[type-var]
        for k, factor in STENCIL
    ]


def _slopes(
    solution: Solution, corner: Corner, rate: Rates, kernels: Sequence[tuple[float, Kernel]]
) -> tuple[_Slope, _Slope]:
    """The derivatives from the right and from the left."""
    d, point = solution.formulation, solution.point
    target, bending = rate.target, rate.ridge * point.alpha  # the second is dH·α
    for factor, kernel in kernels:
        gram = kernel.gram(d.layout.points)
        bending = bending + factor * (d.S @ gram.outputs(point.coef))
        if d.sphere:
            target = target + factor * gram.diagonal[d.S.point] / 2
    # The envelope theorem: the Lagrangian's derivative, at the optimum held fixed.
    bounds = np.where(corner.side == UPPER, rate.upper, rate.lower * (corner.side == LOWER))
    objective = (target - bending / 2) @ point.alpha + rate.cost @ point.u + corner.g @ bounds

    def slope(sign: float) -> _Slope:
        moving = (sign * v for v in (target - bending, rate.lower, rate.upper, rate.cost))
        if (found := corner.tangent(*moving)) is None:
            return _Slope(np.nan, Tangent(np.nan * point.alpha, np.nan * point.u))
        return _Slope(float(d.scale * objective), Tangent(sign * found.alpha, sign * found.u))

    return slope(1.0), slope(-1.0)


def _differ(solution: Solution, a: Tangent, b: Tangent) -> bool:
    T, A, _, _ = solution.point.yardsticks
    first, second = (np.concatenate([each.alpha / A, each.u / T]) for each in (a, b))
    return not abs(first - second).max() <= SAME * abs(first).max()

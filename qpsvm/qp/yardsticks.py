"""The sizes that errors are measured against, as functions of plain arrays.

The certificate, the scaling and the solvers' stopping rules all take theirs from here. Each is a
median, or is capped by one, so that no minority of rows can inflate it: a mean, a range or the
objective would let one fill value excuse every other row.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qpsvm.runtime.validation import EPS, Floats, Ints

# Of the ‖w‖² that one typical α gives, the share below which the gap's yardstick does not fall.
# Without a floor, only a gap of exactly 0 could pass where the optimal w is 0.
NORM_FLOOR = 1e-2
# At a tiny C all of f is far smaller than the targets, and an error in b that is nothing beside
# them can flip every prediction. So T is at most this many times the size of f.
HEADROOM = 30.0
# ‖w‖² is a sum of terms that cancel. Under this share of their size, it is rounding error.
VANISHING = 1e-13
# A difference of kernel values under this share of the values is rounding error too.
INDISTINCT = 1e-13
GOLDEN = (5**0.5 - 1) / 2


def quantile(values: Floats, share: float) -> float:
    """The entry with that share of the others below it; 0 if there is none."""
    if len(values) == 0:
        return 0.0
    position = int(share * (len(values) - 1))
    return float(np.partition(values, position)[position])


def median(values: Floats) -> float:
    """The middle entry, or the lower of two."""
    return quantile(values, 0.5)


def typical(sizes: Floats) -> float:
    """The median size or, where most sizes are 0, one of the smaller of the others."""
    return median(sizes) or quantile(sizes[sizes > 0], 0.1)


def scatter(values: Floats) -> float:
    """The median distance from the median."""
    return median(np.abs(values - median(values)))


def sample(size: int, count: int) -> Ints:
    """Up to `count` of ``range(size)``, spread so that no periodic pattern of rows can hide."""
    if size <= count:
        return np.arange(size)
    return (np.arange(count) * GOLDEN % 1 * size).astype(np.int64)


def target_size(target: Floats, centred: Floats, reach: float) -> float:
    """A typical shortfall: 1 for a margin, the spread of y in regression, 0 without targets.

    `centred` are the targets less what the bias can absorb. `reach` is how far multipliers of a
    typical size could move f. Where most targets are equal the only spread is the minority's, so
    the least of it counts, up to that reach.
    """
    sizes, deviations = np.abs(target), np.abs(centred)
    if sizes.min() == sizes.max():
        return float(sizes[0])
    least = quantile(deviations[deviations > 0], 0.0)
    return median(deviations) or min(least or typical(sizes), reach)


def kernel_spread(K: Floats, centred: bool) -> float:
    """A typical ‖Φ(x)‖² or, if `centred`, a typical ½‖Φ(x) − Φ(z)‖², from a small Gram block."""
    diagonal = np.abs(K.diagonal())
    size = typical(diagonal) or 1.0
    if not centred:
        return size
    means = (diagonal + diagonal[:, None]) / 2
    halves = np.where(means - K > INDISTINCT * means, means - K, 0.0)
    # A median of medians: over all pairs, three outliers in ten would already be in half of them.
    by_point = np.sort(halves, axis=1)[:, len(K) // 2]
    return median(by_point) or min(typical(halves.ravel()) or size, size)


def typical_norm(norms: Floats, alpha: Floats) -> float:
    """A typical ‖Φ(x)‖, of the support vectors if theirs is smaller, as with heavy tails."""
    everyone = typical(norms)
    return min(typical(norms[alpha != 0]) or everyone, everyone)


def leverage(norms: Floats, among: Floats) -> Floats:
    """How many times more than a typical row's each α moves f, and at least 1."""
    return np.maximum(norms / (typical(among) or 1.0), 1.0)


def noise_in_w(norms: Floats, alpha: Floats) -> float:
    """The rounding error of w = Σ α Φ(x). A row's output inherits it times that row's norm."""
    return EPS * float(np.linalg.norm(norms * alpha))


class Yardsticks(NamedTuple):
    """What the errors of one answer are measured against.

    Attributes
    ----------
    output : float
        T, for residuals: 1 for a margin, the spread of the targets in regression, and without
        targets the size of the outputs near the boundary. It is less where f itself is tiny.
    multiplier : float
        A, for errors in α: enough to move a typical output by T, or a typical bound if less.
    squared_norm : float
        For the duality gap: ‖w‖², since ‖w − w*‖² ≤ 2·gap.
    vanishes : bool
        Whether there are no targets and w is 0 to rounding. The sizes are then those of its terms.
    """

    output: float
    multiplier: float
    squared_norm: float
    vanishes: bool = False


@dataclass(frozen=True)
class Scales:
    """The typical sizes in a problem, which are known before it is solved.

    Attributes
    ----------
    target : float
        From `target_size`. At 0, only an answer can tell how large the outputs are.
    spread : float
        From `kernel_spread`: how far α = 1 on one row moves the output of another.
    capacity : float
        A typical limit on α, such as C.
    sphere : bool
        Whether w is the centre of a ball, so that ‖w‖ depends on the origin and means nothing.
    """

    target: float = 1.0
    spread: float = 1.0
    capacity: float = np.inf
    sphere: bool = False

    def in_units(self, alpha: float, output: float) -> "Scales":
        """The same sizes, with α and the outputs measured in these units."""
        spread = self.spread * alpha / output
        return Scales(self.target / output, spread, self.capacity / alpha, self.sphere)

    def yardsticks(
        self, alpha: Floats, gradient: Floats, norms: Floats, squared_norm: float
    ) -> Yardsticks:
        """The yardsticks of an answer, given t − s·⟨w, Φ(x)⟩ and ‖s·Φ(x)‖ by row, and ‖w‖²."""
        if not self.target:
            return self._without_targets(alpha, gradient, norms, squared_norm)
        multiplier = min(self.capacity, self.target / self.spread)
        floor = NORM_FLOOR * multiplier**2 * self.spread
        squared_norm = max(squared_norm, floor)
        output = min(self.target, HEADROOM * (squared_norm * self.spread) ** 0.5)
        return Yardsticks(output, multiplier, squared_norm)

    def _without_targets(
        self, alpha: Floats, gradient: Floats, norms: Floats, squared_norm: float
    ) -> Yardsticks:
        """In ν-SVC and the one-class problems, the boundary's level ρ is part of the answer."""
        mass = float(np.abs(alpha).sum()) or min(self.capacity, 1.0)
        spread = min(self.spread, typical_norm(norms, alpha) ** 2 or self.spread)
        vanishes = not self.sphere and squared_norm <= VANISHING * mass**2 * spread
        if vanishes:
            output = mass * spread
        else:
            # ρ absorbs whatever the outputs share, so only their differences count. If every row
            # is on the boundary there are none: take what an average α does to an output.
            output = max(scatter(gradient), spread * mass / len(alpha))
            if not self.sphere:  # the support vectors' mean output, which is at most ρ
                output = min(output, squared_norm / mass)
        multiplier = min(self.capacity, output / spread, mass)
        return Yardsticks(output, multiplier, output * mass, vanishes)


def resolution(output: float, outputs: Floats, on_margin: Floats) -> float:
    """What the rounding error of f is measured against: T, or the spread of f if that is larger.

    Under a squared loss, one far target drags all of f to its own size. `on_margin` are the outputs
    of the rows that f fits, which keep the yardstick near T wherever T is the margin.
    """
    fitted = float(np.ptp(on_margin)) / 2 if len(on_margin) else 0.0
    return max(output, min(scatter(outputs), fitted))

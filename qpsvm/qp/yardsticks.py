"""The sizes that errors are measured against, as functions of plain arrays.

The certificate, the scaling and the solvers' stopping rules all take theirs from here. Each is a
median, or is capped by one, so that no minority of rows can inflate it: a mean, a range or the
objective would let one fill value excuse every other row.
"""

from typing import NamedTuple

import numpy as np

from qpsvm.runtime.jit import compiled, compiled_sum
from qpsvm.runtime.validation import EPS, Floats, Ints, Mask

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
KERNEL_SAMPLE = 49  # the rows behind a median of kernel values
GOLDEN = (5**0.5 - 1) / 2


@compiled
def ranked(values: Floats, position: int) -> float:
    """The entry that sorting would put at `position`: quickselect, without branches."""
    size = len(values)
    memory = np.empty(2 * size)
    for k in range(size):
        memory[k] = values[k]
    here, other = 0, size  # where the candidates are, and where the larger ones go
    while True:
        a, b, c = memory[here], memory[here + size // 2], memory[here + size - 1]
        pivot, below, above = max(min(a, b), min(max(a, b), c)), 0, 0
        for k in range(size):
            value = memory[np.uint64(here + k)]
            memory[np.uint64(here + below)] = memory[np.uint64(other + above)] = value
            below, above = below + (value < pivot), above + (value > pivot)
        if position < below:
            size = below
        elif position >= size - above:
            here, other, position, size = other, here, position - (size - above), above
        else:
            return pivot


@compiled
def quantile(values: Floats, share: float) -> float:
    """The entry with that share of the others below it; 0 if there is none."""
    return ranked(values, int(share * (len(values) - 1))) if len(values) else 0.0


@compiled
def median(values: Floats) -> float:
    """The middle entry, or the lower of two."""
    return quantile(values, 0.5)


@compiled
def typical(sizes: Floats) -> float:
    """The median size or, where most sizes are 0, one of the smaller of the others."""
    middle = median(sizes)
    if middle:
        return middle
    others, count = np.empty(len(sizes)), 0
    for size in sizes:
        others[count] = size
        count += size > 0
    return quantile(others[:count], 0.1)


@compiled
def scatter(values: Floats) -> float:
    """The median distance from the median."""
    middle, distances = median(values), np.empty(len(values))
    for r in range(len(values)):
        distances[r] = abs(values[r] - middle)
    return median(distances)


@compiled
def sample(size: int, count: int) -> Ints:
    """Up to `count` of ``range(size)``, spread so that no periodic pattern of rows can hide."""
    chosen = np.empty(min(size, count), np.int64)
    for k in range(len(chosen)):
        chosen[k] = k if size <= count else int(k * GOLDEN % 1 * size)
    return chosen


@compiled
def where(values: Floats, mask: Mask) -> Floats:
    """values[mask], which compiles far sooner than Numba's own."""
    kept, count = np.empty(len(values) + 1), 0
    for r in range(len(values)):
        kept[count] = values[r]
        count += mask[r]
    return kept[:count]


@compiled
def target_size(target: Floats, sign: Floats, centre: float, reach: float) -> float:
    """A typical shortfall: 1 for a margin, the spread of y in regression, 0 without targets.

    `centre` is what the bias absorbs of f. `reach` is how far multipliers of a typical size could
    move f. Where most targets are equal the only spread is the minority's, so the least of it
    counts, up to that reach.
    """
    sizes, deviations = np.empty(len(target)), np.empty(len(target))
    alike, least = True, np.inf
    for r in range(len(target)):
        sizes[r], deviations[r] = abs(target[r]), abs(target[r] - sign[r] * centre)
        alike &= sizes[r] == sizes[0]
        least = min(least, deviations[r] or np.inf)
    if alike:
        return sizes[0]
    return median(deviations) or min(least if least < np.inf else typical(sizes), reach)


@compiled
def centre_of(target: Floats, sign: Floats) -> float:
    """The median of the values of f that the targets ask for."""
    asked, count = np.empty(len(target) + 1), 0
    for r in range(len(target)):
        asked[count] = target[r] / sign[r]
        count += sign[r] != 0
    return median(asked[:count])


@compiled
def kernel_spread(K: Floats, centred: bool) -> float:
    """A typical ‖Φ(x)‖² or, if `centred`, a typical ½‖Φ(x) − Φ(z)‖², from a small Gram block."""
    count = len(K)
    diagonal, by_point, halves = np.empty(count), np.empty(count), np.empty(count * count)
    for i in range(count):
        diagonal[i] = abs(K[i, i])
    size = typical(diagonal) or 1.0
    if not centred:
        return size
    # A median of medians: over all pairs, three outliers in ten would already be in half of them.
    for i in range(count):
        for j in range(count):
            mean = (diagonal[i] + diagonal[j]) / 2
            halves[i * count + j] = mean - K[i, j] if mean - K[i, j] > INDISTINCT * mean else 0.0
        by_point[i] = ranked(halves[i * count : (i + 1) * count], count // 2)
    return median(by_point) or min(typical(halves) or size, size)


@compiled
def typical_norm(norms: Floats, alpha: Floats) -> float:
    """A typical ‖Φ(x)‖, of the support vectors if theirs is smaller, as with heavy tails."""
    support, count = np.empty(len(norms)), 0
    for r in range(len(norms)):
        support[count] = norms[r]
        count += alpha[r] != 0
    everyone = typical(norms)
    return min(typical(support[:count]) or everyone, everyone)


@compiled_sum
def noise_in_w(norms: Floats, alpha: Floats) -> float:
    """The rounding error of w = Σ α Φ(x). A row's output inherits it times that row's norm."""
    total = 0.0
    for r in range(len(alpha)):
        total += (norms[r] * alpha[r]) ** 2
    return EPS * np.sqrt(total)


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


class Scales(NamedTuple):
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


@compiled
def of_answer(
    scales: Scales,
    alpha: Floats,
    gradient: Floats,
    supply: Floats,
    norms: Floats,
    squared_norm: float,
) -> Yardsticks:
    """The yardsticks of an answer, given each row's gradient, S⟨w, Φ(X)⟩ and norm, and ‖w‖²."""
    mass = 0.0
    for value in alpha:
        mass += abs(value)
    if scales.target:
        multiplier = min(scales.capacity, scales.target / scales.spread)
        floor = NORM_FLOOR * multiplier**2 * scales.spread
        output = min(scales.target, HEADROOM * np.sqrt(max(squared_norm, floor) * scales.spread))
        # Where most points nearly coincide the spread is tiny, and these two would excuse anything
        # on the rows that shape f. The answer shows how little it takes to move those by T.
        enough = _norm_to_reach(scales.target, supply, norms, squared_norm)
        multiplier = min(multiplier, max(mass, enough / scales.target))
        return Yardsticks(output, multiplier, max(squared_norm, min(floor, enough)), False)

    # In ν-SVC and the one-class problems, the boundary's level ρ is part of the answer.
    mass = mass or min(scales.capacity, 1.0)
    spread = min(scales.spread, typical_norm(norms, alpha) ** 2 or scales.spread)
    vanishes = not scales.sphere and squared_norm <= VANISHING * mass**2 * spread
    if vanishes:
        output = mass * spread
    else:
        # ρ absorbs whatever the outputs share, so only their differences count. If every row is
        # on the boundary there are none: take what an average α does to an output.
        output = max(scatter(gradient), spread * mass / len(alpha))
        if not scales.sphere:  # the support vectors' mean output, which is at most ρ
            output = min(output, squared_norm / mass)
    return Yardsticks(output, min(scales.capacity, output / spread, mass), output * mass, vanishes)


@compiled
def _norm_to_reach(target: float, supply: Floats, norms: Floats, squared_norm: float) -> float:
    """‖w‖², once w is stretched until some output is as large as `target`."""
    swing = largest = 0.0
    for r in range(len(supply)):
        swing, largest = max(swing, abs(supply[r])), max(largest, norms[r])
    if not (swing > 0 and largest > 0):
        return np.inf
    stretched = np.sqrt(squared_norm) * target / min(swing, target)
    return max(stretched, target / largest) ** 2  # by Cauchy–Schwarz, even if ‖w‖² rounded to 0


@compiled
def scales_of(
    target: Floats,
    sign: Floats,
    centre: float,
    box: Floats,
    ridge: Floats,
    spread: float,
    sphere: bool,
) -> Scales:
    """The scales of some rows, given the width of each one's box."""
    size = 0.0
    if not sphere:  # whose targets grow with the distance from 0, and say nothing of R²
        size = target_size(target, sign, centre, len(box) * median(box) * spread)
    limits = np.empty(len(box))
    for r in range(len(box)):  # a ridge limits α to where it balances a typical ξ
        limits[r] = min(box[r], (size or spread) / ridge[r])
    return Scales(size, spread, median(limits), sphere)


@compiled
def resolution(output: float, outputs: Floats, on_margin: Mask) -> float:
    """What the rounding error of f is measured against: T, or the spread of f if that is larger.

    Under a squared loss, one far target drags all of f to its own size. The rows `on_margin` are
    those that f fits, which keep the yardstick near T wherever T is the margin.
    """
    low, high = np.inf, -np.inf
    for value in where(outputs, on_margin):
        low, high = min(low, value), max(high, value)
    fitted = (high - low) / 2
    return max(output, min(scatter(outputs), fitted)) if fitted > output else output

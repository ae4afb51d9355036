"""Groups of rows whose sum is fixed: their violations, their levels, and how to meet their sums.

In a group the gradient of each free row equals one number, the group's level; for the bias, b. A
row at its lower bound may lie below it, and one at its upper bound above. With labels this holds
for yα, so each row has an `orientation` of ±1. Rows in no group have group `count` and level 0.
"""

import numpy as np

from qpsvm.qp.tuning import SUM_ROUNDING
from qpsvm.runtime.jit import compiled
from qpsvm.runtime.validation import Floats, Ints, Mask

# Rows leave their bounds in the order of these norms, in typical ones: a far row shakes f most.
NORM_STAGES = (0.0, 1.0, 1e1, 1e3, 1e6, np.inf)
# In units of A. Taking too many rows for bounded is safe: the sum then fails.
NEARLY_BOUNDED = 1e-3


@compiled
def level_bounds(
    gradient: Floats,
    noise: Floats,
    can_rise: Mask,
    can_fall: Mask,
    orientation: Floats,
    group: Ints,
    count: int,
) -> Floats:
    """For each group, the least and greatest level that the KKT conditions allow.

    Short of an optimum the least exceeds the greatest. Each row yields by its own `noise`, so that
    the rounding of a far row cannot set the level.
    """
    bounds = np.empty((count + 1, 2))
    for g in range(count + 1):
        bounds[g, 0], bounds[g, 1] = -np.inf, np.inf
    for r in range(len(gradient)):
        g, plus, signed = group[r], orientation[r] > 0, orientation[r] * gradient[r]
        if can_rise[r] if plus else can_fall[r]:
            bounds[g, 0] = max(bounds[g, 0], signed - noise[r])
        if can_fall[r] if plus else can_rise[r]:
            bounds[g, 1] = min(bounds[g, 1], signed + noise[r])
    return bounds[:count]


@compiled
def middles(bounds: Floats) -> Floats:
    """The middle of each interval, or its finite end, and then 0 for the rows in no group."""
    levels = np.zeros(len(bounds) + 1)
    for g in range(len(bounds)):
        low, high = bounds[g, 0], bounds[g, 1]
        if low > -np.inf and high < np.inf:
            levels[g] = (low + high) / 2
        elif low > -np.inf or high < np.inf:
            levels[g] = low if low > -np.inf else high
    return levels


@compiled
def unmet_sums(alpha: Floats, orientation: Floats, group: Ints, totals: Floats) -> Floats:
    """What each group's sum lacks; 0 where that is within its rounding, and for no group."""
    missing, sizes = np.zeros(len(totals) + 1), np.zeros(len(totals) + 1)
    lost = np.zeros(len(totals) + 1)  # Kahan's compensation: a plain sum rounds √n times as much
    for r in range(len(alpha)):
        g = group[r]
        term = -orientation[r] * alpha[r] - lost[g]
        total = missing[g] + term
        missing[g], lost[g] = total, (total - missing[g]) - term
        sizes[g] += abs(alpha[r])
    for g in range(len(totals)):
        missing[g] += totals[g]
        if abs(missing[g]) <= SUM_ROUNDING * sizes[g]:
            missing[g] = 0.0
    missing[len(totals)] = 0.0
    return missing


@compiled
def settle(
    alpha: Floats,
    lower: Floats,
    upper: Floats,
    leverage: Floats,
    A: float,
    orientation: Floats,
    group: Ints,
    totals: Floats,
) -> bool:
    """Put all of a group's α on their bounds, if they are nearly there and that keeps its sum.

    The level is then any point of an interval. A solver that ends at one end of it leaves the row
    there off its bound by its own error. Returns whether any α moved.
    """
    nearest, inside, moved = np.empty(len(alpha)), np.zeros(len(totals) + 1, np.bool_), False
    for r in range(len(alpha)):
        bound = lower[r] if alpha[r] - lower[r] <= upper[r] - alpha[r] else upper[r]
        near = abs(alpha[r] - bound) <= NEARLY_BOUNDED * A / leverage[r]
        nearest[r] = bound if near else alpha[r]
        inside[group[r]] |= not near
    unmet = unmet_sums(nearest, orientation, group, totals)
    for r in range(len(alpha)):
        g = group[r]
        if g < len(totals) and not inside[g] and unmet[g] == 0 and alpha[r] != nearest[r]:
            alpha[r], moved = nearest[r], True
    return moved


@compiled
def meet_sums(
    alpha: Floats,
    lower: Floats,
    upper: Floats,
    distance: Floats,
    orientation: Floats,
    group: Ints,
    totals: Floats,
) -> None:
    """Put `alpha` in its box and make each group's sum its total, moving as few rows as will do.

    `distance` is each row's norm over a typical one's.
    """
    for r in range(len(alpha)):
        alpha[r] = min(max(alpha[r], lower[r]), upper[r])
    missing = unmet_sums(alpha, orientation, group, totals)
    slop = np.empty(len(missing))  # a rounding error must not make a row free
    deepest, depths = np.zeros(len(missing), np.int64), np.zeros(len(missing))
    unmet = 0
    for g in range(len(missing)):
        slop[g] = 2 * SUM_ROUNDING * abs(missing[g])
        unmet += missing[g] != 0
    for r in range(len(alpha) if unmet else 0):
        depth = min(alpha[r] - lower[r], upper[r] - alpha[r]) / max(distance[r], 1.0) ** 2
        if depth > depths[group[r]]:
            deepest[group[r]], depths[group[r]] = r, depth

    # First the row farthest inside its box, then the other free rows, the rest of the support
    # vectors, and at last the rows at 0.
    for stage in range(3 + len(NORM_STAGES)):
        for r in range(len(alpha) if unmet else 0):
            g = group[r]
            if stage == 0:
                due = r == deepest[g] and depths[g] > 0
            elif stage == 1:
                due = lower[r] < alpha[r] < upper[r] and distance[r] <= NORM_STAGES[2]
            elif stage == 2:
                due = alpha[r] != 0 and distance[r] <= NORM_STAGES[2]
            else:
                due = distance[r] <= NORM_STAGES[stage - 3]
            if due and missing[g] != 0:
                wanted = orientation[r] * missing[g]
                bound = upper[r] if wanted > 0 else lower[r]
                filled = abs(bound - alpha[r]) <= abs(wanted) + slop[g]
                missing[g] -= orientation[r] * (bound - alpha[r]) if filled else missing[g]
                alpha[r] = bound if filled else alpha[r] + wanted
                if abs(missing[g]) <= slop[g]:
                    missing[g], unmet = 0.0, unmet - 1

"""When the SMO is done, and when a Newton step is worth its price."""

import numpy as np

from qpsvm.backends.smo.selection import Violations
from qpsvm.qp import tuning
from qpsvm.qp.yardsticks import Yardsticks
from qpsvm.runtime.jit import leaf
from qpsvm.runtime.validation import Floats, Ints


@leaf
def converged(
    state: Violations,
    sizes: Yardsticks,
    alpha: Floats,
    lower: Floats,
    upper: Floats,
    ridge: Floats,
    tol: float,
) -> bool:
    """Whether the violation and the duality gap are both small, by the certificate's yardsticks."""
    if state.worst <= tuning.AT_NOISE * state.noise:
        return True
    if state.worst > max(tuning.MARGIN * tol * sizes.output, tuning.NEAR_NOISE * state.noise):
        return False
    gap = mass = broken = 0.0
    for r in range(len(alpha)):
        mass += abs(alpha[r])
        push = state.push[r]
        if push > 0:
            room = upper[r] - alpha[r] if state.rise[r] > 0 else alpha[r] - lower[r]
            room = min(room, push / ridge[r])
            gap += room * push if room < np.inf else 0.0
            broken = max(broken, push if room == np.inf else 0.0)
    # A hard margin that falls short is met by stretching w, which every α pays for.
    return gap + broken * mass <= tuning.MARGIN * tol * sizes.squared_norm


@leaf
def newton_price(state: Violations, rows: Ints, entry_cost: float, unit: float) -> float:
    """The nanoseconds that pairs must have worked to earn a Newton step on these rows."""
    size, pins = float(len(rows)), 0
    for r in rows:
        pins += not state.free[r]  # about as many meet a bound as leave one
    kernel_values = size * (size + len(state.free)) * entry_cost
    price = tuning.FACTOR_COST * size**3 + kernel_values + tuning.PIN_COST * pins * size**2
    return price * (tuning.FAR_PRICE if state.worst > tuning.FAR_FROM_DONE * unit else 1.0)

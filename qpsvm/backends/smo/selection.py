"""Measure how far each row is from the KKT conditions, and choose the rows to work on."""

import numpy as np

from qpsvm.backends.smo.gradient import LiveRows
from qpsvm.qp.equalities import middle
from qpsvm.runtime.validation import Array


class Violations:
    """How hard each live row pushes against its group's level, where it has room to move.

    `rise` and `fall` are −∞ where there is no room, and `push` is the larger of the two. At the
    optimum it is never positive. Each row's own `noise` is taken off, so that the rounding of a far
    row neither sets a level nor keeps the solver going.
    """

    def __init__(self, live: LiveRows, noise: Array) -> None:
        self.rise = np.where(live.alpha < live.qp.upper, live.residual - noise, -np.inf)
        self.fall = np.where(live.alpha > live.qp.lower, -live.residual - noise, -np.inf)
        self.noise = noise
        self.levels = np.zeros(len(live.edges) - 1)
        self.worst, self.pair = 0.0, (0, 0)
        for g, (a, b) in enumerate(zip(live.edges, [*live.edges[1:], len(self.rise)], strict=True)):
            if a == b:
                continue
            i, j = a + self.rise[a:b].argmax(), a + self.fall[a:b].argmax()
            if g < len(self.levels):
                self.levels[g] = middle(self.rise[i], -self.fall[j])
                self.rise[a:b] -= self.levels[g]
                self.fall[a:b] += self.levels[g]
            if (violation := 2 * max(self.rise[i], self.fall[j])) > self.worst:
                self.worst, self.pair = float(violation), (i, j)
        self.push = np.maximum(self.rise, self.fall)
        self.free = np.minimum(self.rise, self.fall) > -np.inf

    def working_set(self, size: int, previous: Array) -> Array:
        """The worst violators in each direction, and up to half from the `previous` rows."""
        if len(self.push) <= size:
            return np.arange(len(self.push))
        chosen = np.zeros(len(self.push), bool)
        kept = previous[np.argsort(-self.push[previous])[: size // 2 - 1]]
        chosen[kept] = chosen[list(self.pair)] = True
        for pushes, share in ((self.rise, 2), (self.fall, 1)):
            able = np.flatnonzero((pushes > -np.inf) & ~chosen)
            if (count := min((size - int(np.count_nonzero(chosen))) // share, len(able))) > 0:
                chosen[able[np.argpartition(pushes[able], -count)[-count:]]] = True
        return np.flatnonzero(chosen)

    def unsettled(self) -> Array:
        """All rows but those on a bound that push outward harder than any row pushes inward."""
        return self.push >= -self.worst / 2

    def centred(self, rows: Array) -> Array:
        """The gradient on `rows`, less their group's level."""
        rise, fall = self.rise[rows] + self.noise[rows], self.fall[rows] + self.noise[rows]
        return np.where(rise > -np.inf, rise, -fall)

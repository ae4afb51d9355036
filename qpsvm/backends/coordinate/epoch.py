"""The compiled loop of coordinate ascent."""

from qpsvm.kernels.tiles import Compressed
from qpsvm.runtime.jit import compiled_sum
from qpsvm.runtime.validation import Floats, Ints


@compiled_sum
def epoch(
    X: Compressed,
    rows: Ints,
    E: Floats,
    live: Ints,
    alpha: Floats,
    w: Floats,
    u: Floats,
    excess: Floats,
    rho: float,
    settled: float,
) -> tuple[int, float, float]:
    """Maximise over each `live` row in turn, keeping `w` and `excess` = E'α − c up to date.

    A row that pushes against its bound by more than `settled` drops out, and the others move to
    the front of `live`. Returns their number, the largest violation, and an estimate of the gap.
    """
    values, features, starts = X
    count, worst, gap = 0, 0.0, 0.0
    for r in live:
        gradient, lower, upper, ridge, curvature = rows[r]
        x = values[starts[r] : starts[r + 1]]
        used = features[starts[r] : starts[r + 1]]
        output = 0.0
        for p in range(len(x)):
            output += x[p] * w[used[p]]
        gradient -= output + ridge * alpha[r]
        for k in range(len(u)):
            gradient -= E[r, k] * (u[k] + rho * excess[k])
        room = upper - alpha[r] if gradient > 0 else alpha[r] - lower
        if room > 0 or abs(gradient) <= settled:
            live[count] = r
            count += 1
        if room > 0 and gradient != 0:
            worst = max(worst, abs(gradient))
            new = min(max(alpha[r] + gradient / curvature, lower), upper)
            gap += abs(gradient) * (room if room < 1e300 else abs(new))
            change, alpha[r] = new - alpha[r], new
            for p in range(len(x)):
                w[used[p]] += change * x[p]
            for k in range(len(u)):
                excess[k] += change * E[r, k]
    return count, worst, gap

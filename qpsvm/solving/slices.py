"""Cut programs out of a table of rows, and solve and certify each, all in compiled code."""

from typing import NamedTuple

import numpy as np

from qpsvm.backends.smo.small import Columns, Small, climb
from qpsvm.certificate import conditions
from qpsvm.certificate.residuals import Claim, Declared
from qpsvm.kernels.source import Source, evaluate
from qpsvm.qp import levels, yardsticks
from qpsvm.runtime.jit import borrowed, compiled
from qpsvm.runtime.validation import EPS, Floats, Ints, Mask
from qpsvm.solving.warm import Box, carry

MEASURES = len(conditions.Measures._fields)
RETURN_AFTER = 2e8  # nanoseconds of work; Python then gets its chance to see Ctrl-C


class Table(NamedTuple):
    """The rows of all templates, and for each template what is not by row.

    Attributes
    ----------
    cost, totals, mixing : ndarray
        By template: c, its groups' sums, and the matrix that makes u of their levels.
    floats, shifts, sphere : ndarray of bool
        By template: whether any free variable absorbs a constant, and whether one does at no cost.
    """

    template: Ints
    sample: Ints
    sign: Floats
    target: Floats
    lower: Floats
    upper: Floats
    ridge: Floats
    E: Floats
    orientation: Floats
    group: Ints
    cost: Floats
    totals: Floats
    mixing: Floats
    floats: Mask
    shifts: Mask
    sphere: Mask


class Scratch(NamedTuple):
    """A thread's memory for one problem after another: fresh pages cost more than their values."""

    columns: Floats
    vectors: Floats
    whole: Ints

    @classmethod
    def for_problems(cls, rows: int, variables: int) -> "Scratch":
        length = rows * max(variables, 1)
        return cls(np.empty(rows**2), np.empty((17, length)), np.empty((4, length), np.int64))


class Found(NamedTuple):
    """α for each row of each problem; and for each problem u, and its measures and yardsticks."""

    alpha: Floats
    u: Floats
    numbers: Floats
    iterations: Ints
    certified: Mask


@compiled
def solve_slices(
    table: Table,
    source: Source,
    rows: Ints,
    starts: Ints,
    follows: Mask,
    first: int,
    last: int,
    tol: float,
    scratch: Scratch,
    found: Found,
) -> int:
    """Solve the problems from `first` on, from the α in `found`. Returns where it stopped."""
    table, source, scratch = borrowed((table, source, scratch))
    work, kept, slot = 0.0, np.empty(0, np.int64), np.empty(0, np.int64)
    for p in range(first, last):
        if work > RETURN_AFTER:
            return p
        own, alpha = rows[starts[p] : starts[p + 1]], found.alpha[starts[p] : starts[p + 1]]
        if follows[p]:
            earlier = slice(starts[p - 1], starts[p])
            old = Box(table.lower, table.upper, rows[earlier])
            carry(found.alpha[earlier], old, Box(table.lower, table.upper, own), alpha)
        order = _live_by_group(table, own, alpha)
        size = len(order)
        if size == 0:
            continue
        chosen, z = np.empty(size, np.int64), np.empty(size)
        for k in range(size):
            chosen[k] = own[order[k]]
            z[k] = table.orientation[chosen[k]] * alpha[order[k]]
        qp, distance = _oriented(table, source, chosen, scratch)

        # The columns of one problem serve the next, if that has the same samples.
        same = len(kept) == size
        for k in range(size if same else 0):
            same &= kept[k] == qp.sample[k]
        if not same:
            kept, slot = qp.sample.copy(), np.full(size + 1, -1)
            slot[size] = 0
        columns = Columns(scratch.columns[: size * size].reshape((size, size)), slot)

        totals, plus = table.totals[table.template[own[0]]], np.ones(size)
        levels.meet_sums(z, qp.lower, qp.upper, distance, plus, qp.group, totals)
        steps, spent = climb(qp, source, columns, z, tol)
        unit = min(qp.scales.capacity, (qp.scales.target or np.inf) / qp.scales.spread)
        levels.settle(z, qp.lower, qp.upper, qp.leverage, unit, plus, qp.group, totals)
        levels.meet_sums(z, qp.lower, qp.upper, distance, plus, qp.group, totals)
        for k in range(size):
            z[k] = alpha[order[k]] = table.orientation[chosen[k]] * z[k] + 0.0
        template = table.template[own[0]]
        found.certified[p] = _certify(
            table, source, template, chosen, qp, z, tol, found.u[p], found.numbers[p], scratch
        )
        found.iterations[p], work = steps, work + spent
    return last


@compiled
def _live_by_group(table: Table, rows: Ints, alpha: Floats) -> Ints:
    """The positions of the rows that are switched on, by group. The others get α = 0."""
    order, size = np.empty(len(rows), np.int64), 0
    for g in range(table.totals.shape[1] + 1):
        for k in range(len(rows)):
            if not table.lower[rows[k]] < table.upper[rows[k]]:
                alpha[k] = 0.0
            elif table.group[rows[k]] == g:
                order[size], size = k, size + 1
    return order[:size]


@compiled
def _oriented(table: Table, source: Source, chosen: Ints, scratch: Scratch) -> tuple[Small, Floats]:
    """The dual of some rows in orientation·α, and each row's norm over a typical one's."""
    size, template = len(chosen), table.template[chosen[0]]
    sample, group, v = scratch.whole[0, :size], scratch.whole[1, :size], scratch.vectors
    sign, target, lower, upper = v[0, :size], v[1, :size], v[2, :size], v[3, :size]
    ridge, norms, leverage = v[4, :size], v[5, :size], v[6, :size]
    distance, box, squares = v[7, :size], v[8, :size], v[9, :size]
    for k in range(size):
        r = chosen[k]
        flip = table.orientation[r]
        sample[k], group[k], ridge[k] = table.sample[r], table.group[r], table.ridge[r]
        sign[k], target[k] = flip * table.sign[r], flip * table.target[r]
        lower[k] = table.lower[r] if flip > 0 else -table.upper[r]
        upper[k] = table.upper[r] if flip > 0 else -table.lower[r]
        norms[k] = abs(sign[k]) * np.sqrt(abs(source.diagonal[sample[k]]))
        box[k], squares[k] = upper[k] - lower[k], sign[k] ** 2
    usual = yardsticks.typical(norms) or 1.0
    for k in range(size):
        distance[k], leverage[k] = norms[k] / usual, max(norms[k] / usual, 1.0)

    few = yardsticks.sample(size, yardsticks.KERNEL_SAMPLE)
    K = np.empty((len(few), len(few)))
    for k in range(len(few)):
        few[k] = sample[few[k]]
    evaluate(source, few, few, np.empty((0, 0)), K)
    spread = yardsticks.kernel_spread(K, table.floats[template])
    spread *= yardsticks.typical(squares) or 1.0
    centre = yardsticks.centre_of(target, sign) if table.shifts[template] else 0.0
    scales = yardsticks.scales_of(target, sign, centre, box, ridge, spread, table.sphere[template])
    count = table.totals.shape[1]
    qp = Small(sample, sign, target, lower, upper, ridge, norms, leverage, group, count, scales)
    return qp, distance


@compiled
def _certify(
    table: Table,
    source: Source,
    template: int,
    chosen: Ints,
    qp: Small,
    alpha: Floats,
    tol: float,
    u: Floats,
    numbers: Floats,
    scratch: Scratch,
) -> bool:
    """Put α before the certificate, on the declared rows and on fresh kernel values."""
    size, count = len(chosen), len(u)
    v, entries = scratch.vectors[7:], size * count  # the first seven are those of `qp`
    target, lower, upper, sign = v[0, :size], v[1, :size], v[2, :size], v[3, :size]
    supply, noise, gradient = v[4, :size], v[5, :size], v[6, :size]
    slop, flip, value = v[7, :size], v[8, :size], v[9, :entries]
    row, variable = scratch.whole[2, :entries], scratch.whole[3, :entries]
    used, coef, support = np.empty(size + 1, np.int64), np.empty(size + 1), 0
    for k in range(size):
        r = chosen[k]
        target[k], lower[k], upper[k] = table.target[r], table.lower[r], table.upper[r]
        sign[k], flip[k] = table.sign[r], table.orientation[r]
        used[support], coef[support] = qp.sample[k], sign[k] * alpha[k]
        support += alpha[k] != 0
        for j in range(count):
            e = k * count + j
            row[e], variable[e], value[e] = k, j, table.E[r, j]
    outputs = np.zeros((size, 1))
    evaluate(source, qp.sample, used[:support], coef[:support].reshape((1, support)), outputs)

    in_w, squared_norm = yardsticks.noise_in_w(qp.norms, alpha), 0.0
    can_rise, can_fall = np.empty(size, np.bool_), np.empty(size, np.bool_)
    for k in range(size):
        supply[k] = sign[k] * outputs[k, 0]
        noise[k] = qp.norms[k] * in_w + EPS * abs(supply[k])
        gradient[k] = target[k] - supply[k] - qp.ridge[k] * alpha[k]
        slop[k] = noise[k] + EPS * abs(target[k])
        can_rise[k], can_fall[k] = alpha[k] < upper[k], alpha[k] > lower[k]
        squared_norm += alpha[k] * supply[k]
    bounds = levels.level_bounds(gradient, slop, can_rise, can_fall, flip, qp.group, qp.groups)
    level = levels.middles(bounds)
    for j in range(count):
        u[j] = 0.0
        for g in range(count):
            u[j] += table.mixing[template, j, g] * level[g]

    cost, squared_norm = table.cost[template], max(squared_norm, 0.0)
    rows = Declared(
        target, lower, upper, qp.ridge, qp.norms, qp.leverage, sign, row, variable, value, cost
    )
    claim = Claim(alpha, u, supply, noise, squared_norm, alpha, 0.0)
    sizes = yardsticks.of_answer(qp.scales, alpha, gradient, supply, qp.norms, squared_norm)
    measures = conditions.measure(rows, qp.scales, claim, sizes, tol)
    for k in range(MEASURES):
        numbers[k] = measures[k]
    numbers[MEASURES], numbers[MEASURES + 1] = sizes.output, sizes.multiplier
    numbers[MEASURES + 2] = sizes.squared_norm
    return conditions.passes(measures, tol) and not sizes.vanishes


@compiled
def decide(
    source: Source,
    test: Ints,
    sample: Ints,
    coef: Floats,
    starts: Ints,
    problems: Ints,
    out: Floats,
) -> None:
    """Add Σ coef·K(test, sample) over the rows of each of `problems` to its row of `out`."""
    for k in range(len(problems)):
        first, last = starts[problems[k]], starts[problems[k] + 1]
        used, weights, size = np.empty(last - first + 1, np.int64), np.empty(last - first + 1), 0
        for r in range(first, last):
            used[size], weights[size] = sample[r], coef[r]
            size += coef[r] != 0
        column = out[k].reshape((len(test), 1))
        evaluate(source, test, used[:size], weights[:size].reshape((1, size)), column)

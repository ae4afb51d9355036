"""The rounds of a small problem, whole in compiled code, on columns of Q that it keeps.

They take the same steps as `rounds`. No row is set aside, and no limit or progress bar is looked
at, since a run that needs them is cut off by its budget and handed over.
"""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from qpsvm.backends import face
from qpsvm.backends.smo import pairs, rules, selection
from qpsvm.kernels.source import Source, evaluate
from qpsvm.kernels.tiles import add_rows
from qpsvm.qp import tuning, yardsticks
from qpsvm.qp.yardsticks import Scales
from qpsvm.runtime.jit import compiled
from qpsvm.runtime.validation import Floats, Ints

Entry = TypeVar("Entry", np.float64, np.int64)


class Small(NamedTuple):
    """A dual with Q[r, s] = sign[r]·sign[s]·K[sample[r], sample[s]], and groups of plain sums."""

    sample: Ints
    sign: Floats
    target: Floats
    lower: Floats
    upper: Floats
    ridge: Floats
    norms: Floats
    leverage: Floats
    group: Ints
    groups: int
    scales: Scales


class Columns(NamedTuple):
    """``table[slot[r]]`` is K between row r and all rows; the last slot counts those in use."""

    table: Floats
    slot: Ints


@compiled
def climb(
    qp: Small, source: Source, columns: Columns, alpha: Floats, tol: float
) -> tuple[int, float]:
    """Take rounds from the feasible `alpha`. Returns the steps, and roughly the nanoseconds."""
    size, zeros, supply = len(alpha), np.zeros(len(alpha)), np.empty(len(alpha))
    outputs, gradient, previous = np.zeros(size), np.empty(size), np.empty(0, np.int64)
    work = _move(qp, source, columns, yardsticks.sample(size, size), zeros, alpha, outputs)
    budget = min(tuning.SMALL_BUDGET, tuning.LEAST_BUDGET + tuning.BUDGET_AN_ENTRY * size**2)
    steps, credit, may_polish = 0, work, size <= 2 * tuning.SMALL_SET
    while work < budget:
        squared_norm = 0.0
        for r in range(size):
            supply[r] = qp.sign[r] * outputs[r]
            gradient[r] = qp.target[r] - supply[r] - qp.ridge[r] * alpha[r]
        for r in range(size):
            squared_norm += alpha[r] * supply[r]
        squared_norm = max(squared_norm, 0.0)
        in_w = yardsticks.noise_in_w(qp.norms, alpha)
        state = selection.violations(
            gradient, alpha, qp.target, qp.lower, qp.upper, qp.norms, in_w, qp.group, qp.groups
        )
        sizes = yardsticks.of_answer(qp.scales, alpha, gradient, supply, qp.norms, squared_norm)
        done = rules.converged(state, sizes, alpha, qp.lower, qp.upper, qp.ridge, tol)
        if done and not (may_polish and state.worst > tuning.ROUGH * state.noise):
            break
        may_polish &= not done

        chosen = selection.face_rows(state)
        unit = qp.scales.target or sizes.output
        price = rules.newton_price(state, chosen, tuning.READ_COST, unit) + tuning.SMALL_ROUND_COST
        newton = 0 < len(chosen) <= tuning.SMALL_FACE and (done or credit >= price)
        if not newton:
            wanted = tuning.SET_A_FREE_ROW * len(selection.positions(state.free))
            wanted = min(max(wanted, tuning.TINY_SET), tuning.SMALL_SET)
            wanted = wanted if size > tuning.WHOLE_SET * wanted else size
            chosen = selection.working_set(state, wanted, previous)

        H, before = _hessian(qp, source, columns, chosen), _at(alpha, chosen)
        lower, upper = _at(qp.lower, chosen), _at(qp.upper, chosen)
        residual, leverage = _at(state.residual, chosen), _at(qp.leverage, chosen)
        group, spent = _at(qp.group, chosen), tuning.ROW_COST * size + tuning.SMALL_ROUND_COST
        if newton:
            plus, none = np.ones(len(chosen)), np.empty((0, len(chosen)))
            new = face.step(
                H, before, residual, lower, upper, leverage, plus, group, qp.groups, none, zeros
            )[0]
            took, credit, work = 1, min(credit - price, 2 * price), work + price
        else:
            whole = len(chosen) == size
            aim = state.worst * (tuning.WHOLE_ACCURACY if whole else tuning.BLOCK_ACCURACY)
            new, most = before.copy(), tuning.STEPS_A_ROW * len(chosen)
            aim = max(aim, state.noise)
            took = pairs.optimise(H, residual, new, lower, upper, group, qp.groups, aim, most)
            face.snap(new, before, lower, upper, leverage)
            spent += (len(chosen) + tuning.STEP_COST) * took + len(chosen) ** 2

        spent += _move(qp, source, columns, chosen, before, new, outputs)
        steps, work, credit = steps + took, work + spent, credit + (0.0 if newton else spent)
        previous, free = chosen.copy(), 0
        for k in range(len(chosen)):
            alpha[chosen[k]], previous[free] = new[k], chosen[k]
            free += lower[k] < new[k] < upper[k]
        previous = previous[:free]
    return steps, work


@compiled
def _at(values: NDArray[Entry], chosen: Ints) -> NDArray[Entry]:
    out = np.empty(len(chosen), values.dtype)
    for k in range(len(chosen)):
        out[k] = values[chosen[k]]
    return out


@compiled
def _hessian(qp: Small, source: Source, columns: Columns, chosen: Ints) -> Floats:
    """The Hessian on some rows. Most will not move, so none is worth a column yet."""
    size, samples, signs = len(chosen), _at(qp.sample, chosen), _at(qp.sign, chosen)
    new, count = np.empty(size, np.int64), 0
    for k in range(size):
        new[count] = samples[k]
        count += columns.slot[chosen[k]] < 0
    H = np.empty((size, size))
    evaluate(source, new[:count], samples, np.empty((0, 0)), H)
    for k in range(size - 1, -1, -1):  # the new rows lie at the top, and move down to their places
        row, slot = H[k], columns.slot[chosen[k]]
        if slot < 0:
            count -= 1
            values = H[count]
            for j in range(size):
                row[j] = signs[k] * signs[j] * values[j]
        else:
            values = columns.table[slot]
            for j in range(size):
                row[j] = signs[k] * signs[j] * values[np.uint64(chosen[j])]
        row[k] += qp.ridge[chosen[k]]
    return H


@compiled
def _move(
    qp: Small,
    source: Source,
    columns: Columns,
    chosen: Ints,
    before: Floats,
    new: Floats,
    outputs: Floats,
) -> float:
    """Bring `outputs` = K·coef up to date with a change of α. Returns roughly the nanoseconds."""
    size, slot, first = len(outputs), columns.slot, columns.slot[-1]
    missing, slots = np.empty(len(chosen), np.int64), np.empty(len(chosen), np.int64)
    weights, moved = np.empty((1, len(chosen))), 0
    for k in range(len(chosen)):
        r = chosen[k]
        if new[k] != before[k]:
            if slot[r] < 0:
                missing[slot[-1] - first], slot[r] = qp.sample[r], slot[-1]
                slot[-1] += 1
            slots[moved], weights[0, moved] = slot[r], qp.sign[r] * (new[k] - before[k])
            moved += 1
    count, table = slot[-1] - first, columns.table
    evaluate(source, missing[:count], qp.sample, np.empty((0, 0)), table[first : first + count])
    add_rows(table, slots[:moved], weights, 0, size, outputs.reshape((1, size)))
    return size * (count * source.cost + moved * tuning.READ_COST)

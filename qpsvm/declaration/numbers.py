"""A declaration's table in floats, checked, as the arrays of a program."""

import numpy as np
import scipy.sparse as sp

from qpsvm.declaration.layout import Entries, Layout, Table
from qpsvm.errors import InputError
from qpsvm.qp import RowMap
from qpsvm.runtime.validation import EPS

CANCELLED = 4 * EPS  # of its terms: a coefficient this small is 0, as b's in a difference of means


def in_floats(layout: Layout) -> tuple[RowMap, RowMap, Table]:
    """S, E and the rest of the table. A row with an infinite ridge is switched off."""
    with np.errstate(divide="ignore"):  # a weight of 0 makes a ridge infinite
        table = layout.table(np.float64)
    off = np.isinf(table.ridge)
    table.lower[off] = table.upper[off] = table.ridge[off] = 0.0
    _validate(table)
    size = len(table.target)
    S = _row_map(table.S, size, layout.points.shape[0], layout.outputs)
    return S, _row_map(table.E, size, layout.width, 1), table


def _row_map(entries: Entries, size: int, points: int, outputs: int) -> RowMap:
    row, column, value = entries
    if outputs == 1 and len(row) == size and (row[1:] > row[:-1]).all():
        return RowMap.one_each(column, value, points)
    if len(row) == 0:
        return RowMap(np.zeros(size + 1, np.int64), column, column, value, points, outputs)
    # The imaginary part adds up the sizes of the terms.
    sums = sp.csr_matrix((value + 1j * np.abs(value), (row, column)), (size, points * outputs))
    sums.data[np.abs(sums.data.real) <= CANCELLED * sums.data.imag] = 0
    sums.eliminate_zeros()
    real = sp.csr_matrix((sums.data.real.copy(), sums.indices, sums.indptr), sums.shape)
    return RowMap.of(real, outputs)


def _validate(table: Table) -> None:
    everyone = np.arange(len(table.target))
    finite = "sign, target and free must be finite"
    rules = [
        (finite, table.S.row, np.isfinite(table.S.value)),
        (finite, everyone, np.isfinite(table.target)),
        (finite, table.E.row, np.isfinite(table.E.value)),
        ("a penalty needs lower ≤ 0 ≤ upper", everyone, (table.lower <= 0) & (table.upper >= 0)),
        ("a penalty needs ridge ≥ 0", everyone, table.ridge >= 0),
    ]
    for rule, rows, kept in rules:
        if not kept.all():
            raise InputError(f"{rule}, which row {rows[kept.argmin()]} breaks")
    if not np.isfinite(table.cost).all():
        raise InputError("the cost of a free variable must be finite")
    if not (table.lower < table.upper).any():
        raise InputError("every row is switched off: all penalties or weights are zero")

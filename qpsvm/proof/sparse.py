"""Sparse matrices of fractions, as lists of their lines."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import TypeAlias

import numpy as np
from flint import arb, fmpq

from qpsvm.proof.balls import ZERO, Balls, Indices, array, ball_matrix, zeros
from qpsvm.proof.kernels import STRIP, strips
from qpsvm.proof.sums import Block

Line: TypeAlias = dict[int, fmpq]  # the entries that are not 0, by position

ONE = fmpq(1)
SIDE = 64  # the lines of `across` handled at a time, which bounds the memory
DENSE_FROM = 0.1  # the share of entries from which FLINT's dense product beats adding rows


def times(lines: Sequence[Line], x: Balls, zero: arb | fmpq = ZERO) -> Balls:
    """The matrix times a vector of balls, or of fractions if `zero` is one."""
    values = x.ravel().tolist()
    return np.array([sum((values[k] * c for k, c in line.items()), zero) for line in lines], object)


def add(total: Line, line: Line, factor: fmpq) -> None:
    """total += factor·line."""
    for k, c in line.items():
        total[k] = total.get(k, 0) + factor * c
        if not total[k]:
            del total[k]


def combined(lines: Sequence[Line], weights: Line) -> Line:
    """Σ weights[k]·lines[k]."""
    total: Line = {}
    for k, weight in weights.items():
        add(total, lines[k], weight)
    return total


def transposed(lines: Iterable[tuple[int, Line]]) -> dict[int, Line]:
    """The columns of some numbered lines, without the empty ones."""
    columns: dict[int, Line] = {}
    for number, line in lines:
        for k, c in line.items():
            columns.setdefault(k, {})[number] = c
    return columns


class Tableau(dict[int, Line]):
    """Equations Σ line[k]·x[k] = 0, solved for some basic unknowns in terms of the others."""

    @classmethod
    def of(cls, lines: Iterable[Line], rank: Callable[[int], float]) -> "Tableau":
        """Gauss–Jordan elimination. The basic unknowns are the first that can be, by `rank`."""
        tableau = cls()
        for line in sorted(lines, key=len):  # short lines first, which fill in the least
            if line := tableau.reduced(line):
                tableau.pivot(line, min(line, key=rank))
        return tableau

    @classmethod
    def of_dependencies(cls, lines: Sequence[Line], order: Indices) -> "Tableau":
        """The x with Σ x[k]·lines[k] = 0 over `order`. Its first lines that span all are basic."""
        rank = {k: place for place, k in enumerate(order.tolist())}
        return cls.of(transposed((k, lines[k]) for k in rank).values(), rank.__getitem__)

    def reduced(self, line: Line) -> Line:
        """The same sum, without basic unknowns."""
        total = {k: c for k, c in line.items() if k not in self}
        for k in line.keys() & self.keys():
            add(total, self[k], line[k])
        return total

    def pivot(self, line: Line, entering: int) -> None:
        """Add a reduced equation, solved for one of its unknowns."""
        solved = {k: -c / line[entering] for k, c in line.items() if k != entering}
        for other in self.values():
            if entering in other:
                add(other, solved, other.pop(entering))
        self[entering] = solved


def sandwich(down: Sequence[Line], K: Block, across: Sequence[Line], outputs: int = 1) -> Balls:
    """down·(K ⊗ I)·across', where position point·outputs + output is an output at a point."""
    result, left = zeros(len(down), len(across)), transposed(enumerate(down))
    for strip in strips(np.arange(len(across)), SIDE):
        right = transposed((j, across[j]) for j in strip.tolist())
        if not right:
            continue
        columns = _points(right, outputs)
        factors = [_part(right, columns * outputs + k) for k in range(outputs)]
        for rows in strips(_points(left, outputs), STRIP):
            values = K(columns, rows)
            for k, B in enumerate(factors):
                if B and (A := _part(left, rows * outputs + k)):
                    result[np.ix_(list(A), list(B))] += _product(A, _product(B, values).T)
    return result


def diagonal(values: Balls) -> Block:
    """The matrix with this diagonal."""
    return lambda rows, columns: np.where(rows[:, None] == columns, values[columns], zeros(1))


def _points(columns: dict[int, Line], outputs: int) -> Indices:
    return np.unique(np.array(list(columns), np.intp) // outputs)


def _part(columns: dict[int, Line], chosen: Indices) -> dict[int, Line]:
    """The lines that have entries in the chosen columns, with those numbered from 0."""
    return transposed((place, columns.get(k, {})) for place, k in enumerate(chosen.tolist()))


def _product(lines: dict[int, Line], M: Balls) -> Balls:
    """The lines, none of them empty, times a dense matrix."""
    if sum(map(len, lines.values())) >= DENSE_FROM * len(lines) * len(M):
        dense = np.array(
            [[line.get(k, 0) for k in range(len(M))] for line in lines.values()], object
        )
        return array(ball_matrix(dense) * ball_matrix(M))
    terms = (
        (M[k] if c == 1 else M[k] * arb(c) for k, c in line.items()) for line in lines.values()
    )
    return np.array([reduce(np.add, row) for row in terms])

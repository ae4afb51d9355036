"""One against one: the order of the pairs of classes, and their vote."""

from functools import lru_cache
from itertools import combinations

import numpy as np

from qpsvm.runtime.validation import Floats, Ints, Mask


def class_pairs(count: int) -> list[tuple[int, int]]:
    """(0, 1), (0, 2), …, (1, 2), …. The second class of a pair is its positive one."""
    return list(combinations(range(count), 2))


@lru_cache(maxsize=8)  # a prediction of one row would spend most of its time here
def contests(count: int) -> Ints:
    """Row c lists the pairs in which class c meets each other class, in the order of those."""
    table = np.zeros((count, count), np.intp)
    table[np.triu_indices(count, 1)] = np.arange(count * (count - 1) // 2)
    table = (table + table.T)[~np.eye(count, dtype=bool)].reshape(count, count - 1)
    table.flags.writeable = False
    return table


def votes(second_wins: Mask, count: int) -> Ints:
    """How many pairs each class wins, from outcomes with a column per pair."""
    is_second = np.tri(count, count - 1, -1, dtype=bool)  # a class is second to those before it
    return (second_wins.T[contests(count)] == is_second[:, :, None]).sum(axis=1).T


def ranks(values: Floats, count: int) -> Floats:
    """`votes`, plus less than ⅓ that grows with a class's summed decision values, to break ties."""
    totals = np.transpose(
        [
            values.T[pairs[:c]].sum(axis=0) - values.T[pairs[c:]].sum(axis=0)
            for c, pairs in enumerate(contests(count))
        ]
    )
    # In scikit-learn a value of exactly 0 counts for the first class here, unlike in `winners`.
    return votes(values > 0, count) + totals / (3 * (np.abs(totals) + 1))


def winners(values: Floats, count: int, break_ties: bool = False) -> Ints:
    """The position of each row's class: the first with the most `votes`, or the best in `ranks`."""
    if count == 2:
        return (values.ravel() >= 0).astype(np.intp)
    return (ranks(values, count) if break_ties else votes(values >= 0, count)).argmax(axis=1)

"""Lists of problems, held as arrays so that a problem costs no Python."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from qpsvm.fitting.task import Kind, Task
from qpsvm.formulations.inputs import ClassWeight
from qpsvm.runtime.validation import Floats, Ints, Mask


class Lists(NamedTuple):
    """Lists of numbers, one after the other. List k is ``values[starts[k]:starts[k + 1]]``."""

    values: Ints
    starts: Ints

    @classmethod
    def of(cls, values: Ints, sizes: Ints | Sequence[int]) -> Self:
        starts = np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=starts[1:])
        return cls(values, starts)

    @classmethod
    def grouped(cls, values: Ints, keys: Ints, count: int) -> Self:
        """A list for each of `count` keys."""
        return cls.of(values[np.argsort(keys, kind="stable")], np.bincount(keys, minlength=count))

    @property
    def sizes(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    def at(self, k: int) -> Ints:
        return self.values[self.starts[k] : self.starts[k + 1]]

    def take(self, chosen: Ints) -> "Lists":
        """The chosen lists."""
        sizes = self.sizes[chosen]
        starts = Lists.of(self.values, sizes).starts
        places = np.arange(starts[-1]) + np.repeat(self.starts[chosen] - starts[:-1], sizes)
        return Lists(self.values[places], starts)

    def ascending(self) -> "Lists":
        """Each list sorted."""
        shift = np.repeat(np.arange(len(self.starts) - 1), self.sizes)
        shift *= self.values.max(initial=0) + 1
        return Lists(np.sort(self.values + shift, kind="stable") - shift, self.starts)


@dataclass(frozen=True, eq=False)
class Pieces:
    """One problem for each training set, pair of classes and setting, in that order.

    Attributes
    ----------
    members : Lists
        For each training set the samples of each class, or one list of all and an empty one.
    factors : ndarray
        For each training set the factor on each class, or 0 if the class has no weight there.
    weighted : bool
        Whether the factors come from class weights.
    fold, pair, setting, first, second : ndarray
        For each piece: its training set, its place among the pairs of classes, its setting, and
        its two classes.
    """

    members: Lists
    factors: Floats
    weighted: bool
    fold: Ints
    pair: Ints
    setting: Ints
    first: Ints
    second: Ints

    @classmethod
    def of(
        cls, task: Task, trains: Sequence[Ints], class_weight: ClassWeight, settings: int = 1
    ) -> Self:
        """The pieces of the training sets `trains`. A class without weight is in none."""
        factors = np.array([task.class_factors(train, class_weight) for train in trains])
        seen, samples = factors > 0, np.concatenate(trains)
        folds = np.repeat(np.arange(len(trains)), [len(train) for train in trains])
        codes = task.codes[samples]
        if task.kind is Kind.PAIRS:
            count = len(task.classes)
            first, second = np.nonzero(np.arange(count)[:, None] < np.arange(count))
            members = Lists.grouped(samples, folds * count + codes, len(trains) * count)
            exists = seen[:, first] & seen[:, second]
        else:
            first, second, kept = np.array([0]), np.array([1]), seen[folds, codes]
            members = Lists.grouped(samples[kept], 2 * folds[kept], 2 * len(trains))
            exists = seen.sum(axis=1, keepdims=True) >= (2 if task.kind.classifies else 1)
        fold, pair = (np.repeat(numbers, settings) for numbers in np.nonzero(exists))
        setting = np.arange(len(fold)) % settings
        weighted = class_weight is not None
        return cls(members, factors, weighted, fold, pair, setting, first[pair], second[pair])

    def __len__(self) -> int:
        return len(self.fold)

    def __getitem__(self, chosen: slice | Ints | Mask) -> Self:
        names = ("fold", "pair", "setting", "first", "second")
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})

    @property
    def sizes(self) -> Ints:
        """The number of samples of each piece."""
        sizes = self.members.sizes.reshape(len(self.factors), -1)
        return sizes[self.fold, self.first] + sizes[self.fold, self.second]

    @property
    def follows(self) -> Mask:
        """Which pieces differ from the one before only in their setting."""
        same = np.zeros(len(self), bool)
        same[1:] = (self.fold[1:] == self.fold[:-1]) & (self.pair[1:] == self.pair[:-1])
        return same

    def samples(self) -> Lists:
        """The samples of each piece, in ascending order."""
        base = self.fold * ((len(self.members.starts) - 1) // len(self.factors))
        both = self.members.take(np.column_stack([base + self.first, base + self.second]).ravel())
        return Lists(both.values, both.starts[::2].copy()).ascending()

    def class_factors(self, fold: int) -> Floats | None:
        """The class weights of a training set, if any were given."""
        return self.factors[fold] if self.weighted else None

    def parts(self, samples: float) -> Iterator[Self]:
        """Runs of pieces with about this many samples in all. No run ends inside a chain."""
        heads = np.flatnonzero(~self.follows)
        sizes = self.sizes
        before = (np.cumsum(sizes) - sizes)[heads] // samples
        cuts = heads[np.diff(before, prepend=-1) > 0].tolist()
        return (self[a:b] for a, b in zip(cuts, [*cuts[1:], len(self)], strict=False))

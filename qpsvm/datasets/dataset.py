"""What reading a file gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from qpsvm.model.inputs import Input, feature_names
from qpsvm.runtime.validation import Floats, Labels, Mask, Matrix

MAX_SHOWN = 10


@dataclass(frozen=True)
class Schema:
    """How a file was read, so that a test file is read the same way. Plain enough for JSON.

    Attributes
    ----------
    n_features : int
        The features of the file, where a column of text counts as one.
    names : sequence of str, or None
        The name of every column, if there was a header.
    target : int or None
        The position of the target among a table's columns, from 0.
    ignored : sequence of int
        The positions of the columns that are neither features nor the target.
    zero_based : bool
        Whether a LIBSVM file's first feature has index 0.
    classes : sequence of str
        The spelling of each text label.
    categories : sequence of sequences of str
        Those of each feature of a table; a column of numbers has none.
    medians : sequence of float
        That of each feature of a table, and 0 for text.
    fills : bool
        Whether they stand in for missing cells.
    serials : sequence of int
        For a precomputed kernel, the serial number of each training row.
    group : int or None
        The position of the column of groups, which is among the `ignored`.
    strings : bool
        Whether the only feature is text that is kept as it is.
    """

    n_features: int
    names: Sequence[str] | None = None
    target: int | None = None
    ignored: Sequence[int] = ()
    zero_based: bool = False
    classes: Sequence[str] = ()
    categories: Sequence[Sequence[str]] = ()
    medians: Sequence[float] = ()
    fills: bool = False
    serials: Sequence[int] = ()
    group: int | None = None
    strings: bool = False

    @property
    def features(self) -> list[int]:
        """The position of each feature among the columns."""
        others = {self.target, *self.ignored} - {None}
        return [k for k in range(self.n_features + len(others)) if k not in others]

    @property
    def inputs(self) -> tuple[Input, ...] | None:
        """What a `Model` needs to take such a table itself; None if plain numbers will do."""
        if not (self.fills or any(self.categories)):
            return None
        return tuple(
            Input(self.names[k] if self.names else None, tuple(texts), fill if self.fills else None)
            for k, texts, fill in zip(self.features, self.categories, self.medians, strict=True)
        )


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Features and targets. It unpacks as ``X, y``, and prints as an account of what was read.

    Attributes
    ----------
    X : ndarray, or CSR matrix for a LIBSVM file
    y : ndarray or None
        Integers, floats or text. None if the file need not have a target, and has none.
    source : str
    target : str
        Where y came from, in words.
    schema : Schema
    notes : sequence of str
        Whatever was skipped or decided on the way.
    filled : ndarray or None
        Which entries of X are medians that stand in for missing numbers, if any are.
    group : ndarray or None
        The group of each row, if that was asked for and the file has one.
    """

    X: Matrix
    y: Labels | None
    source: str
    target: str
    schema: Schema
    notes: Sequence[str] = ()
    filled: Mask | None = None
    group: Labels | None = None

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The name of each column of X, if the file has a header."""
        names = self.schema.names
        if names and (inputs := self.schema.inputs):
            return feature_names(inputs)
        return tuple(names[k] for k in self.schema.features) if names else None

    def __iter__(self) -> Iterator[Matrix]:
        return iter((self.X, self.y))

    def __repr__(self) -> str:
        rows, features = self.X.shape
        parts = [f"{counted(rows, 'row')}, {counted(features, 'feature')}"]
        parts += ["no target"] if self.y is None else [f"target {self.target}", _summary(self.y)]
        return f"{self.source}: " + "; ".join([*parts, *self.notes])


def counted(n: int, noun: str) -> str:
    """Such as "1 row" or "2,000 rows"."""
    return f"{n:,} {noun}" + "s" * (n != 1)


def listed(items: Sequence[str]) -> str:
    """The first few items, with commas."""
    return ", ".join(items[:MAX_SHOWN]) + ", …" * (len(items) > MAX_SHOWN)


def whole_if_possible(y: Floats) -> Labels:
    """`y` as integers if that loses nothing, so that the label 1 does not print as 1.0."""
    return y.astype(np.int64) if (y == np.rint(y)).all() and abs(y).max() < 2**53 else y


def _summary(y: Labels) -> str:
    values, counts = np.unique(y, return_counts=True)
    if y.dtype.kind != "U" and len(values) > MAX_SHOWN:
        return f"{len(values):,} values from {values[0]:g} to {values[-1]:g}"
    sizes = [f"{value} ({count:,})" for value, count in zip(values, counts, strict=True)]
    return f"{len(values):,} class{'es' * (len(values) > 1)}: {listed(sizes)}"

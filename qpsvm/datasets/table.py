"""From a parsed table of any format to features and targets."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from qpsvm.datasets import roles
from qpsvm.datasets.cells import Cells
from qpsvm.datasets.columns import Choices, Columns
from qpsvm.datasets.dataset import Dataset, Schema, counted, listed
from qpsvm.datasets.gaps import median
from qpsvm.datasets.layout import undecided
from qpsvm.errors import InputError
from qpsvm.model.inputs import indicators
from qpsvm.runtime.validation import Floats, Ints, Mask, Matrix, require_room

TOTALS = ("total", "totals", "grand total", "sum", "average", "mean")


@dataclass(frozen=True)
class Table:
    """What a parser gives. The columns of `frame` are numbered from 0."""

    frame: pd.DataFrame
    names: Sequence[str] | None
    lines: Ints  # where each row is in the file, counted in `unit`s
    decimal: str = "."
    notes: Sequence[str] = ()
    nominal: Collection[int] = ()  # the columns that the file declares to be categories
    unit: str = "line"


def read(table: Table, source: str, given: Choices, like: Schema | None) -> Dataset:
    """Give each column its role, and check every cell that is used."""
    columns = Columns(table.names, table.frame.shape[1])

    def place(k: int, row: int) -> str:
        return f"{table.unit} {table.lines[row]}, {columns.title(k)}"

    cells = [Cells(column, table.decimal, partial(place, k)) for k, column in table.frame.items()]
    target: int | None
    group = columns.find_group(given.group, like)
    if like is None:
        target, left = roles.choose(columns, cells, given)
        width = columns.width - len(left) - (target is not None)
        schema = Schema(width, table.names, target, sorted(left), group=group)
        schema = replace(schema, strings=given.text is not None)
        features = schema.features
        texts = [True] if schema.strings else _kinds(table, columns, cells, features, given)
        _refuse_totals(cells[0])
    else:
        features, target = columns.match(like, given)
        others = (k for k in range(columns.width) if k not in {*features, target})
        left = {k: "the groups" * (k == group) for k in others}
        schema, texts = like, [*map(bool, like.categories)] or [False] * len(features)
        if target is not None and cells[target].absent.all():  # its column was left to be filled in
            target = None
        for k, is_text in zip(features, texts, strict=True):
            if not (is_text or like.strings):
                cells[k].require_numbers()

    notes = list(table.notes)
    fills = given.missing == "median" or given.missing is None and schema.fills
    if fills and schema.strings:
        raise InputError("--missing median does not apply to --text; use --missing drop")
    if fills and like and not like.medians:
        raise InputError("the model has no medians to fill with; fit it with --missing median")
    if fills and like and target is not None and cells[target].absent.any():
        notes.append(f"did not use {columns.title(target)}, which has missing cells")
        target = None
    needed = [cells[k] for k in [*([] if fills else features), target, group] if k is not None]
    rows = _complete_rows(needed, len(table.lines), given.missing, like)
    if not rows.all():
        where = f"{table.unit} {listed([*map(str, table.lines[~rows])])}"
        notes.append(f"dropped {counted(int((~rows).sum()), 'row')} with a missing cell ({where})")

    chosen = [cells[k] for k in features]
    titles = [*map(columns.title, features)]
    if like is None and not schema.strings:
        schema = _learnt(schema, chosen, texts, rows, fills)
    X, filled, remarks = (
        (_strings(chosen[0], titles[0], rows), None, [])
        if schema.strings
        else _features(chosen, titles, rows, schema)
    )
    y = None if target is None else cells[target].labels(rows, schema.classes)
    if like is None and y is not None and y.dtype.kind == "U":
        schema = replace(schema, classes=sorted(set(y.tolist())))
    if given.header is None and not table.names:
        # Names such as "400,410,species" look like a sample of a class of its own.
        lone = like is None and y is not None and len(schema.classes) > 2 and y[0] not in y[1:]
        first = {each.text(0) for each in cells}
        if lone or like and like.names and {like.names[k] for k in like.features} <= first:
            raise undecided(table.lines[0])

    notes += ["decimal comma"] * bool(
        table.decimal == "," and not schema.strings and (np.rint(X) != X).any()
    )
    unused = [columns.title(k) + f" ({left[k]})" * bool(left[k]) for k in sorted(left)]
    notes += [f"left out {listed(unused)}"] * bool(unused) + remarks
    title = "" if target is None else columns.title(target)
    groups = None if group is None else pd.factorize(cells[group].column[rows])[0]
    return Dataset(X, y, source, title, schema, notes, filled, groups)


def _strings(cells: Cells, title: str, rows: Mask) -> Matrix:
    """One column of Python strings."""
    if cells.column.dtype.kind in "iuf":  # their spelling is lost by now
        raise InputError(f"{title} holds only numbers, so it cannot be read with --text")
    return np.array([[str(cell)] for cell in cells.column[rows]], object)


def _kinds(
    table: Table, columns: Columns, cells: Sequence[Cells], features: Sequence[int], given: Choices
) -> list[bool]:
    """Whether each feature is text. One that is not plainly text or numbers needs `keep`."""
    kept = {*map(columns.find, given.keep)}
    texts = []
    for k in features:
        advice = f". Correct it, or {columns.ways_out(k, 'categories')}"
        if k in table.nominal or k in kept:
            texts.append(k in table.nominal or bool(cells[k].words.any()))
        elif cells[k].is_text():
            cells[k].require_one_spelling(advice)
            texts.append(True)
        else:
            cells[k].require_numbers(advice)
            texts.append(False)
    return texts


def _refuse_totals(first: Cells) -> None:
    last = len(first.values) - 1
    if (word := first.text(last)).lower() in TOTALS and first.tally()[word] == 1:
        raise InputError(f"{first.place(last)}: {word!r} marks a row of totals. Remove that row")


def _complete_rows(
    needed: Sequence[Cells], size: int, missing: str | None, like: Schema | None
) -> Mask:
    """The rows that have all the `needed` cells. Without a rule for the others, that is all."""
    rows = np.ones(size, bool)
    for cells in needed:
        rows &= ~cells.absent
    if missing is None and not rows.all():
        row = int(rows.argmin())
        cells = next(each for each in needed if each.absent[row])
        what = f": {cells.text(row)!r} is a missing value" if cells.text(row) else " is empty"
        raise InputError(
            f"{cells.place(row)}{what}. Use --missing drop to leave out "
            f"{counted(int((~rows).sum()), 'such row')} of {size:,}, or --missing median to fill "
            f"in features{' as in the training file' * (like is not None)}"
        )
    if not rows.any():
        emptiest = max(needed, key=lambda each: each.absent.sum())
        raise InputError(
            f"every row has a missing cell, as at {emptiest.place(int(emptiest.absent.argmax()))}. "
            "Leave that column out with --ignore"
        )
    return rows


def _learnt(
    schema: Schema, chosen: Sequence[Cells], texts: Sequence[bool], rows: Mask, fills: bool
) -> Schema:
    """`schema` with the categories and the median of each feature among `rows`."""
    categories = [
        sorted(cells.tally(rows)) if is_text else []
        for cells, is_text in zip(chosen, texts, strict=True)
    ]
    medians = [
        0.0 if is_text else median(cells.values[rows])
        for cells, is_text in zip(chosen, texts, strict=True)
    ]
    return replace(schema, categories=categories, medians=medians, fills=fills)


def _features(
    chosen: Sequence[Cells], titles: Sequence[str], rows: Mask, schema: Schema
) -> tuple[Floats, Mask | None, list[str]]:
    """X, which of its entries are medians, and what was done to get it."""
    categories = schema.categories or [()] * len(chosen)
    edges = np.cumsum([0, *(len(each) or 1 for each in categories)])
    shape = int(rows.sum()), int(edges[-1])
    if any(categories):
        widest = titles[int(np.diff(edges).argmax())]
        require_room("Its features", shape, f"Leave out {widest} with --ignore.")
    X, filled = np.empty(shape, order="F"), np.zeros(shape, bool, order="F")
    expanded, notes, blanks = [], [], 0
    for j, (cells, title) in enumerate(zip(chosen, titles, strict=True)):
        if categories[j]:
            X[:, edges[j] : edges[j + 1]], absent, new = indicators(
                cells.column[rows], categories[j]
            )
            expanded.append(f"{title} ({len(categories[j]):,})")
            blanks += int(absent.sum())
            if new:
                notes.append(
                    f"{title} has new categories, which count as none of the known ones: "
                    + listed([repr(text[:60]) for text in new])
                )
        else:
            filled[:, edges[j]] = absent = cells.absent[rows]
            X[:, edges[j]] = cells.values[rows]
            if absent.any():
                X[absent, edges[j]] = schema.medians[j]
    if count := int(filled.sum()):
        notes.append(f"filled {counted(count, 'missing number')} with the training median")
    notes += [f"{counted(blanks, 'missing text')} in no category"] * (blanks > 0)
    expansion = [f"a feature for each category of {listed(expanded)}"] * bool(expanded)
    return X, filled if count else None, expansion + notes

"""Tables: CSV and its kin, parsed by pandas."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from qpsvm.datasets import cells
from qpsvm.datasets.columns import Columns
from qpsvm.datasets.dataset import Dataset, Schema, counted, listed
from qpsvm.datasets.layout import NUMBER, Layout, undecided
from qpsvm.errors import InputError

# Before pandas 3.1, which deprecates this option, the default drops the digits after many zeros.
_OLD = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT = {"float_precision": "round_trip"} if _OLD else {}
_COMMENT = re.compile(r"\n# .*")  # below the header a blank must follow, as "#1" may be a label


def read(
    text: str,
    source: str,
    layout: Layout,
    target: str | int | None,
    ignore: Sequence[str | int],
    like: Schema | None,
) -> Dataset:
    """Parse `text`, and check every cell that is used."""
    columns = Columns(layout.names, layout.width)
    if like is None:
        schema = columns.choose(target, ignore)
        features, position = schema.features, schema.target
    else:
        schema = like
        features, position = columns.match(like, target, ignore)
    headless = layout.guessed and not layout.names
    if (
        headless
        and like
        and like.names
        and {like.names[k] for k in like.features} <= {*layout.first_row}
    ):
        raise undecided(layout.start + 1)
    frame, comments = _parse(text, layout)

    def place(k: int, row: int) -> str:
        return f"line {_line(frame, layout, row)}, {columns.title(k)}"

    if (extra := frame.iloc[:, layout.width :].notna().any(axis=1).to_numpy()).any():
        raise _too_long(_line(frame, layout, int(extra.argmax())), layout)
    chosen = frame[features]
    numeric = all(dtype.kind in "iuf" for dtype in chosen.dtypes)
    if not (numeric and np.isfinite(X := chosen.to_numpy(np.float64)).all()):
        X = np.array(
            [cells.numbers(frame[k], layout.decimal, partial(place, k)) for k in features]
        ).T
    y = None
    # A test file may keep the target's column and leave it empty.
    if position is not None and (like is None or not cells.unfilled(frame[position])):
        y = cells.labels(frame[position], layout.decimal, partial(place, position), schema.classes)
        if like is None and y.dtype.kind == "U":
            schema = replace(schema, classes=sorted(set(y.tolist())))
            # Names such as "400,410,species" look like a sample of a class of its own.
            if headless and len(schema.classes) > 2 and y[0] not in y[1:]:
                raise undecided(layout.start + 1)

    unused = sorted(set(range(layout.width)) - {*features, position})
    notes = [f"skipped {counted(layout.titles, 'title line')}"] * (layout.titles > 0)
    notes += [f"skipped {counted(comments, 'comment')} among the rows"] * (comments > 0)
    notes += ["decimal comma"] * bool(layout.decimal == "," and (X % 1).any())
    notes += [f"left out {listed([columns.title(k) for k in unused])}"] * bool(unused)
    return Dataset(X, y, source, "" if position is None else columns.title(position), schema, notes)


def _parse(text: str, layout: Layout) -> tuple[pd.DataFrame, int]:
    """The filled rows, indexed by their position below the header, and the number of comments."""
    # Titles are cut off here, because to pandas a quote in one would open a cell.
    body, comments = _COMMENT.subn("\n", "\n" + text.split("\n", layout.start)[-1])
    stream = io.BytesIO(body.encode())
    stream.seek(1)
    words = {k: object for k, cell in enumerate(layout.first_row) if not NUMBER.fullmatch(cell)}
    try:
        frame = pd.read_csv(
            stream,
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.decimal,
            header=None,
            names=range(layout.cells),
            dtype=words,  # or True and TRUE would become one label
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            **_EXACT,
        )
    except pd.errors.ParserError as error:
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise _too_long(layout.start + int(found[1]), layout) from None
        if found := re.search(r"string starting at row (\d+)", str(error)):
            line = layout.start + int(found[1]) + 1
            raise InputError(f"a quote opens on line {line} and is never closed") from None
        raise InputError(str(error).strip()) from None
    return frame.dropna(how="all") if frame[0].hasnans else frame, comments


def _line(frame: pd.DataFrame, layout: Layout, row: int) -> int:
    """The line of the file on which `row` starts; a quoted cell may take several."""
    earlier = frame.iloc[:row].select_dtypes(exclude="number").to_numpy().flat
    breaks = sum(cell.count("\n") for cell in earlier if isinstance(cell, str))
    return int(layout.start + frame.index[row] + breaks + 1)


def _too_long(line: int, layout: Layout) -> InputError:
    return InputError(f"line {line} has more cells than the table's {layout.width} columns")

"""CSV and its kin, parsed by pandas."""

import io
import re

import numpy as np
import pandas as pd

from qpsvm.datasets.dataset import counted
from qpsvm.datasets.layout import NUMBER, Layout, count_numbers, records
from qpsvm.datasets.table import Table
from qpsvm.errors import InputError
from qpsvm.runtime.validation import Ints

# Before pandas 3.1, which deprecates this option, the default drops the digits after many zeros.
_OLD = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT = {"float_precision": "round_trip"} if _OLD else {}


def parse(text: str, layout: Layout) -> Table:
    """The rows of `text` that are not empty."""
    body = text.split("\n", layout.start - 1)[-1]
    comments: dict[int, str] = {}
    if "# " in body:  # only a parser can tell a comment from a line of a quoted cell
        for _ in records(body, layout.separator, comments):
            pass
    if comments:
        body = "\n".join("" if n in comments else s for n, s in enumerate(body.split("\n"), 1))
    frame = _frame(body, layout)
    lines = _lines(frame, body, layout)
    if (extra := frame.iloc[:, layout.width :].notna().any(axis=1).to_numpy()).any():
        raise _too_long(lines[extra.argmax()], layout)
    if frame[0].hasnans:
        filled = frame.notna().any(axis=1).to_numpy()
        frame, lines = frame[filled], lines[filled]
    if layout.separator == " " and frame[layout.width - 1].hasnans:
        _refuse_short_rows(body, layout)
    skipped = [f"skipped {counted(len(comments), 'comment')} among the rows"] * bool(comments)
    return Table(
        frame.iloc[:, : layout.width], layout.names, lines, layout.decimal, layout.notes + skipped
    )


def _frame(body: str, layout: Layout) -> pd.DataFrame:
    words = {k: object for k, cell in enumerate(layout.first_row) if not NUMBER.fullmatch(cell)}
    try:
        return pd.read_csv(
            io.BytesIO(body.encode()),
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
            raise _too_long(layout.start + int(found[1]) - 1, layout) from None
        if found := re.search(r"string starting at row (\d+)", str(error)):
            line = layout.start + int(found[1])
            raise InputError(f"a quote opens on line {line} and is never closed") from None
        raise InputError(str(error).strip()) from None


def _lines(frame: pd.DataFrame, body: str, layout: Layout) -> Ints:
    """The line on which each row starts. A quoted cell may take several, but not whole rows."""
    breaks = np.zeros(len(frame), np.int64)
    if '"' not in body or body.count("\n", 0, -1) + 1 == len(frame):
        return layout.start + np.arange(len(frame))
    for _, column in frame.select_dtypes(exclude="number").items():
        breaks += [str(cell).count("\n") for cell in column.tolist()]
    starts = np.arange(len(frame)) + np.cumsum(breaks) - breaks
    lines, separator = body.split("\n"), layout.separator.strip(" ") or None
    for row in np.flatnonzero(breaks):
        parts = [
            line.split(separator) for line in lines[starts[row] : starts[row] + breaks[row] + 1]
        ]
        if all(len(cells) == layout.width and count_numbers(cells) for cells in parts):
            first = layout.start + starts[row]
            raise InputError(
                f"a quote on line {first} is closed only on line {first + breaks[row]}, though "
                "each of these lines looks like a row. Remove or double the stray quotes"
            )
    return layout.start + starts


def _refuse_short_rows(body: str, layout: Layout) -> None:
    """Between blanks an empty cell leaves no trace, so the later ones would shift to the left."""
    for n, cells in records(re.sub(r"(?m)(?<=\S)[ \t]+$", "", body), " ", {}):
        if any(cells) and len(cells) < layout.width:
            raise InputError(
                f"line {layout.start + n - 1} has {counted(len(cells), 'cell')} of "
                f"{layout.width}, and blanks do not show which is missing. Write NA in its place"
            )


def _too_long(line: int, layout: Layout) -> InputError:
    return InputError(f"line {line} has more cells than the table's {layout.width} columns")

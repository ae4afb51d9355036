"""Work out from its first lines how a table is written: separator, header and decimal mark."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile
from statistics import mode

from qpsvm.errors import InputError
from qpsvm.model.inputs import is_missing
from qpsvm.runtime.validation import option

SEPARATORS = (";", "\t", ",", "|", " ")  # a tie goes to the earlier one
SAMPLE_ROWS = 100
SAMPLE_CELLS = 10_000  # of a wide table, fewer rows say as much
RECURRING = 0.8  # a row of words is a sample if this share of them come again in their columns

NUMBER = re.compile(r"[-−+]?(?:\d+(?:\.\d*|,\d+)?|[.,]\d+)(?:[eE][-−+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-−+]?[1-9]\d{0,2}[.,]\d{3}")
_SCALE_MARK = re.compile(r"[1-9]\d{2,3}")  # smaller numbers often rise evenly by chance
# Above the table no blank need follow the #. But "#N/A" is a cell, and "#" may name a column.
_REMARK = re.compile(r"#(?!$|N/A|[A-Z/0]+[!?])")

Rows = dict[int, list[str]]  # the cells of each row, by the line on which it starts


@dataclass(frozen=True)
class Layout:
    """How to parse a table. A space as `separator` stands for any run of blanks."""

    separator: str
    decimal: str
    names: list[str] | None
    width: int  # the columns of the table
    cells: int  # the most cells on a line, counting empty ones at its end
    start: int  # the line of the first sample
    first_row: list[str]
    notes: list[str]
    commented: bool  # whether the names are from a comment


def undecided(line: int) -> InputError:
    """The error for a line that could be a header as well as a sample."""
    return InputError(
        f"line {line} may be column names or data; say which with --header or --no-header"
    )


def lines_of(text: str) -> Iterator[str]:
    """Each line with its end, found only when it is asked for."""
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def records(text: str, separator: str, comments: dict[int, str]) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and cells. A "# " line goes into `comments`, unless it is inside quotes."""
    start = 0

    def lines() -> Iterator[str]:
        nonlocal start
        for n, line in enumerate(lines_of(text), 1):
            if not start and line.lstrip(" ").startswith("# "):
                comments[n] = line
            else:
                start = start or n
                yield line.expandtabs() if separator == " " else line

    with suppress(csv.Error):  # an endless cell: this is the wrong separator, or a quote is open
        for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
            yield start, cells
            start = 0


def find_layout(
    text: str,
    header: bool | None,
    decimal: str | None,
    known: Collection[str] = (),
    separators: Iterable[str] = SEPARATORS,
) -> Layout:
    """The layout of a table, where `header` and `decimal` do not dictate it.

    `known` are the labels and categories of the training file, which are no column names.
    """
    samples = {separator: _sample(text, separator) for separator in separators}
    separator = max(samples, key=lambda each: _merit(samples[each][0], each))
    rows, remarks = samples[separator]
    if not any(_merit(rows, separator)) and not known:
        raise InputError("its first lines have no numbers or columns, so it is no table of data")
    filled = [n for n in rows if count_numbers(rows[n])] or list(rows)
    width = mode(_length(rows[n]) for n in reversed(filled))
    if not any(map(count_numbers, rows.values())):
        filled = [n for n in rows if len(rows[n]) >= width]

    top = _top(text, rows, filled, width, separator)
    has_header = _is_header(top, rows, width, known) if header is None else header
    if header is False:
        top = min(n for n in filled if n >= top or n == filled[-1])
    body = {n: cells for n, cells in rows.items() if n >= top + has_header}
    if not body:
        raise InputError("it has a header but no data")
    titles = sum(n < top for n in rows)
    notes = [f"skipped {titles} title line{'s' * (titles > 1)}"] * (titles > 0)
    names = rows[top][: _length(rows[top])] if has_header else None
    if names and len(names) == width - 1 and _has_row_names(text, body):
        names = ["", *names]

    # The remarks just above a table without a header may be its names, or its first rows.
    above = takewhile(lambda n: not names and _length(remarks[n]) == width, reversed(remarks))
    for n in above if not titles else ():
        cells = remarks[n]
        if not count_numbers(cells) and header is None and min(body) == top:
            names = [cells[0].lstrip("# "), *cells[1:width]]
            notes.append(f"took the column names from the comment on line {n}")
        elif cells[0].startswith("# ") or NUMBER.fullmatch(rows[top][0]):
            notes.append(f"skipped the comment on line {n}")
            break
        else:
            body = {n: cells} | body
    if decimal is None:
        decimal = _decimal(body.values(), separator)
    return Layout(
        separator,
        option("decimal", decimal, (".", ",")),
        names,
        len(names) if names else width,
        cells=max(map(len, [names or [], rows[top], *body.values()])),
        start=min(body),
        first_row=body[min(body)],
        notes=notes,
        commented=bool(names) and not has_header,
    )


def count_numbers(cells: Iterable[str]) -> int:
    """How many of the cells are numbers, with either decimal mark."""
    return sum(NUMBER.fullmatch(cell) is not None for cell in cells)


def _sample(text: str, separator: str) -> tuple[Rows, Rows]:
    """The first rows that are not empty, and the # lines above them."""
    rows: Rows = {}
    remarks: Rows = {}
    comments: dict[int, str] = {}
    for n, padded in records(text, separator, comments):
        if any(cells := [cell.strip() for cell in padded]):
            is_remark = _REMARK.match(cells[0]) or separator == " " and cells[0] == "#"
            (remarks if is_remark and not rows else rows)[n] = cells
        if len(rows) >= SAMPLE_ROWS or len(rows) > 10 and len(rows) * len(cells) > SAMPLE_CELLS:
            break
    for n, line in comments.items():
        if n < min(rows, default=0):
            first, *rest = line.lstrip("# ").split(separator.strip(" ") or None) or [""]
            remarks[n] = [f"# {first.strip()}", *map(str.strip, rest)]
    return rows, dict(sorted(remarks.items()))


def _merit(rows: Rows, separator: str) -> tuple[int, int]:
    """The numbers that a separator lays bare; and for a table of words, the rows that it splits."""
    numbers = sum(map(count_numbers, rows.values()))
    if separator == " ":  # or a cell like "ca. 5" would outvote the tabs, and prose be a table
        return numbers - numbers // 5, 0
    widths = [len(cells) for cells in rows.values() if len(cells) > 1]
    alike = widths.count(mode(widths)) if widths else 0
    return numbers, alike if 2 * alike > len(rows) else 0


def _length(cells: list[str]) -> int:
    """The number of cells, up to the last that is filled."""
    return max(k for k, cell in enumerate(cells, 1) if cell)


def _top(text: str, rows: Rows, filled: list[int], width: int, separator: str) -> int:
    """The line on which the table starts. A title leaves cells empty, and a header does not."""
    for n, cells in rows.items():
        if _length(cells) >= width and all(cells[1:width]):
            if not count_numbers(cells) and (_length(cells) == width or separator != " "):
                return n
            if n in filled:
                break
    # No full header: a line with a number is never taken for a title, lest a sample be lost.
    above = [n for n in rows if n < filled[0]]
    if above and sum(map(bool, rows[above[-1]])) > 1:
        one_short = _length(rows[above[-1]]) == width - 1
        if separator != " " or one_short and _has_row_names(text, {n: rows[n] for n in filled}):
            return above[-1]  # if it does not fit its rows, reading them will say how
    return filled[0]


def _is_header(top: int, rows: Rows, width: int, known: Collection[str]) -> bool:
    """Whether the first row holds names: words that stand over numbers, or never come again."""
    cells = rows[top]
    if count_numbers(cells):
        # pandas numbers the columns that have no names, and leaves a blank above its index.
        counting = [str(k) for k in range(width - 1)]
        firsts = [row[0] for n, row in rows.items() if n > top]
        if width > 2 and cells[: width - 1] == ["", *counting[:-1]]:
            if len(set(firsts)) == len(firsts) and all(map(str.isdecimal, firsts)):
                return True
            raise undecided(top)
        if width > 3 and cells[: width - 1] == counting or _is_scale(cells):
            raise undecided(top)
        return False
    below = [row for n, row in rows.items() if n > top and row != cells]
    columns = [{row[k] for row in below if k < len(row)} for k in range(len(cells))]
    words = {k: cell for k, cell in enumerate(cells) if not is_missing(cell)}
    if any(2 * count_numbers(columns[k]) > len(columns[k]) + 1 for k in words):
        return True
    recurring = sum(word in columns[k] or word in known for k, word in words.items())
    if not recurring and len(words) > (width > 1):
        return True
    if len(words) > 1 and recurring >= RECURRING * len(words) or width == 1:
        return False
    if any(count_numbers(columns[k]) == len(columns[k]) > 0 for k in words):
        return True
    raise undecided(top)


def _is_scale(cells: list[str]) -> bool:
    """Whether a row's numbers rise evenly, as years or wavelengths do that name columns."""
    if not all(_SCALE_MARK.fullmatch(cell) for cell in cells if NUMBER.fullmatch(cell)):
        return False
    marks = [int(cell) for cell in cells if _SCALE_MARK.fullmatch(cell)]
    steps = {after - before for before, after in pairwise(marks)}
    return steps == {1} or len(marks) > 2 and len(steps) == 1 and min(steps) > 0


def _has_row_names(text: str, body: Rows) -> bool:
    """Whether each row starts with a name of its own, for which R's header has no cell."""
    firsts = [cells[0] for cells in body.values()]
    quoted = next(islice(lines_of(text), min(body) - 1, None)).startswith('"')
    counting = firsts == [str(k + 1) for k in range(len(firsts))]
    return len(set(firsts)) == len(firsts) and (quoted or counting or not count_numbers(firsts))


def _decimal(body: Iterable[list[str]], separator: str) -> str:
    """The mark that goes with the separator, unless the numbers show that it is the other."""
    usual, other = ",." if separator == ";" else ".,"
    clear = [
        cell
        for cells in body
        for cell in cells
        if NUMBER.fullmatch(cell) and not _MAYBE_THOUSANDS.fullmatch(cell)
    ]
    votes = "".join(clear)
    return other if votes.count(other) > votes.count(usual) else usual

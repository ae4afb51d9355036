"""Work out from its first lines how a table is written: separator, header and decimal mark."""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from statistics import mode

from qpsvm.errors import InputError
from qpsvm.runtime.validation import option

SEPARATORS = (";", "\t", ",", "|", " ")  # a tie goes to the earlier one
SAMPLE_LINES = 100
SAMPLE_CHARACTERS = 50_000  # of a wide table, fewer lines say as much

NUMBER = re.compile(r"[-−+]?(?:\d+(?:\.\d*|,\d+)?|[.,]\d+)(?:[eE][-−+]?\d+)?")
MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "#div/0!", "#ref!", "#value!"}
_MAYBE_THOUSANDS = re.compile(r"[-−+]?[1-9]\d{0,2}[.,]\d{3}")
# Not "#N/A" or "#DIV/0!", which are spoilt cells, nor a column that is named "#".
_COMMENT = re.compile(r'\s*"?#(?![,;\t]|N/A|[A-Z/0]+[!?])')

Rows = dict[int, list[str]]  # the cells of each line, by line number


@dataclass(frozen=True)
class Layout:
    """How to parse a table. A space as `separator` stands for any run of blanks."""

    separator: str
    decimal: str
    names: list[str] | None
    width: int  # the columns of the table
    cells: int  # the most cells on a line, counting empty ones at its end
    start: int  # the lines above the data
    titles: int  # those of them that are skipped: neither comment, blank nor header
    first_row: list[str]
    guessed: bool  # whether the user left it open if there is a header


def undecided(line: int) -> InputError:
    """The error for a line that could be a header as well as a sample."""
    return InputError(
        f"line {line} may be column names or data; say which with the header or no-header option"
    )


def first_lines(text: str) -> dict[int, str]:
    """The first lines that are neither blank nor comments, by line number."""
    lines = enumerate((match[0] for match in re.finditer(r".*\n?", text)), 1)
    filled = ((n, line) for n, line in lines if line.strip() and not _COMMENT.match(line))
    sample: dict[int, str] = {}
    size = 0
    for n, line in islice(filled, SAMPLE_LINES):
        sample[n] = line.rstrip("\n")
        size += len(line)
        if size > SAMPLE_CHARACTERS and len(sample) > 10:
            break
    return sample


def find_layout(lines: dict[int, str], header: bool | None, decimal: str | None) -> Layout:
    """The layout of a table, where `header` and `decimal` do not dictate it."""
    splits = {separator: _split(lines, separator) for separator in SEPARATORS}
    counts = {separator: _count_numbers(rows.values()) for separator, rows in splits.items()}
    counts[" "] = counts[" "] - counts[" "] // 5  # or a cell like "ca. 5" would outvote the tabs
    separator = max(SEPARATORS, key=counts.__getitem__)
    rows = splits[separator]
    if not counts[separator]:
        raise InputError(
            "its first lines have no numbers, so it is neither a table of data nor LIBSVM"
        )
    numeric = [n for n in rows if _count_numbers([rows[n]])]
    width = mode(_length(rows[n]) for n in reversed(numeric))

    top = _top(rows, numeric, width, separator)
    if guessed := header is None:
        header = top not in numeric
        numbered = width > 3 and rows[top][: width - 1] == list(map(str, range(width - 1)))
        gaps = [cell for cell in rows[top] if cell and cell.lower() in MISSING]
        if numbered or header and len(gaps) >= max(width - 1, 1):
            raise undecided(top)
    elif not header:
        top = min(n for n in numeric if n >= top or n == numeric[-1])
    body = [cells for n, cells in rows.items() if n >= top + bool(header)]
    if not body:
        raise InputError("it has a header but no data")
    names = rows[top][: _length(rows[top])] if header else None
    return Layout(
        separator,
        _decimal(body, separator) if decimal is None else option("decimal", decimal, (".", ",")),
        names,
        len(names) if names else width,
        cells=max(map(len, [rows[top], *body])),
        start=top - 1 + bool(header),
        titles=sum(n < top for n in rows),
        first_row=body[0],
        guessed=guessed,
    )


def _split(lines: dict[int, str], separator: str) -> Rows:
    rows = {}
    for n, line in lines.items():
        line = " ".join(line.split()) if separator == " " else line
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error:  # a very long line without this separator
            cells = [line]
        if any(cells := [cell.strip() for cell in cells]):
            rows[n] = cells
    return rows


def _count_numbers(rows: Iterable[list[str]]) -> int:
    return sum(NUMBER.fullmatch(cell) is not None for cells in rows for cell in cells)


def _length(cells: list[str]) -> int:
    """The number of cells, up to the last that is filled."""
    return max(k for k, cell in enumerate(cells, 1) if cell)


def _top(rows: Rows, numeric: list[int], width: int, separator: str) -> int:
    """The line on which the table starts. A title leaves cells empty, and a header does not."""
    for n, cells in rows.items():
        if _length(cells) == width and all(cells[1:width]):
            if n not in numeric:
                return n
            break
    # No full header: a line with a number is never taken for a title, lest a sample be lost.
    above = [n for n in rows if n < numeric[0]]
    if above and separator != " " and sum(map(bool, rows[above[-1]])) > 1:
        return above[-1]  # a header that does not fit its rows; reading them will say how
    return numeric[0]


def _decimal(body: list[list[str]], separator: str) -> str:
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

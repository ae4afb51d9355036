"""Decide which column of a training table is the target, and which only name its rows."""

import re
from collections.abc import Sequence

import numpy as np

from qpsvm.datasets.cells import Cells
from qpsvm.datasets.columns import Choices, Columns
from qpsvm.datasets.dataset import counted
from qpsvm.errors import InputError
from qpsvm.runtime.validation import Floats

MIN_ROWS = 8  # fewer may differ or count up by chance
MOSTLY = 0.9  # the share of different values in a column of ids, of which a few may repeat
MAX_CLASSES = 30  # an alphabet, and a little more
LONG_NUMBER = 10_000  # whole numbers above this that all differ are more often ids than counts
REPEATS = 7  # if chance would give so many equal pairs, it gives none once in e⁷ ≈ 1,000 times
FINER = 3  # a column with this many times the values of another is the worse guess at the classes

# These match a name's words in lower case, so that "PassengerId" is one and "acid" is not.
_INDEX = re.compile(r"unnamed 0( \d+)?|row ?names?")
_ID = re.compile(r"(.* )?(id|uuid|guid|identifier)( number| no| code)?|id .*|(row|user)id")
_SUBJECT = re.compile(  # these may repeat, with a row for each visit
    r"index|account|customer|employee|participant|patient|respondent|student|subject|user"
)
_NUMBERING = re.compile(  # names that leave it to the values
    r"(.* )?(index|idx|row|no|nr|num|number|obs|case|serial|key|code|name|record|ids|id\d)"
    r"|(.* )?(\w{4,}|[cpsu]|emp|pat|sub)id|sample|level 0|mrn|phone|seqn|sku|ssn|"
    + _SUBJECT.pattern
)
_R_ROW_NAMES = re.compile(r"X(\.\d+)?|\.\.\.1")  # as read.csv and readr call a nameless column
_AXIS = re.compile(r"year|month|week|day|hour|time|age|t|x")  # measurements that count up


def choose(
    columns: Columns, cells: Sequence[Cells], given: Choices
) -> tuple[int | None, dict[int, str]]:
    """The position of the target, and of each column to leave out with the reason, if any."""
    left = dict.fromkeys(map(columns.find, given.ignore), "")
    target = None if given.target is None else columns.find(given.target)
    kept = set(map(columns.find, given.keep))
    if (group := columns.find_group(given.group, None)) is not None:
        left[group] = "the groups"
    if (text := None if given.text is None else columns.find(given.text)) is not None:
        kept.add(text)
    for k in left.keys() & {target, *kept}:
        raise InputError(f"{columns.title(k)} cannot be both used and ignored")

    def open_columns() -> list[int]:
        return [k for k in range(columns.width) if k not in {*left, *kept, target}]

    likely = columns.default_target(range(columns.width), given.labelled)  # kept even if empty
    for k in open_columns():
        if cells[k].absent.all() and (target is not None or k != likely):
            left[k] = "empty"
        elif columns.names and (reason := _by_name(columns, k, cells[k])):
            left[k] = reason
    used = [k for k in range(columns.width) if k not in left]
    if target is None and (candidates := [k for k in used if k != text]):
        target = columns.default_target(candidates, given.labelled)
    if text is not None:
        left |= {k: "" for k in used if k not in (text, target)}
    lone = len({*used} - {target}) == 1  # then numbers that count up are the axis of a curve
    for k in open_columns():
        if lone and not (cells[k].is_text() and len(cells[k].values) >= MIN_ROWS):
            continue
        if reason := _by_values(columns, k, cells[k]):
            left[k] = reason
    used = [k for k in used if k not in left]
    if target is None and given.labelled or not {*used} - {target}:
        others = "".join(
            f"; {columns.title(k)} is left out ({left[k]}) unless --keep names it"
            for k in left
            if left[k]
        )
        raise InputError(
            f"it has {counted(len(used), 'column')} to use, but a feature and a target are "
            f"needed{others}"
        )
    guessed = given.target is None and not columns.names and text is None
    if guessed and target is not None and _either_end(cells[used[0]], cells[target]):
        raise InputError(
            "it has no header, and the target could be at either end. Say which with "
            f"--target {used[0] + 1} or --target {target + 1}"
        )
    for k in used if columns.names else ():
        columns.find(columns.name(k))  # a repeated name could not be matched in a test file
    return target, left


def _by_name(columns: Columns, k: int, cells: Cells) -> str | None:
    """Why a column's name, with values that fit it, marks it as no feature."""
    name = _words(columns.name(k))
    nameless = not columns.name(k)
    if _INDEX.fullmatch(name):
        return "row names"
    if _is_numbering(columns, k) and _counts(cells.values):
        return "row numbers"
    if not (nameless or _ID.fullmatch(name) or columns.name(k) == "#"):
        return None
    fractions = (cells.values[np.isfinite(cells.values)] % 1).any()
    if nameless and (k > 0 or fractions):
        raise _ambiguous(columns, k, "has no name")
    if not fractions and _distinct(cells) >= MOSTLY * (~cells.absent).sum():
        return "row names" if nameless else "ids"
    categories = name != "id" and cells.is_text() and _distinct(cells) <= MAX_CLASSES
    if nameless or not (fractions or categories):
        raise _ambiguous(columns, k, "may hold ids, though they repeat")
    return None


def _by_values(columns: Columns, k: int, cells: Cells) -> str | None:
    """Why a column's values mark it as no feature."""
    n = int((~cells.absent).sum())
    if cells.is_text():
        distinct = _distinct(cells)
        if distinct >= MOSTLY * n and (n >= MIN_ROWS or k == 0 and n > 1):
            return "a different text in nearly every row" if distinct < n else "row names"
        if distinct > max(MAX_CLASSES, n / 2):
            raise _ambiguous(columns, k, f"has {distinct:,} different texts in {n:,} rows")
        return None
    values = cells.values[~cells.absent]
    if cells.words.any() or (values != np.rint(values)).any():
        return None
    name, distinct = _words(columns.name(k)), _distinct(cells)
    if distinct < MOSTLY * n:
        if _SUBJECT.fullmatch(name) and distinct > MIN_ROWS:
            raise _ambiguous(columns, k, "may hold ids, though they repeat")
        return None
    if n < MIN_ROWS:
        return None
    if _is_numbering(columns, k):
        raise _ambiguous(columns, k, "may hold ids")
    if _AXIS.fullmatch(name):
        return None
    rising, leads = bool((np.diff(values) > 0).all()), k == 0 and not columns.names
    if _counts(values) and rising and leads:
        return "row numbers"
    if _counts(values) or k == 0 and rising and np.ptp(values) < 2 * n or _never_repeat(values):
        raise _ambiguous(columns, k, "may hold row numbers")
    if leads and (rising or np.median(values) > LONG_NUMBER):
        raise _ambiguous(columns, k, "may hold ids")
    return None


def _is_numbering(columns: Columns, k: int) -> bool:
    """Whether a column is named as a numbering of the rows might be."""
    if _R_ROW_NAMES.fullmatch(columns.name(k)):  # but X may be a coordinate, or the only feature
        return columns.width > 2 and "Y" not in (columns.names or ())
    return bool(_NUMBERING.fullmatch(_words(columns.name(k))))


def _counts(values: Floats) -> bool:
    """Whether they count three or more rows from 0 or 1, in any order."""
    steps = np.diff(np.sort(values))
    return len(values) > 2 and values.min() in (0, 1) and bool((steps == 1).all())


def _never_repeat(values: Floats) -> bool:
    """Whether whole numbers all differ, though measurements that lie so close would not.

    Among n draws from m values, at least about n²/2m pairs are equal. Numbers that are never
    adjacent, such as doses in steps of 10, were chosen so.
    """
    crowded = len(values) ** 2 / (2 * (np.ptp(values) + 1)) > REPEATS
    return bool(crowded and np.diff(np.sort(values)).min() == 1)


def _either_end(first: Cells, last: Cells) -> bool:
    """Whether the first column could be the classes, and the last is not plainly the better bet."""
    here, there = _classes(first), _classes(last)
    if not here or last.is_text() and not first.is_text():
        return False
    return not there or here <= FINER * there or first.is_text() and not last.is_text()


def _classes(cells: Cells) -> int:
    """How many classes a column would give, or 0 if it does not look like classes."""
    count = _distinct(cells)
    whole = cells.is_text() or not (cells.values[np.isfinite(cells.values)] % 1).any()
    return count if whole and 2 <= count <= min(MAX_CLASSES, len(cells.values) / 2) else 0


def _distinct(cells: Cells) -> int:
    return int(cells.column[~cells.absent].nunique())


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _ambiguous(columns: Columns, k: int, why: str) -> InputError:
    return InputError(f"{columns.title(k)} {why}; {columns.ways_out(k, 'a feature')}")

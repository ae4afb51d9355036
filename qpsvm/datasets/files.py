"""From a path to the reader of its format."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qpsvm.datasets import libsvm, workbook
from qpsvm.datasets.columns import Choices
from qpsvm.datasets.dataset import Dataset, Schema
from qpsvm.datasets.layout import SEPARATORS, find_layout
from qpsvm.errors import InputError, TooLargeError
from qpsvm.runtime.validation import option

if TYPE_CHECKING:
    from qpsvm.datasets.table import Table

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ARFF = re.compile(r"(?:\s*+%.*+)*+\s*+@relation\s", re.IGNORECASE)
_DATA = re.compile(r"^[^\S\n]*+[^#\s]", re.MULTILINE)


def read(
    path: str | PathLike[str],
    target: str | int | None = None,
    *,
    ignore: Sequence[str | int] = (),
    keep: Sequence[str | int] = (),
    missing: str | None = None,
    sheet: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    zero_based: bool = False,
    encoding: str = "utf-8",
    group: str | int | bool = False,
    text: str | int | None = None,
    labelled: bool = True,
    like: Schema | None = None,
) -> Dataset:
    """Read CSV and its kin, a workbook, ARFF or LIBSVM, plain or as .gz, .bz2 or .xz.

    Row names and ids are left out, and a column of text becomes a 0/1 feature for each category.

    Parameters
    ----------
    target : str or int, optional
        The target column: a name, or a number from 1 (−1 is the last). The default is the column
        named "class", "label" or "target"; else "y", unless there is an "x"; else the last.
    ignore : sequence of str or int
        Columns to leave out.
    keep : sequence of str or int
        Columns to use although they look like ids, or mix numbers and words.
    missing : {"drop", "median"}, optional
        Leave out the rows with a missing cell; or give a missing number the median of its column
        in the training file, and a missing text no category. By default such a cell is an error.
    sheet : str, optional
        The sheet of a workbook, if several hold a table.
    header : bool, optional
        Whether the table starts with column names. By default it does if that row has no numbers.
    decimal : {".", ","}, optional
        The decimal mark, where the file leaves it open.
    zero_based : bool
        Count a LIBSVM file's features from 0 even though index 0 does not occur in it.
    encoding : str
    group : str, int or bool
        The column that puts the rows into groups, and is no feature. True takes a LIBSVM file's
        qid fields, or a column named qid, if there are any.
    text : str or int, optional
        A column to keep as strings, for a kernel on them. It is then the only feature.
    labelled : bool
        If False, a table has a target only if `target` or a column's name says so.
    like : Schema, optional
        The training file's `schema`. It fixes the columns, categories, medians, index base and
        spelling of the labels, and makes the target optional.

    Raises
    ------
    InputError
        Naming the file, and the line and column at fault.
    TooLargeError
        For a feature index above `MAX_FEATURE_INDEX`.
    """
    path = Path(path)
    given = Choices(
        target,
        [ignore] if isinstance(ignore, str | int) else ignore,
        [keep] if isinstance(keep, str | int) else keep,
        None if missing is None else option("missing", missing, ("drop", "median")),
        header,
        group,
        text,
        labelled,
    )
    try:
        content = _content(path)
        if content.startswith(workbook.SIGNATURES):
            sheet, body = workbook.as_csv(content, sheet)
        elif sheet is not None:
            raise InputError("it is no workbook, so --sheet does not apply")
        else:
            body = _text(content, encoding)
        del content
        if not _DATA.search(body):
            raise InputError("it has no data")
        if sheet is None and not _ARFF.match(body) and libsvm.recognises(body):
            if (target, text) != (None, None) or ignore or keep or not isinstance(group, bool):
                raise InputError(
                    "a LIBSVM file has no columns for --target, --ignore, --keep, --group or --text"
                )
            return libsvm.read(body, path.name, zero_based, like, group)
        from qpsvm.datasets import table  # imports pandas, so not before it is needed

        return table.read(_parsed(body, sheet, header, decimal, like), path.name, given, like)
    except (InputError, TooLargeError) as error:
        raise type(error)(f"{path}: {error}") from None


def _parsed(
    text: str, sheet: str | None, header: bool | None, decimal: str | None, like: Schema | None
) -> "Table":
    from qpsvm.datasets import delimited, weka

    if _ARFF.match(text):
        return weka.parse(text)
    known = {word for words in (like.classes, *like.categories) for word in words} if like else ()
    layout = find_layout(text, header, decimal, known, SEPARATORS if sheet is None else [","])
    if layout.commented and like and like.names and not {*like.names} & {*(layout.names or ())}:
        layout = find_layout(text, False, decimal, known, [layout.separator])  # only a comment
    table = delimited.parse(text, layout)
    if sheet is None:
        return table
    return replace(table, unit="row", notes=[f"sheet {sheet!r}", *table.notes])


def _content(path: Path) -> bytes:
    try:
        with OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            return file.read()
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(getattr(error, "strerror", None) or str(error)) from None


def _text(content: bytes, encoding: str) -> str:
    """The file's text, with any kind of line end as a newline and no byte-order mark."""
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read().removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(
            f"it is not {encoding} text. Save it as CSV in UTF-8, or name its encoding (such as "
            "cp1252 or utf-16) with --encoding"
        ) from None
    except LookupError as error:
        raise InputError(str(error)) from None
    if (at := text.find("\0")) >= 0:  # both parsers would take it for the end of a value
        line = text.count("\n", 0, at) + 1
        raise InputError(f"line {line} has a NUL character, so this is not plain {encoding} text")
    return text

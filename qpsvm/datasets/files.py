"""From a path to text, and on to the reader of its format."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from qpsvm.datasets import libsvm
from qpsvm.datasets.dataset import Dataset, Schema
from qpsvm.datasets.layout import find_layout, first_lines
from qpsvm.errors import InputError, TooLargeError

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def read(
    path: str | PathLike[str],
    target: str | int | None = None,
    *,
    ignore: Sequence[str | int] = (),
    header: bool | None = None,
    decimal: str | None = None,
    zero_based: bool = False,
    encoding: str = "utf-8",
    like: Schema | None = None,
) -> Dataset:
    """Read a table (CSV and its kin) or a LIBSVM file, plain or as .gz, .bz2 or .xz.

    Parameters
    ----------
    target : str or int, optional
        The target column: a name, or a number from 1 (−1 is the last). The default is the column
        named "class", "label" or "target"; else "y", unless there is an "x"; else the last.
    ignore : sequence of str or int
        Columns to leave out.
    header : bool, optional
        Whether the table starts with column names. By default it does if that row has no numbers.
    decimal : {".", ","}, optional
        The decimal mark, where the file leaves it open.
    zero_based : bool
        Count a LIBSVM file's features from 0 even though index 0 does not occur in it.
    encoding : str
    like : Schema, optional
        The training file's `schema`. It fixes the columns, the index base and the spelling of the
        labels, and makes the target optional.

    Raises
    ------
    InputError
        Naming the file, and the line and column at fault.
    TooLargeError
        For a feature index above `MAX_FEATURE_INDEX`.
    """
    path = Path(path)
    try:
        text = _text(path, encoding)
        lines = first_lines(text)
        if not lines:
            raise InputError("it has no data")
        if libsvm.recognises(lines):
            if target is not None or ignore:
                raise InputError("a LIBSVM file has no columns to choose with target or ignore")
            return libsvm.read(text, path.name, zero_based, like)
        from qpsvm.datasets import table  # imports pandas, so not before it is needed

        ignore = [ignore] if isinstance(ignore, str | int) else ignore
        return table.read(
            text, path.name, find_layout(lines, header, decimal), target, ignore, like
        )
    except (InputError, TooLargeError) as error:
        raise type(error)(f"{path}: {error}") from None


def _text(path: Path, encoding: str) -> str:
    """The file's text, with any kind of line end as a newline and no byte-order mark."""
    try:
        with OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding) as file:
            text: str = file.read().removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(
            f"it is not {encoding} text. Save it as CSV in UTF-8, or name its encoding (such as "
            "cp1252 or utf-16) with the encoding option"
        ) from None
    except (OSError, EOFError, LookupError, lzma.LZMAError, zlib.error) as error:
        raise InputError(getattr(error, "strerror", None) or str(error)) from None
    if (at := text.find("\0")) >= 0:  # both parsers would take it for the end of a value
        line = text.count("\n", 0, at) + 1
        raise InputError(f"line {line} has a NUL character, so this is not plain {encoding} text")
    return text

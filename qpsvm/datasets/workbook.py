"""Excel and OpenDocument workbooks, parsed by calamine."""

import csv
import io
from functools import partial

from qpsvm.datasets.dataset import listed
from qpsvm.errors import InputError

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # a zip archive, and Excel's format before 2007


def as_csv(content: bytes, sheet: str | None) -> tuple[str, str]:
    """The name of the sheet, and its cells as CSV with a line for each of its rows."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        load = partial(book.get_sheet_by_name, load_merged_cells=False)
        names = book.sheet_names
        if sheet is None:
            sheets = map(load, names)
            names = [each.name for each in sheets if min(each.height, each.width) > 1] or names[:1]
            sheet = names[0] if len(names) == 1 else None
        if sheet is None or sheet not in names:
            raise InputError(
                f"choose one of its sheets with --sheet: {listed([*map(repr, names)])}"
            )
        chosen = load(sheet)
        rows = chosen.to_python()
    except CalamineError as error:
        raise InputError(f"it is an archive, but no workbook that can be read: {error}") from None
    text = io.StringIO()
    text.write("\n" * (chosen.start or (0, 0))[0])
    writer = csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_cell, row) for row in rows)
    return sheet, text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, float):  # as every number of a workbook is
        return int(value) if value.is_integer() else value
    return " ".join(str(value).splitlines())

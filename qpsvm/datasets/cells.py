"""Turn a parsed column into numbers or labels, or say which cell stands in the way."""

import unicodedata
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from qpsvm.datasets.columns import folded
from qpsvm.datasets.dataset import whole_if_possible
from qpsvm.datasets.layout import MISSING, NUMBER
from qpsvm.errors import InputError
from qpsvm.runtime.validation import Array

Place = Callable[[int], str]  # the line and column of a row's cell, in words


def numbers(column: pd.Series, decimal: str, place: Place) -> Array:
    """The column as finite floats."""
    values = _floats(column, decimal)
    good = np.isfinite(values)
    if good.all():
        return values
    row = int(good.argmin())
    cell = "" if pd.isna(column.iloc[row]) else str(column.iloc[row]).strip()
    if not cell:
        raise InputError(f"{place(row)} is empty")
    hint = ""
    if NUMBER.fullmatch(cell) and (mark := "," if decimal == "." else ".") in cell:
        hint = (
            f" with the decimal mark {decimal!r}. Remove thousands separators, or set the "
            f"decimal option to {mark!r}"
        )
    elif not good.any():
        hint = ". A column of text must be named in the target or the ignore option"
    raise InputError(f"{place(row)}: {cell[:60]!r} is not a finite number{hint}")


def labels(column: pd.Series, decimal: str, place: Place, known: Sequence[str]) -> Array:
    """The column as numbers if it mostly is, else as text, in the `known` spelling if any."""
    if column.dtype.kind in "iuf":
        return whole_if_possible(numbers(column, decimal, place))
    codes, cells = pd.factorize(column.fillna(""))
    if not known and np.isfinite(_floats(pd.Series(cells), decimal))[codes].mean() >= 0.5:
        return whole_if_possible(numbers(column, decimal, place))

    def first(code: int) -> str:
        return place(int((codes == code).argmax()))

    spelling = {folded(label): label for label in known}
    texts = [unicodedata.normalize("NFC", cell.strip()) for cell in cells]
    seen: dict[str, int] = {}
    for code, text in enumerate(texts):
        key = folded(text)
        if key in MISSING:
            raise InputError(
                f"{first(code)}" + (f": {text!r} is no label" if text else " is empty")
            )
        if any(unicodedata.category(character) == "Cc" for character in text):
            raise InputError(f"{first(code)}: {text[:60]!r} has a line break or control character")
        texts[code] = spelling.get(key, text)
        if texts[twin := seen.setdefault(key, code)] != texts[code]:
            raise InputError(
                f"{first(code)} has {text!r}, but {first(twin)} has {texts[twin]!r}. "
                "Give each class one spelling"
            )
    return np.array(texts)[codes]


def unfilled(column: pd.Series) -> bool:
    """Whether every cell is empty or a mark such as "?"."""
    return all(folded(str(cell)) in MISSING for cell in column.dropna().unique())


def _floats(column: pd.Series, decimal: str) -> Array:
    """The column's values, with NaN for each cell that is no number."""
    if column.dtype.kind not in "iuf":
        text = column.astype(str).str.strip().str.replace("−", "-")
        if decimal == ",":  # a swap, so that a point makes the cell no number
            text = text.str.translate(str.maketrans(",.", ".,"))
        column = text.where(pd.to_numeric(text, errors="coerce").notna())  # float() rounds better
    return column.to_numpy(np.float64, na_value=np.nan)

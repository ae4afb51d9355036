"""Turn a parsed column into numbers, categories or labels, or say which cell stands in the way."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from qpsvm.datasets.dataset import whole_if_possible
from qpsvm.datasets.layout import NUMBER
from qpsvm.errors import InputError
from qpsvm.model.inputs import NO_NUMBER, folded, is_missing, spellings
from qpsvm.runtime.validation import Floats, Labels, Mask

MAX_GRADES = 10  # so few values, as in 2, 4 and "more", lose little as categories
MAX_MARKS = 2  # so few words among many numbers, such as "unknown", only stand in for numbers

# Numbers in a dress that is not read. As categories they would silently lose their order.
_AMOUNT = re.compile(r"[-−+(<>~]?[$€£¥]? ?[-−]?\d[\d.,'’\s]*[-)]? ?[%$€£¥]?|[-+]?inf(inity)?", re.I)
_CURRENCY = r"[A-Z]{3} |Rs\.? ?|[A-Z]{0,2}[$€£¥₹₩₽] ?"
_UNIT = r" ?[^\d\s]{0,4}|(?: [a-z/.]+){1,2}"  # longer ones in lower case, unlike a street's name
_MEASURE = re.compile(rf"(?:{_CURRENCY})?{NUMBER.pattern}(?:[.,]\d+)*(?:{_UNIT})")


class Cells:
    """A column of a table. `place` puts the line and column of a row's cell into words.

    Attributes
    ----------
    values : ndarray
        The cells as numbers, with NaN for any other.
    absent : ndarray
        Which are empty, or a mark such as "?".
    words : ndarray
        Which are neither absent nor finite numbers.
    """

    def __init__(self, column: pd.Series, decimal: str, place: Callable[[int], str]) -> None:
        self.column, self.decimal, self.place = column, decimal, place
        self.values: Floats
        self.absent: Mask
        if column.dtype.kind in "iuf":
            self.values = column.to_numpy(np.float64, na_value=np.nan)
            self.absent = np.isnan(self.values)
        else:
            codes, texts = spellings(column)
            numbers = _floats(texts, decimal)
            absent = np.array([is_missing(text) for text in texts])
            dashes = np.array([text.lower() in NO_NUMBER for text in texts])
            if np.isfinite(numbers).any() and (absent | dashes | np.isfinite(numbers)).all():
                absent |= dashes
            self.values, self.absent = numbers[codes], absent[codes]
        self.words = ~(self.absent | np.isfinite(self.values))

    def tally(self, rows: Mask | bool = True) -> dict[str, int]:
        """How often each text occurs among those of `rows` that are not absent."""
        codes, texts = spellings(self.column[rows & ~self.absent])
        counts: Counter[str] = Counter()
        for text, count in zip(texts, np.bincount(codes).tolist(), strict=True):
            counts[" ".join(text.split())] += count
        return counts

    def is_text(self) -> bool:
        """Whether the column holds words, and not numbers of which some are spoilt."""
        if not self.words.any():
            return False
        counts = self.tally()
        few = len(counts) <= MAX_GRADES
        words = {
            text: count
            for text, count in counts.items()
            if not (NUMBER.fullmatch(text) or _AMOUNT.fullmatch(text))
            and (few or not _MEASURE.fullmatch(text))
        }
        if 2 * sum(words.values()) > sum(counts.values()):
            return few or len(words) > MAX_MARKS
        # A grade comes about as often as the others, and a slip of the pen does not.
        rare = max(2, sum(counts.values()) / MAX_GRADES)
        return few and min(words.values(), default=0) >= rare

    def require_numbers(self, advice: str = "") -> None:
        """Refuse the first cell that is neither absent nor a finite number."""
        if not self.words.any():
            return
        row = int(self.words.argmax())
        cell = self.text(row)
        if NUMBER.fullmatch(cell) and (mark := "," if self.decimal == "." else ".") in cell:
            advice = (
                f" with the decimal mark {self.decimal!r}. Remove thousands separators, or use "
                f"--decimal {mark!r}"
            )
        raise InputError(f"{self.place(row)}: {cell[:60]!r} is not a finite number{advice}")

    def require_one_spelling(self, advice: str) -> None:
        """Refuse categories that differ only in case or a final stop."""
        seen: dict[str, str] = {}
        for text in self.tally():
            if (twin := seen.setdefault(folded(text), text)) != text:
                codes, texts = spellings(self.column)
                row = int(
                    np.array([each.split() == text.split() for each in texts])[codes].argmax()
                )
                raise InputError(
                    f"{self.place(row)} has {text!r}, and another row {twin!r}{advice}"
                )

    def text(self, row: int) -> str:
        """One cell, without padding."""
        return "" if pd.isna(cell := self.column.iloc[row]) else str(cell).strip()

    def labels(self, rows: Mask, known: Sequence[str]) -> Labels:
        """`rows` as numbers if they mostly are, else as text, in the `known` spelling if any."""
        if self.column.dtype.kind in "iuf" or not known and self.words[rows].mean() <= 0.5:
            self.require_numbers()
            return whole_if_possible(self.values[rows])
        codes, texts = spellings(self.column[rows])

        def first(code: int) -> str:
            return self.place(int(np.flatnonzero(rows)[(codes == code).argmax()]))

        spelling = {folded(label): label for label in known}
        seen: dict[str, int] = {}
        for code, text in enumerate(texts):
            key = folded(text)
            if any(unicodedata.category(character) == "Cc" for character in text):
                raise InputError(
                    f"{first(code)}: {text[:60]!r} has a line break or control character"
                )
            texts[code] = spelling.get(key, text)
            if texts[twin := seen.setdefault(key, code)] != texts[code]:
                raise InputError(
                    f"{first(code)} has {text!r}, but {first(twin)} has {texts[twin]!r}. "
                    "Give each class one spelling"
                )
        return np.array(texts)[codes]


def _floats(texts: Sequence[str], decimal: str) -> Floats:
    """The value of each text, or NaN if it is no number."""
    text = pd.Series(texts, dtype=object).str.replace("−", "-")
    if decimal == ",":  # a swap, so that a point makes the cell no number
        text = text.str.translate(str.maketrans(",.", ".,"))
    numbers = text.where(pd.to_numeric(text, errors="coerce").notna())  # float() rounds better
    return numbers.to_numpy(np.float64, na_value=np.nan)

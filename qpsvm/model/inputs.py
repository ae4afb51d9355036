"""From the columns of a table, which may hold text and gaps, to the features of a model."""

import math
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qpsvm.errors import InputError
from qpsvm.runtime.forks import importing
from qpsvm.runtime.validation import Floats, Ints, Mask, is_sparse

if TYPE_CHECKING:
    import pandas as pd

MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "null", "<na>"}
MISSING |= {"#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"}  # a spreadsheet's errors
NO_NUMBER = {"-", "--", "–", "—", "missing", "\\n"}  # among numbers these are gaps too


class Input(NamedTuple):
    """A column of the training table.

    Attributes
    ----------
    name : str or None
    categories : tuple of str
        A column of text becomes a feature for each of these: 1 in its rows, and 0 in the others.
    fill : float or None
        What stands in for a missing number. For text it is 0, the value of each of its features.
        With None, a missing cell is an error.
    """

    name: str | None
    categories: tuple[str, ...] = ()
    fill: float | None = None

    @property
    def width(self) -> int:
        """The number of features that it becomes."""
        return len(self.categories) or 1


def as_inputs(entries: Iterable[Sequence[Any]]) -> list[Input]:
    """A model's `inputs` with their field names, which its file does not keep."""
    return [Input(*each) for each in entries]


def folded(text: str) -> str:
    """`text` without what a reader would not count as a difference: case, padding, a final stop."""
    visible = "".join(c for c in text if unicodedata.category(c) != "Cf")
    return " ".join(unicodedata.normalize("NFKC", visible).casefold().split()).rstrip(".")


def is_missing(text: str) -> bool:
    """Whether a cell without padding is empty, or a mark such as "?" or "NA"."""
    return text.lower().rstrip(".") in MISSING


def spellings(column: "pd.Series") -> tuple[Ints, list[str]]:
    """The different cells of a column as text without padding, and which of them each row has."""
    codes, cells = column.factorize()
    texts = [unicodedata.normalize("NFC", str(cell).strip()) for cell in cells.tolist()]
    if (codes < 0).any():
        return np.where(codes < 0, len(texts), codes), [*texts, ""]
    return codes, texts


def indicators(column: "pd.Series", categories: Sequence[str]) -> tuple[Floats, Mask, list[str]]:
    """A 0/1 feature for each category, the rows that are missing, and the texts that are new.

    A cell that is missing or new is in no category, so all its features are 0.
    """
    exact = {category: j for j, category in enumerate(categories)}
    alike: dict[str | float, int] = {}
    for category, j in exact.items():
        alike[_key(category)] = -1 if _key(category) in alike else j  # "aa" could be "Aa" or "AA"
    codes, texts = spellings(column)
    found = np.array(
        [exact.get(" ".join(text.split()), alike.get(_key(text), -1)) for text in texts]
    )
    absent = np.array([is_missing(text) for text in texts]) & (found < 0)
    new = sorted({texts[code] for code in np.flatnonzero((found < 0) & ~absent)})
    return (found[codes, None] == np.arange(len(categories))).astype(np.float64), absent[codes], new


def encoded(X: Any, inputs: Sequence[Input]) -> Any:  # a DataFrame may be any library's
    """The features of a table with the columns `inputs`. Any other X is returned as it is."""
    if is_sparse(X):
        return X
    with importing:
        import pandas as pd

    names = list(getattr(X, "columns", ()))
    if any(isinstance(name, str) for name in names) and inputs[0].name is not None:
        if set(feature_names(inputs)) <= set(names) and any(each.categories for each in inputs):
            return X
        if absent := [each.name for each in inputs if each.name not in names]:
            raise InputError(f"X lacks the column {absent[0]!r}, which the model was trained on")
        columns = [pd.Series(np.asarray(X[each.name])) for each in inputs]
    else:
        cells = X if isinstance(X, np.ndarray) else np.asarray(X, dtype=object)
        if cells.ndim != 2 or cells.shape[1] != len(inputs):
            return X
        has_text = any(each.categories for each in inputs)
        if has_text and cells.dtype.kind == "f" and all(each.width == 1 for each in inputs):
            return X  # with one category a column, the features are as many as the columns
        columns = [pd.Series(column) for column in cells.T]
    titles = [repr(each.name) if each.name else str(k) for k, each in enumerate(inputs)]
    return np.column_stack(list(map(_features, columns, inputs, titles)))


def feature_names(inputs: Iterable[Input]) -> tuple[str, ...]:
    """The name of each feature, such as "size" or "site=north"."""
    names: list[str] = []
    for each in inputs:
        names += [f"{each.name}={category}" for category in each.categories] or [str(each.name)]
    return tuple(names)


def are_valid(inputs: Sequence[Input], n_features: int | None) -> bool:
    """Whether `inputs`, which may come from a file, are of the right types and give d features."""
    return sum(each.width for each in inputs) == n_features and all(
        isinstance(each.name, str | None)
        and isinstance(each.categories, tuple)
        and all(isinstance(category, str) for category in each.categories)
        and (each.fill is None or isinstance(each.fill, int | float) and math.isfinite(each.fill))
        for each in inputs
    )


def _features(column: "pd.Series", kind: Input, title: str) -> Floats:
    if kind.categories:
        values, absent, new = indicators(column, kind.categories)
        if new:
            warnings.warn(
                f"column {title} has {len(new):,} categories that training did not have, such as "
                f"{new[0]!r}; they count as none of the known ones",
                stacklevel=2,
            )
    else:
        if column.dtype.kind not in "biuf":
            codes, texts = spellings(column)
            gaps = np.array([is_missing(text) or text.lower() in NO_NUMBER for text in texts])
            column = column.mask(gaps[codes])
        try:
            values = column.to_numpy(np.float64, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(f"column {title} of X must hold numbers: {error}") from None
        absent = np.isnan(values)
        values = np.where(absent, kind.fill or 0.0, values)
    if kind.fill is None and absent.any():
        raise InputError(
            f"X has no value in row {absent.argmax()}, column {title}. "
            "A model that was fitted with --missing median fills such cells"
        )
    return values


def _key(text: str) -> str | float:
    """What is left of a category after a program has typed it: "2" may have become 2.0."""
    try:
        return float(text)
    except ValueError:
        return folded(text)

"""LIBSVM files: a line per sample, as ``label index:value index:value …``."""

import io
import re
from itertools import islice

import numpy as np
import scipy.sparse as sp

from qpsvm.datasets.dataset import Dataset, Schema, counted, whole_if_possible
from qpsvm.datasets.layout import NUMBER, SAMPLE_ROWS, lines_of
from qpsvm.errors import InputError, TooLargeError
from qpsvm.model.libsvm_reader import MAX_FEATURE_INDEX
from qpsvm.runtime.validation import Floats, Ints, require_room

ASYMMETRY = 1e-4  # the most that writing a kernel with few digits explains, as a share of its size

_VALUE = r"[^\s,;:]+(?:,\d+)*"  # with commas too, for those to be refused as LIBSVM
_START = re.compile(rf"\s*(?:{_VALUE}\s+)?(?:qid:\d+\s+)?-?\d+:{_VALUE}(?:\s+\d+:|\s*#|\s*$)")
_UNLABELLED = re.compile(r"(?:\s*#.*\n)*\s*\d+:")
_MULTI_LABEL = re.compile(r"^[^\S\n]*\d+(?:, ?\d+)+(?:[^\S\n]+\d+:[^\s,]+)+[^\S\n]*$", re.MULTILINE)
_FORMAT = "a LIBSVM line is a number, then index:value pairs with rising indices"


def recognises(text: str) -> bool:
    """Whether most of the first lines are in this format. One "Saved 12:30" is not enough."""
    lines = (line.strip() for line in lines_of(text))
    first = islice((line for line in lines if line and line[0] != "#"), SAMPLE_ROWS)
    votes = [bool(_START.match(line)) for line in first if not NUMBER.fullmatch(line)]
    return any(votes) and 2 * sum(votes) >= len(votes)


def read(text: str, source: str, zero_based: bool, like: Schema | None, grouped: bool) -> Dataset:
    """Parse `text`. Indices start at 1, unless this file or the one that it is `like` uses 0."""
    labelled = like is None or not _UNLABELLED.match(text)
    text = text if labelled else _with_labels(text)
    X, y, group = _parse(text, grouped and "qid:" in text)
    labels = whole_if_possible(y) if labelled else None
    serials = like.serials if like else () if zero_based else _serials(X)
    if len(serials):
        schema = Schema(len(serials), serials=serials)
        K = _kernel(X, np.array(serials), symmetric=like is None)
        return Dataset(
            K, labels, source, "LIBSVM label", schema, ["a precomputed kernel"], group=group
        )
    uses_zero = X.nnz > 0 and X.indices.min() == 0
    zero_based = bool(zero_based or (like.zero_based if like else uses_zero))
    if uses_zero and not zero_based:
        raise InputError(
            f"line {_line_of_entry(text, X, X.indices.argmin())} has the index 0, but "
            "the training file was read from index 1. If both count from 0, read the "
            "training file with --zero-based"
        )
    first = 0 if zero_based else 1
    found = X.shape[1] - first
    expected = like.n_features if like else found
    X = sp.csr_matrix((X.data, X.indices - first, X.indptr), (X.shape[0], max(found, expected)))
    notes = ["indices start at 0"] * zero_based + ["qid fields are not used"] * (
        "qid:" in text and not grouped
    )
    if not labelled and (empty := int((np.diff(X.indptr) == 0).sum())):
        notes.append(f"took {counted(empty, 'blank line')} for rows of zeros")
    if found > expected:
        notes.append(f"the training file has only {expected:,} features")
    return Dataset(
        X,
        labels,
        source,
        "LIBSVM label",
        Schema(X.shape[1], zero_based=zero_based),
        notes,
        group=group,
    )


def _serials(X: sp.csr_matrix) -> list[int]:
    """The serial numbers at index 0, if X is laid out as a kernel: a column for each of them."""
    n, width = X.shape
    if not 1 < n < width:
        return []
    serials = X[:, 0].toarray().ravel()
    if len(np.unique(serials)) < n or (serials % 1).any() or serials.min() < 1:
        return []
    # Some rows of a larger kernel still have all its columns; sparse features do not.
    fits = serials.max() < width and (width == n + 1 or X.nnz == n * width)
    return serials.astype(np.int64).tolist() if fits else []


def _kernel(X: sp.csr_matrix, serials: Ints, symmetric: bool) -> Floats:
    """K(rows, training rows), where index j holds the training row with the serial number j."""
    if X.shape[1] <= serials.max():
        raise InputError(
            f"its last index is {X.shape[1] - 1}, but the precomputed kernel of the training file "
            f"needs values up to index {serials.max()}"
        )
    require_room("Its precomputed kernel", (X.shape[0], len(serials)), "Use fewer rows.")
    K: Floats = X[:, serials].toarray()
    if symmetric and abs(K - K.T).max() > ASYMMETRY * abs(K).max():
        raise InputError(
            "it is laid out as a precomputed kernel, but is not symmetric. Correct it, or if its "
            "values are features, read it with --zero-based"
        )
    return K


def _with_labels(text: str) -> str:
    """`text` with a dummy label on each line. Without labels, an empty line is a row of zeros."""
    return "\n".join(
        f"0 {line}" if not line.lstrip().startswith("#") else line
        for line in text.rstrip().split("\n")
    )


def _parse(text: str, grouped: bool) -> tuple[sp.csr_matrix, Floats, Ints | None]:
    """X with a column for every index from 0, y, and if asked for the qid of each row."""
    from sklearn.datasets import load_svmlight_file

    content = text.encode()
    stream = io.BytesIO(content)
    try:
        X, y, *group = load_svmlight_file(stream, zero_based=True, query_id=grouped)
    except (ValueError, OverflowError) as error:
        line = content.count(b"\n", 0, stream.tell() - 1) + 1  # it stopped after the bad line
        if isinstance(error, OverflowError):
            raise _too_large(line) from None
        if several := _MULTI_LABEL.search(text):
            line = text.count("\n", 0, several.start()) + 1
            raise InputError(
                f"line {line} has several labels, and a multi-label file cannot be fitted. Write "
                "a file for each label; or if that is a decimal comma, make it a point"
            ) from None
        raise InputError(f"line {line}: {_culprit(error)}{_FORMAT}") from None
    if X.shape[1] - 1 > MAX_FEATURE_INDEX:
        raise _too_large(_line_of_entry(text, X, X.indices.argmax()))
    if not np.isfinite(y).all():
        row = np.isfinite(y).argmin()
        raise InputError(f"line {_line_of_row(text, row)}: the label is {y[row]}")
    if not np.isfinite(X.data).all():
        entry = np.isfinite(X.data).argmin()
        raise InputError(
            f"line {_line_of_entry(text, X, entry)}, feature {X.indices[entry]}: "
            f"{X.data[entry]} is not a finite number"
        )
    if grouped and 0 < len(group[0]) < len(y):
        raise InputError(f"only {len(group[0]):,} of its {len(y):,} rows have a qid")
    return X, y, group[0] if grouped and len(group[0]) else None


def _culprit(error: Exception) -> str:
    """The piece of text that Python could not take for a number, if the error quotes one."""
    quoted = re.search(r": b('.{0,60}')$", str(error))
    return f"{quoted[1]} is not a number; " if quoted else ""


def _too_large(line: int) -> TooLargeError:
    return TooLargeError(
        f"line {line} has a feature index above the limit of "
        f"{MAX_FEATURE_INDEX:,}. Renumber or hash the features"
    )


def _line_of_row(text: str, row: np.integer) -> int:
    lines = enumerate(text.split("\n"), 1)
    return [number for number, line in lines if line.partition("#")[0].strip()][row]


def _line_of_entry(text: str, X: sp.csr_matrix, entry: np.integer) -> int:
    return _line_of_row(text, np.searchsorted(X.indptr, entry, side="right") - 1)

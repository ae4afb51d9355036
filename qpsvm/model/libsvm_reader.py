"""Read the model files of LIBSVM's ``svm-train``. They are only ever parsed as numbers.

LIBSVM's decision value Σ coefᵢ K(xᵢ, x) − ρ is positive for the first label of a pair, and lists
the labels as it met them. Ours is positive for the second. Two classes are sorted, so that the
larger is positive as everywhere in qpsvm. More keep the file's order, which settles a tied vote.
"""

import math
import os
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from qpsvm.errors import InputError
from qpsvm.kernels import RBF, Kernel, Linear, Polynomial, Precomputed, Sigmoid
from qpsvm.model.libsvm_probability import MARKS, DensityMarks, LibsvmSigmoids
from qpsvm.runtime.validation import Floats, Ints, Sparse, option

CLASSIFIERS, REGRESSORS = ("c_svc", "nu_svc"), ("epsilon_svr", "nu_svr")
TYPES = (*CLASSIFIERS, "one_class", *REGRESSORS)
KERNELS: dict[str, tuple[type[Kernel], tuple[str, ...]]] = {
    "linear": (Linear, ()),
    "polynomial": (Polynomial, ("degree", "gamma", "coef0")),
    "rbf": (RBF, ("gamma",)),
    "sigmoid": (Sigmoid, ("gamma", "coef0")),
    "precomputed": (Precomputed, ()),
}
KEYWORDS = (
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv"),
    *("rho", "label", "probA", "probB", "prob_density_marks", "nr_sv"),
)
LARGEST_INT = 2**31 - 1  # labels are C ints
# A weight vector this long takes 256 MiB.
MAX_FEATURE_INDEX = 2**25
"""The largest feature index that a LIBSVM file may have."""

Number = TypeVar("Number", int, float)


def recognises(path: str | os.PathLike[str]) -> bool:
    """Whether the file starts as LIBSVM's do."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read(256).split()[:1] == ["svm_type"]


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The arguments of a `Model` that predicts as ``svm-predict`` does."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            return _fields(file.read())
    except (InputError, UnicodeError, OSError) as error:
        raise InputError(f"cannot load the LIBSVM model {path}: {error}") from None


class _Header:
    """The lines before "SV": a keyword and its values on each."""

    def __init__(self, lines: list[tuple[int, str]]) -> None:
        self._lines: dict[str, tuple[int, list[str]]] = {}
        for number, line in lines:
            keyword, *words = line.split()
            if keyword not in KEYWORDS:
                raise InputError(f"line {number}: {keyword[:40]!r} is not a keyword of LIBSVM")
            if keyword in self._lines:
                raise InputError(f"line {number} gives {keyword} a second time")
            self._lines[keyword] = number, words

    def __contains__(self, keyword: str) -> bool:
        return keyword in self._lines

    def word(self, keyword: str) -> str:
        return self._words(keyword, 1)[1][0]

    def floats(self, keyword: str, count: int) -> Floats:
        number, words = self._words(keyword, count)
        return np.array(_numbers(float, words, number), np.float64)

    def ints(self, keyword: str, count: int) -> Ints:
        number, words = self._words(keyword, count)
        return np.array(_numbers(int, words, number), np.int64)

    def _words(self, keyword: str, count: int) -> tuple[int, list[str]]:
        if keyword not in self._lines:
            raise InputError(f"it has no line for {keyword}")
        number, words = self._lines[keyword]
        if len(words) != count:
            raise InputError(f"line {number}: {keyword} has {len(words)} values, not {count}")
        return number, words


def _numbers(kind: Callable[[str], Number], words: list[str], line: int) -> list[Number]:
    """`words` as finite floats, or as integers that a C int holds."""
    what, limit = ("a 32-bit integer", LARGEST_INT) if kind is int else ("a number", math.inf)
    values = []
    for word in words:
        try:
            value = kind(word)
        except ValueError:
            raise InputError(f"line {line}: {word[:40]!r} is not {what}") from None
        if not (-limit - 1 <= value <= limit and math.isfinite(value)):
            raise InputError(f"line {line}: {word[:40]!r} is out of range for {what}")
        values.append(value)
    return values


def _fields(text: str) -> dict[str, Any]:
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1)]
    if lines[-1][1]:  # a vector that was cut short would look like any other
        raise InputError("its last line has no line end, so it may be truncated")
    lines = [(number, line) for number, line in lines if line]
    start = next((k for k, (_, line) in enumerate(lines) if line == "SV"), None)
    header = _Header(lines[:start])
    if start is None:
        raise InputError('it is truncated: the line "SV" is missing')
    body = lines[start + 1 :]

    kind = option("svm_type", header.word("svm_type"), TYPES)
    kernel = _kernel(header)
    count, size = header.ints("nr_class", 1).item(), header.ints("total_sv", 1).item()
    if count < 1 or (count != 2 and kind not in CLASSIFIERS):
        raise InputError(f"a model of type {kind} cannot have nr_class {count}")
    if size != len(body):
        raise InputError(f"it has {len(body):,} support vectors, but total_sv is {size:,}")
    rho = header.floats("rho", math.comb(count, 2))
    coef, vectors = _support_vectors(body, count - 1)

    fields: dict[str, Any] = {"kernel": kernel, "any_width": True}
    fields["metadata"] = {"svm_type": kind}
    if isinstance(kernel, Precomputed):
        serials = _serial_numbers(vectors, body)
        fields |= {"vectors": serials - 1, "n_features": int(serials.max(initial=1))}
    else:
        zero_based = bool((vectors.indices == 0).any())
        vectors = _from_index(vectors, 0 if zero_based else 1)
        fields |= {"vectors": vectors, "n_features": vectors.shape[1]}
        if zero_based:
            fields["metadata"]["schema"] = {"n_features": vectors.shape[1], "zero_based": True}

    if kind in CLASSIFIERS:
        return fields | _classifier(header, coef, rho)
    if kind in REGRESSORS:
        if "probA" in header:
            fields["metadata"]["laplace_scale"] = header.floats("probA", 1).item()
        return fields | {"coef": coef[:, 0], "b": -rho.item()}
    if "prob_density_marks" in header:
        fields["probability"] = DensityMarks(header.floats("prob_density_marks", MARKS))
    return fields | {"coef": coef[:, 0], "b": _strict(-rho.item()), "classes": np.array([-1, 1])}


def _kernel(header: _Header) -> Kernel:
    kind, names = KERNELS[option("kernel_type", header.word("kernel_type"), KERNELS)]
    return kind(**{name: header.floats(name, 1).item() for name in names})


def _support_vectors(body: list[tuple[int, str]], columns: int) -> tuple[Floats, Sparse]:
    """The coefficients, and the vectors with a column for every index from 0."""
    coef: list[list[float]] = []
    indices: list[int] = []
    values: list[float] = []
    starts = [0]
    for number, line in body:
        words = line.split()
        entries = [word.partition(":") for word in words[columns:]]
        if len(words) < columns or not all(colon for _, colon, _ in entries):
            raise InputError(
                f"line {number}: a support vector is nr_class − 1 = {columns} coefficients, "
                "then index:value pairs"
            )
        coef.append(_numbers(float, words[:columns], number))
        own = _numbers(int, [index for index, _, _ in entries], number)
        if any(before >= after for before, after in zip([-1, *own], own, strict=False)):
            raise InputError(f"line {number}: the indices must rise, from 0 or more")
        if own and own[-1] > MAX_FEATURE_INDEX:
            raise InputError(
                f"line {number} has a feature index above the limit of {MAX_FEATURE_INDEX:,}"
            )
        indices += own
        values += _numbers(float, [value for _, _, value in entries], number)
        starts.append(len(indices))
    shape = len(body), max(indices, default=0) + 1
    vectors = sp.csr_matrix((np.array(values), np.array(indices, np.int64), starts), shape)
    return np.array(coef, np.float64).reshape(len(body), columns), vectors


def _from_index(vectors: Sparse, first: int) -> Sparse:
    """The vectors with the feature `first` as their column 0."""
    shape = vectors.shape[0], max(vectors.shape[1] - first, 1)
    return sp.csr_matrix((vectors.data, vectors.indices - first, vectors.indptr), shape)


def _serial_numbers(vectors: Sparse, body: list[tuple[int, str]]) -> Ints:
    """With a precomputed kernel each vector is "0:k", for the k-th training sample."""
    serials = vectors[:, 0].toarray().ravel()
    valid = (serials >= 1) & (serials <= LARGEST_INT) & (serials % 1 == 0)
    if not valid.all():
        raise InputError(
            f"line {body[valid.argmin()][0]}: with a precomputed kernel a support vector is "
            "0:k, where k counts the training samples from 1"
        )
    return serials.astype(np.int64)


def _classifier(header: _Header, coef: Floats, rho: Floats) -> dict[str, Any]:
    count = coef.shape[1] + 1
    labels, counts = header.ints("label", count), header.ints("nr_sv", count)
    if len(np.unique(labels)) < count:
        raise InputError("it lists a label twice")
    if counts.min() < 0 or counts.sum() != len(coef):
        raise InputError(f"nr_sv does not add up to its {len(coef):,} support vectors")
    if count == 1:  # trained on a single class, which it always predicts
        return {"coef": np.zeros(len(coef)), "b": 0.0, "classes": labels.repeat(2)}

    turned = count == 2 and labels[0] > labels[1]
    fields: dict[str, Any]
    if count > 2:
        fields = {"coef": -coef, "b": rho, "classes": labels, "counts": counts}
    elif turned:
        fields = {"coef": coef[:, 0], "b": _strict(-rho.item()), "classes": np.sort(labels)}
    else:
        fields = {"coef": -coef[:, 0], "b": rho.item(), "classes": labels}
    if "probA" in header or "probB" in header:
        # LIBSVM's log-odds of its second label are A·(its decision value) + B.
        A, B = header.floats("probA", len(rho)), header.floats("probB", len(rho))
        fields["probability"] = LibsvmSigmoids(-A, -B if turned else B)
    return fields


def _strict(b: float) -> float:
    """The bias at which our rule f ≥ 0 is LIBSVM's f > 0: the float just below `b`."""
    return math.nextafter(b, -math.inf)

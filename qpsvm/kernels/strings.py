"""A kernel on strings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from qpsvm.errors import InputError
from qpsvm.kernels.algebra import Kernel
from qpsvm.kernels.gram import FeatureGram, Gram
from qpsvm.runtime.rational import fractions
from qpsvm.runtime.validation import Ints, Matrix, Objects, Samples, integer, is_sparse


@dataclass(frozen=True)
class Spectrum(Kernel):
    """K(s, t) = Σᵤ #(u in s)·#(u in t), over all strings u of k characters. X is a list of strings.

    Occurrences may overlap, and case and spaces count.
    """

    k: int = 3
    domain = "strings"
    psd = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", integer("k", self.k))

    def check(self, X: Samples, name: str = "X") -> Matrix:
        # An array of objects, since one of fixed width would pad every string to the longest.
        listed = isinstance(X, Iterable) and not isinstance(X, str) and not is_sparse(X)
        strings = np.array(X if listed else [], dtype=object)
        if strings.shape[1:] not in ((), (1,)) or strings.ndim == 0 or strings.size == 0:
            raise InputError(f"{self} needs {name} to be a list of strings, one for each sample")
        for row, value in enumerate(strings.flat):
            if not isinstance(value, str):
                raise InputError(f"{self} needs strings, but row {row} of {name} is {value!r}")
        return strings.ravel()

    def gram(self, X: Matrix, Z: Matrix | None = None) -> Gram:
        if Z is None:
            return FeatureGram(substring_counts(X, self.k))
        counts = substring_counts([*X, *Z], self.k)
        return FeatureGram(counts[: len(X)], counts[len(X) :])

    def rational(self, X: Matrix) -> Objects:
        return fractions(self.gram(X).full())


def substring_counts(strings: Sequence[str] | Objects, k: int) -> Matrix:
    """How often each substring of length k occurs in each string, for those that occur at all."""
    lengths = np.array([len(string) for string in strings])
    windows = np.maximum(lengths - k + 1, 0)
    if not windows.any():
        return np.zeros((len(lengths), 1))
    text = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), "<u4")
    letters, base = _ranks(text)

    # Read the k letters from each position as one number, renumbering before it would overflow.
    codes, size = np.zeros(len(text) - k + 1, np.int64), 1
    for offset in range(k):
        if size * base >= 2**63:
            codes, size = _ranks(codes)
        codes = codes * base + letters[offset : offset + len(codes)]
        size *= base

    # Keep the windows that lie within one string.
    edges = np.concatenate([[0], np.cumsum(windows)])
    starts = np.arange(edges[-1]) + np.repeat(np.cumsum(lengths) - lengths - edges[:-1], windows)
    columns, width = _ranks(codes[starts])
    counts = sp.csr_matrix((np.ones(len(columns)), columns, edges), (len(lengths), width))
    counts.sum_duplicates()
    return counts.toarray() if 4 * counts.nnz > len(lengths) * width else counts


def _ranks(values: NDArray[np.integer]) -> tuple[Ints, int]:
    """Each value's position among the distinct values, and the number of those."""
    if values.max() < 4 * len(values):  # a table is then quicker than sorting
        ranks = np.cumsum(np.bincount(values) > 0)
        return ranks[values] - 1, int(ranks[-1])
    distinct, positions = np.unique(values, return_inverse=True)
    return positions, len(distinct)

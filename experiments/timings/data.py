"""The benchmark's data: generated, or read from a folder of LIBSVM files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn import datasets
from sklearn.datasets import load_svmlight_file, make_classification, make_friedman1
from sklearn.preprocessing import normalize, scale

C_VALUES = {"magic04": (1, 100), "a9a": (1,), "mushrooms": (1,), "bank32nh": (3,)}  # or else 10


@dataclass(frozen=True)
class Set:
    """Standardised features, unless they are sparse; and labels, or a standardised target."""

    name: str
    X: object
    labels: np.ndarray
    regression: bool = False

    @property
    def y(self):
        """The target, or the lower half of the classes against the upper half."""
        if self.regression:
            return self.labels
        classes = np.unique(self.labels)
        return np.where(self.labels >= classes[len(classes) // 2], 1.0, -1.0)


@dataclass(frozen=True)
class Data:
    folder: Path | None
    quick: bool

    def size(self, n):
        return min(n, 120 + n // 1000) if self.quick else n

    def sets(self, least=0, most=np.inf):
        """The folder's sets, or else generated ones, with this many rows."""
        if self.folder:
            paths = sorted(path for path in self.folder.iterdir() if path.is_file())
            found = (read(path) for path in paths if path.suffix not in (".t", ".md", ".csv"))
            return [s for s in found if least <= len(s.labels) <= most]
        makers = [
            (300, self.blobs, 10),
            (1000, self.blobs, 30),
            (5000, self.blobs, 50),
            (20_000, self.blobs, 10),
            (10_000, self.friedman, 8),
        ]
        return [make(n, d) for n, make, d in makers if least <= n <= most]

    def blobs(self, n, d, classes=2, noise=0.03, apart=1.0):
        """Gaussian clusters, with a share `noise` of random labels."""
        X, y = make_classification(
            self.size(n),
            d,
            n_informative=min(d, 8),
            n_redundant=0,
            n_classes=classes,
            flip_y=noise,
            class_sep=apart,
            random_state=n + d,
        )
        return Set(f"blobs {len(y):,} × {d}", scale(X), y)

    def friedman(self, n, d):
        """Friedman's first regression problem."""
        X, y = make_friedman1(self.size(n), d, noise=1.0, random_state=n)
        return Set(f"friedman {len(y):,} × {d}", scale(X), scale(y), regression=True)

    def others(self):
        """Sets of other kinds than those that development used."""
        rng, size = np.random.default_rng(2027), self.size
        hastie = datasets.make_hastie_10_2(size(12_000), random_state=1)
        board = rng.uniform(0, 4, (size(15_000), 2))
        squares = (board.astype(int).sum(axis=1) + (rng.random(len(board)) < 0.05)) % 2
        tails = rng.standard_t(3, (size(10_000), 25))
        odds = tails[:, :5].sum(axis=1) + tails[:, 5] * tails[:, 6] + rng.logistic(size=len(tails))
        X, y = datasets.make_friedman3(size(8000), noise=0.1, random_state=1)
        return [
            Set("Hastie 10.2", *hastie),
            Set("chessboard", scale(board), squares),
            Set("heavy tails", scale(tails), odds > 0),
            Set("friedman 3", scale(X), scale(y), regression=True),
        ]

    def text(self, n, d, words=50):
        """Unit tf-idf rows of Zipf-distributed words, labelled by a noisy linear rule."""
        n, d, rng = self.size(n), self.size(d), np.random.default_rng(n)
        frequency = 1 / np.arange(1, d + 1)
        used = rng.choice(d, n * words, p=frequency / frequency.sum())
        X = sp.csr_matrix((np.ones(n * words), (np.repeat(np.arange(n), words), used)), (n, d))
        X = normalize(X @ sp.diags(np.log(n / (1 + np.bincount(X.indices, minlength=d)))))
        f = X @ rng.normal(size=d)
        return Set(f"text {n:,} × {d:,}", X, f + 0.3 * f.std() * rng.normal(size=n) > np.median(f))


def read(path):
    X, y = load_svmlight_file(path)
    regression = len(np.unique(y)) > 26 or bool((y % 1).any())
    if X.nnz > 0.2 * X.shape[0] * X.shape[1]:
        X = scale(X.toarray())
    else:  # LIBSVM takes only 32-bit indices
        X = sp.csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)
    return Set(path.name.split(".")[0], X, scale(y) if regression else y, regression)

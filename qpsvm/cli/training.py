"""From a data set to the X and y of a problem: the classes, the sample and the scaling."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from qpsvm.cli.options import Kind, Settings
from qpsvm.datasets import Dataset
from qpsvm.datasets.columns import folded
from qpsvm.datasets.dataset import counted, listed
from qpsvm.datasets.gaps import refilled
from qpsvm.errors import InputError, TooLargeError
from qpsvm.runtime.validation import Floats, Ints, Labels, Mask, Matrix, Sparse, dense, is_sparse

MAX_CLASSES = 1000
MAX_CENTRED_ENTRIES = 2**24  # centring fills a sparse matrix in: 128 MiB
MAX_KEPT_COLUMNS = 1000


@dataclass(frozen=True)
class Training:
    """The rows to train on, what was done to them, and what a model needs to do the same."""

    X: Matrix
    y: Labels
    notes: tuple[str, ...] = ()
    classes: Labels | None = None  # with --positive, y is 0 or 1 and these are their labels
    mean: Floats | None = None
    scale: Floats | None = None
    columns: Ints | None = None  # those of the file that X has, if not all
    unscaled: Matrix | None = None  # with --standardize, X as it was before
    filled: Mask | None = None  # with --missing median, the entries of X that are medians

    @property
    def uses_all_rows(self) -> bool:
        """Whether X holds statistics of all rows, so that each fold needs `prepared_by`."""
        return self.unscaled is not None or self.filled is not None

    def prepared_by(self, rows: Ints) -> Matrix:
        """All of X, prepared in the same way, but with the medians and moments of `rows` alone."""
        X = self.X if self.unscaled is None else self.unscaled
        X = X if self.filled is None else refilled(X, self.filled, rows)
        return X if self.unscaled is None else _standardise(X, rows, self.mean is not None)[0]


def suited(settings: Settings, data: Dataset) -> Settings:
    """`settings`, with the kernel that a file in LIBSVM's precomputed layout holds."""
    if not data.schema.serials:
        return settings
    chosen = settings.kernel.lower() not in (Settings.kernel, "precomputed")
    if chosen or settings.standardize or settings.sample is not None:
        raise InputError(
            f"{data.source} holds a precomputed kernel, so --kernel, --standardize and --sample do "
            "not apply. If its values are features, read it with --zero-based"
        )
    return replace(settings, kernel="precomputed")


def prepare(data: Dataset, settings: Settings, say: Callable[[str], None]) -> Training:
    """Apply --positive, --sample and --standardize, in that order, and `say` what the data are."""
    say(f"Read {data}")
    training = Training(data.X, data.y, filled=data.filled)  # type: ignore[arg-type]
    classifies = settings.formulation != Kind.svr
    if settings.positive is not None:
        training = _against_the_rest(training, settings.positive)
    elif classifies:
        _require_classes(training.y, data.target)
    elif training.y.dtype.kind == "U":
        raise InputError(f"--formulation svr needs numbers, but the target, {data.target}, is text")
    if settings.sample is not None and settings.sample < len(training.y):
        training = _sampled(training, settings.sample, classifies)
    if settings.standardize:
        training = _standardised(training)
    # A linear problem has a weight for every column, used or not. Other kernels count them for γ.
    wide = is_sparse(training.X) and training.X.shape[1] > MAX_KEPT_COLUMNS
    if wide and settings.kernel.lower() == "linear":
        training = _narrowed(training)
    if training.notes:
        say("Prepared: " + "; ".join(training.notes))
    return training


def account(data: Dataset, training: Training) -> dict[str, Any]:
    """What was read and used, for JSON."""
    rows, features = data.X.shape
    return {
        "source": data.source,
        "rows": rows,
        "rows_used": len(training.y),
        "features": features,
        "target": data.target,
        "summary": "; ".join([str(data), *training.notes]),
    }


def _require_classes(y: Labels, target: str) -> None:
    """Refuse a target that is plainly a measurement or a row's name: every pair would be fitted."""
    count = len(np.unique(y))
    advice = "Choose another column with --target, or regression with --formulation svr"
    if count > 10 and (y.dtype.kind == "f" or count > len(y) / 2):
        raise InputError(
            f"the target, {target}, has {count:,} different values in {len(y):,} "
            f"rows, which do not look like classes. {advice}"
        )
    if count > MAX_CLASSES:
        raise TooLargeError(
            f"the target, {target}, has {count:,} classes; the limit is {MAX_CLASSES:,}. {advice}"
        )


def _against_the_rest(training: Training, name: str) -> Training:
    labels = np.unique(training.y)
    if labels.dtype.kind == "U":
        chosen = np.array([folded(label) == folded(name) for label in labels.tolist()])
    else:
        try:
            chosen = labels == float(name)
        except ValueError:
            chosen = np.zeros(len(labels), bool)
    if not chosen.any():
        raise InputError(
            f"--positive {name!r} is not among the labels: {listed([*map(str, labels)])}"
        )
    if chosen.all():
        raise InputError(f"every row has the label {name!r}; two classes are needed")
    positive = labels[chosen][0]
    classes = np.array(
        [labels[~chosen][0], positive] if len(labels) == 2 else [f"not {positive}", str(positive)]
    )
    y = (training.y == positive).astype(np.int64)
    note = f"{positive} ({y.sum():,}) against {classes[0]} ({len(y) - y.sum():,})"
    return replace(training, y=y, classes=classes, notes=(*training.notes, note))


def _sampled(training: Training, size: int, classifies: bool) -> Training:
    order = np.random.default_rng(0).permutation(len(training.y))
    if classifies:  # one row of each class goes first, so that no class is lost
        firsts = np.unique(training.y[order], return_index=True)[1]
        if size < len(firsts):
            raise InputError(f"--sample {size} is too few rows for {len(firsts)} classes")
        order = np.concatenate([order[firsts], np.delete(order, firsts)])
    rows = np.sort(order[:size])
    notes = (*training.notes, f"a sample of {size:,} rows")
    filled = None if training.filled is None else training.filled[rows]
    return replace(training, X=training.X[rows], y=training.y[rows], filled=filled, notes=notes)


def _narrowed(training: Training) -> Training:
    used, X = _used_columns(training.X)
    if not (X.nnz and (unused := training.X.shape[1] - len(used))):
        return training
    note = f"left out {counted(unused, 'feature')} that no row uses"
    unscaled = None if training.unscaled is None else _used_columns(training.unscaled)[1]
    return replace(training, X=X, unscaled=unscaled, columns=used, notes=(*training.notes, note))


def _used_columns(X: Sparse) -> tuple[Ints, Sparse]:
    """The columns in which a sparse X has entries, and X without the others."""
    used, position = np.unique(X.indices, return_inverse=True)
    return used, sp.csr_matrix((X.data, position, X.indptr), (X.shape[0], len(used)))


def _standardised(training: Training) -> Training:
    unscaled = training.X
    centre = not is_sparse(unscaled) or math.prod(unscaled.shape) <= MAX_CENTRED_ENTRIES
    X, mean, scale = _standardise(unscaled, slice(None), centre)
    note = "standardised" if centre else "scaled to variance 1, but not centred, to stay sparse"
    notes = (*training.notes, note)
    return replace(training, X=X, unscaled=unscaled, mean=mean, scale=scale, notes=notes)


def _standardise(
    X: Matrix, rows: Ints | slice, centre: bool
) -> tuple[Matrix, Floats | None, Floats]:
    """(X − mean) / scale, and those two moments of X[rows]. Without `centre`, X stays sparse."""
    if centre:
        X = dense(X)
        mean, scale = _moments(X[rows])
        return (X - mean) / scale, mean, scale
    # Only the columns in use, since the moments take several vectors of that length.
    X = sp.csr_matrix(X)
    used, narrow = _used_columns(X)
    scale = np.ones(X.shape[1])
    if len(used):
        scale[used] = _moments(narrow[rows])[1]
    return sp.csr_matrix((X.data / scale[X.indices], X.indices, X.indptr), X.shape), None, scale


def _moments(X: Matrix) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation, where a constant column gets 1."""
    from sklearn.preprocessing import StandardScaler

    with np.errstate(over="ignore", invalid="ignore"):
        scaler = StandardScaler(with_mean=False).fit(X)
    if not np.isfinite(scaler.var_).all():
        raise InputError("a feature is too large to standardise: its variance overflows")
    return scaler.mean_, scaler.scale_

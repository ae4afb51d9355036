"""From a data set to the X and y of a problem: the classes, the sample and the scaling."""

import csv
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from qpsvm.cli.names import Target
from qpsvm.cli.options import Settings
from qpsvm.cli.problem import Problem
from qpsvm.cli.scaling import standardise, used_columns
from qpsvm.datasets import Dataset
from qpsvm.datasets.columns import folded
from qpsvm.datasets.dataset import counted, listed
from qpsvm.datasets.gaps import refilled
from qpsvm.errors import InputError, TooLargeError
from qpsvm.formulations.inputs import ClassWeight, class_weights
from qpsvm.kernels import Kernel, Linear, Precomputed
from qpsvm.runtime.validation import (
    Floats,
    Ints,
    Labels,
    Mask,
    Matrix,
    dense,
    is_sparse,
    number,
)

MAX_CLASSES = 1000
MAX_CENTRED_ENTRIES = 2**24  # centring fills a sparse matrix in: 128 MiB
MAX_KEPT_COLUMNS = 1000
FEW_CLASSES = 10  # so few values are taken for classes, even fractions or in as few rows


@dataclass(frozen=True)
class Training:
    """The rows to train on, what was done to them, and what a model needs to do the same."""

    X: Matrix
    y: Labels
    notes: tuple[str, ...] = ()
    classes: Labels | None = None  # with --positive or --levels, y holds positions in these
    mean: Floats | None = None
    scale: Floats | None = None
    columns: Ints | None = None  # those of the file that X has, if not all
    unscaled: Matrix | None = None  # with --standardize, X as it was before
    filled: Mask | None = None  # with --missing median, the entries of X that are medians
    group: Labels | None = None  # of each row, for a ranking
    factors: Mapping[Any, float] | str | None = None  # --class-weight, by the values of y

    @property
    def class_weight(self) -> ClassWeight:
        """The weights of the classes that these rows have."""
        if not isinstance(self.factors, Mapping):
            return self.factors
        return {label: self.factors.get(label, 1.0) for label in np.unique(self.y).tolist()}

    @property
    def weights(self) -> Floats | None:
        """The weight of each row's class, if classes have weights."""
        if self.factors is None:
            return None
        labels, codes, sizes = np.unique(self.y, return_inverse=True, return_counts=True)
        return class_weights(self.class_weight, labels, sizes)[codes]

    def part(self, kernel: Kernel, rows: Ints) -> Self:
        """Only these rows. Of a precomputed kernel, also only their columns."""
        group = None if self.group is None else self.group[rows]
        filled = None if self.filled is None else self.filled[rows]
        X = kernel.subset(self.X, rows, rows)
        return replace(self, X=X, y=self.y[rows], group=group, filled=filled, unscaled=None)

    @property
    def uses_all_rows(self) -> bool:
        """Whether X holds statistics of all rows, so that each fold needs `prepared_by`."""
        return self.unscaled is not None or self.filled is not None

    def prepared_by(self, rows: Ints) -> Self:
        """All rows, prepared in the same way, but with the medians and moments of `rows` alone."""
        X = self.X if self.unscaled is None else self.unscaled
        X = X if self.filled is None else refilled(X, self.filled, rows)
        X = X if self.unscaled is None else standardise(X, rows, self.mean is not None)[0]
        return replace(self, X=X)

    def noting(self, note: str) -> Self:
        return replace(self, notes=(*self.notes, note))


def prepare(
    data: Dataset, problem: Problem, settings: Settings, say: Callable[[str], None]
) -> Training:
    """Settle the labels, apply --sample and then --standardize, and `say` what the data are."""
    say(f"Read {data}")
    if problem.is_precomputed:
        Precomputed().gram(dense(data.X))  # raises unless X is square
        if settings.sample or problem.target is Target.UNUSED and settings.positive is not None:
            option = "--sample" if settings.sample else "--positive"
            raise InputError(f"{option} would leave out rows, which a precomputed kernel needs")
        data = replace(data, X=dense(data.X))
    training = _labelled(data, problem, settings)
    if settings.class_weight:
        training = _weighted(training, settings.class_weight)
    if settings.sample is not None and settings.sample < len(training.y):
        training = _sampled(training, settings.sample, problem)
    if settings.standardize:
        training = standardised(training)
    # A linear function has a weight for every column, used or not. Other kernels count them for γ.
    wide = is_sparse(training.X) and training.X.shape[1] > MAX_KEPT_COLUMNS
    if wide and isinstance(problem.kernel, Linear) and problem.name != "svdd":  # it has distances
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


def _labelled(data: Dataset, problem: Problem, settings: Settings) -> Training:
    """The rows, with y as the formulation needs it."""
    target = problem.target
    if data.y is None:
        return Training(data.X, np.ones(data.X.shape[0]), filled=data.filled)
    training = Training(data.X, data.y, filled=data.filled, group=data.group)
    if data.group is not None:
        training = training.noting(f"ranked within {counted(len(np.unique(data.group)), 'group')}")
    if settings.positive is not None:
        training = _against_the_rest(training, settings.positive)
        return _alone(training, problem.kernel) if target is Target.UNUSED else training
    if target is Target.UNUSED:
        return training.noting("the target is not used")
    if settings.levels is not None:
        return _in_levels(training, settings.levels)
    if data.y.dtype.kind == "U" and target not in (Target.PAIRS, Target.CLASSES):
        remedy = "" if target is Target.VALUES else ". Give its order, as in --levels low,mid,high"
        raise InputError(
            f"--formulation {problem.name} needs numbers, but the target, {data.target}, "
            f"is text{remedy}"
        )
    if target.has_classes:
        _require_classes(data.y, data.target)
    return training


def _require_classes(y: Labels, target: str) -> None:
    """Refuse a target that is plainly a measurement or a row's name: every pair would be fitted."""
    count = len(np.unique(y))
    advice = "Choose another column with --target, or regression with --formulation svr"
    if count > FEW_CLASSES and (y.dtype.kind == "f" or count > len(y) / 2):
        raise InputError(
            f"the target, {target}, has {count:,} different values in {len(y):,} "
            f"rows, which do not look like classes. {advice}"
        )
    if count > MAX_CLASSES:
        raise TooLargeError(
            f"the target, {target}, has {count:,} classes; the limit is {MAX_CLASSES:,}. {advice}"
        )


def _position(option: str, name: str, labels: Labels) -> int:
    """Where among `labels` the one is that the user calls `name`."""
    if labels.dtype.kind == "U":
        chosen = np.array([folded(label) == folded(name) for label in labels.tolist()])
    else:
        try:
            chosen = labels == float(name)
        except ValueError:
            chosen = np.zeros(len(labels), bool)
    if not chosen.any():
        raise InputError(
            f"{option} {name!r} is not among the labels: {listed([*map(str, labels)])}"
        )
    return int(chosen.argmax())


def class_factors(entries: Sequence[str], labels: Labels) -> dict[int, float] | str:
    """What --class-weight asks for: "balanced", or a weight for some positions in `labels`."""
    if list(entries) == ["balanced"]:
        return "balanced"
    factors: dict[int, float] = {}
    for entry in entries:
        name, equals, text = entry.rpartition("=")  # a label may have an = of its own
        try:
            weight = number("a weight", float(text if equals else "nan"))
        except ValueError:
            raise InputError(
                "--class-weight takes LABEL=WEIGHT with a positive weight, or only "
                f"'balanced', not {entry!r}"
            ) from None
        if (k := _position("--class-weight", name, labels)) in factors:
            raise InputError(f"--class-weight names {name!r} twice")
        factors[k] = weight
    return factors


def _weighted(training: Training, entries: Sequence[str]) -> Training:
    values = np.unique(training.y)
    labels = values if training.classes is None else training.classes
    factors = class_factors(entries, labels)
    if isinstance(factors, str):
        return replace(training, factors=factors).noting("classes weighted to balance")
    note = "weights " + listed([f"{weight:g} for {labels[k]}" for k, weight in factors.items()])
    return replace(training, factors={values[k].item(): w for k, w in factors.items()}).noting(note)


def _in_levels(training: Training, levels: str) -> Training:
    labels, codes = np.unique(training.y, return_inverse=True)
    order = [_position("--levels", name.strip(), labels) for name in next(csv.reader([levels]))]
    if sorted(order) != list(range(len(labels))):
        raise InputError(f"--levels must name each label once: {listed([*map(str, labels)])}")
    training = replace(training, y=np.argsort(order)[codes], classes=labels[order])
    return training.noting("levels " + " < ".join(map(str, labels[order])))


def _alone(training: Training, kernel: Kernel) -> Training:
    """Only the rows of the positive class."""
    return training.part(kernel, np.flatnonzero(training.y)).noting("trained on the former alone")


def _against_the_rest(training: Training, name: str) -> Training:
    labels = np.unique(training.y)
    chosen = np.arange(len(labels)) == _position("--positive", name, labels)
    if chosen.all():
        raise InputError(f"every row has the label {name!r}; two classes are needed")
    positive = labels[chosen][0]
    classes = np.array(
        [labels[~chosen][0], positive] if len(labels) == 2 else [f"not {positive}", str(positive)]
    )
    y = (training.y == positive).astype(np.int64)
    note = f"{positive} ({y.sum():,}) against {classes[0]} ({len(y) - y.sum():,})"
    return replace(training, y=y, classes=classes).noting(note)


def _sampled(training: Training, size: int, problem: Problem) -> Training:
    order = np.random.default_rng(0).permutation(len(training.y))
    if problem.target.has_classes:  # one row of each class goes first, so that no class is lost
        firsts = np.unique(training.y[order], return_index=True)[1]
        if size < len(firsts):
            raise InputError(f"--sample {size} is too few rows for {len(firsts)} classes")
        order = np.concatenate([order[firsts], np.delete(order, firsts)])
    return training.part(problem.kernel, np.sort(order[:size])).noting(f"a sample of {size:,} rows")


def _narrowed(training: Training) -> Training:
    used, X = used_columns(training.X)
    if not (X.nnz and (unused := training.X.shape[1] - len(used))):
        return training
    note = f"left out {counted(unused, 'feature')} that no row uses"
    unscaled = None if training.unscaled is None else used_columns(training.unscaled)[1]
    return replace(training, X=X, unscaled=unscaled, columns=used).noting(note)


def standardised(training: Training) -> Training:
    """The same rows with variance 1 in each feature, and mean 0 if there is room for that."""
    unscaled = training.X
    centre = not is_sparse(unscaled) or math.prod(unscaled.shape) <= MAX_CENTRED_ENTRIES
    X, mean, scale = standardise(unscaled, slice(None), centre)
    note = "standardised" if centre else "scaled to variance 1, but not centred, to stay sparse"
    return replace(training, X=X, unscaled=unscaled, mean=mean, scale=scale).noting(note)

"""Labels, weights and the choice of slack, as the formulations share them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.declaration import Penalty, Symbol
from qpsvm.declaration.symbol import Expression
from qpsvm.errors import InputError, TooLargeError
from qpsvm.kernels.algebra import KernelLike, as_kernel
from qpsvm.runtime.validation import (
    Floats,
    Ints,
    Labels,
    Samples,
    column,
    flag,
    number,
    option,
    vector,
)

ClassWeight: TypeAlias = Mapping[Any, float] | str | None  # the keys are labels of any kind

MAX_ROWS = 5_000_000  # a solve takes a few hundred bytes for each
AT_LIMIT = 1e-15  # relative: a ν or C that is computed to be on its limit may round past it


def count(X: Samples, kernel: KernelLike) -> int:
    """The number of samples in X."""
    shape: tuple[int, ...] = getattr(X, "shape", ())
    return shape[0] if len(shape) == 2 and shape[0] else as_kernel(kernel).check(X).shape[0]


def encode(y: ArrayLike, n: int, name: str = "y") -> tuple[Labels, Ints]:
    """The distinct labels in order, and each sample's position among them."""
    mixed = isinstance(y, list | tuple) and len({isinstance(label, str) for label in y}) > 1
    y = column(name, np.asarray(y, dtype=object if mixed else None), n)
    if y.dtype.kind in "fc":
        vector(name, y, n)
    elif y.dtype.kind == "O":
        for row, label in enumerate(y):
            if str(label) in ("nan", "<NA>", "None", "NaT") and not isinstance(label, str):
                raise InputError(f"{name} has no label in row {row}")
            if isinstance(label, str) != isinstance(y[0], str):
                raise InputError(
                    f"{name} mixes text and numbers: {y[0]!r} in row 0, {label!r} in row {row}"
                )
        y = np.array(y.tolist())
    return np.unique(y, return_inverse=True)


def two_classes(
    y: ArrayLike, n: int, sample_weight: ArrayLike | None = None, class_weight: ClassWeight = None
) -> tuple[Labels, Floats, Floats | None]:
    """The two labels, y as ±1 with the larger label positive, and each sample's whole weight."""
    classes, codes = encode(y, n)
    if len(classes) == 1:
        raise InputError(f"y has only one class, {classes[0].item()!r}; two are needed")
    if len(classes) > 2:
        shown = ", ".join(map(repr, classes[:5].tolist())) + ", …" * (len(classes) > 5)
        raise InputError(
            f"y has {len(classes)} classes ({shown}) but this formulation takes two; "
            "qpsvm.estimators.SVC takes more"
        )
    weight = weights(sample_weight, n)
    if class_weight is not None:
        per_class = class_weights(class_weight, classes, np.bincount(codes, weight))
        weight = per_class[codes] * (1.0 if weight is None else weight)
    if (totals := np.bincount(codes, weight)).min() == 0:
        raise InputError(
            f"only one class has any weight: sample_weight or class_weight is zero "
            f"on all of class {classes[totals.argmin()].item()!r}"
        )
    return classes, 2.0 * codes - 1, weight


def many_classes(
    y: ArrayLike, n: int, sample_weight: ArrayLike | None
) -> tuple[Labels, Ints, Floats | None]:
    """The labels in order, each sample's position among them, and the weights."""
    classes, codes = encode(y, n)
    if len(classes) == 1:
        raise InputError(f"y has only one class, {classes[0].item()!r}; two are needed")
    require_rows(n * len(classes), "samples × classes", "Is y a measurement? Then use regression.")
    weight = weights(sample_weight, n)
    if (totals := np.bincount(codes, weight)).min() == 0:
        raise InputError(
            f"sample_weight is zero on all of class {classes[totals.argmin()].item()!r}"
        )
    return classes, codes, weight


def require_rows(count: int, what: str, remedy: str) -> None:
    """Refuse a declaration with too many rows, before they are made."""
    if count > MAX_ROWS:
        raise TooLargeError(f"there are {count:,} {what}; the limit is {MAX_ROWS:,}. {remedy}")


def class_weights(class_weight: ClassWeight, classes: Labels, totals: Floats | Ints) -> Floats:
    """A weight for each class, from a mapping or "balanced"; `totals` are their weighted sizes."""
    if not isinstance(class_weight, Mapping):
        option("class_weight, unless it maps labels to weights,", class_weight, ("balanced",))
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    labels = classes.tolist()
    if unknown := [label for label in class_weight if label not in labels]:
        raise InputError(
            f"class_weight names {unknown[0]!r}, which is not among the labels {labels}"
        )
    return np.array(
        [
            number(f"class_weight[{label!r}]", class_weight.get(label, 1), closed=True)
            for label in labels
        ]
    )


@dataclass(frozen=True, eq=False)
class ClassWeighting:
    """How each sample's whole weight, factors[codes]·own, follows its own weight."""

    codes: Ints
    own: Floats
    factors: Floats
    balanced: bool

    @classmethod
    def of(
        cls, class_weight: ClassWeight, classes: Labels, signs: Floats, weight: Floats | None
    ) -> Self | None:
        """That of two classes with the labels `signs` = ±1; None without a `class_weight`."""
        if class_weight is None:
            return None
        codes = (signs > 0).astype(np.int64)
        own = np.ones(len(codes)) if weight is None else weight.copy()
        factors = class_weights(class_weight, classes, np.bincount(codes, own))
        return cls(codes, own, factors, balanced=not isinstance(class_weight, Mapping))

    def rates(self, change: Floats) -> Floats:
        """The rates of the whole weights, if the samples' own change by so much."""
        if self.balanced:  # a factor is in proportion to all weight over that of its class
            totals, moved = (np.bincount(self.codes, each) for each in (self.own, change))
            relative = moved.sum() / totals.sum() - moved / totals
            change = change + self.own * relative[self.codes]
        return self.factors[self.codes] * change


def weights(sample_weight: ArrayLike | None, n: int) -> Floats | None:
    """Non-negative sample weights, not all zero; None if none were given."""
    if sample_weight is None:
        return None
    weight = vector("sample_weight", sample_weight, n)
    if weight.min() < 0:
        raise InputError(f"sample_weight is negative in row {(weight < 0).argmax()}")
    if not weight.any():
        raise InputError("sample_weight is zero in every row")
    return weight


def weighted(value: Symbol, weight: Floats | None, samples: Ints | None = None) -> Symbol:
    """`value` times the weight of each sample, or of each of `samples`."""
    if weight is None:
        return value
    return value * Symbol("sᵢ", weight if samples is None else weight[samples])


def total(weight: Floats | None, n: int) -> Symbol:
    """The number of samples, where a weight counts as a repeat."""
    return Symbol("n", n if weight is None else weight.sum())


def with_bias(bias: bool, coefficient: Expression) -> dict[str, Expression]:
    """The free variable b, if it is wanted."""
    return {"b": coefficient} if flag("bias", bias) else {}


def slack_penalty(slack: str, C: float, weight: Floats | None, delta: float) -> Penalty:
    """C·ξ for "l1", C·ξ² for "l2", and for "huber" C·ξ²/2δ up to δ, then C·(ξ − δ/2)."""
    price = weighted(Symbol("C", number("C", C)), weight)
    width = Symbol("δ", number("delta", delta))
    if option("slack", slack, ("l1", "l2", "huber")) == "l2":
        return Penalty(ridge=1 / (2 * price))
    return Penalty(upper=price, ridge=width / price if slack == "huber" else 0)

"""The numbers that a model and its file hold, and the shapes that they must have."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qpsvm.errors import InputError
from qpsvm.kernels import Kernel, Linear
from qpsvm.model.inputs import Input, are_valid, as_inputs
from qpsvm.model.libsvm_probability import DensityMarks
from qpsvm.model.probability import Sigmoids
from qpsvm.model.weights import count_features
from qpsvm.runtime.validation import Floats, Ints, Labels, Matrix, flag, is_sparse


@dataclass(frozen=True, eq=False, repr=False)
class Fields:
    """What `Model` describes. These names and their defaults are part of the file format."""

    kernel: Kernel
    vectors: Matrix
    coef: Floats
    b: Floats | float
    w: Matrix | None = None
    classes: Labels | None = None
    n_features: int | None = None
    feature_names: tuple[str, ...] | None = None
    sphere: bool = False
    counts: Ints | None = None
    mean: Floats | None = None
    scale: Floats | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    break_ties: bool = False
    origin: Floats | None = None
    thresholds: Floats | None = None
    columns: Ints | None = None
    beta: Floats | None = None
    probability: Sigmoids | DensityMarks | None = None
    inputs: tuple[Input, ...] | None = None
    any_width: bool = False

    def check(self) -> None:
        """The compiled kernels trust shapes, so those of a file must agree with each other."""
        if not (isinstance(self.kernel, Kernel) and isinstance(self.metadata, dict)):
            raise InputError("the model needs a Kernel as its kernel and a dict as its metadata")
        flag("break_ties", self.break_ties)
        if self.origin is not None and not self.sphere:
            raise InputError("only the model of a ball has an origin")
        if is_sparse(self.w) and (self.sphere or not isinstance(self.kernel, Linear)):
            raise InputError("only the w of a linear function can be sparse")
        size, d = self.vectors.shape[0], self.n_features
        count = 2 if self.counts is None else len(self.counts)
        others, pairs = ((), ()) if count == 2 else ((count - 1,), (math.comb(count, 2),))
        if self.counts is None and np.ndim(self.b) == 1:
            others = pairs = (count := np.size(self.b),)
        if self.thresholds is not None:
            count = np.size(self.thresholds) + 1
        if (self.columns is None) != (self.beta is None):
            raise InputError("the model needs both columns and beta, or neither")
        n_columns = 0 if self.columns is None else np.size(self.columns)
        shapes = {
            "thresholds": (count - 1,) if pairs == () else None,
            "columns": (n_columns,),
            "beta": (n_columns, *pairs),
            "vectors": (size, d)[: self.vectors.ndim],
            "coef": (size, *others),
            "b": pairs,
            "w": (self._n_weights, *(pairs or (1,) * is_sparse(self.w))),
            "origin": (self._n_weights,),
            "classes": (count,),
            "feature_names": (d,),
            "mean": (d,),
            "scale": (d,),
        }
        for name, shape in shapes.items():
            value = getattr(self, name)
            if (value is not None or name in ("coef", "b")) and np.shape(value) != shape:
                raise InputError(f"the model's {name} has shape {np.shape(value)}, not {shape}")
        if self.probability is not None:
            one_for_each_pair = np.size(self.b) == math.comb(count, 2) and self.classes is not None
            if not (one_for_each_pair and isinstance(self.probability, Sigmoids | DensityMarks)):
                raise InputError("the model's probability needs Sigmoids for pairs of classes")
            self.probability.check(np.size(self.b))
        if self.counts is not None and (self.counts.sum() != size or self.counts.min() < 0):
            raise InputError(f"the model's counts do not add up to its {size} vectors")
        if self.columns is not None and not _are_positions(self.columns, d or 0):
            raise InputError(f"the model's columns are not among its {d} features")
        if self.inputs is not None and not are_valid(as_inputs(self.inputs), d):
            raise InputError(f"the model's inputs do not describe its {d} features")

    @property
    def _n_weights(self) -> int:
        return 0 if self.w is None else count_features(self.kernel, self.n_features or 0)


def _are_positions(values: Ints, size: int) -> bool:
    values = np.asarray(values)
    return values.dtype.kind in "iu" and bool(((values >= 0) & (values < size)).all())

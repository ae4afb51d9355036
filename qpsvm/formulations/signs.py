"""Declare any two-class formulation on any two labels. It sees them as −1 and +1."""

from collections.abc import Callable
from functools import partial
from inspect import Parameter, signature
from typing import Any

import numpy as np

from qpsvm.errors import InputError
from qpsvm.formulations.base import Formulation
from qpsvm.runtime.validation import Floats, Ints, Labels, Mask, Matrix

Make = Callable[..., Formulation]


def declare(
    make: Make,
    X: Matrix,
    positive: Mask,
    labels: Labels,
    weight: Floats | None,
    factors: Floats | None,
    /,
    **arguments: Any,
) -> Formulation:
    """``make(X, y, **arguments)`` with y = +1 where `positive`, else −1. It predicts `labels`.

    `weight` holds the weights of the samples, and `factors` those of the two classes.
    """
    if factors is not None and takes(make, "class_weight"):
        arguments["class_weight"], factors = {-1: factors[0], 1: factors[1]}, None
    arguments |= weighted(weight, factors, positive.astype(np.int64))
    problem = signed(make, X, positive, **arguments)
    problem.classes = labels
    return problem


def weighted(weight: Floats | None, factors: Floats | None, codes: Ints) -> dict[str, Floats]:
    """`sample_weight` as an argument that carries the `factors` of the classes too, if any."""
    if factors is not None:
        weight = factors[codes] * (1 if weight is None else weight)
    return {} if weight is None else {"sample_weight": weight}


def signed(make: Make, X: Matrix, positive: Mask | Ints, /, **arguments: Any) -> Formulation:
    """``make(X, y, **arguments)`` with y = +1 where `positive`, else −1."""
    problem = make(X, np.where(positive, 1, -1), **arguments)
    if problem.classes is not None and problem.classes.tolist() != [-1, 1]:
        raise InputError(
            f"{name_of(make)} gets y as −1 and +1, so it must declare classes=(-1, 1), "
            f"not {tuple(problem.classes.tolist())}"
        )
    return problem


def require_weights(make: Make, by_sample: bool, by_class: bool) -> None:
    """Refuse weights that `make` has no argument for."""
    if not (by_sample or by_class) or takes(make, "sample_weight"):
        return
    if by_sample:
        raise InputError(f"{name_of(make)} takes no sample_weight")
    if by_class and not takes(make, "class_weight"):
        raise InputError(f"{name_of(make)} takes no class_weight, nor a sample_weight to carry it")


def takes(make: Make, name: str) -> bool:
    """Whether `make` can be called with the keyword `name`."""
    parameters = signature(make).parameters
    return name in parameters or any(p.kind is Parameter.VAR_KEYWORD for p in parameters.values())


def name_of(make: Make) -> str:
    """What to call `make` in a message."""
    return getattr(make.func if isinstance(make, partial) else make, "__name__", "the formulation")

"""The argument of an exact path that is a range, and the formulation at each of its values."""

import math
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from qpsvm.errors import InputError
from qpsvm.fitting import Kind, Task
from qpsvm.fitting.task import training_points
from qpsvm.formulations import Formulation, inputs
from qpsvm.formulations.signs import Make, name_of
from qpsvm.runtime.ownership import private
from qpsvm.runtime.validation import Ints, Samples, number
from qpsvm.selection.arguments import Cell, Study


@dataclass(frozen=True)
class Varying:
    """The arguments, of which `argument`, or its entry `key`, runs from `low` to `high`."""

    settings: Mapping[str, Any]
    argument: str
    key: Any
    low: float
    high: float
    n: int

    @classmethod
    def of(cls, settings: Mapping[str, Any], X: Samples) -> "Varying":
        n, ranges = inputs.count(X, settings.get("kernel")), []
        for name, value in settings.items():
            entries = value.items() if isinstance(value, Mapping) else [(None, value)]
            ranges += [(name, k, v) for k, v in entries if isinstance(v, tuple) and len(v) == 2]
        if len(ranges) != 1:
            given = " and ".join(name for name, _, _ in ranges) or "none"
            raise InputError(
                "exactly one argument must be a range (low, high), as in C=(0.01, 100), "
                f"not {given}"
            )
        name, key, ends = ranges[0]
        low, high = (number(f"each end of the range of {name}", end, -math.inf) for end in ends)
        if not low < high:
            raise InputError(f"the range of {name} must rise, not run from {low:g} to {high:g}")
        copies = {k: v if k == "kernel" else deepcopy(v) for k, v in settings.items()}
        return cls(copies, name, key, low, high, n)

    @property
    def name(self) -> str:
        return self.argument if self.key is None else f"{self.argument}[{self.key!r}]"

    def at(self, value: float) -> dict[str, Any]:
        """All arguments at one value."""
        given = dict(self.settings)
        own = given[self.argument]
        given[self.argument] = value if self.key is None else {**own, self.key: value}
        if isinstance(named := given.get("sample_weight"), Mapping):
            given["sample_weight"] = weight = np.ones(self.n)
            for sample, each in named.items():
                if sample not in range(self.n):
                    raise InputError(
                        f"sample_weight names {sample!r}, which is no sample from 0 to {self.n - 1}"
                    )
                weight[int(sample)] = number(f"sample_weight[{sample}]", each, closed=True)
        return given


def unlabelled(make: Make, X: Samples, varying: Varying) -> Callable[[float], Formulation]:
    """A formulation that takes no y, as a function of the value."""
    kernel, class_weight, arguments = Cell.of(varying.at(varying.high))
    arguments |= {} if class_weight is None else {"class_weight": class_weight}
    try:
        signature(make).bind("X", kernel=kernel, **arguments)
    except TypeError as error:
        raise InputError(f"the arguments do not suit {name_of(make)}: {error}") from None
    return partial(_without_y, make, private(training_points(kernel, X)), varying)


def _without_y(make: Make, X: Samples, varying: Varying, value: float) -> Formulation:
    kernel, _, arguments = Cell.of(varying.at(value))
    return make(X, kernel=kernel, **arguments)


def labelled(study: Study, varying: Varying, train: Ints | None) -> Callable[[float], Formulation]:
    """The formulation on the samples `train`, or on all, as a function of the value."""
    task = study.task
    X = private(task.X if train is None else study.at({}).kernel.subset(task.X, train, train))
    samples = np.arange(task.n) if train is None else train
    return partial(_with_y, task, study.settings, varying, X, samples)


def _with_y(
    task: Task, fixed: Mapping[str, Any], varying: Varying, X: Samples, samples: Ints, value: float
) -> Formulation:
    own = {varying.argument: varying.at(value)[varying.argument]}
    if "sample_weight" in own:
        task = replace(task, weight=inputs.weights(own.pop("sample_weight"), task.n))
    kernel, class_weight, arguments = Cell.of({**fixed, **own})
    if task.kind is Kind.PAIRS:  # the formulation would name a missing class by ±1
        inputs.two_classes(task.y[samples], len(samples), task.weights(samples), class_weight)
    factors = None if class_weight is None else task.class_factors(samples, class_weight)
    return task.declare(X, samples, factors, {"kernel": kernel, **arguments})

"""Rebuild the problems that a saved model should solve, and read off its answers.

A file holds a decision function, and nothing of the loss that it was trained with. So the caller
names the problem, and the model only says which kind of problem to expect.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.checks import matching
from qpsvm.checks.claim import Claim
from qpsvm.errors import InputError
from qpsvm.formulations import (
    SVDD,
    EpsilonSVR,
    Formulation,
    NuSVC,
    NuSVR,
    OneClass,
    SoftMargin,
    inputs,
)
from qpsvm.kernels import Linear, Precomputed
from qpsvm.model import Model, column_names
from qpsvm.model.columns import scaled
from qpsvm.model.inputs import as_inputs, encoded
from qpsvm.model.pairs import class_pairs
from qpsvm.model.widths import at_width
from qpsvm.runtime.validation import Floats, Ints, Mask, Matrix, Samples, dense, number, vector
from qpsvm.solving import solve

Declare = Callable[..., Formulation]

SVM_TYPES: dict[str, Declare] = {
    "c_svc": SoftMargin,
    "nu_svc": NuSVC,
    "one_class": OneClass,
    "epsilon_svr": EpsilonSVR,
    "nu_svr": NuSVR,
}
# Coefficients whose sizes sum to ν this nearly are NuSVC's own, and were not divided by ρ.
UNDIVIDED = 1e-6


class Piece(NamedTuple):
    """One function of a model: the samples and targets of its problem, and its part of the sum."""

    key: Hashable
    rows: Ints
    y: Floats
    vectors: Ints
    coef: Floats
    b: float
    w: Matrix | None


def formulation_for(model: Model, labelled: bool) -> Declare:
    """The formulation of a LIBSVM file's type, or the usual one for a model of this shape."""
    if (kind := model.metadata.get("svm_type")) in SVM_TYPES:
        return SVM_TYPES[kind]
    if model.classes is None:
        return EpsilonSVR
    if model.sphere:
        return SVDD
    one_sided = len(model.coef) > 0 and (model.coef > 0).all()
    unlabelled = model.classes.tolist() == [-1, 1] and (one_sided or not labelled)
    return OneClass if unlabelled else SoftMargin


def claims(
    model: Model,
    X: Samples,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None,
    formulation: Declare | None,
    parameters: Mapping[str, Any],
) -> Iterator[Claim]:
    """Each problem of `formulation` with `parameters` on these data, with the model's answer."""
    _require_plain(model)
    if formulation is not None and not callable(formulation):
        raise InputError(f"formulation must be a class such as SoftMargin, not {formulation!r}")
    declare = formulation or formulation_for(model, y is not None)
    name, takes = getattr(declare, "__name__", "this formulation"), signature(declare).parameters
    settings = {k for k in takes if k not in ("X", "y", "kernel")}
    given = [*parameters, *["sample_weight"] * (sample_weight is not None)]
    if unknown := [k for k in given if k not in settings]:
        raise InputError(f"{unknown[0]} does not apply to {name}, which this model is audited as")
    if "y" in takes and y is None:
        raise InputError("audit needs the y that this model was trained on")
    # Without y, nothing else holds the model to the labels that it predicts.
    if "y" not in takes and not _names_the_inside_second(model):
        raise InputError(f"this model does not predict −1 outside and +1 inside, as {name} does")
    if model.metadata.get("svm_type") == "nu_svc" and parameters.get("class_weight") is not None:
        raise InputError("svm-train ignores -w for the type nu_svc, so leave out the class weights")

    model, X = _as_trained(model, X)
    n, parameters = X.shape[0], dict(parameters)
    weight = inputs.weights(sample_weight, n)
    targets = _targets(model, y, n) if "y" in takes else np.zeros(n)
    if (class_weight := parameters.pop("class_weight", None)) is not None:
        codes = targets.astype(np.int64)
        classes = np.asarray(model.classes)
        factors = inputs.class_weights(class_weight, classes, np.bincount(codes, weight))
        weight = factors[codes] * (1.0 if weight is None else weight)
    if declare is NuSVR and model.metadata.get("svm_type") == "nu_svr":
        # LIBSVM's box is [0, C], and ours is [0, C/n].
        C = number("C", parameters.get("C", 1.0))
        parameters["C"] = C * (n if weight is None else weight.sum())

    def declared(piece: Piece) -> Formulation:
        arguments = {"y": piece.y} if "y" in takes else {}
        arguments |= {} if weight is None else {"sample_weight": weight[piece.rows]}
        points = model.kernel.subset(X, piece.rows, piece.rows)
        problem = declare(points, kernel=model.kernel, **arguments, **parameters)
        if problem.sphere != model.sphere or problem.two_classes != (model.classes is not None):
            raise InputError(f"this model does not predict as a solution of {name} does")
        return problem

    data = _Data.of(model, X, np.ones(n) if weight is None else weight)
    for piece in _pieces(model, targets, data.weight > 0):
        yield data.claim(declared(piece), piece)


def _names_the_inside_second(model: Model) -> bool:
    """Whether f ≥ 0 predicts +1 and not −1, or the class that ``fit --positive`` modelled."""
    labels = [] if model.classes is None else model.classes.tolist()
    if "positive" in model.metadata:
        return [str(label) for label in labels[1:]] == [model.metadata["positive"]]
    return labels == [-1, 1]


def _require_plain(model: Model) -> None:
    """Refuse the models whose coefficients do not determine α."""
    model.check()
    if model.classes is not None and len(set(model.classes.tolist())) == 1:
        raise InputError("this model was trained on a single class, so it solves no problem")
    several = model.counts is None and np.ndim(model.b) > 0
    extras = any(part is not None for part in (model.thresholds, model.beta, model.origin))
    if several or extras or model.metadata.get("ranking"):
        raise InputError(
            "audit takes a model of one function, or of one for each pair of classes, whose "
            "coefficients are its multipliers. For this one, pass its solution's alpha to certify"
        )


def _as_trained(model: Model, X: Samples) -> tuple[Model, Matrix]:
    """X as the kernel saw it, and the model with vectors as wide as that."""
    X = encoded(X, as_inputs(model.inputs)) if model.inputs else X
    names = column_names(X)
    if names and model.feature_names and set(model.feature_names) <= set(names):
        X = X[list(model.feature_names)]  # type: ignore  # with names, it is a DataFrame
    points = model.kernel.check(X)
    if isinstance(model.kernel, Precomputed) and points.shape[0] != points.shape[1]:
        raise InputError(f"with a precomputed kernel X must be square, not {points.shape}")
    if model.any_width:
        width = max(points.shape[1], model.n_features or 0)
        points = at_width(points, width)[0]
        vectors = model.vectors if model.vectors.ndim == 1 else at_width(model.vectors, width)[0]
        model = replace(model, vectors=vectors, n_features=width)
    if model.n_features is not None and points.shape[1] != model.n_features:
        raise InputError(
            f"X has {points.shape[1]} columns, but the model was trained on {model.n_features}"
        )
    return model, scaled(points if model.mean is None else dense(points) - model.mean, model.scale)


def _targets(model: Model, y: ArrayLike | None, n: int) -> Floats:
    """y for regression, or else each sample's position among the model's classes."""
    assert y is not None
    if model.classes is None:
        return vector("y", y, n)
    labels, codes = inputs.encode(y, n)
    known = model.classes.tolist()
    if set(labels.tolist()) != set(known):
        raise InputError(
            f"y has the classes {labels.tolist()}, but the model was trained on {sorted(known)}"
        )
    return np.array([known.index(label) for label in labels.tolist()], np.float64)[codes]


def _pieces(model: Model, targets: Floats, counted: Mask) -> Iterator[Piece]:
    if model.counts is None:
        rows, used = np.flatnonzero(counted), np.flatnonzero(model.coef)
        yield Piece(None, rows, targets[rows], used, model.coef[used], float(model.b), model.w)
        return
    labels, biases = np.asarray(model.classes).tolist(), np.ravel(model.b)
    own = np.repeat(np.arange(len(labels)), model.counts)
    for pair, (i, j) in enumerate(class_pairs(len(labels))):
        rows = np.flatnonzero(counted & ((targets == i) | (targets == j)))
        used = np.flatnonzero((own == i) | (own == j))
        coef = model.coef[used, np.where(own[used] == i, j - 1, i)]
        w = None if model.w is None else model.w[:, pair]
        key = tuple(sorted((labels[i], labels[j])))
        yield Piece(key, rows, targets[rows], used[coef != 0], coef[coef != 0], biases[pair], w)


@dataclass(frozen=True)
class _Data:
    """The training data, and which of its rows each of the model's vectors may be."""

    model: Model
    X: Matrix
    weight: Floats
    of_rows: Ints
    of_vectors: Ints

    @classmethod
    def of(cls, model: Model, X: Matrix, weight: Floats) -> "_Data":
        if isinstance(model.kernel, Precomputed):
            return cls(model, X, weight, np.arange(X.shape[0]), np.asarray(model.vectors))
        return cls(model, X, weight, *matching.twins(X, model.vectors))

    def claim(self, problem: Formulation, piece: Piece) -> Claim:
        if piece.w is not None:
            return _of_weights(problem, piece, np.ravel(dense(piece.w)))
        vectors = self.model.vectors[piece.vectors]
        if len(piece.coef) == 1 and isinstance(self.model.kernel, Linear):  # as `save` writes w
            return _of_weights(problem, piece, vectors.T @ piece.coef)
        found = self.of_rows[piece.rows], self.of_vectors[piece.vectors]
        places = matching.assign(*found, piece.coef, piece.y, self.weight[piece.rows])
        if places is None:
            raise InputError(
                "the model's support vectors are not rows of these data, even to eight digits: "
                "audit needs the rows and labels that it was trained on, scaled as they were then"
            )
        coef = np.zeros(len(piece.rows))
        coef[places] = piece.coef
        unit, variables = _unit_of_coef(problem, coef)
        answer = {"coef": coef / unit, "b": piece.b / unit, "variables": variables}
        sources = piece.rows[places]
        drift = matching.drift(self.model.kernel, vectors, piece.coef, self.X, sources, piece.rows)
        return Claim(problem, answer, piece.key, piece.rows, drift / unit)


def _unit_of_coef(problem: Formulation, coef: Floats) -> tuple[float, dict[str, float]]:
    """What the problem's own f was multiplied by, and the variables that this fixes.

    LIBSVM and our estimators divide ν-SVC's f by ρ, and make a one-class model's α sum to νn.
    A ball that was written for LIBSVM is a one-class model whose α sum to 2.
    """
    total = np.abs(coef).sum()
    if isinstance(problem, NuSVC) and total > 0 and abs(total / problem.nu - 1) > UNDIVIDED:
        return total / problem.nu, {"ρ": problem.nu / total}
    if isinstance(problem, OneClass):
        return _nearer(total, 1.0, 2.0, _outliers(problem)), {}
    return 1.0, {}


def _of_weights(problem: Formulation, piece: Piece, w: Floats) -> Claim:
    """The claim of a model that keeps w and no α."""
    problem = problem.on_features() or problem
    unit = 1.0
    if isinstance(problem, NuSVC | OneClass):  # w has lost the sum of α, which gave the unit
        best = solve(problem, strict=False)
        if isinstance(problem, NuSVC):
            other = 1 / best.variables["ρ"] if best.variables["ρ"] > 0 else 1.0
        else:
            other = _outliers(problem)
        if best.point.squared_norm > 0:
            unit = _nearer(math.sqrt(w @ w / best.point.squared_norm), 1.0, other)
    return Claim(problem, {"w": w / unit, "b": piece.b / unit}, piece.key, piece.rows)


def _outliers(problem: OneClass) -> float:
    """νn, where a weight counts as a repeat."""
    return problem.parameters["ν"] * problem.parameters["n"]


def _nearer(value: float, *candidates: float) -> float:
    return min(candidates, key=lambda candidate: abs(value / candidate - 1))

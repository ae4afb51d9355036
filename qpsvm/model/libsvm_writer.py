"""Write a model for LIBSVM's ``svm-predict``, or say why its format cannot hold it."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from qpsvm.errors import InputError
from qpsvm.kernels import RBF, Linear, Precomputed
from qpsvm.model.fields import Fields
from qpsvm.model.libsvm_probability import DensityMarks
from qpsvm.model.libsvm_reader import CLASSIFIERS, KERNELS, LARGEST_INT, REGRESSORS
from qpsvm.model.pairs import class_pairs
from qpsvm.model.probability import Sigmoids
from qpsvm.runtime.files import replacing
from qpsvm.runtime.validation import Floats, Ints, Labels, Matrix, Sparse

# The fields that are dealt with here. A model that uses any other is refused, so that a new
# field can never be dropped in silence.
HANDLED = (
    *("kernel", "vectors", "coef", "b", "w", "classes", "n_features", "feature_names"),
    *("sphere", "counts", "mean", "scale", "metadata", "break_ties", "any_width"),
    "probability",
)
# What LIBSVM lacks, by the field that needs it.
LACKS = {
    "thresholds": "thresholds between ordered classes",
    "columns": "a parametric term beside the kernel's",
    "beta": "a parametric term beside the kernel's",
    "origin": "a ball with this kernel",
    "inputs": "the categories of a text column, or the values that fill gaps",
}
KERNEL_NAMES = {kind: name for name, (kind, _) in KERNELS.items()}


def write(path: str | os.PathLike[str], model: Fields) -> None:
    """Write the file whole or not at all, with every digit of every number."""
    require_writable(path, model)
    with replacing(path) as file:
        file.writelines(f"{line}\n".encode() for line in _lines(_as_sum(model)))


def require_writable(path: str | os.PathLike[str], model: Fields) -> None:
    """Refuse a model that the format cannot hold, with the reason."""
    if reason := _obstacle(model):
        raise InputError(f"cannot write {path} in LIBSVM's format: {reason}")


def _obstacle(model: Fields) -> str | None:
    """Why no LIBSVM file predicts as this model does, if that is so."""
    for field in fields(model):
        if field.name not in HANDLED and getattr(model, field.name) is not field.default:
            return f"it has no place for {LACKS.get(field.name, 'the ' + field.name)}"
    linear = isinstance(model.kernel, Linear)
    if type(model.kernel) not in KERNEL_NAMES:
        return f"its kernels are {', '.join(KERNELS)}, and not {model.kernel}"
    if model.sphere and not isinstance(model.kernel, RBF):
        return "it can hold a ball only with the RBF kernel"
    if model.counts is None and np.ndim(model.b):
        return "it has a function for each pair of classes, and not several outputs"
    if model.break_ties and model.counts is not None:
        return "it gives a tied vote to the first class, which break_ties does not"
    if (model.mean is not None or model.scale is not None) and not linear:
        return (
            "it cannot standardise the features, except for the linear kernel. "
            "Scale the data first, as svm-scale does"
        )
    if model.w is not None and not linear:
        return (
            "this polynomial model keeps a weight for each monomial, since a sum over support "
            "vectors would lose its digits. Scale the data first, as svm-scale does"
        )
    labels = [] if model.classes is None else model.classes.tolist()
    for label in labels:
        whole = isinstance(label, int | float) and label % 1 == 0
        if not (whole and -LARGEST_INT - 1 <= label <= LARGEST_INT):
            return f"its labels are 32-bit integers, and {label!r} is not one. Number the classes"
    return None


def _as_sum(model: Fields) -> Fields:
    """The same function as Σ coefᵢ K(vectorsᵢ, x) + b on the features as they come."""
    if model.sphere:  # 2f(x) − K(x, x), where K(x, x) = 1
        model = replace(model, coef=2 * model.coef, b=2 * model.b - 1, sphere=False)
    if model.w is not None:
        model = _with_weights_as_vectors(model, model.w)
    if model.mean is None and model.scale is None:
        return model
    # ⟨v, (x − mean)/scale⟩ = ⟨v/scale, x⟩ − ⟨v/scale, mean⟩
    vectors = sp.csr_matrix(model.vectors, copy=True)
    if model.scale is not None:
        vectors.data /= model.scale[vectors.indices]
    b = model.b if model.mean is None else model.b - _sums(model, vectors @ model.mean)
    return replace(model, vectors=vectors, b=b, mean=None, scale=None)


def _with_weights_as_vectors(model: Fields, w: Matrix) -> Fields:
    """Each pair's w as one support vector of its first class, with the coefficient 1."""
    vectors = sp.csr_matrix(w.reshape(w.shape[0], -1).T)
    if model.counts is None:
        return replace(model, vectors=vectors, coef=np.ones(1), w=None)
    count = len(model.counts)
    first, second = np.transpose(class_pairs(count))
    coef, counts = np.eye(count - 1)[second - 1], np.bincount(first, minlength=count)
    return replace(model, vectors=vectors, coef=coef, counts=counts, w=None)


def _sums(model: Fields, values: Floats) -> Floats | float:
    """Σ coefᵢ·valuesᵢ over the vectors, for each pair of classes."""
    if model.counts is None:
        return float(values @ model.coef)
    by_class = np.split(model.coef * values[:, None], np.cumsum(model.counts)[:-1])
    totals = [terms.sum(axis=0) for terms in by_class]
    return np.array([totals[i][j - 1] + totals[j][i] for i, j in class_pairs(len(totals))])


def _lines(model: Fields) -> Iterator[str]:
    kind, kernel = _svm_type(model), KERNEL_NAMES[type(model.kernel)]
    order, coef = np.arange(len(model.coef)), model.coef
    header: dict[str, Any]
    if model.classes is None:
        header = {"rho": -model.b, "probA": model.metadata.get("laplace_scale")}
    elif kind == "one_class":
        header = {"rho": _inclusive_rho(model)}
        if isinstance(model.probability, DensityMarks):
            header["prob_density_marks"] = model.probability.marks
    elif model.counts is not None:
        header, coef = _many_classes(model, model.classes, model.counts), -coef
    else:
        header = _two_classes(model, model.classes)
        order = np.argsort(coef <= 0, kind="stable")

    yield from (f"svm_type {kind}", f"kernel_type {kernel}")
    settings = {name: getattr(model.kernel, name) for name in KERNELS[kernel][1]}
    count = 2 if model.counts is None else len(model.counts)
    for keyword, values in (settings | {"nr_class": count, "total_sv": len(coef)} | header).items():
        if values is not None:
            yield f"{keyword} {_words(values)}"
    yield "SV"
    for own, vector in zip(coef[order], _vectors(model, model.vectors[order]), strict=True):
        yield f"{_words(own)} {vector}"


def _svm_type(model: Fields) -> str:
    """The type that it was read with, or else the plainest that predicts in the same way."""
    known = model.metadata.get("svm_type")
    if model.classes is None:
        return known if known in REGRESSORS else "epsilon_svr"
    if known in CLASSIFIERS:
        return known
    if isinstance(model.probability, Sigmoids):
        return "c_svc"
    # A classifier with a bias has coefficients of both signs, unless its one vector is w.
    one_sided = (model.coef > 0).all() and len(model.coef) > 1
    inside_or_out = model.classes.tolist() == [-1, 1]
    return "one_class" if inside_or_out and (known == "one_class" or one_sided) else "c_svc"


def _two_classes(model: Fields, classes: Labels) -> dict[str, Any]:
    """The positive class goes first, so that LIBSVM's decision value is ours."""
    positives = int((model.coef > 0).sum())
    return {
        "rho": _inclusive_rho(model),
        "label": classes[::-1].astype(np.int64),
        **_sigmoids(model, turned=True),
        "nr_sv": [positives, len(model.coef) - positives],
    }


def _many_classes(model: Fields, classes: Labels, counts: Ints) -> dict[str, Any]:
    """The order of the classes settles a tied vote, so it stays, and each f changes its sign."""
    sigmoids = _sigmoids(model, turned=False)
    return {"rho": model.b, "label": classes.astype(np.int64), **sigmoids, "nr_sv": counts}


def _sigmoids(model: Fields, turned: bool) -> dict[str, Floats]:
    """A and B, for LIBSVM's log-odds A·(its decision value) + B of the label that is second."""
    if not isinstance(model.probability, Sigmoids):
        return {}
    slope, intercept = model.probability.slope, model.probability.intercept
    return {"probA": -slope, "probB": -intercept if turned else intercept}


def _inclusive_rho(model: Fields) -> float:
    """The ρ at which LIBSVM's rule f > 0 is our f ≥ 0: the float just below −b."""
    return math.nextafter(-float(model.b), -math.inf)


def _vectors(model: Fields, vectors: Matrix) -> Iterable[str]:
    """Each vector under the indices that the training file used."""
    schema = model.metadata.get("schema", {})
    if isinstance(model.kernel, Precomputed):
        serials = schema.get("serials") or range(1, (model.n_features or 0) + 1)
        return (f"0:{serials[row]}" for row in vectors.tolist())
    return _entries(sp.csr_matrix(vectors).sorted_indices(), 0 if schema.get("zero_based") else 1)


def _entries(vectors: Sparse, first: int) -> Iterator[str]:
    for start, end in zip(vectors.indptr, vectors.indptr[1:], strict=False):
        indices, values = vectors.indices[start:end].tolist(), vectors.data[start:end].tolist()
        yield " ".join(f"{k + first}:{value!r}" for k, value in zip(indices, values, strict=True))


def _words(values: Floats | Ints | float) -> str:
    return " ".join(map(repr, np.ravel(values).tolist()))

"""Rebuild the problems that scikit-learn's SVMs solve, and read off their answers."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn import svm
from sklearn.base import BaseEstimator
from sklearn.utils.class_weight import compute_class_weight

from qpsvm import kernels
from qpsvm.checks import matching
from qpsvm.checks.claim import Claim
from qpsvm.declaration import Rows, Symbol
from qpsvm.errors import InputError
from qpsvm.formulations import (
    EpsilonSVR,
    Formulation,
    HardMargin,
    NuSVC,
    NuSVR,
    OneClass,
    SoftMargin,
    inputs,
)
from qpsvm.runtime.validation import Floats, Ints, Matrix, Samples, dense, is_sparse, matrix, vector

LIBSVM = (svm.SVC, svm.NuSVC, svm.SVR, svm.NuSVR, svm.OneClassSVM)
LIBLINEAR = (svm.LinearSVC, svm.LinearSVR)
# A transformer may round differently in `fit_transform` and `transform`, and in float32.
ROUNDING = 1e-6


def claims(
    model: BaseEstimator, X: Samples, y: ArrayLike | None, sample_weight: ArrayLike | None
) -> Iterator[Claim]:
    """Each problem that `model` solved."""
    name = type(model).__name__
    if not isinstance(model, LIBSVM + LIBLINEAR):
        known = ", ".join(kind.__name__ for kind in LIBSVM + LIBLINEAR)
        hint = "; its certificate is in .kkt_" * hasattr(model, "kkt_")
        raise InputError(f"audit takes scikit-learn's {known}, not {type(model)}{hint}")
    if not hasattr(model, "intercept_"):
        raise InputError(f"this {name} is not fitted")
    if y is None and not isinstance(model, svm.OneClassSVM):
        raise InputError(f"audit needs the y that this {name} was fitted on")
    y = () if y is None else y  # a one-class model does not read it
    if callable(getattr(model, "kernel", None)):
        X = model.kernel(X, X)  # as scikit-learn does, so that X need not hold numbers
    elif hasattr(X, "columns") and {*getattr(model, "feature_names_in_", [None])} == {*X.columns}:
        X = X[list(model.feature_names_in_)]  # type: ignore  # with columns, it is a DataFrame
    X = matrix("X", X)
    n = X.shape[0]
    given = np.ones(n) if sample_weight is None else vector("sample_weight", sample_weight, n)
    weight = given.clip(0)  # both libraries drop a row unless its weight is positive
    if not weight.any():
        raise InputError("sample_weight is zero or negative in every row")
    if isinstance(model, LIBSVM):
        support = _support(model, X, weight)
        return (_drifted(c, model, X, support) for c in _libsvm(model, X, y, weight, support))
    return _liblinear(model, X, y, weight, given)


def _drifted(claim: Claim, model: BaseEstimator, X: Matrix, support: Ints) -> Claim:
    """The claim, with what it costs that the model's vectors are only near the rows of X."""
    kernel = _kernel(model)
    if isinstance(kernel, kernels.Precomputed) or len(support) == 0:
        return claim
    rows = np.arange(X.shape[0]) if claim.rows is None else claim.rows
    coef = np.zeros(X.shape[0])
    coef[rows] = claim.answer["coef"]
    used = np.flatnonzero(coef[support])
    vectors, sources = model.support_vectors_[used], support[used]
    return claim._replace(drift=matching.drift(kernel, vectors, coef[sources], X, sources, rows))


def _libsvm(
    model: BaseEstimator, X: Matrix, y: ArrayLike, weight: Floats, support: Ints
) -> Iterator[Claim]:
    kernel = _kernel(model)
    dual = np.zeros((model.dual_coef_.shape[0], len(weight)))
    dual[:, support] = dense(model.dual_coef_)
    if model.kernel in ("rbf", "poly", "sigmoid") and model._gamma == 0:
        X = np.zeros((len(weight), 1))  # the same constant kernel as any γ gives at the origin
    if isinstance(model, svm.SVC | svm.NuSVC):
        yield from _pairs(model, X, _codes(model, y, weight), weight, kernel, dual)
        return
    if isinstance(model, svm.SVR) and np.inf == model.C:
        rows = np.flatnonzero(weight)
        targets = vector("y", y, len(weight))[rows]
        tube = _hard_tube(kernel.subset(X, rows, rows), targets, model.epsilon, kernel)
        yield Claim(tube, {"coef": dual[0, rows], "b": model.intercept_[0]}, rows=rows)
        return
    shared: dict[str, Any] = {"kernel": kernel, "sample_weight": weight}
    formulation: Formulation
    unit = 1.0
    if isinstance(model, svm.SVR):
        formulation = EpsilonSVR(X, y, C=model.C, epsilon=model.epsilon, **shared)
    elif isinstance(model, svm.NuSVR):  # LIBSVM's box is [0, C], and ours is [0, C/n]
        formulation = NuSVR(X, y, C=model.C * weight.sum(), nu=model.nu, **shared)
    else:  # LIBSVM's α sum to νn, and ours to 1
        formulation, unit = OneClass(X, nu=model.nu, **shared), model.nu * weight.sum()
    yield Claim(formulation, {"coef": dual[0] / unit, "b": model.intercept_[0] / unit})


def _hard_tube(X: Matrix, y: Floats, epsilon: float, kernel: kernels.Kernel) -> Formulation:
    """minimise ½‖w‖² subject to |yᵢ − f(xᵢ)| ≤ ε, which is ε-SVR at C = ∞."""
    target, tube = Symbol("yᵢ", y), Symbol("ε", float(epsilon))
    rows = [Rows(sign, sign * target - tube, free={"b": sign}) for sign in (1, -1)]
    return Formulation(X, rows, kernel=kernel)


def _pairs(
    model: BaseEstimator,
    X: Matrix,
    codes: Ints,
    weight: Floats,
    kernel: kernels.Kernel,
    dual: Floats,
) -> Iterator[Claim]:
    """One class against one."""
    labels = model.classes_.tolist()
    # In LIBSVM the smaller label is positive. scikit-learn turns that round for two classes only.
    sign = 1 if len(labels) == 2 else -1
    for (i, j), b in zip(combinations(range(len(labels)), 2), model.intercept_, strict=True):
        rows = np.flatnonzero(((codes == i) | (codes == j)) & (weight > 0))
        points, y = kernel.subset(X, rows, rows), codes[rows]
        coef, b = sign * dual[np.where(y == i, j - 1, i), rows], sign * b
        formulation: Formulation
        answer = {"coef": coef, "b": b}
        if isinstance(model, svm.SVC) and np.inf == model.C:
            formulation = HardMargin(points, y, kernel=kernel)
        elif isinstance(model, svm.SVC):
            price = weight[rows] * model.class_weight_[y]
            formulation = SoftMargin(points, y, C=model.C, kernel=kernel, sample_weight=price)
        else:  # LIBSVM ignores class weights here, and divides its answer by ρ. Our α sum to ν.
            formulation = NuSVC(points, y, nu=model.nu, kernel=kernel, sample_weight=weight[rows])
            rho = model.nu / (np.abs(coef).sum() or 1.0)
            answer = {"coef": rho * coef, "b": rho * b, "variables": {"ρ": rho}}
        yield Claim(formulation, answer, (labels[i], labels[j]), rows)


def _liblinear(
    model: BaseEstimator, X: Matrix, y: ArrayLike, weight: Floats, given: Floats
) -> Iterator[Claim]:
    """LIBLINEAR keeps no α, and penalises its bias as the weight of a constant feature.

    "balanced" class weights come from the sample weights as `given`, negative ones included.
    """
    if getattr(model, "penalty", "l2") != "l2":
        raise InputError('penalty="l1" minimises ‖w‖₁, which is no formulation of qpsvm')
    if getattr(model, "multi_class", "ovr") != "ovr":
        raise InputError(
            'multi_class="crammer_singer" couples all classes in one problem, which '
            "is no formulation of qpsvm"
        )
    W = np.atleast_2d(dense(model.coef_))
    if X.shape[1] != W.shape[1]:
        raise InputError(f"X has {X.shape[1]} columns, but the model was fitted on {W.shape[1]}")
    if model.fit_intercept:
        constant = np.full((X.shape[0], 1), float(model.intercept_scaling))
        X = sp.hstack([X, constant], format="csr") if is_sparse(X) else np.hstack([X, constant])
        W = np.column_stack([W, model.intercept_ / model.intercept_scaling])
    shared = {"C": model.C, "slack": "l2" if "squared" in model.loss else "l1", "bias": False}
    if isinstance(model, svm.LinearSVR):
        regression = EpsilonSVR(X, y, epsilon=model.epsilon, sample_weight=weight, **shared)
        yield Claim(regression, {"w": W[0]})
        return
    codes, classes = _codes(model, y, weight), model.classes_
    factors = compute_class_weight(
        model.class_weight, classes=classes, y=classes[codes], sample_weight=given
    )[codes]
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise InputError("a class weight is negative or infinite, so there is no convex problem")
    for k, w in enumerate(W, start=len(classes) - len(W)):
        # With more than two classes, "the rest" have no class weight.
        price = weight * np.where((codes == k) | (len(W) == 1), factors, 1.0)
        yield Claim(
            SoftMargin(X, codes == k, sample_weight=price, **shared), {"w": w}, classes.tolist()[k]
        )


def _kernel(model: BaseEstimator) -> kernels.Kernel:
    if callable(model.kernel) or model.kernel == "precomputed":
        return kernels.Precomputed()
    gamma = model._gamma or 1.0  # the only record of what "scale" came to; for 0 see `_libsvm`
    if model.kernel == "poly":
        return kernels.Polynomial(model.degree, gamma, model.coef0)
    if model.kernel == "sigmoid":
        return kernels.Sigmoid(gamma, model.coef0)
    return kernels.RBF(gamma) if model.kernel == "rbf" else kernels.Linear()


def _codes(model: BaseEstimator, y: ArrayLike, weight: Floats) -> Ints:
    """Each sample's position among the model's classes."""
    classes, codes = inputs.encode(y, len(weight))
    if classes.tolist() != model.classes_.tolist():
        raise InputError(
            f"y has the classes {classes.tolist()}, but the model was fitted on "
            f"{model.classes_.tolist()}"
        )
    if (totals := np.bincount(codes, weight)).min() == 0:
        empty = classes[totals.argmin()].item()
        raise InputError(
            f"sample_weight is zero on all of class {empty!r}, so the model's "
            "coefficients do not match its classes"
        )
    return codes


def _support(model: BaseEstimator, X: Matrix, weight: Floats) -> Ints:
    """The rows of X that are support vectors."""
    fitted = model.shape_fit_[: 1 if callable(model.kernel) else 2]
    if X.shape[: len(fitted)] != fitted:
        raise InputError(f"X has the shape {X.shape}, but the model was fitted on {fitted}")
    vectors, support = model.support_vectors_, model.support_
    # scikit-learn numbers the support vectors after it has dropped the rows of weight 0.
    for rows in (np.flatnonzero(weight), np.arange(len(weight))):
        if support.max(initial=-1) >= len(rows):
            continue
        if isinstance(_kernel(model), kernels.Precomputed) or len(support) == 0:
            return rows[support]
        # Each vector is judged by its own size or a typical row's, so no row excuses another.
        sizes = np.maximum(_sizes(vectors), np.median(_sizes(X[rows])))
        if (_sizes(X[rows[support]] - vectors) <= ROUNDING * sizes).all():
            return rows[support]
    raise InputError(
        "the model's support vectors are not rows of X: audit needs the X and "
        "sample_weight that it was fitted on, in the same order"
    )


def _sizes(X: Matrix) -> Floats:
    """The largest absolute entry of each row."""
    return np.ravel(dense(abs(X).max(axis=1)))

"""What the estimators share: scikit-learn's parameters going in, and its attributes coming out."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from qpsvm.backends import SMO, Auto
from qpsvm.certificate import KKTReport
from qpsvm.errors import NotCertifiedError, NotOptimalWarning
from qpsvm.estimators import arguments
from qpsvm.formulations import Formulation
from qpsvm.kernels import RBF, Indefinite, Kernel, Linear, Polynomial, Precomputed, Sigmoid
from qpsvm.kernels.algebra import GRAM_MATRICES, KernelLike, as_kernel
from qpsvm.model import Model
from qpsvm.qp import Backend
from qpsvm.runtime.validation import (
    Floats,
    Ints,
    Matrix,
    Samples,
    dense,
    flag,
    is_sparse,
    number,
    option,
)
from qpsvm.solving import Solution, solve

KERNELS: dict[str, tuple[type[Kernel], tuple[str, ...]]] = {
    "linear": (Linear, ()),
    "poly": (Polynomial, ("degree", "gamma", "coef0")),
    "rbf": (RBF, ("gamma",)),
    "sigmoid": (Sigmoid, ("gamma", "coef0")),
    "precomputed": (Precomputed, ()),
}
# A sparse X with at most this many cells (512 KB) is solved as a dense one, which batches take.
# Where the optimum is not unique, both forms then get the same one.
SMALL_CELLS = 2**16


# A dataclass's __init__ only stores its arguments, which is what scikit-learn asks of one.
@dataclass(kw_only=True, eq=False, repr=False)
class BaseSVM(BaseEstimator):
    """The parameters and fitted attributes of every estimator; see `SVC`."""

    kernel: str | KernelLike = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    tol: float = 1e-6
    shrinking: bool = True
    cache_size: float = 200
    verbose: bool | int = False
    max_iter: int = -1
    backend: str | Auto | Backend = "auto"

    # Not a field, so not a parameter. The default serves pickles that were made without it.
    _objects = cast(arguments.Objects | None, None)

    @property
    def coef_(self) -> Matrix:
        """The weights, for the linear kernel: a row for each pair of classes."""
        check_is_fitted(self)
        if self.model_.w is None or not isinstance(self.model_.kernel, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        coef = self._sign * np.atleast_2d(self.model_.w.T)
        coef = sp.csr_matrix(coef) if is_sparse(self.dual_coef_) else coef
        (coef.data if is_sparse(coef) else coef).flags.writeable = False
        return coef

    @property
    def _gamma(self) -> float:
        """The γ in use. It is private in scikit-learn, but the only place to read "scale" from."""
        return getattr(self.model_.kernel, "gamma", 0.0)

    @property
    def _sign(self) -> int:
        """With more than two classes, scikit-learn makes the first of each pair positive."""
        return 1 if self.model_.counts is None else -1

    def _kernel(self) -> Kernel:
        if not isinstance(self.kernel, str):
            return as_kernel(self.kernel)
        kind, used = KERNELS[option("kernel", self.kernel, KERNELS)]
        return kind(**{name: getattr(self, name) for name in used})

    def _training(self, X: Samples, y: ArrayLike = "no_validation") -> tuple[Kernel, Matrix, Any]:
        """The kernel, the points and y, as the formulations take them."""
        kernel = self._kernel()
        if self._precomputed and is_sparse(X):
            raise arguments.SparseKernelError(
                "Sparse precomputed kernels are not supported; pass X.toarray()"
            )
        self._objects = None
        if (
            isinstance(self.kernel, Kernel)
            or not callable(self.kernel)
            or arguments.takes_rows(self.kernel, X)
        ):
            checked = self._validated(X, y, reset=True)
        else:
            self._objects = arguments.Objects(self.kernel, X)
            kernel = Precomputed()
            checked = validate_data(self, self._objects.gram(X), y)
            del self.n_features_in_  # objects have none
        points, y = checked if isinstance(checked, tuple) else (checked, None)
        points = kernel.check(points) if kernel.domain == "strings" else points
        named = isinstance(self.kernel, str)
        # As in scikit-learn, the attributes of a callable kernel are dense.
        self._sparse = is_sparse(points) and (named or isinstance(self.kernel, Kernel))
        if self._sparse and named and math.prod(points.shape) <= SMALL_CELLS:
            points = dense(points)
        return kernel if kernel.psd else Indefinite(kernel), points, y

    def _validated(self, X: Samples, y: ArrayLike = "no_validation", *, reset: bool) -> Any:
        strings = isinstance(self.kernel, Kernel) and self.kernel.domain == "strings"
        if strings or arguments.are_plain(X, y):
            return validate_data(self, X, y, reset=reset, skip_check_array=True)
        return validate_data(self, X, y, reset=reset, accept_sparse="csr", dtype=np.float64)

    def _points(self, X: Samples) -> Matrix:
        """X, checked against what `fit` saw."""
        check_is_fitted(self)
        return self._objects.gram(X) if self._objects else self._validated(X, reset=False)

    def _solve(self, formulation: Formulation) -> Solution:
        limit = None if self.max_iter == -1 else self.max_iter
        backend = self.backend
        if backend in (SMO.name, Auto.name):
            cache = number("cache_size", self.cache_size, closed=True)
            smo = SMO(cache_mb=cache, shrinking=flag("shrinking", self.shrinking))
            backend = smo if backend == SMO.name else Auto(smo)
        try:
            solution = solve(formulation, backend, tol=self.tol, max_iter=limit)
        except NotCertifiedError as error:
            if not (limit and error.solution.status == "limit"):
                raise
            solution = error.solution
        if self.verbose:
            print(solution)
        return solution

    def _adopt(self, model: Model, kkt: KKTReport, X: Matrix, support: Ints, coef: Floats) -> None:
        """Set the fitted attributes. `coef` has a row for each support vector."""
        names = getattr(self, "feature_names_in_", None)
        self.model_ = replace(model, feature_names=None if names is None else tuple(names))
        self.support_ = support.astype(np.int32)
        stored = model.kernel.domain == GRAM_MATRICES
        self.support_vectors_ = np.empty((0, 0)) if stored else X[support]
        self.dual_coef_ = self._sign * coef.T
        if self._sparse:
            self.support_vectors_ = sp.csr_matrix(self.support_vectors_)
            self.dual_coef_ = sp.csr_matrix(self.dual_coef_)
        self.intercept_ = self._sign * np.atleast_1d(model.b)
        self.shape_fit_ = X.shape[:1] if self._objects else X.shape
        self.kkt_ = kkt
        self.fit_status_ = int(not kkt.ok)
        if not kkt.stationary:
            self._warn_cut_short("The answer is not certified; kkt_ says how far off it is.")
        elif kkt.convexity:
            warnings.warn(
                f"The fit is a stationary point, as LIBSVM's is, and may not be the optimum: "
                f"{kkt.convexity.detail}.",
                NotOptimalWarning,
                3,
            )

    def _warn_cut_short(self, consequence: str) -> None:
        # Programs filter this warning by scikit-learn's words.
        warnings.warn(
            f"Solver terminated early (max_iter={self.max_iter}).  Consider pre-processing your "
            f"data with StandardScaler or MinMaxScaler. {consequence}",
            ConvergenceWarning,
            4,
        )

    def _adopt_one(self, solution: Solution, factor: float = 1.0) -> None:
        """`_adopt` for a single problem, whose decision function is multiplied by `factor`."""
        model, support = solution.model, np.flatnonzero(solution.coef)
        w = None if model.w is None else factor * model.w
        model = replace(model, coef=factor * model.coef, b=factor * model.b, w=w)
        coef = factor * solution.coef[support, None]
        self._adopt(model, solution.kkt, solution.formulation.X, support, coef)
        self.n_support_ = np.array([len(support)], np.int32)
        self.n_iter_: int | NDArray[np.int32] = solution.iterations

    @property
    def _precomputed(self) -> bool:
        if isinstance(self.kernel, Kernel):
            return self.kernel.domain == GRAM_MATRICES
        return self.kernel == "precomputed"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._precomputed
        tags.input_tags.sparse = not self._precomputed
        return tags

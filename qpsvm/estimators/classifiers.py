"""Classification in scikit-learn's terms, one against one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import deprecated
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from qpsvm import formulations
from qpsvm.errors import InputError
from qpsvm.estimators.arguments import NoProbabilitiesError, weights
from qpsvm.estimators.base import BaseSVM
from qpsvm.estimators.calibration import Declare, calibrate
from qpsvm.fitting.task import Solver
from qpsvm.formulations.inputs import ClassWeight
from qpsvm.kernels.algebra import KernelLike
from qpsvm.model import Model
from qpsvm.model.pairs import ranks
from qpsvm.model.probability import Sigmoids
from qpsvm.multiclass import OneVsOne, one_vs_one
from qpsvm.runtime.validation import Floats, Labels, Samples, flag, number, option
from qpsvm.solving import Solution
from qpsvm.solving.plan import is_automatic


@dataclass(kw_only=True, eq=False, repr=False)
class _Classifier(ClassifierMixin, BaseSVM):
    probability: bool | str = False
    class_weight: ClassWeight = None
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    random_state: int | np.random.RandomState | None = None

    # In a pickle of qpsvm 0.1.0, the CalibratedClassifierCV that gives its probabilities.
    _calibrated = cast(Any, None)

    _ONE_CLASS_LEFT = "Invalid input - all samples with positive weights belong to the same class"

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Solve and certify each pair of classes. A sample weight of 2 is a repeated row."""
        probability = self._probability
        self._check_options()
        kernel, X, y = self._training(X, y)
        sample_weight = weights(sample_weight, X.shape[0])
        self._check_labels(np.asarray(y), sample_weight)
        pairs = one_vs_one(
            self._make(),
            X,
            y,
            kernel=kernel,
            sample_weight=sample_weight,
            class_weight=self._class_weight(y),
            solver=self._solver(),
        )
        pairs = self._rescaled(pairs)
        sigmoids = self._calibrate(pairs, sample_weight) if probability else None
        support = pairs.support
        model = replace(pairs.model, probability=sigmoids) if probability else pairs.model
        self._adopt(model, pairs.kkt, pairs.X, support, pairs.coef[support])
        self.classes_ = pairs.classes.astype(np.asarray(y).dtype)
        self.class_weight_ = pairs.class_weight
        self._calibrated = None
        counts = np.bincount(pairs.codes[support], minlength=len(self.classes_))
        self.n_support_ = counts.astype(np.int32)
        self.n_iter_ = pairs.iterations.astype(np.int32)
        return self

    def decision_function(self, X: Samples) -> Floats:
        """f(x) for two classes; otherwise a column for each class ("ovr") or pair ("ovo")."""
        X = self._points(X)
        values = self.model_.decision_function(X)
        if values.ndim == 2 and self.decision_function_shape == "ovr":
            return ranks(values, len(self.classes_))
        return self._sign * values

    def predict(self, X: Samples) -> Labels:
        """The class with the most votes."""
        check_is_fitted(self)
        self._check_options()
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'")
        return self.model_.predict(self._points(X)).astype(self.classes_.dtype, copy=False)

    @available_if(lambda self: self._probability)
    def predict_proba(self, X: Samples) -> Floats:
        """The probability of each class, from sigmoids fitted to cross-validated decisions."""
        return np.exp(self.predict_log_proba(X))

    @available_if(lambda self: self._probability)
    def predict_log_proba(self, X: Samples) -> Floats:
        """The logarithm of `predict_proba`, finite even where that rounds to 0."""
        X = self._points(X)
        if self._calibrated is not None:
            return np.log(self._calibrated.predict_proba(X))
        if (sigmoids := self.model_.probability) is None:
            raise NoProbabilitiesError(
                "predict_proba is not available when fitted with probability=False"
            )
        count, batches = len(self.classes_), self.model_.decision_batches(X)
        return np.concatenate([sigmoids.log_probabilities(values, count) for values in batches])

    @deprecated("Attribute `probA_` was deprecated in scikit-learn 1.9; use model_.probability.")  # type: ignore[prop-decorator]
    @property
    def probA_(self) -> Floats:
        """A in LIBSVM's P(first class) = 1/(1 + exp(A·d + B)), where d > 0 favours that class."""
        sigmoids = self.model_.probability
        return -sigmoids.slope if isinstance(sigmoids, Sigmoids) else np.empty(0)

    @deprecated("Attribute `probB_` was deprecated in scikit-learn 1.9; use model_.probability.")  # type: ignore[prop-decorator]
    @property
    def probB_(self) -> Floats:
        """B in the formula of `probA_`."""
        sigmoids = self.model_.probability
        return sigmoids.intercept.copy() if isinstance(sigmoids, Sigmoids) else np.empty(0)

    @property
    def model_(self) -> Model:
        """The decision function, with the tie rule of `break_ties`, which may change after fit."""
        if "model_" not in self.__dict__:
            raise NotFittedError(f"this {type(self).__name__} has no model_ until it is fitted")
        return replace(self.__dict__["model_"], break_ties=flag("break_ties", self.break_ties))

    @model_.setter
    def model_(self, model: Model) -> None:
        self.__dict__["model_"] = model

    def _make(self) -> Declare:
        """What declares the problem of a pair of classes."""
        raise NotImplementedError

    def _solver(self) -> Solver:
        """`_solve`, after a batch if no parameter asks for a single solve."""
        if not is_automatic(self.backend) or self.max_iter != -1 or self.verbose:
            return Solver(self._solve)
        number("cache_size", self.cache_size, closed=True)  # a batch reads neither of these
        flag("shrinking", self.shrinking)
        return Solver(self._solve, batch_tol=number("tol", self.tol))

    def _for_folds(self, X: Samples, y: Labels, **settings: Any) -> Declare:
        """What declares the problem of these rows on a part of them, with margins at f = ±1."""
        return self._make()

    def _rescaled(self, pairs: OneVsOne) -> OneVsOne:
        return pairs

    @property
    def _probability(self) -> bool:
        """scikit-learn's own default is "deprecated" from 1.9 on, and means False."""
        return self.probability != "deprecated" and flag("probability", self.probability)

    def _check_options(self) -> None:
        option("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        flag("break_ties", self.break_ties)

    def _check_labels(self, y: Labels, weight: Floats | None) -> None:
        # scikit-learn's check is slow, and of whole numbers says only that most are distinct.
        if y.dtype.kind not in "iub" or 2 * len(np.unique(y)) > len(y):
            check_classification_targets(y)
        if weight is not None and len(weight) == len(y) and len(np.unique(y[weight > 0])) == 1:
            raise InputError(self._ONE_CLASS_LEFT)

    def _class_weight(self, y: ArrayLike) -> ClassWeight:
        # A fold may lack a class, so a mapping that covers all the labels may name others too.
        if isinstance(self.class_weight, Mapping):
            labels = np.unique(y).tolist()
            if all(label in self.class_weight for label in labels):
                return {label: self.class_weight[label] for label in labels}
        return self.class_weight

    def _calibrate(self, pairs: OneVsOne, sample_weight: Floats | None) -> Sigmoids:
        def solved(fold: formulations.Formulation) -> Solution:
            solution = self._solve(fold)
            if not solution.kkt.stationary:
                self._warn_cut_short("A fold for the probabilities is not certified.")
            return solution

        return calibrate(pairs, sample_weight, self._for_folds, solved, self.random_state)


@dataclass(kw_only=True, eq=False, repr=False)
class SVC(_Classifier):
    """``sklearn.svm.SVC`` over `SoftMargin`. Only what differs is listed here.

    Parameters
    ----------
    tol : float, default 1e-6
        The certificate's tolerance: the largest relative duality gap and KKT residual.
    slack : {"l1", "l2", "huber"}
        The loss, as in `SoftMargin`.
    backend : str or Backend
        As in `solve`.
    kernel : str, callable or Kernel
        Any object from `qpsvm.kernels` will do too.

    Attributes
    ----------
    kkt_ : KKTReport
        The certificate; with more than two classes, that of the worst pair.
    model_ : Model
        The decision function, which can be saved without pickle.
    """

    C: float = 1.0
    slack: str = "l1"

    def _make(self) -> Declare:
        if np.array_equal(self.C, np.inf):
            return _hard_margin
        return partial(formulations.SoftMargin, C=self.C, slack=self.slack)


def _hard_margin(
    X: Samples, y: Labels, kernel: KernelLike, **weights: object
) -> formulations.Formulation:
    """No slack is left for a loss or a weight to price."""
    return formulations.HardMargin(X, y, kernel=kernel)


@dataclass(kw_only=True, eq=False, repr=False)
class NuSVC(_Classifier):
    """``sklearn.svm.NuSVC`` over `qpsvm.NuSVC`, with the additions that `SVC` lists but `slack`."""

    nu: float = 0.5

    _ONE_CLASS_LEFT = "specified nu is infeasible: only one class has any positive weight"

    def _make(self) -> Declare:
        return self._formulation

    def _formulation(self, X: Samples, y: Labels, **settings: Any) -> formulations.Formulation:
        factors = settings.pop("class_weight", {})
        if set(factors.values()) <= {1}:
            return formulations.NuSVC(X, y, nu=self.nu, **settings)
        # A class weight multiplies the C that ν stands for. Counted as repeats instead, uneven
        # class weights would make almost every ν infeasible.
        C = self._equivalent_c(X, y, **settings)
        return formulations.SoftMargin(X, y, C=C, class_weight=factors, **settings)

    def _for_folds(self, X: Samples, y: Labels, **settings: Any) -> Declare:
        # On a part of the rows the same ν may be infeasible, or give w = 0. No C is.
        del settings["class_weight"]
        return partial(formulations.SoftMargin, C=self._equivalent_c(X, y, **settings))

    def _equivalent_c(self, X: Samples, y: Labels, **settings: Any) -> float:
        """C = 1/(nρ), at which `SoftMargin` has the ν problem's decision function over ρ."""
        plain = self._solve(formulations.NuSVC(X, y, nu=self.nu, **settings))
        if not plain.kkt.stationary:
            self._warn_cut_short("The C that nu stands for is not certified.")
        rho = max(plain.variables["ρ"], plain.point.squared_norm / self.nu)  # ρ, unless cut short
        rho = rho or abs(plain.variables["ρ"])  # an indefinite kernel can make it negative
        return 1 / (np.sum(settings.get("sample_weight", len(y))) * rho)

    def _rescaled(self, pairs: OneVsOne) -> OneVsOne:
        """LIBSVM divides by ρ, which puts the margins at f = ±1."""
        return pairs.divided_by("ρ")

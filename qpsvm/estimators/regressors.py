"""Regression in scikit-learn's terms."""

from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from qpsvm import formulations
from qpsvm.estimators.base import BaseSVM, weights
from qpsvm.formulations import inputs
from qpsvm.runtime.validation import Floats, Samples, number


class _Regressor(RegressorMixin, BaseSVM):
    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Solve and certify. A sample weight of 2 is a repeated row."""
        kernel, sample_weight = self._kernel(), weights(sample_weight)
        X, y = self._validated(X, y)
        formulation = self._formulation(X, y, kernel=kernel, sample_weight=sample_weight)
        self._adopt_one(self._solve(formulation))
        return self

    def predict(self, X: Samples) -> Floats:
        """f(x) for each row of X."""
        X = self._points(X)
        return self.model_.decision_function(X)

    def _formulation(self, X: Samples, y: Floats, **settings: Any) -> formulations.Formulation:
        raise NotImplementedError


@dataclass(kw_only=True, eq=False, repr=False)
class SVR(_Regressor):
    """``sklearn.svm.SVR`` over `EpsilonSVR`, with the additions that `SVC` lists."""

    C: float = 1.0
    epsilon: float = 0.1
    slack: str = "l1"

    def _formulation(self, X: Samples, y: Floats, **settings: Any) -> formulations.Formulation:
        return formulations.EpsilonSVR(
            X, y, C=self.C, epsilon=self.epsilon, slack=self.slack, **settings
        )


@dataclass(kw_only=True, eq=False, repr=False)
class NuSVR(_Regressor):
    """``sklearn.svm.NuSVR`` over `qpsvm.NuSVR`, with the additions that `SVC` lists but `slack`."""

    nu: float = 0.5
    C: float = 1.0

    def _formulation(self, X: Samples, y: Floats, **settings: Any) -> formulations.Formulation:
        # LIBSVM's C is the price of each slack, and the formulation's is that of their mean.
        weight = inputs.weights(settings["sample_weight"], len(y))
        C = number("C", self.C) * (len(y) if weight is None else weight.sum())
        return formulations.NuSVR(X, y, C=C, nu=self.nu, **settings)

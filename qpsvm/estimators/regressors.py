"""Regression in scikit-learn's terms."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from qpsvm import formulations
from qpsvm.declaration import Penalty, Rows, Symbol
from qpsvm.estimators.arguments import weights
from qpsvm.estimators.base import BaseSVM
from qpsvm.formulations import inputs
from qpsvm.kernels import Kernel
from qpsvm.runtime.validation import Floats, Samples, number, vector


class _Regressor(RegressorMixin, BaseSVM):
    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Solve and certify. A sample weight of 2 is a repeated row."""
        kernel, X, y = self._training(X, y)
        sample_weight = weights(sample_weight, X.shape[0])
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
        if np.array_equal(self.C, np.inf):
            return self._hard_tube(X, y, **settings)
        return formulations.EpsilonSVR(
            X, y, C=self.C, epsilon=self.epsilon, slack=self.slack, **settings
        )

    def _hard_tube(
        self, X: Samples, y: Floats, kernel: Kernel, sample_weight: Floats | None
    ) -> formulations.Formulation:
        """minimise ½‖w‖² subject to |yᵢ − f(xᵢ)| ≤ ε, for the samples that have any weight."""
        target = Symbol("yᵢ", vector("y", y, len(y)))
        tube = Symbol("ε", number("epsilon", self.epsilon, closed=True))
        upper = np.inf if sample_weight is None else np.where(sample_weight > 0, np.inf, 0.0)
        rows = [Rows(s, s * target - tube, Penalty(upper=upper), {"b": s}) for s in (1, -1)]
        return formulations.Formulation(X, rows, kernel=kernel, weights=sample_weight)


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

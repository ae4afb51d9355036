"""Novelty detection in scikit-learn's terms."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from qpsvm.certificate.residuals import EXCUSED
from qpsvm.estimators.arguments import weights
from qpsvm.estimators.base import BaseSVM
from qpsvm.formulations import OneClass, inputs
from qpsvm.runtime.validation import Floats, Ints, Samples

CLEARANCE = 1e-11  # of a typical output: room for `predict` to round otherwise than the fit


@dataclass(kw_only=True, eq=False, repr=False)
class OneClassSVM(OutlierMixin, BaseSVM):
    """``sklearn.svm.OneClassSVM`` over `OneClass`, with the additions of `SVC` but `slack`."""

    nu: float = 0.5

    def fit(self, X: Samples, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Solve and certify. A sample weight of 2 is a repeated row; `y` is not used."""
        kernel, X, _ = self._training(X)
        sample_weight = weights(sample_weight, X.shape[0])
        problem = OneClass(X, nu=self.nu, kernel=kernel, sample_weight=sample_weight)
        solution = self._solve(problem)
        weight = inputs.weights(sample_weight, problem.n)
        factor = self.nu * (problem.n if weight is None else weight.sum())  # LIBSVM's α ≤ 1
        self._adopt_one(solution, factor)

        # Free support vectors have f = 0, so rounding would decide whether they are outliers.
        # Moving the boundary just past them keeps the promise of at most a share ν of outliers.
        # The rounding of one far row must not move it for all the others.
        point, free, T = solution.point, solution.free, solution.kkt.yardsticks.output
        errors = (solution.slack + EXCUSED * point.noise)[free] if solution.kkt.stationary else 0.0
        self.intercept_ += factor * (min(np.max(errors, initial=0), self.tol * T) + CLEARANCE * T)
        self.model_ = replace(self.model_, b=self.intercept_.item())
        self.offset_ = -self.intercept_
        return self

    def decision_function(self, X: Samples) -> Floats:
        """Positive inside the data, negative outside."""
        X = self._points(X)
        return self.model_.decision_function(X)

    def score_samples(self, X: Samples) -> Floats:
        """The decision function before `offset_` is subtracted."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Samples) -> Ints:
        """+1 for inliers and −1 for outliers."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

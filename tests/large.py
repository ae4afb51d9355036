"""Problems of thousands of rows, judged by scikit-learn's kernels and plain NumPy."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from qpsvm import (
    SVDD,
    EpsilonSVR,
    LeastSquares,
    NuSVC,
    NuSVR,
    OneClass,
    Quantile,
    SoftMargin,
)


def sample(n, d=5):
    """Points, noisy labels and targets, sorted by the target."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    z = X[:, 0] + X[:, 1] ** 2 / 2 - 0.5 + 0.3 * rng.normal(size=n)
    order = np.argsort(z)
    return X[order], np.where(z[order] > 0, 1.0, -1.0), z[order]


def assert_optimal(solution, outputs):
    """The KKT conditions of the declared rows, given ⟨w, Φ(xᵢ)⟩ from another source."""
    f, alpha = solution.formulation, solution.alpha
    u = np.array(list(solution.variables.values()))
    target = (f.X**2).sum(axis=1) / 2 if f.sphere and solution.w is not None else f.target
    gradient = target - f.signs * outputs[f.owner] - f.E @ u - f.ridge * alpha
    tol = 1e-6 * min(np.abs(outputs).max(), 1.5)
    assert (f.lower <= alpha).all() and (alpha <= f.upper).all()
    assert f.E.toarray().T @ alpha == pytest.approx(f.cost, abs=1e-12 * np.abs(alpha).sum())
    assert gradient[alpha < f.upper].max() < tol and gradient[alpha > f.lower].min() > -tol


def assert_linear_optimal(solution, X):
    assert_optimal(solution, X @ solution.w)
    rounding = 1e-13 * (abs(X).T @ np.abs(solution.coef)).max()
    assert X.T @ solution.coef == pytest.approx(solution.w, abs=rounding, rel=1e-6)


def formulations(X, y, z, **shared):
    n = len(y)
    return {
        "l1": lambda: SoftMargin(X, y, **shared),
        "l2": lambda: SoftMargin(X, y, slack="l2", **shared),
        "huber without bias": lambda: SoftMargin(X, y, slack="huber", bias=False, **shared),
        "nu": lambda: NuSVC(X, y, nu=0.6, **shared),
        "svr": lambda: EpsilonSVR(X, z, **shared),
        "svr without bias": lambda: EpsilonSVR(X, z, bias=False, **shared),
        "nu svr": lambda: NuSVR(X, z, C=n, **shared),
        "least squares": lambda: LeastSquares(X, z, **shared),
        "quantile": lambda: Quantile(X, z, tau=0.9, **shared),
        "one class": lambda: OneClass(X + 3, nu=0.1, **shared),
        "svdd": lambda: SVDD(X, C=10 / n, **shared),
    }


X, Y, Z = sample(2600)
K = rbf_kernel(X, gamma=0.2)
TALL = sample(12_000)
NAMES = list(formulations(X, Y, Z))

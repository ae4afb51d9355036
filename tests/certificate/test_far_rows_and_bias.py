"""Under a squared loss, what is excused as a far row's rounding must not move b beside a tiny f."""

from fractions import Fraction

import numpy as np
import pytest

from qpsvm import LeastSquares, certify, solve

C = 4096


def problem(seed):
    rng = np.random.default_rng(seed)
    x = np.append(1e-4 * rng.normal(size=90), np.geomspace(1, 1e4, 9) * rng.choice([-1, 1], 9))
    return x, rng.normal(size=99)


def ridge_regression(x, y, ridge):
    """w and b in fractions."""
    x, y = (np.array([Fraction(v) for v in each]) for each in (x, y))
    dx, dy = x - x.mean(), y - y.mean()
    w = dx @ dy / (dx @ dx + Fraction(ridge))
    return float(w), float(y.mean() - w * x.mean())


@pytest.mark.parametrize("seed", range(5))
def test_the_bias_is_that_of_ridge_regression(seed):
    x, y = problem(seed)
    svm = LeastSquares(x[:, None], y, C=C)
    _, b = ridge_regression(x, y, svm.ridge[0])
    assert solve(svm).b == pytest.approx(b, abs=1e-10)
    by_pairs = solve(svm, "smo", strict=False)  # it has no w, and may be refused
    assert by_pairs.status != "optimal" or by_pairs.b == pytest.approx(b, abs=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_far_rows_cannot_hide_a_shift_of_the_bias(seed):
    x, y = problem(seed)
    svm = LeastSquares(x[:, None], y, C=C)
    alpha = solve(svm).alpha.copy()
    # Move b by 2e-9, and let the farthest rows keep both Σα and w.
    alpha[:-3] += 2e-9 / svm.ridge[0]
    wanted = -2e-9 / svm.ridge[0] * np.array([96, x[:-3].sum()])
    alpha[-3:] += np.linalg.lstsq(np.vstack([np.ones(3), x[-3:]]), wanted)[0]
    assert not certify(svm, alpha=alpha).ok

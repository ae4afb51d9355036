"""The bounds and the RKHS function of declarations beyond one row a sample."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from qpsvm import (
    At,
    CrammerSinger,
    Formulation,
    Ordinal,
    Penalty,
    Ranking,
    Rows,
    WestonWatkins,
    solve,
)
from qpsvm.errors import InputError
from qpsvm.kernels import RBF
from qpsvm.theory import RKHSFunction, bounds

rng = np.random.default_rng(0)
LEVEL = np.arange(18) % 3
X, NEW = rng.normal(size=(18, 2)) + LEVEL[:, None], rng.normal(size=(5, 2))
Y = np.where(LEVEL > 0, 1.0, -1.0)
MARGINS = Rows(Y, 1, Penalty(upper=2))
SLOPES = Rows(at=At(points=NEW) - At(points=NEW + 1))
MONOTONE = Formulation(X, [MARGINS, SLOPES], kernel=RBF(1), bias=True, classes=(-1, 1))


@pytest.mark.parametrize(
    "svm", [MONOTONE, Ranking(X, LEVEL, kernel=RBF(1)), Ordinal(X, LEVEL, kernel=RBF(1))]
)
def test_the_function_is_f_without_its_bias(svm):
    solution = solve(svm)
    f = RKHSFunction.of(solution)
    assert_allclose(f(NEW) + solution.b, solution.model.decision_function(NEW), atol=1e-12)
    assert f.norm == pytest.approx(2 / solution.margin)


def test_each_output_is_a_function():
    solution = solve(WestonWatkins(X, LEVEL, kernel=RBF(1)))
    values = np.transpose([RKHSFunction.of(solution, k)(NEW) for k in range(3)])
    assert_allclose(values + solution.b, solution.model.decision_function(NEW), atol=1e-12)
    for output in (None, 3, "a"):
        with pytest.raises(InputError, match="from 0 to 2"):
            RKHSFunction.of(solution, output)


def test_bounds_count_samples_and_not_side_constraints():
    solution = solve(MONOTONE)
    result = bounds(solution)
    assert result.n == 18 and result.leave_one_out == np.mean(solution.alpha[:18] > 0)
    assert result.empirical_risk == np.mean(solution.model.predict(X) != Y)


@pytest.mark.parametrize("variant", [Ranking, Ordinal, WestonWatkins, CrammerSinger])
def test_bounds_are_for_the_sign_of_one_function(variant):
    with pytest.raises(InputError, match="two classes"):
        bounds(solve(variant(X, Y)))


def test_the_norm_does_not_bound_a_semiparametric_function():
    with pytest.raises(InputError, match="semiparametric"):
        bounds(solve(Formulation(X, MARGINS, columns={"β": [0]}, classes=(-1, 1))))

"""The interior-point method on tall problems, and its screening."""

import numpy as np
import pytest
from large import (
    NAMES,
    TALL,
    assert_linear_optimal,
    formulations,
)

from qpsvm import (
    EpsilonSVR,
    LeastSquares,
    SoftMargin,
    solve,
)
from qpsvm.backends import Options
from qpsvm.backends.ipm import screening
from qpsvm.backends.limits import Limits


@pytest.mark.parametrize("name", NAMES)
def test_ipm_solves_every_tall_linear_formulation(name):
    svm = formulations(*TALL)[name]()
    solution = solve(svm)
    assert solution.backend == "ipm"
    assert_linear_optimal(solution, svm.X)


def test_screening_finds_the_optimum_from_few_rows_and_corrects_its_first_guess(monkeypatch):
    (X, y, _), sizes, follow = TALL, [], screening.follow

    def watched(qp, *args, **settings):
        sizes.append(len(qp.target))
        return follow(qp, *args, **settings)

    monkeypatch.setattr(screening, "follow", watched)
    qp = SoftMargin(X, y, bias=False).dual.to_qp()
    result = screening.screened(qp, Options(), Limits(Options()))
    w = X.T @ (y * result.x)
    primal, dual = w @ w / 2 + np.maximum(1 - y * (X @ w), 0).sum(), result.x.sum() - w @ w / 2
    assert result.x.min() >= 0 and result.x.max() <= 1
    assert primal == pytest.approx(dual, rel=1e-9)
    assert max(sizes) < len(X) / 3 and len(sizes) > 2


@pytest.mark.parametrize("C", [1e3, 1e8])
def test_a_squared_loss_with_thousands_of_free_rows_is_finished_at_a_large_c(C):
    X, _, z = TALL
    for svm in EpsilonSVR(X, z, C=C, slack="l2"), LeastSquares(X, z, C=C):
        assert_linear_optimal(solve(svm, "ipm"), X)

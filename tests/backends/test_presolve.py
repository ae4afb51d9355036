import numpy as np

from qpsvm import SoftMargin
from qpsvm.backends.smo.presolve import Presolved
from qpsvm.kernels import RBF
from qpsvm.qp import Result


def test_repeated_rows_are_merged_and_the_objective_is_kept():
    rng = np.random.default_rng(0)
    points, copies = rng.normal(size=(6, 2)), rng.integers(0, 6, 40)
    X, y = points[copies], np.where(rng.random(40) < 0.5, 1, -1)
    whole = SoftMargin(X, y, C=3, kernel=RBF(1.0)).dual.to_qp()
    presolved = Presolved(whole)
    merged = presolved.qp
    z = merged.feasible(rng.uniform(merged.lower, merged.upper))
    alpha = presolved.expand(Result(z, np.zeros(1))).x

    assert len(z) == len(set(zip(copies, y, strict=True)))
    assert ((whole.lower <= alpha) & (alpha <= whole.upper)).all()
    assert abs(alpha @ y) < 1e-12
    np.testing.assert_allclose(
        z @ (merged.target + merged.gradient(z)), alpha @ (whole.target + whole.gradient(alpha))
    )
    np.testing.assert_allclose(presolved.reduce(alpha), z, atol=1e-12)

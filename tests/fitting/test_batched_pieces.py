"""Pieces that are solved together equal those that are declared and solved one by one."""

import pickle
from functools import partial

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm

from qpsvm import EpsilonSVR, NuSVC, Quantile, SoftMargin, estimators, solve
from qpsvm.fitting import fitter
from qpsvm.kernels import RBF, Linear
from qpsvm.multiclass import one_vs_one
from qpsvm.selection import leave_one_out, search
from qpsvm.solving.warm import moved


def sample(seed, classes=6, n=60):
    """Heavy tails, repeated rows, and weights of which some are 0."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n) % classes
    X = (rng.standard_t(3, (n, 3)) + rng.normal(0, 2, (classes, 3))[y]).round(1)
    X[::7] = X[0]
    return X, y, rng.integers(0, 4, n) * rng.uniform(0.5, 1, n)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("kernel", [RBF(), Linear()], ids=repr)
@pytest.mark.parametrize(
    "make",
    [SoftMargin, partial(SoftMargin, slack="l2", bias=False), partial(SoftMargin, C=1e-3)],
    ids=["l1", "l2", "bounded"],
)
def test_pairs(make, kernel, layout, seed):
    X, y, weight = sample(seed)
    given = {"kernel": kernel, "sample_weight": weight, "class_weight": {seed: 0, 4: 2.5}}
    found = pickle.loads(pickle.dumps(one_vs_one(make, layout(X), y, **given)))
    alone = one_vs_one(make, X, y, solver=lambda problem: solve(problem), **given)
    assert_allclose(found.model.decision_function(X), alone.model.decision_function(X), atol=1e-5)
    assert found.classes.tolist() == [label for label in range(6) if label != seed]
    for mine, theirs in zip(found.solutions, alone.solutions, strict=True):
        assert_array_equal(mine.rows, theirs.rows)
        assert mine.kkt.ok and mine.objective == pytest.approx(theirs.objective, rel=1e-6)
        assert mine.variables == pytest.approx(theirs.variables, abs=1e-5)


def test_balanced_weights_that_are_bound_count_each_pair():
    X, y, _ = sample(0)
    y, make = np.minimum(y, 2), partial(SoftMargin, class_weight="balanced", kernel=RBF(0.2))
    alone = solve(make(X[y > 0], y[y > 0]))
    assert one_vs_one(make, X, y).solutions[2].objective == pytest.approx(alone.objective)


@pytest.mark.parametrize("samples", [fitter.BATCH_SAMPLES, 100])
@pytest.mark.parametrize("make", [SoftMargin, EpsilonSVR, Quantile])
def test_grids_and_left_out_samples(make, samples, monkeypatch):
    monkeypatch.setattr(fitter, "BATCH_SAMPLES", samples)
    X, y, weight = sample(1, 3, 36)
    given = {"kernel": RBF(0.2), "sample_weight": weight}
    given |= {"class_weight": "balanced"} if make is SoftMargin else {}
    y = y if make is SoftMargin else y + X[:, 0] / 3

    def results(**options):
        scores = search(make, X, y, {"C": [0.3, 1, 30]}, cv=3, **given, **options).scores
        return scores, leave_one_out(make, X, y, **given, **options).decision_values

    for found, alone in zip(results(), results(backend="smo"), strict=True):
        assert_allclose(found, alone, atol=1e-5)


def test_a_row_wise_class_is_declared_once_for_each_setting_and_sign():
    class Counted(SoftMargin):
        row_wise = True

        def __init__(self, X, y, C=1.0, kernel=None):
            sizes.append(len(y))
            super().__init__(X, y, C=C, kernel=kernel)

    (X, y, _), sizes = sample(0, n=120), []
    search(Counted, X, y, {"C": [1, 2, 4]}, kernel=RBF(0.2), refit=False)
    assert sizes.count(120) == 6 and len(sizes) == 7


def test_pairs_on_processes():
    X, y, _ = sample(2)
    for name in "SVC", "NuSVC":
        with joblib.parallel_config("loky", n_jobs=2):
            found = getattr(estimators, name)(decision_function_shape="ovo").fit(X, y)
        expected = getattr(svm, name)(decision_function_shape="ovo", tol=1e-9).fit(X, y)
        assert_allclose(found.decision_function(X), expected.decision_function(X), atol=2e-4)


def test_pairs_on_dask(tmp_path):
    distributed = pytest.importorskip("distributed")
    X, y, _ = sample(2, 3)

    def make(points, signs, kernel):
        (tmp_path / distributed.get_worker().id).touch()  # it raises anywhere else
        return NuSVC(points, signs, kernel=kernel)

    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster), joblib.parallel_config("dask"):
        found = one_vs_one(make, X, y, kernel=RBF()).model
    assert any(tmp_path.iterdir())
    assert_array_equal(found.predict(X), svm.NuSVC(tol=1e-9).fit(X, y).predict(X))


def test_a_multiplier_moves_with_its_bound():
    X, y = np.arange(4.0)[:, None], np.arange(4.0)
    old, new = Quantile(X, y, C=2), Quantile(X, y, C=6)
    assert moved(np.array([-1, 0, 0.5, 1]), old, new).tolist() == [-3, 0, 0.5, 3]

"""The error along an exact path, against the errors of separate fits."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import qpsvm as q
from qpsvm import plot
from qpsvm.errors import InputError
from qpsvm.kernels import RBF, Linear, Precomputed
from qpsvm.selection import exact_path, search


def blobs(seed, n, classes=2):
    y = np.arange(n) % classes
    X = np.random.default_rng(seed).normal(size=(n, 2)) + 0.8 * y[:, None] - [0.2, 1.5]
    return X, np.array(["a", "b", "c"])[y]


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.7)], ids=str)
@pytest.mark.parametrize(
    ("make", "classes"), [(q.SoftMargin, 2), (q.Ordinal, 3), (q.CrammerSinger, 3)]
)
def test_steps_are_the_errors_of_fresh_solves(make, classes, kernel):
    (X, y), (Z, truth) = blobs(0, 30, classes), blobs(1, 150, classes)
    path = exact_path(make, X, y, C=(1e-3, 50), kernel=kernel, validation=(Z, truth))
    curve = path.validation_error
    assert (curve.edges[0], curve.edges[-1]) == (1e-3, 50)
    inner = curve.edges[1:-1][:: 1 + len(curve.edges) // 8]
    for C in [*np.geomspace(1e-3, 50, 7), *inner * (1 - 1e-6), *inner * (1 + 1e-6), curve.best]:
        model = q.solve(make(X, y, C=C, kernel=kernel), tol=1e-9).model
        assert curve(C) == pytest.approx(np.mean(model.predict(Z) != truth))
    assert curve(curve.best) == curve.best_error and np.isnan(curve(51))


def test_folds_are_those_of_search():
    X, y = blobs(2, 60)
    given = {"kernel": RBF(), "sample_weight": 1 + np.arange(60) % 3, "cv": 4}
    curve = exact_path(q.SoftMargin, X, y, C=(0.01, 100), **given).cv_error
    values = [*np.geomspace(0.011, 99, 25), curve.best]
    grid = search(q.SoftMargin, X, y, {"C": values}, refit=False, **given)
    np.testing.assert_allclose(curve(values), 1 - grid.mean, atol=1e-12)
    assert curve.best_error == pytest.approx(1 - grid.best_score)


def test_validation_by_column_name_and_on_a_gram_matrix():
    (X, y), (Z, truth) = blobs(4, 30), blobs(5, 50)
    X, Z = X + 100, Z + 100
    plain = exact_path(q.SoftMargin, X, y, C=(0.01, 9), validation=(Z, truth)).validation_error
    frames = pd.DataFrame(X, columns=["u", "v"]), pd.DataFrame(Z[:, ::-1], columns=["v", "u"])
    grams = (X - 100) @ (X - 100).T, (Z - 100) @ (X - 100).T
    for (own, other), kernel in ((frames, Linear()), (grams, Precomputed())):
        path = exact_path(
            q.SoftMargin, own, y, C=(0.01, 9), kernel=kernel, validation=(other, truth)
        )
        np.testing.assert_allclose(path.validation_error.edges, plain.edges, rtol=1e-7)
        np.testing.assert_allclose(path.validation_error.errors, plain.errors)


def test_regression_has_no_error_rate():
    X, _ = blobs(0, 20)
    with pytest.raises(InputError, match="need a classifier"):
        exact_path(q.EpsilonSVR, X, X[:, 0], C=(1, 2), cv=2)


def test_pictures_show_the_path():
    X, y = blobs(3, 30)
    path = exact_path(q.SoftMargin, X, y, C=(0.01, 100), kernel=RBF(1), cv=3)
    ax = plot.path(path, Figure().subplots())
    ends = [line[-1, 1] for lines in ax.collections for line in lines.get_segments()]
    fresh = q.solve(q.SoftMargin(X, y, C=100, kernel=RBF(1))).alpha
    np.testing.assert_allclose(np.sort(ends), np.sort(fresh) / 100, atol=1e-7)
    steps = plot.error_steps(path, Figure().subplots()).patches[0].get_data()
    np.testing.assert_array_equal(steps.values, path.cv_error.errors)
    with pytest.raises(InputError, match="validation or cv"):
        plot.error_steps(exact_path(q.SoftMargin, X, y, C=(1, 2)))

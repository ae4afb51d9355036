"""A polynomial model that has weights on its features, against the kernel's own formula."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

from qpsvm import Model
from qpsvm.cli import main
from qpsvm.errors import InputError
from qpsvm.kernels import RBF, Monomial, Polynomial, PolynomialMap
from qpsvm.model import explicit_features

rng = np.random.default_rng(0)
VECTORS, COEF = rng.normal(size=(6, 3)), rng.normal(size=(6, 3))
NEW = rng.standard_t(2, (40, 3)) * (rng.random((40, 3)) < 0.7)
MEAN, SCALE = np.array([0.5, 0.0, -2.0]), np.array([2.0, 0.5, 3.0])
KERNELS = [Polynomial(0), Polynomial(1, 2, 0), Polynomial(3, 0.3, 2), Monomial(4), PolynomialMap(2)]
SCALINGS = [{}, {"scale": SCALE}, {"mean": MEAN, "scale": SCALE}]


def gram(kernel, X, Z):
    return (kernel.gamma * X @ Z.T + kernel.coef0) ** kernel.degree


def weighted(kernel, coef=COEF[:, 0], b=0.25, vectors=VECTORS, **fields):
    w, d = explicit_features(kernel, vectors).T @ coef, vectors.shape[1]
    no_coef = np.empty((0, 2) if "counts" in fields else 0)
    return Model(kernel, np.empty((0, d)), no_coef, b, w, n_features=d, **fields)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("scaling", SCALINGS, ids="-".join)
def test_every_kind_of_model_predicts_and_is_saved(kernel, layout, scaling, tmp_path):
    seen = (NEW - scaling.get("mean", 0)) / scaling.get("scale", 1)
    f = gram(kernel, seen, VECTORS) @ COEF + 0.25
    inside = 2 * f[:, 0] - gram(kernel, seen, seen).diagonal()
    votes = np.eye(3)[np.where(f >= 0, [1, 2, 2], [0, 0, 1])].sum(axis=1)
    three = {"classes": np.arange(3), "counts": np.zeros(3, int)}
    for model, values, labels in [
        (weighted(kernel), f[:, 0], f[:, 0]),
        (weighted(kernel, classes=np.arange(2)), f[:, 0], f[:, 0] >= 0),
        (weighted(kernel, classes=np.arange(2), sphere=True), inside, inside >= 0),
        (weighted(kernel, COEF, np.full(3, 0.25), **three), f, votes.argmax(axis=1)),
    ]:
        (model := replace(model, **scaling)).save(tmp_path / "model")
        loaded = Model.load(tmp_path / "model")
        assert_allclose(model.decision_function(layout(NEW)), values, rtol=1e-10)
        assert_allclose(loaded.predict(layout(NEW)), labels, rtol=1e-10)
        assert_array_equal(loaded.decision_function(NEW), model.decision_function(NEW))
        assert f"{len(model.w)} weights" in repr(loaded)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("scaling", SCALINGS, ids="-".join)
def test_the_polynomial_is_that_of_the_sum_over_vectors(kernel, scaling):
    expected = Model(kernel, VECTORS, COEF[:, 0], 0.25, n_features=3, **scaling).polynomial()
    found = weighted(kernel, **scaling).polynomial()
    assert [*found.terms] == [*expected.terms]
    assert found.terms == pytest.approx(expected.terms, rel=1e-10)


def test_a_tiny_weight_on_a_huge_feature_is_kept():
    w = np.array([0, 3 / 3**0.5, 0, 2e-27])  # Φ(x) = (1, √3·x, √3·x², x³)
    model = Model(Polynomial(3), np.empty((0, 1)), np.empty(0), -3e9, w, n_features=1)
    assert str(model.polynomial()) == "2e-27·x³ + 3·x − 3e+09"
    assert model.predict([[1e9]]) == pytest.approx([2], abs=1e-5)


def test_the_features_of_many_rows_are_never_held_at_once():
    vectors, X = np.random.default_rng(1).normal(size=(2, 20_000, 50))
    model = weighted(Polynomial(2), vectors=vectors[:6])
    tracemalloc.start()
    try:
        values, peak = model.predict(X), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * len(X) * len(model.w) / 4
    assert_allclose(values, gram(model.kernel, X, vectors[:6]) @ COEF[:, 0] + 0.25, atol=1e-9)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (Polynomial(3), "w has shape"),
        (RBF(1), "weights w need"),
        (Polynomial(2, "scale"), "weights w need"),
        (Polynomial(2, 1, -1), "weights w need"),
    ],
)
def test_weights_that_do_not_suit_the_kernel_are_refused(kernel, message, tmp_path):
    with pytest.raises(InputError, match=message):
        replace(weighted(Polynomial(2)), kernel=kernel).save(tmp_path / "model")


@pytest.mark.parametrize("sphere", [False, True])
@pytest.mark.parametrize("kernel", [Polynomial(3, 0.3, 2), Monomial(2)], ids=repr)
def test_the_command_takes_a_test_file_with_new_features(kernel, sphere, tmp_path, capsys):
    weighted(kernel, sphere=sphere).save(tmp_path / "model")
    wider = np.c_[NEW, np.zeros(40), NEW[::-1, 0]]
    dump_svmlight_file(wider, np.zeros(40), str(tmp_path / "test"), zero_based=False)
    assert main(["predict", str(tmp_path / "model"), str(tmp_path / "test")]) == 0
    f = gram(kernel, NEW, VECTORS) @ COEF[:, 0] + 0.25
    expected = 2 * f - gram(kernel, wider, wider).diagonal() if sphere else f
    assert_allclose(np.array(capsys.readouterr().out.split(), float), expected, rtol=1e-10)

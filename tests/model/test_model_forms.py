"""Sparse weights, what a model keeps between predictions, and the commands on the newer fields."""

import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

from qpsvm import CrammerSinger, Formulation, Model, Ordinal, Penalty, Rows, solve
from qpsvm.cli import main
from qpsvm.errors import InputError
from qpsvm.kernels import RBF, Linear

rng = np.random.default_rng(0)
LEVEL = np.arange(18) % 3
X = (rng.normal(size=(18, 3)) + LEVEL[:, None]).round(2)


def linear(w, b, **fields):
    d = w.shape[0]
    return Model(
        Linear(), sp.csr_matrix((0, d)), np.empty((0, *np.shape(b))), b, w, None, d, **fields
    )


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("b", [0.5, np.array([1.0, 2])])
@pytest.mark.parametrize("density", [0, 0.4])
def test_sparse_weights_with_a_standardisation_and_beta(density, b, layout, tmp_path):
    w = sp.random(9, np.size(b), density, "csc", random_state=1)
    new = sp.random(7, 9, 0.3, random_state=2).toarray()
    mean, scale, beta = np.arange(9.0), np.arange(1.0, 10), np.full((1, *np.shape(b)), 3.0)
    linear(w, b, mean=mean, scale=scale, columns=np.array([4]), beta=beta).save(tmp_path / "m")
    Z = (new - mean) / scale
    expected = Z @ w.toarray().reshape(9, *np.shape(b)) + b + Z[:, [4]] @ beta
    assert_allclose(Model.load(tmp_path / "m").decision_function(layout(new)), expected)


def test_fields_that_do_not_fit_are_refused(tmp_path):
    model = linear(sp.csc_matrix(np.ones((3, 1))), 0.0)
    for change, message in [
        ({"sphere": True}, "can be sparse"),
        ({"b": np.zeros(2), "coef": np.empty((0, 2))}, "w has shape"),
        ({"columns": np.array([3]), "beta": np.ones(1)}, "columns are not among"),
        ({"columns": np.array([1.0]), "beta": np.ones(1)}, "columns are not among"),
    ]:
        with pytest.raises(InputError, match=message):
            replace(model, **change).save(tmp_path / "m")


def test_a_prediction_leaves_no_trace_in_copies():
    model = solve(Ordinal(X, LEVEL, kernel=RBF(0.5))).model
    before, f = pickle.dumps(model), model.decision_function(X)
    assert pickle.dumps(model) == before
    assert_array_equal(pickle.loads(before).decision_function(X), f)
    assert_allclose(replace(model, coef=2 * model.coef).decision_function(X), 2 * f)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_wide_linear_model_costs_only_its_used_features(classes, tmp_path, capsys):
    data, saved = tmp_path / "wide", tmp_path / "m"
    labels = [k for k in range(classes) for _ in range(2)]
    data.write_text("".join(f"{k} {2**25 - 1000 * k}:{3 + i}\n" for i, k in enumerate(labels)))
    assert main(["fit", str(data), "--kernel", "linear", "--save", str(saved)]) == 0
    capsys.readouterr()
    tracemalloc.start()
    try:
        assert main(["predict", str(saved), str(data)]) == 0
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert capsys.readouterr().out.split() == [*map(str, labels)]
    assert saved.stat().st_size < 10_000 and peak < 2**24


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5)])
@pytest.mark.parametrize("kind", ["thresholds", "classes", "outputs", "beta"])
def test_the_command_predicts_what_the_model_does(kind, kernel, tmp_path, capsys):
    tube = [Rows(s, s * LEVEL - 0.1, Penalty(upper=1)) for s in (1, -1)]
    if kind == "beta":
        model = solve(Formulation(X, tube, kernel=kernel, columns={"β": [2]})).model
    else:
        variant = Ordinal if kind == "thresholds" else CrammerSinger
        model = solve(variant(X, LEVEL, kernel=kernel)).model
    model = replace(model, classes=None) if kind == "outputs" else model
    model.save(tmp_path / "m")
    dump_svmlight_file(X, LEVEL, str(tmp_path / "test"), zero_based=False)
    command = ["predict", str(tmp_path / "m"), str(tmp_path / "test")]
    assert main(command) == 0 and main([*command, "-o", str(tmp_path / "out.csv")]) == 0
    printed = capsys.readouterr()
    assert_allclose(np.loadtxt(printed.out.splitlines()), model.predict(X), atol=1e-12)
    assert_allclose(np.loadtxt(tmp_path / "out.csv", delimiter=","), model.predict(X), atol=1e-12)
    score = {"outputs": "Not scored", "beta": "Mean squared error"}.get(kind, "Accuracy")
    assert score in printed.err

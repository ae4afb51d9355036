"""One against one: the joint model equals its pairs, solved one by one."""

import gc
import weakref
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs

from qpsvm import SoftMargin, multiclass, solve, threads
from qpsvm.errors import InputError
from qpsvm.kernels import RBF, Linear
from qpsvm.model import model as model_module
from qpsvm.multiclass import one_vs_one

X, CODES = make_blobs(100, 3, centers=5, center_box=(-3, 3), random_state=0)
Y = np.array(list("edcba"))[CODES]


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.3)], ids=repr)
def test_each_column_is_its_pair_and_the_most_votes_win(kernel):
    model = one_vs_one(partial(SoftMargin, C=3), X, Y, kernel=kernel).model
    winners = []
    for pair, column in zip(combinations("abcde", 2), model.decision_function(X).T, strict=True):
        rows = np.isin(Y, pair)
        alone = solve(SoftMargin(X[rows], Y[rows], C=3, kernel=kernel)).model
        assert_allclose(column, alone.decision_function(X), atol=1e-10)
        winners.append(alone.predict(X).tolist())
    assert model.predict(X).tolist() == [
        max("abcde", key=row.count) for row in zip(*winners, strict=True)
    ]


def test_threads_change_neither_the_answer_nor_the_errors(monkeypatch):
    fit = partial(one_vs_one, X=X, y=Y, kernel=RBF(), backend="smo")
    expected = fit(SoftMargin).model.decision_function(X)
    monkeypatch.setattr(multiclass, "THREADED_ENTRIES", 0)
    with threads(3):
        found = fit(SoftMargin).model.decision_function(X)
        with pytest.raises(InputError, match="classes '.' and '.': C must"):
            fit(partial(SoftMargin, C=-1))
    assert_array_equal(found, expected)


def test_no_pair_keeps_its_copy_of_the_rows():
    copies = []

    def make(points, labels, **settings):
        copies.append(weakref.ref(points))
        return SoftMargin(points, labels, **settings)

    pairs = one_vs_one(make, X, Y, kernel=RBF())
    gc.collect()
    assert [copy() for copy in copies] == [None] * len(pairs.solutions) == [None] * 10


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kernel", [Linear(), RBF()], ids=repr)
def test_a_model_standardises_and_works_in_batches(kernel, layout, monkeypatch):
    mean, scale = X.mean(axis=0), X.std(axis=0)
    model = one_vs_one(SoftMargin, (X - mean) / scale, Y, kernel=kernel).model
    expected = model.decision_function((X - mean) / scale)
    monkeypatch.setattr(model_module, "BATCH", 70)
    found = replace(model, mean=mean, scale=scale).decision_function(layout(X))
    assert_allclose(found, expected, atol=1e-10)


def test_fewer_than_two_classes():
    with pytest.raises(InputError, match="only one class, or none"):
        one_vs_one(SoftMargin, X, np.ones(100))
    with pytest.raises(InputError, match=r"only one class with any weight.*\['a'\]"):
        one_vs_one(SoftMargin, X, Y, sample_weight=Y == "a")

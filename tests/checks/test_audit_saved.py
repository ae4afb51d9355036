"""`audit` of model files: it passes LIBSVM's converged answers and ours, and no others."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from reference_libsvm import KERNELS, LABELS, TARGET, X, points, train

import qpsvm
from qpsvm import Model, audit, estimators, solve
from qpsvm.errors import InputError
from qpsvm.kernels import RBF, Linear, Polynomial

TOL = 2e-4  # LIBSVM keeps kernel values in float32
TYPES = {
    **{f"c_svc {name}": ("-c 2", y, {"C": 2}) for name, y in LABELS.items()},
    "weighted": ("-w5 1.2 -w9 0.7", LABELS["four"], {"class_weight": {5: 1.2, 9: 0.7}}),
    "nu_svc": ("-s 1 -n 0.9", LABELS["four"], {"nu": 0.9}),
    "one_class": ("-s 2 -n 0.9", None, {"nu": 0.9}),
    "epsilon_svr": ("-s 3 -c 0.5 -p 0.2", TARGET, {"C": 0.5, "epsilon": 0.2}),
    "nu_svr": ("-s 4 -c 0.5 -n 0.4", TARGET, {"C": 0.5, "nu": 0.4}),
}


def altered(model):
    """Models that differ a little from this one."""
    yield replace(model, b=model.b + 0.5 * np.abs(model.b).max() + 0.5)
    w = None if model.w is None else 1.05 * model.w
    yield replace(model, coef=1.05 * model.coef, w=w)
    w = None if model.w is None else -model.w
    yield replace(model, coef=-model.coef, b=-model.b, w=w)


@pytest.mark.parametrize("kernel", ["linear", "polynomial", "rbf", "precomputed"])
@pytest.mark.parametrize("kind", TYPES)
def test_only_libsvms_converged_answer_to_the_stated_problem_passes(kind, kernel, tmp_path):
    (options, y, parameters), Z = TYPES[kind], points(kernel, X)
    path = train(tmp_path / "model", Z, y, f"{options} {KERNELS[kernel]} -e 1e-9")
    report = audit(path, Z, y, tol=TOL, **parameters)
    assert report.ok, report
    for model in altered(Model.load(path)):
        assert not audit(model, Z, y, tol=TOL, **parameters)
    for name in parameters:
        other = {name: {5: 2} if name == "class_weight" else 0.9 * parameters[name]}
        assert not audit(path, Z, y, tol=TOL, **parameters | other)


@pytest.mark.parametrize("kind", TYPES)
def test_rows_in_any_order_and_an_early_stop(kind, tmp_path):
    options, y, parameters = TYPES[kind]
    path = train(tmp_path / "model", X, y, f"{options} -e 1e-9")
    wider = sp.csr_matrix(np.c_[X, np.zeros(len(X))][::-1])
    assert audit(path, wider, None if y is None else y[::-1], tol=TOL, **parameters)
    early = f"{options} -e {20 if y is None else 0.5}"  # a one-class gradient grows with νn
    assert not audit(train(path, X, y, early), X, y, tol=TOL, **parameters)


def test_a_file_whose_eight_digits_lose_the_data_fails(tmp_path):
    stamps, y = X + [3e7, 0, 0, 0, 0], LABELS["rising"]
    path = train(tmp_path / "model", X, y, "-g 0.4 -e 1e-9")
    model = Model.load(path)
    exact = model.vectors.toarray() + [3e7, 0, 0, 0, 0]
    rounded = np.vectorize(lambda value: float(f"{value:.8g}"))(exact)
    report = audit(replace(model, vectors=sp.csr_matrix(rounded)), stamps, y, tol=TOL)
    assert [condition.name for condition in report.failures] == ["stationarity"]
    assert "rounded" in str(report)


OURS = {
    "l1": (qpsvm.SoftMargin, LABELS["falling"], {"C": 3}),
    "l2": (qpsvm.SoftMargin, LABELS["rising"], {"slack": "l2"}),
    "nu": (qpsvm.NuSVC, LABELS["signs"], {"nu": 0.9}),
    "svr": (qpsvm.EpsilonSVR, TARGET, {"epsilon": 0.3}),
    "nu-svr": (qpsvm.NuSVR, TARGET, {"C": 30}),
    "quantile": (qpsvm.Quantile, TARGET, {"tau": 0.8}),
    "least squares": (qpsvm.LeastSquares, TARGET, {}),
    "one class": (qpsvm.OneClass, None, {"nu": 0.9}),
    "ball": (qpsvm.SVDD, None, {"C": 0.05}),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kernel", [Linear(), RBF(0.3), Polynomial(2, 0.3)], ids=str)
@pytest.mark.parametrize("kind", OURS)
def test_our_own_files_pass(kind, kernel, weighted, tmp_path):
    declare, y, parameters = OURS[kind]
    weight = np.arange(len(X)) % 7 / 2 if weighted else None
    data = (X,) if y is None else (X, y)
    model = solve(declare(*data, kernel=kernel, sample_weight=weight, **parameters)).model
    formats = ["qpsvm"] if kind == "ball" else ["qpsvm", "libsvm"]
    for format in formats:
        model.save(tmp_path / "model", format)
        report = audit(tmp_path / "model", X, y, weight, formulation=declare, **parameters)
        assert report.ok, report
    for other in altered(model):
        assert not audit(other, X, y, weight, formulation=declare, **parameters)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_models_of_our_estimators_pass(kernel):
    y = np.array(["pear", "fig", "apple"])[np.arange(len(X)) % 4 % 3]
    svc = estimators.SVC(kernel=kernel, class_weight="balanced").fit(X, y)
    report = audit(svc.model_, X, y, class_weight="balanced")
    assert report.ok and list(report) == [("apple", "fig"), ("apple", "pear"), ("fig", "pear")]
    nu = estimators.NuSVC(kernel=kernel, nu=0.9).fit(X, LABELS["four"])
    assert audit(nu.model_, X, LABELS["four"], formulation=qpsvm.NuSVC, nu=0.9)
    assert audit(estimators.OneClassSVM(kernel=kernel, nu=0.9).fit(X).model_, X, nu=0.9)


def test_what_cannot_be_audited_is_an_error(tmp_path):
    y = LABELS["rising"]
    path = train(tmp_path / "model", X, y, "")
    for call, message in [
        (lambda: audit(path, X + 1e-6, y), "not rows of these data"),
        (lambda: audit(path, X[:20], y[:20]), "not rows of these data"),
        (lambda: audit(path, X, y + 1), "classes"),
        (lambda: audit(path, X), "needs the y"),
        (lambda: audit(path, X, y, nu=0.3), "nu does not apply to SoftMargin"),
        (lambda: audit(path, X, y, formulation=qpsvm.EpsilonSVR), "does not predict as"),
        (lambda: audit(solve(qpsvm.Ordinal(X, y)).model, X, y), "certify"),
        (lambda: audit(estimators.SVC(), X, y, C=2), "knows its own problem"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize("declare", [qpsvm.OneClass, qpsvm.SVDD])
def test_inside_and_outside_may_not_change_places(declare):
    model = solve(declare(X, kernel=RBF(0.4))).model
    assert audit(model, X, formulation=declare)
    with pytest.raises(InputError, match="outside"):
        audit(replace(model, classes=model.classes[::-1]), X, formulation=declare)


def test_a_ball_written_for_libsvm_is_a_one_class_optimum(tmp_path):
    ball = qpsvm.SVDD(X, C=1 / (0.3 * len(X)), kernel=RBF(0.4))
    solve(ball).model.save(tmp_path / "m", format="libsvm")
    assert audit(tmp_path / "m", X, nu=0.3)
    assert not audit(tmp_path / "m", X, nu=0.35)


@pytest.mark.parametrize(
    ("options", "y", "arguments", "message"),
    [
        ("", LABELS["four"], {"formulation": "soft"}, "a class such as SoftMargin"),
        ("", LABELS["four"], {"formulation": qpsvm.OneClass}, "outside"),
        ("", np.full(len(X), 3), {}, "a single class"),
        ("-s 1 -w5 2", LABELS["four"], {"class_weight": {5: 2}}, "ignores -w"),
        ("-s 4", TARGET, {"C": "2"}, "not '2'$"),
    ],
)
def test_an_error_names_its_cause(options, y, arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        audit(train(tmp_path / "model", X, y, options), X, y, **arguments)

"""LIBSVM's model files, read and written, against LIBSVM's own predictions from them."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from reference_libsvm import KERNELS, LABELS, NEW, TARGET, X, points, predict, train

import qpsvm
from qpsvm import Model, estimators, kernels, solve
from qpsvm.errors import InputError

TYPES = {
    **{f"c_svc {name}": ("-s 0 -c 2", y) for name, y in LABELS.items()},
    "nu_svc": ("-s 1 -n 0.7", LABELS["four"]),
    "one_class": ("-s 2 -n 0.3", None),
    "epsilon_svr": ("-s 3", TARGET),
    "nu_svr": ("-s 4", TARGET),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("kind", TYPES)
def test_a_file_predicts_as_libsvm_does_and_survives_both_formats(kind, kernel, path, tmp_path):
    options, y = TYPES[kind]
    train(path, points(kernel, X), y, f"{options} {KERNELS[kernel]}")
    new = points(kernel, NEW)
    expected, values, labels = predict(path, new)
    model = Model.load(path)
    assert model.predict(new) == pytest.approx(expected, abs=1e-10)
    assert model.predict(sp.csr_matrix(new)) == pytest.approx(expected, abs=1e-10)
    sign = -1 if "svc" in kind and (len(labels) > 2 or labels[0] < labels[1]) else 1
    assert model.decision_function(new) == pytest.approx(sign * values.squeeze(), abs=1e-9)

    model.save(tmp_path / "ours")
    Model.load(tmp_path / "ours").save(tmp_path / "again", format="libsvm")
    assert predict(tmp_path / "again", new)[0] == pytest.approx(expected, abs=1e-10)
    assert (tmp_path / "again").read_text().split()[:4] == path.read_text().split()[:4]


@pytest.mark.parametrize("kind", [kind for kind in TYPES if "svr" not in kind])
def test_probabilities_are_libsvms(kind, path, tmp_path):
    options, y = TYPES[kind]
    train(path, X, y, f"{options} -b 1")
    Model.load(path).save(tmp_path / "ours")
    model = Model.load(tmp_path / "ours")
    model.save(tmp_path / "again", format="libsvm")
    for file in (path, tmp_path / "again"):
        _, expected, labels = predict(file, NEW, "-b 1")
        order = [(labels if y is not None else [1, -1]).index(c) for c in model.classes]
        assert model.predict_proba(NEW) == pytest.approx(expected[:, order], abs=1e-10)


def test_libsvm_gives_our_probabilities_of_two_classes(path):
    svc = estimators.SVC(probability=True, random_state=0).fit(X, LABELS["rising"])
    svc.model_.save(path, format="libsvm")
    _, probabilities, labels = predict(path, NEW, "-b 1")
    assert labels == [7, 3]
    assert probabilities[:, ::-1] == pytest.approx(svc.predict_proba(NEW), abs=1e-10)


def test_a_regression_keeps_the_scale_of_its_errors(path, tmp_path):
    lines = train(path, X, TARGET, "-s 3 -b 1").read_text().splitlines()
    scale = float(next(line for line in lines if line.startswith("probA")).split()[1])
    assert Model.load(path).metadata["laplace_scale"] == scale
    Model.load(path).save(tmp_path / "again", format="libsvm")
    assert f"probA {scale!r}\n" in (tmp_path / "again").read_text()
    with pytest.raises(InputError, match="no probabilities"):
        Model.load(path).predict_proba(NEW)


@pytest.mark.parametrize("kernel", ["linear", "polynomial", "rbf", "sigmoid"])
@pytest.mark.parametrize("labels", ["falling", "four"])
def test_points_may_have_more_features_or_fewer(labels, kernel, path):
    model = Model.load(train(path, X[:, :3], LABELS[labels], KERNELS[kernel]))
    for new in (NEW, sp.csr_matrix(NEW), sp.csr_matrix(NEW[:, :2])):
        assert model.decision_function(new) == pytest.approx(
            predict(path, new)[1].squeeze() * (-1 if labels == "four" else 1), abs=1e-10
        )
    with pytest.raises(InputError, match="2 columns"):
        model.predict(NEW[:, :2])


@pytest.mark.parametrize("y", [[1, -1], [-1, 1], [3, 7], [7, 3]])
def test_a_point_on_the_boundary_gets_the_same_label(y, path):
    line, new = np.array([[1.0], [-1.0]]), np.array([[0.0], [1e-9], [-1e-9]])
    expected, values, _ = predict(train(path, line, np.array(y), "-t 0"), new)
    assert values[0] == 0
    assert Model.load(path).predict(new).tolist() == expected.tolist()
    ours = Model(kernels.Linear(), line, np.array([0.5, -0.5]), 0.0, None, np.array(y), 1)
    ours.save(path, format="libsvm")
    assert predict(path, new)[0].tolist() == ours.predict(new).tolist()


def test_models_of_one_label_and_of_no_support_vector(path):
    assert set(Model.load(train(path, X, np.full(len(X), 4), "")).predict(NEW)) == {4}
    model = Model.load(train(path, X, TARGET, "-s 3 -p 100"))
    assert model.predict(NEW) == pytest.approx(predict(path, NEW)[0])


OURS = {
    "two": lambda Z, **k: estimators.SVC(**k).fit(Z, LABELS["falling"]).model_,
    "four": lambda Z, **k: estimators.SVC(**k).fit(Z, LABELS["four"] * 1.0).model_,
    "regression": lambda Z, **k: estimators.SVR(**k).fit(Z, TARGET).model_,
    "one class": lambda Z, **k: estimators.OneClassSVM(nu=0.9, **k).fit(Z).model_,
}


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "precomputed"])
@pytest.mark.parametrize("kind", OURS)
def test_libsvm_predicts_as_our_model_does(kind, kernel, path):
    model, new = OURS[kind](points(kernel, X), kernel=kernel), points(kernel, NEW)
    model.save(path, format="libsvm")
    assert predict(path, new)[0] == pytest.approx(model.predict(new), abs=1e-9)
    assert Model.load(path).predict(new) == pytest.approx(model.predict(new), abs=1e-9)


@pytest.mark.parametrize("kind", OURS)
def test_a_linear_model_takes_its_standardisation_along(kind, path):
    model = replace(OURS[kind](X, kernel="linear"), mean=NEW[0], scale=np.exp(NEW[1]))
    model.save(path, format="libsvm")
    assert predict(path, NEW)[0] == pytest.approx(model.predict(NEW), abs=1e-9)


def test_a_ball_with_the_rbf_kernel_is_a_one_class_model(path):
    model = solve(qpsvm.SVDD(X, C=0.05, kernel=kernels.RBF(0.2))).model
    model.save(path, format="libsvm")
    assert path.read_text().startswith("svm_type one_class")
    assert predict(path, NEW)[1].ravel() == pytest.approx(model.decision_function(NEW), abs=1e-12)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"kernel": kernels.Laplacian(1.0)}, "its kernels are"),
        ({"classes": np.array(list("abcd"))}, "'a' is not one"),
        ({"classes": np.array([0, 1, 2, 2.5])}, "2.5 is not one"),
        ({"classes": np.array([0, 1, 2, 2**31])}, "32-bit"),
        ({"scale": np.ones(5)}, "cannot standardise"),
        ({"break_ties": True}, "tied vote"),
        ({"columns": np.array([0]), "beta": np.ones((1, 6))}, "parametric term"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(change, reason, path):
    with pytest.raises(InputError, match=reason):
        replace(OURS["four"](X), **change).save(path, format="libsvm")
    assert not path.exists()


@pytest.mark.parametrize(
    ("declare", "reason"),
    [(qpsvm.Ordinal, "thresholds"), (qpsvm.WestonWatkins, "several outputs")],
)
def test_other_formulations_are_refused(declare, reason, path):
    with pytest.raises(InputError, match=reason):
        solve(declare(X, LABELS["four"])).model.save(path, format="libsvm")


GOOD = """svm_type c_svc
kernel_type rbf
gamma 0.5
nr_class 2
total_sv 2
rho 0.25
label 1 -1
nr_sv 1 1
SV
1 1:1 3:2
-1 2:1.5
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("c_svc", "svc", "svm_type must be one of"),
        ("rbf", "__import__('os')", "kernel_type must be one of"),
        ("gamma 0.5\n", "", "no line for gamma"),
        ("0.5", "0,5", "line 3: '0,5' is not a number"),
        ("0.25", "nan", "line 6: 'nan' is out of range"),
        ("rho", "cost 1\nrho", "'cost' is not a keyword"),
        ("rho", "gamma 1\nrho", "second time"),
        ("nr_class 2", "nr_class 2000000000", "rho has 1 values"),
        ("total_sv 2", "total_sv 2000000000", "it has 2 support vectors"),
        ("1 -1", "1 1", "label twice"),
        ("nr_sv 1 1", "nr_sv 3 -1", "does not add up"),
        ("nr_sv", "probA 1\nnr_sv", "no line for probB"),
        ("1:1 3:2", "3:1 1:2", "line 10: the indices must rise"),
        ("3:2", "2000000000:2", "above the limit"),
        ("3:2", "3", "index:value"),
        ("rbf", "precomputed", "0:k"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(old, new, message, path):
    path.write_text(GOOD.replace(old, new))
    with pytest.raises(InputError, match=message):
        Model.load(path)


def test_no_truncated_file_loads(path):
    for size in range(len(GOOD)):
        path.write_text(GOOD[:size])
        with pytest.raises(InputError):
            Model.load(path)


def test_a_file_from_windows(path):
    path.write_bytes(GOOD.replace("\n", "\r\n").encode("utf-8-sig"))
    value = np.exp(-0.5 * 5) - np.exp(-0.5 * 2.25) - 0.25
    assert Model.load(path).decision_function(np.zeros((1, 3))) == pytest.approx([value])


def test_the_least_32_bit_label(tmp_path):
    path = train(tmp_path / "model", X, np.where(LABELS["signs"] > 0, 4, -(2**31)), "")
    Model.load(path).save(tmp_path / "copy", format="libsvm")
    assert predict(tmp_path / "copy", NEW)[0].tolist() == predict(path, NEW)[0].tolist()

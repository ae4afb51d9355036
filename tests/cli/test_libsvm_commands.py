"""`predict`, `audit` and `fit --format libsvm` beside the real LIBSVM."""

import json

import numpy as np
import pytest
from reference_libsvm import KERNELS, LABELS, NEW, TARGET, X, points, predict, train, write

from qpsvm.cli import main

Y = LABELS["four"]


@pytest.fixture
def qpsvm(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda line: (main(line.split()), *capsys.readouterr())


@pytest.mark.parametrize("kernel", KERNELS)
def test_predict_and_audit_a_model_of_svm_train(kernel, qpsvm, tmp_path):
    Z, new, precomputed = points(kernel, X), points(kernel, NEW), kernel == "precomputed"
    path = train(tmp_path / "model", Z, Y, f"{KERNELS[kernel]} -c 2 -w5 1.2 -e 1e-9")
    write(tmp_path / "new", new, np.zeros(len(new), int), precomputed)
    status, out, _ = qpsvm("predict model new")
    assert status == 0 and [*map(int, out.split())] == predict(path, new)[0].tolist()

    lines = write(tmp_path / "data", Z, Y, precomputed).read_text().splitlines(keepends=True)
    (tmp_path / "data").write_text("".join(lines[::-1]))
    status, out, err = qpsvm("audit model data -C 2 --class-weight 5=1.2 --tol 2e-4 --json")
    if kernel == "sigmoid":
        assert status == 1 and "not certified" in err
        return
    assert status == 0 and json.loads(out)["ok"] and "C = 2" in err
    status, out, _ = qpsvm("audit model data --tol 2e-4")
    assert status == 1 and "NOT certified" in out and "coefficients are ±2" in out


@pytest.mark.parametrize("used", [True, False], ids=["index 0 in the model", "only in the data"])
def test_indices_from_zero(used, qpsvm, tmp_path):
    path = train(tmp_path / "model", X * [used, 1, 1, 1, 1], Y, "-e 1e-9", first=0)
    for new in (NEW, NEW * [0, 1, 1, 1, 0]):
        write(tmp_path / "new", new, np.zeros(len(new), int), first=0)
        printed = qpsvm("predict model new")[1].split()
        assert [*map(int, printed)] == predict(path, new, first=0)[0].tolist()


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize(
    ("y", "problem", "rest"),
    [
        (Y, "-C 3", ""),
        (Y, "--formulation l2", "--kernel linear"),
        (LABELS["falling"], "", "--kernel poly --degree 2 --positive 3"),
        (TARGET, "--formulation svr --epsilon 0.3", ""),
    ],
)
def test_fit_writes_for_libsvm_and_both_formats_pass_audit(
    y, problem, rest, first, qpsvm, tmp_path
):
    write(tmp_path / "data", X, y, first=first)
    write(tmp_path / "new", NEW, np.zeros(len(NEW), int), first=first)
    for format in ("qpsvm", "libsvm"):
        assert qpsvm(f"fit data --save {format} --format {format} {problem} {rest}")[0] == 0
        status, out, err = qpsvm(f"audit {format} data {problem}")
        assert status == 0 and "Certified optimal" in out, out + err
    ours = [*map(float, qpsvm("predict qpsvm new")[1].split())]
    assert ours == pytest.approx(predict(tmp_path / "libsvm", NEW, first=first)[0], abs=1e-9)


def test_a_standardised_model_of_one_class_against_the_rest(qpsvm, tmp_path):
    write(tmp_path / "data", X, Y)
    assert qpsvm("fit data --save model --standardize --positive 9")[0] == 0
    assert qpsvm("audit model data")[0] == 0
    assert qpsvm("audit model data -C 2")[0] == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit data --save out --format libsvm --kernel laplacian", "its kernels are"),
        ("fit data --save out --format libsvm --standardize", "cannot standardise"),
        ("audit model other", "not rows of these data"),
        ("audit model data --nu 0.2", "does not apply"),
        ("audit model data -C -1", "C must be"),
        ("audit model data --class-weight 5", "LABEL=WEIGHT"),
        ("audit model data --class-weight 4=2", "not among the labels"),
        ("audit data data", "not a qpsvm model"),
        ("audit absent data", "cannot read"),
    ],
)
def test_bad_input(line, message, qpsvm, tmp_path):
    train(tmp_path / "model", X, Y, "")
    write(tmp_path / "data", X, Y)
    write(tmp_path / "other", 2 * X, Y)
    status, _, err = qpsvm(line)
    assert status == 2 and message in err and not (tmp_path / "out").exists()

"""The command, as a user runs it. Expected values come from scikit-learn or by hand."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file, load_iris
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from qpsvm import Model, SoftMargin, solve
from qpsvm.cli import main, training

IRIS = load_iris()
X, Y = IRIS.data, IRIS.target_names[IRIS.target]
TABLE = pd.DataFrame(X, columns=[*"abcd"]).assign(kind=Y)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in a folder with some files, and return its standard output and error."""
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("iris.csv", index=False)
    Path("two.csv").write_text("x,y\n0,no\n2,yes\n")
    Path("line.csv").write_text("x,y\n0,0\n2,4\n")
    Path("mixed.csv").write_text("x,y\n0,no\n1,yes\n2,no\n")

    def run(line, *more, status=0):
        found = main([*line.split(), *map(str, more)])
        captured = capsys.readouterr()
        assert found == status, captured
        return captured

    return run


def test_check_without_a_file_covers_the_four_formulations(run):
    report = json.loads(run("check --json --plot all.png").out)
    assert report["agree"] is True
    assert [problem["formulation"] for problem in report["problems"]] == ["hard", "l1", "l2", "svr"]
    assert Path("all.png").read_bytes().startswith(b"\x89PNG")


# On the points 0 and 2, w = 2α. Hard: w = 1. L1: α = C. L2: min ½w² + 2C(1 − w)².
# The poly kernel (xz + 1)² puts them √24 apart, and RBF at γ = ¼ puts them √(2 − 2/e) apart.
@pytest.mark.parametrize(
    ("line", "objective"),
    [
        ("two.csv --kernel linear --formulation hard", 0.5),
        ("two.csv --kernel linear -C 0.25", 0.375),
        ("two.csv --kernel linear --formulation l2", 0.4),
        ("two.csv --kernel poly --degree 2 --formulation hard", 2 / 24),
        ("two.csv --gamma 0.25 --formulation hard", 1 / (1 - np.exp(-1))),
        ("line.csv --kernel linear --formulation svr --epsilon 0.5 -C 9", 1.125),
        ("line.csv --kernel linear --formulation svr --epsilon 0 -C 9 --target x", 0.125),
        ("line.csv --kernel linear --formulation hard --target x --standardize", 0.5),
    ],
)
def test_each_option_reaches_the_problem(run, line, objective):
    report = json.loads(run(f"check --json {line}").out)
    assert report["agree"] is True and len(report["rows"]) == 6
    assert report["objective"] == pytest.approx(objective, rel=1e-6)


def test_check_says_what_it_read_and_draws_it(run):
    out = run(
        "check iris.csv --positive Virginica --sample 40 --ignore a --ignore b --plot p.svg"
    ).out
    assert "150 rows, 2 features; target column 'kind'; 3 classes: setosa (50)" in out
    assert "virginica (50) against not virginica (100)" in out and "(40 samples" in out
    assert "\nAGREE" in out and "not virginica" in Path("p.svg").read_text("utf-8")


def test_a_sample_is_repeatable_and_keeps_a_rare_class(run):
    Path("rare.csv").write_text("x,y\n" + "".join(f"{k},{k == 77}\n" for k in range(200)))
    first, second = (json.loads(run("check rare.csv --sample 3 --json").out) for _ in range(2))
    assert first["data"]["rows_used"] == 3
    assert first["objective"] == second["objective"]


def test_an_unconfirmed_answer_exits_with_1(run):
    assert "UNCONFIRMED" in run("check two.csv --backends smo", status=1).out
    run("fit iris.csv --save m --tol 1e-30", status=1)
    assert not Path("m").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("check absent.csv", "absent.csv: No such file"),
        ("check --bogus", "--bogus"),
        ("check -C 2", "need a FILE"),
        ("check two.csv -C x", "Invalid value for '-C'"),
        ("check two.csv -C 0", "C must be"),
        ("check two.csv -C nan", "C must be"),
        ("check two.csv --gamma x", "--gamma must be"),
        ("check two.csv --kernel x", "--kernel must be"),
        ("check two.csv --formulation x", "--formulation"),
        ("check two.csv --backends x", "backend"),
        ("check two.csv --degree 2", "--degree does not apply to --kernel rbf"),
        ("check two.csv --epsilon 1", "--epsilon does not apply to --formulation l1"),
        ("check two.csv --formulation hard -C 1", "-C does not apply"),
        ("check two.csv --formulation svr", "is text"),
        ("check two.csv --target z", "no column 'z'"),
        ("check two.csv --positive z", "not among the labels: no, yes"),
        ("check two.csv --plot p.doc", "must end in"),
        ("check iris.csv", "--positive setosa"),
        ("check mixed.csv --formulation hard --kernel linear", "not separable"),
        ("fit iris.csv", "--save"),
        ("fit iris.csv --save absent/m", "no folder"),
        ("fit iris.csv --save .", "is a folder"),
        ("fit iris.csv --save m --sample 2", "too few rows for 3 classes"),
        ("fit iris.csv --save m --target a --ignore kind", "--formulation svr"),
        ("fit iris.csv --save m --tune -C 1 --gamma 1", "nothing to choose"),
        ("fit mixed.csv --save m --tune", "two rows of each class"),
        ("predict iris.csv iris.csv", "not a qpsvm model"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(run, line, cause):
    (message,) = run(line, status=2).err.splitlines()
    assert cause in message


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_no_output_overwrites_an_input(run, link):
    run("fit two.csv --save m")
    link("two.csv", "alias.png")
    before = Path("two.csv").read_bytes(), Path("m").read_bytes()
    for line in (
        "fit two.csv --save two.csv",
        "fit two.csv --save alias.png",
        "check two.csv --plot alias.png",
        "predict m two.csv -o alias.png",
        "predict m two.csv -o ./m",
    ):
        assert "would overwrite the input" in run(line, status=2).err
    assert (Path("two.csv").read_bytes(), Path("m").read_bytes()) == before


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_model_carries_scaling_names_and_labels(run, kernel):
    run(f"fit iris.csv --standardize --kernel {kernel} --save m")
    peer = make_pipeline(StandardScaler(), SVC(kernel=kernel, tol=1e-9)).fit(X, Y)
    expected = peer.predict(X[60:])  # a part, whose own mean and variance would mislead
    for columns, header in [(["d", "kind", *"bca"], True), ([*"dcba"], True), ([*"abcd"], False)]:
        TABLE[columns][60:].to_csv("test.csv", index=False, header=header)
        out, err = run("predict m test.csv")
        assert out.split() == expected.tolist()
        assert (f"({(expected == Y[60:]).sum()} of 90)" in err) == ("kind" in columns)


@pytest.mark.parametrize("kernel", ["rbf --gamma 0.3", "linear"])
@pytest.mark.parametrize("scaling", ["none", "centred", "sparse"])
@pytest.mark.parametrize("width", [2, 3, 5])
def test_libsvm_test_files_may_be_narrower_or_wider(run, monkeypatch, kernel, scaling, width):
    rng = np.random.default_rng(0)
    train, test, y = rng.normal(1, 2, (30, 5)), rng.normal(1, 1, (9, 5)), rng.normal(size=30)
    train[:, 3:] = test[:, width:] = test[:, 3] = 0
    dump_svmlight_file(train, y, "train", zero_based=False)
    dump_svmlight_file(test, y[:9], "test", zero_based=False)
    if scaling == "sparse":
        monkeypatch.setattr(training, "MAX_CENTRED_ENTRIES", 0)
    flag = "--standardize" * (scaling != "none")
    run(f"fit train --formulation svr --kernel {kernel} {flag} --save m")
    peer = make_pipeline(
        StandardScaler(with_std=scaling != "none"),
        SVR(kernel=kernel.split()[0], gamma=0.3, tol=1e-9),
    ).fit(train, y)
    found = np.array(run("predict m test").out.split(), float)
    np.testing.assert_allclose(found, peer.predict(test), atol=1e-4)  # LIBSVM caches in float32


def test_positive_sets_the_sign_and_the_labels(run):
    run("fit two.csv --kernel linear --positive no --save m")
    assert Model.load("m").w == pytest.approx([-1])
    assert run("predict m two.csv").out == "no\nyes\n"
    run("fit iris.csv --kernel linear --positive setosa --save m")
    out, err = run("predict m iris.csv")
    assert out == "setosa\n" * 50 + "not setosa\n" * 100 and "Accuracy 100%" in err


def test_unknown_test_labels_are_pointed_out(run):
    run("fit two.csv --save m")
    assert "count as wrong: 0, 4" in run("predict m line.csv").err


def test_tune_reports_the_score_of_the_model_that_it_saves(run):
    tuning = json.loads(run("fit iris.csv --tune --save m --json").out)["tuning"]
    peer, folds = SVC(**tuning["best"], tol=1e-9), StratifiedKFold(shuffle=True, random_state=0)
    assert tuning["accuracy"] == pytest.approx(cross_val_score(peer, X, Y, cv=folds).mean())
    model = Model.load("m")
    assert model.kernel.gamma == tuning["best"]["gamma"]
    assert abs(model.coef).max() == pytest.approx(tuning["best"]["C"])


@pytest.mark.parametrize(
    ("options", "searched"),
    [
        ("-C 2 --kernel laplacian", ["gamma"]),
        ("--kernel linear --formulation l2", ["C"]),
        ("--kernel poly --degree 2 -C 1", ["gamma"]),
        ("--formulation hard", ["gamma"]),
        ("--formulation svr --target a --ignore kind --gamma 1", ["C"]),
    ],
)
def test_tune_searches_only_what_is_open(run, options, searched):
    out = run(f"fit iris.csv --sample 30 --standardize --tune --json --save m {options}").out
    assert [*json.loads(out)["tuning"]["best"]] == searched


def test_labels_stay_text_in_a_csv(run):
    Path("odd.csv").write_text('x,y\n0,=1+1\n2,"[b]é, 2"\n', "utf-8")
    run("fit odd.csv --save m")
    assert run("predict m odd.csv").out == "=1+1\n[b]é, 2\n"
    run("predict m odd.csv -o out.csv")
    assert Path("out.csv").read_text("utf-8") == '\'=1+1\n"[b]é, 2"\n'


def test_a_negative_label_is_no_formula(run):
    Path("signs.csv").write_text("x,y\n0,-1\n2,0\n4,1\n")
    run("fit signs.csv --positive=-1 -C 100 --save m")
    run("predict m signs.csv -o out.csv")
    assert Path("out.csv").read_text("utf-8") == "-1\nnot -1\nnot -1\n"


def test_predict_takes_a_model_saved_from_python(run):
    model = solve(SoftMargin(TABLE[[*"dc"]][:100], Y[:100])).model
    model.save("m")
    assert run("predict m iris.csv").out.split()[:100] == Y[:100].tolist()
    replace(model, metadata={"schema": 3}).save("m")
    assert "metadata" in run("predict m iris.csv", status=2).err


def test_heart_scale_has_the_published_objective(run, data):
    report = json.loads(run("check --json --gamma", 1 / 13, data / "heart_scale").out)
    assert report["objective"] == pytest.approx(100.87729155694, rel=1e-6)


def test_tuning_on_svmguide1_matches_the_libsvm_guide(run, data):
    run("fit --standardize --tune --save m", data / "svmguide1")
    predicted = np.array(run("predict m", data / "svmguide1.t").out.split(), float)
    assert (predicted == np.loadtxt(data / "svmguide1.t", usecols=0)).mean() >= 0.965


def test_help_starts_without_the_heavy_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "qpsvm", "check", "--help"]
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=env, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "ε-SVR" in done.stdout and "typer" in imported
    assert not imported & {"cvxpy", "matplotlib", "numba", "pandas", "sklearn"}


@pytest.mark.parametrize("scaling", ["", "--standardize"])
def test_a_linear_check_spends_nothing_on_unused_features(run, scaling):
    rows = "1 1:1 {}:2\n-1 1:-1 2:1\n1 2:-1 3:1\n-1 3:-2\n"
    Path("wide").write_text(rows.format(2**25))
    Path("narrow").write_text(rows.format(4))
    wide, narrow = (
        json.loads(run(f"check {name} --kernel linear --json {scaling}").out)
        for name in ("wide", "narrow")
    )
    assert all(row["status"] in ("optimal", "skipped") for row in wide["rows"]) and wide["agree"]
    assert wide["objective"] == pytest.approx(narrow["objective"], rel=1e-6)
    assert "left out 33,554,428 features" in wide["data"]["summary"]


@pytest.mark.parametrize("rows", [slice(50, None), slice(None)])
def test_a_linear_fit_puts_its_weights_back_among_unused_features(run, rows):
    wide = np.zeros((150, 5000))
    wide[:, [3, 70, 900, 4999]] = X
    dump_svmlight_file(wide[rows], IRIS.target[rows], "wide", zero_based=False)
    assert "left out 4,996 features" in run("fit wide --kernel linear --save m").out
    expected = SVC(kernel="linear", tol=1e-8).fit(X[rows], IRIS.target[rows]).predict(X[rows])
    assert run("predict m wide").out.split() == [*map(str, expected)]

"""Every formulation and kernel by name. Expected values are scikit-learn's, or worked by hand."""

import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.datasets import dump_svmlight_file, load_iris, load_wine
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import balanced_accuracy_score, mean_pinball_loss, mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qpsvm import Model, formulations, kernels
from qpsvm.cli import main
from qpsvm.cli.names import FORMULATIONS, KERNELS, Target

rng = np.random.default_rng(0)
X = rng.standard_t(3, (90, 3)) * [1, 4, 0.5]
VALUES = np.tanh(X[:, 0]) + np.tanh(X[:, 1] / 4) + rng.normal(0, 0.4, 90)
LEVELS = np.digitize(VALUES, [-0.2, 0.9])
WORDS = np.array(["low", "mid", "high"])[LEVELS]


def table(name, points, y):
    pd.DataFrame(points).add_prefix("f").assign(label=y).to_csv(name, index=False)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, y in {"values": VALUES, "levels": LEVELS, "words": WORDS, "two": LEVELS // 2}.items():
        table(f"{name}.csv", X, y)

    def run(line, *more, status=0):
        found = main([*line.split(), *map(str, more)])
        captured = capsys.readouterr()
        assert found == status, captured
        return json.loads(captured.out) if "--json" in line and not status else captured

    return run


def test_every_formulation_and_every_kernel_that_options_can_describe_has_a_name():
    exported = {getattr(formulations, name) for name in formulations.__all__}
    assert exported - {each.declare for each in FORMULATIONS.values()} == {formulations.Formulation}
    # The others are made of a Python function or of other kernels, or equal `Polynomial`.
    others = "Kernel Function FeatureMap PolynomialMap Clipped Columns Power Product Scaled Sum"
    named = {kernel.__name__ for kernel in KERNELS.values()}
    assert named >= {*kernels.__all__} - {*others.split(), "Indefinite"}


@pytest.mark.parametrize("name", FORMULATIONS)
def test_each_formulation_is_checked_tuned_cross_validated_saved_and_scored_alike(run, name):
    target = FORMULATIONS[name].target
    file = {Target.VALUES: "values.csv", Target.PAIRS: "two.csv"}.get(target, "levels.csv")
    options = f"{file} --formulation {name} --standardize" + " --nu 0.3" * (name == "nu-svc")
    assert run(f"check {options} --sample 20 --json")["agree"]
    if target is not Target.UNUSED:
        gamma = "--gamma 1" * FORMULATIONS[name].takes("C")
        assert run(f"fit {options} {gamma} --tune --cv 2 --json")["tuning"]["best"]
    out = run(f"fit {options} --cv 3 --save m").out
    assert "3-fold cross-validation" in out
    (line,) = (line for line in out.splitlines() if line.startswith("Training "))
    scored = run(f"predict m {file}").err.splitlines()[-1]
    if name not in ("quantile", "one-class", "svdd"):  # rows on f itself fall to either side
        assert scored.lower() == line.removeprefix("Training ").split(";")[0].lower()
    assert scored.lower().split()[0] == line.split()[1]


TIGHT = {"gamma": 0.2, "tol": 1e-9}


@pytest.mark.parametrize(
    ("file", "options", "peer"),
    [
        ("two", "nu-svc --nu 0.3", svm.NuSVC(nu=0.3, **TIGHT)),
        ("two", "l1 --class-weight 1=3", svm.SVC(class_weight={1: 3}, **TIGHT)),
        ("two", "l1 --class-weight balanced", svm.SVC(class_weight="balanced", **TIGHT)),
        ("values", "nu-svr --nu 0.3 -C 180", svm.NuSVR(nu=0.3, C=2, **TIGHT)),
        ("values", "quantile -C 4", svm.SVR(C=2, epsilon=0, **TIGHT)),
        ("values", "least-squares -C 4 --no-bias", KernelRidge(0.25, kernel="rbf", gamma=0.2)),
        ("values", "svr-l2 -C 2 --epsilon 0 --no-bias", KernelRidge(0.25, kernel="rbf", gamma=0.2)),
        (
            "values",
            "svr-huber -C 400 --delta 100 --epsilon 0 --no-bias",
            KernelRidge(0.25, kernel="rbf", gamma=0.2),
        ),
    ],
)
def test_the_parameters_reach_the_formulation(run, file, options, peer):
    run(f"fit {file}.csv --gamma 0.2 --save m --formulation {options}")
    peer.fit(X, LEVELS // 2 if file == "two" else VALUES)
    expected = getattr(peer, "decision_function", peer.predict)(X)
    assert Model.load("m").decision_function(X) == pytest.approx(expected, abs=1e-4)


# A hard margin between 1 and 3 has the objective 2/(K₁₁ + K₃₃ − 2K₁₃).
@pytest.mark.parametrize(
    ("kernel", "squared_distance"),
    [
        ("monomial --degree 2", 64),
        ("rbf --sigma 2", 2 - 2 * np.exp(-0.5)),
        ("cauchy --width 2", 1),
        ("histogram", 2),
        ("uniform --width 1.5", 2),
        ("epanechnikov --width 3", 8),
        ("sigmoid --gamma 0.01 --coef0=-1e-9 --clip", None),
    ],
)
def test_the_parameters_reach_the_kernel(run, kernel, squared_distance):
    if squared_distance is None:
        values, vectors = np.linalg.eigh(np.tanh(0.01 * np.outer([1, 3], [1, 3]) - 1e-9))
        squared_distance = values.clip(0) @ (vectors[0] - vectors[1]) ** 2
    Path("pair.csv").write_text("x,y\n1,no\n3,yes\n")
    found = run(f"fit pair.csv --formulation hard --save m --json --kernel {kernel}")
    assert found["objective"] == pytest.approx(2 / squared_distance, rel=1e-6)
    assert run("predict m pair.csv").out == "no\nyes\n"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--nu 0.5", "--nu does not apply to --formulation l1, only to nu-svc, nu-svr, one-class"),
        ("--delta 1", "only to huber, svr-huber"),
        ("--formulation nu-svc -C 1", "-C does not apply"),
        ("--formulation ordinal --no-bias", "--bias does not apply"),
        ("--formulation hard --class-weight balanced", "--class-weight does not apply"),
        ("--formulation svr --class-weight balanced", "--class-weight does not apply"),
        ("--formulation ordinal --probability", "--probability does not apply"),
        ("--formulation ordinal --positive low", "--positive does not apply"),
        ("--group f0", "only to ranking"),
        ("--levels low,mid,high", "--levels does not apply"),
        ("--formulation ordinal", "--levels"),
        ("--formulation ranking --levels low,high", "each label once"),
        ("--formulation ordinal --levels low,low,high", "each label once"),
        ("--formulation svdd --tune", "needs a target"),
        ("--formulation svdd --kernel precomputed", "K(x, x)"),
        ("--kernel spectrum", "--text COLUMN"),
        ("--width 1", "only to cauchy, uniform, epanechnikov"),
        ("--kernel monomial", "needs --degree"),
        ("--gamma 1 --sigma 1", "give one"),
        ("--clip", "--clip does not apply"),
        ("--kernel sigmoid", "not positive semidefinite"),
        ("--kernel sigmoid --cv 3", "not positive semidefinite"),
        ("--kernel sigmoid --tune", "not positive semidefinite"),
        ("--kernel histogram --standardize", "non-negative"),
        ("--class-weight low", "LABEL=WEIGHT"),
        ("--class-weight low=0", "positive weight"),
        ("--class-weight low=nan", "positive weight"),
        ("--class-weight low=1 --class-weight LOW=2", "twice"),
        ("--class-weight top=2", "not among the labels"),
        ("--cv 91", "only 90"),
    ],
)
def test_an_option_that_cannot_work_is_an_error(run, options, cause):
    (message,) = run(f"fit words.csv --save m {options}", status=2).err.splitlines()
    assert cause in message and not Path("m").exists()


def test_levels_give_text_its_order(run):
    run("fit levels.csv --formulation ordinal --save numbers")
    run("fit words.csv --formulation ordinal --levels low,mid,high --save words")
    expected = np.array(["low", "mid", "high"])[Model.load("numbers").predict(X)]
    assert run("predict words words.csv").out.split() == expected.tolist()
    for file, more in (("levels", ""), ("words", "--levels low,mid,high")):
        run(f"fit {file}.csv --formulation ranking --save {file} {more}")
    first, second = (run(f"predict {file} {file}.csv") for file in ("levels", "words"))
    assert first.out == second.out and first.err.split("\n")[1] == second.err.split("\n")[1]


def test_one_class_may_be_one_of_the_labels(run):
    run("fit words.csv --formulation one-class --nu 0.2 --gamma 0.2 --positive low --save m")
    f = svm.OneClassSVM(nu=0.2, **TIGHT).fit(X[WORDS == "low"]).decision_function(X)
    clear, found = abs(f) > 1e-4, np.array(run("predict m words.csv").out.splitlines())
    assert (found == np.where(f > 0, "low", "not low"))[clear].all()


@pytest.mark.parametrize("weights", [None, "balanced"])
def test_cross_validation_standardises_inside_each_fold(run, weights):
    more = f"--class-weight {weights}" if weights else ""
    found = run(f"fit words.csv --cv 4 --standardize -C 3 --json {more}")["cross_validation"]
    peer = make_pipeline(StandardScaler(), svm.SVC(C=3, class_weight=weights, tol=1e-9))
    folds = StratifiedKFold(4, shuffle=True, random_state=0)
    predicted, constant = (
        cross_val_predict(each, X, WORDS, cv=folds) for each in (peer, DummyClassifier())
    )
    if weights:
        assert found["score"] == pytest.approx(balanced_accuracy_score(WORDS, predicted))
    else:
        assert found["score"] == pytest.approx(np.mean(predicted == WORDS))
        assert found["constant"] == pytest.approx(np.mean(constant == WORDS))


def test_a_regression_is_scored_beside_a_constant(run):
    found = run("fit values.csv --formulation svr --standardize --cv 5 --save m --json")
    peers = {
        "score": make_pipeline(StandardScaler(), svm.SVR(tol=1e-9)),
        "constant": DummyRegressor(),
    }
    for key, peer in peers.items():
        held_out = cross_val_predict(peer, X, VALUES, cv=KFold(shuffle=True, random_state=0))
        for part, f in (
            ("cross_validation", held_out),
            ("training", peer.fit(X, VALUES).predict(X)),
        ):
            assert found[part][key] == pytest.approx(mean_squared_error(VALUES, f), rel=1e-5)


def test_a_quantile_is_scored_by_its_own_loss(run):
    found = run("fit values.csv --formulation quantile --tau 0.8 --save m --json")["training"]
    losses = [mean_pinball_loss(VALUES, np.full(90, c), alpha=0.8) for c in VALUES]
    assert found["constant"] == pytest.approx(min(losses))
    f = Model.load("m").predict(X)
    assert found["score"] == pytest.approx(mean_pinball_loss(VALUES, f, alpha=0.8))


def test_decision_values_have_a_named_column_for_each_pair(run):
    run("fit words.csv --gamma 0.2 --save m")
    found = pd.read_csv(io.StringIO(run("predict m words.csv --decision-values").out))
    assert [*found] == ["prediction", "f(low vs high)", "f(mid vs high)", "f(mid vs low)"]
    peer = svm.SVC(decision_function_shape="ovo", **TIGHT).fit(X, WORDS)
    assert found.iloc[:, 1:].to_numpy() == pytest.approx(-peer.decision_function(X), abs=1e-4)
    run("fit words.csv --formulation crammer-singer --save m")
    found = pd.read_csv(io.StringIO(run("predict m words.csv --decision-values").out))
    assert (found.iloc[:, 1:].idxmax(axis=1) == "f(" + found.prediction + ")").all()
    assert "--probability" in run("predict m words.csv --probabilities", status=2).err


@pytest.mark.parametrize(
    "options", ["l1", "hard", "huber --class-weight balanced", "nu-svc --nu 0.2"]
)
def test_probabilities_are_saved_and_labels_stay_text(run, options):
    iris, labels = load_iris(), np.array(["=1+1", "@b, c", "z"])
    table("iris.csv", iris.data, labels[iris.target])
    run(f"fit iris.csv --standardize --probability --save m --formulation {options}")
    out = run("predict m iris.csv --probabilities --decision-values").out
    header, *rows = csv.reader(io.StringIO(out))
    assert header[4:] == ["p(=1+1)", "p(@b, c)", "p(z)"]
    assert {row[0] for row in rows} == {"'=1+1", "'@b, c", "z"}
    p = np.array([row[4:] for row in rows], float)
    assert p.sum(axis=1) == pytest.approx(1) and p[range(150), iris.target].mean() > 0.85


def advises(run, line, *more):
    return "Try --standardize" in run(f"fit --save m {line}", *more).out


def test_standardising_is_advised_only_where_it_helps(run):
    table("wine.csv", *load_wine(return_X_y=True))
    assert advises(run, "wine.csv") and not advises(run, "wine.csv --standardize")
    random = np.random.default_rng(1)
    points, noise = random.normal(size=(400, 5)), random.integers(2, size=400)
    uneven = points * [1000, 1, 1, 1, 1]
    for features, y in ((points, noise), (uneven, noise), (uneven, 1 * (points[:, 0] > 0))):
        table("hard.csv", features, y)
        assert not advises(run, "hard.csv")


@pytest.mark.parametrize(
    ("file", "options", "advised"),
    [
        ("svmguide1", "", True),
        ("svmguide1", "--gamma auto", True),
        ("cadata", "--formulation svr --sample 3000", True),
        ("heart_scale", "-C 0.001", False),
    ],
)
def test_the_advice_on_public_data(run, data, file, options, advised):
    assert advises(run, options, data / file) == advised


def test_a_ranking_compares_rows_within_their_groups(run):
    # Within each group y rises with x, but across them it falls. Two pairs ask for w ≥ 1.
    points, y, group = np.array([[1], [2], [11], [12]]), [5, 6, 0, 1], [7, 7, 3, 3]
    dump_svmlight_file(points, y, "qid", zero_based=False, query_id=group)
    Path("groups.csv").write_text("query,x,y\na,1,5\na,2,6\nb,11,0\nb,12,1\n")
    for file, more in (("qid", ""), ("groups.csv", "--group query")):
        options = f"--formulation ranking --kernel linear -C 9 --cv 2 --save m --json {more}"
        found = run(f"fit {file} {options}")
        assert found["objective"] == pytest.approx(0.5) and found["cross_validation"]["score"] == 1
        assert "100% (2 of 2)" in run(f"predict m {file}").err


@pytest.mark.parametrize("name", ["one-class", "svdd"])
def test_a_table_without_labels_loses_no_column(run, name):
    pd.DataFrame(X).add_prefix("f").to_csv("plain.csv", index=False)
    for file in ("plain.csv", "words.csv"):
        run(f"fit {file} --formulation {name} --save m")
        assert Model.load("m").feature_names == ("f0", "f1", "f2")
        assert len(run(f"predict m {file}").out.split()) == 90


def test_the_spectrum_kernel_takes_a_column_of_text(run):
    # The counts of pairs of letters are (aa: 2) and (ab: 1, bb: 1), so they lie √6 apart.
    Path("dna.csv").write_text("n,seq,y\n5,aaa,no\n3,abb,yes\n")
    options = "--kernel spectrum --text seq -k 2 --formulation hard --save m --json"
    assert run(f"fit dna.csv {options}")["objective"] == pytest.approx(2 / 6)
    Path("new.csv").write_text("seq\nbbbb\naaaa\n")
    assert run("predict m new.csv").out == "yes\nno\n"
    run("audit m dna.csv")


@pytest.mark.parametrize(
    "options",
    [
        "words.csv --tune --class-weight low=2 --standardize",
        "words.csv --formulation huber --delta 0.3 --positive mid --class-weight balanced",
        "words.csv --formulation nu-svc --nu 0.3 --probability",
        "values.csv --formulation nu-svr --tune",
        "values.csv --formulation quantile --tau 0.9 --no-bias --kernel cauchy",
        "words.csv --formulation svdd -C 0.1",
        "words.csv --formulation one-class --nu 0.2 --positive low",
    ],
)
def test_audit_knows_the_problem_that_fit_solved(run, options):
    run(f"fit {options} --save m")
    run(f"audit m {options.split()[0]}")
    run(f"audit m {options.split()[0]}", "--nu" if "--nu" in options else "-C", 0.04, status=1)


def test_libsvm_gives_the_same_probabilities(run):
    svmutil = pytest.importorskip("libsvm.svmutil")
    run("fit levels.csv --probability --class-weight 2=3 --save m")
    run("fit levels.csv --probability --class-weight 2=3 --format libsvm --save theirs")
    found = pd.read_csv(io.StringIO(run("predict m levels.csv --probabilities").out))
    expected = svmutil.svm_predict([], X.tolist(), svmutil.svm_load_model("theirs"), "-b 1 -q")[2]
    assert found.iloc[:, 1:].to_numpy() == pytest.approx(np.array(expected), abs=1e-9)


def test_what_libsvm_cannot_hold_is_refused_before_the_search(run):
    out, err = run("fit words.csv --tune --format libsvm --save m", status=2)
    assert "integers" in err and "Tuned" not in out


def test_audit_refuses_a_named_class_that_is_predicted_outside(run):
    run("fit words.csv --formulation one-class --positive low --save m")
    model = Model.load("m")
    replace(model, classes=model.classes[::-1]).save("m")
    assert "does not predict" in run("audit m words.csv", status=2).err


def test_audit_prints_an_infinite_gap_as_null(run):
    run("fit two.csv --save m")
    out = run("audit m two.csv --formulation hard --json", status=1).out
    assert json.loads(out, parse_constant=pytest.fail)["gap"] is None

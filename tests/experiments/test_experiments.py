"""Each course experiment runs in its quick form, draws its figure, and finds what it should."""

import pytest


def test_the_two_sides_agree_and_grow_differently(run):
    by_n, by_d = run("primal_dual")
    assert max(row["‖Δw‖"] for row in by_n + by_d) < 1e-6
    assert by_n[-1]["dual non-zeros"] > by_n[-1]["primal non-zeros"]
    assert by_d[-1]["dual non-zeros"] < by_d[-1]["primal non-zeros"]


def test_an_outlier_turns_the_hard_margin_most_and_l1_least(run):
    [[hard, l1, large_l1, l2, _]] = run("margins")
    assert hard["turned by °"] > l2["turned by °"] > l1["turned by °"]
    assert l1["outlier's α"] == 0.1 and large_l1["margin"] == hard["margin"]


def test_the_margin_beats_the_perceptron_and_the_bound_finds_the_circle(run):
    (perceptron, svm), classes = run("risk")
    assert svm["margin"] > perceptron["margin"] and svm["test error"] < perceptron["test error"]
    assert min(classes, key=lambda row: row["guaranteed risk"])["degree"] == 2
    assert all(row["test error"] < row["guaranteed risk"] for row in classes)


def test_no_classifier_beats_the_bayes_rule(run):
    [[bayes, *others]] = run("mixture")
    assert len(others) == 7 and bayes["test"] < min(row["test"] for row in others)


def test_the_training_errors_on_the_published_mixture_are_libsvms(run, data):
    [rows] = run("mixture", "--data", str(data / "esl_mixture.csv"))
    errors = {row["rule"]: row["training"] for row in rows}
    published = {
        "linear SVM, C = 10000": 0.27,
        "linear SVM, C = 0.01": 0.26,
        "Gaussian SVM, γ = 1, C = 1": 0.16,
    }
    assert published.items() <= errors.items()


def test_features_and_kernel_agree_and_six_points_are_exact(run):
    six, degrees = run("kernel_trick")
    assert [row["α"] for row in six] == ["37/15", "66/25", 0, 0, "13/75", 0]
    assert [row["features"] for row in degrees] == [11, 66, 286]
    assert max(row["largest Δf"] for row in degrees) < 1e-6


def test_a_wider_tube_has_fewer_support_vectors(run):
    [[narrow, middle, wide]] = run("tube")
    assert narrow["support vectors"] > middle["support vectors"] > wide["support vectors"]


def test_a_larger_working_set_takes_fewer_rounds_to_the_same_optimum(run):
    [[pairs, middle, large]] = run("decomposition")
    assert pairs["pair steps"] == pairs["rounds"] > middle["rounds"] > large["rounds"]
    assert pairs["objective"] == pytest.approx(large["objective"], rel=1e-6)


@pytest.mark.parametrize("arguments", [("--figure", "out.docx"), ("--data", "absent.csv")])
def test_a_bad_file_name_is_refused_before_any_work(run, arguments, capsys):
    with pytest.raises(SystemExit):
        run("mixture", *arguments)
    assert capsys.readouterr().out == ""

"""A baseline fails with what moved, and for nothing else."""

import json
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.svm import SVC

import qpsvm
from qpsvm import EpsilonSVR, SoftMargin, solve
from qpsvm.errors import InputError
from qpsvm.kernels import RBF, Linear, Polynomial, Precomputed, Spectrum
from qpsvm.testing import assert_baseline, assert_kkt

rng = np.random.default_rng(0)
y = np.resize([1.0, -1.0], 30)
X = rng.standard_t(3, size=(30, 3)) + y[:, None]
t = X[:, 0] + np.sin(X[:, 1])
levels = np.digitize(t, np.quantile(t, [1 / 3, 2 / 3]))
# The points ±1, each twice: w = 1 and b = 0, and each pair shares α = ½ in any way.
TWINS = SoftMargin([[-1], [-1], [1], [1]], [-1, -1, 1, 1], C=10)
# Both α are at C = 0.1, so w = 0.2, the objective is 0.18, and any b in [−0.8, 0.8] is optimal.
LOOSE = SoftMargin([[-1], [1]], [-1, 1], C=0.1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "baseline.json"


def failure(path, *subject, **answer):
    with pytest.raises(AssertionError) as caught:
        assert_baseline(path, *subject, **answer)
    return str(caught.value)


def headings(message):
    return {line.split(":")[0].strip() for line in message.splitlines()[1:-1]}


def edited(values, place, value):
    values = values.copy()
    values[place] = value
    return values


def test_the_file_holds_the_known_answer_with_a_line_for_each_sample(path):
    assert_baseline(path, LOOSE, alpha=[0.1, 0.1], b=0.5, update=True)
    text = path.read_text("utf-8")
    assert json.loads(text)["objective"] == pytest.approx(0.18)
    samples = [json.loads(line.rstrip(",")) for line in text.splitlines() if '"sample"' in line]
    assert [s["f"] for s in samples] == pytest.approx([0.3, 0.7])
    assert [s["alpha"] for s in samples] == ["bounded", "bounded"]


def test_a_missing_baseline_fails_and_is_not_written(path):
    assert "there is no KKT baseline" in failure(path, solve(TWINS))
    assert not path.exists()


def test_an_uncertified_answer_is_never_recorded(path):
    assert "cannot be recorded" in failure(path, LOOSE, alpha=[0.1, 0.1], b=0.9, update=True)
    assert not path.exists()
    assert_baseline(path, solve(LOOSE), update=True)
    before = path.read_bytes()
    assert "cannot be recorded" in failure(path, LOOSE, alpha=[0.05, 0.05], update=True)
    assert path.read_bytes() == before


def test_another_optimum_passes_and_leaves_the_file_alone(path):
    for svm, first, second in [
        (TWINS, {"alpha": [0.5, 0, 0.5, 0]}, {"alpha": [0, 0.5, 0.25, 0.25]}),
        (TWINS, {"w": [1], "b": 0}, {"coef": [0, -0.5, 0, 0.5]}),
        (TWINS.dual, {"x": [0.5, 0, 0.5, 0]}, {"w": [1]}),
        (LOOSE, {"alpha": [0.1, 0.1], "b": -0.8}, {"w": [0.2], "b": 0.8}),
    ]:
        assert_baseline(path, svm, update=True, **first)
        before = path.read_bytes()
        assert assert_baseline(path, svm, **second).ok
        assert_baseline(path, svm, update=True, **second)
        assert path.read_bytes() == before


def test_a_common_shift_of_several_biases_is_another_optimum(path):
    solution = solve(qpsvm.WestonWatkins(X, levels))
    assert_baseline(path, solution, update=True)
    assert assert_baseline(path, solution.formulation, alpha=solution.alpha, b=solution.b + 3).ok


DECLARED = {
    "l1": lambda X, k: SoftMargin(X, y, C=10, kernel=k),
    "tiny C": lambda X, k: SoftMargin(X, y, C=1e-3, kernel=k),
    "l2": lambda X, k: SoftMargin(X, y, slack="l2", bias=False, kernel=k),
    "repeats": lambda X, k: SoftMargin(np.r_[X, X], np.r_[y, y], kernel=k),
    "svr": lambda X, k: EpsilonSVR(X, t, kernel=k),
    "fill value": lambda X, k: EpsilonSVR(X, edited(t, 3, 1e20), kernel=k),
    "nu": lambda X, k: qpsvm.NuSVC(X, y, nu=0.6, kernel=k),
    "nu-svr": lambda X, k: qpsvm.NuSVR(X, t, kernel=k),
    "one class": lambda X, k: qpsvm.OneClass(X + 4, nu=0.2, kernel=k),
    "svdd": lambda X, k: qpsvm.SVDD(X, C=0.2, kernel=k),
    "quantile": lambda X, k: qpsvm.Quantile(X, t, tau=0.5, C=0.01, kernel=k),
    "ranking": lambda X, k: qpsvm.Ranking(X, levels, group=y, kernel=k),
    "ordinal": lambda X, k: qpsvm.Ordinal(X, levels, kernel=k),
    "weston-watkins": lambda X, k: qpsvm.WestonWatkins(X, levels, C=0.01, kernel=k),
    "crammer-singer": lambda X, k: qpsvm.CrammerSinger(X, levels, kernel=k),
}


@pytest.mark.parametrize("kernel", [Linear(), RBF(), Polynomial(2, 0.25)], ids=str)
@pytest.mark.parametrize("name", DECLARED)
def test_other_backends_and_other_rounding_pass(path, name, kernel):
    assert_baseline(path, solve(DECLARED[name](X, kernel)), update=True)
    last_bits = 1 + 1e-15 * np.random.default_rng(1).normal(size=X.shape)
    svm = DECLARED[name](X * last_bits, kernel)
    for solution in (solve(svm, backend="ipm"), solve(svm.primal, backend="cvxpy")):
        assert assert_baseline(path, solution).ok


def test_libsvm_shares_a_baseline_with_our_solver_on_sparse_data(path):
    assert_baseline(path, solve(SoftMargin(X, y, kernel=RBF(0.5))), update=True)
    fitted = SVC(gamma=0.5).fit(X, y)
    coef = edited(np.zeros(30), fitted.support_, fitted.dual_coef_[0])
    svm = SoftMargin(sp.csr_matrix(X), y, kernel=RBF(0.5))
    assert assert_baseline(path, svm, coef=coef, b=fitted.intercept_, tol=1e-2).ok
    assert "KKT residual" in headings(failure(path, svm, coef=coef, b=fitted.intercept_))


@pytest.mark.parametrize(
    ("change", "line"),
    [
        ({"X": edited(X, (7, 1), X[7, 1] + 1e-6)}, "X differs in sample 7"),
        ({"X": X[:, ::-1]}, "X differs in samples 0, 1, 2, 3, 4, 5, 6, 7 and 22 more"),
        ({"y": edited(y, [2, 5], [-1, 1])}, "y differs in samples 2, 5"),
        ({"X": X[1:], "y": y[1:]}, "the shape of X was (30, 3), and is (29, 3)"),
        ({"C": 2}, "C was 1, and is 2"),
        ({"kernel": RBF(0.6)}, "the kernel was RBF(gamma=0.5), and is RBF(gamma=0.6)"),
        ({"sample_weight": edited(np.ones(30), 4, 2)}, "the problem's penalties differ"),
        ({"bias": False}, "the problem's constraints"),
    ],
)
def test_a_change_of_the_problem_is_named_once(path, change, line):
    arguments = {"X": X, "y": y, "kernel": RBF(0.5)}
    assert_baseline(path, solve(SoftMargin(**arguments)), update=True)
    solution = solve(SoftMargin(**arguments | change))
    message = failure(path, solution)
    assert f"data: {line}" in message and message.count("data: ") == 1
    assert_baseline(path, solution, update=True)
    assert assert_baseline(path, solution).ok


def test_a_large_feature_does_not_hide_a_small_one(path):
    wide = np.c_[X, np.full(30, 1e12)]
    assert_baseline(path, solve(SoftMargin(wide, y)), update=True)
    assert "data: the features" in failure(path, solve(SoftMargin(edited(wide, (7, 1), 0), y)))


def test_a_callable_or_precomputed_kernel_is_known_by_its_values(path):
    def power(degree):
        return lambda A, B: (A @ B.T / 9 + 1) ** degree

    assert_baseline(path, solve(SoftMargin(X, y, kernel=power(2))), update=True)
    assert_baseline(path, solve(SoftMargin(X, y, kernel=power(2))))
    assert "values of the kernel" in failure(path, solve(SoftMargin(X, y, kernel=power(3))))
    assert_baseline(path, solve(SoftMargin(X @ X.T, y, kernel=Precomputed())), update=True)
    reordered = X[:, ::-1].copy()
    assert assert_baseline(
        path, solve(SoftMargin(reordered @ reordered.T, y, kernel=Precomputed()))
    )


def test_a_broken_solver_is_told_what_moved(path):
    assert_baseline(path, TWINS, alpha=[0.5, 0, 0.5, 0], update=True)
    message = failure(path, TWINS, alpha=[0.25, 0, 0, 0.25], b=0)
    assert headings(message) == {"objective", "decision values", "support set", "KKT residual"}
    assert "was 0.5, and is 0.375" in message
    assert "sample 3 went from zero to free; sample 2 went from free to zero" in message
    wrong_bias = failure(path, TWINS, alpha=[0.5, 0, 0.5, 0], b=0.1)
    assert headings(wrong_bias) == {"decision values", "KKT residual"}


def test_recorded_values_count_even_if_the_problem_looks_the_same(path):
    assert_baseline(path, solve(LOOSE), update=True)
    fields = json.loads(path.read_bytes())
    fields["samples"][0]["f"] += 0.1
    path.write_text(json.dumps(fields))
    assert headings(failure(path, solve(LOOSE))) == {"decision values"}


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "<<<<<<< HEAD\n" + text,
        lambda text: "[]",
        lambda text: text.replace('"f_error"', '"g"'),
        lambda text: "\n".join(s for s in text.splitlines() if '"sample": 0' not in s),
    ],
)
def test_a_damaged_file_fails_until_it_is_updated(path, damage):
    solution = solve(TWINS)
    assert_baseline(path, solution, update=True)
    whole = path.read_text("utf-8")
    path.write_text(damage(whole), "utf-8")
    assert "cannot read" in failure(path, solution)
    assert_baseline(path, solution, update=True)
    assert path.read_text("utf-8") == whole


def test_assert_kkt_certifies_a_solution_anew():
    assert assert_kkt(solve(TWINS), tol=1e-9).tol == 1e-9
    good = solve(TWINS)
    rough = replace(good, point=good.point.at(good.point.u + 1e-3))  # with the old certificate
    with pytest.raises(AssertionError, match="not optimal at tol=1e-06"):
        assert_kkt(rough)
    with pytest.raises(InputError, match="whole answer; leave out b"):
        assert_kkt(rough, b=0)


def test_a_solution_as_a_dict():
    plain = solve(LOOSE).to_dict()
    assert (plain["status"], plain["bounded"], plain["kkt"]["ok"]) == ("optimal", [0, 1], True)
    assert plain["alpha"] + plain["w"] + plain["b_interval"] == pytest.approx(
        [0.1, 0.1, 0.2, -0.8, 0.8]
    )
    flat = solve(EpsilonSVR(X, t, epsilon=100))  # w = 0, so the margin is infinite
    assert flat.to_dict()["margin"] is None
    for solution in (flat, *(solve(declare(X, RBF())) for declare in DECLARED.values())):
        plain = solution.to_dict()
        assert json.loads(json.dumps(plain, allow_nan=False)) == plain


def test_the_rounding_of_the_data_may_move_a_large_objective(path):
    far = edited(t, 3, 1e12)
    assert_baseline(path, solve(EpsilonSVR(X, far)), update=True)
    assert assert_baseline(path, solve(EpsilonSVR(X, far * (1 + 1e-13)))).ok


def test_strings_are_recognised(path):
    words, kernel = ["abab", "abba", "cdcd", "cddc"], Spectrum(2)
    assert_baseline(path, solve(SoftMargin(words, [0, 0, 1, 1], kernel=kernel)), update=True)
    assert_baseline(path, solve(SoftMargin(words, [0, 0, 1, 1], kernel=kernel)))
    changed = SoftMargin([*words[:3], "cddd"], [0, 0, 1, 1], kernel=kernel)
    assert "X differs in sample 3" in failure(path, solve(changed))


@pytest.mark.parametrize(
    "edit",
    [
        {"objective": float("inf")},
        {"parameters": None},
        {"parameters": {"C": "0.1"}},
        {"checksums": []},
        {"answer": {"α": []}},
        {"answer": {"variables": {}, "w": None, "alpha": [0.1]}},
    ],
)
def test_an_edited_field_fails_until_it_is_updated(path, edit):
    assert_baseline(path, solve(LOOSE), update=True)
    path.write_text(json.dumps(json.loads(path.read_bytes()) | edit))
    answer = {"alpha": [0.1, 0.1], "b": 0.5}
    assert "To record it" in failure(path, LOOSE, **answer)
    assert_baseline(path, LOOSE, update=True, **answer)
    assert assert_baseline(path, solve(LOOSE)).ok

"""`prove` against optima that are known from elsewhere, for good answers and for spoilt ones."""

import runpy
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import textbook
from flint import arb, arb_mat, ctx
from sklearn.datasets import load_svmlight_file

import qpsvm
from qpsvm import Formulation, Penalty, Rows, prove, solve
from qpsvm.kernels import RBF, Linear, Polynomial
from qpsvm.proof import newton, space
from qpsvm.proof.search import best_bounds
from qpsvm.testing import cases

oracle = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "experiments/oracle.py")))

KINDS = {
    "hard": (qpsvm.HardMargin, {}, {}),
    "l1": (qpsvm.SoftMargin, {}, {"C": 1e7}),
    "l2": (qpsvm.SoftMargin, {"slack": "l2"}, {"C": 30.0}),
    "huber": (qpsvm.SoftMargin, {"slack": "huber"}, {"C": 3.0, "delta": 0.3}),
    "nu-svc": (qpsvm.NuSVC, {}, {"nu": 0.4}),
    "svr": (qpsvm.EpsilonSVR, {}, {"C": 10.0, "epsilon": 0.1}),
    "svr-l2": (qpsvm.EpsilonSVR, {"slack": "l2"}, {"C": 10.0, "epsilon": 0.1}),
    "nu-svr": (qpsvm.NuSVR, {}, {"C": 20.0, "nu": 0.3}),
    "least-squares": (qpsvm.LeastSquares, {}, {"C": 100.0}),
    "quantile": (qpsvm.Quantile, {}, {"C": 2.0, "tau": 0.3}),
    "one-class": (qpsvm.OneClass, {}, {"nu": 0.3}),
    "svdd": (qpsvm.SVDD, {}, {"C": 0.2}),
}
KERNELS = {
    "linear": (Linear(), {}),
    "rbf": (RBF(0.3), {"gamma": 0.3}),
    "poly": (Polynomial(2, 0.1), {"gamma": 0.1, "degree": 2}),
}


def sample(kind, n=16):
    """Heavy tails, a repeated row, and weights of which one is 0."""
    rng = np.random.default_rng(list(KINDS).index(kind))
    X, y = rng.standard_t(3, (n, 2)), np.resize([1.0, -1.0], n)
    X[:, 0] = y * (0.1 + abs(X[:, 0])) if kind == "hard" else X[:, 0] + y
    X[-2] = X[0]
    if "svr" in kind or kind in ("least-squares", "quantile"):
        y = X[:, 0] + rng.standard_t(2, n)
    weight = np.ones(n) if kind == "hard" else rng.uniform(0.5, 2, n) * (np.arange(n) != 5)
    return X + 4, y, weight


class Truth:
    """A problem, with its optimum from the oracle in 320 bits."""

    def __init__(self, kind, name, X, y, weight):
        make, fixed, settings = KINDS[kind]
        kernel, parameters = KERNELS[name]
        data = [X] if kind in ("one-class", "svdd") else [X, y]
        weights = {} if kind == "hard" else {"sample_weight": weight}
        self.problem = make(*data, kernel=kernel, **fixed, **settings, **weights)
        with ctx.workprec(oracle.BITS):
            self.K, used = oracle.gram(X, name, **parameters), np.flatnonzero(weight)
            K = oracle.midpoints(self.K[np.ix_(used, used)])
            blocks, totals = oracle.dual(kind, K, y[used], weight[used], **settings)
            t, lower, upper, ridge, group = (
                np.concatenate([np.broadcast_to(part, len(used)) for part in parts])
                for parts in zip(*blocks, strict=True)
            )
            t, lower, upper = (oracle.midpoints(v + arb(0)) for v in (t, lower, upper))
            H = np.tile(K, (len(blocks), len(blocks))) + np.diag(ridge)
            members = (group == np.c_[: len(totals)]).astype(int)
            z = oracle.interior_point(H, t, lower, upper, members, totals)[0]
            self.objective = float(z @ (t - H @ z / 2)) * (2 if kind == "svdd" else 1)
            self.coef = oracle.exact(np.zeros(len(X)))
            self.coef[used] = z.reshape(len(blocks), -1).sum(axis=0)

    def distance(self, answer):
        with ctx.workprec(oracle.BITS):
            if answer.w is not None:
                difference = oracle.exact(answer.w) - self.coef @ oracle.exact(self.problem.X)
                return float(difference @ difference) ** 0.5
            difference = oracle.exact(answer.coef) - self.coef
            return abs(float(difference @ self.K @ difference)) ** 0.5

    def check(self, answer):
        """The proof, which must be true, and the true distance."""
        proof, distance = prove(answer), self.distance(answer)
        # Both allowances are for the error of the oracle.
        assert proof.lower - 1e-55 <= self.objective <= proof.upper + 1e-55
        assert proof.distance >= distance * (1 - 1e-14) - 1e-25
        return proof, distance

    def rounded(self):
        """The optimum as an answer in floats, whatever the solvers make of the problem."""
        coef, problem = self.coef.astype(float), self.problem
        alpha = np.clip(coef[problem.S.point] / problem.S.value, problem.lower, problem.upper)
        with ctx.workprec(oracle.BITS):
            w = (self.coef @ oracle.exact(problem.X)).astype(float)
        return claim(problem, alpha, w)


def claim(problem, alpha, w=None, u=0.0):
    """Anyone's answer, with only what `prove` may read."""
    coef = problem.S.adjoint(alpha)
    w = (coef @ problem.X if w is None else w) if problem.kernel == Linear() else None
    variables = dict.fromkeys(problem.names, u)
    return SimpleNamespace(
        formulation=problem, alpha=alpha, coef=coef, w=w, b=u, variables=variables
    )


def spoilt(solution):
    rng, problem, alpha = np.random.default_rng(0), solution.formulation, solution.alpha
    for size in (1e-9, 1e-3, 3.0):
        noise = size * abs(alpha).max() * rng.normal(size=len(alpha))
        yield claim(problem, alpha + noise, u=solution.b + size)
    yield claim(problem, 0 * alpha)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("kind", KINDS)
def test_good_answers_are_sharp_and_spoilt_ones_are_enclosed(kind, kernel):
    truth = Truth(kind, kernel, *sample(kind))
    solution = solve(truth.problem)
    proof, distance = truth.check(solution)
    assert proof.relative_width < 1e-9
    assert proof.distance <= 1.1 * distance + 1e-9
    assert proof.assumptions == ()
    for answer in spoilt(solution):
        proof, distance = truth.check(answer)
        assert proof.upper - proof.lower >= distance**2 / 8


@pytest.mark.parametrize("kind", KINDS)
def test_bounds_hold_with_no_corrections_and_no_kept_values(kind, monkeypatch):
    monkeypatch.setattr(newton, "BUDGET", 0)
    monkeypatch.setattr(space, "PANEL", 3)
    monkeypatch.setattr(space, "KEPT_VALUES", 50)
    truth = Truth(kind, "rbf", *sample(kind))
    solution = solve(truth.problem)
    assert truth.check(solution)[0].relative_width < 1e-4
    for answer in spoilt(solution):
        truth.check(answer)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("kind", ["l1", "svr", "quantile", "one-class", "svdd"])
@pytest.mark.parametrize("fault", ["fill value", "far row", "weights", "offset"])
def test_distance_stays_sharp_beside_extreme_rows(kind, kernel, fault):
    X, y, weight = sample(kind)
    if fault == "fill value" and kind in ("svr", "quantile"):
        y[1] = 1e37
    elif fault == "weights":
        weight = np.geomspace(1e-17, 1e3, len(y))
    elif fault == "offset":
        X += 1e5
    else:
        X[1] = 1e9 if fault == "far row" else -1e6
    truth = Truth(kind, kernel, X, y, weight)
    proof, distance = truth.check(truth.rounded())
    if abs(truth.objective) > 1e-60:  # below that the optimum is 0, and this is the oracle's error
        assert proof.distance <= 1.1 * distance + 1e-9 * abs(truth.objective) ** 0.5
    assert proof.distance <= 1.1 * distance + 1e-6


@pytest.mark.parametrize("case", cases(solvable=True))
def test_known_answers(case):
    proof, known = prove(solve(case.formulation())), case.expect["objective"]
    slack = 1e-8 * abs(known)  # the catalogue's own digits
    assert proof.lower - slack <= known <= proof.upper + slack
    assert proof.upper - proof.lower <= 1e-6 * (abs(known) or 1)


def test_the_exact_backend_lies_inside():
    rng = np.random.default_rng(1)
    X, y = rng.integers(-4, 5, (20, 2)), rng.integers(0, 2, 20)
    solution = solve(qpsvm.SoftMargin(X, y, C=0.75, kernel=Polynomial(2)), "exact")
    proof = prove(solution)
    assert Fraction(proof.lower) <= solution.exact.objective <= Fraction(proof.upper)
    assert proof.relative_width < 1e-12


def assert_sharp(problem, optimum):
    """`optimum` is from CVXPY or by hand. Spoilt answers must enclose it too."""
    solution, slack = solve(problem), 1e-8 * abs(optimum)
    sharp = prove(solution)
    assert sharp.relative_width < 1e-9
    for proof in (sharp, *map(prove, spoilt(solution))):
        assert proof.lower - slack <= optimum <= proof.upper + slack
    return sharp


@pytest.mark.parametrize("bias", [True, False])
def test_large_faces_and_no_bias(bias):
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(150, 6)), np.resize([1.0, -1.0], 150)
    optimum = textbook.hard_margin(RBF(1.0)(X), y, bias).objective
    solution = solve(qpsvm.HardMargin(X, y, kernel=RBF(1.0), bias=bias))
    proof = prove(solution)
    assert len(solution.free) > newton.MAX_PRECISE_ROWS
    assert proof.lower == pytest.approx(optimum, rel=1e-8)
    assert proof.relative_width < 1e-12


def test_a_large_face_that_float64_cannot_solve():
    rng = np.random.default_rng(9)
    X, y = rng.normal(size=(140, 2)), rng.normal(size=140)
    X[:10] *= 1e4
    problem = qpsvm.LeastSquares(X, y, C=1e8, bias=False, kernel=Polynomial(3, 1.0))
    with ctx.workprec(oracle.BITS):
        K = oracle.gram(X, "poly", gamma=1.0, degree=3)
        alpha = arb_mat((K + np.diag([1 / arb(1e8)] * 140)).tolist()).solve(arb_mat(140, 1, [*y]))
        outputs = (K @ np.array(alpha.entries())).astype(float)
    bounds = best_bounds(claim(problem, np.zeros(140)), radius=1e-25).bounds
    assert bounds.radius <= 1e-25
    assert bounds.centre.outputs[:, 0].astype(float) == pytest.approx(outputs, rel=1e-9)


def test_interpolation_with_a_linear_trend_and_a_repeated_row():
    rng = np.random.default_rng(3)
    X, y = rng.normal(size=(10, 2)), rng.normal(size=10)
    E, K = np.c_[np.ones(10), X[:, 0]], RBF(0.7)(X)
    alpha = np.linalg.solve(np.block([[K, E], [E.T, np.zeros((2, 2))]]), np.r_[y, 0, 0])[:10]
    index = np.r_[:10, 4]
    free = {"b": 1, "slope": X[index, 0]}
    rows = Rows(1, y[index], Penalty(lower=-np.inf), free, index)
    assert_sharp(Formulation(X, rows, kernel=RBF(0.7), scale=3), 3 * alpha @ y / 2)


def test_more_equalities_than_unknowns():
    X = np.array([[0, 1], [1, 0], [1, 1], [2, 5], [3, -1]])
    rows = Rows(1, X @ [2, -1] + 3, Penalty(lower=-np.inf), {"b": 1})
    assert_sharp(Formulation(X, rows), 2.5)


@pytest.mark.parametrize("epsilon", [0.0, 0.2])
def test_a_hard_tube(epsilon):
    rng = np.random.default_rng(4)
    X, y = rng.normal(size=(12, 2)), rng.normal(size=12)
    half_norm, f = textbook.function(RBF(2.0)(X))
    optimum = textbook.minimum(half_norm, [f <= y + epsilon, f >= y - epsilon], f).objective
    tube = qpsvm.Symbol("ε", epsilon)
    rows = [Rows(s, s * qpsvm.Symbol("yᵢ", y) - tube, free={"b": s}) for s in (1, -1)]
    assert_sharp(Formulation(X, rows, kernel=RBF(2.0)), optimum)


def test_hard_rows_among_soft_ones():
    rng = np.random.default_rng(5)
    X, y = rng.normal(size=(15, 3)), rng.normal(size=15)
    half_norm, f = textbook.function(X @ X.T)
    loss = textbook.cp.sum_squares(y - f)
    optimum = textbook.minimum(half_norm + loss, [f[:3] <= -1, f[3] >= 0], f).objective
    rows = [
        Rows(1, y, Penalty(-np.inf, np.inf, 0.5), {"b": 1}),
        Rows(1, -1, Penalty(-np.inf, 0), {"b": 1}, index=[0, 1, 2]),
        Rows(2, 0, Penalty(), {"b": 2}, index=[3]),
        Rows(1, 100, Penalty(0, 0), {"b": 1}),
    ]
    assert_sharp(Formulation(X, rows), optimum)


@pytest.mark.parametrize("n", [3, 4, 10])
def test_a_ball_at_its_least_c_is_centred_on_the_mean(n):
    X = np.random.default_rng(n).normal(size=(n, 2))
    proof = assert_sharp(qpsvm.SVDD(X, C=1 / n), X.var(axis=0).sum())
    assert bool(proof.assumptions) == (Fraction(1 / n) * n < 1)


def test_nu_at_its_largest():
    rng = np.random.default_rng(6)
    X, y, s = rng.normal(size=(10, 2)), np.r_[-np.ones(8), 1, 1], rng.uniform(0.1, 3, 10)
    K = RBF(1.0)(X)
    optimum = textbook.nu_svc(K, y, np.ones(10), 0.4).objective
    assert_sharp(qpsvm.NuSVC(X, y, nu=0.4, kernel=RBF(1.0)), optimum)
    mean = s / s.sum()
    assert_sharp(qpsvm.OneClass(X, nu=1, kernel=RBF(1.0), sample_weight=s), -mean @ K @ mean / 2)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_nonsense_proves_nothing_false(kernel, value):
    truth = Truth("l2", kernel, *sample("l2"))
    with np.errstate(all="ignore"):
        answer = claim(truth.problem, np.full(16, value), u=value)
    proof = prove(answer)
    assert proof.lower <= truth.objective
    assert proof.upper == np.inf
    assert proof.distance > 1e290


def test_an_infeasible_problem_has_no_upper_bound():
    problem = qpsvm.HardMargin([[0.0], [1.0], [2.0]], [0, 1, 0])
    proof = prove(claim(problem, np.array([1.0, 2.0, 1.0])))
    assert (proof.upper, proof.distance) == (np.inf, np.inf)


def test_an_unbounded_problem_has_no_lower_bound():
    problem = Formulation([[1.0], [2.0]], Rows(1, 0, Penalty(upper=0.1), {"ρ": -1}), cost={"ρ": -1})
    assert prove(claim(problem, np.array([0.1, 0.1]))).lower == -np.inf


def test_a_tiny_objective_on_heavy_tails(data):
    X = load_svmlight_file(data / "spambase")[0].toarray()[::12]
    problem = qpsvm.OneClass(X, nu=0.1, kernel=Polynomial(8, "scale", 0))
    # Textbook SMO with second-order selection, on the full matrix.
    K, top = problem.kernel(X), problem.upper[0]
    alpha = np.zeros(len(X))
    alpha[np.argsort(K.diagonal())] = np.clip(1 - top * np.arange(len(X)), 0, top)
    for _ in range(2000):
        g = K @ alpha
        i = np.where(alpha < top, g, np.inf).argmin()
        curvature = np.maximum(K[i, i] + K.diagonal() - 2 * K[i], 1e-300)
        j = np.where(alpha > 0, (g - g[i]) / curvature**0.5, -np.inf).argmax()
        step = max(min((g[j] - g[i]) / curvature[j], top - alpha[i], alpha[j]), 0)
        alpha[[i, j]] += step, -step
    proof, squared_norm = prove(claim(problem, alpha)), alpha @ K @ alpha
    assert squared_norm < 1e-20
    assert proof.lower == pytest.approx(-squared_norm / 2, rel=1e-9, abs=0)
    assert proof.distance < 1e-6 * squared_norm**0.5


def test_hard_rows_with_a_free_level():
    X = np.random.default_rng(7).normal(size=(12, 2))
    problem = Formulation(X, Rows(1, 0, free={"ρ": -1}), kernel=RBF(1.0), cost={"ρ": -1})
    assert_sharp(problem, textbook.one_class(RBF(1.0)(X), np.ones(12), 1 / 12).objective)


def test_a_solve_that_was_cut_short():
    rng = np.random.default_rng(8)
    X, y = rng.normal(size=(80, 2)), rng.choice([-1.0, 1.0], 80)
    optimum = textbook.soft_margin(RBF(1.0)(X), y, np.ones(80), 10).objective
    with pytest.raises(qpsvm.errors.NotCertifiedError) as stopped:
        solve(qpsvm.SoftMargin(X, y, C=10, kernel=RBF(1.0)), "smo", max_iter=3, refine=False)
    proof = prove(stopped.value.solution)
    assert proof.lower - 1e-7 <= optimum <= proof.upper
    assert proof.relative_width > 1e-2

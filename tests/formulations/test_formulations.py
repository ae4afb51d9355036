"""Every formulation × kernel × side × backend matches its textbook model."""

from functools import cache

import numpy as np
import pytest
import textbook
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import laplacian_kernel, polynomial_kernel, rbf_kernel

import qpsvm
from qpsvm import certify, cross_check, solve
from qpsvm.errors import DeclinedError
from qpsvm.kernels import RBF, Linear, Polynomial, Precomputed

rng = np.random.default_rng(1)
N = 18
Y = np.resize([1.0, -1.0], N)
# Off the origin, so that the bias matters and the one-class w is not 0.
X = (rng.normal(size=(N, 3)) + 0.5 * Y[:, None] + [2.5, -2.5, 0]).round(2)
APART = X + np.outer(Y, [1, 1, 2])
TARGET = (np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=N)).round(2)
WEIGHT = rng.uniform(0.5, 2, N).round(2)

KERNELS = {
    "linear": (Linear(), lambda X: X @ X.T),
    "rbf": (RBF(0.4), lambda X: rbf_kernel(X, gamma=0.4)),
    "poly": (Polynomial(2, 0.25, 1.5), lambda X: polynomial_kernel(X, None, 2, 0.25, 1.5)),
    "callable": (laplacian_kernel, laplacian_kernel),
    "precomputed": (Precomputed(), lambda X: 1 / (1 + ((X[:, None] - X) ** 2).sum(axis=2))),
}
# Ours, the textbook's, the targets and the settings. No setting is 1, which would hide a power.
FORMULATIONS = {
    "hard": (qpsvm.HardMargin, textbook.hard_margin, [Y], {}),
    **{
        slack: (qpsvm.SoftMargin, textbook.soft_margin, [Y], {"C": 3, "slack": slack, "delta": 0.4})
        for slack in ("l1", "l2", "huber")
    },
    **{
        f"svr-{slack}": (
            qpsvm.EpsilonSVR,
            textbook.epsilon_svr,
            [TARGET],
            {"C": 3, "epsilon": 0.2, "slack": slack, "delta": 0.4},
        )
        for slack in ("l1", "l2", "huber")
    },
    "nu-svc": (qpsvm.NuSVC, textbook.nu_svc, [Y], {"nu": 0.73}),
    "nu-svr": (qpsvm.NuSVR, textbook.nu_svr, [TARGET], {"C": 13, "nu": 0.41}),
    "least-squares": (qpsvm.LeastSquares, textbook.least_squares, [TARGET], {"C": 3}),
    "quantile": (qpsvm.Quantile, textbook.quantile, [TARGET], {"C": 3, "tau": 0.3}),
    "one-class": (qpsvm.OneClass, textbook.one_class, [], {"nu": 0.3}),
    "svdd": (qpsvm.SVDD, textbook.svdd, [], {"C": 0.15}),
}
PROBLEMS = [(name, kernel, "plain") for name in FORMULATIONS for kernel in KERNELS]
PROBLEMS += [(name, "poly", "weighted") for name in FORMULATIONS if name != "hard"]
PROBLEMS += [(name, "linear", "no-bias") for name, entry in FORMULATIONS.items() if entry[2]]
CELLS = [("primal", "cvxpy"), ("primal", "osqp")]
CELLS += [("dual", backend) for backend in ("cvxpy", "osqp", "smo", "ipm", "exact")]


@cache
def declared(name, kernel, variant):
    """The formulation, what to predict on, and the textbook's optimum."""
    ours, theirs, y, settings = FORMULATIONS[name]
    points = APART if name == "hard" else X
    K = KERNELS[kernel][1](points)
    points = K if kernel == "precomputed" else points
    settings = settings | ({"bias": False} if variant == "no-bias" else {})
    weights = [] if name == "hard" else [WEIGHT if variant == "weighted" else np.ones(N)]
    optimum = theirs(K, *y, *weights, **settings)
    settings |= {"sample_weight": WEIGHT} if variant == "weighted" else {}
    return ours(points, *y, kernel=KERNELS[kernel][0], **settings), points, optimum


@pytest.mark.parametrize(
    ("name", "kernel", "variant", "side", "backend"),
    [(*problem, *cell) for problem in PROBLEMS for cell in CELLS]
    + [(*problem, "dual", "cd") for problem in PROBLEMS if problem[1] == "linear"],
)
def test_matches_the_textbook(name, kernel, variant, side, backend):
    svm, points, optimum = declared(name, kernel, variant)
    if (kernel, backend) == ("rbf", "exact"):
        with pytest.raises(DeclinedError, match="rational"):
            solve(svm, backend)
        return
    solution = solve(getattr(svm, side), backend)
    assert (solution.status, solution.side, solution.backend) == ("optimal", side, backend)
    assert solution.objective == pytest.approx(optimum.objective, rel=1e-6)
    errors = solution.model.decision_function(points) - optimum.decision
    low, high = solution.b_interval
    assert np.ptp(errors) <= 2e-5 * np.abs(optimum.decision).max()
    assert abs(errors.mean()) <= 1e-5 * np.abs(optimum.decision).max() + (high - low) / 2
    assert backend != "exact" or solution.exact.gap == 0


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("name", FORMULATIONS)
def test_cross_checks(name, kernel):
    svm, _, optimum = declared(name, kernel, "plain")
    check = cross_check(svm)
    assert check.agree, check
    assert check.objective == pytest.approx(optimum.objective, rel=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("name", FORMULATIONS)
def test_an_answer_certifies_in_every_form_and_a_nudged_one_in_none(name, kernel):
    svm = declared(name, kernel, "plain")[0]
    solution = solve(svm, tol=1e-9)
    forms = [{"alpha": solution.alpha}, {"coef": solution.coef}]
    forms += [{"w": solution.w}] if kernel == "linear" else []
    for form in forms:
        assert certify(svm, **form).ok
        assert certify(svm, **form, b=solution.b).ok
        assert not certify(svm, **{key: 1.001 * value for key, value in form.items()}).ok


@pytest.mark.parametrize("name", ["hard", "l1", "svr-l1", "nu-svc", "quantile", "svdd"])
def test_every_engine_finds_the_same_support_without_a_threshold(name):
    svm = declared(name, "callable", "plain")[0]
    exact = solve(svm, "exact")
    assert_allclose(exact.support, np.flatnonzero(exact.coef))
    for side, backend in CELLS:
        solution = solve(getattr(svm, side), backend, refine=False)
        for part in ("support", "free", "bounded"):
            assert getattr(solution, part).tolist() == getattr(exact, part).tolist(), backend


def test_a_variant_of_ones_own_gets_both_sides_and_every_backend():
    margins = np.linspace(0.5, 2, N)  # each sample asks for a margin of its own
    rows = qpsvm.Rows(Y, margins, qpsvm.Penalty(upper=3), {"b": Y})
    check = cross_check(qpsvm.Formulation(X, rows), ["cvxpy", "osqp", "smo", "ipm", "exact"])
    half_norm, f = textbook.function(X @ X.T)
    hinge = textbook.cp.pos(margins - textbook.cp.multiply(Y, f))
    assert check.agree and len(check.engines) == 5
    assert check.objective == pytest.approx(textbook.minimum(half_norm + 3 * sum(hinge), [], f)[0])


def test_a_formulation_names_its_slack_and_parameters():
    svm = qpsvm.SoftMargin([[0], [1]], [0, 1], C=10, slack="l2")
    assert repr(svm) == "SoftMargin(2 samples, L2 slack, C = 10, Linear())"

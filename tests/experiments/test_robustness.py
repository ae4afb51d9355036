"""A slice of the robustness study, and checks that its judge can be trusted."""

import sys
from pathlib import Path

import numpy as np
import pytest
import textbook

sys.path.append(str(Path(__file__).parents[2] / "experiments"))
import problems  # noqa: E402
import referee  # noqa: E402
import robustness  # noqa: E402

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the study times out by SIGALRM")


@pytest.mark.parametrize("seed", range(48))
def test_auto_is_right_and_no_backend_is_wrong(seed):
    results, (_, accepted) = robustness.trial(
        seed, ["auto", "smo", "ipm", "cd", "cvxpy", "osqp"], rows=20
    )
    assert results["auto"][0] == "right", results["auto"]
    assert not {outcome for outcome, _, _ in results.values()} & {"wrong", "hung"}, results
    assert accepted == []


def test_the_certificate_is_offered_bad_answers(monkeypatch):
    problem = problems.draw(1, rows=20)
    truth = referee.truth(problem)
    count, accepted = robustness.offered(problem, truth, 0)
    assert count >= 3 and accepted == []
    monkeypatch.setattr("qpsvm.KKTReport.ok", True)
    assert robustness.offered(problem, truth, 0)[1] != []


@pytest.mark.parametrize("seed", range(12))
def test_the_proof_as_referee_agrees_with_the_oracle(seed, monkeypatch):
    problem = problems.draw(seed, rows=20)
    exact = referee.truth(problem)
    monkeypatch.setattr(referee, "SMALL", 0)
    proved = referee.truth(problem).optimum
    for b in proved.b_interval:
        assert referee.mistake(problem, exact, proved.objective, proved.outputs + b) == ""


@pytest.mark.parametrize(
    ("kind", "model", "settings"),
    [
        ("hard", textbook.hard_margin, {}),
        ("l1", textbook.soft_margin, {"C": 3}),
        ("l2", textbook.soft_margin, {"C": 3}),
        ("huber", textbook.soft_margin, {"C": 3, "delta": 0.3}),
        ("nu-svc", textbook.nu_svc, {"nu": 0.6}),
        ("svr", textbook.epsilon_svr, {"C": 3, "epsilon": 0.2}),
        ("svr-l2", textbook.epsilon_svr, {"C": 3, "epsilon": 0.2}),
        ("nu-svr", textbook.nu_svr, {"C": 3, "nu": 0.4}),
        ("least-squares", textbook.least_squares, {"C": 3}),
        ("quantile", textbook.quantile, {"C": 3, "tau": 0.3}),
        ("one-class", textbook.one_class, {"nu": 0.3}),
        ("svdd", textbook.svdd, {"C": 0.2}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_judge_accepts_the_textbook_and_rejects_a_near_miss(kind, model, settings):
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(10, 2)), rng.uniform(0.5, 2, 10)
    y = np.resize([1.0, -1.0], 10) if kind in problems.CLASSIFIERS else rng.normal(size=10)
    problem = problems.Problem(kind, X, y, weight, {"kernel": "rbf", "gamma": 0.7}, settings)
    K = np.exp(-0.7 * ((X[:, None] - X) ** 2).sum(axis=2))
    data = [y] if kind == "hard" else [weight] if kind in problems.UNLABELLED else [y, weight]
    objective, decision = model(K, *data, **settings, **problems.KINDS[kind][1])
    truth = referee.truth(problem)
    assert referee.mistake(problem, truth, objective, decision) == ""
    assert "objective" in referee.mistake(problem, truth, objective * 1.0001, decision)
    assert "decision" in referee.mistake(problem, truth, objective, decision + 0.05)

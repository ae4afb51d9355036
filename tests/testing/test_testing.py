"""The test kit passes our backends and right answers, and fails wrong ones."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from qpsvm import solve
from qpsvm.backends import SMO, DeclinedError, Result
from qpsvm.errors import InputError
from qpsvm.testing import assert_agree, assert_kkt, cases, check_backend

CASES = {case.id: case for case in cases()}


@pytest.mark.parametrize("backend", ["cvxpy", "osqp", "smo", "ipm", "exact"])
def test_our_backends_conform_in_silence(backend, capfd):
    outcomes = check_backend(backend)
    declined = {name for name, outcome in outcomes.items() if outcome == "declined"}
    expected = {name for name in outcomes if name.startswith("primal")}
    expected = set() if backend in ("cvxpy", "osqp") else expected
    if backend == "exact":  # irrational kernel values, and equalities that overlap
        expected |= {f"dual of Weston-Watkins, {kernel}" for kernel in ("Linear", "Polynomial")}
        expected |= {"dual of weights-vs-repeats"}
    assert declined == expected
    assert capfd.readouterr() == ("", "")


def test_coordinate_ascent_conforms_on_the_linear_kernel(capfd):
    outcomes = check_backend("cd")
    linear = [v for name, v in outcomes.items() if name.startswith("dual") and "Linear" in name]
    assert set(linear) == {"passed"} and outcomes["dual stops at limits"] == "passed"
    assert capfd.readouterr() == ("", "")


@dataclass
class Faulty:
    """SMO, with `fault(qp, options, solve)` in the way."""

    fault: Any
    name = "faulty"

    def solve(self, qp, options):
        return self.fault(qp, options, SMO().solve)


def lies(qp, options, solve):
    return Result(np.zeros(len(qp.q)), np.zeros(len(qp.l)), "solved")


def flips_the_multipliers(qp, options, solve):
    result = solve(qp, options)
    return replace(result, y=-result.y)


def ignores_the_limit(qp, options, solve):
    return solve(qp, replace(options, max_iter=None))


def prints(qp, options, solve):
    print("iteration 1")
    return solve(qp, options)


def overwrites(qp, options, solve):
    result = solve(qp, options)
    qp.P.data[:] = 0
    return result


def declines(qp, options, solve):
    raise DeclinedError("not today")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lies, "said 'solved'"),
        (flips_the_multipliers, "complementarity"),
        (ignores_the_limit, "max_iter=1"),
        (prints, "printed 'iteration 1"),
        (overwrites, "modified the QP"),
        (declines, "declined every problem"),
    ],
)
def test_a_faulty_backend_does_not_conform(fault, message):
    with pytest.raises(AssertionError, match=message):
        check_backend(Faulty(fault))


def test_assert_kkt_names_the_condition_the_rows_and_the_size():
    svm = CASES["six-points"].formulation()
    assert assert_kkt(svm, alpha=[37 / 15, 66 / 25, 0, 0, 13 / 75, 0], b=3.8, tol=1e-12).ok
    with pytest.raises(AssertionError, match=r"(?s)Σαy = 0\.70.*complementarity: \d.*worst rows"):
        assert_kkt(svm, alpha=[4.53, 4.08, 0, 0, 0.25, 0])


def test_assert_agree_shows_the_table():
    svm = CASES["xor"].formulation()
    assert assert_agree(svm).objective == pytest.approx(0.25)
    with pytest.raises(AssertionError, match=r"(?s)faulty +inaccurate.*two engines"):
        assert_agree(svm, ["smo", Faulty(lies)])


@pytest.mark.parametrize("case", cases("textbook"))
def test_a_textbook_case_holds_its_optimal_alpha(case, request):
    assert request.node.name.endswith(f"[{case.id}]")
    assert_kkt(case.formulation(), alpha=case.expect["alpha"], b=case.expect["b"], tol=1e-12)


def test_a_case_rejects_another_answer():
    case = CASES["two-points-l2"]
    solution = solve(case.formulation())
    for wrong in ({"objective": 0.4001}, {"decision": [-0.8, 0.801]}):
        with pytest.raises(AssertionError, match=next(iter(wrong))):
            replace(case, expect=case.expect | wrong).check(solution)
    with pytest.raises(AssertionError, match="NotSeparableError"):
        CASES["hard-nonseparable"].check(solution)


def test_cases_can_be_chosen():
    assert len(cases("hard")) == 20
    assert len(cases("hard", solvable=False)) == 7
    assert len(cases(solvable=True)) == len(cases()) - 7
    assert CASES["sparse-int64"].X.indices.dtype == np.int64
    with pytest.raises(InputError, match="group"):
        cases("easy")


def test_the_guard_in_the_manual_passes_its_solver_and_fails_a_sloppy_one():
    page = (Path(__file__).parents[2] / "docs" / "verification.md").read_text("utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n([^`]*my_solver[^`]*)```", page)), names)
    guard, solver = names["test_my_solver"], names["my_solver"]
    for case in guard.pytestmark[0].args[1]:
        names["my_solver"] = solver
        guard(case)
        names["my_solver"] = lambda *problem: solver(*problem) * 1.01
        with pytest.raises(AssertionError, match="not optimal"):
            guard(case)

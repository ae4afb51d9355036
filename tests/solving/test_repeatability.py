"""Each native backend gives the same bits on any number of threads, and resumes when cut short."""

import pytest
from large import (
    TALL,
    X,
    Y,
    sample,
)

import qpsvm
from qpsvm import (
    SoftMargin,
    solve,
)
from qpsvm.kernels import RBF, Polynomial


@pytest.mark.parametrize(
    ("data", "kernel"), [((X, Y), RBF()), (TALL[:2], Polynomial(2)), (sample(30_000, 20)[:2], None)]
)
def test_threads_change_no_bit_and_limits_and_warm_starts_work(data, kernel):
    answers = set()
    for count in (1, 2, 2):
        with qpsvm.threads(count):
            solution = solve(svm := SoftMargin(*data, kernel=kernel))
        answers.add((solution.alpha.tobytes(), solution.b))
    assert len(answers) == 1
    for limit in {"max_iter": 3}, {"time_limit": 1e-6}:
        stopped = solve(svm, strict=False, **limit)
        assert stopped.status == "limit"
    assert solve(svm, start=stopped).objective == pytest.approx(solution.objective, rel=1e-6)

"""How `solve` behaves: bad input, limits, printing, imports, threads and Ctrl-C."""

import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from threadpoolctl import threadpool_info, threadpool_limits

import qpsvm
from qpsvm import EpsilonSVR, HardMargin, NuSVC, SoftMargin, solve
from qpsvm.backends import CVXPY, SMO
from qpsvm.errors import DeclinedError, InputError, NotCertifiedError, TooLargeError
from qpsvm.kernels import RBF, Linear, Polynomial, Precomputed

rng = np.random.default_rng(3)
Y = np.resize([1.0, -1.0], 60)
X = (rng.normal(size=(60, 3)) + 0.4 * Y[:, None]).round(2)
SVM = SoftMargin(X, Y, C=5, kernel=Polynomial(2))
BACKENDS = ["cvxpy", "osqp", "smo", "ipm", "exact"]


def spoiled(values, index, value):
    values = np.array(values, float)
    values[index] = value
    return values


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SoftMargin(spoiled(X, (7, 1), np.nan), Y), "X has NaN in row 7, column 1"),
        (lambda: SoftMargin(sp.csr_matrix(spoiled(X, 9, np.inf)), Y), "X has infinity in row 9"),
        (lambda: SoftMargin(X, spoiled(Y, 4, np.nan)), "y has NaN in row 4"),
        (lambda: EpsilonSVR(X, spoiled(Y, 4, np.inf)), "y has infinity in row 4"),
        (lambda: SoftMargin(X[:, 0], Y), "X must have a row per sample"),
        (lambda: SoftMargin(X[:0], Y[:0]), "X must have a row per sample"),
        (lambda: SoftMargin([[1, 2], [3]], [0, 1]), "X must hold real numbers"),
        (lambda: SoftMargin([["a"], ["b"]], [0, 1]), "X must hold real numbers"),
        (lambda: SoftMargin(X * 1j, Y), "X must hold real numbers"),
        (lambda: SoftMargin(X * 1e200, Y), "overflows on row"),
        (lambda: SoftMargin(X, Y[1:]), "y must have 60 entries"),
        (lambda: SoftMargin(X, Y**2), "only one class"),
        (lambda: SoftMargin(X, np.arange(60) % 3), "3 classes"),
        (lambda: SoftMargin(X, Y, C=0), "C must be"),
        (lambda: SoftMargin(X, Y, C=np.inf), "C must be"),
        (lambda: SoftMargin(X, Y, C="1"), "C must be"),
        (lambda: SoftMargin(X, Y, slack="l3"), "slack must be one of"),
        (lambda: SoftMargin(X, Y, bias="no"), "bias must be"),
        (lambda: SoftMargin(X, Y, kernel="rbf"), "kernel must be"),
        (lambda: SoftMargin(X, Y, kernel=RBF(-1)), "gamma"),
        (lambda: SoftMargin(X, Y, kernel=Precomputed()), "must be square"),
        (lambda: SoftMargin(X, Y, sample_weight=Y), "sample_weight is negative in row 1"),
        (lambda: SoftMargin(X, Y, class_weight={2: 1}), "class_weight names 2"),
        (lambda: EpsilonSVR(X, Y, epsilon=-1), "epsilon must be"),
        (lambda: NuSVC(X, np.arange(60) < 6, nu=0.5), r"nu=0.5 is infeasible.* 0\.2"),
        (lambda: NuSVC(X, Y, nu=0), "nu must be"),
        (lambda: qpsvm.NuSVR(X, Y, nu=1.5), "nu must be"),
        (lambda: qpsvm.OneClass(X, nu=1.5), "nu must be"),
        (lambda: qpsvm.SVDD(X, C=0.01), "infeasible"),
        (lambda: qpsvm.Quantile(X, Y, tau=1), "tau must be"),
        (lambda: solve(X), "expected a formulation"),
        (lambda: solve(SVM, "simplex"), "backend must be one of"),
        (lambda: solve(SVM, SMO), "backend must be"),
        (lambda: solve(SVM, CVXPY("nonesuch")), "solver must be one of"),
        (lambda: solve(SVM, tol=-1), "tol must be"),
        (lambda: solve(SVM, max_iter=0.5), "max_iter must be"),
        (lambda: solve(SVM, time_limit=0), "time_limit must be"),
        (lambda: solve(SVM, start=[1, 2]), "start must have 60 entries"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("backend", ["auto", *BACKENDS])
def test_a_nu_so_small_that_w_is_zero_is_an_error(backend):
    with pytest.raises(InputError, match="so small that w = 0"):
        solve(NuSVC(X, Y, nu=0.1), backend)


@pytest.mark.parametrize("backend", ["auto", *BACKENDS])
def test_the_largest_feasible_nu_is_solved(backend):
    solution = solve(NuSVC(X, X[:, 0] > np.sort(X[:, 0])[44], nu=0.5), backend)
    assert solution.alpha.sum() == pytest.approx(0.5) and np.isfinite(solution.b)


@pytest.mark.parametrize("side", ["primal", "dual"])
@pytest.mark.parametrize("backend", ["cvxpy", "osqp"])
def test_a_dense_qp_that_would_not_fit_names_the_backend_that_can(side, backend):
    svm = SoftMargin(np.arange(200_000.0)[:, None], np.arange(200_000) % 2, kernel=RBF())
    with pytest.raises(TooLargeError, match='backend="smo"'):
        solve(getattr(svm, side), backend)


def test_a_backend_declines_with_a_reason():
    with pytest.raises(DeclinedError, match="dual only"):
        solve(SVM.primal, "smo")


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 1e-9}], ids=str)
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_limit_ends_the_solve_and_keeps_the_last_iterate(backend, limit):
    with pytest.raises(NotCertifiedError, match="iteration or time limit") as caught:
        solve(SVM, backend, **limit)
    assert caught.value.solution.status == "limit"
    assert solve(SVM, backend, strict=False, **limit).alpha.shape == (60,)


@pytest.mark.parametrize("backend", ["smo", "osqp"])
def test_a_warm_start_saves_iterations(backend):
    cold = solve(SVM, backend)
    assert solve(SVM, backend, start=cold).iterations < cold.iterations


@pytest.mark.parametrize("backend", ["auto", "smo", "ipm"])
def test_a_tolerance_below_rounding_ends_and_is_explained(backend):
    with pytest.raises(NotCertifiedError, match="float64"):
        solve(SVM, backend, tol=1e-18)


def test_refining_finishes_a_near_miss():
    rough = CVXPY(settings={"tol_gap_abs": 1e-3, "tol_gap_rel": 1e-3, "tol_feas": 1e-3})
    own = solve(SVM, rough, refine=False, strict=False)
    assert (own.engine_status, own.status, own.refined) == ("optimal", "inaccurate", False)
    assert solve(SVM, rough).refined


def test_cvxpy_runs_clarabel_unless_told_otherwise():
    assert [solve(SVM, b).engine for b in ("cvxpy", CVXPY("scs"))] == ["clarabel", "scs"]


@pytest.mark.parametrize(
    ("problem", "parts"),
    [
        (HardMargin(X, Y).primal, ["minimise ½‖w‖²", "yᵢ f(xᵢ) ≥ 1", "w = Σᵢ αᵢ yᵢ xᵢ"]),
        (SVM.primal, ["C Σᵢ ξᵢ", "yᵢ f(xᵢ) ≥ 1 − ξᵢ", "ξᵢ ≥ 0", "(C − αᵢ) ξᵢ = 0", "C = 5"]),
        (SVM.dual, ["maximise Σᵢ αᵢ −", "K(xᵢ, xⱼ)", "0 ≤ αᵢ ≤ C", "Σᵢ αᵢ yᵢ = 0"]),
        (SoftMargin(X, Y, slack="l2").primal, ["C Σᵢ ξᵢ²"]),
        (EpsilonSVR(X, Y).dual, ["(αᵢ − αᵢ*)", "0 ≤ αᵢ* ≤ C", "ε = 0.1"]),
        (NuSVC(X, Y).dual, ["0 ≤ αᵢ ≤ 1/n", "Σᵢ αᵢ = ν"]),
        (qpsvm.NuSVR(X, Y).dual, ["0 ≤ αᵢ ≤ C/n"]),
        (qpsvm.OneClass(X).dual, ["Σᵢ αᵢ = 1"]),
        (qpsvm.SVDD(X).dual, ["K(xᵢ, xᵢ)", "Σᵢ αᵢ = 1"]),
        (qpsvm.LeastSquares(X, Y).dual, ["αᵢ ∈ ℝ"]),
        (qpsvm.Quantile(X, Y).primal, ["max(", "τ = 0.5"]),
    ],
    ids=lambda value: "" if isinstance(value, list) else str(value).split(":")[0],
)
def test_problems_print_as_mathematics(problem, parts):
    text, latex = str(problem).replace(" ", ""), problem._repr_latex_()
    assert [part for part in ["KKT", *parts] if part.replace(" ", "") not in text] == []
    assert latex.isascii() and latex.count("{") == latex.count("}")
    assert not re.search(r"\\(ge|le|in|sum)(?!fty|ft|q\b)[a-zA-Z]", latex)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed"])
def test_inputs_are_not_modified(form, backend):
    points = {"dense": X.copy(), "sparse": sp.csr_matrix(X), "precomputed": X @ X.T + np.eye(60)}
    points, y, weight, start = points[form][:20], Y[:20].copy(), np.arange(20.0), np.ones(20)
    points = points[:, :20].copy()
    arrays = [points.data if form == "sparse" else points, y, weight, start]
    before = [array.copy() for array in arrays]
    kernel = Precomputed() if form == "precomputed" else Linear()
    solve(SoftMargin(points, y, kernel=kernel, sample_weight=weight), backend, start=start)
    assert all(map(np.array_equal, arrays, before)) and all(a.flags.writeable for a in arrays)


def test_threads_give_the_serial_answers_and_leave_the_process_as_it_was():
    jobs = [(SoftMargin(X, Y, C=C, kernel=RBF()), b) for C in (1, 3, 9) for b in BACKENDS[:4]]
    serial = [solve(*job).alpha for job in jobs]
    with threadpool_limits(2):
        before = threadpool_info(), sys.stdout, signal.getsignal(signal.SIGINT)
        with ThreadPoolExecutor(4) as pool:
            concurrent = list(pool.map(lambda job: solve(*job).alpha, jobs))
        with pytest.raises(NotCertifiedError):
            solve(SVM, max_iter=1)
        assert (threadpool_info(), sys.stdout, signal.getsignal(signal.SIGINT)) == before
    assert all(map(np.array_equal, serial, concurrent))


def test_the_number_of_threads_does_not_change_the_answer():
    points = np.random.default_rng(0).normal(size=(3000, 5))
    svm, answers = SoftMargin(points, points[:, 0] * points[:, 1] > 0, kernel=RBF()), []
    for count in (1, 3):
        with qpsvm.threads(count):
            answers.append(solve(svm).alpha)
    assert np.array_equal(*answers)


def test_importing_loads_no_heavy_library():
    heavy = {"cvxpy", "numba", "sklearn", "matplotlib", "osqp", "flint", "pandas"}
    code = "import sys, qpsvm, qpsvm.testing; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert heavy & set(loaded.decode().split()) == set()


INTERRUPTED = """
import numpy as np
from qpsvm import SoftMargin, solve, backends, kernels

rng = np.random.default_rng(0)
def noise(n, d, kernel):
    return SoftMargin(rng.normal(size=(n, d)), rng.random(n) < 0.5, C=1e4, kernel=kernel)

class Announced:
    name = "announced"
    def solve(self, qp, options):
        print("running", flush=True)
        return backend.solve(qp, options)

endless = backends.OSQP({"max_iter": 10**9, "check_termination": 0})
for backend, n, d, kernel in [(backends.SMO(), 30_000, 8, kernels.RBF()),
                              (backends.IPM(), 4000, 8, kernels.RBF()),
                              (backends.Exact(), 200, 9, kernels.Polynomial(6)),
                              (endless, 50, 2, kernels.RBF())]:
    solve(noise(8, d, kernel), backend.name, strict=False)
    try:
        solve(noise(n, d, kernel), Announced(), strict=False)
        print("finished", flush=True)
    except KeyboardInterrupt:
        print("interrupted", flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_interrupts_a_running_backend():
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", restore + INTERRUPTED]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        watchdog = threading.Timer(180, child.kill)
        watchdog.start()
        said = []
        for line in child.stdout:
            said.append(line.strip())
            if line == "running\n":
                threading.Timer(0.3, child.send_signal, [signal.SIGINT]).start()
        watchdog.cancel()
    assert said == ["running", "interrupted"] * 4

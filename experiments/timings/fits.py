"""Cases for `solve` and prediction. qpsvm's time includes the declaration and the certificate."""

from dataclasses import replace
from functools import partial

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel
from timings.data import C_VALUES
from timings.measure import OURS, Case

from qpsvm import EpsilonSVR, SoftMargin, Solution, audit, certify, solve, threads
from qpsvm.backends import SMO, cvxpy, osqp
from qpsvm.kernels import RBF, Linear, Polynomial

try:
    from sklearnex import svm as intel
except ImportError:
    intel = None

CACHE_MB = SMO().cache_mb
KERNELS = {"rbf": RBF(), "linear": Linear(), "poly": Polynomial(3, "scale", 1.0)}


def declare(s, C, kernel):
    return (EpsilonSVR if s.regression else SoftMargin)(s.X, s.labels, C=C, kernel=KERNELS[kernel])


def ours(s, C, kernel="rbf", **options):
    return solve(declare(s, C, kernel), **options)


def theirs(library, s, C, kernel="rbf"):
    # Without a limit LIBSVM can run for hours on a linear kernel; the gap shows where it stopped.
    make = library.SVR if s.regression else library.SVC
    limit = {"max_iter": 20_000_000} if library is svm else {}
    return make(C=C, kernel=kernel, coef0=1.0, cache_size=CACHE_MB, **limit).fit(s.X, s.labels)


def judge(s, C, kernel, fit):
    """The certificate of any contender's answer."""
    if isinstance(fit, Solution):
        return fit.kkt
    if isinstance(fit, svm.LinearSVC):
        return audit(fit, s.X, s.y)
    if not isinstance(fit, dict):
        coef = np.bincount(fit.support_, sp.csr_matrix(fit.dual_coef_).toarray()[0], len(s.y))
        fit = {"coef": coef, "b": fit.intercept_}
    return certify(declare(s, C, kernel), **fit)


def race(s, C, kernel="rbf", with_intel=False):
    s = replace(s, labels=s.y)
    contenders = {
        OURS: partial(ours, s, C, kernel),
        "scikit-learn": partial(theirs, svm, s, C, kernel),
    }
    if intel and with_intel:
        contenders["Intel"] = partial(theirs, intel, s, C, kernel)
    return Case(f"{s.name}, {kernel}, C={C:g}", contenders, partial(judge, s, C, kernel))


def suite(data):
    """The large sets, each with its values of C."""
    return [
        (replace(s, labels=s.y), C) for s in data.sets(4000) for C in C_VALUES.get(s.name, [10])
    ]


def fit(data):
    """RBF fits of 4,000 rows or more"""
    return (replace(race(s, C, with_intel=True), memory=True) for s, C in suite(data))


def settings(data):
    """The same fits at tol=1e-9 and on one thread"""

    def alone(s, C):
        with threads(1):
            return ours(s, C)

    for s, C in suite(data):
        contenders = {
            OURS: partial(ours, s, C),
            "tol=1e-9": partial(ours, s, C, tol=1e-9),
            "one thread": partial(alone, s, C),
        }
        yield Case(f"{s.name}, C={C:g}", contenders, lambda fit: fit.kkt)


def sweep(data):
    """Fits of 1,000 to 5,000 rows, across kernels and C"""
    return (race(s, C, k) for s in data.sets(1000, 5000) for k in KERNELS for C in (0.01, 1, 1000))


def small(data):
    """Fits of a few hundred rows"""
    sets = [*data.sets(0, 999), data.blobs(100, 4), data.blobs(500, 30), data.friedman(300, 8)]
    return (race(s, 1, kernel) for s in sets for kernel in ("rbf", "linear"))


def predict(data):
    """Decision values of the training rows"""
    for s, C in suite(data):
        contenders = {OURS: partial(ours(s, C).model.decision_function, s.X)}
        for name, library in (("scikit-learn", svm), ("Intel", intel))[: 2 if intel else 1]:
            peer = theirs(library, s, C)
            contenders[name] = partial(
                peer.predict if s.regression else peer.decision_function, s.X
            )
        yield Case(f"{s.name}, C={C:g}", contenders)
        one = {name: partial(call.func, s.X[:1]) for name, call in contenders.items()}
        yield Case(f"{s.name}, C={C:g}, one row", one)


def linear(data):
    """The linear kernel on dense data"""

    def clarabel(X, y, C):
        w, b, xi = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(len(y), nonneg=True)
        margins = cp.multiply(y, X @ w + b) >= 1 - xi
        cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.sum(xi)), [margins]).solve("CLARABEL")
        return {"alpha": margins.dual_value, "w": w.value, "b": b.value}

    for s, C in suite(data):
        if not (s.regression or sp.issparse(s.X)):
            case = race(s, C, "linear")
            case.contenders["Clarabel"] = partial(clarabel, s.X, s.y, C)
            yield case


def sparse(data):
    """The linear kernel without a bias on sparse data; LinearSVC runs to a gap of about 1e-6"""
    found = [s for s in data.sets() if sp.issparse(s.X)]
    for s in [*found, data.text(10_000, 20_000), data.text(100_000, 50_000)]:
        declared = partial(SoftMargin, s.X, s.y, bias=False)
        for tol in (1e-4, 1e-5, 1e-6, 1e-7):
            peer = svm.LinearSVC(
                loss="hinge", fit_intercept=False, tol=tol, max_iter=10**5, random_state=0
            )
            if audit(peer.fit(s.X, s.y), s.X, s.y).gap <= 1e-6:
                break
        contenders = {
            OURS: lambda declared=declared: solve(declared()),
            "LinearSVC": partial(peer.fit, s.X, s.y),
        }
        yield Case(s.name, contenders, partial(judge, s, 1, "linear"))


def wide(data):
    """RBF fits on hundreds of features, with nearly all rows free"""
    return (race(data.blobs(n, d), 10, with_intel=True) for n, d in ((2000, 500), (4000, 300)))


def unseen(data):
    """RBF fits that no setting was tuned on: new sets, and others less a third of their features"""
    public = [s for s in data.sets(4000, 16_000) if not sp.issparse(s.X)]
    thinned = [replace(s, X=np.delete(s.X, np.s_[::3], axis=1)) for s in public]
    cases = [*((s, 4) for s in thinned), *zip(data.others(), (3, 30, 0.5, 5), strict=True)]
    return (race(s, C, with_intel=True) for s, C in cases)


def large(data):
    """Growth with the number of rows"""
    for n, d, kernel in [
        (100_000, 20, "linear"),
        (1_000_000, 20, "linear"),
        (20_000, 10, "rbf"),
        (200_000, 10, "rbf"),
    ]:
        s = data.blobs(n, d)
        yield Case(
            f"{s.name}, {kernel}",
            {OURS: partial(ours, s, 1, kernel)},
            lambda fit: fit.kkt,
            memory=True,
        )


def wrappers(data):
    """The CVXPY and OSQP backends, beside the RBF dual written by hand with the same settings"""

    def hessian(s):
        return rbf_kernel(s.X, gamma=1 / s.X.shape[1]) * np.outer(s.y, s.y)

    def by_cvxpy(s):
        a = cp.Variable(len(s.y))
        objective = cp.quad_form(a, hessian(s), assume_PSD=True) / 2 - cp.sum(a)
        problem = cp.Problem(cp.Minimize(objective), [s.y @ a == 0, a >= 0, a <= 1])
        return problem.solve("CLARABEL", **cvxpy.ACCURATE["CLARABEL"])

    def by_osqp(s):
        from osqp import OSQP

        n, engine = len(s.y), OSQP()
        A = sp.csc_matrix(sp.vstack([sp.csr_matrix(s.y), sp.identity(n)]))
        engine.setup(
            sp.csc_matrix(np.triu(hessian(s))),
            -np.ones(n),
            A,
            np.zeros(n + 1),
            np.append(0.0, np.ones(n)),
            **osqp.ACCURATE,
        )
        return engine.solve(raise_error=False)

    for s in (data.blobs(300, 10), data.blobs(1000, 30)):
        for name, by_hand in (("cvxpy", by_cvxpy), ("osqp", by_osqp)):
            contenders = {OURS: partial(ours, s, 1, backend=name), "by hand": partial(by_hand, s)}
            yield Case(f"{s.name}, {name}", contenders)


GROUPS = {
    group.__name__: group
    for group in (
        fit,
        unseen,
        wide,
        settings,
        sweep,
        small,
        predict,
        linear,
        sparse,
        large,
        wrappers,
    )
}

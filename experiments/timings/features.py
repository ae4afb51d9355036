"""Cases for everything around `solve`, each beside the nearest way to do it in scikit-learn."""

import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets, model_selection, svm
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import pairwise
from sklearn.preprocessing import scale
from timings.data import Set
from timings.fits import CACHE_MB, intel
from timings.measure import OURS, Case

import qpsvm as q
from qpsvm import estimators, selection
from qpsvm import kernels as k
from qpsvm.datasets import read

SVC = partial(svm.SVC, cache_size=CACHE_MB)
SIZES = (400, 6000)


def pair(name, ours, peer):
    return Case(name, {OURS: ours, "scikit-learn": peer})


def variants(data):
    """Each formulation, with the RBF kernel"""
    for n in SIZES:
        yield from _variants(
            data.blobs(n, 12), data.blobs(n, 12, noise=0, apart=2), data.friedman(n, 12)
        )


def _variants(s, apart, r):
    X, y, rbf, size = s.X, s.y, k.RBF(1 / 12), len(s.y)
    same = {"gamma": 1 / 12, "cache_size": CACHE_MB}
    copies = np.arange(size) % (size // 20)

    def l2_by_libsvm():  # a hard margin on K + I/2C
        return SVC(kernel="precomputed", C=1e9).fit(pairwise.rbf_kernel(X) + np.eye(size) / 2, y)

    def of(estimator, *sets):
        return partial(estimator.fit, *sets)

    for name, declare, peer in [
        ("hard margin", partial(q.HardMargin, apart.X, apart.y), of(SVC(C=1e9), apart.X, apart.y)),
        ("L2 slack", partial(q.SoftMargin, X, y, slack="l2"), l2_by_libsvm),
        ("Huber slack, beside L1", partial(q.SoftMargin, X, y, slack="huber"), of(SVC(), X, y)),
        (
            "20 copies a row",
            partial(q.SoftMargin, X[copies], y[copies]),
            of(SVC(), X[copies], y[copies]),
        ),
        ("ν-SVC", partial(q.NuSVC, X, y, nu=0.4), of(svm.NuSVC(nu=0.4, **same), X, y)),
        ("ν-SVR", partial(q.NuSVR, r.X, r.y, C=size), of(svm.NuSVR(**same), r.X, r.y)),
        ("one-class", partial(q.OneClass, X, nu=0.2), of(svm.OneClassSVM(nu=0.2, **same), X)),
        ("SVDD", partial(q.SVDD, X, C=5 / size), of(svm.OneClassSVM(nu=0.2, **same), X)),
        (
            "quantile, beside ε = 0",
            partial(q.Quantile, r.X, r.y, C=2),
            of(svm.SVR(epsilon=0, **same), r.X, r.y),
        ),
        (
            "least squares",
            partial(q.LeastSquares, r.X, r.y),
            of(KernelRidge(kernel="rbf"), r.X, r.y),
        ),
    ]:
        yield pair(f"{name}, {size:,}", lambda make=declare: q.solve(make(kernel=rbf)), peer)


def kernels(data):
    """Each kind of kernel; scikit-learn's time includes any Gram matrix that it must be given"""
    for n in SIZES:
        yield from _kernels(data.blobs(n, 12))


def _kernels(s):
    X, y, K, rng = s.X, s.y, pairwise.rbf_kernel(s.X), np.random.default_rng(0)
    words = [
        "".join(rng.choice(list("ACGT"), 60, p=0.25 + label * np.array([1, -1, 1, -1]) / 40))
        for label in y
    ]
    counts = CountVectorizer(analyzer="char", ngram_range=(5, 5)).fit_transform
    rbf, poly, cubic = pairwise.rbf_kernel, pairwise.polynomial_kernel, k.Polynomial(3, "auto")

    def histogram(A):
        sums = A.sum(axis=1)
        return (sums + sums[:, None] - pairwise.manhattan_distances(A)) / 2

    for name, points, kernel, gram in [
        ("Laplacian", X, k.Laplacian(), pairwise.laplacian_kernel),
        ("Cauchy", X, k.Cauchy(3), lambda A: 1 / (1 + pairwise.euclidean_distances(A) ** 2 / 9)),
        ("histogram", np.abs(X), k.Histogram(), histogram),
        ("RBF + polynomial", X, k.RBF() + cubic, lambda A: rbf(A) + poly(A)),
        ("RBF × polynomial", X, k.RBF() * cubic, lambda A: rbf(A) * poly(A)),
        ("strings", words, k.Spectrum(5), lambda A: pairwise.linear_kernel(counts(A))),
        ("callable", X, rbf, rbf),
        ("precomputed", K, k.Precomputed(), np.asarray),
        ("precomputed, assume_psd", K, k.Precomputed(assume_psd=True), np.asarray),
    ]:
        yield pair(
            f"{name}, {len(y):,}",
            lambda A=points, kernel=kernel: q.solve(q.SoftMargin(A, y, kernel=kernel)),
            lambda A=points, gram=gram: SVC(kernel="precomputed").fit(gram(A), y),
        )


def checks(data):
    """The certificate and the audit, beside one pass of decision values; the cross-check"""
    for n in SIZES:
        s = data.blobs(n, 12)
        problem, fitted = q.SoftMargin(s.X, s.y, kernel=k.RBF()), SVC().fit(s.X, s.y)
        values, alpha = partial(fitted.decision_function, s.X), q.solve(problem).alpha
        yield pair(f"certify, {s.name}", partial(q.certify, problem, alpha=alpha), values)
        yield pair(f"audit, {s.name}", partial(q.audit, fitted, s.X, s.y), values)
        yield Case(f"cross_check, {s.name}", {OURS: partial(q.cross_check, problem)})


def tuning(data):
    """The path, leave-one-out, and a search of 5 folds × 10 values of C × 5 of γ"""
    steps = np.logspace(-2, 3, 10)[:: 5 if data.quick else 1]
    for n in SIZES:
        s = data.blobs(n, 12)
        yield pair(
            f"path, {s.name}",
            partial(selection.path, q.SoftMargin, s.X, s.y, steps, kernel=k.RBF()),
            lambda s=s: [SVC(C=C).fit(s.X, s.y).score(s.X, s.y) for C in steps],
        )
    for s in [data.blobs(n, 12) for n in (150, 1000)][: 1 if data.quick else 2]:
        each = partial(model_selection.cross_val_predict, cv=model_selection.LeaveOneOut())
        yield pair(
            f"leave-one-out, {s.name}",
            partial(selection.leave_one_out, q.SoftMargin, s.X, s.y, kernel=k.RBF(0.1)),
            partial(each, SVC(gamma=0.1), s.X, s.y),
        )
    digits = Set("digits", scale(datasets.load_digits().data), datasets.load_digits().target)
    found = [s for s in data.sets(0, 5000) if not s.regression and s.X.shape[1] < 1000]
    for s in [*(replace(s, labels=s.y) for s in found), digits][: 1 if data.quick else None]:
        grid = {"C": steps, "gamma": np.logspace(-1, 1, 1 if data.quick else 5) / s.X.shape[1]}
        peer = model_selection.GridSearchCV(SVC(), grid, n_jobs=None if data.quick else 2)
        yield pair(
            f"search, {s.name}",
            partial(selection.search, q.SoftMargin, s.X, s.labels, grid, kernel=k.RBF()),
            partial(peer.fit, s.X, s.labels),
        )


def multiclass(data):
    """The estimator SVC(C=10) on more than two classes"""
    found = [s for s in data.sets() if not s.regression and len(np.unique(s.labels)) > 2]
    sets = [(s.name, s.X, s.labels) for s in [*found, data.blobs(8000, 20, classes=5)]]
    rng = np.random.default_rng(0)
    for count in (40, 200)[: 1 if data.quick else 2]:
        y = np.arange(data.size(1000)) % count
        X = rng.normal(size=(count, 8))[y] + rng.normal(size=(len(y), 8))
        yield pair(
            f"fit {count} classes",
            partial(estimators.SVC(C=10).fit, X, y),
            partial(SVC(C=10).fit, X, y),
        )
    for name, X, y in [("iris", *datasets.load_iris(return_X_y=True)), *sets]:
        models = {OURS: estimators.SVC(C=10), "scikit-learn": SVC(C=10)}
        models |= {"Intel": intel.SVC(C=10, cache_size=CACHE_MB)} if intel else {}
        yield Case(f"fit {name}", {who: partial(m.fit, X, y) for who, m in models.items()})
        fitted = {who: partial(m.fit(X, y).predict, X) for who, m in models.items()}
        yield Case(f"predict {name}", fitted)


def files(data):
    """Reading files"""
    with tempfile.TemporaryDirectory() as folder:
        table, text = Path(folder, "a.csv"), Path(folder, "a.libsvm")
        for s in (data.blobs(1000, 20), data.blobs(200_000, 20)):
            _write(s, table)
            datasets.dump_svmlight_file(s.X, s.y, str(text), zero_based=False)
            exactly = partial(pd.read_csv, table, float_precision="round_trip")
            yield Case(f"CSV, {s.name}", {OURS: partial(read, table), "pandas": exactly})
            yield pair(
                f"LIBSVM, {s.name}", partial(read, text), partial(datasets.load_svmlight_file, text)
            )


FIT = """import sys, joblib, pandas; from sklearn.svm import SVC
t = pandas.read_csv(sys.argv[1]); joblib.dump(SVC().fit(t.iloc[:, :-1], t.y), sys.argv[2])"""
PREDICT = """import sys, joblib, pandas
print(*joblib.load(sys.argv[2]).predict(pandas.read_csv(sys.argv[1]).iloc[:, :-1]))"""


def commands(data):
    """Whole processes, beside a script that uses pandas and scikit-learn"""

    def python(*arguments):
        return partial(
            subprocess.run, [sys.executable, *arguments], check=True, capture_output=True
        )

    yield pair("import", python("-c", "import qpsvm"), python("-c", "import sklearn.svm"))
    with tempfile.TemporaryDirectory() as folder:
        table, ours, theirs = (Path(folder, name) for name in ("a.csv", "ours", "theirs"))
        for s in (data.blobs(400, 12), data.blobs(30_000, 12)):
            _write(s, table)
            yield pair(
                f"fit, {s.name}",
                python("-m", "qpsvm", "fit", table, "--save", ours),
                python("-c", FIT, table, theirs),
            )
            yield pair(
                f"predict, {s.name}",
                python("-m", "qpsvm", "predict", ours, table),
                python("-c", PREDICT, table, theirs),
            )
    yield Case("qpsvm check", {OURS: python("-m", "qpsvm", "check")})


def _write(s, path):
    pd.DataFrame(s.X).add_prefix("x").assign(y=s.y.astype(int)).to_csv(path, index=False)


GROUPS = {
    group.__name__: group
    for group in (variants, kernels, checks, tuning, multiclass, files, commands)
}

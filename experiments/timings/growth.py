"""Cases for the tools around a solution, on small, usual and ten times the usual input."""

import contextlib
import io
import tempfile
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from timings.measure import OURS, Case

import qpsvm as q
from qpsvm import checks, cli, plot, testing
from qpsvm.kernels import RBF


def growth(data):
    """Each tool on an RBF soft margin of 200, 2,000 and 20,000 rows"""
    for n in (200, 2000, 20_000)[: 1 if data.quick else 3]:
        with tempfile.TemporaryDirectory() as folder:
            s = data.blobs(n, 10)
            calls = _in_python(s, Path(folder)) | _commands(s, Path(folder))
            yield from (Case(f"{name}, {len(s.y):,}", {OURS: call}) for name, call in calls.items())


def _in_python(s, folder):
    svm, fewer = (q.SoftMargin(s.X[k:], s.y[k:], kernel=RBF(0.1)) for k in (0, 10))
    solution, rough = q.solve(svm), q.solve(svm, tol=1e-4)
    flat = q.solve(q.SoftMargin(s.X[:, :2], s.y, kernel=RBF(0.5)))
    baseline, libsvm = folder / "baseline.json", folder / "model.libsvm"
    testing.assert_baseline(baseline, solution, update=True)
    solution.model.save(libsvm, format="libsvm")
    return {
        "solve": partial(q.solve, svm),
        "warm start without 10 rows": partial(q.solve, fewer, start=solution),
        "derivation": lambda: str(svm.derivation),
        "compare two solutions": lambda: str(q.compare(solution, rough)),
        "sizes": partial(checks.sizes, svm),
        "cross_check": partial(q.cross_check, svm),
        "sensitivity": partial(q.sensitivity, solution, "C"),
        "baseline": partial(testing.assert_baseline, baseline, solution),
        "write for LIBSVM": partial(solution.model.save, libsvm, format="libsvm"),
        "read and audit that": lambda: q.audit(q.Model.load(libsvm), s.X, s.y, C=1),
        "boundary": lambda: plt.close(plot.boundary(flat).figure),
    }


def _commands(s, folder):
    table, workbook, model = (str(folder / name) for name in ("a.csv", "a.xlsx", "model"))
    frame = pd.DataFrame(s.X).add_prefix("x")
    frame["x0"] = frame.x0.mask(frame.index % 50 == 0)
    frame["x1"] = pd.qcut(frame.x1, 4, labels=list("abcd"))
    frame = frame.assign(y=s.y.astype(int))
    frame.to_csv(table)
    frame.to_excel(workbook)

    def run(*arguments):
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            if status := cli.main(arguments):
                raise RuntimeError(f"qpsvm {arguments[0]} ended with {status}")

    fit = partial(run, "fit", "--missing", "median", "--save", model)
    return {
        "fit a workbook": partial(fit, workbook),
        "fit --cv 5": partial(fit, table, "--cv", "5"),
        "fit --probability": partial(fit, table, "--probability"),
        "fit a CSV with text and gaps": partial(fit, table),
        "predict": partial(run, "predict", model, table),
        "audit": partial(run, "audit", model, table),
    }


GROUPS = {"growth": growth}

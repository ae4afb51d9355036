"""Small problems with known answers: textbook ones, and inputs on which SVM solvers go wrong."""

import json
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
import scipy.sparse as sp

from qpsvm import kernels
from qpsvm.errors import InputError, KernelNotPSDError, NotSeparableError, QPSVMError
from qpsvm.formulations import EpsilonSVR, Formulation, HardMargin, SoftMargin
from qpsvm.runtime.validation import Floats, Matrix, option
from qpsvm.solving import Solution

FILES = {"textbook": "textbook.json", "hard": "hard-cases.json"}
KERNELS = {
    "linear": kernels.Linear,
    "rbf": kernels.RBF,
    "poly": kernels.Polynomial,
    "sigmoid": kernels.Sigmoid,
    "precomputed": kernels.Precomputed,
}
ERRORS = {
    "not_separable": NotSeparableError,
    "kernel_not_psd": KernelNotPSDError,
    "kernel_not_symmetric": InputError,
    "one_class": InputError,
    "negative_sample_weight": InputError,
}
DECISION_FACTOR = 100  # on tol: near the optimum, f moves more than the objective does


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """A problem and its known answer.

    Attributes
    ----------
    kind : {"hard", "l1", "l2", "svr"}
        `HardMargin`, `SoftMargin` with either slack, or `EpsilonSVR`. Labels are ±1.
    settings : dict
        Those of `C`, `epsilon` and `sample_weight` that the problem has.
    expect : dict
        `objective`; `b` and `decision`, or `b_interval` and `decision_without_b`; `w` for the
        linear kernel; `alpha` for a textbook problem.
    error : type or None
        What declaring or solving it must raise, if it has no answer.
    beyond_float64 : bool
        Whether refusing it is as right as answering.
    """

    id: str
    description: str
    kind: str
    X: Matrix
    y: Floats
    kernel: kernels.Kernel
    settings: dict[str, Any]
    expect: dict[str, Any]
    error: type[QPSVMError] | None
    beyond_float64: bool

    def formulation(self) -> Formulation:
        """Declare the problem."""
        if self.kind == "hard":
            return HardMargin(self.X, self.y, kernel=self.kernel)
        if self.kind == "svr":
            return EpsilonSVR(self.X, self.y, kernel=self.kernel, **self.settings)
        return SoftMargin(self.X, self.y, kernel=self.kernel, slack=self.kind, **self.settings)

    def check(self, solution: Solution, tol: float = 1e-6) -> None:
        """Fail unless a solution has the known objective to `tol`, and decision values to 100·tol.

        Any b in the optimal interval is right.
        """
        __tracebackhide__ = True
        if self.error:
            raise AssertionError(f"{self} has no answer; expected {self.error.__name__}")
        expect, decision = self.expect, self.expect.get("decision")
        if decision is None:
            decision = np.clip(solution.b, *expect["b_interval"]) + expect["decision_without_b"]
        np.testing.assert_allclose(
            solution.objective,
            expect["objective"],
            rtol=tol,
            atol=0 if expect["objective"] else tol,
            err_msg=f"the objective of {self}",
        )
        np.testing.assert_allclose(
            solution.model.decision_function(self.X),
            decision,
            rtol=DECISION_FACTOR * tol,
            atol=DECISION_FACTOR * tol,
            err_msg=f"the decision values of {self}",
        )

    @property
    def __name__(self) -> str:  # pytest takes a parameter's id from here
        return self.id

    def __repr__(self) -> str:
        return self.id


def cases(group: str | None = None, *, solvable: bool | None = None) -> list[Case]:
    """Problems with known answers, ready for ``pytest.mark.parametrize("case", cases())``.

    Parameters
    ----------
    group : {"textbook", "hard"}, optional
        By default both.
    solvable : bool, optional
        Keep only the cases that have an answer within float64, or only the others.
    """
    names = FILES.values() if group is None else [FILES[option("group", group, FILES)]]
    texts = [files(__package__).joinpath(name).read_text("utf-8") for name in names]
    found = [_case(entry) for text in texts for entry in json.loads(text)]
    return [c for c in found if solvable in (None, not (c.error or c.beyond_float64))]


def _case(entry: dict[str, Any]) -> Case:
    X: Matrix = np.array(entry["X"], float)
    if "int64" in entry.get("input_format", ""):
        X = sp.csr_matrix(X)
        X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    kernel = KERNELS[entry["kernel"].pop("type")](**entry["kernel"])
    settings = {k: v for k, v in entry.items() if k in ("C", "epsilon", "sample_weight")}
    return Case(
        entry["id"],
        entry["symptom"],
        entry["formulation"],
        X,
        np.array(entry["y"], float),
        kernel,
        settings,
        entry["expect"],
        ERRORS.get(entry["expect"].get("error")),
        entry.get("beyond_float64", False),
    )

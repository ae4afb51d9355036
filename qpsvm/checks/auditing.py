"""Put a fitted scikit-learn model, or a saved one, before the certificate."""

import os
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.certificate import Condition, KKTReport
from qpsvm.checks import saved
from qpsvm.checks.claim import Claim, certify
from qpsvm.errors import InputError
from qpsvm.formulations import Formulation
from qpsvm.model import Model
from qpsvm.runtime.forks import importing
from qpsvm.runtime.validation import Floats, Ints, Samples, number

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


@dataclass(frozen=True, repr=False)
class MulticlassReport(Mapping[Hashable, KKTReport]):
    """A `KKTReport` for each two-class problem. It is true, and `ok`, only if all of them are.

    The keys are pairs of labels, or single labels where each class stands against the rest.
    Inside a wrapper each is paired with the wrapper's own label or fold, which comes first.
    """

    reports: dict[Hashable, KKTReport]

    @property
    def ok(self) -> bool:
        """Whether every problem's answer is certified."""
        return all(self.values())

    @property
    def gap(self) -> float:
        """The largest relative duality gap."""
        return max(report.gap for report in self.values())

    @property
    def residual(self) -> float:
        """The worst scale-free KKT residual."""
        return max(report.residual for report in self.values())

    def to_dict(self) -> dict[str, Any]:
        """The reports as plain values."""
        problems = [{"classes": key} | report.to_dict() for key, report in self.items()]
        return {"ok": self.ok, "gap": self.gap, "residual": self.residual, "problems": problems}

    def __getitem__(self, key: Hashable) -> KKTReport:
        return self.reports[key]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.reports)

    def __len__(self) -> int:
        return len(self.reports)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        failed = sum(not report for report in self.values())
        worst = max(self, key=lambda key: self[key].shortfall)
        verdict = f"FAIL on {failed} of" if failed else "hold on all"
        return (
            f"KKT conditions {verdict} {len(self)} two-class problems. The worst is "
            f"{worst!r}:\n{self[worst]}"
        )


def audit(
    fitted: "BaseEstimator | Model | str | os.PathLike[str]",
    X: Samples,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    tol: float = 1e-6,
    formulation: Callable[..., Formulation] | None = None,
    **parameters: Any,
) -> KKTReport | MulticlassReport:
    """Certify a trained model against its training data.

    Parameters
    ----------
    fitted : estimator, Model or path
        scikit-learn's SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC or LinearSVR, also inside a
        ``Pipeline``, a search, ``OneVsRestClassifier`` or ``CalibratedClassifierCV``. Or a
        `Model`, or the file of one: qpsvm's or LIBSVM's.
    X, y, sample_weight
        What it was fitted on.
    tol : float
        The certificate's tolerance, which has nothing to do with the model's own `tol`.
    formulation, **parameters
        For a `Model` or a file, which do not store them: the problem, such as `SoftMargin`, and
        its arguments, such as `C`, `nu`, `epsilon` and `class_weight`. By default it is that of a
        LIBSVM file's type, or else `SoftMargin`, `EpsilonSVR`, `OneClass` or `SVDD`.

    Returns
    -------
    KKTReport, or for a model of several problems a MulticlassReport
    """
    tol = number("tol", tol)
    if isinstance(fitted, str | os.PathLike):
        fitted = Model.load(fitted)
    if isinstance(fitted, Model):
        claims = saved.claims(fitted, X, y, sample_weight, formulation, parameters)
    elif formulation is not None or parameters:
        name = next(iter(parameters), "formulation")
        raise InputError(f"{name} is for a Model or a file; an estimator knows its own problem")
    else:
        with importing:
            from qpsvm.checks import wrappers  # imports scikit-learn

        claims = wrappers.claims(fitted, X, y, sample_weight)
    reports = {claim.key: _judged(claim, tol) for claim in claims}
    if not reports:
        raise InputError("this model holds no SVM: each of its labels is constant")
    return MulticlassReport(reports) if len(reports) > 1 else reports.popitem()[1]


def _judged(claim: Claim, tol: float) -> KKTReport:
    report = certify(claim.formulation, tol=tol, **claim.answer)
    if claim.drift is not None:
        report = _with_drift(report, np.abs(claim.drift))
    return _renumbered(report, claim.rows)


def _with_drift(report: KKTReport, drift: Floats) -> KKTReport:
    """Count rounded support vectors against w = Σ coefᵢ Φ(xᵢ), which they no longer meet.

    Eight digits can lose all that tells the rows apart, as of timestamps. α may then be optimal
    while the file predicts something else.
    """
    if not drift.any():
        return report
    before, worst = report.stationarity, float(drift.max())
    stationarity = replace(
        before,
        absolute=before.absolute + worst,
        relative=before.relative + worst / report.yardsticks.output,
        rows=(int(drift.argmax()),),
        detail="the model's support vectors are rounded",
    )
    return replace(report, stationarity=stationarity)


def _renumbered(report: KKTReport, rows: Ints | None) -> KKTReport:
    """The report of a problem on the samples `rows`, naming rows of the whole X."""
    if rows is None:
        return report
    conditions: dict[str, Any] = {
        name: replace(value, rows=tuple(rows[list(value.rows)].tolist()))
        for name, value in vars(report).items()
        if isinstance(value, Condition)
    }
    return replace(report, **conditions)

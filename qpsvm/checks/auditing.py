"""Put a fitted scikit-learn model before the certificate."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from qpsvm.certificate import Condition, KKTReport
from qpsvm.checks.claim import certify
from qpsvm.runtime.forks import importing
from qpsvm.runtime.validation import Ints, Samples, number

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


@dataclass(frozen=True, repr=False)
class MulticlassReport(Mapping[Hashable, KKTReport]):
    """A `KKTReport` for each two-class problem. It is true, and `ok`, only if all of them are.

    The keys are pairs of labels, or single labels where each class stands against the rest.
    """

    reports: dict[Hashable, KKTReport]

    @property
    def ok(self) -> bool:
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
    fitted: "BaseEstimator",
    X: Samples,
    y: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    *,
    tol: float = 1e-6,
) -> KKTReport | MulticlassReport:
    """Certify a fitted scikit-learn model against the problem that it really solved.

    Parameters
    ----------
    fitted : SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC or LinearSVR
        It may end a ``Pipeline``, or be the best estimator of a search.
    X, y, sample_weight
        What it was fitted on.
    tol : float
        The certificate's tolerance, which has nothing to do with the model's own `tol`.

    Returns
    -------
    KKTReport, or with more than two classes a MulticlassReport
    """
    with importing:
        from qpsvm.checks.scikit import claims  # imports scikit-learn

    tol = number("tol", tol)
    reports = {
        claim.key: _renumbered(certify(claim.formulation, tol=tol, **claim.answer), claim.rows)
        for claim in claims(fitted, X, y, sample_weight)
    }
    return MulticlassReport(reports) if len(reports) > 1 else reports.popitem()[1]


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

"""What the certificate says."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from qpsvm.qp.yardsticks import Yardsticks


@dataclass(frozen=True)
class Condition:
    """One optimality condition: its residual, as is and scale-free, and the worst samples."""

    name: str
    absolute: float
    relative: float
    rows: tuple[int, ...] = ()
    detail: str = ""

    def __str__(self) -> str:
        rows = f"; worst rows {', '.join(map(str, self.rows))}" if self.rows else ""
        detail = f"; {self.detail}" if self.detail else ""
        return f"{self.name}: {self.relative:.1e} (absolute {self.absolute:.2g}){detail}{rows}"


class Accuracy(NamedTuple):
    """How far an answer can be from the optimum, in the user's own units.

    Attributes
    ----------
    w : float
        A bound on ‖w − w*‖, which is √(2·gap) with the rounding of float64 counted in.
    b, f, f_worst : float
        What follows for the bias, and for the decision value of the median sample and of any.
    """

    w: float
    b: float
    f: float
    f_worst: float


@dataclass(frozen=True, repr=False)
class KKTReport:
    """The KKT conditions and the duality gap of one answer.

    Attributes
    ----------
    primal_feasibility : Condition
        Hard constraints hold.
    dual_feasibility, equality : Condition
        α lies in its box, and E'α = c (for the bias, Σαy = 0).
    stationarity : Condition
        w = Σ coefᵢ Φ(xᵢ).
    complementarity : Condition
        Each α is on the bound that its row's shortfall calls for.
    duality_gap : Condition
        `primal_objective` − `dual_objective`, relative to ‖w‖²; the optimum lies between them.
    rounding : Condition
        The error to expect from float64 in the residuals above. Past `tol`, they prove nothing.
    yardsticks : Yardsticks
        What the residuals and the gap are relative to.
    accuracy : Accuracy
        How far w and f can be from the optimum.
    allowance : float
        The relative change that made a rounded Gram matrix positive semidefinite; usually 0.
    convexity : Condition or None
        Present, and failed, only if `Indefinite` let a matrix through that may not be positive
        semidefinite. The other conditions then mark a stationary point, and bound nothing.
    """

    primal_feasibility: Condition
    dual_feasibility: Condition
    equality: Condition
    stationarity: Condition
    complementarity: Condition
    duality_gap: Condition
    rounding: Condition
    primal_objective: float
    dual_objective: float
    tol: float
    yardsticks: Yardsticks
    accuracy: Accuracy
    allowance: float = 0.0
    convexity: Condition | None = None

    @property
    def conditions(self) -> list[Condition]:
        """Every condition that was measured, whether it holds or not."""
        return [value for value in vars(self).values() if isinstance(value, Condition)]

    @property
    def failures(self) -> list[Condition]:
        """The conditions whose scale-free residual exceeds `tol`."""
        return [condition for condition in self.conditions if not condition.relative <= self.tol]

    @property
    def ok(self) -> bool:
        """Whether the answer is proved optimal to within `tol`."""
        return not self.failures

    @property
    def stationary(self) -> bool:
        """Whether every condition but `convexity` holds. On a convex problem that is `ok`."""
        return all(condition is self.convexity for condition in self.failures)

    @property
    def gap(self) -> float:
        """The duality gap, relative to ‖w‖²."""
        return self.duality_gap.relative

    @property
    def residual(self) -> float:
        """The worst scale-free KKT residual."""
        skipped = (self.duality_gap, self.rounding, self.convexity)
        return max(c.relative for c in self.conditions if c not in skipped)

    @property
    def shortfall(self) -> float:
        """The largest of all scale-free measures, for ranking answers to one problem."""
        return max(c.relative for c in self.conditions if c is not self.convexity)

    def to_dict(self) -> dict[str, Any]:
        """The report as plain values."""
        summary = {"ok": self.ok, "gap": self.gap, "residual": self.residual}
        sizes = {"yardsticks": self.yardsticks._asdict(), "accuracy": self.accuracy._asdict()}
        return summary | asdict(self) | sizes

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        lines = [f"KKT conditions {'hold' if self.ok else 'FAIL'} at tol={self.tol:g}"]
        if self.stationary and not self.ok:
            lines = [f"A stationary point at tol={self.tol:g}, NOT proved to be the optimum"]
        lines += [f"  {'FAIL' if c in self.failures else 'ok  '} {c}" for c in self.conditions]
        if "yardsticks" not in vars(self):  # in an estimator that 0.1.0 pickled
            return "\n".join(lines)
        T, A, W, _ = self.yardsticks
        lines.append(f"  yardsticks: outputs {T:.3g}, multipliers {A:.3g}, ‖w‖² {W:.3g}")
        _, _, f, f_worst = self.accuracy
        if self.convexity is None:
            lines.append(
                f"  f is within {f:.2g} of an optimal f on the median sample, "
                f"and {f_worst:.2g} on all"
            )
        if self.allowance:
            lines.append(
                f"  allowed for the Gram matrix's rounding: a relative {self.allowance:.1e}"
            )
        return "\n".join(lines)

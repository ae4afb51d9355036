"""What `solve` returns."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from qpsvm.certificate import KKTReport, Point
from qpsvm.formulations import Formulation
from qpsvm.kernels import Linear
from qpsvm.model import Model
from qpsvm.qp import Step
from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.plain import plain
from qpsvm.runtime.validation import Floats, Ints


@dataclass(frozen=True)
class ExactSolution:
    """The optimum in fractions. `gap` is the primal objective less the dual one, exactly."""

    alpha: tuple[Fraction, ...]
    b: Fraction | tuple[Fraction, ...]
    objective: Fraction
    gap: Fraction


@dataclass(eq=False, repr=False)
class Solution:
    """An answer and its certificate. Indices refer to the rows of X.

    Attributes
    ----------
    status : {"optimal", "stationary", "inaccurate", "limit", "infeasible"}
        The certificate's verdict. `engine_status` is the engine's own word.
    kkt : KKTReport
    b_interval : (float, float)
        All optimal biases. It is wider than a point only if no support vector is free.
    support, free, bounded : ndarray of int
        The samples with α ≠ 0, and among them those strictly inside the box and on its edge.
    side, backend, engine, iterations, seconds, refined
        What ran, for how long, and whether Newton steps finished its answer.
    trace, trace_start : list of Step, ndarray or None
        The rounds of ``SMO(trace=True)``, and the α before the first; see `Replay`.
    exact : ExactSolution or None
        From ``backend="exact"``.
    """

    formulation: Formulation
    point: Point
    kkt: KKTReport
    status: str
    b_interval: tuple[Floats | float, Floats | float]
    support: Ints
    free: Ints
    bounded: Ints
    side: str
    backend: str
    engine: str
    engine_status: str
    iterations: int
    refined: bool
    seconds: float = 0.0
    trace: list[Step] = field(default_factory=list)
    exact: ExactSolution | None = None
    trace_start: Floats | None = None

    @property
    def objective(self) -> float:
        """The objective of the side that was solved. At the optimum the two are equal."""
        return self.kkt.primal_objective if self.side == "primal" else self.kkt.dual_objective

    @property
    def alpha(self) -> Floats:
        """One multiplier per constraint row."""
        return self.point.alpha

    @property
    def coef(self) -> Floats:
        """One signed coefficient per sample: f = Σ coefᵢ K(xᵢ, ·) + b.

        With several outputs it has a column for each. Points that are not samples come last.
        """
        return self.point.coef

    @property
    def b(self) -> Any:
        """The bias; with several outputs, one for each."""
        return self.point.b

    @property
    def variables(self) -> dict[str, Any]:
        """The free variables by name, such as b, ρ and ε. A free vector is an array."""
        layout, u = self.formulation.layout, self.point.variables
        return {
            name: u[place] if name in layout.vectors else float(u[place.start])
            for name, place in layout.variables.items()
        }

    @property
    def w(self) -> Floats | None:
        """The weights in f(x) = ⟨w, x⟩ + b for the linear kernel, and None for any other."""
        return self.point.weights if isinstance(self.formulation.kernel, Linear) else None

    @property
    def margin(self) -> float:
        """The width of the margin, 2/‖w‖."""
        return self.formulation.margin(self.point)

    @property
    def slack(self) -> Floats:
        """Each sample's slack ξ: how far it falls short of its margin or outside its tube."""
        return self.formulation.slack(self.point)

    @cached_property
    def model(self) -> Model:
        """The decision function, without the training problem."""
        return self.formulation.model(self.point)

    def to_dict(self) -> dict[str, Any]:
        """The answer and its certificate as plain values, ready for JSON.

        Each key is an attribute. A number that is not finite, such as the end of an unbounded
        `b_interval`, is None.
        """
        verdict = ("status", "objective")
        answer = ("alpha", "coef", "b", "b_interval", "variables", "w", "margin", "slack")
        samples = ("support", "free", "bounded")
        run = ("side", "backend", "engine", "engine_status", "iterations", "refined", "seconds")
        values = {name: getattr(self, name) for name in (*verdict, *answer, *samples, *run)}
        return plain(values | {"kkt": self.kkt.to_dict()})

    def __repr__(self) -> str:
        return (
            f"Solution({self.status}, objective={self.objective:.10g}, gap={self.kkt.gap:.0e}, "
            f"{len(self.support)} support vectors ({len(self.bounded)} bounded), "
            f"{self.side} by {self.engine} in {self.seconds:.3g} s)"
        )

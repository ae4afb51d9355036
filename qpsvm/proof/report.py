"""What `prove` returns."""

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from qpsvm.runtime.plain import plain


@dataclass(frozen=True, repr=False)
class Proof:
    """lower ≤ the optimal objective ≤ upper, and ‖w − w*‖ ≤ distance.

    Attributes
    ----------
    lower, upper : float
        Either is infinite where no exactly feasible point was found.
    distance : float
        From the solution's own w to the optimal one, in feature space.
    assumptions : tuple of str
        What was taken on trust, if anything.
    """

    lower: float = -math.inf
    upper: float = math.inf
    distance: float = math.inf
    assumptions: tuple[str, ...] = ()

    @property
    def relative_width(self) -> float:
        """(upper − lower) / max(|lower|, |upper|)."""
        width = self.upper - self.lower
        return width / max(-self.lower, self.upper) if 0 < width < math.inf else width

    def to_dict(self) -> dict[str, float | list[str] | None]:
        """The proof for JSON, which has None in place of an infinite bound."""
        names = ("lower", "upper", "relative_width", "distance")
        numbers = {name: getattr(self, name) for name in names}
        return plain(numbers) | {"assumptions": list(self.assumptions)}

    def __repr__(self) -> str:
        lower, upper = _digits(self.lower, 15, ROUND_FLOOR), _digits(self.upper, 15, ROUND_CEILING)
        lines = [
            f"Proved: {lower} ≤ optimum ≤ {upper} (relative width {self.relative_width:.0e})",
            f"        ‖w − w*‖ ≤ {_digits(self.distance, 2, ROUND_CEILING)}",
            *(f"Assumed: {assumption}" for assumption in self.assumptions),
        ]
        return "\n".join(lines)


def _digits(value: float, count: int, rounding: str) -> str:
    """`value` rounded in one direction, so that the printed bound is true as well."""
    rounded = Context(count, rounding).create_decimal_from_float(value)
    return f"{rounded:g}".replace("Infinity", "∞")

"""The entry point and its limits."""

from qpsvm.errors import InputError, TooLargeError
from qpsvm.formulations import Formulation
from qpsvm.kernels import Clipped
from qpsvm.proof.pieces import pieces
from qpsvm.proof.report import Proof
from qpsvm.solving import Solution

MAX_POINTS = 5000  # if all are support vectors, that is 12 million kernel values in balls
MAX_CLIPPED_POINTS = 2000  # its features are stored in balls, and take n³ operations
MAX_ROWS = 50_000  # each is held in fractions
MAX_VALUES = 100_000  # each w that is tried holds as many balls
MAX_COEFFICIENTS = 1_000_000  # each is a fraction in a few dictionaries


def prove(solution: Solution) -> Proof:
    """Enclose the optimal objective, and bound ‖w − w*‖, whatever the rounding.

    The dual objective at an exactly feasible α is a lower bound, and the primal objective at an
    exactly feasible point is an upper bound. Both points are sought near the solution, and
    evaluated from the data in ball arithmetic. A poor solution gives a wide interval, never a
    wrong one.

    Raises
    ------
    TooLargeError
        Past 5,000 points (2,000 with a `Clipped` kernel), counting those that are not samples,
        50,000 constraint rows, 100,000 points × outputs, or 1,000,000 coefficients in the rows.
    """
    if not isinstance(getattr(solution, "formulation", None), Formulation):
        raise InputError(f"prove takes the Solution from solve, not {type(solution).__name__}")
    require_provable(solution.formulation)
    from qpsvm.proof.search import best_proof  # imports flint, so not before it is needed

    return best_proof(solution)


def require_provable(formulation: Formulation) -> None:
    """Raise `TooLargeError` if `prove` would refuse a solution of this problem."""
    formulation.gram.require_psd("a proof")
    layout, S = formulation.layout, formulation.S
    points = "samples" if S.points == formulation.n else "samples and other points"
    # Each value of f in a row brings a term for the bias, and one for each of `columns`.
    terms = 1 + layout.bias + sum(map(len, layout.columns.values()))
    clipped = any(isinstance(kernel, Clipped) for kernel in pieces(formulation.kernel))
    limits = [
        (S.points, MAX_POINTS, points),
        (S.points if clipped else 0, MAX_CLIPPED_POINTS, f"{points} with a Clipped kernel"),
        (len(S), MAX_ROWS, "constraint rows"),
        (S.points * S.outputs, MAX_VALUES, f"{points} × outputs"),
        (
            max(terms * len(S.value), len(S.value) + len(formulation.E.value)),
            MAX_COEFFICIENTS,
            "coefficients in the rows",
        ),
    ]
    for size, limit, what in limits:
        if size > limit:
            raise TooLargeError(f"a proof is limited to {limit:,} {what}, not {size:,}")

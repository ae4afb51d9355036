"""The entry point and its limits."""

from qpsvm.errors import InputError, TooLargeError
from qpsvm.formulations import Formulation
from qpsvm.kernels import Clipped
from qpsvm.proof.pieces import pieces
from qpsvm.proof.report import Proof
from qpsvm.solving import Solution

MAX_SAMPLES = 5000  # if all are support vectors, that is 12 million kernel values in balls
MAX_CLIPPED_SAMPLES = 2000  # its features are stored in balls, and take n³ operations
MAX_ROWS = 50_000  # each is held in fractions


def prove(solution: Solution) -> Proof:
    """Enclose the optimal objective, and bound ‖w − w*‖, whatever the rounding.

    The dual objective at an exactly feasible α is a lower bound, and the primal objective at an
    exactly feasible point is an upper bound. Both points are sought near the solution, and
    evaluated from the data in ball arithmetic. A poor solution gives a wide interval, never a
    wrong one.

    Raises
    ------
    TooLargeError
        Past 5,000 samples (2,000 with a `Clipped` kernel) or 50,000 constraint rows.
    """
    if not isinstance(getattr(solution, "formulation", None), Formulation):
        raise InputError(f"prove takes the Solution from solve, not {type(solution).__name__}")
    require_provable(solution.formulation)
    from qpsvm.proof.search import best_proof  # imports flint, so not before it is needed

    return best_proof(solution)


def require_provable(formulation: Formulation) -> None:
    """Raise `TooLargeError` if `prove` would refuse a solution of this problem."""
    samples, rows = formulation.X.shape[0], len(formulation.index)
    clipped = any(isinstance(kernel, Clipped) for kernel in pieces(formulation.kernel))
    limits = [
        (samples, MAX_SAMPLES, "samples"),
        (samples if clipped else 0, MAX_CLIPPED_SAMPLES, "samples with a Clipped kernel"),
        (rows, MAX_ROWS, "constraint rows"),
    ]
    for size, limit, what in limits:
        if size > limit:
            raise TooLargeError(f"a proof is limited to {limit:,} {what}, not {size:,}")

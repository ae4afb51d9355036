"""Solvers for a `QP`. Each imports its engine only when it is asked to solve."""

from typing import cast

from qpsvm.backends.auto import Auto
from qpsvm.backends.coordinate import Coordinate
from qpsvm.backends.cvxpy import CVXPY, PREFIX, installed_solvers
from qpsvm.backends.exact import Exact
from qpsvm.backends.ipm import IPM
from qpsvm.backends.osqp import OSQP
from qpsvm.backends.smo import SMO
from qpsvm.errors import DeclinedError, InputError
from qpsvm.qp import QP, Backend, BoxQP, Options, Result
from qpsvm.runtime.validation import option

__all__ = [
    "CVXPY",
    "IPM",
    "OSQP",
    "QP",
    "SMO",
    "Auto",
    "Backend",
    "BoxQP",
    "Coordinate",
    "DeclinedError",
    "Exact",
    "Options",
    "Result",
]

BUILT_IN: dict[str, Backend] = {
    b.name: b for b in (CVXPY(), OSQP(), SMO(), IPM(), Coordinate(), Exact())
}


def as_backend(backend: object) -> Backend:
    """A backend from its name, or the object itself if it has `name` and `solve`.

    A name is one of ours, or that of an installed CVXPY solver: "piqp", "PIQP" or "cvxpy:piqp".
    """
    if isinstance(backend, str):
        if backend.lower() in BUILT_IN:
            return BUILT_IN[backend.lower()]
        solvers = installed_solvers()
        if (solver := backend.lower().removeprefix(PREFIX)) not in solvers:
            option("backend", backend, dict.fromkeys([*BUILT_IN, *solvers]))
        return CVXPY(solver.upper())
    if isinstance(backend, type) or not (hasattr(backend, "name") and hasattr(backend, "solve")):
        raise InputError(
            "backend must be a name, or an object with a `name` and a method "
            f"`solve(qp, options)`, not {backend!r}"
        )
    return cast(Backend, backend)

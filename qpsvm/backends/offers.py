"""What a backend says of a problem before it is built: whether it takes it, and for how long.

Both methods are optional. A backend without them is taken to accept anything, and to be quick.
"""

from typing import cast

from qpsvm.errors import DeclinedError
from qpsvm.qp import QP, Backend, BoxQP, Program

# General engines factor a matrix of 1,500² entries, and iterate on it, in about half a minute.
ENGINE_WORK_A_SECOND = 1500**3 / 30


def declines(backend: Backend, program: Program, side: str) -> str:
    """Why `backend` cannot take this side of `program`; empty if it can."""
    return backend.declines(program, side) if hasattr(backend, "declines") else ""


def seconds(backend: Backend, program: Program, side: str) -> float:
    """About how long `backend` would take, from the sizes alone."""
    return backend.seconds(program, side) if hasattr(backend, "seconds") else 0.0


def dual_only(backend: Backend, side: str) -> str:
    """What a native backend says of the primal."""
    return "" if side == "dual" else f"{backend.name} solves the dual only"


def accepted(backend: Backend, qp: QP) -> BoxQP:
    """`qp` for a native backend, which first has its say on it."""
    box = cast(BoxQP, qp)
    if reason := declines(backend, box, "dual" if isinstance(qp, BoxQP) else "primal"):
        raise DeclinedError(reason)
    return box


def engine_seconds(program: Program, on_features: bool) -> float:
    """The time of a general engine, on the explicit features if it is given those."""
    rows, features = len(program.live), program.gram.features
    entries = rows**2
    if on_features and features is not None:  # the work is linear in their longer dimension
        width = program.Q.width
        entries = max(factor_entries(program), width, min(rows, width) ** 2)
    return entries**1.5 / ENGINE_WORK_A_SECOND


def factor_entries(program: Program) -> int:
    """About how many entries A has, where Q = AA' on explicit features."""
    features = program.gram.factor
    return features.size * len(program.S.point) // features.shape[0]

"""How the free variables of a declaration enter f, and so its predictions."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from qpsvm.declaration import Entry, Layout
from qpsvm.errors import InputError
from qpsvm.qp import RowMap
from qpsvm.runtime.validation import EPS, Floats, Ints, dense

SAME = 16 * EPS  # of a row's terms: coefficients that differ by less are the same


class Parts(NamedTuple):
    """f(x) = ⟨w, Φ(x)⟩ + u·offset + Σ u[variables]·x[columns].

    With several outputs, `offset` and `variables` have a column for each.
    `unexplained` names the variables that follow the data in some other way.
    """

    offset: Floats
    variables: Ints
    columns: Ints
    unexplained: tuple[str, ...]


def constants(layout: Layout, S: RowMap, E: RowMap) -> dict[str, Floats]:
    """For each free variable that can stand in for a constant in f, the u that adds 1 to it.

    Each has a row for each output. Under the name "" is u = 0, if no row sees such a constant.
    """
    ones = [S @ np.tile(unit, S.points) for unit in np.eye(S.outputs)]
    slop = SAME * abs(S).by_point(np.ones(S.points))
    candidates = {"": np.zeros((S.outputs, layout.width))}
    for name, place in layout.variables.items():
        if S.outputs in (1, place.stop - place.start):
            candidates[name] = np.zeros((S.outputs, layout.width))
            candidates[name][:, place] = np.eye(S.outputs)
    found = {}
    for name, u in candidates.items():
        effects = np.array([E @ row for row in u])
        for sign in (1, -1):
            if name not in found and (np.abs(sign * effects - ones) <= slop).all():
                found[name] = sign * u
    return found


def parts_of_f(
    layout: Layout,
    S: RowMap,
    E: RowMap,
    given: Mapping[str, float] | None,
    biases: Mapping[str, Floats],
) -> Parts:
    """What was declared, and then what the rows show: a variable whose coefficient is the row's
    sign times a column of X multiplies that column. `biases` stand in for a constant at no cost."""
    if unknown := (given or {}).keys() - layout.variables.keys():
        raise InputError(f"no row uses the free variable {unknown.pop()!r}")
    weights = {"b": 1.0} if given is None else dict(given)
    if given is None and "b" not in layout.variables:
        scalars = [name for name in biases if name and name not in layout.vectors]
        weights = {name: float(biases[name].sum()) for name in scalars[:1]}
    offset = np.zeros((layout.width, S.outputs))
    variables, columns, unexplained = [], [], []
    for name, place in layout.variables.items():
        entries = np.arange(place.start, place.stop)
        if name in layout.columns:
            variables += entries.reshape(-1, S.outputs).tolist()
            columns += layout.columns[name].tolist()
        elif name == "b" and layout.bias or name in weights and len(entries) == S.outputs:
            offset[place] = weights.get(name, 1) * np.eye(S.outputs)
        elif name not in (given or {}) and _follows_the_data(layout, name):
            found = [_column(layout, S, E, entry) for entry in entries]
            if None in found:
                unexplained.append(name)
            else:
                variables, columns = variables + entries[:, None].tolist(), columns + found
    shape = (-1,) if S.outputs == 1 else (-1, S.outputs)
    arrays = np.array(variables, np.int64).reshape(shape), np.array(columns, np.int64)
    return Parts(offset.reshape(shape), *arrays, tuple(unexplained))


def _follows_the_data(layout: Layout, name: str) -> bool:
    """Whether its coefficient varies within a block, unlike that of a margin ρ or a tube's ε."""
    coefficients = (block.coefficients.get(name) for block in layout.blocks)
    symbols = (c for c in coefficients if c is not None and not isinstance(c, Entry))
    return any(np.ptp(value) > 0 for symbol in symbols for value in symbol.values.values())


def _column(layout: Layout, S: RowMap, E: RowMap, variable: int) -> int | None:
    """The column of X that this variable multiplies, if any."""
    X = layout.points
    if S.outputs > 1 or X.ndim != 2:
        return None
    coefficient = E @ (np.arange(layout.width) == variable).astype(float)
    probe = np.sin(np.arange(1.0, len(S) + 1) ** 2)  # equal columns have equal projections
    nearest = int(np.abs(X.T @ S.adjoint(probe) - probe @ coefficient).argmin())
    values = dense(X[:, [nearest]]).ravel()
    same = np.abs(S @ values - coefficient) <= SAME * (abs(S) @ np.abs(values))
    return nearest if same.all() else None

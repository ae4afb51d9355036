"""Points to start from, each with a formulation that suits it and a second to compare it with."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from qpsvm.lab.state import Choice, Points, State
from qpsvm.plot.view import padded
from qpsvm.runtime.validation import Floats


def start(points: Points, first: Choice, second: Choice) -> State:
    """A state whose window holds the points."""
    (left, right), (bottom, top) = (padded(column, 2) for column in points.table.T[:2])
    return State(points=points, choices=(first, second), window=(left, right, bottom, top))


def rows(places: Floats, labels: ArrayLike) -> tuple[tuple[float, float, int], ...]:
    """The rows of `Points`."""
    pairs = zip(places.tolist(), np.asarray(labels, int).tolist(), strict=True)
    return tuple((across, up, label) for (across, up), label in pairs)


def _points(
    places: Floats, labels: ArrayLike, shape: Literal["plane", "line", "curve"] = "plane"
) -> Points:
    axes = {"plane": ("x₁", "x₂"), "line": ("x", "f(x)"), "curve": ("x", "y")}[shape]
    return Points(shape=shape, rows=rows(places.round(2), labels), axes=axes)


def _clouds(centres: ArrayLike, each: int, spread: float, seed: int) -> Floats:
    around = np.repeat(centres, each, axis=0)
    return around + np.random.default_rng(seed).normal(0, spread, around.shape)


def _presets() -> dict[str, State]:
    rng = np.random.default_rng(0)
    hard, soft, smooth = Choice(formulation="hard"), Choice(), Choice(kernel="rbf", C=10, gamma=0.5)
    quadratic = Choice(kernel="polynomial", C=100)

    apart, sides = _clouds([[-1.5, -0.9], [1.5, 0.9]], 14, 0.6, 5), np.repeat([0, 1], 14)
    outlier = _points(np.vstack([apart, [-0.2, 1.4]]), [*sides, 0])

    moon, angle = np.repeat([0, 1], 25), rng.uniform(0, np.pi, 50)
    arcs = (1 - 2 * moon[:, None]) * (np.c_[np.cos(angle), np.sin(angle)] - [0.5, 0.2])
    moons = _points(2 * arcs + rng.normal(0, 0.42, (50, 2)), moon)

    overlapping = _points(_clouds([[-1, -0.5], [1, 0.5]], 25, 0.9, 1), np.repeat([0, 1], 25))
    corners = 1.3 * np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]])
    xor = _points(_clouds(corners, 10, 0.45, 2), np.repeat([0, 1], 20))

    ring, angle = np.repeat([0, 1], 28), np.linspace(0, 4 * np.pi, 56, endpoint=False)
    radius = 0.9 + 1.3 * ring + rng.normal(0, 0.2, 56)
    rings = _points(radius[:, None] * np.c_[np.cos(angle), np.sin(angle)], ring)

    six = _points(np.c_[[1, 2, 4, 5, 7, 8], np.zeros(6)], [1, 0, 0, 0, 1, 1], "line")
    x = np.sort(rng.uniform(-3, 3, 45))
    curve = _points(np.c_[x, np.sinc(x) + rng.normal(0, 0.12, 45)], np.zeros(45), "curve")
    three = _points(
        _clouds([[-2.0, -1.0], [0.0, 1.3], [2.0, -1.0]], 14, 0.75, 3), np.repeat([0, 1, 2], 14)
    )
    return {
        "Two moons": start(moons, Choice(kernel="rbf", C=3, gamma=0.4), soft),
        "Separable": start(_points(apart, sides), hard, Choice(C=0.1)),
        "One outlier": start(outlier, Choice(C=0.5), hard),
        "Overlapping": start(overlapping, soft, Choice(formulation="l2")),
        "XOR": start(xor, quadratic, hard),
        "Rings": start(rings, smooth, quadratic),
        "Six points on a line": start(six, quadratic, smooth),
        "Noisy curve": start(
            curve,
            Choice(formulation="svr", kernel="rbf"),
            Choice(formulation="least-squares", kernel="rbf"),
        ),
        "Three classes": start(
            three.model_copy(update={"classes": ("1", "2", "3")}),
            Choice(formulation="weston-watkins"),
            Choice(formulation="crammer-singer"),
        ),
    }


PRESETS = _presets()

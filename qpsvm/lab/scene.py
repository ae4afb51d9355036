"""The main picture as shapes in the data's coordinates: regions, level curves, a tube, slacks."""

from dataclasses import dataclass, field

import numpy as np
from contourpy import contour_generator

from qpsvm.lab.state import Window
from qpsvm.plot import style
from qpsvm.plot.fitted import leads
from qpsvm.plot.levels import CONTOURS
from qpsvm.plot.regions import margin_feet
from qpsvm.plot.view import View, mesh
from qpsvm.runtime.validation import Floats, Ints, dense

GRID = 100  # steps along each side: a curve looks smooth, and a frame takes milliseconds
STEPS = 400  # along a line
HEADROOM = 1.3  # on a line, the height shown over that of the highest sample or margin


@dataclass
class Scene:
    """Shapes to draw. The page has a look for each role.

    Attributes
    ----------
    fills : list of (int, list of ndarray)
        The number of a colour, and the rings around its region.
    lines : list of (str, ndarray)
        A role, such as "boundary", "margin" or "slack", and the points of a line.
    legend : dict
        The words for each role.
    heights : (float, float) or None
        The range of the vertical axis, where that is f(x) and not a coordinate.
    """

    fills: list[tuple[int, list[Floats]]] = field(default_factory=list)
    lines: list[tuple[str, Floats]] = field(default_factory=list)
    legend: dict[str, str] = field(default_factory=dict)
    heights: tuple[float, float] | None = None

    def add(self, role: str, words: str, lines: list[Floats]) -> None:
        """Draw these lines, and name them in the legend if there are any."""
        self.lines += [(role, line) for line in lines]
        if lines and words:
            self.legend[role] = words

    def join(self, role: str, words: str, starts: Floats, ends: Floats) -> None:
        """Draw a segment from each of `starts` to its point in `ends`, where it has one."""
        self.add(role, words, list(np.stack([starts, ends], 1)[np.isfinite(ends).all(axis=1)]))


def scene(view: View, window: Window, colours: Ints) -> Scene:
    """The picture of a solution. `colours` has the number of the colour of each of its classes."""
    X = dense(view.formulation.X)
    if X.shape[1] == 2:
        return _in_plane(view, X, window, colours)
    x = np.linspace(*window[:2], STEPS)
    f = view.solution.model.decision_function(x[:, None])
    return _tube(view, X, x, f) if view.task == "regression" else _on_line(view, X, x, f, colours)


def _regions(view: View, f: Floats, colours: Ints) -> list[tuple[int, Floats]]:
    """Each class's colour, with values that are positive where it is predicted."""
    if view.task == "scores":
        return []
    if view.task == "novelty":
        return [(0, f)]
    return list(zip(colours.tolist(), leads(f, view.solution.model.thresholds).T, strict=True))


def _margin_words(view: View) -> str:
    return style.margin(style.INK, view.edges)["label"]


def _level_set(steps: list[Floats], values: Floats, level: float) -> list[Floats]:
    lines = contour_generator(steps[0], steps[1], values, line_type="Separate").lines(level)
    return [np.asarray(line) for line in lines]


def _in_plane(view: View, X: Floats, window: Window, colours: Ints) -> Scene:
    drawn, steps = Scene(), [np.linspace(*window[:2], GRID), np.linspace(*window[2:], GRID)]
    f = view.solution.model.decision_function(mesh(steps))

    def curves(values: Floats, level: float) -> list[Floats]:
        return _level_set(steps, values.reshape(GRID, GRID), level)

    for colour, lead in _regions(view, f, colours):
        # A border of negative values, just outside the window, closes each region's curves.
        wider = [np.r_[2 * s[0] - s[1], s, 2 * s[-1] - s[-2]] for s in steps]
        closed = np.pad(lead.reshape(GRID, GRID), 1, constant_values=-1)
        drawn.fills.append((colour, _level_set(wider, closed, 0)))
        if not view.by_sample:
            drawn.add("boundary", "boundary", curves(lead, 0))
    if view.task == "scores":
        for level in np.linspace(f.min(), f.max(), CONTOURS + 2)[1:-1]:
            drawn.add("function", "contours of f", curves(f, level))
    if view.by_sample:
        drawn.add("boundary", "f = 0", curves(f, 0))
        levels = {}
        for level in (0.0, *view.edges):
            if lines := curves(f, level):
                levels[level] = np.vstack(lines)
                drawn.add("margin", _margin_words(view), lines if level else [])
        rows = view.violated
        drawn.join(
            "slack", "slack ξ", X[view.formulation.owner[rows]], margin_feet(view, X, rows, levels)
        )
    return drawn


def _on_line(view: View, X: Floats, x: Floats, f: Floats, colours: Ints) -> Scene:
    model, drawn = view.solution.model, Scene()
    own = model.decision_function(X)
    margins = view.edges if view.by_sample else []
    cuts = [0.0] if view.by_sample else [] if model.thresholds is None else list(model.thresholds)
    top = HEADROOM * np.abs([*own.ravel(), *margins, *cuts]).max() or 1.0
    drawn.heights = -top, top
    for colour, lead in _regions(view, f, colours):
        outline = np.r_[[[x[0], -top]], np.c_[x, np.where(lead > 0, top, -top)], [[x[-1], -top]]]
        drawn.fills.append((colour, [outline]))
    drawn.add("function", "f(x)", [np.c_[x, output] for output in f.reshape(STEPS, -1).T])
    for role, words, levels in (
        ("boundary", "f = 0" if view.by_sample else "thresholds", cuts),
        ("margin", _margin_words(view) if margins else "", margins),
    ):
        drawn.add(role, words, [np.c_[x[[0, -1]], [level, level]] for level in levels])
    if view.by_sample:
        rows, i = view.violated, view.formulation.owner[view.violated]
        drawn.join("stem", "", np.c_[X, np.zeros(len(X))], np.c_[X, own])
        drawn.join("slack", "slack ξ", np.c_[X[i], own[i]], np.c_[X[i], view.level[rows]])
    return drawn


def _tube(view: View, X: Floats, x: Floats, f: Floats) -> Scene:
    drawn = Scene()
    drawn.add("boundary", "f(x)", [np.c_[x, f]])
    if edges := view.edges:
        # A row is on its edge where f − y takes that value, so there y = f − edge.
        low, high = np.c_[x, f - max(*edges, 0)], np.c_[x, f - min(*edges, 0)]
        drawn.fills.append((0, [np.r_[low, high[::-1]]]))
        drawn.add("margin", f"tube, ε = {max(map(abs, edges)):.3g}", [low, high])
    rows, i = view.violated, view.formulation.owner[view.violated]
    ends = view.y[i] + view.f[i] - view.level[rows]
    drawn.join("slack", "slack ξ", np.c_[X[i], view.y[i]], np.c_[X[i], ends])
    return drawn

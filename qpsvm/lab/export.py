"""A state as a figure, and as the Python that reproduces it."""

import io
import textwrap
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qpsvm import plot
from qpsvm.errors import InputError
from qpsvm.formulations.names import FORMULATIONS
from qpsvm.lab import controls, fits
from qpsvm.lab.fits import Fit
from qpsvm.lab.state import MAX_CLASSES, State
from qpsvm.lab.witness import witness
from qpsvm.plot import style

ROW_SIZE = 13.0, 4.5  # inches, for one choice's two pictures
DPI = 160
WIDTH = 100  # characters in a line of the script


def figure(found: list[Fit]) -> bytes:
    """A PNG with a row for each fit: `plot.solution` and `plot.kkt`, or else its witness."""
    if not found[0].points.rows:
        raise InputError("there are no points to draw")
    sheet = Figure((ROW_SIZE[0], ROW_SIZE[1] * len(found)), layout="constrained")
    for fit, (left, right) in zip(found, sheet.subplots(len(found), 2, squeeze=False), strict=True):
        if fit.solution:
            plot.solution(fit.solution, left)
            _name_classes(fit, left)
            plot.kkt(fit.solution, right, legend=False)
        else:
            _unsolved(fit, left, right)
        across, up = map(style.literal, fit.points.axes)
        left.set(xlabel=across, ylabel=up)
    file = io.BytesIO()
    sheet.savefig(file, format="png", dpi=DPI)
    return file.getvalue()


def _name_classes(fit: Fit, ax: Axes) -> None:
    """In the legend, replace the numbers that the formulation was given by the page's names."""
    labels, codes = fits.samples(fit.points, fit.choice)[-1], fit.points.table[:, 2].astype(int)
    names = {
        f"class {label}": f"class {style.literal(fit.points.classes[code])}"
        for label, code in zip(labels.tolist(), codes, strict=True)
    }
    legend = ax.get_legend()
    for text in legend.get_texts() if legend else []:
        text.set_text(names.get(text.get_text(), text.get_text()))


def _unsolved(fit: Fit, left: Axes, right: Axes) -> None:
    (x, y, labels), proof = fit.points.table.T, witness(fit)
    groups = {str(k): np.flatnonzero(labels == k) for k in range(MAX_CLASSES)}
    style.classes(left, groups, x, y)
    if proof:
        sizes = 500 * np.abs(proof.weights) / np.abs(proof.weights).max()
        left.scatter(x, y, sizes, facecolors="none", edgecolors=style.INK)
        if proof.meeting:
            left.scatter(*proof.meeting, 200, style.INK, marker="*")
        left.set_title(proof.title)
        right.bar(np.arange(len(x)), proof.weights, color=style.GREY)
        right.set(xlabel="sample", ylabel=proof.symbol)
    else:
        right.set_axis_off()
    words = textwrap.fill(proof.text if proof else str(fit.error), 70)
    right.set_title(style.literal(words), fontsize="medium")


def python(state: State, found: list[Fit]) -> str:
    """A script that leaves its answers in ``solutions`` and draws them. It has no user's text."""
    blocks = [_block(fit) for fit in found]
    lines = [
        "import matplotlib.pyplot as plt",
        "import numpy as np",
        "",
        "import qpsvm",
        "from qpsvm import kernels, plot" + ", selection" * any(fit.path for fit in found),
    ]
    if any(fit.replay for fit in found):
        lines += ["from qpsvm.backends import SMO", "from qpsvm.solving import Replay"]
    lines += ["", "solutions = []"]
    known: list[str] = []
    for fit, block in zip(found, blocks, strict=True):
        given = zip("Xy", fits.samples(state.points, fit.choice), strict=False)
        data = [_array(name, values) for name, values in given]
        lines += ["", *(line for line in data if line not in known), *block]
        known = data
    lines += [
        "",
        "for solution in solutions:",
        '    print(solution, solution.kkt, sep="\\n")',
        f'    _, (left, right) = plt.subplots(1, 2, figsize={ROW_SIZE}, layout="constrained")',
        "    plot.solution(solution, left)",
        "    plot.kkt(solution, right, legend=False)",
        "plt.show()",
    ]
    return "\n".join(lines) + "\n"


def _array(name: str, values: np.ndarray) -> str:
    """An assignment with every digit, and no line break inside a sample."""
    items = " ".join(f"{value!r},".replace(" ", "~") for value in values.tolist())
    body = textwrap.fill(items, WIDTH, initial_indent="    ", subsequent_indent="    ")
    return f"{name} = np.array([\n{body.replace('~', ' ')}\n])"


def _keywords(arguments: Mapping[str, object]) -> list[str]:
    return [f"{name}={value!r}" for name, value in arguments.items()]


def _block(fit: Fit) -> list[str]:
    """The calls that `fits.fit` made."""
    choice = fit.choice
    declare = f"qpsvm.{FORMULATIONS[choice.formulation].declare.__name__}"
    own = ", ".join(_keywords(fits.kernel_arguments(choice)))
    kernel = f"kernel=kernels.{controls.KERNELS[choice.kernel].__name__}({own})"
    data, settings = "Xy"[: len(fits.samples(fit.points, choice))], fits.arguments(choice)
    lines = [f"svm = {declare}({', '.join([*data, kernel, *_keywords(settings)])})"]
    if fit.path:
        varied = _keywords(settings | {"C": fits.path_range(choice)})
        lines = [f"path = selection.exact_path({', '.join([declare, *data, kernel, *varied])})"]
        answer = f"path.at({choice.C!r})"
    elif fit.replay and fit.solution:
        limits = f"max_iter={fits.MAX_ROUNDS}, strict=False, refine=False"
        lines.append(f"run = qpsvm.solve(svm, SMO(working_set=2, trace=True), {limits})")
        answer = f"Replay(run)[{fit.solution.iterations}]"
    else:
        uncertified = fit.error and fit.solution
        limits = f", time_limit={fits.TIME_LIMIT}, strict=False" if uncertified else ""
        answer = f"qpsvm.solve(svm.{choice.side}, {choice.backend!r}{limits})"
    if fit.solution:
        return [*lines, f"solutions.append({answer})"]
    lines.append(f"print({answer}.model)")
    shown = "error, error.witness" if witness(fit) else "error"
    caught = ["except qpsvm.errors.QPSVMError as error:", f'    print({shown}, sep="\\n")']
    return ["try:", *(f"    {line}" for line in lines), *caught]

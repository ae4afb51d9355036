"""Pictures that need no solution: losses, and the spectrum of a kernel."""

from collections.abc import Mapping
from math import inf

import numpy as np
from matplotlib.axes import Axes

from qpsvm.declaration import Penalty
from qpsvm.kernels.algebra import KernelLike, as_kernel
from qpsvm.plot import style
from qpsvm.plot.penalty import loss
from qpsvm.plot.view import short
from qpsvm.runtime.validation import EPS, Floats, Samples, number, option, require_room
from qpsvm.theory.rkhs import fitted


def losses(
    task: str = "classification",
    ax: Axes | None = None,
    *,
    epsilon: float = 0.5,
    delta: float = 1.0,
    tau: float = 0.8,
    legend: bool = True,
) -> Axes:
    """The losses of the "classification" or the "regression" formulations, at C = 1."""
    option("task", task, ("classification", "regression"))
    epsilon, delta = number("epsilon", epsilon, closed=True), number("delta", delta)
    tau, ax = number("tau", tau, high=1), style.axes(ax)
    slack = {
        "L1": Penalty(upper=1),
        "L2": Penalty(ridge=0.5),
        f"Huber, δ = {delta:g}": Penalty(upper=1, ridge=delta),
    }
    if task == "classification":
        x, name = np.linspace(-2, 2.5, 451), "margin y f(x)"
        shortfall = 1 - x
        ax.plot([-2, 0, 0, 2.5], [1, 1, 0, 0], color=style.INK, linewidth=1, label="0–1 error")
        curves = {}
    else:
        x, name = np.linspace(-1, 1, 501) * (2 + epsilon), "residual y − f(x)"
        shortfall = np.abs(x) - epsilon
        curves = {f"quantile, τ = {tau:g}": (x, Penalty(tau - 1, tau))}
    curves = {
        **{label: (shortfall, penalty) for label, penalty in slack.items()},
        "least squares": (shortfall if task == "classification" else x, Penalty(-inf, inf, 1)),
        **curves,
    }
    for count, (label, (xi, penalty)) in enumerate(curves.items()):
        values, _ = loss(xi, *np.array([penalty.lower, penalty.upper, penalty.ridge], float))
        ax.plot(x, values, lw=2, label=label, **style.series(count))
    ax.set(xlim=x[[0, -1]], ylim=(-0.1, 3))
    title = f"Losses for {task}" + (f", ε = {epsilon:g}" if task == "regression" else "")
    return style.finish(ax, name, "loss", title, legend)


def spectrum(
    kernel: KernelLike, X: Samples, ax: Axes | None = None, *, legend: bool = True
) -> Axes:
    """The eigenvalues of K/n by size, which estimate those of the kernel's Mercer expansion.

    Negative eigenvalues are drawn as crosses at their magnitude, and those within rounding of 0
    are left out, so a curve ends at the rank.

    Parameters
    ----------
    kernel : Kernel, list of kernels, or mapping from names to kernels
    """
    if not isinstance(kernel, Mapping):
        kernels = kernel if isinstance(kernel, list | tuple) else [kernel]
        named = [(short(as_kernel(each)), each) for each in kernels]
    else:
        named = list(kernel.items())
    spectra = [(name, _eigenvalues(each, X)) for name, each in named]
    ax = style.axes(ax)
    for count, (name, values) in enumerate(spectra):
        rank, negative, look = np.arange(1, len(values) + 1), values < 0, style.series(count)
        marker = "osD^v"[count % 5] if len(values) <= 100 else ""
        ax.plot(
            rank,
            np.abs(values),
            marker=marker,
            markevery=(~negative).tolist(),
            markersize=3.5,
            linewidth=1.2,
            label=style.entry(name),
            **look,
        )
        if negative.any():
            ax.scatter(
                rank[negative],
                -values[negative],
                30,
                look["color"],
                marker="x",
                label=f"    {negative.sum()} negative",
            )
    ax.set_yscale("log")
    ax.locator_params(axis="x", integer=True)
    ax.grid(alpha=0.3)
    return style.finish(ax, "rank", "|eigenvalue| of K/n", "Kernel spectrum", legend)


def _eigenvalues(kernel: KernelLike, X: Samples) -> Floats:
    kernel, X = fitted(kernel, X)
    n = X.shape[0]
    require_room("The Gram matrix", (n, n), "Draw the spectrum of a sample of the rows.")
    values = np.linalg.eigvalsh(kernel.gram(X).full()) / n
    values = values[np.argsort(-np.abs(values))]
    return values[np.abs(values) > 4 * n * EPS * abs(values[0])]

"""What the page offers: the formulations, kernels and backends, and a slider for each parameter."""

from inspect import signature
from typing import NamedTuple

from qpsvm.backends import BUILT_IN
from qpsvm.formulations import names
from qpsvm.formulations.names import FORMULATIONS, Target

# The others take strings, a matrix or only positive coordinates, and "poly" is a second spelling.
KERNELS = {
    name: kernel
    for name, kernel in names.KERNELS.items()
    if name not in ("spectrum", "precomputed", "histogram", "poly")
}
BACKENDS = ("auto", *BUILT_IN)


class Slider(NamedTuple):
    """A parameter's slider. A `step` of 0 makes it logarithmic. A typed value may lie beyond it."""

    label: str
    meaning: str
    low: float
    high: float
    step: float = 0


SLIDERS = {
    "C": Slider("C", "The price of slack", 0.01, 1000),
    "nu": Slider("ν", "The largest share of margin errors", 0.01, 1, 0.01),
    "epsilon": Slider("ε", "The half-width of the tube", 0, 1, 0.01),
    "tau": Slider("τ", "Which quantile", 0.01, 0.99, 0.01),
    "delta": Slider("δ", "Where Huber's loss turns linear", 0.01, 10),
    "degree": Slider("degree", "The degree of the polynomial", 1, 8, 1),
    "gamma": Slider("γ", "The kernel's scale", 0.01, 100),
    "coef0": Slider("coef0", "The constant added to γ⟨x, z⟩", -2, 2, 0.1),
    "width": Slider("width", "The kernel's width", 0.1, 10),
}
_LOSSES = {None: "", "l1": ", L1 slack", "l2": ", L2 slack", "huber": ", Huber slack"}


def of_formulation(name: str) -> list[str]:
    """The parameters that have an effect on this formulation."""
    return [parameter for parameter in SLIDERS if FORMULATIONS[name].takes(parameter)]


def of_kernel(name: str) -> list[str]:
    """The parameters of this kernel."""
    return [parameter for parameter in SLIDERS if parameter in signature(KERNELS[name]).parameters]


def shapes(name: str) -> list[str]:
    """The kinds of points that this formulation can be shown on; see `Points.shape`."""
    target = FORMULATIONS[name].target
    if target is Target.UNUSED:
        return ["plane", "line", "curve"]
    return ["curve"] if target is Target.VALUES else ["plane", "line"]


def menus() -> dict[str, object]:
    """All of the above, for the page to build its controls from."""
    return {
        "formulations": {
            name: {
                "label": variant.declare.__name__ + _LOSSES[variant.slack],
                "parameters": of_formulation(name),
                "bias": variant.takes("bias"),
                "shapes": shapes(name),
            }
            for name, variant in FORMULATIONS.items()
        },
        "kernels": {
            name: {"label": kernel.__name__, "parameters": of_kernel(name)}
            for name, kernel in KERNELS.items()
        },
        "backends": BACKENDS,
        "sliders": {name: slider._asdict() for name, slider in SLIDERS.items()},
    }

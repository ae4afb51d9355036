"""All that a page may send. Every field is checked and bounded here, before any work is done."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, model_validator

from qpsvm.formulations.names import FORMULATIONS
from qpsvm.lab import controls
from qpsvm.runtime.validation import Floats, option

MAX_POINTS = 1000  # more could not be told apart on a projector
MAX_CLASSES = 3
MAX_FILE_BYTES = 1_000_000
MAX_MESSAGE = 2 * MAX_FILE_BYTES  # characters: room for a file in base 64
MAX_NAME = 40  # characters of a column's or a class's name
LARGEST = 1e15  # of a coordinate or a parameter: its 10th power, squared, is still a float64

Number = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
Edge = Annotated[float, Field(ge=-100 * LARGEST, le=100 * LARGEST)]
Name = Annotated[str, Field(max_length=MAX_NAME)]
Window = tuple[Edge, Edge, Edge, Edge]  # left, right, bottom and top
Point = tuple[Number, Number, Annotated[int, Field(ge=0, lt=MAX_CLASSES)]]


class _Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Points(_Checked):
    """The samples, each as its place across, its place up and the number of its class.

    In the "plane" both places are features. On a "line" only the first is. For a "curve" the second
    is the target, and there are no classes.
    """

    shape: Literal["plane", "line", "curve"]
    rows: Annotated[tuple[Point, ...], Field(max_length=MAX_POINTS)]
    axes: tuple[Name, Name] = ("x₁", "x₂")
    classes: tuple[Name, Name, Name] = ("−1", "+1", "third")

    @property
    def table(self) -> Floats:
        return np.array(self.rows, float).reshape(-1, 3)


class Choice(_Checked):
    """One formulation and how to solve it. Parameters that it does not take are ignored."""

    formulation: Name = "l1"
    kernel: Name = "linear"
    backend: Name = "auto"
    side: Literal["dual", "primal"] = "dual"
    bias: bool = True
    C: Number = 1.0
    nu: Number = 0.3
    epsilon: Number = 0.15
    tau: Number = 0.5
    delta: Number = 1.0
    degree: Annotated[int, Field(ge=1, le=10)] = 2
    gamma: Number = 1.0
    coef0: Number = 1.0
    width: Number = 1.0

    @model_validator(mode="after")
    def _known(self) -> Self:
        option("formulation", self.formulation, FORMULATIONS)
        option("kernel", self.kernel, controls.KERNELS)
        option("backend", self.backend, controls.BACKENDS)
        return self


class State(_Checked):
    """What is on the page: the points, one or two choices, and which of their answers to show.

    That is the "optimum", the "smo" after `step` rounds, or the exact "path" at each choice's C.
    While `dragging` a point, the SMO is run no further than the round that is shown.
    """

    points: Points
    choices: Annotated[tuple[Choice, ...], Field(min_length=1, max_length=2)]
    mode: Literal["optimum", "smo", "path"] = "optimum"
    step: Annotated[int, Field(ge=0)] = 0
    dragging: bool = False
    window: Window

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        left, right, bottom, top = self.window
        if not (left < right and bottom < top):
            raise ValueError("the window is empty")
        for choice in self.choices:
            if self.points.shape not in controls.shapes(choice.formulation):
                raise ValueError(f"{choice.formulation} does not apply to a {self.points.shape}")
        return self


class Begin(_Checked):
    """Ask for the menus and the presets, or for the solvers to be loaded."""

    ask: Literal["menus", "warm-up"]


class Show(_Checked):
    """Ask for something about a state."""

    ask: Literal["frame", "figure", "python", "derivation"]
    state: State


class Upload(_Checked):
    """Ask for the points of a file, given its bytes in base 64."""

    ask: Literal["file"]
    content: str


REQUEST: TypeAdapter[Begin | Show | Upload] = TypeAdapter(
    Annotated[Begin | Show | Upload, Field(discriminator="ask")]
)

"""The names of the formulations and kernels. Their own signatures say which options apply."""

from collections.abc import Callable, Mapping
from enum import Enum, auto
from inspect import signature
from typing import NamedTuple

from qpsvm import formulations, kernels
from qpsvm.formulations import Formulation
from qpsvm.kernels import Kernel


class Target(Enum):
    """What a formulation makes of the target."""

    PAIRS = auto()  # two classes, and so a problem for each pair
    CLASSES = auto()  # all classes in one problem
    LEVELS = auto()  # classes in an order
    ORDER = auto()  # only which of two rows is higher
    VALUES = auto()
    UNUSED = auto()

    @property
    def has_classes(self) -> bool:
        return self in (Target.PAIRS, Target.CLASSES, Target.LEVELS)


class Variant(NamedTuple):
    """A formulation, with its loss if it has a choice of several."""

    declare: Callable[..., Formulation]
    target: Target
    slack: str | None = None

    @property
    def fixed(self) -> dict[str, str]:
        """The arguments that the name settles."""
        return {} if self.slack is None else {"slack": self.slack}

    def takes(self, name: str) -> bool:
        """Whether the argument `name` has any effect on it."""
        if name == "delta":
            return self.slack == "huber"
        if name == "class_weight":  # sample weights can carry it
            return self.target.has_classes and self.takes("sample_weight")
        return name in signature(self.declare).parameters


FORMULATIONS: Mapping[str, Variant] = {
    "hard": Variant(formulations.HardMargin, Target.PAIRS),
    "l1": Variant(formulations.SoftMargin, Target.PAIRS, "l1"),
    "l2": Variant(formulations.SoftMargin, Target.PAIRS, "l2"),
    "huber": Variant(formulations.SoftMargin, Target.PAIRS, "huber"),
    "nu-svc": Variant(formulations.NuSVC, Target.PAIRS),
    "weston-watkins": Variant(formulations.WestonWatkins, Target.CLASSES),
    "crammer-singer": Variant(formulations.CrammerSinger, Target.CLASSES),
    "ordinal": Variant(formulations.Ordinal, Target.LEVELS),
    "ranking": Variant(formulations.Ranking, Target.ORDER),
    "svr": Variant(formulations.EpsilonSVR, Target.VALUES, "l1"),
    "svr-l2": Variant(formulations.EpsilonSVR, Target.VALUES, "l2"),
    "svr-huber": Variant(formulations.EpsilonSVR, Target.VALUES, "huber"),
    "nu-svr": Variant(formulations.NuSVR, Target.VALUES),
    "least-squares": Variant(formulations.LeastSquares, Target.VALUES),
    "quantile": Variant(formulations.Quantile, Target.VALUES),
    "one-class": Variant(formulations.OneClass, Target.UNUSED),
    "svdd": Variant(formulations.SVDD, Target.UNUSED),
}

KERNELS: Mapping[str, Callable[..., Kernel]] = {
    "linear": kernels.Linear,
    "poly": kernels.Polynomial,
    "polynomial": kernels.Polynomial,
    "monomial": kernels.Monomial,
    "rbf": kernels.RBF,
    "laplacian": kernels.Laplacian,
    "cauchy": kernels.Cauchy,
    "histogram": kernels.Histogram,
    "sigmoid": kernels.Sigmoid,
    "uniform": kernels.Uniform,
    "epanechnikov": kernels.Epanechnikov,
    "spectrum": kernels.Spectrum,
    "precomputed": kernels.Precomputed,
}

"""From the options to a kernel and a formulation. An option that would do nothing is refused."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

from qpsvm.cli.options import Settings
from qpsvm.errors import InputError
from qpsvm.formulations import EpsilonSVR, Formulation, HardMargin, SoftMargin
from qpsvm.kernels import RBF, Kernel, Laplacian, Linear, Polynomial, Precomputed
from qpsvm.runtime.validation import option

KERNELS: dict[str, Callable[..., Kernel]] = {
    "linear": Linear,
    "poly": Polynomial,
    "polynomial": Polynomial,
    "rbf": RBF,
    "laplacian": Laplacian,
    "precomputed": Precomputed,
}
FORMULATIONS: dict[str, tuple[Callable[..., Formulation], dict[str, Any]]] = {
    "hard": (HardMargin, {}),
    "l1": (SoftMargin, {"slack": "l1"}),
    "l2": (SoftMargin, {"slack": "l2"}),
    "svr": (EpsilonSVR, {}),
}


def problem(settings: Settings) -> partial[Formulation]:
    """The formulation with its kernel and parameters, waiting for X and y."""
    kind, fixed = FORMULATIONS[settings.formulation]
    given = _given(
        kind, f"--formulation {settings.formulation}", C=settings.C, epsilon=settings.epsilon
    )
    if kind is EpsilonSVR and settings.positive is not None:
        raise InputError("--positive does not apply to --formulation svr")
    return partial(kind, kernel=_kernel(settings), **fixed, **given)


def _kernel(settings: Settings) -> Kernel:
    kind = KERNELS[option("--kernel", settings.kernel.lower(), KERNELS)]
    try:
        gamma = (
            settings.gamma if settings.gamma in (None, "scale", "auto") else float(settings.gamma)
        )  # type: ignore[arg-type]
    except ValueError:
        raise InputError(
            f"--gamma must be a number, 'scale' or 'auto', not {settings.gamma!r}"
        ) from None
    return kind(
        **_given(
            kind,
            f"--kernel {settings.kernel}",
            gamma=gamma,
            degree=settings.degree,
            coef0=settings.coef0,
        )
    )


def _given(kind: Callable[..., object], choice: str, **values: Any) -> dict[str, Any]:
    """Those of `values` that the user gave, all of which `kind` must take."""
    given = {name: value for name, value in values.items() if value is not None}
    for name in given:
        if name not in signature(kind).parameters:
            raise InputError(f"{'-C' if name == 'C' else '--' + name} does not apply to {choice}")
    return given

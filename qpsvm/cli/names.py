"""The names of the formulations and kernels, as the options and their help spell them."""

from inspect import signature

from qpsvm.formulations.names import FORMULATIONS, KERNELS, Target, Variant

__all__ = [
    "FORMULATIONS",
    "KERNELS",
    "Target",
    "Variant",
    "flag_of",
    "formulations_with",
    "kernels_with",
]


def formulations_with(argument: str) -> str:
    """The names of the formulations that take `argument`, with commas."""
    return ", ".join(name for name, variant in FORMULATIONS.items() if variant.takes(argument))


def kernels_with(argument: str) -> str:
    """The names of the kernels that take `argument`, with commas."""
    return ", ".join(
        name for name, kernel in KERNELS.items() if argument in signature(kernel).parameters
    )


def flag_of(argument: str) -> str:
    """The option that sets `argument`."""
    return f"-{argument}" if len(argument) == 1 else "--" + argument.replace("_", "-")

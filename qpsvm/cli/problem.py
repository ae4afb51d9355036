"""From the options to a kernel and a formulation. An option that would do nothing is refused."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any, Self

from qpsvm.cli import names, paths
from qpsvm.cli.names import FORMULATIONS, KERNELS, Target, Variant, flag_of
from qpsvm.cli.options import FormulationParameters, KernelParameters, Reading, Settings, given
from qpsvm.datasets import Dataset
from qpsvm.errors import InputError
from qpsvm.formulations import Formulation
from qpsvm.kernels import Clipped, Histogram, Kernel, Precomputed, Spectrum
from qpsvm.kernels.algebra import GRAM_MATRICES
from qpsvm.runtime.validation import option


@dataclass(frozen=True)
class Problem:
    """A formulation with its kernel and parameters, waiting for data."""

    name: str
    kernel: Kernel
    arguments: Mapping[str, Any]

    @property
    def variant(self) -> Variant:
        return FORMULATIONS[self.name]

    @property
    def target(self) -> Target:
        return self.variant.target

    @property
    def is_precomputed(self) -> bool:
        return self.kernel.domain == GRAM_MATRICES

    @property
    def make(self) -> partial[Formulation]:
        return partial(
            self.variant.declare, kernel=self.kernel, **self.variant.fixed, **self.arguments
        )

    def value(self, argument: str) -> Any:
        """That argument as given, or else its default. None if the formulation has no such."""
        parameter = signature(self.make).parameters.get(argument)
        return None if parameter is None else parameter.default

    def at(self, cell: Mapping[str, float]) -> Self:
        """The same with other values of the formulation's or the kernel's parameters."""
        own = {name: value for name, value in cell.items() if self.variant.takes(name)}
        others = {name: value for name, value in cell.items() if name not in own}
        kernel = replace(self.kernel, **others) if others else self.kernel  # type: ignore[type-var]
        return replace(self, kernel=kernel, arguments={**self.arguments, **own})


def problem_of(settings: Settings) -> Problem:
    """What the options ask for, checked as far as that is possible without data."""
    name = option("--formulation", settings.formulation.lower(), FORMULATIONS)
    variant, arguments = FORMULATIONS[name], given(settings, FormulationParameters)
    by_row = [each for each in ("class_weight", "group") if getattr(settings, each)]
    require_arguments(name, [*arguments, *by_row])
    if settings.positive is not None and variant.target not in (Target.PAIRS, Target.UNUSED):
        raise InputError(f"--positive does not apply to --formulation {name}")
    if settings.levels is not None and variant.target not in (Target.LEVELS, Target.ORDER):
        raise InputError(f"--levels does not apply to --formulation {name}")
    return Problem(name, _kernel(settings), arguments)


def require_arguments(name: str, arguments: Iterable[str]) -> None:
    """Refuse an argument that has no effect on the formulation `name`."""
    for argument in arguments:
        if not FORMULATIONS[name].takes(argument):
            raise _misplaced(argument, f"--formulation {name}", names.formulations_with(argument))


def posed(file: Path, reading: Reading, settings: Settings) -> tuple[Problem, Dataset]:
    """The problem, and the data in `file` as it needs them. A file may hold the kernel itself."""
    problem = problem_of(settings)
    data = paths.read(
        file,
        reading,
        group=settings.group or problem.variant.takes("group"),
        text=settings.text,
        labelled=problem.target is not Target.UNUSED or settings.positive is not None,
    )
    if not data.schema.serials:
        return problem, data
    if settings.kernel is not None and settings.kernel_name != "precomputed":
        raise InputError(
            f"{data.source} holds a precomputed kernel, so --kernel does not apply. If its values "
            "are features, read it with --zero-based"
        )
    return problem_of(replace(settings, kernel="precomputed")), data


def _kernel(settings: Settings) -> Kernel:
    name = option("--kernel", settings.kernel_name, KERNELS)
    arguments, parameters = given(settings, KernelParameters), signature(KERNELS[name]).parameters
    for argument in arguments:
        if argument not in parameters:
            raise _misplaced(argument, f"--kernel {name}", names.kernels_with(argument))
    for argument, parameter in parameters.items():
        if parameter.default is parameter.empty and argument not in arguments:
            raise InputError(f"--kernel {name} needs {flag_of(argument)}")
    if settings.gamma is not None:
        if settings.sigma is not None:
            raise InputError("--gamma and --sigma set the same thing; give one of them")
        arguments["gamma"] = _gamma(settings.gamma)

    kernel = KERNELS[name](**arguments)
    if isinstance(kernel, Spectrum) != (settings.text is not None):
        raise InputError("--kernel spectrum and --text COLUMN go together")
    if settings.standardize and isinstance(kernel, Histogram | Precomputed | Spectrum):
        needs = "non-negative features" if isinstance(kernel, Histogram) else "X unchanged"
        raise InputError(f"--standardize does not apply to --kernel {name}, which needs {needs}")
    if settings.clip and kernel.psd:
        raise InputError(f"--clip does not apply to {kernel}, which has no negative spectrum")
    return Clipped(kernel) if settings.clip else kernel


def _gamma(text: str) -> float | str:
    try:
        return text if text in ("scale", "auto") else float(text)
    except ValueError:
        raise InputError(f"--gamma must be a number, 'scale' or 'auto', not {text!r}") from None


def _misplaced(argument: str, choice: str, owners: str) -> InputError:
    return InputError(f"{flag_of(argument)} does not apply to {choice}, only to {owners}")

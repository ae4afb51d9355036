"""The settings of "auto". `qpsvm.solving.plan` makes the choice."""

from dataclasses import dataclass

from qpsvm.backends.smo import SMO
from qpsvm.errors import InputError


@dataclass(frozen=True)
class Auto:
    """``backend="auto"``, with the settings to use wherever it picks `SMO`."""

    smo: SMO = SMO()
    name = "auto"

    def __post_init__(self) -> None:
        if not isinstance(self.smo, SMO):
            raise InputError(f"smo must be an SMO, such as SMO(cache_mb=100), not {self.smo!r}")

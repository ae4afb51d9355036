"""A fingerprint of the package's source, to tell whether compiled code is stale."""

import hashlib
from importlib.resources import files
from importlib.resources.abc import Traversable

COMPILED = ("runtime", "kernels", "qp", "backends", "certificate", "solving", "parametric")


def fingerprint(folder: Traversable) -> bytes:
    """A hash of every Python file in and below `folder`."""
    digest = hashlib.sha256()
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith(".py") and entry.is_file():
            digest.update(entry.read_bytes())
        elif entry.name != "__pycache__" and entry.is_dir():
            digest.update(fingerprint(entry))
    return digest.digest()


def of_compiled_code() -> list[bytes]:
    """A fingerprint of each package that compiled code is in, or takes constants from."""
    return [fingerprint(files("qpsvm") / name) for name in COMPILED]


# An upgrade under a running program changes the files, but not the modules that it has loaded.
AT_IMPORT = of_compiled_code()

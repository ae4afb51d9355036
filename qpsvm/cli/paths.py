"""The files that a command reads and writes."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from qpsvm import datasets
from qpsvm.cli.options import Reading
from qpsvm.errors import InputError
from qpsvm.runtime.files import is_stream


def read(path: Path, reading: Reading, **more: Any) -> datasets.Dataset:
    """The data in `path`, with `more` arguments of `qpsvm.datasets.read`."""
    given = {name: value for name, value in asdict(reading).items() if value is not None}
    return datasets.read(path, **given, **more)


def require_output(option: str, path: Path, *inputs: Path | None) -> None:
    """Refuse, before any work, a path that cannot be written or is an input by any of its names."""
    for source in filter(None, inputs):
        if path.exists() and source.exists() and path.samefile(source):
            raise InputError(f"{option} {path} would overwrite the input {source}")
    if path.is_dir():
        raise InputError(f"{option} {path} is a folder; name a file")
    if not path.parent.is_dir():
        raise InputError(f"{option} {path}: there is no folder {path.parent}")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{option} {path} is not writable")
    folder = os.path.dirname(os.path.realpath(path))  # the new file is drafted there
    if not (is_stream(path) or os.access(folder, os.W_OK)):
        raise InputError(f"{option} {path}: the folder {folder} is not writable")

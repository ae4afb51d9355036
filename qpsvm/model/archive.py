"""The model file: an uncompressed zip of ``model.json`` and ``.npy`` arrays."""

import io
import json
import math
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from qpsvm.errors import InputError
from qpsvm.runtime.files import replacing

FORMAT, HEADER = "qpsvm-model", "model.json"
# Version 2 grows by new fields, so the number need not rise again; see `encoding`.
VERSION = 2
READABLE = (1, VERSION)
# What zipfile, json, NumPy and the constructors raise on bytes that are not what they should be.
DAMAGE = (
    zipfile.BadZipFile,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    EOFError,
    OSError,
    RuntimeError,
)

NAME_AT = 30  # the bytes of a zip header before its member's name


class UnknownName(Exception):
    """The file names a field, a kernel or a kind of value that this release does not have."""


def write(
    path: str | os.PathLike[str], content: dict[str, Any], arrays: dict[str, NDArray[np.generic]]
) -> None:
    """Write the file whole or not at all. The same model always gives the same bytes."""
    header = json.dumps({"format": FORMAT, "version": VERSION, "model": content}, indent=1)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), header)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, NDArray[np.generic]]]:
    """What `write` was given."""
    try:
        file = open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    with file:
        # The first member's name is at a fixed place, so even a truncated file shows what it is.
        start, size = file.read(NAME_AT + len(HEADER)), os.fstat(file.fileno()).st_size
        if not (start.startswith(b"PK\x03\x04") and HEADER.encode().startswith(start[NAME_AT:])):
            what = "not a qpsvm model file, nor one of LIBSVM's svm-train" if size else "empty"
            raise InputError(f"{path} is {what}")
        with reporting_damage(path):
            archive = zipfile.ZipFile(file)
            _check_members(archive, size)
            header = json.loads(archive.read(HEADER))
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise InputError(f"{path} is not a qpsvm model file")
        if (version := header.get("version")) not in READABLE:
            raise InputError(
                f"{path} has format version {version!r}, but this qpsvm reads only versions up "
                f"to {VERSION}; a newer file needs a newer qpsvm"
            )
        with reporting_damage(path):
            members = [info for info in archive.infolist() if info.filename != HEADER]
            return header["model"], {info.filename: _array(archive, info) for info in members}


@contextmanager
def reporting_damage(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn any failure to make sense of the file into one error that names it."""
    try:
        yield
    except UnknownName as error:
        raise InputError(
            f"cannot load {path}: this qpsvm does not know {error}; "
            "a newer file needs a newer qpsvm"
        ) from None
    except DAMAGE as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is truncated or corrupt: {reason}") from error


def _check_members(archive: zipfile.ZipFile, size: int) -> None:
    """Make sure that reading the members takes no more memory than the file's own size."""
    if any(info.compress_type != zipfile.ZIP_STORED for info in archive.infolist()):
        raise ValueError("it has compressed members")
    if sum(max(info.file_size, info.compress_size) for info in archive.infolist()) > size:
        raise ValueError(f"its members declare more than the {size:,} bytes that it has")


def _array(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> NDArray[np.generic]:
    data = archive.read(info)  # all of it, so that its checksum is tested before it is parsed
    stream = io.BytesIO(data)
    npy.read_magic(stream)
    shape, _, dtype = npy.read_array_header_1_0(stream)
    declared, held = math.prod(shape) * max(dtype.itemsize, 1), len(data) - stream.tell()
    if declared != held and not dtype.hasobject:
        raise ValueError(f"{info.filename} declares {declared:,} bytes but holds {held:,}")
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)

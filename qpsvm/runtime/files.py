"""Write a file whole or not at all."""

import io
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from qpsvm.errors import InputError

MAX_LINKS = 40  # as many as Linux follows before it takes them for a loop


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only once it is complete and on the disk."""
    target = Path(os.path.realpath(path))  # write through a link, as `open` would
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file")
    draft = target.with_name(f".qpsvm-{secrets.token_hex(8)}")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """`replacing`, for a path that may also be a stream. That gets nothing until all is ready."""
    if not is_stream(path):
        with replacing(path) as file:
            yield file
        return
    content = io.BytesIO()
    yield content
    # Opening /dev/stdout anew would empty a file that the shell appends to.
    descriptor = _descriptor(path)
    with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
        stream.write(content.getvalue())


def is_stream(path: Path) -> bool:
    """Whether `path` cannot be replaced: a pipe, a device, or a descriptor such as /dev/stdout."""
    return path.exists() and (not path.is_file() or _descriptor(path) is not None)


def _descriptor(path: Path) -> int | None:
    """The open file of this process that `path` stands for, as /dev/stdout does for /dev/fd/1."""
    for _ in range(MAX_LINKS):
        if os.path.realpath(path.parent) == os.path.realpath("/dev/fd") and path.name.isdecimal():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None

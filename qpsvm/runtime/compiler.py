"""Compile with Numba: cached on disk, free of the GIL, and announced on a terminal.

Nothing here changes Numba's configuration, or the program's own compiled functions.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import SimpleNamespace
from typing import Any

import numba
import numpy as np
from llvmlite.binding import ModuleRef, add_symbol
from numba import types
from numba.core import cgutils
from numba.core.boxing import box_tuple
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.pythonapi import _boxers
from numba.core.serialize import dumps
from numba.extending import get_cython_function_address, intrinsic, overload

from qpsvm.runtime import forks, jit, lapack, sources
from qpsvm.runtime.streams import on_terminal

forks.wait_for(global_compiler_lock)

# Numba looks for changes in a function's own file only, though the machine code also holds the
# functions and constants that it uses from other files.
_SOURCES = (sources.AT_IMPORT, sources.of_compiled_code())
_ALWAYS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def callee_for(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """`function` as other compiled code calls it."""
    inner: dict[str, Any] = {"pipeline_class": _Deferred, "no_cpython_wrapper": True}
    callee: Any = numba.njit(function, **(_ALWAYS | inner | options))
    if callee is not function:
        # Numba would compile a function anew for each constant that it is called with.
        template = callee.get_call_template
        callee.get_call_template = lambda given, named: template(
            tuple(map(types.unliteral, given)), named
        )
    return callee


def dispatcher_for(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """`function` as Python calls it; see `jit.compiled`."""
    dispatcher: Any = numba.njit(function, **(_ALWAYS | options))
    if dispatcher is function:  # NUMBA_DISABLE_JIT; machine code overflows without a warning
        return np.errstate(all="ignore")(function)
    with suppress(RuntimeError, OSError):  # no folder is writable
        dispatcher._cache = _Cache(function)
    return dispatcher


class _Unoptimised(JITCodeLibrary):
    """Code that is only linked into its callers."""

    codegen = SimpleNamespace(set_env=lambda name, env: None)  # it has no memory to write that to

    def _optimize_functions(self, module: ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _Deferred(Compiler):
    """Leaves optimising to the function that Python calls. Numba would repeat it at each level."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _Unoptimised(self.state.targetctx.codegen(), "callee")


@intrinsic
def _without_owners(_: Any, arrays: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def strip(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(context, builder, value)
                array.meminfo = array.meminfo.type(None)
                return array._getvalue()
            for k, part in enumerate(getattr(kind, "types", ())):  # those of a tuple
                value = builder.insert_value(value, strip(part, builder.extract_value(value, k)), k)
            return value

        return strip(arrays, arguments[0])

    return arrays(arrays), generate


@overload(jit.borrowed)
def _borrowed(arrays):  # type: ignore[no-untyped-def]
    return lambda arrays: _without_owners(arrays)


def _safely(box: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's way to hand a named tuple to Python, with a look for errors if it is one of ours.

    It runs Python code to find the class, so a pending Ctrl-C is raised there. Numba would go on
    and call a null pointer.
    """

    def checked(kind: Any, value: Any, c: Any) -> Any:
        if not kind.instance_class.__module__.startswith("qpsvm."):
            return box(kind, value, c)
        items = box_tuple(kind, value, c)
        cls = c.pyapi.unserialize(c.pyapi.serialize_object(kind.instance_class))
        result = cgutils.alloca_once_value(c.builder, c.pyapi.get_null_object())
        with c.builder.if_then(cgutils.is_null(c.builder, c.pyapi.err_occurred())):
            c.builder.store(c.pyapi.call(cls, items), result)
        c.pyapi.decref(cls)
        c.pyapi.decref(items)
        return c.builder.load(result)

    return checked


for _kind in (types.NamedTuple, types.NamedUniTuple):
    _boxers.functions[_kind] = _safely(_boxers.functions[_kind])


def _routine(name: str, arguments: int) -> Any:
    """One of SciPy's LAPACK routines, under a name that cached machine code can link to."""
    add_symbol(f"qpsvm_{name}", get_cython_function_address("scipy.linalg.cython_lapack", name))
    return types.ExternalFunction(f"qpsvm_{name}", types.void(*[types.voidptr] * arguments))


_potrf, _potrs = _routine("dpotrf", 5), _routine("dpotrs", 8)
_LOWER = ord("L")  # Fortran's lower triangle is C's upper one


@overload(lapack.factor)
def _factor(A):  # type: ignore[no-untyped-def]  # Numba compares the two signatures
    def factor(A):  # type: ignore[no-untyped-def]
        side, numbers = np.full(1, _LOWER, np.uint8), np.empty(3, np.int32)
        numbers[0], numbers[1] = len(A), max(len(A), 1)
        _potrf(side.ctypes, numbers.ctypes, A.ctypes, numbers[1:].ctypes, numbers[2:].ctypes)
        return numbers[2] == 0

    return factor


@overload(lapack.solve)
def _solve(R, B):  # type: ignore[no-untyped-def]
    def solve(R, B):  # type: ignore[no-untyped-def]
        side, numbers = np.full(1, _LOWER, np.uint8), np.empty(4, np.int32)
        numbers[0], numbers[1], numbers[2] = len(R), len(B), max(len(R), 1)
        n, count, step, info = numbers, numbers[1:], numbers[2:], numbers[3:]
        _potrs(
            side.ctypes,
            n.ctypes,
            count.ctypes,
            R.ctypes,
            step.ctypes,
            B.ctypes,
            step.ctypes,
            info.ctypes,
        )

    return solve


class _Cache(FunctionCache):
    """Numba's cache of one function, in files that are checked."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = (_SOURCES, self._impl.locator.get_source_stamp())
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        loaded = super().load_overload(sig, target_context)
        if loaded is None:
            _announce()
        return loaded

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk, or a folder that is no longer writable
            super().save_overload(sig, data)


class _CheckedFiles(IndexDataCacheFile):
    """An index and its data files, of which any that is damaged or stale counts as absent.

    Each entry carries a checksum, since damaged machine code would crash or miscalculate. It also
    names its source and signature: Numba writes the index first and reuses the names of data
    files, so a process that is killed or overtaken can leave the index pointing at other code.
    """

    def save(self, key: Any, data: Any) -> None:
        entry = dumps((self._source_stamp, key, data))
        super().save(key, (hashlib.sha256(entry).digest(), entry))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # a damaged pickle can raise anything
            checksum, entry = super().load(key)
            if checksum == hashlib.sha256(entry).digest():
                stamp, saved_key, data = pickle.loads(entry)
                if (stamp, saved_key) == (self._source_stamp, key):
                    return data
        return None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            index = super()._load_index()
            # A damaged name must not decide where the next entry is written.
            names = {self._data_name(number + 1) for number in range(len(index))}
            if set(index.values()) == names:
                return index
        return {}


@cache  # once is enough
def _announce() -> None:
    if on_terminal():
        print("qpsvm: compiling for this machine, once; up to half a minute", file=sys.stderr)

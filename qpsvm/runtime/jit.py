"""Mark functions for Numba, which is imported only when one of them is first called."""

from collections.abc import Callable
from functools import update_wrapper
from importlib import import_module
from types import ModuleType
from typing import Any, Generic, ParamSpec, TypeVar

from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.forks import importing

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


class Compiled(Generic[Arguments, Value]):
    """A function that runs as machine code, whether Python or another such function calls it."""

    def __init__(self, function: Callable[Arguments, Value], **options: Any) -> None:
        update_wrapper(self, function)
        self.py_func, self.targetoptions = function, options  # the names that Numba looks for

    @cached_property
    def dispatcher(self) -> Any:
        return _compiler().dispatcher_for(self.py_func, self.targetoptions)

    @cached_property
    def _numba_type_(self) -> Any:
        self._callee = _compiler().callee_for(self.py_func, self.targetoptions)  # held weakly
        return self._callee._numba_type_

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        try:
            return self.dispatcher(*arguments, **keywords)
        except SystemError as error:  # what becomes of a Ctrl-C while a tuple is handed back
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None


def _compiler() -> ModuleType:
    with importing:
        return import_module("qpsvm.runtime.compiler")


def compiled(function: Callable[Arguments, Value]) -> Compiled[Arguments, Value]:
    """Compile `function` on its first call, in IEEE arithmetic with fused multiply-adds."""
    return Compiled(function, fastmath={"contract"})


def compiled_sum(function: Callable[Arguments, Value]) -> Compiled[Arguments, Value]:
    """Like `compiled`, but sums may be reordered, which lets them vectorise."""
    return Compiled(function, fastmath={"contract", "reassoc"})


def leaf(function: Callable[Arguments, Value]) -> Compiled[Arguments, Value]:
    """Like `compiled`, for a loop that makes no array, and so need not count references."""
    return Compiled(function, fastmath={"contract"}, _nrt=False)


def borrowed(arrays: Value) -> Value:
    """The same array or tuple of arrays, whose references compiled code does not count.

    Threads that count on one array wait for each other. It is only for the arguments of a function
    that Python calls, which outlive the call, and nothing that is returned may be a view of them.
    """
    return arrays

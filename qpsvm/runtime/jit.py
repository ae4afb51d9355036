"""Mark functions for Numba, which is imported only when one of them is first called."""

from collections.abc import Callable
from functools import update_wrapper
from importlib import import_module
from typing import Any, Generic, ParamSpec, TypeVar

from qpsvm.runtime.cached import cached_property
from qpsvm.runtime.forks import importing

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


class Compiled(Generic[Arguments, Value]):
    """A function that runs as machine code, whether Python or another such function calls it."""

    def __init__(self, function: Callable[Arguments, Value], reorder: bool) -> None:
        update_wrapper(self, function)
        self._function, self._reorder = function, reorder

    @cached_property
    def dispatcher(self) -> Any:
        with importing:
            compiler = import_module("qpsvm.runtime.compiler")
        return compiler.dispatcher_for(self._function, self._reorder)

    @property
    def _numba_type_(self) -> Any:
        return self.dispatcher._numba_type_

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Value:
        return self.dispatcher(*arguments, **keywords)


def compiled(function: Callable[Arguments, Value]) -> Compiled[Arguments, Value]:
    """Compile `function` on its first call, in IEEE arithmetic with fused multiply-adds."""
    return Compiled(function, reorder=False)


def compiled_sum(function: Callable[Arguments, Value]) -> Compiled[Arguments, Value]:
    """Like `compiled`, but sums may be reordered, which lets them vectorise."""
    return Compiled(function, reorder=True)

"""A cached property without a lock."""

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, overload

Value = TypeVar("Value", covariant=True)


class cached_property(Generic[Value]):
    """A property that is computed on first use and then kept in the instance's ``__dict__``.

    In Python 3.11 the one in `functools` holds one lock for all instances, so unrelated solves
    take turns, and a child that is forked meanwhile waits for ever. Here threads that race may
    each compute the value, and all get the first that was stored.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> Value: ...
    def __get__(self, instance: object, owner: type | None = None) -> Self | Value:
        if instance is None:
            return self
        stored = vars(instance)
        if self._name in stored:  # reached through super()
            return stored[self._name]
        return stored.setdefault(self._name, self._compute(instance))

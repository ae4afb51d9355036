"""Arrays that no later edit of the caller's can reach."""

from typing import TypeVar, cast
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike

Value = TypeVar("Value")

# The arrays that were frozen here. That an array is read-only proves nothing: its owner may hold a
# writable view of it, or make it writable again.
_frozen: WeakValueDictionary[int, np.ndarray] = WeakValueDictionary()


def private(X: Value) -> Value:
    """Checked points as a read-only array of our own, copied unless they are one.

    A sparse matrix is left as it is, since checking it has copied it.
    """
    if not isinstance(X, np.ndarray) or _frozen.get(id(X)) is X:
        return X
    return cast(Value, frozen(X.copy()))


def frozen(X: Value) -> Value:
    """Points that nobody else holds, made read-only so that `private` need not copy them."""
    if isinstance(X, np.ndarray) and X.flags.owndata:
        X.flags.writeable = False
        _frozen[id(X)] = X
    return private(X)


def snapshot(value: Value) -> Value:
    """A read-only copy of anything like an array. A number or any other object stays as it is."""
    if isinstance(value, np.ndarray) or np.ndim(cast(ArrayLike, value)) > 0:
        return cast(Value, frozen(np.array(value)))
    return value

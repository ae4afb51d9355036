"""Arrays that no later edit of the caller's can reach."""

from typing import TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

Value = TypeVar("Value")


def private(X: Value) -> Value:
    """Checked points as a read-only array that owns its data, copied unless they are one.

    A sparse matrix is left as it is, since checking it has copied it.
    """
    if not isinstance(X, np.ndarray) or (X.flags.owndata and not X.flags.writeable):
        return X
    return cast(Value, frozen(X.copy()))


def frozen(X: Value) -> Value:
    """Points that nobody else holds, made read-only so that `private` need not copy them."""
    if isinstance(X, np.ndarray):
        X.flags.writeable = False
    return private(X)


def snapshot(value: Value) -> Value:
    """A read-only copy of anything like an array. A number or any other object stays as it is."""
    if isinstance(value, np.ndarray) or np.ndim(cast(ArrayLike, value)) > 0:
        return cast(Value, frozen(np.array(value)))
    return value

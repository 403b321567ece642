"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call: serial, free of the GIL, and cached on disk where there is room.

    There is no `fastmath`, so sums keep their written order and NaN stays visible.
    """
    try:
        compiled = numba.njit(nogil=True, error_model="numpy", cache=True)(function)
    except RuntimeError:  # neither the install nor the home folder can be written
        compiled = numba.njit(nogil=True, error_model="numpy")(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a helper into its callers. A real call would update arrays' reference counts."""
    return cast(Function, numba.njit(inline="always")(function))

"""From a kernel's Python function, and the helpers that it calls, to object code."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba

from tiercnn.ops import simd, simd_product
from tiercnn.ops.instructions import InstructionSet
from tiercnn.ops.numba_private import object_file
from tiercnn.ops.signature import Inlined, parameters


def compiled(function: Callable[..., Any], instructions: InstructionSet, name: str) -> bytes:
    return object_file(_with_helpers(function), parameters(function), instructions, name)


def _with_helpers(function: Callable[..., Any]) -> Callable[..., Any]:
    """A copy of the function, whose globals hold what it calls in the form that numba takes."""
    known = vars(simd) | vars(simd_product) | function.__globals__
    used = {name: known[name] for name in function.__code__.co_names if name in known}
    for name, value in used.items():
        if isinstance(value, Inlined):
            used[name] = numba.njit(inline="always")(_with_helpers(value.function))
    return FunctionType(function.__code__, function.__globals__ | used)

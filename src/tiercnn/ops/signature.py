"""The types that a kernel takes, which its caller and its compiler both go by."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from tiercnn.arrays import Floats, Ids, Offsets

Bytes = NDArray[np.uint8]
FloatMatrix = Annotated[Floats, 2]
IdMatrix = Annotated[Ids, 2]
LongMatrix = Annotated[Offsets, 2]
ShortMatrix = Annotated[NDArray[np.int16], 2]
ByteMatrix = Annotated[NDArray[np.int8], 2]

# An array's type and dimensions. It must be contiguous.
ARRAYS: dict[Any, tuple[np.dtype[Any], int]] = {
    Floats: (np.dtype("f4"), 1),
    Ids: (np.dtype("i4"), 1),
    Offsets: (np.dtype("i8"), 1),
    Bytes: (np.dtype("u1"), 1),
    FloatMatrix: (np.dtype("f4"), 2),
    IdMatrix: (np.dtype("i4"), 2),
    LongMatrix: (np.dtype("i8"), 2),
    ShortMatrix: (np.dtype("i2"), 2),
    ByteMatrix: (np.dtype("i1"), 2),
}
SCALARS = {int: "q", float: "d"}  # as `struct` names them
FAILED = -(2**63)  # the result after an error


class Inlined:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function


def parameters(function: Any) -> list[Any]:
    """The annotations of a function's parameters, or of a NamedTuple's fields."""
    return [kind for name, kind in function.__annotations__.items() if name != "return"]


def is_group(kind: Any) -> bool:
    return kind not in ARRAYS and kind not in SCALARS

"""Kernels: typed Python functions that run as machine code, serial and free of the GIL.

numba compiles a kernel once (`compiler.py`). After that it is loaded from `kernel_cache.py` with
llvmlite alone, since importing numba and its runtime took over half of a short command's time.
So a kernel allocates nothing, and returns a whole number or None.

Each parameter is annotated with a key of `ARRAYS` or `SCALARS`, or with a NamedTuple of those.
A kernel can call `inlined` functions and those of `simd.py`. A module imports the latter only
under TYPE_CHECKING, and the compiler supplies them.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, TypeVar, cast

import numpy as np
from llvmlite import binding
from numpy.typing import NDArray

from tiercnn.arrays import Floats, Ids, Offsets
from tiercnn.ops import instructions, kernel_cache
from tiercnn.ops.threads import ProcessLock

Function = TypeVar("Function", bound=Callable[..., Any])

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
SCALARS = {int: ctypes.c_int64, float: ctypes.c_double}
FAILED = -(2**63)  # the result after an error

KERNELS: list["Kernel"] = []  # of the modules that are imported
_loading = ProcessLock()


def parameters(function: Any) -> list[Any]:
    """The annotations of a function's parameters, or of a NamedTuple's fields."""
    return [kind for name, kind in function.__annotations__.items() if name != "return"]


def flattened(kinds: list[Any]) -> list[Any]:
    return [x for kind in kinds for x in (parameters(kind) if is_group(kind) else [kind])]


def is_group(kind: Any) -> bool:
    return kind not in ARRAYS and kind not in SCALARS


class Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self._kinds = function, flattened(parameters(function))
        self._arrays = [(i, *ARRAYS[x]) for i, x in enumerate(self._kinds) if x in ARRAYS]
        self._entry: Callable[..., int] | None = None

    def __call__(self, *arguments: Any) -> int:
        flat: list[Any] = []
        for argument in arguments:
            flat += argument if isinstance(argument, tuple) else (argument,)
        for place, dtype, dimensions in self._arrays:
            array = flat[place]
            if array.dtype != dtype or array.ndim != dimensions or not array.flags.c_contiguous:
                raise TypeError(f"{self.function.__name__} got the wrong array at place {place}")
        result = (self._entry or self.load())(*flat)
        if result == FAILED:  # only with NUMBA_BOUNDSCHECK
            raise IndexError(f"{self.function.__name__} went out of bounds")
        return result

    def load(self) -> Callable[..., int]:
        with _loading:
            if self._entry is None:
                chosen, engine = instructions.chosen(), _engine()
                name = kernel_cache.file_name(self.function, chosen)
                if not engine.get_function_address(name):
                    code = kernel_cache.object_code(self.function, chosen)
                    engine.add_object_file(binding.ObjectFileRef.from_data(code))
                    engine.finalize_object()
                kinds: list[Any] = [SCALARS.get(kind, ctypes.py_object) for kind in self._kinds]
                signature = ctypes.CFUNCTYPE(ctypes.c_int64, *kinds)
                self._entry = signature(engine.get_function_address(name))
            return self._entry


@cache
def _engine() -> Any:
    """It links the kernels' code, and owns its memory."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    machine = target.create_target_machine(jit=True)
    return binding.create_mcjit_compiler(binding.parse_assembly(""), machine)


def kernel(function: Function) -> Function:
    KERNELS.append(made := Kernel(function))
    return cast(Function, made)


class Inlined:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function


def inlined(function: Function) -> Function:
    """A helper that only kernels can call. It is compiled into each, for the types it is given."""
    return cast(Function, Inlined(function))

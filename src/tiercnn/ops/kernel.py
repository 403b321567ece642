"""Kernels: typed Python functions that run as machine code, serial and free of the GIL.

numba compiles a kernel once (`compiler.py`). After that it is loaded from `kernel_cache.py` with
llvmlite alone, since importing numba and its runtime took over half of a short command's time.
So a kernel allocates nothing, and returns a whole number or None.

Each parameter is annotated with a type of `signature.py`, or with a NamedTuple of those.
A kernel can call `inlined` functions and those of `simd.py`. A module imports the latter only
under TYPE_CHECKING, and the compiler supplies them.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

from llvmlite import binding

from tiercnn.ops import instructions, kernel_cache
from tiercnn.ops.signature import ARRAYS, FAILED, SCALARS, Inlined, flattened, parameters
from tiercnn.ops.threads import ProcessLock

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: list["Kernel"] = []  # of the modules that are imported
_loading = ProcessLock()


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


def inlined(function: Function) -> Function:
    """A helper that only kernels can call. It is compiled into each, for the types it is given."""
    return cast(Function, Inlined(function))

"""Kernels: typed Python functions that run as machine code, serial and free of the GIL.

numba compiles a kernel once (`compiler.py`). After that it is loaded from `kernel_cache.py` with
llvmlite alone, since importing numba and its runtime took over half of a short command's time.
So a kernel allocates nothing, and returns a whole number or None.

Each parameter is annotated with a type of `signature.py`, or with a NamedTuple of those.
A kernel can call `inlined` functions and those of `simd.py`. A module imports the latter only
under TYPE_CHECKING, and the compiler supplies them.
"""

import ctypes
import operator
from collections.abc import Callable
from functools import cache
from struct import Struct
from typing import Any, TypeVar, cast

from llvmlite import binding

from tiercnn.ops import instructions, kernel_cache
from tiercnn.ops.signature import ARRAYS, FAILED, SCALARS, Inlined, parameters
from tiercnn.ops.threads import ProcessLock

Function = TypeVar("Function", bound=Callable[..., Any])
Group = TypeVar("Group", bound=tuple[Any, ...])

KERNELS: list["Kernel"] = []  # of the modules that are imported
_loading = ProcessLock()
_address = Struct("Q").pack


class Packed:
    """A NamedTuple of arguments that is checked and packed once, for any number of calls."""

    def __init__(self, group: Any) -> None:
        kind: Any = type(group)
        self.group, self.words = group, _packer(kind)(group)  # it keeps the arrays alive


def packed(group: Group) -> Group:
    """Only a kernel can use the result."""
    return cast(Group, Packed(group))


@cache
def _packer(kind: Any) -> Callable[[Any], bytes]:
    """Eight bytes for a number, or for the address of an array object."""
    if kind in SCALARS:
        return Struct(SCALARS[kind]).pack
    if kind in ARRAYS:
        dtype, dimensions = ARRAYS[kind]

        def array(given: Any) -> bytes:
            if given.dtype != dtype or given.ndim != dimensions or not given.flags.c_contiguous:
                raise TypeError(f"the wrong array for a contiguous {dimensions}-d one of {dtype}")
            return _address(id(given))

        return array
    fields = list(map(_packer, parameters(kind)))

    def group(given: Any) -> bytes:
        if type(given) is Packed and type(given.group) is kind:
            return given.words
        return _joined(fields, given)

    return group


def _joined(packers: list[Callable[[Any], bytes]], values: tuple[Any, ...]) -> bytes:
    if len(values) != len(packers):
        raise TypeError(f"{len(values)} arguments, in place of {len(packers)}")
    return b"".join(map(operator.call, packers, values))


class Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self._packers = function, list(map(_packer, parameters(function)))
        self._entry: Callable[..., int] | None = None

    def __call__(self, *arguments: Any) -> int:
        try:
            words = _joined(self._packers, arguments)
        except TypeError as error:
            raise TypeError(f"{self.function.__name__} got {error}") from None
        result = (self._entry or self.load())(words)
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
                signature = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)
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

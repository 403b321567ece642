"""All that uses numba's private parts: object code that needs nothing of numba to run.

So pyproject.toml bounds numba's version, and `tests/ops/test_numba_private.py` names what a new one
has moved. There is no `fastmath`: sums keep their written order, and NaN stays visible.
"""

from collections.abc import Callable
from functools import cache
from itertools import count
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils as cgutils
from numba.core import codegen, compiler, registry
from numba.core.compiler_lock import global_compiler_lock

from tiercnn.ops.instructions import InstructionSet
from tiercnn.ops.signature import ARRAYS, FAILED, is_group, parameters

_Any: Any = codegen.JITCPUCodegen
_BYTE, _INT64 = ir.IntType(8), ir.IntType(64)
# In NumPy's ABI, an array object's header is followed by its data, dimension count and shape.
_DATA, _SHAPE = object.__basicsize__, object.__basicsize__ + 16


class _Codegen(_Any):  # type: ignore[misc]
    """Emits what numba would run on a processor with just these instructions, and runs nothing."""

    _library_class = codegen.AOTCodeLibrary

    def __init__(self, instructions: InstructionSet) -> None:
        self.instructions = instructions
        super().__init__("tiercnn")

    def _get_host_cpu_name(self) -> str:
        return "generic"

    def _get_host_cpu_features(self) -> str:
        return ",".join(f"+{feature}" for feature in self.instructions.features)

    def _add_module(self, module: Any) -> None:
        pass


_codegen_for = cache(_Codegen)


def object_file(
    function: Callable[..., Any], kinds: list[Any], instructions: InstructionSet, name: str
) -> bytes:
    """An object file with one C function of that name, whose parameters are of these `kinds`."""
    flags: Any = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.error_model = False, "numpy"
    target = registry.cpu_target
    with global_compiler_lock:
        library = _codegen_for(instructions).create_library(function.__name__)
        contexts = target.typing_context, target.target_context
        signature = tuple(map(_numba_type, kinds))
        result = compiler.compile_extra(
            *contexts, function, signature, None, flags, {}, library=library
        )
        library.add_ir_module(_entry(result, kinds, library.create_ir_module(name), name))
        for each in library._final_module.functions:
            if not each.is_declaration and each.name != name:
                each.linkage = "internal"  # so that no second copy is optimised and emitted
        return bytes(library.emit_native_object())


def _numba_type(kind: Any) -> Any:
    if is_group(kind):
        return types.BaseTuple.from_types(list(map(_numba_type, parameters(kind))), kind)
    if kind in ARRAYS:
        return types.Array(numba.from_dtype(ARRAYS[kind][0]), ARRAYS[kind][1], "C")
    return types.int64 if kind is int else types.float64


def _entry(result: Any, kinds: list[Any], module: Any, name: str) -> Any:
    """Add the C function that `Kernel` calls. It takes the address of the packed arguments."""
    context, description, pointer = result.target_context, result.fndesc, _BYTE.as_pointer()
    entry = ir.Function(module, ir.FunctionType(_INT64, [pointer]), name)
    builder, places = ir.IRBuilder(entry.append_basic_block()), count(0, 8)

    def argument(kind: Any) -> Any:
        if is_group(kind):
            fields = list(map(argument, parameters(kind)))
            return context.make_tuple(builder, _numba_type(kind), fields)
        word = {int: _INT64, float: ir.DoubleType()}.get(kind, pointer)
        address = builder.gep(entry.args[0], [_INT64(next(places))])
        value = builder.load(builder.bitcast(address, word.as_pointer()), align=1)
        return _array(context, builder, _numba_type(kind), value) if kind in ARRAYS else value

    callee = context.declare_function(module, description)
    status, value = context.call_conv.call_function(
        builder, callee, description.restype, description.argtypes, list(map(argument, kinds))
    )
    if description.restype == types.none:
        value = _INT64(0)
    else:
        value = context.cast(builder, value, description.restype, types.int64)
    builder.ret(builder.select(status.is_error, _INT64(FAILED), value))
    return module


def _array(context: Any, builder: Any, kind: Any, array_object: Any) -> Any:
    def field(offset: int, element: Any) -> Any:
        address = builder.gep(array_object, [_INT64(offset)])
        return builder.load(builder.bitcast(address, element.as_pointer().as_pointer()))

    sizes, size = field(_SHAPE, _INT64), _INT64(kind.dtype.bitwidth // 8)
    shape = [builder.load(builder.gep(sizes, [_INT64(axis)])) for axis in range(kind.ndim)]
    strides = [*(builder.mul(columns, size) for columns in shape[1:]), size]
    array = context.make_array(kind)(context, builder)
    data = field(_DATA, context.get_data_type(kind.dtype))
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
    )
    return array._getvalue()

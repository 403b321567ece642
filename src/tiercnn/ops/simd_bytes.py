"""Vector operations on int16 lanes that each hold two bytes. See `simd` about numba's cache."""

from typing import Any

from llvmlite import ir

from tiercnn.ops.simd import VECTOR_BYTES, call, intrinsic, repeat

PAIR_LANES = VECTOR_BYTES // 2

_INT32 = ir.IntType(32)


def _lanes(first: int, stop: int) -> Any:
    return ir.Constant(ir.VectorType(_INT32, stop - first), list(range(first, stop)))


def _with_avx2(builder: Any, unsigned: Any, signed: Any) -> Any:
    half = PAIR_LANES // 2
    as_bytes, sums = ir.VectorType(ir.IntType(8), 2 * half), ir.VectorType(ir.IntType(16), half)
    parts = []
    for chosen in (_lanes(0, half), _lanes(half, PAIR_LANES)):
        sides = [builder.shuffle_vector(side, side, chosen) for side in (unsigned, signed)]
        operands = [builder.bitcast(side, as_bytes) for side in sides]
        parts.append(call(builder, "llvm.x86.avx2.pmadd.ub.sw", sums, operands))
    return builder.shuffle_vector(*parts, _lanes(0, PAIR_LANES))


def _anywhere(builder: Any, unsigned: Any, signed: Any) -> Any:
    eight = ir.Constant(signed.type, [8] * PAIR_LANES)
    high = builder.mul(builder.lshr(unsigned, eight), builder.ashr(signed, eight))
    unsigned, signed = builder.shl(unsigned, eight), builder.shl(signed, eight)
    low = builder.mul(builder.lshr(unsigned, eight), builder.ashr(signed, eight))
    return builder.add(high, low)


@intrinsic
def multiply_add_pairs(typing: Any, unsigned: Any, signed: Any, total: Any) -> Any:
    """In each lane, `total` plus both bytes' products. Those two must add up within int16."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        features = context.codegen().magic_tuple()[2].split(",")
        products = _with_avx2 if "+avx2" in features else _anywhere
        return builder.add(products(builder, *arguments[:2]), arguments[2])

    return total(total, total, total), emit


@intrinsic
def scaled_floats(typing: Any, steps: Any, scales: Any, factor: Any) -> Any:
    """steps * scales * factor: integer lanes, as many float lanes, and a scalar."""
    if steps.lanes != scales.lanes:
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scaled = builder.fmul(builder.sitofp(arguments[0], arguments[1].type), arguments[1])
        return builder.fmul(scaled, repeat(builder, arguments[2], scales.lanes))

    return scales(steps, scales, scales.dtype), emit

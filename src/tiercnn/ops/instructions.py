"""The instruction sets that kernels are compiled for, and the choice among them.

A kernel uses its set's features and no others, so it runs on any processor that has those.
"""

import os
import platform
from functools import cache
from typing import NamedTuple

from tiercnn.errors import TiercnnError, listing


class Arithmetic(NamedTuple):
    """How a matrix product multiplies one type of number."""

    register_bytes: int
    sum_bytes: int = 4  # of a lane
    group: int = 1  # this many products go into a lane at once
    instruction: str = ""  # LLVM's name; none: an ordinary multiplication and addition
    zero_point: int = 0  # added to the inputs, where the instruction wants them unsigned
    registers: int = 2  # of sums, for each row of a tile

    @property
    def columns(self) -> int:
        """The outputs that a tile has for each row."""
        return self.registers * self.register_bytes // self.sum_bytes


class InstructionSet(NamedTuple):
    name: str
    features: tuple[str, ...]  # as LLVM names them
    float32: Arithmetic
    int16: Arithmetic
    int8: Arithmetic
    bytes_pay: bool = True  # otherwise training multiplies floats

    def of(self, number_bytes: int) -> Arithmetic:
        return {4: self.float32, 2: self.int16, 1: self.int8}[number_bytes]


_AVX2 = "avx2", "fma", "bmi", "bmi2"
_AVX512 = *_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl"
_BYTE_PAIRS = Arithmetic(32, 2, 2, "x86.avx2.pmadd.ub.sw", 128)
_NEON = Arithmetic(16, registers=4)


def _vnni(width: int) -> tuple[Arithmetic, Arithmetic, Arithmetic]:
    # No sum saturates, but LLVM would split the int16 instruction that wraps into two.
    shorts = Arithmetic(width, 4, 2, f"x86.avx512.vpdpwssds.{8 * width}")
    in_bytes = Arithmetic(width, 4, 4, f"x86.avx512.vpdpbusd.{8 * width}", 128)
    return Arithmetic(width), shorts, in_bytes


def _x86(width: int, instruction: str) -> tuple[Arithmetic, Arithmetic]:
    return Arithmetic(width), Arithmetic(width, 4, 2, f"x86.{instruction}")


# The fastest first.
_X86 = (
    InstructionSet("avx512-vnni", (*_AVX512, "avx512vnni"), *_vnni(64)),
    InstructionSet("avx512", _AVX512, *_x86(64, "avx512.pmaddw.d.512"), _BYTE_PAIRS),
    InstructionSet("avx-vnni", (*_AVX2, "avxvnni"), *_vnni(32)),
    InstructionSet("avx2", _AVX2, *_x86(32, "avx2.pmadd.wd"), _BYTE_PAIRS),
    InstructionSet("sse2", (), *_x86(16, "sse2.pmadd.wd"), Arithmetic(16, 2), bytes_pay=False),
)
_DOT = _NEON._replace(group=4, instruction="aarch64.neon.sdot.v4i32.v16i8")
_ARM = (
    InstructionSet("neon-dot", ("dotprod",), _NEON, _NEON, _DOT),
    InstructionSet("neon", (), _NEON, _NEON, _NEON._replace(sum_bytes=2)),
)
_PLAIN = InstructionSet(
    "plain", (), Arithmetic(16), Arithmetic(16), Arithmetic(16, 2), bytes_pay=False
)


def instruction_sets() -> tuple[InstructionSet, ...]:
    """Those of this machine's architecture."""
    by_machine = {"x86_64": _X86, "amd64": _X86, "aarch64": _ARM, "arm64": _ARM}
    return by_machine.get(platform.machine().lower(), (_PLAIN,))


def supported() -> list[InstructionSet]:
    """Those that this processor can run."""
    features = {}
    if instruction_sets() is _X86:
        from llvmlite.binding import get_host_cpu_features

        features = get_host_cpu_features()
    elif instruction_sets() is _ARM:  # on Linux, LLVM does not report the dot product
        from numpy._core._multiarray_umath import __cpu_features__

        features = {"dotprod": __cpu_features__["ASIMDDP"]}
    return [each for each in instruction_sets() if all(map(features.get, each.features))]


@cache
def chosen() -> InstructionSet:
    """The fastest that this processor can run, unless TIERCNN_INSTRUCTIONS names another."""
    by_name = {each.name: each for each in supported()}
    name = os.environ.get("TIERCNN_INSTRUCTIONS") or next(iter(by_name))
    if name not in by_name:
        raise TiercnnError(
            f"TIERCNN_INSTRUCTIONS is {name!r}, but this processor has only {listing(by_name)}."
        )
    return by_name[name]

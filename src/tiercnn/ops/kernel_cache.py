"""Compiled kernels on disk, named by what they were made from and never by a file's date."""

import hashlib
import os
import platform
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite

from tiercnn.errors import announce
from tiercnn.ops.instructions import InstructionSet
from tiercnn.scratch import cache_folder

_SEAL_BYTES = 32  # a file's SHA-256 comes first, so a damaged one is compiled anew, and never run


def folders() -> list[Path]:
    """Kernels are looked for in each, and written to the first that can be written."""
    home = cache_folder()
    places = os.environ.get("NUMBA_CACHE_DIR"), Path(__file__).with_name("__pycache__"), home
    return [Path(place, "tiercnn-kernels") for place in places if place]


@cache
def _sources_digest(folder: Path) -> bytes:
    digest = hashlib.sha256()
    for path in sorted(folder.glob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


def file_name(function: Callable[..., Any], instructions: InstructionSet) -> str:
    """Also the name of its C function. It may use the code of its package, `ops` and `text`."""
    own = Path(str(sys.modules[function.__module__].__file__))
    checked = os.environ.get("NUMBA_BOUNDSCHECK")
    # The size of an object's header differs among builds of Python.
    setting = sys.platform, platform.machine(), object.__basicsize__, llvmlite.__version__, checked
    ops = Path(__file__).parent
    sources = b"".join(map(_sources_digest, [own.parent, ops, ops.with_name("text")]))
    digest = hashlib.sha256(sources + repr(setting).encode()).hexdigest()
    return f"{own.stem}.{function.__name__}.{instructions.name}.{digest[:16]}"


def read(name: str) -> bytes | None:
    for folder in folders():
        with suppress(OSError):
            sealed = (folder / name).read_bytes()
            if hashlib.sha256(code := sealed[_SEAL_BYTES:]).digest() == sealed[:_SEAL_BYTES]:
                return code
    return None


def keep(name: str, code: bytes) -> Path | None:
    """The folder that it went to. None if none can be written."""
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(hashlib.sha256(code).digest() + code)
            return folder
    return None


@cache
def say_once() -> None:
    announce("Compiling for this processor. That takes a few seconds, once for each kind of work.")


def object_code(function: Callable[..., Any], instructions: InstructionSet) -> bytes:
    name = file_name(function, instructions)
    if (code := read(name)) is None:
        say_once()
        from tiercnn.ops.compiler import compiled

        keep(name, code := compiled(function, instructions, name))
    return code

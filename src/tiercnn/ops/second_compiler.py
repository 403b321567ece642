"""A second process that compiles kernels while a command downloads, reads, and compiles others."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pkgutil import resolve_name
from subprocess import DEVNULL, Popen
from typing import Any

from tiercnn.ops import instructions, kernel_cache


@contextmanager
def compiling(kernels: Iterable[Any]) -> Iterator[None]:
    """Give the kernels in the order of their first use. The process begins with the last.

    It only fills the cache, so whatever it has not got to, or fails at, is compiled on first use.
    """
    functions, chosen = [kernel.function for kernel in kernels], instructions.chosen()
    missing = [x for x in functions if not kernel_cache.read(kernel_cache.file_name(x, chosen))]
    with ExitStack() as stack:
        if missing:
            kernel_cache.say_once()
            names = [f"{x.__module__}:{x.__name__}" for x in reversed(missing)]
            command = [sys.executable, "-P", "-m", __name__, *names]
            with suppress(OSError):
                process = Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
                stack.callback(stack.enter_context(process).kill)
        yield


if __name__ == "__main__":
    for name in sys.argv[1:]:
        kernel_cache.object_code(resolve_name(name).function, instructions.chosen())

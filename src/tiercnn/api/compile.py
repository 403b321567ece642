"""Compiling every kernel ahead of its first use."""

from importlib import import_module

from tiercnn.errors import TiercnnError, announce, counted, listing, progress_bar, quietly
from tiercnn.ops import kernel_cache
from tiercnn.ops.instructions import instruction_sets
from tiercnn.ops.kernel import KERNELS


def compile_kernels() -> int:
    """Compile for every processor of this architecture, and return the number of kernels."""
    # With their imports, these hold every kernel.
    for module in ("inference.predictor", "network.batch", "ops.transformer"):
        import_module(f"tiercnn.{module}")
    wanted = [(kernel.function, each) for each in instruction_sets() for kernel in KERNELS]
    announce(f"Compiling for {listing(each.name for each in instruction_sets())}.")
    folders = set()
    with progress_bar("Compiling") as on_step, quietly():
        for done, (function, instructions) in enumerate(wanted, 1):
            code = kernel_cache.object_code(function, instructions)
            name = kernel_cache.file_name(function, instructions)
            if not (folder := kernel_cache.keep(name, code)):
                raise TiercnnError(
                    "No cache folder can be written. Run this before the install is made "
                    "read-only, or set NUMBA_CACHE_DIR to a folder that can."
                )
            folders.add(str(folder))
            on_step(done, len(wanted))
    announce(f"Wrote {counted(len(wanted), 'kernel')} to {', '.join(folders)}.")
    return len(wanted)

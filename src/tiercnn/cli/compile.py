"""`tiercnn compile`."""

from importlib import import_module

from tiercnn.errors import TiercnnError, announce, announcements_off, counted, listing
from tiercnn.reports.notices import progress_bar


def compile() -> None:
    """Compile now for every processor of this architecture, as when building a container image."""
    from tiercnn.ops import kernel_cache
    from tiercnn.ops.instructions import instruction_sets
    from tiercnn.ops.kernel import KERNELS

    for module in ("inference.predictor", "network.batch"):  # with theirs, every kernel's
        import_module(f"tiercnn.{module}")
    wanted = [(kernel.function, each) for each in instruction_sets() for kernel in KERNELS]
    announce(f"Compiling for {listing(each.name for each in instruction_sets())}.")
    folders = set()
    with progress_bar("Compiling") as on_step, announcements_off():
        for done, (function, instructions) in enumerate(wanted, 1):
            code = kernel_cache.object_code(function, instructions)
            if not (
                folder := kernel_cache.keep(kernel_cache.file_name(function, instructions), code)
            ):
                raise TiercnnError(
                    "No cache folder can be written. Run this before the install is made "
                    "read-only, or set NUMBA_CACHE_DIR to a folder that can."
                )
            folders.add(str(folder))
            on_step(done, len(wanted))
    announce(f"Wrote {counted(len(wanted), 'kernel')} to {', '.join(folders)}.")

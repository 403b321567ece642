"""Temporary files. They have no names, so they vanish with the process however it ends."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from tiercnn.errors import TiercnnError


def cache_folder() -> Path:
    """The user's, for files that outlast a run and can be done without."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111


class _Scratch(io.FileIO):
    """The system's error for a failed write names no path."""

    folder: Path | None

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            other = "choose another folder" if self.folder else "set TMPDIR to another folder"
            raise TiercnnError(
                f"Cannot write in {self.folder or tempfile.gettempdir()}: {error.strerror}. "
                f"Make room there, or {other}."
            ) from error


@contextmanager
def scratch_file(folder: Path | None = None) -> Iterator[IO[bytes]]:
    """In `folder`, or else in the system's temporary one."""
    with tempfile.TemporaryFile(buffering=0, dir=folder) as made:
        raw = _Scratch(made.fileno(), "r+", closefd=False)
        raw.folder = folder
        with io.BufferedRandom(raw) as file:
            yield file

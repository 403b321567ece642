"""Every output is written beside its target and renamed, so a target is whole or untouched."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tiercnn.errors import TiercnnError

PARTIAL_SUFFIX = ".partial"


def _refusal(path: Path, reason: object) -> TiercnnError:
    return TiercnnError(f"Cannot write {path}: {reason}. Fix that, or choose another path.")


def _beside(target: Path, asked: Path) -> Path:
    if not target.parent.is_dir():
        raise _refusal(asked, f"the folder {asked.parent} does not exist")
    return target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")


def _open_beside(path: Path) -> BinaryIO:
    """A new hidden file beside the real target (a link is followed)."""
    try:
        target = Path(os.path.realpath(path))
        if target.exists() and not target.is_file():
            raise _refusal(path, "it is a folder" if target.is_dir() else "it is not a plain file")
        return _beside(target, path).open("xb")
    except OSError as error:
        raise _refusal(path, error.strerror) from error


def check_writable(path: Path) -> None:
    """Fail now, rather than after the work, if `path` cannot be written."""
    file = _open_beside(path)
    file.close()
    Path(file.name).unlink()


def put_in_place(new: Path, path: Path) -> None:
    """A link is followed, and an earlier file's permissions stay."""
    if (target := Path(os.path.realpath(path))).exists():
        shutil.copymode(target, new)
    new.replace(target)


@contextmanager
def replacing(path: Path, put: Callable[[Path, Path], None] | None = None) -> Iterator[BinaryIO]:
    """A file that takes the place of `path`, by `put`, if the block ends without an error."""
    file = _open_beside(path)
    partial = Path(file.name)
    try:
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        (put or put_in_place)(partial, path)
    except OSError as error:
        raise _refusal(path, error.strerror or error) from error
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A folder that becomes `path` if the block ends without an error. It replaces nothing."""
    target = Path(os.path.realpath(path))
    if target.exists():
        raise _refusal(path, "it exists already, and a folder of results replaces nothing")
    partial = _beside(target, path)
    try:
        partial.mkdir()
    except OSError as error:
        raise _refusal(path, error.strerror) from error
    try:
        yield partial
        for leftover in partial.glob(f".*{PARTIAL_SUFFIX}"):  # from a killed worker
            leftover.unlink()
        partial.rename(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def held_folder(path: Path, remedy: str, remove_if_empty: bool = True) -> Iterator[None]:
    """Make a folder for work in progress, and keep every other run out of it."""
    from filelock import FileLock, Timeout

    lock = FileLock(lock_path := path / "tiercnn.lock", timeout=0)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise TiercnnError(f"Another run is using {path}. Wait for it, or {remedy}.") from None
    except OSError as error:
        raise TiercnnError(
            f"Cannot use {path} as the work folder: {error.strerror}. Fix that, or {remedy}."
        ) from error
    try:
        yield
    finally:
        with suppress(OSError):  # while it is held, so that no other run can lock a dead file
            lock_path.unlink()
        lock.release()
        if remove_if_empty:
            with suppress(OSError):
                path.rmdir()

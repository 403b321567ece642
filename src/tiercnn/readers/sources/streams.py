"""A path, a pipe or standard input -> its bytes, unpacked, in the pieces in which they arrive."""

import bz2
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from pathlib import Path, PurePath
from typing import IO, Any

from tiercnn import hub
from tiercnn.errors import TiercnnError, listing
from tiercnn.readers import limits
from tiercnn.scratch import scratch_file

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

CHUNK_BYTES = 1 << 18
ZIP_MAGIC = b"PK\x03\x04"
PACKED_SUFFIXES = {".gz", ".gzip", ".bz2", ".xz", ".zst", ".zstd", ".zip"}

# What the standard library raises for damaged, encrypted or unsupported archives.
_FAULTS = (
    *(OSError, EOFError, ValueError, RuntimeError, OverflowError),
    *(zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile),
)
_MAGIC_BYTES, _PACKED_READ_BYTES, _USUAL_PACKING_RATIO = 10, 4096, 20
# As `zstd --long` needs.
_LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
_PACKINGS: list[tuple[str, bytes, Callable[[], Any]]] = [
    ("gzip", rb"\x1f\x8b", partial(zlib.decompressobj, 31)),
    ("bz2", rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.BZ2Decompressor),
    ("xz", rb"\xfd7zXZ\x00", lzma.LZMADecompressor),
    (
        "zstd",
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        partial(zstd.ZstdDecompressor, options=_LONG_WINDOW),
    ),
]


@dataclass
class Source:
    name: str
    suffix: str
    chunks: Iterator[bytes]
    resources: ExitStack
    piped: bool = False  # a writer may still be at work, so reading ahead can block
    file: IO[bytes] | None = None  # set where the same bytes can be read at random
    compression: str | None = None
    start: bytes = b""

    def __post_init__(self) -> None:
        # A line feed ends the wait, since no signature holds one early on.
        for chunk in self.chunks:
            self.start += chunk
            if len(self.start) >= _MAGIC_BYTES or b"\n" in chunk:
                break
        self.chunks = chain([self.start], self.chunks)

    def echoed(self) -> "Source":
        """A source of the chunks that have been taken from this one. It cannot run ahead."""
        taken, chunks, echo = deque[bytes](), self.chunks, copy(self)

        def noted() -> Iterator[bytes]:
            for chunk in chunks:
                taken.append(chunk)
                yield chunk

        self.chunks, echo.chunks = noted(), iter(lambda: taken.popleft() if taken else b"", b"")
        return echo

    def seekable(self) -> IO[bytes]:
        """The whole content as a file, for formats that keep their index at the end."""
        if self.file is None:
            self.file = self.resources.enter_context(scratch_file())
            self.file.writelines(self.chunks)
        self.file.seek(0)
        return self.file


class ChunkFile(io.RawIOBase):
    """Presents chunks as a file, and counts what it has taken."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest, self.taken = chunks, memoryview(b""), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        self.taken += size
        return size


def open_source(location: str, resources: ExitStack) -> Source:
    source = _open_stdin(resources) if location == "-" else _open_path(location, resources)
    for compression, magic, unpacker in _PACKINGS:
        if re.match(magic, source.start):
            packed = ChunkFile(source.chunks)
            streams = _streams(packed, unpacker, source.name)
            chunks = _unpacked(streams, source.name, compression, lambda: packed.taken)  # noqa: B023
            return Source(source.name, source.suffix, chunks, resources, compression=compression)
    return _unzipped(source) if source.start.startswith(ZIP_MAGIC) else source


def _streams(file: ChunkFile, unpacker: Callable[[], Any], name: str) -> Iterator[bytes]:
    """What each stream unpacks to. `lzma.open` and `bz2.open` stop quietly at padding or damage."""
    data, size, held = b"", 0, bytearray()
    for number in count():
        limits.check_streams(name, number, size + len(held))
        while not (data := data.lstrip(b"\0")):
            if not (data := file.read(_PACKED_READ_BYTES)):
                yield bytes(held)
                return
        stream = unpacker()
        while not stream.eof:
            held += (out := stream.decompress(data, CHUNK_BYTES))
            data = getattr(stream, "unconsumed_tail", b"")  # the others keep theirs
            if len(held) >= CHUNK_BYTES:
                yield bytes(held)
                size, held = size + len(held), bytearray()
            if not (out or data or stream.eof or (data := file.read(_PACKED_READ_BYTES))):
                raise EOFError("it ends within a stream")
        data = stream.unused_data


def plain_suffix(name: str) -> str:
    """The extension, without that of any packing."""
    path = PurePath(name.lower())
    return PurePath(path.stem).suffix if path.suffix in PACKED_SUFFIXES else path.suffix


def damaged(name: str, kind: str, error: BaseException) -> TiercnnError:
    reason = " ".join(str(error).split())[:200]
    return TiercnnError(
        f"{name} is cut off or damaged: it cannot be read as {kind} ({reason}). "
        "Copy or export it again."
    )


def _open_stdin(resources: ExitStack) -> Source:
    if sys.stdin is None:
        raise TiercnnError("Standard input is closed. Name a file to read.")
    if hasattr(sys.stdin, "buffer"):
        chunks = _chunks(sys.stdin.buffer, "standard input")
    else:  # replaced by a text stream, as notebooks do
        chunks = (line.encode("utf-8", "replace") for line in sys.stdin)
    return Source("standard input", "", chunks, resources, piped=True)


def _open_path(name: str, resources: ExitStack) -> Source:
    if re.match("https?://", name):
        raise TiercnnError(f"{name}: web addresses are not read. Download the file first.")
    path = hub.file_at(name, "dataset") if name.startswith(hub.PREFIX) else Path(name)
    try:
        file = resources.enter_context(path.open("rb"))
    except FileNotFoundError:
        raise TiercnnError(f"{name} does not exist. Check the path.") from None
    except (OSError, ValueError) as error:
        raise TiercnnError(f"Cannot read {name}: {getattr(error, 'strerror', error)}.") from None
    whole = file if path.is_file() else None
    return Source(name, plain_suffix(name), _chunks(file, name), resources, not whole, whole)


def _chunks(file: Any, name: str) -> Iterator[bytes]:
    try:
        yield from iter(partial(getattr(file, "read1", file.read), CHUNK_BYTES), b"")
    except OSError as error:
        raise TiercnnError(f"Cannot read {name}: {error.strerror or error}.") from None


def _unzipped(source: Source) -> Source:
    """The one file inside a zip archive. A workbook, which is a zip too, is left as it is."""
    file = source.seekable()
    try:
        archive = source.resources.enter_context(zipfile.ZipFile(file))
        names = [name for name in archive.namelist() if not re.search(r"^__MACOSX/|/$", name)]
        if any(name.startswith("xl/") for name in names) or {"mimetype", "content.xml"} <= {*names}:
            return source
        member = source.resources.enter_context(archive.open(names[0])) if len(names) == 1 else None
    except _FAULTS as error:
        raise damaged(source.name, "a zip archive or a workbook", error) from None
    if member is None:
        raise TiercnnError(
            f"{source.name} is an archive of several files ({listing(names, 4)}). "
            "Unpack it and name the ones to read."
        )
    pieces = iter(partial(member.read, CHUNK_BYTES), b"")
    chunks = _unpacked(pieces, source.name, "zip", lambda: archive.getinfo(names[0]).compress_size)
    return Source(source.name, plain_suffix(names[0]), chunks, source.resources, compression="zip")


def _unpacked(
    chunks: Iterator[bytes], name: str, kind: str, packed: Callable[[], int]
) -> Iterator[bytes]:
    size, held = 0, []
    try:
        for chunk in filter(None, chunks):
            limits.check_packing(name, packed(), size := size + len(chunk))
            held.append(chunk)
            # Unpacking is far quicker than parsing, so what may be a bomb waits for its verdict.
            if not _USUAL_PACKING_RATIO * packed() < size <= limits.PACKING_ALLOWANCE:
                yield from held
                held.clear()
    except TiercnnError:
        raise
    except _FAULTS as error:
        raise damaged(name, kind, error) from None
    yield from held

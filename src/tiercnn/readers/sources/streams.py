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
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any

from tiercnn import hub
from tiercnn.errors import TiercnnError, listing
from tiercnn.readers import limits
from tiercnn.scratch import scratch_file

zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
CHUNK_BYTES = 1 << 18
PACKED_SUFFIXES = {".gz", ".gzip", ".bz2", ".xz", ".zst", ".zstd", ".zip"}
_LONG: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}  # as `zstd --long` needs
_PACKINGS: dict[str, tuple[bytes, Callable[[], Any]]] = {
    "gzip": (rb"\x1f\x8b", partial(zlib.decompressobj, 31)),
    "bz2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.BZ2Decompressor),
    "xz": (rb"\xfd7zXZ\x00", lzma.LZMADecompressor),
    "zstd": (rb"\x28\xb5\x2f\xfd|[P-_]\x2a\x4d\x18", partial(zstd.ZstdDecompressor, options=_LONG)),
}


@dataclass(eq=False)
class Source(io.RawIOBase):
    """Its bytes can be taken as `chunks`, or read as from a file."""

    name: str
    suffix: str
    chunks: Iterator[bytes]
    resources: ExitStack
    file: IO[bytes] | None = None  # set where the same bytes can be read at random
    compression: str | None = None  # with neither, a writer may still be at work

    def __post_init__(self) -> None:
        self.start, self._rest, self.taken, self.is_echoed = b"", memoryview(b""), 0, False
        # Ten bytes hold any signature. A line feed ends the wait, since none has one early on.
        while len(self.start) < 10 and b"\n" not in self.start and (more := next(self.chunks, b"")):
            self.start += more
        self.chunks = chain([self.start], self.chunks)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self.chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        self.taken += size
        return size

    def echoed(self) -> Iterator[bytes]:
        """The chunks, which this source then gives again as they are taken, and no sooner."""
        chunks, taken, self.is_echoed = self.chunks, deque[bytes](), True
        self.chunks = iter(lambda: taken.popleft() if taken else b"", b"")
        return (taken.append(chunk) or chunk for chunk in chunks)  # type: ignore[func-returns-value]

    def whole(self) -> IO[bytes]:
        """As a file that can be read at random, for formats that keep their index at the end."""
        if self.file is None:
            self.file = self.resources.enter_context(scratch_file())
            self.file.writelines(self.chunks)
        self.file.seek(0)
        return self.file


@contextmanager
def reading(name: str, kind: str, faults: type[BaseException] = BaseException) -> Iterator[None]:
    """Report whatever a library raises on a damaged file. A Rust panic is not an Exception."""
    try:
        yield
    except (TiercnnError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except faults as error:
        fault = f"it cannot be read as {kind} ({' '.join(str(error).split())[:200]})"
        raise TiercnnError(f"{name} is cut off or damaged: {fault}. Copy it again.") from None


def plain_suffix(name: str) -> str:
    """The extension, without that of any packing."""
    path = PurePath(name.lower())
    return PurePath(path.stem).suffix if path.suffix in PACKED_SUFFIXES else path.suffix


def open_source(name: str, resources: ExitStack) -> Source:
    if re.match("https?://", name):
        raise TiercnnError(f"{name}: web addresses are not read. Download the file first.")
    path = hub.file_at(name, "dataset") if name.startswith(hub.PREFIX) else Path(name)
    try:
        file = sys.stdin.buffer if name == "-" else resources.enter_context(path.open("rb"))
    except FileNotFoundError:
        raise TiercnnError(f"{name} does not exist. Check the path.") from None
    except AttributeError:
        raise TiercnnError("Standard input is closed, or gives no bytes. Name a file.") from None
    except (OSError, ValueError) as error:
        raise TiercnnError(f"Cannot read {name}: {getattr(error, 'strerror', error)}.") from None
    whole = file if name != "-" and path.is_file() else None
    name = "standard input" if name == "-" else name
    source = Source(name, plain_suffix(name), _chunks(file, name, "a file"), resources, whole)
    for kind, (magic, _) in _PACKINGS.items():
        if re.match(magic, source.start):
            return Source(name, source.suffix, _unpacked(source, kind), resources, None, kind)
    return _unzipped(source) if source.start.startswith(b"PK\x03\x04") else source


def _chunks(file: Any, name: str, kind: str) -> Iterator[bytes]:
    with reading(name, kind):
        yield from iter(partial(file.read1, CHUNK_BYTES), b"")


def _unpacked(packed: Source, kind: str) -> Iterator[bytes]:
    """Every stream in turn. lzma.open, bz2.open and xopen stop quietly at padding or damage."""
    name, data, held, size, streams = packed.name, b"", bytearray(), 0, 0
    with reading(name, kind):
        while data or (data := packed.read(4096)):
            if not (data := data.lstrip(b"\0")):
                continue
            stream, streams = _PACKINGS[kind][1](), streams + 1
            while not stream.eof:
                held += (out := stream.decompress(data, CHUNK_BYTES))
                data = getattr(stream, "unconsumed_tail", b"")  # the others keep theirs
                limits.check_packing(name, packed.taken, size := size + len(out), streams)
                # Unpacking is far quicker than parsing, so a possible bomb waits for its verdict.
                may_be_bomb = 20 * packed.taken < size <= limits.PACKING_ALLOWANCE
                while len(held) >= CHUNK_BYTES and not may_be_bomb:
                    yield bytes(held[:CHUNK_BYTES])
                    del held[:CHUNK_BYTES]
                if not (out or data or stream.eof or (data := packed.read(4096))):
                    raise EOFError("it ends within a stream")
            data = stream.unused_data
    yield from _chunks(io.BytesIO(held), name, kind)


def _unzipped(source: Source) -> Source:
    """The one file inside a zip archive. A workbook, which is a zip too, is left as it is."""
    name, file, resources = source.name, source.whole(), source.resources
    with reading(name, "a zip archive or a workbook"):
        archive = resources.enter_context(zipfile.ZipFile(file))
        inner = [x for x in archive.namelist() if not re.search(r"^__MACOSX/|/$", x)]
        if any(x.startswith("xl/") for x in inner) or {"mimetype", "content.xml"} <= {*inner}:
            return source
        if len(inner) != 1:
            fault = f"{name} is an archive of several files ({listing(inner, 4)})."
            raise TiercnnError(f"{fault} Unpack it and name the ones to read.")
        member = archive.getinfo(inner[0])  # zipfile gives no more than its stated size
        limits.check_packing(name, member.compress_size, member.file_size)
        chunks = _chunks(resources.enter_context(archive.open(member)), name, "zip")
    return Source(name, plain_suffix(inner[0]), chunks, resources, None, "zip")

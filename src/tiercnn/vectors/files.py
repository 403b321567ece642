"""Word vector files: word2vec binary and text, GloVe and fastText .vec, told apart by content."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path

import numpy as np

from tiercnn.arrays import Floats
from tiercnn.errors import TiercnnError, counted, warn
from tiercnn.readers.sources.streams import open_source
from tiercnn.storage.output_file import replacing

Entry = tuple[bytes, bytes]  # a word and its vector, both as the file has them

_HEADER = re.compile(rb"\s*(\d{1,12})[ \t]+(\d{1,5})\s*")
_FASTTEXT_MODEL = (793712314).to_bytes(4, "little")
_LONGEST_LINE = 1 << 20
_LONGEST_WORD = 10_000


class VectorFile:
    """Iterates (word, raw vector) once. `parse` is apart, as most of a large file is not wanted."""

    def __init__(self, path: Path, file: io.BufferedReader) -> None:
        self._path, self._file = path, file
        first = file.readline(_LONGEST_LINE).removeprefix(b"\xef\xbb\xbf")
        if first.startswith(_FASTTEXT_MODEL):
            raise TiercnnError(
                f"{path} is a fastText model. Give the .vec file that comes with it."
            )
        header = _HEADER.fullmatch(first)
        self._promised = int(header[1]) if header else None
        self.depth = int(header[2]) if header else _numbers_at_end(first)
        self._opening = file.readline(_LONGEST_LINE) if header else first
        # A line of text with too few numbers is a fault to report, and no sign of binary.
        self._binary = bool(header) and _numbers_at_end(self._opening) < min(self.depth, 2)
        if not self.depth or not self._opening:
            raise TiercnnError(
                f"{path} holds no word vectors. Give word2vec (binary or text), GloVe or "
                "fastText .vec vectors, or a tiercnn model."
            )

    def __iter__(self) -> Iterator[tuple[str, bytes]]:
        count = broken = 0
        for word, raw in self._binary_entries() if self._binary else self._text_entries():
            count += 1
            try:
                spelling = word.decode()
            except UnicodeDecodeError:  # word2vec cuts long words at a byte
                broken += 1
                continue
            yield spelling, raw
        if broken:
            warn(f"{self._path}: skipped {counted(broken, 'word')} that are not whole UTF-8.")
        if self._promised not in (None, count):
            warn(f"{self._path}: the header counts {self._promised:,} words; there are {count:,}.")

    def parse(self, word: str, raw: bytes) -> Floats:
        try:
            with np.errstate(over="ignore"):
                vector = np.frombuffer(raw, "<f4") if self._binary else np.array(raw.split(), "f4")
        except ValueError:
            raise self._fault(word, "holds something that is not a number") from None
        if not np.isfinite(vector).all():
            raise self._fault(word, "holds nan or infinity")
        return vector

    def _text_entries(self) -> Iterator[Entry]:
        lines = iter(lambda: self._file.readline(_LONGEST_LINE), b"")
        for line in chain([self._opening], lines):
            if line := line.rstrip():
                # From the right, because a word may hold spaces.
                word, *numbers = line.rsplit(None, self.depth)
                if len(numbers) < self.depth:
                    if len(numbers) < self.depth - 1 or not line[:1].isspace():
                        raise self._cut_off(word)
                    continue  # the word is itself white space
                yield word, line[len(word) :]

    def _binary_entries(self) -> Iterator[Entry]:
        size, buffer, start = 4 * self.depth, self._opening, 0
        while True:
            space = buffer.find(b" ", start, start + _LONGEST_WORD)
            if 0 <= space < len(buffer) - size:
                yield buffer[start:space].lstrip(b"\r\n"), buffer[space + 1 : space + 1 + size]
                start = space + 1 + size
            elif len(buffer) - start <= _LONGEST_WORD + size and (more := self._file.read(1 << 20)):
                buffer, start = buffer[start:] + more, 0
            elif rest := buffer[start:].strip():
                raise self._cut_off(rest.partition(b" ")[0])
            else:
                return

    def _cut_off(self, word: bytes) -> TiercnnError:
        return self._fault(word.decode(errors="replace"), f"is cut off before {self.depth} numbers")

    def _fault(self, word: str, what: str) -> TiercnnError:
        return TiercnnError(
            f"{self._path}: the vector of {word[:40]!r} {what}. Download or make the file again."
        )


def _numbers_at_end(line: bytes) -> int:
    fields = line.split()[1:]
    for count, field in enumerate(reversed(fields)):
        try:
            float(field)
        except ValueError:
            return count
    return len(fields)


@contextmanager
def open_vectors(path: Path) -> Iterator[VectorFile]:
    with ExitStack() as stack:
        yield VectorFile(path, io.BufferedReader(open_source(str(path), stack)))


def write_vector_file(path: Path, words: Iterable[str], vectors: Floats) -> None:
    """word2vec binary if the name ends in .bin, else word2vec text."""
    with replacing(path) as file:
        file.write(b"%d %d\n" % vectors.shape)
        for word, vector in zip(words, vectors, strict=True):
            if path.suffix.lower() == ".bin":
                raw = vector.astype("<f4").tobytes()
            else:
                raw = " ".join(map(str, vector)).encode()
            file.write(b"%s %s\n" % (word.encode(), raw))

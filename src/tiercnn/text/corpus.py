"""Training texts and their tokens, kept on disk so that memory does not grow with the data."""

import mmap
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np

from tiercnn.arrays import Array
from tiercnn.scratch import scratch_file
from tiercnn.text.documents import Documents, Encoder, chunks

_BYTES_AT_ONCE = 1 << 18


class TextSpool(Sequence[str]):
    """A list of texts in a file. They are read, not mapped, so that they never stay in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets = array("q", [0])

    def append(self, text: str) -> None:
        written = self._file.write(text.encode(errors="surrogatepass"))
        self._offsets.append(self._offsets[-1] + written)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, row: Any) -> Any:
        return self._read(row, row + 1)[0]

    def __iter__(self) -> Iterator[str]:
        first, offsets = 0, self._offsets
        while first < len(self):
            stop = max(bisect_right(offsets, offsets[first] + _BYTES_AT_ONCE) - 1, first + 1)
            yield from self._read(first, stop)
            first = stop

    def _read(self, first: int, stop: int) -> list[str]:
        base = self._file.seek(self._offsets[first])
        data = self._file.read(self._offsets[stop] - base)
        self._file.seek(self._offsets[-1])
        bounds = pairwise(self._offsets[first : stop + 1])
        return [str(data[a - base : b - base], errors="surrogatepass") for a, b in bounds]


def build_corpus(
    texts: Iterable[str], encoder: Encoder, tiers: int, folder: Path | None
) -> Documents:
    """Tokenise once, into memory-mapped files in `folder` (None: the temporary folder)."""
    with ExitStack() as stack:
        tokens, sentences, documents = (stack.enter_context(scratch_file(folder)) for _ in range(3))
        for offsets in (sentences, documents):
            offsets.write(np.int64(0).tobytes())
        token_count = sentence_count = 0
        for chunk in chunks(texts, most_texts=2000, most_characters=200_000):
            part = encoder.for_tiers(chunk, tiers)
            tokens.write(part.tokens.tobytes())
            sentences.write((part.sentence_offsets[1:] + token_count).tobytes())
            documents.write((part.document_offsets[1:] + sentence_count).tobytes())
            token_count += len(part.tokens)
            sentence_count += len(part.sentence_offsets) - 1
        return Documents(
            mapped(tokens, np.int32), mapped(sentences, np.int64), mapped(documents, np.int64)
        )


def mapped(file: IO[bytes], dtype: type) -> Array:
    file.flush()
    if file.tell() == 0:  # an empty file cannot be mapped
        return np.empty(0, dtype)
    return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), dtype)

"""Decoded text whose beginning can be studied before it is read from the start."""

import io
from collections.abc import Iterator
from itertools import chain

from tiercnn.errors import warn
from tiercnn.readers import limits
from tiercnn.readers.decoding import Decoder
from tiercnn.readers.sources import Source

_HEAD_CHARACTERS = 200_000
_HEAD_LINES = 30
_MOST_HEAD_LINES = 5000


class TextStream:
    """`live` means that a writer awaits each answer, so only what has arrived is studied."""

    def __init__(self, source: Source, encoding: str | None, live: bool) -> None:
        self.name = source.name
        self.suffix = source.suffix
        self.live = live
        self.decoder = Decoder(source.name, encoding)
        self.head = ""
        self.head_is_all = False
        self._rest = self._decoded(source)
        while not self._head_suffices() and self.grow_head():
            pass

    def _decoded(self, source: Source) -> Iterator[str]:
        yield from self.decoder.decode(source.chunks)
        if self.decoder.doubt:
            warn(f"{self.name} {self.decoder.doubt}")

    def _head_suffices(self) -> bool:
        if self.live:
            return "\n" in self.head or "\r" in self.head[:-1]
        line_count = max(self.head.count("\n"), self.head.count("\r"))
        return len(self.head) >= _HEAD_CHARACTERS and line_count >= _HEAD_LINES

    def grow_head(self) -> bool:
        """Take in more text. False if there is no more, or no room for it."""
        if self.head_is_all or len(self.head) > limits.RECORD_CHARACTERS:
            return False
        # Doubling keeps repeated study of a long head linear.
        wanted = 1 if self.live and len(self.head) < _HEAD_CHARACTERS else len(self.head) + 1
        more = take(self._rest, wanted)
        self.head += more
        self.head_is_all = len(more) < wanted
        return True

    def head_lines(self) -> list[str]:
        """The first whole lines, with their endings."""
        reader = io.StringIO(self.head, newline="")
        lines = [line for _, line in zip(range(_MOST_HEAD_LINES), reader, strict=False)]
        if lines and not self.head_is_all and not lines[-1].endswith(("\n", "\r")):
            lines.pop()
        if max(map(len, lines), default=len(self.head)) > limits.RECORD_CHARACTERS:
            for _ in self.lines():  # raises at the long line, with its number
                pass
        return lines

    def filled_lines(self) -> list[str]:
        return [line for line in self.head_lines() if line.strip()]

    def chunks(self) -> Iterator[str]:
        step = _HEAD_CHARACTERS
        return chain(
            (self.head[at : at + step] for at in range(0, len(self.head), step)), self._rest
        )

    def lines(self) -> Iterator[str]:
        return chain.from_iterable(self._line_batches())

    def _line_batches(self) -> Iterator[list[str]]:
        unfinished: list[str] = []
        unfinished_size = lines_read = 0
        for chunk in self.chunks():
            if unfinished and unfinished[-1].endswith("\r"):  # perhaps half of a CRLF
                yield ["".join(unfinished) + ("\n" if chunk.startswith("\n") else "")]
                chunk = chunk.removeprefix("\n")
                unfinished, unfinished_size, lines_read = [], 0, lines_read + 1
            # Unlike str.splitlines, this leaves U+0085, U+2028 and form feeds inside their line.
            lines = io.StringIO(chunk, newline="").readlines()
            if lines and unfinished_size + len(lines[0]) > limits.RECORD_CHARACTERS:
                raise limits.record_too_long(f"{self.name}, line {lines_read + 1}")
            tail = lines.pop() if lines and not lines[-1].endswith("\n") else ""
            if lines:
                lines[0] = "".join(unfinished) + lines[0]
                unfinished, unfinished_size, lines_read = [], 0, lines_read + len(lines)
                yield lines
            if tail:
                unfinished.append(tail)
                unfinished_size += len(tail)
        if unfinished:
            yield ["".join(unfinished)]


def take(chunks: Iterator[str], size: int) -> str:
    """At least `size` characters, or all that are left."""
    taken = []
    while size > 0 and (chunk := next(chunks, None)) is not None:
        taken.append(chunk)
        size -= len(chunk)
    return "".join(taken)

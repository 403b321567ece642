"""A source as text, whose beginning can be studied before it is read from the start."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import chain, islice

from tiercnn.errors import TiercnnError, warn
from tiercnn.readers import limits
from tiercnn.readers.sources.streams import Source, open_source

_HEAD_CHARACTERS, _HEAD_LINES, MOST_HEAD_LINES = 200_000, 30, 5000
_EVIDENCE_BYTES = 8000  # on each side of the first byte that is not ASCII
_ENCODINGS = [  # not cp850, which the detector prefers for English with a few cp1252 accents
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("gb18030", "big5", "cp932", "euc_jp", "cp949", "koi8_r", "iso8859_2", "mac_roman"),
]

Say = Callable[[str, str], None]  # a file's name, and the encoding that is guessed


def warn_of_guess(name: str, encoding: str) -> None:
    warn(f"{name} is not UTF-8; read as {encoding}. If that is wrong, set --encoding.")


class TextStream:
    """`live` means that a writer awaits each answer, so only what has arrived is studied."""

    def __init__(
        self, source: Source, encoding: str | None, live: bool, doubt: Say = warn_of_guess
    ) -> None:
        self.name, self.suffix, self.live, self._doubt = source.name, source.suffix, live, doubt
        self.encoding, self.head, self.head_is_all = encoding or "utf-8", "", False
        self._rest = self._decoded(source.chunks, detect=encoding is None)
        while not self._head_suffices() and self.grow_head():
            pass
        # A lone CR ends a line only in a file where most lines end so.
        bare = re.sub(r'"[^"]*"', "", self.head) if "\r" in self.head else ""
        self.newline = "" if bare.count("\r") - bare.count("\r\n") > bare.count("\n") else "\n"

    def _decoded(self, chunks: Iterator[bytes], detect: bool) -> Iterator[str]:
        line, before = 1, b""
        # ASCII reads the same in every encoding, so the choice waits for the first other byte.
        for chunk in chunks if detect else ():
            if not chunk.isascii() or (not before and b"\0" in chunk):
                chunk += b"" if self.live and b"\n" in chunk[-4:] else next(chunks, b"")
                self._detect(before, chunk)
                chunks = chain([chunk], chunks)
                break
            line, before = line + chunk.count(b"\n"), chunk
            yield chunk.decode("ascii")
        decode = codecs.getincrementaldecoder(self.encoding)().decode
        try:
            for chunk in chain(filter(None, chunks), [b""]):
                text = decode(chunk, not chunk)
                yield text.lstrip("\ufeff") if line == 1 else text
                line += text.count("\n")
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].count(b"\n")
            raise TiercnnError(
                f"{self.name}, line {line}: these bytes are not {self.encoding}, or the file is "
                "cut off. Fix that line, or set --encoding to the file's own, such as cp1252."
            ) from None

    def _detect(self, before: bytes, chunk: bytes) -> None:
        import chardet

        first = len(before) + len(re.split(rb"[\0\x80-\xff]", chunk, maxsplit=1)[0])
        evidence = (before + chunk)[max(0, first - _EVIDENCE_BYTES) : first + _EVIDENCE_BYTES]
        # The detector would take UTF-8 with a damaged byte for another encoding.
        as_utf8 = (before + chunk)[first:].decode(errors="replace").removesuffix("\ufffd")
        faults = as_utf8.count("\ufffd")
        if b"\0" not in evidence and len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) >= max(
            faults + faults**2, 1
        ):
            return
        found = chardet.detect(evidence, include_encodings=_ENCODINGS, compat_names=False)
        if found["encoding"] is None:
            raise TiercnnError(f"{self.name} is not text. Give a table or text, or set --encoding.")
        self.encoding = codecs.lookup(found["encoding"]).name.removesuffix("-sig")
        if self.encoding not in ("utf-8", "utf-16", "utf-32"):
            self._doubt(self.name, self.encoding)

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
        self.head, self.head_is_all = self.head + more, len(more) < wanted
        return True

    def head_lines(self) -> list[str]:
        """The first whole lines, with their endings."""
        return list(islice(self._lines(iter([self.head]), self.head_is_all), MOST_HEAD_LINES))

    def chunks(self) -> Iterator[str]:
        return chain([self.head], self._rest)

    def lines(self) -> Iterator[str]:
        return self._lines(self.chunks(), True)

    def _lines(self, chunks: Iterator[str], to_the_end: bool) -> Iterator[str]:
        count, tail = 0, ""
        for chunk in chunks:
            lines = [tail + chunk]
            if "\n" in chunk or "\r" in chunk:
                # Unlike str.splitlines, this leaves U+0085, U+2028 and form feeds in their line.
                lines = io.StringIO(lines[0], newline=self.newline).readlines()
            if len(longest := max(lines, key=len)) > limits.RECORD_CHARACTERS:
                number = count + lines.index(longest) + 1
                raise limits.record_too_long(f"{self.name}, line {number}")
            if "\ufeff" in chunk:  # as when files are joined end to end
                lines = [line.lstrip("\ufeff") for line in lines]
            tail = "" if lines[-1].endswith("\n") else lines.pop()
            count += len(lines)
            yield from lines
        if tail and to_the_end:
            yield tail


def take(chunks: Iterator[str], size: int) -> str:
    """At least `size` characters, or all that are left."""
    taken = []
    while size > 0 and (chunk := next(chunks, None)) is not None:
        taken.append(chunk)
        size -= len(chunk)
    return "".join(taken)


def whole_text(name: str, encoding: str | None = None, doubt: Say = warn_of_guess) -> str:
    with ExitStack() as resources:
        stream = TextStream(open_source(name, resources), encoding, False, doubt)
        text = take(stream.chunks(), limits.RECORD_CHARACTERS + 1)
    if len(text) > limits.RECORD_CHARACTERS:
        raise limits.record_too_long(name)
    return text.replace("\r\n", "\n")

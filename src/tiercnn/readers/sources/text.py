"""A source as text, whose beginning can be studied before it is read from the start."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import chain

from tiercnn.errors import TiercnnError, warn
from tiercnn.readers import limits
from tiercnn.readers.layout import Layout, ReadOptions, Request
from tiercnn.readers.sources.streams import Source, open_source

_HEAD_CHARACTERS, _HEAD_LINES = 200_000, 30
_ENCODINGS = [  # not cp850, which the detector prefers for English with a few cp1252 accents
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("gb18030", "big5", "cp932", "euc_jp", "cp949", "koi8_r", "iso8859_2", "mac_roman"),
]
Guess = Callable[[str, bytes], str]  # from a file's name and some of its bytes to their encoding


def is_utf8(sample: bytes) -> bool:
    """Or very nearly: the detector would take UTF-8 with a damaged byte for another encoding."""
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(sample)
    faults, accents = text.count("\ufffd"), len(text) - len(text.encode("ascii", "ignore"))
    is_valid = sample.isascii() or accents >= max(1, faults + faults**2)
    return is_valid and b"\0" not in sample[:8000]


def guess_encoding(name: str, sample: bytes) -> str:
    import chardet

    first = len(re.split(rb"[\0\x80-\xff]", sample, maxsplit=1)[0])
    evidence = sample[max(0, first - 8000) : first + 8000]
    found = chardet.detect(evidence, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    if found is None:
        raise TiercnnError(f"{name} is not text. Give a table or text, or set --encoding.")
    if (found := codecs.lookup(found).name) not in ("utf-8", "utf-16", "utf-32"):
        warn(f"{name} is not UTF-8; read as {found}. If that is wrong, set --encoding.")
    return found


class Text:
    def __init__(self, source: Source, request: Request, guess: Guess = guess_encoding) -> None:
        self.name, self.suffix, self.head, self.is_all = source.name, source.suffix, "", False
        # Where a writer may await each answer, only what has arrived is studied.
        self.live = not (source.file or source.compression or request.needs_labels)
        self.encoding = (told := request.options.encoding) or "utf-8"
        chunks = source.echoed() if request.keeps_bytes else source.chunks
        self._rest = filter(None, self._decoded(chunks, None if told else guess))
        self.grow_head(0 if self.live else _HEAD_CHARACTERS, 1 if self.live else _HEAD_LINES)

    def _decoded(self, chunks: Iterator[bytes], guess: Guess | None) -> Iterator[str]:
        line, before, decoder = 1, b"", codecs.getincrementaldecoder(self.encoding)()
        for chunk in chain(filter(None, chunks), [b""]):
            # ASCII reads the same in every encoding, so the choice waits for the first other byte.
            if guess and (not chunk.isascii() or (not before and b"\0" in chunk)):
                chunk += b"" if self.live and b"\n" in chunk[-4:] else next(chunks, b"")
                self.encoding = "utf-8" if is_utf8(chunk) else guess(self.name, before + chunk)
                guess, decoder = None, codecs.getincrementaldecoder(self.encoding)()
            try:
                text, before = decoder.decode(chunk, not chunk), chunk
            except UnicodeError as error:
                line += chunk[: getattr(error, "start", 0)].count(b"\n")
                fault = f"{self.name}, line {line}: these bytes are not {self.encoding}."
                remedy = "Fix that line, or set --encoding to the file's own, such as cp1252."
                raise TiercnnError(f"{fault} {remedy}") from None
            yield text.lstrip("\ufeff") if line == 1 else text
            line += text.count("\n")

    def take(self, size: int) -> str:
        """From after the head: what comes next, and more up to `size`. Empty only at the end."""
        taken = [next(self._rest, "")]
        while (size := size - len(taken[-1])) > 0 and taken[-1]:
            taken.append(next(self._rest, ""))
        return "".join(taken)

    def grow_head(self, characters: int, lines: int) -> None:
        """Until it has as many of both, or has no more room."""
        while not self.is_all and len(self.head) <= limits.RECORD_CHARACTERS:
            ends = max(self.head.count("\n"), self.head.count("\r", 0, -1))
            if len(self.head) >= characters and (ends >= lines or self.head[:3] == '[{"'):
                break
            more = self.take(len(self.head) - _HEAD_CHARACTERS)  # doubling keeps this linear
            self.head, self.is_all = self.head + more, not more
        # A lone CR ends a line only in a file where most lines end so.
        bare = re.sub(r'"[^"]*"', "", self.head) if "\r" in self.head else ""
        self.newline = "" if bare.count("\r") - bare.count("\r\n") > bare.count("\n") else "\n"
        self.head_lines = list(self.lines(only_head=True))  # the whole ones, with their endings

    def lines(self, only_head: bool = False) -> Iterator[str]:
        count, tail = 0, ""
        for chunk in chain([self.head], () if only_head else self._rest):
            lines = [tail + chunk]
            if "\n" in chunk or "\r" in chunk:
                # Unlike str.splitlines, this leaves U+0085, U+2028 and form feeds in their line.
                lines = io.StringIO(lines[0], newline=self.newline).readlines()
            if not only_head:  # that may be one line of JSON, whose values count instead
                at = lines.index(max(lines, key=len))
                limits.check_record(f"{self.name}, line {count + at + 1}", len(lines[at]))
            if "\ufeff" in chunk:  # as when files are joined end to end
                lines = [line.lstrip("\ufeff") for line in lines]
            tail = "" if lines[-1].endswith("\n") else lines.pop()
            count += len(lines)
            yield from lines
        if tail and (self.is_all or not only_head):
            yield tail


def whole_text(name: str, encoding: str | None = None, guess: Guess = guess_encoding) -> str:
    with ExitStack() as resources:
        request = Request(ReadOptions(encoding=encoding), Layout(), needs_labels=True)
        text = Text(open_source(name, resources), request, guess)
        whole = text.head + text.take(limits.RECORD_CHARACTERS + 1)
    limits.check_record(name, len(whole))
    return whole.replace("\r\n", "\n")

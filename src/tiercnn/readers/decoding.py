"""Bytes -> text. UTF-8 is assumed until a byte says otherwise, however late that comes."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from tiercnn.errors import TiercnnError, counted

_BYTE_ORDER_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16's, with which it begins
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_FOREIGN_FILES = [
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\x00|MM\x00\*", "a picture"),
    (rb"%PDF-", "a PDF document"),
    (rb"\xd0\xcf\x11\xe0", "an old or password-protected Office file"),
    (rb"SQLite format 3\x00", "an SQLite database"),
    (rb"ARROW1\x00", "an Arrow file"),
]
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1c\x1d]")
# The surrogateescape handler turns each byte that is not UTF-8 into one of these.
_STRAY = re.compile("[\udc80-\udcff]")
_STRAY_AS_CP1252 = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(0x80, 0x100)
}


class Decoder:
    """Decodes one file. `doubt` says afterwards what had to be guessed."""

    def __init__(self, name: str, encoding: str | None) -> None:
        self.name = name
        self.encoding = encoding or "utf-8"
        self._settled = encoding is not None
        self._guessed = False
        self._line = 1
        self._multibyte_characters = 0
        self._strays = 0
        self._first_stray_line = 0

    @property
    def doubt(self) -> str | None:
        if self._guessed:
            return f"is not UTF-8; read as {self.encoding}. If that is wrong, set --encoding."
        if self._strays:
            return (
                f"is UTF-8 but for {counted(self._strays, 'byte')} (first at line "
                f"{self._first_stray_line}), read as cp1252. If that is wrong, set --encoding."
            )
        return None

    def decode(self, chunks: Iterable[bytes]) -> Iterator[str]:
        rest = iter(chunks)
        start = next(rest, b"")
        self._inspect(start)
        rest = chain([start], rest)
        at_start = True
        for text in self._decode_settled(rest) if self._settled else self._decode_utf8(rest):
            if at_start and text:
                at_start = False
                text = text.lstrip("\ufeff")
                self._refuse_binary(text[:4096])
            self._line += text.count("\n")
            if text:
                yield text

    def _inspect(self, start: bytes) -> None:
        for magic, kind in _FOREIGN_FILES:
            if re.match(magic, start, re.DOTALL):
                raise TiercnnError(
                    f"{self.name} is {kind}, which cannot be read. "
                    "Give CSV, TSV, JSON Lines, Parquet, .xlsx or plain text."
                )
        if self._settled:
            return
        marked = next((name for mark, name in _BYTE_ORDER_MARKS if start.startswith(mark)), None)
        if found := marked or _unmarked_utf16(start[:4096]):
            self.encoding, self._settled, self._guessed = found, True, not marked

    def _refuse_binary(self, start: str) -> None:
        if len(_CONTROL.findall(start)) > max(2, len(start) // 25):
            raise TiercnnError(
                f"{self.name} is not text: it is full of control characters. "
                "Give CSV, TSV, JSON Lines, Parquet, .xlsx or plain text, or set --encoding."
            )

    def _decode_settled(self, chunks: Iterator[bytes]) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(self.encoding)()
        try:
            for chunk in chunks:
                yield decoder.decode(chunk)
            yield decoder.decode(b"", final=True)
        except UnicodeError as error:
            line = self._line
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].count(b"\n")
            raise TiercnnError(
                f"{self.name}, line {line}: these bytes are not {self.encoding}, "
                "or the file is cut off. Set --encoding to the file's own."
            ) from None

    def _decode_utf8(self, chunks: Iterator[bytes]) -> Iterator[str]:
        unfinished = b""
        for chunk in chain(filter(None, chunks), [b""]):
            data = unfinished + chunk
            text, used = codecs.utf_8_decode(data, "surrogateescape", not chunk)
            unfinished = data[used:]
            if not text.isascii():
                strays = used - len(text.encode("utf-8", "ignore"))
                multibyte = len(text) - len(text.encode("ascii", "ignore")) - strays
                # Other encodings make valid UTF-8 by chance, but less often than not.
                if strays > multibyte and not self._multibyte_characters:
                    self._refuse_binary(text[:4096])
                    self.encoding, self._guessed = _guess_encoding(data), True
                    yield from self._decode_settled(chain([data], chunks))
                    return
                self._multibyte_characters += multibyte
                text = self._mend_strays(text, strays)
            yield text

    def _mend_strays(self, text: str, count: int) -> str:
        if not count:
            return text
        if not self._strays:
            self._first_stray_line = self._line + _STRAY.split(text, 1)[0].count("\n")
        self._strays += count
        return text.translate(_STRAY_AS_CP1252)


def _unmarked_utf16(start: bytes) -> str | None:
    """Spaces, digits and delimiters put a zero in every second byte."""
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) < max(3, len(start) // 20) or min(even, odd) * 5 > max(even, odd):
        return None
    return "utf-16-be" if even > odd else "utf-16-le"


def _guess_encoding(data: bytes) -> str:
    """Prefer cp1252: detectors mistake a few accents in English for all sorts of things."""
    evidence = b"\n".join(line for line in data.splitlines() if not line.isascii())[:32_000]
    high = len(re.findall(rb"[\x80-\xff]", evidence))
    in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{3,}", evidence)))
    # In cp1252 these are symbols, rare capitals or unassigned, and so seldom follow a letter.
    misplaced = len(
        re.findall(rb"[a-z][\x81-\x84\x86-\x90\x9d\x9f\xa1-\xa8\xaf\xb1\xb3\xb9][a-z ]", evidence)
    )
    if in_runs * 2 < high and misplaced * 8 < high:
        return "cp1252"

    from charset_normalizer import from_bytes

    # The last line may end inside a character.
    best = from_bytes(evidence.rpartition(b"\n")[0] or evidence, cp_isolation=_LEGACY).best()
    return best.encoding if best else "cp1252"


_LEGACY = [
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("gb18030", "big5", "cp932", "euc_jp", "cp949", "koi8_r", "iso8859_2", "mac_roman", "cp850"),
]

"""JSON text -> its values one at a time: those of JSON Lines, or the items of one array."""

import json
import re
from collections.abc import Iterator
from typing import Any

from tiercnn.errors import TiercnnError
from tiercnn.readers import limits
from tiercnn.readers.table import Tally
from tiercnn.readers.text_stream import TextStream, take

_SPACE = re.compile(r"[\s\ufeff]*")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_LINE_END = re.compile(r"[\r\n]")


class JsonValues:
    def __init__(self, stream: TextStream) -> None:
        self._name = stream.name
        self._chunks = stream.chunks()
        self._live = stream.live
        self._decode = json.JSONDecoder().raw_decode
        self._buffer = ""
        self._at = 0
        self._line = 1
        self._broken_characters = Tally()

    def values(self, in_array: bool) -> Iterator[tuple[int, Any]]:
        """Each value, after the line on which it begins."""
        if in_array:
            yield from self._items()
        else:
            while character := self._peek():
                if character == ",":
                    self._at += 1
                else:
                    yield self._line, self._value()
        self._broken_characters.report(
            self._name, "replaced halves of Unicode characters with U+FFFD in {rows}"
        )

    def _items(self) -> Iterator[tuple[int, Any]]:
        while self._peek():  # several arrays may follow one another
            self._expect("[")
            while self._peek() != "]":
                yield self._line, self._value()
                if self._peek() != "]":
                    self._expect(",")
            self._expect("]")

    def _expect(self, character: str) -> None:
        if self._peek() != character:
            raise self._invalid(self._line, f"Expecting {character!r}")
        self._at += 1

    def _peek(self) -> str:
        """The next character that is not white space, or '' at the end."""
        while True:
            if space := _SPACE.match(self._buffer, self._at):
                self._advance(space.end())
            if self._at < len(self._buffer) or not self._refill():
                return self._buffer[self._at : self._at + 1]

    def _advance(self, end: int) -> None:
        self._line += self._buffer.count("\n", self._at, end)
        self._at = end

    def _refill(self) -> bool:
        held = len(self._buffer) - self._at
        if held > limits.RECORD_CHARACTERS:
            raise self._too_long()
        # Doubling keeps the repeated parsing of a long value linear.
        wanted = min(held, limits.RECORD_CHARACTERS - held) + 1
        more = take(self._chunks, 1 if self._live and held < 200_000 else wanted)
        self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)

    def _value(self) -> Any:
        value, end = self._parse()
        source = self._buffer[self._at : end]
        if len(source) > limits.RECORD_CHARACTERS:
            raise self._too_long()
        if source.count("[") + source.count("{") > limits.JSON_DEPTH and _is_too_deep(value):
            raise self._too_deep()
        if _SURROGATE_ESCAPE.search(source):
            mended, count = _SURROGATE.subn("\ufffd", json.dumps(value, ensure_ascii=False))
            if count:
                value = json.loads(mended)
                self._broken_characters.add(self._line)
        self._advance(end)
        return value

    def _parse(self) -> tuple[Any, int]:
        while True:
            try:
                return self._decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                line = self._line + self._buffer.count("\n", self._at, error.pos)
                # No token spans lines, so more text cannot mend a fault with a line end after it.
                if _LINE_END.search(self._buffer, error.pos) or not self._refill():
                    if error.msg.startswith("Expecting") and line == self._line + 1:
                        line = self._line  # a line cut short is noticed only on the next
                    raise self._invalid(line, error.msg.removesuffix(" at")) from None
            except RecursionError:
                raise self._too_deep() from None
            except ValueError:
                raise self._invalid(self._line, "A number has too many digits") from None

    def _invalid(self, line: int, cause: str) -> TiercnnError:
        return TiercnnError(
            f"{self._name}, line {line} is not valid JSON, or is cut off ({cause}). "
            "Mend it, or set --format if the file is not JSON."
        )

    def _too_long(self) -> TiercnnError:
        place = f"{self._name}, line {self._line}"
        return limits.record_too_long(place, "Write one JSON object a row, as JSON Lines.")

    def _too_deep(self) -> TiercnnError:
        return TiercnnError(
            f"{self._name}, line {self._line}: JSON is nested over {limits.JSON_DEPTH} deep, "
            "which is the limit. Flatten it."
        )


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.JSON_DEPTH):
        level = [
            child
            for parent in level
            if isinstance(parent, list | dict)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, list | dict)
        ]
    return bool(level)

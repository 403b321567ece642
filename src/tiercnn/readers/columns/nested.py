"""Fields inside a record's objects and lists, as more columns of its table."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import jmespath

from tiercnn.errors import announce, listing
from tiercnn.readers.columns.exports import EXPORTS, Export
from tiercnn.readers.table import Cells, Row, Table, Tally, cell_text

_RECORDS_SEARCHED = 100


class Fields:
    """The paths into one table's records."""

    def __init__(self, table: Table) -> None:
        self._table, self._own = table, table.columns
        self._lengths = Counter[str]()  # of each nested field's values, in the first records
        self.names: dict[str, str] = {}  # from a path to its last key
        for cells in table.sample[:_RECORDS_SEARCHED]:
            for name, cell in zip(self._own, cells, strict=True):
                if isinstance(cell, dict | list):
                    self._note(cell, _quoted(name), "")

    def _note(self, value: Any, path: str, key: str) -> None:
        if isinstance(value, dict):
            for inner, part in value.items():
                self._note(part, f"{path}.{_quoted(inner)}", inner)
        elif isinstance(value, list) and value and isinstance(value[-1], dict):
            for item in value:
                self._note(item, f"{path}[]", key)
        elif key and value is not None:
            self._lengths[path] += len(cell_text(value) or "")
            self.names[path] = key

    def named(self, test: Callable[[str], bool]) -> list[str]:
        """The paths whose last key passes, the longest values first."""
        return [path for path, _ in self._lengths.most_common() if test(self.names[path])]

    def length(self, path: str) -> float:
        return self._lengths[path] / min(len(self._table.sample), _RECORDS_SEARCHED)

    @property
    def offer(self) -> str:
        """For the end of a message that asks for a column."""
        return f" Nested fields serve too: {listing(self.names, 20)}." if self.names else ""

    def _reader(self, path: str) -> Callable[[Cells], Any]:
        search = jmespath.compile(path).search

        def read(cells: Cells) -> Any:
            with suppress(
                jmespath.exceptions.JMESPathError, TypeError
            ):  # a record of another shape
                return search(dict(zip(self._own, cells, strict=False)))

        return read

    def _sampled(self, path: str) -> list[Any]:
        return list(map(self._reader(path), self._table.sample))

    def add(self, path: str) -> int | None:
        """The position of a path's column. None if it is no path, or leads nowhere."""
        with suppress(jmespath.exceptions.JMESPathError):
            if any(x is not None for x in self._sampled(path)):
                return self._table.add_column(path, self._reader(path))
        return None

    def export(self) -> Export | None:
        """The labelling tool's format that the records have."""
        for export in EXPORTS:
            found = self._sampled(export.test) if {*export.keys.split()} <= {*self._own} else []
            if 2 * sum(map(bool, found)) > len(found):
                return export
        return None

    def add_texts(self, export: Export) -> list[int]:
        """The positions of the columns that may hold an export's text."""
        inside = [path for path in self.names if path.rpartition(".")[0] == export.text]
        return [at for path in inside or [export.text] if (at := self.add(path)) is not None]

    def add_answers(self, export: Export, wanted: list[str]) -> list[int]:
        """The positions of new columns, one a question. Each takes its name from any other.

        The `wanted` questions stand in where the first records answer none.
        """
        table, added = self._table, []
        asked = dict.fromkeys(x for found in self._sampled(export.questions) for x in found or ())
        for question in [x for x in asked if isinstance(x, str)] or wanted:
            # Q is the question's own field, and Q_STATUS the one that Argilla puts beside it.
            spelled = {"Q": json.dumps(question), "Q_STATUS": json.dumps(f"{question}.status")}
            path = re.sub(r"\bQ\w*", lambda x: spelled[x[0]], export.answers)  # noqa: B023
            if any(isinstance(x, str) for x in self._sampled(path)):
                continue  # lists that were saved as text, which label cells may be
            table.columns = [f"{x} " if x == question else x for x in table.columns]
            added.append(table.add_column(question, self._reader(path)))
            _settle(table, added[-1], export.separator if table.delimiter else "")
        if added:
            announce(f"{table.name}: labels are in the form of {export.tool}.")
        return added


def _settle(table: Table, at: int, separator: str) -> None:
    """Put the commonest answer, or the last of those, in place of each list of answers."""
    disputed = Tally()

    def settled(number: int, cells: Cells) -> Cells:
        answers = [x for x in cells[at] or () if x is not None]
        answers = [x for x in answers if x != []] or answers  # an empty one may be no answer
        answers = [_as_labels(answer, separator) for answer in answers]
        answers = [sorted(x, key=str) if answers[1:] and type(x) is list else x for x in answers]
        if number and any(answer != answers[0] for answer in answers):
            disputed.add(number)
        return [*cells[:at], max(answers[::-1], key=answers.count, default=None), *cells[at + 1 :]]

    def rows(given: Iterator[Row]) -> Iterator[Row]:
        yield from ((number, settled(number, cells)) for number, cells in given)
        said = f"took the commonest answer to {table.columns[at]!r} in {{rows}} with several"
        disputed.report(table.name, said, table.unit)

    table.sample = [settled(0, cells) for cells in table.sample]
    table.rows = rows(table.rows)


def _as_labels(answer: Any, separator: str) -> Any:
    parts = answer.split(separator) if separator and isinstance(answer, str) else [""]
    return parts if all(x and x == x.strip() for x in parts) else answer  # not "C# code"


def _quoted(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else json.dumps(key, ensure_ascii=False)

"""One pass over a table: texts go to a sink as they come, and each distinct label is held once."""

from array import array
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any, Protocol

from tiercnn.errors import TiercnnError, announce, counted
from tiercnn.readers.labels import cells
from tiercnn.readers.labels.cells import Labels
from tiercnn.readers.labels.class_names import NameList
from tiercnn.readers.labels.spellings import label_key
from tiercnn.readers.layout import Layout
from tiercnn.readers.origins import Origins
from tiercnn.readers.table import Choice, Table, Tally, is_blank


class TextSink(Protocol):
    def append(self, text: str, /) -> None: ...


class CellReader:
    """Reads label cells, less the ignored labels. A row that has only those has no label."""

    def __init__(self, separator: str | None, ignored: Iterable[str], model: Layout) -> None:
        self._separator, self._ignored = separator, set(map(label_key, ignored))
        known = [*model.labels, *model.class_names] if model.multi_label and not separator else []
        self._known = set(map(label_key, known))
        self.met: set[str] = set()  # the keys of the ignored labels that occur

    def read(self, cell: Any, marked_columns: list[str] | None) -> Labels | dict[str, float] | None:
        if marked_columns:
            given = cells.marked_labels(marked_columns, cell)
        else:
            given = cells.read_cell(cell, self._separator)
        if self._known and type(given) is tuple:
            given = cells.split_into_known(given, self._known)
        if not (given and self._ignored and (met := self._ignored & {*map(label_key, given)})):
            return given
        self.met |= met
        kept = tuple(label for label in given if label_key(label) not in met)
        if isinstance(given, cells.Marks) and kept:
            return cells.Marks.of(
                {x: x in kept for x in given.stated if label_key(x) not in self._ignored}
            )
        if isinstance(given, tuple):
            return kept or None
        if max(given, key=given.__getitem__) not in kept:
            return None
        total, left = sum(given.values()), sum(given[label] for label in kept)
        scale = total / left if abs(total - 1) < 0.02 else 1  # one distribution stays one
        return {label: min(given[label] * scale, 1.0) for label in kept}


class FileLabels:
    def __init__(self, origins: Origins | None) -> None:
        self._origins = origins
        self.distinct: list[Labels] = []
        self.stated: list[Labels | None] = []  # for each of those that has marks of yes and no
        self.first_places: list[str] = []  # of those
        self.last_row = "", ""  # its place and its text
        self.codes = array("I")  # each row's place in `distinct`
        self.soft: dict[int, dict[str, float]] = {}  # by row; `distinct` has the likeliest label
        self.name_list: NameList | None = None
        self.unlabelled, self.null_texts, self.blank_texts = Tally(), Tally(), Tally()

    @property
    def keys(self) -> set[str]:
        return {label_key(label) for labels in self.distinct for label in labels}

    def counts(self) -> Counter[str]:
        counts = Counter[str]()
        for code, rows in Counter(self.codes).items():
            counts.update(dict.fromkeys(self.distinct[code], rows))
        return counts

    def read(
        self, table: Table, choice: Choice, marks: bool, reader: CellReader, sinks: list[Any]
    ) -> None:
        """`sinks` take the labelled texts, and any second one the others."""
        columns, at = [table.columns[at] for at in choice.labels], choice.labels[0]
        seen: dict[Hashable, Any] = {}
        code_of: dict[Hashable, int] = {}
        labels: Any
        last = 0, ""
        if self._origins:
            self._origins.begin(table)
        for count, (number, row) in enumerate(table.rows, 1):
            cell = [row[at] for at in choice.labels] if marks else row[at]
            if (labels := seen.get(key := cell if type(cell) is str else (repr(cell),))) is None:
                try:
                    read = reader.read(cell, columns if marks else None)
                except TiercnnError as error:
                    raise TiercnnError(f"{table.place(number)}: {error}") from None
                labels = read if isinstance(read, dict) else seen.setdefault(key, read)
            text = table.text_of(number, row, choice.text)
            if labels is None:
                if not is_blank(row):
                    self.unlabelled.add(number)
                    for sink in sinks[1:]:
                        sink.append(text or "")
                continue
            if text is None:
                self.null_texts.add(number)
                continue
            if not text or text.isspace():
                self.blank_texts.add(number)
            if type(labels) is dict:
                self.soft[len(self.codes)], labels = labels, (max(labels, key=labels.__getitem__),)
            stated = None if type(labels) is tuple else labels.stated
            if (code := code_of.setdefault((labels, stated), len(code_of))) == len(self.distinct):
                self.stated.append(stated)
                self.distinct.append(labels)
                self.first_places.append(table.place(number))
            self.codes.append(code)
            last = number, text
            sinks[0].append(text)
            if self._origins:
                self._origins.add(count, number, row)
        self.last_row = table.place(last[0]), last[1]
        self._finish(table, keeps_unlabelled=len(sinks) > 1)

    def _finish(self, table: Table, keeps_unlabelled: bool) -> None:
        name, unit = table.name, table.unit
        if self.soft and (odd := [x for row in self.distinct for x in row if x.startswith("{")]):
            raise TiercnnError(
                f"{name}: {odd[0][:200]} is not a number for each label. Correct it."
            )
        self.distinct = cells.unbracketed(self.distinct) or self.distinct
        if marked := cells.positions_of_ones(self.distinct):
            announce(f"{name}: the labels are lists of 0 and 1, so each 1's position is a label.")
            self.distinct = marked
        if not keeps_unlabelled:
            self.unlabelled.report(name, "skipped {rows} with no label", unit)
        elif self.unlabelled.count:
            announce(f"{name}: {counted(self.unlabelled.count, 'row')} of unlabelled text.")
        self.null_texts.report(name, "skipped {rows} with a null text", unit)
        self.blank_texts.report(name, "kept {rows} with a blank text", unit)

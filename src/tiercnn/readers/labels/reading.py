"""One pass over a table: texts go to a sink as they come, and each distinct label is held once."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from tiercnn.errors import TiercnnError, announce, counted
from tiercnn.readers.labels import cells, class_names, scores
from tiercnn.readers.labels.spellings import label_key
from tiercnn.readers.layout import Layout
from tiercnn.readers.table import Cells, Table, is_blank

_SHOWN = "format", "encoding", "delimiter", "quote", "sheet", "header_rows"  # even if unset


class Origins:
    """Where each usable row came from, in files or a list, so that a finding leads back to it."""

    def __init__(self, keep: Sequence[str] = (), positions: Iterable[int] = ()) -> None:
        self.kept: list[str] = []  # the names of the columns in `keep`, as the first file has them
        self._keep, self._cells = keep, list[list[Any]]()
        self._files, self.has_several_files = [("", "row")], False  # names and units; 0 is a list
        self._places = array("q", (x for at in positions for x in (0, at + 1, 0)))

    def begin(self, table: Table) -> None:
        columns = table.kept(self._keep)
        table.used = set() if columns else table.used
        self.kept, self._getters = self.kept or columns, list(map(table.getter, columns))
        self._files.append((table.name, table.unit))
        self.has_several_files = len(self._files) > 2

    def add(self, row: int, line: int, cells: Cells) -> None:
        self._places.extend((len(self._files) - 1, row, line))
        if self.kept:
            self._cells.append([get(cells) for get in self._getters])

    def keep(self, entries: list[int]) -> None:
        self._places = array("q", (x for at in entries for x in self._places[3 * at : 3 * at + 3]))
        self._cells = [self._cells[entry] for entry in entries] if self._cells else []

    def place(self, entry: int) -> dict[str, Any]:
        """Its `row` from 1, its `line` in a text file, its `file` among several, and kept cells."""
        file, row, line = self._places[3 * entry : 3 * entry + 3]
        name, unit = self._files[file]
        found: dict[str, Any] = {"row": row} | ({"line": line} if unit == "line" else {})
        found |= {"file": name} if self.has_several_files else {}
        return found | dict(zip(self.kept, self._cells[entry] if self.kept else (), strict=False))


class FileLabels:
    def __init__(self, table: Table, model: Layout, texts: Any, unlabelled: Any, origins: Any):
        self.name, self.layout, self._unlabelled = table.name, table.layout, unlabelled
        self.compression = table.source and table.source.compression
        self.codes = array("I")  # each row's place in `distinct`
        self.first: dict[cells.Given, tuple[int, str]] = {}  # the code and place of each of those
        self.lacking = Counter[str]()  # the rows with "no label", "a null text" or "a blank text"
        self.ignored, self.met = set(map(label_key, self.layout.ignored_labels)), set[str]()
        splits = model.multi_label and not self.layout.label_separator
        self._known = {label_key(x) for x in (*model.labels, *model.class_names) if splits}
        if origins:
            origins.begin(table)
        first, *_ = getters = list(map(table.getter, self.layout.label_names))
        code_of, are_marks, last = dict[Any, int](), self.layout.label_columns, (0, "")
        for count, (table.number, row, text) in enumerate(table.texts(), 1):  # noqa: B020
            cell = [get(row) for get in getters] if are_marks else first(row)
            code = code_of.get(key := cell if type(cell) is str else (repr(cell),))
            if code is None or not text or text.isspace():
                if is_blank(row.values()) or (code := self._code(table, cell, text)) is None:
                    continue
                code_of[key] = code
            self.codes.append(code)
            texts.append(text)
            last = table.number, text or ""
            if origins:
                origins.add(count, table.number, row)
        if self._unlabelled is not None and (bare := self.lacking["no label"]):
            announce(f"{self.name}: {counted(bare, 'row')} of unlabelled text.")
        self.distinct = cells.respelled_lists(self.name, list(self.first))
        self.last_row = table.place(last[0]), last[1]
        self.layout = self.layout.but(encoding=table.text and table.text.encoding)
        self.keys = {label_key(label) for given in self.distinct for label in given.labels}
        self.names = table.class_names.get(str(self.layout.label_column), ()), self.name
        if self.layout.label_column and class_names.are_numbers(self.keys) and not self.names[0]:
            self.names = class_names.list_beside(self.name)

    def _code(self, table: Table, cell: Any, text: str | None) -> int | None:
        """For a new label, or a row that lacks something. None if the row cannot be used."""
        marks, separator = self.layout.label_columns, self.layout.label_separator
        try:
            given = cells.read_marks(marks, cell) if marks else cells.read_cell(cell, separator)
        except TiercnnError as error:
            raise table.error(str(error), table.number) from None
        if given and self._known and not given.shares:
            given = cells.Given(cells.split_into_known(given.labels, self._known))
        if given and (met := self.ignored & {*map(label_key, dict(given.shares) or given.labels)}):
            self.met, given = self.met | met, given.without(met)
        if given is None or text is None or not text.strip():
            lack = "no label" if not given else "a null text" if text is None else "a blank text"
            self.lacking[lack] += 1
            if given is None and self._unlabelled is not None:
                self._unlabelled.append(text or "")
            else:
                verb = "kept" if "blank" in lack else "skipped"
                table.note(table.number, f"{verb} {{rows}} with {lack}")
        if given is None or text is None:
            return None
        return self.first.setdefault(given, (len(self.first), table.place(table.number)))[0]

    def scores(self) -> list[float]:
        places = {given.labels[0]: place for given, (_, place) in self.first.items()}
        # Spreadsheets separate cells by semicolons where the comma is the decimal mark.
        score_of = scores.scores_of(places, has_decimal_commas=self.layout.delimiter == ";")
        if rows := [score_of[self.distinct[code].labels[0]] for code in self.codes]:
            scores.check_is_no_total(*self.last_row, rows)
        return rows

    def to_dict(self) -> dict[str, Any]:
        layout = self.layout
        found = {"path": self.name, "compression": self.compression, "rows": len(self.codes)}
        found |= {key: getattr(layout, key) for key in (*_SHOWN, *layout.to_json())}
        header = bool(layout.header_rows) if layout.header_rows or layout.column_count else None
        return found | {"header": header, "label_column": " + ".join(layout.label_names)}

"""One pass over a table: texts go to a sink as they come, and each distinct label is held once."""

from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from tiercnn.errors import TiercnnError, announce, counted, listing
from tiercnn.readers.labels import cells, class_names
from tiercnn.readers.labels.spellings import label_key
from tiercnn.readers.layout import Layout
from tiercnn.readers.table import Cells, Rows, Table, cell_text, is_blank

_SHOWN = "format", "encoding", "delimiter", "quote", "sheet", "header_rows"  # even if unset


class Origins:
    """Where each usable row came from, in files or a list, so that a finding leads back to it."""

    def __init__(self, keep: Sequence[str] = (), positions: Iterable[int] = ()) -> None:
        self.kept: list[str] = []  # the names of the columns in `keep`, as the first file has them
        self._keep, self._columns, self._cells = keep, list[str](), list[list[Any]]()
        self._files, self.has_several_files = [("", "row")], False  # names and units; 0 is a list
        self._places = array("q", (x for at in positions for x in (0, at + 1, 0)))

    def begin(self, table: Table) -> None:
        self._columns = table.kept(self._keep)
        table.used = table.used and table.used | {*self._columns}
        self.kept = self.kept or self._columns
        self._files.append((table.name, table.unit))
        self.has_several_files = len(self._files) > 2

    def add(self, row: int, line: int, cells: Cells) -> None:
        self._places.extend((len(self._files) - 1, row, line))
        if self._columns:
            self._cells.append([cells[name] for name in self._columns])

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
    def __init__(self, table: Table, model: Layout, split: str | None) -> None:
        self.name, self.layout, self._split = table.name, table.layout, split
        self.compression = table.source and table.source.compression
        self.codes = array("I")  # each row's place in `distinct`
        self.first_places: list[str] = []  # of each of those
        self.lacking = Counter[str]()  # the rows with "no label", "a null text" or "a blank text"
        self.ignored, self.met = set(map(label_key, self.layout.ignored_labels)), set[str]()
        splits = model.multi_label and not self.layout.label_separator
        self._known = {label_key(x) for x in (*model.labels, *model.class_names) if splits}

    def read(self, table: Table, texts: Any, unlabelled: Any, origins: Origins | None) -> None:
        if column := self.layout.split_column:
            table.rows = _one_split(table, table.rows, column, self._split)
        if origins:
            origins.begin(table)
        first, *_ = getters = list(map(table.getter, self.layout.label_names))
        seen, code_of, last = dict[Any, cells.Given | None](), dict[cells.Given, int](), (0, "")
        for count, (table.number, row, text) in enumerate(table.texts(), 1):  # noqa: B020
            cell = [get(row) for get in getters] if self.layout.label_columns else first(row)
            if (given := seen.get(key := cell if type(cell) is str else (repr(cell),))) is None:
                given = seen[key] = self._given(cell, table)
            if given is None and unlabelled is not None and not is_blank(row.values()):
                unlabelled.append(text or "")
                self.lacking["no label"] += 1
            elif (given is None or not text or text.isspace()) and not is_blank(row.values()):
                lack = "a null text" if text is None else "a blank text"
                self.lacking[lack := lack if given else "no label"] += 1
                verb = "kept" if "blank" in lack else "skipped"
                table.note(table.number, f"{verb} {{rows}} with {lack}")
            if given is None or text is None:
                continue
            if (code := code_of.setdefault(given, len(code_of))) == len(self.first_places):
                self.first_places.append(table.place(table.number))
            self.codes.append(code)
            texts.append(text)
            last = table.number, text
            if origins:
                origins.add(count, table.number, row)
        if unlabelled is not None and (bare := self.lacking["no label"]):
            announce(f"{self.name}: {counted(bare, 'row')} of unlabelled text.")
        self.distinct = cells.respelled_lists(self.name, list(code_of))
        self.last_row = table.place(last[0]), last[1]
        self.layout = self.layout.but(encoding=table.text and table.text.encoding)
        self.keys = {label_key(label) for given in self.distinct for label in given.labels}
        self.names = table.class_names.get(str(self.layout.label_column), ()), self.name
        if self.layout.label_column and class_names.are_numbers(self.keys) and not self.names[0]:
            self.names = class_names.list_beside(self.name)

    def _given(self, cell: Any, table: Table) -> cells.Given | None:
        marks, separator = self.layout.label_columns, self.layout.label_separator
        try:
            given = cells.read_marks(marks, cell) if marks else cells.read_cell(cell, separator)
        except TiercnnError as error:
            raise table.error(str(error), table.number) from None
        if given and self._known and not given.shares:
            given = cells.Given(cells.split_into_known(given.labels, self._known))
        if given and self.ignored:
            self.met |= self.ignored & {*map(label_key, [*given.labels, *dict(given.shares)])}
            return given.without(self.ignored)
        return given

    def to_dict(self) -> dict[str, Any]:
        layout, has_grid = self.layout, self.layout.header_rows or self.layout.column_count
        found = {"path": self.name, "compression": self.compression, "rows": len(self.codes)}
        found |= {key: getattr(layout, key) for key in (*_SHOWN, *layout.to_json())}
        header = bool(layout.header_rows) if has_grid else None
        return found | {"header": header, "label_column": " + ".join(layout.label_names)}


def _one_split(table: Table, rows: Rows, column: str, asked: str | None) -> Rows:
    """The rows of the split that is `asked` for. Unasked, a second split is an error."""
    met, wanted = Counter[str](), asked and asked.lower()
    for number, row in rows:
        met[split := (cell_text(row[column]) or "").strip().lower()] += 1
        if not wanted and len(met) - ("" in met) > 1:
            fault = f"the column {column!r} holds the splits {listing(filter(None, met))}."
            raise table.error(f"{fault} Name the one to read, as in --split {max(met)!r}.", number)
        if not wanted or split == wanted:
            yield number, row
    if wanted and wanted not in met:
        raise TiercnnError(f"{table.name} has no split {asked!r}. --split takes {listing(met)}.")
    if wanted and (others := met.total() - met[wanted]):
        announce(f"{table.name}: left out {counted(others, 'row')} of other splits.")

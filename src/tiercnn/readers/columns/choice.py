"""The columns to use: as asked, as remembered, as a labelling tool has them, or as detected."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

from tiercnn.errors import TiercnnError, listing, warn
from tiercnn.readers import names
from tiercnn.readers.columns.detection import detect_labels, detect_text
from tiercnn.readers.columns.nested import Fields
from tiercnn.readers.columns.profiles import Profile, profile_columns
from tiercnn.readers.columns.review import answer_columns, beside_answers, reviewed
from tiercnn.readers.options import Column
from tiercnn.readers.table import (
    Cells,
    Choice,
    NoLabelsError,
    Positions,
    Request,
    Table,
    is_blank,
    numbered_columns,
)

_DELIMITER_NAMES = {";": "semicolon", "|": "pipe"}


def choose_columns(table: Table, request: Request) -> Choice:
    fields = Fields(table)
    _join_repeated(table)
    try:
        choice = _Chooser(table, request, fields).choose()
    except TiercnnError as error:
        sheets = listing(table.other_sheets)
        others = f" That is the sheet {table.sheet!r}. --sheet chooses among {sheets} too."
        raise type(error)(f"{error}{fields.offer}{others if table.other_sheets else ''}") from None
    if (request.needs_labels or request.for_copying) and not table.nested_columns:
        table.unused = {*table.columns} - {table.columns[at] for at in choice.text + choice.labels}
    return choice


def _join_repeated(table: Table) -> None:
    """Columns of one name are one list, which takes that name. Positions still find each."""
    for name, positions in table.repeated.items():
        table.columns = [f"{x} " if x == name else x for x in table.columns]
        table.add_column(name, partial(_filled, positions))


def _filled(positions: Positions, cells: Cells) -> list[Any] | None:
    return [cells[at] for at in positions if not is_blank([cells[at]])] or None


def describe(table: Table, choice: Choice) -> str:
    """One line that says how a file is read."""
    said = f"{table.name}: {table.format}"
    if table.delimiter and table.delimiter not in ",\t":
        said += f", {_DELIMITER_NAMES.get(table.delimiter, repr(table.delimiter))}-separated"
    said += (f", sheet {table.sheet!r}" if table.sheet else "") + ", no header" * (not table.named)
    text, labels = (" + ".join(repr(table.columns[at]) for at in part) for part in choice)
    return (
        said if table.fixed else f"{said}; text from {text}" + (labels and f", label from {labels}")
    )


def locate(table: Table, column: Column, flag: str, fields: Fields | None = None) -> int:
    if (position := _find(table, column, fields)) is None:
        raise TiercnnError(
            f"{table.name} has no column {column!r}. Set {flag} to one of "
            f"{listing(table.columns, 20)}, or to a position from 1 to {len(table.columns)}."
        )
    return position


def _find(table: Table, column: Column, fields: Fields | None) -> int | None:
    """By its exact name, then as a path, then by a looser spelling, then by position."""
    for spelling in (str, lambda name: name.strip().lower(), names.key):
        spelled = [spelling(name) for name in table.columns]
        if isinstance(column, str) and spelling(column) in spelled:
            return spelled.index(spelling(column))
        if fields and spelling is str and (position := fields.add(str(column))) is not None:
            return position
    is_position = re.fullmatch(r"\d{1,9}", str(column)) and 0 < int(column) <= len(table.columns)
    return int(column) - 1 if is_position else None


class _Chooser:
    def __init__(self, table: Table, request: Request, fields: Fields) -> None:
        self._table, self._request, self._fields = table, request, fields
        export = self._export = None if table.fixed else fields.export()
        self._answers: list[int] = []
        has_labels = any(names.key(column) in names.USUAL_LABEL for column in table.columns)
        is_asked = request.needs_labels or request.marks_labelled
        if export and is_asked and not (export.is_loose and has_labels):
            given = request.options.labels or [request.remembered.label_column]
            wanted = [x for x in given if isinstance(x, str) and not self._found(x)]
            self._answers = fields.add_answers(export, wanted)
            is_bare = export.text and not self._answers and not request.options.labels
            if is_bare and request.needs_labels:
                raise NoLabelsError(
                    f"{table.name}: the first records of this {export.tool} export have no labels. "
                    "If later ones have, name their question with --label."
                )

    def choose(self) -> Choice:
        table, (options, _, needs_labels, *_) = self._table, self._request
        if needs_labels and self._has_handed_in_labels():
            options = replace(options, label="label")
        if needs_labels and self._has_handed_in_text():
            options = replace(options, text=("text",))
        asked = [x for x in options.labels if needs_labels or self._found(x)]
        text, labels = (
            tuple(dict.fromkeys(locate(table, column, flag, self._fields) for column in columns))
            for flag, columns in (("--text", options.text), ("--label", asked))
        )
        usual = table.fixed or (self._by_name() if table.named else self._by_position())
        labels = labels or (usual.labels if {*usual.labels}.isdisjoint(text) else ())
        text = text or tuple(at for at in usual.text if at not in labels or table.fixed)
        text = text or self._detect_text(labels)
        labels = labels or (self._detect_labels(text) if needs_labels else ())
        if needs_labels and not options.labels and not table.fixed:
            labels = reviewed(
                table, labels, partial(self._profiles, [], text), self._request.scores
            )
        if both := [table.columns[at] for at in labels if at in text]:
            raise TiercnnError(
                f"{table.name}: the column {both[0]!r} cannot be both text and label. "
                "Set --text and --label to different columns."
            )
        return Choice(text, labels)

    def _has_handed_in_labels(self) -> bool:
        """Whether `label` stands in for the other files' column, as it does from `suggest`."""
        table, options, layout = self._table, self._request.options, self._request.remembered
        if "label" not in table.columns or (options.labels and not self._request.among_several):
            return False
        if layout.column_count:  # the others have no header, and their positions mean nothing here
            return bool(options.labels) and {*table.columns} >= {"text", "label"}
        expected = options.labels or layout.label_columns or [layout.label_column]
        if not (found := self._found(*expected)):
            return bool(options.labels)
        return all(is_blank([cells[at] for at in found]) for cells in table.sample) and not all(
            is_blank([cells[table.columns.index("label")]]) for cells in table.sample
        )

    def _has_handed_in_text(self) -> bool:
        """Whether `text` stands in for the columns of --text, as it does from `suggest`."""
        table, asked, layout = self._table, self._request.options.text, self._request.remembered
        filled_in = layout.label_columns or ["label"]
        own = [x for x in table.columns if x not in filled_in and not names.is_bookkeeping(x)]
        if own != ["text"] or not {*filled_in} <= {*table.columns}:
            return False
        found = tuple(table.columns[at] for at in self._found(*asked))
        if not self._request.among_several:
            return not found and any(re.search(r"[.[]", str(path)) for path in asked)
        # Here a position may lead to another column than in the first file.
        is_astray = layout.text_columns and not {*found} <= {*layout.text_columns, *asked}
        return len(found) < len(asked) or bool(is_astray)

    def _found(self, *columns: Column | None) -> Positions:
        found = (_find(self._table, column, self._fields) for column in columns if column)
        return tuple(at for at in found if at is not None)

    def _profiles(self, among: list[int], taken: Positions) -> list[Profile]:
        profiles = profile_columns(self._table, self._fields.names)
        taken += tuple(at for positions in self._table.repeated.values() for at in positions)
        free = (c for c in profiles if c.position not in taken and not names.is_answer(c.name))
        return [c for c in free if c.position in among or not among]

    def _by_name(self) -> Choice:
        """The remembered columns."""
        layout, name = self._request.remembered, self._table.name
        text = self._found(*layout.text_columns)
        missing = [column for column in layout.text_columns if not self._found(column)]
        if text and missing and not self._request.options.text:
            warn(f"{name} lacks the text column {listing(missing)} that training had.")
            text = () if layout.text_columns[-1] in missing else text  # a title alone will not do
        remembered = layout.label_columns or [layout.label_column or ""]
        labels = self._found(*(column for column in remembered if not names.is_answer(column)))
        if 0 < len(labels) < len(layout.label_columns) and self._request.needs_labels:
            lacked = [column for column in layout.label_columns if not self._found(column)]
            warn(f"{name} lacks the label column {listing(lacked)} that training had.")
        return Choice(text, labels) if layout.column_count is None else Choice((), ())

    def _by_position(self) -> Choice:
        """The remembered columns of a table without a header, which may now lack its label."""
        layout, width = self._request.remembered, len(self._table.columns)
        columns = numbered_columns(layout.column_count or 0)
        given = layout.label_columns or [layout.label_column]
        if len(columns) > width and not self._request.needs_labels:
            columns = [column for column in columns if column not in given]
        if len(columns) != width:
            return Choice((), ())
        text, labels = (
            tuple(columns.index(x) for x in wanted if x in columns)
            for wanted in (layout.text_columns, given)
        )
        # Positions alone prove little: another file of the same width may be in another order.
        profiles = self._profiles([], ())
        prose = [c for c in profiles if c.is_prose and not c.is_bookkeeping]
        fits = not prose or max(prose, key=lambda c: c.length).position in text
        fits = fits and bool(labels or not any(profiles[at].is_number for at in text))
        return Choice(text, labels) if fits else Choice((), ())

    def _detect_text(self, labels: Positions) -> Positions:
        table, fields, export = self._table, self._fields, self._export
        free = self._profiles([], (*labels, *self._answers))
        plain = [c for c in free if c.count and not c.is_bookkeeping]
        if not any(names.is_text(c.name) and not c.is_list for c in plain):
            # A nested string with a text's name, unless a column holds half as much prose.
            rival = max((c.length * c.filled for c in plain if c.is_prose), default=0)
            nested = [x for x in fields.named(names.is_text) if fields.length(x) > 2 * rival]
            found = fields.add_texts(export) if export and export.text else []
            if found := found or [*self._found(*nested[:1])]:
                free = self._profiles(found, ())
        single = [c for c in free if table.columns[c.position] not in table.repeated]
        free = (
            single
            if any(names.is_text(c.name) and c.name.lower() not in names.TITLE for c in single)
            else free
        )
        text = detect_text(table, free, self._request.needs_labels and not labels)
        layout = self._request.remembered
        is_foreign = (
            layout.labels and layout.text_columns and not layout.column_count and table.named
        )
        is_usual = len(table.columns) == 1 or all(names.is_text(c.name) for c in text)
        if is_foreign and not is_usual and not export:
            raise TiercnnError(
                f"{table.name} lacks the text column {listing(layout.text_columns)} that the model "
                f"was trained on. If {text[-1].name!r} holds the same kind of text, set --text "
                f"{text[-1].name!r}."
            )
        prose = [c for c in free if c.is_prose and not (c.is_category or c.is_bookkeeping)]
        if more := [c.name for c in prose if c.amount > 1.5 * sum(x.amount for x in text)]:
            warn(f"{table.name}: {listing(more)} holds more text than was read: see --text.")
        return tuple(column.position for column in text)

    def _detect_labels(self, text: Positions) -> Positions:
        table, scores = self._table, self._request.scores
        if len(self._answers) == 1:
            return tuple(self._answers)
        free = self._profiles(self._answers, text)
        if answers := answer_columns(table):
            return beside_answers(table, free, answers, scores)
        found = detect_labels(table, free, scores)
        if not found and (nested := self._found(*self._fields.named(names.is_label))):
            found = detect_labels(table, self._profiles([*nested], text), scores)
        if not found and len(table.columns) == 1:
            raise NoLabelsError(
                f"{table.name}: found text but no labels. If it is a table, set --delimiter; "
                "if each line begins with its label, set --format label-text."
            )
        if not found:
            among = f"found no column of labels among {listing(table.columns, 20)}"
            raise NoLabelsError(f"{table.name}: {among}. Name it with --label.")
        return tuple(column.position for column in found)

"""Read labelled files: texts go to a sink as they come, and labels are tidied at the end."""

import os
from array import array
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Protocol

from tiercnn.errors import TiercnnError, announce, counted
from tiercnn.readers import class_names, limits
from tiercnn.readers.class_names import NameList
from tiercnn.readers.columns import choose_columns, describe
from tiercnn.readers.formats import open_table
from tiercnn.readers.labels import (
    Labels,
    hashable_cell,
    label_key,
    merge_spellings,
    positions_of_ones,
    probabilities_in,
    split_cell,
    warn_of_joined_labels,
)
from tiercnn.readers.layout import Layout
from tiercnn.readers.options import Column, ReadOptions
from tiercnn.readers.scores import are_scores, scores_of
from tiercnn.readers.table import Choice, Request, Table, Tally, is_blank, joined_text

Location = str | os.PathLike[str]


class TextSink(Protocol):
    def append(self, text: str, /) -> None: ...


@dataclass(frozen=True)
class FileReading:
    """How one file was read."""

    path: str
    format: str
    compression: str | None
    encoding: str | None
    delimiter: str | None
    sheet: str | None
    header: bool | None  # None for a format that has no header row to look for
    text_columns: tuple[str, ...]
    label_column: str
    rows: int  # usable ones


@dataclass
class LabelledData:
    texts: Any  # the sink that was given, or else a list
    labels: list[Any]  # for each row a string, a list of them, or a score
    multi_label: bool
    layout: Layout
    files: list[FileReading]
    unlabelled_rows: int  # skipped
    null_texts: int  # skipped
    blank_texts: int  # kept
    merged_spellings: dict[str, list[str]]  # kept spelling -> the others
    # The rows whose label is a table of probabilities. `labels` has their likeliest.
    soft: dict[int, dict[str, float]]
    has_scores: bool = False


@dataclass
class _FileLabels:
    """One file's labels, each distinct cell held once, and the counts of its odd rows."""

    distinct: list[Labels] = field(default_factory=list)
    first_places: list[str] = field(default_factory=list)  # of those
    codes: "array[int]" = field(default_factory=lambda: array("I"))  # a row's place in `distinct`
    soft: dict[int, dict[str, float]] = field(default_factory=dict)
    name_list: NameList | None = None
    unlabelled: Tally = field(default_factory=Tally)
    null_texts: Tally = field(default_factory=Tally)
    blank_texts: Tally = field(default_factory=Tally)

    @property
    def keys(self) -> set[str]:
        return {label_key(label) for labels in self.distinct for label in labels}


def read(
    source: Location | Sequence[Location],
    *,
    text: Column | Sequence[Column] | None = None,
    label: Column | None = None,
    header: bool | None = None,
    format: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    label_separator: str | None = None,
) -> tuple[list[str], list[Any]]:
    """Read the texts and labels of one file or several.

    Whatever is not given is detected. A column is a name, or a position from 1; several text
    columns are joined with a blank line. Labels are strings, or lists of strings where rows
    have several, or dictionaries where a row gives each label a probability.
    """
    columns = () if text is None else (text,) if isinstance(text, str | int) else tuple(text)
    options = ReadOptions(
        columns, label, header, format, delimiter, encoding, sheet, label_separator
    )
    data = read_labelled([source] if isinstance(source, str | os.PathLike) else source, options)
    return data.texts, [data.soft.get(row, label) for row, label in enumerate(data.labels)]


def read_labelled(
    sources: Sequence[Location],
    options: ReadOptions = ReadOptions(),  # noqa: B008 (frozen)
    remembered: Layout | None = None,
    texts: TextSink | None = None,
    unlabelled: TextSink | None = None,  # for the texts with no label, which are else skipped
    scores: bool | None = False,  # whether the labels are numbers; None: as they look
) -> LabelledData:
    """Append each usable text to `texts`, and return the labels with an account of the reading."""
    locations = [os.fspath(source) for source in sources]
    if not locations:
        raise TiercnnError("No data file was given. Name at least one.")
    sink: TextSink = [] if texts is None else texts
    remembered = remembered or Layout()
    separator = options.label_separator or remembered.label_separator

    request = Request(options, remembered, needs_labels=True, scores=bool(scores))
    readings, parts, layouts = [], [], []
    for location in locations:
        with open_table(location, request) as table:
            if not table.fixed and not table.sample:
                _refuse_rowless(table)
            choice = choose_columns(table, request)
            announce(describe(table, choice))
            part = _read_rows(table, choice, separator, sink, unlabelled)
        reading = _reading(table, choice, len(part.codes))
        if class_names.are_numbers(part.keys):
            stored = table.class_names.get(reading.label_column)
            part.name_list = (
                NameList(tuple(stored), 0, location)
                if stored
                else class_names.list_beside(location)
            )
        readings.append(reading)
        parts.append(part)
        layouts.append(_layout(table, reading))
        if not remembered.text_columns:  # later files follow the first
            request = replace(request, remembered=layouts[0])

    multi_label = separator is not None or any(len(x) != 1 for p in parts for x in p.distinct)
    is_plain = not multi_label and not any(part.soft for part in parts)
    if scores is None and (scores := is_plain and are_scores(_label_counts(parts))):
        announce(
            "The labels are many different fractions, so this is regression. "
            "For classes, set --task classification."
        )
    if scores and not is_plain:
        raise TiercnnError("Regression needs one number a row, not lists or probabilities.")
    if scores:
        names, labels, merged = {}, _scores(parts, readings), dict[str, list[str]]()
    else:
        names = _apply_class_names(parts, remembered.class_names)
        labels, merged = _tidy(parts, multi_label)
    return LabelledData(
        sink,
        labels,
        multi_label,
        replace(layouts[0], label_separator=separator, class_names=names),
        readings,
        unlabelled_rows=sum(part.unlabelled.count for part in parts),
        null_texts=sum(part.null_texts.count for part in parts),
        blank_texts=sum(part.blank_texts.count for part in parts),
        merged_spellings=merged,
        soft=_soft_labels(parts, names, chain.from_iterable(labels) if multi_label else labels),
        has_scores=bool(scores),
    )


def _refuse_rowless(table: Table) -> None:
    for _, cells in table.rows:  # a fault that kept rows out of the sample is the better message
        if not is_blank(cells):
            return
    raise TiercnnError(f"{table.name} has no rows of data. Give a file of texts and their labels.")


def _read_rows(
    table: Table, choice: Choice, separator: str | None, sink: TextSink, unlabelled: TextSink | None
) -> _FileLabels:
    assert choice.label is not None
    label_at, text_at = choice.label, choice.text
    part = _FileLabels()
    code_of: dict[Hashable, int] = {}
    for number, cells in table.rows:
        cell = cells[label_at]
        soft = None if type(cell) is str and cell[:1] != "{" else probabilities_in(cell)
        if soft is not None:
            cell = max(soft, key=soft.__getitem__, default=None)
        elif type(cell) is not str:
            if isinstance(cell, dict):
                raise TiercnnError(
                    f"{table.place(number)}: the label is an object. Give a name, a number, a list "
                    "of them or each label's probability, or choose another column with --label."
                )
            cell = hashable_cell(cell)
        code = code_of.get(cell)
        labels = split_cell(cell, separator) if code is None else ()
        if labels is None:
            if not is_blank(cells):
                part.unlabelled.add(number)
                if unlabelled is not None:
                    unlabelled.append(joined_text(cells, text_at) or "")
            continue
        text = joined_text(cells, text_at)
        if text is None:
            part.null_texts.add(number)
            continue
        if not text or text.isspace():
            part.blank_texts.add(number)
        elif len(text) > limits.RECORD_CHARACTERS:
            raise limits.record_too_long(table.place(number))
        if code is None:
            code = code_of[cell] = len(part.distinct)
            part.distinct.append(labels)
            part.first_places.append(table.place(number))
        if soft:
            part.soft[len(part.codes)] = soft
        part.codes.append(code)
        sink.append(text)

    if not part.codes and not (unlabelled is not None and part.unlabelled.count):
        raise TiercnnError(
            f"{table.name} has no row with both a text and a label ({part.unlabelled.count:,} "
            f"lack the label, {part.null_texts.count:,} the text). Check --text and --label."
        )
    if part.soft and (odd := [x for row in part.distinct for x in row if x.startswith("{")]):
        raise TiercnnError(f"{table.name}: {odd[0][:200]} is not a number for each label. Mend it.")
    if marked := part.distinct and positions_of_ones(part.distinct):
        announce(f"{table.name}: the labels are lists of 0 and 1, so each 1's position is a label.")
        part.distinct = marked
    if unlabelled is None:
        part.unlabelled.report(table.name, "skipped {rows} with no label", table.unit)
    elif part.unlabelled.count:
        announce(f"{table.name}: {counted(part.unlabelled.count, 'row')} of unlabelled text.")
    part.null_texts.report(table.name, "skipped {rows} with a null text", table.unit)
    part.blank_texts.report(table.name, "kept {rows} with a blank text", table.unit)
    return part


def _reading(table: Table, choice: Choice, rows: int) -> FileReading:
    assert choice.label is not None
    return FileReading(
        table.name,
        table.format,
        table.compression,
        table.encoding,
        table.delimiter,
        table.sheet,
        table.named if table.format in ("csv", "tsv", "xlsx") else None,
        tuple(table.columns[at] for at in choice.text),
        table.columns[choice.label],
        rows,
    )


def _layout(table: Table, reading: FileReading) -> Layout:
    return Layout(
        reading.text_columns,
        reading.label_column,
        column_count=None if table.named else len(table.columns),
        delimiter=None if table.named else table.delimiter,
        label_lines=table.format == "label-text",
    )


def _apply_class_names(parts: list[_FileLabels], remembered: dict[str, str]) -> dict[str, str]:
    """Put names for numbers in each file, and return the names to remember."""
    groups: dict[NameList | None, list[_FileLabels]] = {}
    for part in parts:
        if class_names.are_numbers(part.keys):
            groups.setdefault(part.name_list, []).append(part)
    used: dict[str, str] = {}
    # Files with no list of their own come last, to borrow another's.
    for name_list in sorted(groups, key=lambda name_list: name_list is None):
        numbers = {key for part in groups[name_list] for key in part.keys}
        names = class_names.name_numbers(numbers, name_list, remembered or used)
        for part in groups[name_list]:
            part.distinct = [
                tuple(names.get(label_key(label), label) for label in labels)
                for labels in part.distinct
            ]
        used = used or names
    return dict(used or remembered)


def _soft_labels(
    parts: list[_FileLabels], names: dict[str, str], labels: Iterable[Any]
) -> dict[int, dict[str, float]]:
    """By row among all files, and spelled as the other labels are."""
    soft: dict[int, dict[str, float]] = {}
    if not any(part.soft for part in parts):
        return soft
    spelling, first = {label_key(label): label for label in set(labels)}, 0
    for part in parts:
        for row, given in part.soft.items():
            tidied = soft[first + row] = {}
            for label, probability in given.items():
                label = names.get(label_key(label), label.strip())
                label = spelling.setdefault(label_key(label), label)
                tidied[label] = tidied.get(label, 0) + probability
        first += len(part.codes)
    return soft


def _label_counts(parts: list[_FileLabels]) -> Counter[str]:
    counts = Counter[str]()
    for part in parts:
        for code, count in Counter(part.codes).items():
            for label in part.distinct[code]:
                counts[label] += count
    return counts


def _scores(parts: list[_FileLabels], readings: list[FileReading]) -> list[Any]:
    rows: list[float] = []
    for part, reading in zip(parts, readings, strict=True):
        places: dict[str, str] = {}
        for (cell,), place in zip(part.distinct, part.first_places, strict=True):
            places.setdefault(cell, place)
        # Spreadsheets separate cells by semicolons where the comma is the decimal mark.
        score_of = scores_of(places, has_decimal_commas=reading.delimiter == ";")
        rows.extend(score_of[part.distinct[code][0]] for code in part.codes)
    return rows


def _tidy(parts: list[_FileLabels], multi_label: bool) -> tuple[list[Any], dict[str, list[str]]]:
    kept_for, merged = merge_spellings(_label_counts(parts))
    if not multi_label:
        warn_of_joined_labels(kept_for.values())
    rows: list[Any] = []
    for part in parts:
        tidied = [list(dict.fromkeys(map(kept_for.get, labels))) for labels in part.distinct]
        rows.extend(tidied[code].copy() if multi_label else tidied[code][0] for code in part.codes)
    return rows, merged

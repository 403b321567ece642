"""Read labelled files, and tidy the labels of all of them together."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain
from typing import Any

from msgspec.structs import replace

from tiercnn.errors import TiercnnError, announce, listing, quietly, warn
from tiercnn.readers.columns.choice import choose_columns, describe
from tiercnn.readers.formats.detection import open_table
from tiercnn.readers.labels import class_names
from tiercnn.readers.labels.cells import joined_labels_problem
from tiercnn.readers.labels.class_names import NameList
from tiercnn.readers.labels.file_labels import CellReader, FileLabels, TextSink
from tiercnn.readers.labels.scores import are_scores, scores_of
from tiercnn.readers.labels.spellings import label_key, merge_spellings, respeller
from tiercnn.readers.layout import Layout
from tiercnn.readers.options import WORKBOOK_FORMATS, Column, ReadOptions, as_columns
from tiercnn.readers.origins import Origins
from tiercnn.readers.sources.shards import Location, Part, parts
from tiercnn.readers.table import Request, is_blank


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
    label_column: str  # several are joined by +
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

    def spelled_as(self, known: Sequence[Any], soft: bool = False) -> list[Any]:
        """Each row's label or list of them; or, if `soft`, its probabilities where it has them."""
        if self.has_scores:
            return self.labels
        respelled = respeller(known, self.layout.class_names)
        column = [[*map(respelled, x)] if self.multi_label else respelled(x) for x in self.labels]
        for row, given in self.soft.items() if soft else ():
            column[row] = {respelled(label): share for label, share in given.items()}
        return column


def read(
    source: Location | Sequence[Location],
    *,
    text: Column | Sequence[Column] | None = None,
    label: Column | Sequence[Column] | None = None,
    header: bool | None = None,
    format: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    label_separator: str | None = None,
) -> tuple[list[str], list[Any]]:
    """Return the texts and the labels of `source`, which is one file or several.

    `header`, `format`, `delimiter`, `encoding`, `sheet`, `label_separator` and the columns are
    detected unless they are given. A column is a name, a position from 1, or a path. Several
    `text` columns are joined with a blank line, and several `label` columns hold 0 and 1. Labels
    are strings, or lists of strings where rows have several, or dictionaries of probabilities.
    """
    others = header, format, delimiter, encoding, sheet, label_separator
    options = ReadOptions(as_columns(text), as_columns(label), *others)
    data = read_labelled([source] if isinstance(source, str | os.PathLike) else source, options)
    return data.texts, [data.soft.get(row, label) for row, label in enumerate(data.labels)]


def read_labelled(
    sources: Sequence[Location],
    options: ReadOptions = ReadOptions(),  # noqa: B008 (frozen)
    remembered: Layout | None = None,
    texts: TextSink | None = None,
    unlabelled: TextSink | None = None,  # for the texts with no label, which are else skipped
    scores: bool | None = False,  # whether the labels are numbers; None: as they look
    origins: Origins | None = None,
) -> LabelledData:
    """Append each usable text to `texts`, and return the labels with an account of the reading."""
    if not sources:
        raise TiercnnError("No data file was given. Name at least one.")
    sinks: list[Any] = [[] if texts is None else texts, *[unlabelled] * (unlabelled is not None)]
    remembered = remembered or Layout()
    separator = options.label_separator or remembered.label_separator
    ignored = tuple(dict.fromkeys(options.ignored_labels + remembered.ignored_labels))
    cell_reader = CellReader(separator, ignored, remembered)
    request = Request(options, remembered, needs_labels=True, scores=bool(scores))
    request = request._replace(among_several=len(sources) > 1)
    found: list[tuple[FileLabels, FileReading, Layout]] = []
    for source in sources:
        first = len(found)
        for part in parts(source, of_one_split=True):
            with quietly() if found[first:] else nullcontext():
                found += _read_part(part, request, cell_reader, sinks, origins)
            if found and not request.remembered.text_columns:  # later files follow the first
                request = request._replace(remembered=found[0][2])
        _check_usable(os.fspath(source), [x for x, _, _ in found[first:]], len(sinks) > 1)
    files, readings, layouts = map(list, zip(*found, strict=True))
    if unmet := [x for x in options.ignored_labels if label_key(x) not in cell_reader.met]:
        warn(f"No row has the label {listing(unmet)} of --ignore-label. Check its spelling.")

    multi_label = separator is not None or any(len(x) != 1 for p in files for x in p.distinct)
    is_plain = not multi_label and not any(file.soft for file in files)
    if scores is None and (scores := is_plain and are_scores(_counts(files))):
        announce(
            "The labels are many different fractions, so this is regression. "
            "For classes, set --task classification."
        )
    if scores and not is_plain:
        raise TiercnnError("Regression needs one number a row, not lists or probabilities.")
    if scores:
        names, labels, merged = {}, _scores(files, readings), dict[str, list[str]]()
    else:
        names = _apply_class_names(files, remembered.class_names)
        labels, merged = _tidy(files, multi_label, bool(separator))
    return LabelledData(
        sinks[0],
        labels,
        multi_label,
        replace(layouts[0], label_separator=separator, class_names=names, ignored_labels=ignored),
        readings,
        unlabelled_rows=sum(file.unlabelled.count for file in files),
        null_texts=sum(file.null_texts.count for file in files),
        blank_texts=sum(file.blank_texts.count for file in files),
        merged_spellings=merged,
        soft=_soft_labels(files, names, chain.from_iterable(labels) if multi_label else labels),
        has_scores=bool(scores),
    )


def _read_part(
    part: Part, request: Request, reader: CellReader, sinks: list[Any], origins: Origins | None
) -> list[tuple[FileLabels, FileReading, Layout]]:
    """Nothing if it has no rows."""
    with open_table(part, request) as table:
        # A fault that kept rows out of the sample is raised here.
        if not (table.fixed or table.sample) and all(is_blank(cells) for _, cells in table.rows):
            return []
        choice, labels = choose_columns(table, request), FileLabels(origins)
        announce(describe(table, choice))
        text, columns = (tuple(table.columns[at] for at in chosen) for chosen in choice)
        marks = len(columns) > 1 or columns[0] in request.remembered.label_columns
        labels.read(table, choice, marks, reader, sinks)
    if class_names.are_numbers(labels.keys) and not marks:
        stored = NameList(tuple(table.class_names.get(columns[0], ())), 0, part.path)
        labels.name_list = stored if stored.names else class_names.list_beside(part.path)
    encoding = table.stream.encoding if table.stream else None
    header = table.named if table.format in ("csv", "tsv", *WORKBOOK_FORMATS) else None
    form = table.name, table.format, table.compression, encoding, table.delimiter, table.sheet
    reading = FileReading(*form, header, text, " + ".join(columns), len(labels.codes))
    is_usual = table.named and str(table.delimiter) in ",;|\t"
    layout = Layout(
        text,
        label_column=None if marks else columns[0],
        label_columns=columns if marks else (),
        column_count=None if table.named else len(table.columns) - table.nested_columns,
        delimiter=None if is_usual else table.delimiter,
        label_lines=table.format == "label-text",
    )
    return [(labels, reading, layout)]


def _check_usable(name: str, files: list[FileLabels], keeps_unlabelled: bool) -> None:
    if not files:
        raise TiercnnError(f"{name} has no rows of data. Give a file of texts and their labels.")
    bare, null = sum(x.unlabelled.count for x in files), sum(x.null_texts.count for x in files)
    if not any(x.codes for x in files) and not (keeps_unlabelled and bare):
        raise TiercnnError(
            f"{name} has no row with both a text and a label ({bare:,} lack the label, {null:,} "
            "the text). Check --text and --label."
        )


def _apply_class_names(files: list[FileLabels], remembered: dict[str, str]) -> dict[str, str]:
    """Put names for numbers in each file, and return the names to remember."""
    groups: dict[NameList | None, list[FileLabels]] = {}
    for file in files:
        if class_names.are_numbers(file.keys):
            groups.setdefault(file.name_list, []).append(file)
    used: dict[str, str] = {}
    # Files with no list of their own come last, to borrow another's.
    for name_list in sorted(groups, key=lambda name_list: name_list is None):
        numbers = {key for file in groups[name_list] for key in file.keys}
        names = class_names.name_numbers(numbers, name_list, remembered or used)
        for file in groups[name_list]:
            file.distinct = [
                tuple(names.get(label_key(label), label) for label in labels)
                for labels in file.distinct
            ]
        used = used or names
    return dict(used or remembered)


def _soft_labels(
    files: list[FileLabels], names: dict[str, str], labels: Iterable[Any]
) -> dict[int, dict[str, float]]:
    """By row among all files, and spelled as the other labels are."""
    soft: dict[int, dict[str, float]] = {}
    if not any(file.soft for file in files):
        return soft
    spelling, first = {label_key(label): label for label in set(labels)}, 0
    for file in files:
        for row, given in file.soft.items():
            tidied = soft[first + row] = {}
            for label, probability in given.items():
                label = names.get(label_key(label), label.strip())
                label = spelling.setdefault(label_key(label), label)
                tidied[label] = tidied.get(label, 0) + probability
        first += len(file.codes)
    return soft


def _counts(files: list[FileLabels]) -> Counter[str]:
    return sum(map(FileLabels.counts, files), Counter())


def _scores(files: list[FileLabels], readings: list[FileReading]) -> list[Any]:
    rows: list[float] = []
    for file, reading in zip(files, readings, strict=True):
        places: dict[str, str] = {}
        for (cell,), place in zip(file.distinct, file.first_places, strict=True):
            places.setdefault(cell, place)
        # Spreadsheets separate cells by semicolons where the comma is the decimal mark.
        score_of = scores_of(places, has_decimal_commas=reading.delimiter == ";")
        rows.extend(score_of[file.distinct[code][0]] for code in file.codes)
    return rows


def _tidy(
    files: list[FileLabels], multi_label: bool, has_separator: bool
) -> tuple[list[Any], dict[str, list[str]]]:
    kept_for, merged = merge_spellings(_counts(files))
    if not has_separator and (problem := joined_labels_problem(kept_for.values())):
        warn(problem)
    rows: list[Any] = []
    for file in files:
        tidied = [list(dict.fromkeys(map(kept_for.get, labels))) for labels in file.distinct]
        rows.extend(tidied[code].copy() if multi_label else tidied[code][0] for code in file.codes)
    return rows, merged

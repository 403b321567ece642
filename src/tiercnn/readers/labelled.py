"""Read labelled files, and tidy the labels of all of them together."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any

from msgspec.structs import replace

from tiercnn.errors import TiercnnError, announce, counted, listing, quietly, warn
from tiercnn.readers.columns.choice import choose_columns, describe
from tiercnn.readers.columns.splits import keep_one_split
from tiercnn.readers.formats.detection import open_table
from tiercnn.readers.labels import class_names
from tiercnn.readers.labels.cells import joined_labels_problem
from tiercnn.readers.labels.class_names import NameList
from tiercnn.readers.labels.file_labels import CellReader, FileLabels, TextSink
from tiercnn.readers.labels.scores import are_scores, check_is_no_total, scores_of
from tiercnn.readers.labels.spellings import label_key, merge_spellings, respeller
from tiercnn.readers.layout import Layout
from tiercnn.readers.options import WORKBOOK_FORMATS, Column, ReadOptions, as_columns
from tiercnn.readers.origins import Origins
from tiercnn.readers.sources.shards import Location, Part, parts
from tiercnn.readers.table import Request, is_blank


@dataclass(frozen=True)
class FileReading:
    path: str
    compression: str | None
    layout: Layout
    delimiter: str | None  # the layout has only one that later files need
    rows: int  # usable ones

    @property
    def label_column(self) -> str:
        return self.layout.label_column or " + ".join(self.layout.label_columns)

    def to_dict(self) -> dict[str, Any]:
        names = "format", "encoding", "quote", "sheet", "header_rows", "text_columns"
        has_grid = self.layout.format in ("csv", "tsv", *WORKBOOK_FORMATS)
        found = {name: getattr(self, name) for name in ("path", "compression", "delimiter", "rows")}
        found |= {"header": bool(self.layout.header_rows) if has_grid else None}
        found |= {name: getattr(self.layout, name) for name in names}
        return found | {"label_column": self.label_column}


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
    quote: str | None = None,
    split: str | None = None,
    exact_labels: bool = False,
    task: str = "auto",
) -> tuple[list[str], list[Any]]:
    """Return the texts and the labels of `source`, which is one file or several.

    `header`, `format`, `delimiter`, `quote`, `encoding`, `sheet`, `label_separator` and the columns
    are detected unless they are given. A column is a name, a position from 1, or a path. Several
    `text` columns are joined with a blank line, and several `label` columns hold 0 and 1. Labels
    are strings, or lists of strings where rows have several, or dictionaries of probabilities.
    `split` keeps the rows of one split, `exact_labels` keeps "IT" and "it" apart, and the `task`
    "multi-label" makes copies of a text one row, and an empty list a row with no labels.
    """
    others = header, format, delimiter, encoding, sheet, label_separator
    more = (), quote, split, exact_labels, task == "multi-label"
    options = ReadOptions(as_columns(text), as_columns(label), *others, *more)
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
    found: list[tuple[FileLabels, FileReading]] = []
    for source in sources:
        first = len(found)
        for part in parts(source, of_one_split=True):
            with quietly() if found[first:] else nullcontext():
                found += _read_part(part, request, cell_reader, sinks, origins)
            if found and not request.remembered.text_columns:  # later files follow the first
                request = request._replace(remembered=found[0][1].layout)
        _check_usable(os.fspath(source), [x for x, _ in found[first:]], len(sinks) > 1)
    files, readings = map(list, zip(*found, strict=True))
    if unmet := [x for x in options.ignored_labels if label_key(x) not in cell_reader.met]:
        warn(f"No row has the label {listing(unmet)} of --ignore-label. Check its spelling.")

    # An empty list means "none of these" only where rows can have several labels.
    rows = [pair for file in files for pair in zip(file.distinct, file.stated, strict=True)]
    has_several = any(len(x) > 1 or (stated and not x) for x, stated in rows)
    is_told = options.multi_label or remembered.multi_label
    multi_label = separator is not None or has_several or options.multi_label
    multi_label |= is_told and not all(x for x, _ in rows)
    exact = options.exact_labels or remembered.exact_labels
    if multi_label:
        _note_unstated(files)
    is_plain = not multi_label and not any(file.soft for file in files)
    if scores is None and (scores := is_plain and are_scores(_counts(files))):
        announce(
            "The labels are many different fractions, so this is regression. "
            "For classes, set --task classification."
        )
    if scores and not (is_plain and all(x for x, _ in rows)):
        raise TiercnnError("Regression needs one number a row, not lists or probabilities.")
    if scores:
        names, labels, merged = {}, _scores(files, readings), dict[str, list[str]]()
    else:
        names = _apply_class_names(files, remembered.class_names)
        labels, merged = _tidy(files, multi_label, bool(separator), exact)
    layout = replace(readings[0].layout, label_separator=separator, class_names=names)
    data = LabelledData(
        sinks[0],
        labels,
        multi_label,
        replace(layout, ignored_labels=ignored, exact_labels=exact, multi_label=multi_label),
        readings,
        unlabelled_rows=sum(file.unlabelled.count for file in files),
        null_texts=sum(file.null_texts.count for file in files),
        blank_texts=sum(file.blank_texts.count for file in files),
        merged_spellings=merged,
        soft=_soft_labels(files, names, chain.from_iterable(labels) if multi_label else labels),
        has_scores=bool(scores),
    )
    if not multi_label and None in labels:
        _set_aside_unlabelled(data, sinks[1:], origins)
    elif options.multi_label and not has_several and not data.soft:
        _join_copies(data, origins)
    return data


def _set_aside_unlabelled(data: LabelledData, sinks: list[Any], origins: Origins | None) -> None:
    """The rows whose list of labels is empty."""
    count = data.labels.count(None)
    if count == len(data.labels) and not sinks:
        raise TiercnnError(f"Every list of labels in {data.files[0].path} is empty. Check --label.")
    warn(
        f"No row has two labels, so an empty list is taken for a row not yet labelled: "
        f"{counted(count, 'row')}. If it means that no label applies, set --task multi-label."
    )
    for sink in sinks:
        for text in compress(data.texts, (label is None for label in data.labels)):
            sink.append(text)
    data.unlabelled_rows += count
    _keep(data, [row for row, label in enumerate(data.labels) if label is not None], origins)


def _join_copies(data: LabelledData, origins: Origins | None) -> None:
    """In a table with a row for each text and label."""
    first: dict[int, int] = {}
    for row, text in enumerate(data.texts):
        own = data.labels[first.setdefault(hash(text), row)]
        own += [label for label in data.labels[row] if label not in own]
    if copies := len(data.labels) - len(first):
        announce(f"Joined {counted(copies, 'row')} to an earlier one with the same text.")
        _keep(data, list(first.values()), origins)


def _keep(data: LabelledData, rows: list[int], origins: Origins | None) -> None:
    texts = data.texts
    data.texts = [texts[row] for row in rows] if isinstance(texts, list) else _Some(texts, rows)
    data.labels = [data.labels[row] for row in rows]
    data.soft = {new: data.soft[row] for new, row in enumerate(rows) if row in data.soft}
    if origins:
        origins.keep(rows)


@dataclass(frozen=True)
class _Some(Sequence[str]):
    texts: Any
    rows: list[int]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: Any) -> Any:
        return self.texts[self.rows[row]]


def _read_part(
    part: Part, request: Request, reader: CellReader, sinks: list[Any], origins: Origins | None
) -> list[tuple[FileLabels, FileReading]]:
    """Nothing if it has no rows."""
    with open_table(part, request) as table:
        # A fault that kept rows out of the sample is raised here.
        if not (table.fixed or table.sample):
            table.rows = (row for row in table.rows if not is_blank(row[1]))
            table.take_sample()
            if not table.sample:
                return []
        choice, labels = choose_columns(table, request), FileLabels(origins)
        announce(describe(table, choice))
        keep_one_split(table, choice, request.options.split)
        text, columns = (tuple(table.columns[at] for at in chosen) for chosen in choice)
        marks = len(columns) > 1 or columns[0] in request.remembered.label_columns
        labels.read(table, choice, marks, reader, sinks)
    if class_names.are_numbers(labels.keys) and not marks:
        stored = NameList(tuple(table.class_names.get(columns[0], ())), 0, part.path)
        labels.name_list = stored if stored.names else class_names.list_beside(part.path)
    is_usual = table.named and str(table.delimiter) in ",;|\t"
    layout = Layout(
        text,
        label_column=None if marks else columns[0],
        label_columns=columns if marks else (),
        column_count=None if table.named else len(table.columns) - table.nested_columns,
        delimiter=None if is_usual else table.delimiter,
        label_lines=table.format == "label-text",
        format=table.format,
        encoding=table.stream.encoding if table.stream else None,
        quote=table.quote,
        sheet=table.sheet,
        header_rows=table.header_rows,
    )
    reading = FileReading(table.name, table.compression, layout, table.delimiter, len(labels.codes))
    return [(labels, reading)]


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


def _note_unstated(files: list[FileLabels]) -> None:
    """If some row is silent on a label that another denies, rows keep their marks as 1 and 0."""
    marked = [pair for x in files for pair in zip(x.distinct, x.stated, strict=True) if pair[1]]
    denied = {label for labels, stated in marked for label in stated or () if label not in labels}
    if all(denied <= {*(stated or ())} for _, stated in marked):
        return
    announce("Some rows leave a label unmarked, which counts as unknown, and not as a no.")
    for file in files:
        pairs = zip(file.distinct, file.stated, strict=True)
        marks = [{x: float(x in labels) for x in stated or ()} for labels, stated in pairs]
        file.soft |= {row: marks[code] for row, code in enumerate(file.codes) if marks[code]}


def _soft_labels(
    files: list[FileLabels], names: dict[str, str], labels: Iterable[Any]
) -> dict[int, dict[str, float]]:
    """By row among all files, and spelled as the other labels are."""
    soft: dict[int, dict[str, float]] = {}
    if not any(file.soft for file in files):
        return soft
    spelling, first = {label_key(label): label for label in set(labels) - {None}}, 0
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
        if own := [score_of[file.distinct[code][0]] for code in file.codes]:
            check_is_no_total(*file.last_row, own)
        rows += own
    return rows


def _tidy(
    files: list[FileLabels], multi_label: bool, has_separator: bool, exact: bool
) -> tuple[list[Any], dict[str, list[str]]]:
    kept_for, merged = merge_spellings(_counts(files), exact)
    if not has_separator and (problem := joined_labels_problem(kept_for.values())):
        warn(problem)
    rows: list[Any] = []
    for file in files:
        tidied = [list(dict.fromkeys(map(kept_for.get, labels))) for labels in file.distinct]
        single = [labels[0] if labels else None for labels in tidied]
        rows.extend(tidied[code].copy() if multi_label else single[code] for code in file.codes)
    return rows, merged

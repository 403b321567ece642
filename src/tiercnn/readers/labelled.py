"""Read labelled files, and tidy the labels of all of them together."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import compress
from typing import Any

from tiercnn.errors import TiercnnError, announce, counted, listing, quietly, warn
from tiercnn.readers.labels import cells, class_names
from tiercnn.readers.labels.reading import FileLabels, Origins
from tiercnn.readers.labels.scores import are_scores
from tiercnn.readers.labels.spellings import label_key, merge_spellings, respeller
from tiercnn.readers.layout import Column, Layout, ReadOptions, Request, as_columns
from tiercnn.readers.opening import choose_columns, open_table
from tiercnn.readers.sources.shards import Location, parts


class LabelledData:
    def __init__(self, texts: Any, files: list[FileLabels]) -> None:
        self.texts, self.files, self.layout = texts, files, files[0].layout
        self.labels: list[Any] = []  # for each row a string, a list of them, or a score
        self.soft: dict[int, dict[str, float]] = {}  # by row; `labels` has the likeliest
        self.merged_spellings: dict[str, list[str]] = {}  # kept spelling -> the others
        self.multi_label = self.has_scores = False
        lacking = sum((file.lacking for file in files), Counter[str]())
        self.unlabelled_rows, self.null_texts = lacking["no label"], lacking["a null text"]
        self.blank_texts = lacking["a blank text"]  # which are kept, unlike those

    def spelled_as(self, known: Sequence[Any], soft: bool = False) -> list[Any]:
        """Each row's label or list of them; or, if `soft`, its probabilities where it has them."""
        respelled: Any = float if self.has_scores else respeller(known, self.layout.class_names)
        column = [[*map(respelled, x)] if self.multi_label else respelled(x) for x in self.labels]
        for row, given in self.soft.items() if soft else ():
            column[row] = {respelled(label): share for label, share in given.items()}
        return column

    def set_aside_unlabelled(self, sink: Any, origins: Origins | None) -> None:
        """The rows whose list of labels is empty."""
        if (count := self.labels.count(None)) == len(self.labels) and sink is None:
            raise TiercnnError(f"{self.files[0].name} has only empty labels. Check --label.")
        said = "No row has two labels, so an empty list is taken for a row not yet labelled"
        warn(f"{said}: {counted(count, 'row')}. If it means no label, set --task multi-label.")
        for text in () if sink is None else compress(self.texts, (x is None for x in self.labels)):
            sink.append(text)
        self.unlabelled_rows += count
        self._keep([row for row, label in enumerate(self.labels) if label is not None], origins)

    def join_copies(self, origins: Origins | None) -> None:
        """In a table with a row for each text and label."""
        first: dict[int, int] = {}
        for row, text in enumerate(self.texts):
            own = self.labels[first.setdefault(hash(text), row)]
            own += [label for label in self.labels[row] if label not in own]
        if copies := len(self.labels) - len(first):
            announce(f"Joined {counted(copies, 'row')} to an earlier one with the same text.")
            self._keep(list(first.values()), origins)

    def _keep(self, rows: list[int], origins: Origins | None) -> None:
        self.texts, self.labels = _Some(self.texts, rows), [self.labels[row] for row in rows]
        self.soft = {new: self.soft[row] for new, row in enumerate(rows) if row in self.soft}
        if origins:
            origins.keep(rows)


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
    return list(data.texts), list(map(data.soft.get, range(len(data.labels)), data.labels))


def read_labelled(
    sources: Sequence[Location],
    options: ReadOptions = ReadOptions(),  # noqa: B008 (frozen)
    remembered: Layout | None = None,
    texts: Any = None,  # a sink, to which each usable text is appended
    unlabelled: Any = None,  # one for the texts with no label, which are else skipped
    scores: bool | None = False,  # whether the labels are numbers; None: as they look
    origins: Origins | None = None,
) -> LabelledData:
    known, texts, files = remembered or Layout(), [] if texts is None else texts, list[FileLabels]()
    if not sources:
        raise TiercnnError("No data file was given. Name at least one.")
    for source in sources:
        first = len(files)
        for path, partition in parts(source, of_one_split=True):
            layout = files[0].layout if files and not known.text_columns else known
            request = Request(options, layout, needs_labels=True)  # later files follow the first
            request.scores, request.among_several = bool(scores), len(sources) > 1
            is_later = quietly() if files[first:] else nullcontext()
            with is_later, open_table(path, request, partition) as table:
                if not table.is_empty:
                    choose_columns(table, request)
                    files.append(FileLabels(table, known, texts, unlabelled, origins))
        own = files[first:]
        if not any(x.codes or (unlabelled is not None and x.lacking["no label"]) for x in own):
            fault = "row with both a text and a label. Check --text and --label" if own else "rows"
            raise TiercnnError(f"{source} has no {fault}.")
    data, met = LabelledData(texts, files), {key for file in files for key in file.met}
    if unmet := [x for x in options.ignored_labels if label_key(x) not in met]:
        warn(f"No row has the label {listing(unmet)} of --ignore-label. Check its spelling.")
    # An empty list means "none of these" only where rows can have several labels.
    distinct = [given for file in files for given in file.distinct]
    has_several = any(len(x.labels) > 1 or (x.shares and not x.labels) for x in distinct)
    has_empty = not all(x.labels for x in distinct)
    is_told = options.multi_label or bool(data.layout.label_separator)
    data.multi_label = has_several or is_told or (known.multi_label and has_empty)
    is_plain = not (data.multi_label or any(x.is_soft for x in distinct))
    if scores is None and (scores := is_plain and are_scores(_counts(files))):
        remedy = "For classes, set --task classification."
        announce(f"The labels are many different fractions, so this is regression. {remedy}")
    if scores and (has_empty or not is_plain):
        raise TiercnnError("Regression needs one number a row, not lists or probabilities.")
    if scores:
        data.labels, data.has_scores = [x for file in files for x in file.scores()], True
        return data
    names = _name_classes(files, known.class_names)
    data.layout = data.layout.but(class_names=names, multi_label=data.multi_label)
    _tidy(data)
    if has_empty and not data.multi_label:
        data.set_aside_unlabelled(unlabelled, origins)
    elif options.multi_label and not has_several and not data.soft:
        data.join_copies(origins)
    return data


def _counts(files: list[FileLabels]) -> Counter[str]:
    counts = Counter[str]()
    for given, rows in ((x.distinct[at], n) for x in files for at, n in Counter(x.codes).items()):
        counts.update(dict.fromkeys(given.labels, rows))
    return counts


def _name_classes(files: list[FileLabels], remembered: dict[str, str]) -> dict[str, str]:
    """Put names for numbers in each file, and return the names to remember."""
    numbered, used = [x for x in files if class_names.are_numbers(x.keys)], dict[str, str]()
    lists = dict(file.names for file in numbered)
    for listed in sorted(lists, key=lambda x: not x):  # files with none borrow another's
        group = [file for file in numbered if file.names[0] == listed]
        numbers = {key for file in group for key in file.keys}
        names = class_names.name_numbers(numbers, listed, lists[listed], remembered or used)
        for file in group:
            file.distinct = [x.renamed(lambda x: names.get(label_key(x), x)) for x in file.distinct]  # noqa: B023
        used = used or names
    return dict(used or remembered)


def _tidy(data: LabelledData) -> None:
    """Give each row its labels, in one spelling each."""
    kept, data.merged_spellings = merge_spellings(_counts(data.files), data.layout.exact_labels)
    if not data.layout.label_separator and (problem := cells.joined_labels_problem(kept.values())):
        warn(problem)
    by_key = {label_key(label): label for label in kept.values()}

    def spelled(label: str) -> str:
        return kept.get(label) or by_key.setdefault(label_key(label), label.strip())

    # If some row is silent on a label that another denies, rows keep their marks as 1 and 0.
    marks = [dict(x.shares) for file in data.files for x in file.distinct if not x.is_soft]
    denied = {label for row in marks for label in row if not row[label]}
    if has_gaps := data.multi_label and not all(denied <= row.keys() for row in marks if row):
        announce("Some rows leave a label unmarked, which counts as unknown, and not as a no.")
    for file in data.files:
        tidied = [given.renamed(spelled) for given in file.distinct]
        soft = [dict(x.shares) if x.is_soft or has_gaps else {} for x in tidied]
        rows = enumerate(file.codes if any(soft) else (), len(data.labels))
        data.soft |= {row: dict(soft[code]) for row, code in rows if soft[code]}
        own: list[Any] = [x.labels if data.multi_label else (*x.labels, None)[0] for x in tidied]
        data.labels += [[*own[x]] if data.multi_label else own[x] for x in file.codes]


class _Some(Sequence[str]):
    def __init__(self, texts: Any, rows: list[int]) -> None:
        self.texts, self.rows = texts, rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: Any) -> Any:
        return self.texts[self.rows[row]]

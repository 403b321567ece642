"""The columns to use: as asked, as remembered, as a labelling tool has them, or as detected."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from tiercnn.errors import TiercnnError, listing, warn
from tiercnn.readers import names
from tiercnn.readers.detection import exports, roles
from tiercnn.readers.layout import FIXED_FORMATS, Column, Layout, NoLabelsError, Request
from tiercnn.readers.table import Table, is_blank


def find_columns(table: Table, request: Request) -> Layout:
    """And how their labels are spelt, as far as the user or the model says."""
    chooser, options, known = _Chooser(table, request), request.options, request.remembered
    try:
        text, labels = chooser.choose()
    except TiercnnError as error:
        more = f" Nested fields serve too: {listing(chooser.nested, 20)}." * bool(chooser.nested)
        if sheets := listing(x for x in table.sheets if x != table.layout.sheet):
            more += f" That is the sheet {table.layout.sheet!r}. --sheet chooses among {sheets}."
        raise type(error)(f"{error}{more}") from None
    if both := [x for x in labels if x in text]:
        raise table.error(f"{both[0]!r} cannot be both text and label. Check --text and --label.")
    others = chooser.profiles if request.needs_labels else []
    splits = [c.column for c in others if c.holds_splits and c.column not in text + labels]
    are_marks = len(labels) > 1 or bool({*labels} & {*known.label_columns})
    return table.layout.but(
        text_columns=tuple(text),
        label_column=labels[0] if labels and not are_marks else None,
        label_columns=tuple(labels) * are_marks,
        split_column=splits[0] if splits else None,
        label_separator=options.label_separator or known.label_separator,
        ignored_labels=tuple(dict.fromkeys(options.ignored_labels + known.ignored_labels)),
        exact_labels=options.exact_labels or known.exact_labels,
    )


def _nested(value: Any, path: str = "", key: str = "") -> Iterator[tuple[str, str]]:
    """The paths into a record's objects and lists of objects, each with its last key."""
    if isinstance(value, dict):
        for inner, part in value.items():
            is_plain = inner.isascii() and inner.isidentifier()
            step = inner if is_plain else json.dumps(inner, ensure_ascii=False)
            if path or isinstance(part, dict | list):
                yield from _nested(part, f"{path}.{step}" if path else step, inner * bool(path))
    elif isinstance(value, list) and value and isinstance(value[-1], dict):
        yield from (found for item in value for found in _nested(item, f"{path}[]", key))
    elif key and value is not None:
        yield path, key


class _Chooser:
    def __init__(self, table: Table, request: Request) -> None:
        self.table, self.request, self.known = table, request, request.remembered
        self.nested = dict(found for cells in table.sample[:100] for found in _nested(cells))
        self.export, self.questions = exports.add_answers(table, request)
        self.answers = roles.answer_columns(table)

    @cached_property
    def profiles(self) -> list[roles.Profile]:
        left_out = {*self.answers, *(x for same in self.table.repeated.values() for x in same[1:])}
        return [roles.Profile(self.table, x) for x in self.table.columns if x not in left_out]

    def found(self, columns: Iterable[Column]) -> list[str]:
        return [name for column in columns if (name := self.table.find(column))]

    def inner(self, paths: Iterable[str]) -> list[roles.Profile]:
        return [roles.Profile(self.table, path, self.nested.get(path)) for path in paths]

    def choose(self) -> tuple[list[str], list[str]]:
        table, request, own = self.table, self.request, self.table.layout
        if own.format == "lines" and not request.needs_labels:
            return ["text"], []
        text = [*dict.fromkeys(table.locate(x, "--text") for x in self.asked_text())]
        labels = [*dict.fromkeys(table.locate(x, "--label") for x in self.asked_labels())]
        if own.format in FIXED_FORMATS and own.format != "lines":
            return text or ["text"], labels or ["label"] * request.needs_labels
        usual_text, usual_labels = self.by_position() if own.column_count else self.by_name()
        labels = labels or (usual_labels if {*usual_labels}.isdisjoint(text) else [])
        text = text or [x for x in usual_text if x not in labels] or self.find_text(labels)
        if request.needs_labels and not request.options.labels:
            free = [c for c in self.profiles if c.column not in text]
            labels = roles.reviewed(table, labels or self.find_labels(free), free, request.scores)
        return text, labels

    def asked_text(self) -> Iterable[Column]:
        """In a table of plain `text` and labels, that stands in for the other files' columns."""
        asked, marks = self.request.options.text, {*(self.known.label_columns or ["label"])}
        own = {x for x in self.table.columns if x in marks or not names.is_bookkeeping(x)}
        is_foreign = self.request.among_several or any(re.search(r"[.[]", str(x)) for x in asked)
        found = {*self.found(asked)}
        fits = found and found <= {*asked, *(self.known.text_columns or found)}
        return ["text"] if own == {"text", *marks} and is_foreign and not fits else asked

    def asked_labels(self) -> Iterable[Column]:
        """`label` stands in for the other files' column, where that is absent or empty."""
        table, asked = self.table, self.request.options.labels
        if not self.request.needs_labels:
            return self.found(asked)
        if "label" not in table.columns or (asked and not self.request.among_several):
            return asked
        found = [] if self.known.column_count else self.found(asked or self.known.label_names)
        filled = [x for x in [*found, "label"] if not is_blank(table.values(x))]
        return ["label"] if (found and filled == ["label"]) or (asked and not found) else asked

    def by_name(self) -> tuple[list[str], list[str]]:
        """The remembered columns. A title alone will not do for the text."""
        known, options = Layout() if self.known.column_count else self.known, self.request.options
        checked = {"text": () if options.text else known.text_columns, "label": known.label_columns}
        for role, columns in list(checked.items())[: 1 + self.request.needs_labels]:
            if 0 < len(lacked := [x for x in columns if not self.found([x])]) < len(columns):
                warn(f"{self.table.name} lacks the {role} column {listing(lacked)} of the model.")
        labels = [x for x in self.found(known.label_names) if x not in self.answers]
        return self.found(known.text_columns) if self.found(known.text_columns[-1:]) else [], labels

    def by_position(self) -> tuple[list[str], list[str]]:
        """The remembered columns of a table without a header, which may now lack its label."""
        known, own = self.known, self.table.columns
        then = [f"column_{at + 1}" for at in range(known.column_count or 0)]
        if len(then) > len(own) and not self.request.needs_labels:
            then = [column for column in then if column not in known.label_names]
        now = dict(zip(then, own, strict=True)) if len(then) == len(own) else {}
        text = [now[x] for x in known.text_columns if x in now]
        labels = [now[x] for x in known.label_names if x in now]
        # Positions alone prove little: another file of the same width may be in another order.
        prose = [c for c in self.profiles if c.is_prose and not c.is_bookkeeping]
        fits = not prose or max(prose, key=lambda c: c.length).column in text
        has_numbers = any(c.is_number and c.column in text for c in self.profiles)
        return (text, labels) if fits and (labels or not has_numbers) else ([], [])

    def find_text(self, labels: list[str]) -> list[str]:
        table, known, path = self.table, self.known, self.export.text
        free = [c for c in self.profiles if c.column not in labels + self.questions]
        plain = [c for c in free if c.count and not c.is_bookkeeping and not c.is_list]
        if named := {c.key for c in plain if names.is_text(c.name)}:
            free = [c for c in free if c.column not in table.repeated or named <= names.TITLE]
        elif path:
            free = self.inner([x for x in self.nested if x.rpartition(".")[0] == path] or [path])
        else:  # a nested string with a text's name, unless a column holds half as much prose
            least = 2 * max((c.amount for c in plain if c.is_prose), default=0)
            inner = self.inner(x for x, key in self.nested.items() if names.is_text(key))
            longer = [c for c in inner if c.amount > least]
            free = [max(longer, key=lambda c: c.amount)] if longer else free
        text = roles.likeliest_text(table, free, self.request.needs_labels and not labels)
        is_usual = len(table.columns) == 1 or all(names.is_text(c.name) or not c.name for c in text)
        if known.labels and known.text_columns and not (is_usual or known.column_count or path):
            fault = f"it lacks the column {listing(known.text_columns)} that the model learnt from."
            raise table.error(f"{fault} If it has such texts too, set --text {text[-1].column!r}.")
        prose = [c for c in free if c.is_prose and not (c.is_category or c.is_bookkeeping)]
        if more := [c.column for c in prose if c.amount > 1.5 * sum(x.amount for x in text)]:
            warn(f"{table.name}: {listing(more)} holds more text than was read: see --text.")
        return [c.column for c in text]

    def find_labels(self, free: list[roles.Profile]) -> list[str]:
        table, scores, free = self.table, self.request.scores, self.inner(self.questions) or free
        if len(self.questions) == 1:
            return self.questions
        if answers := self.answers:
            found = roles.reviewers_columns(table, free, scores)
        elif not (found := roles.likeliest_labels(table, free, scores)):
            paths = (path for path, key in self.nested.items() if names.is_label(key))
            found = roles.likeliest_labels(table, self.inner(paths), scores)
        if found:
            return [c.column for c in found]
        if len(table.columns) == 1:
            remedy = "A table needs --delimiter, and labelled lines need --format label-text."
            raise NoLabelsError(f"{table.name}: found text but no labels. {remedy}")
        fault = f"{table.name}: found no column of labels among {listing(table.columns, 20)}."
        own = f" {listing(answers[:1])} holds a model's guesses, which are never taken unasked."
        raise NoLabelsError(f"{fault}{own * bool(answers)} Name it with --label.")

"""Labelled rows, in one form whether they come from files or from a caller's columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tiercnn.api.columns import checked_weights, label_rows, score_rows
from tiercnn.api.options import Data, files_in
from tiercnn.arrays import Array
from tiercnn.errors import TiercnnError, announce, counted, warn
from tiercnn.readers import LabelledData, Layout, Origins, ReadOptions, read_labelled
from tiercnn.readers.labels.cells import joined_labels_problem
from tiercnn.readers.labels.scores import are_scores
from tiercnn.scratch import scratch_file
from tiercnn.tasks import CLASSIFICATION, MULTI_LABEL, REGRESSION, choose_task
from tiercnn.tasks.examples import Examples
from tiercnn.tasks.targets import Label, listed
from tiercnn.tasks.task import Task
from tiercnn.text.corpus import TextSpool
from tiercnn.text.inputs import as_texts

NO_ROWS = "No row has a text, a label and any weight. Beside a list of texts, give their labels."


@dataclass(frozen=True)
class Rows:
    texts: Sequence[str]
    column: list[Any]  # for each text a label, a list of them, probabilities, or a score
    has_scores: bool
    layout: Layout
    origins: Origins | None = None
    found: LabelledData | None = None  # the account of files
    weights: Array | None = None
    matrix_names: list[Label] = field(default_factory=list)  # if the labels came as 0 and 1

    def labels(self) -> list[Label]:
        each = (entry if isinstance(entry, Mapping) else listed(entry) for entry in self.column)
        return list(dict.fromkeys(label for labels in each for label in labels))

    def task(self, asked: str, *more: list[Any], default: Task = CLASSIFICATION) -> Task:
        if self.has_scores:
            return REGRESSION
        default = MULTI_LABEL if self.found and self.found.multi_label else default
        return choose_task(self.column, *more, asked=asked, default=default)

    def examples(self, task: Task) -> Examples:
        return replace(Examples.of(self.texts, self.column, task), weights=self.weights)


def expects_scores(task: str, earlier: Task | None = None) -> bool | None:
    """Whether the labels must be numbers. None if that is left to how they look."""
    if task == "auto":
        return not earlier.has_labels if earlier else None
    return task == REGRESSION.name


class Reader(ExitStack):
    """The texts of files wait in temporary files, in `folder`, until it is closed."""

    def __init__(self, options: ReadOptions, folder: Path | None = None) -> None:
        super().__init__()
        self.options, self.folder = options, folder

    def spool(self) -> TextSpool:
        return TextSpool(self.enter_context(scratch_file(self.folder)))

    def rows(
        self,
        data: Data,
        labels: Any,  # None for files
        has_scores: bool | None,  # None: as the labels look
        known: Sequence[Label] = (),  # a file's labels are spelled as these, and a matrix's named
        layout: Layout | None = None,
        sink: Any = None,  # a list that gains the texts without a label, which are else skipped
        keep: Sequence[str] | None = None,  # if given, the rows' origins are noted
        weights: Any = None,
    ) -> Rows:
        if (files := files_in(data)) and labels is not None:
            raise TiercnnError("A file holds its own labels. Give any other argument by keyword.")
        if not files:
            if (
                keep
                or self.options.label_separator
                or self.options.ignored_labels
                or self.options.split
            ):
                raise TiercnnError("Options for reading a file do not apply to a list of texts.")
            return _from_columns(data, labels, has_scores, known, layout or Layout(), sink, weights)
        if weights is not None:
            raise TiercnnError("sample_weight goes with a list of texts, and not with files.")
        origins = None if keep is None else Origins(keep)
        found = read_labelled(files, self.options, layout, self.spool(), sink, has_scores, origins)
        column = found.spelled_as(known, soft=True)
        return Rows(found.texts, column, found.has_scores, found.layout, origins, found)


def _from_columns(
    given: Any,
    labels: Any,
    has_scores: bool | None,
    known: Sequence[Label],
    layout: Layout,
    sink: Any,
    weights: Any,
) -> Rows:
    texts = as_texts(given)
    labels = [None] * len(texts) if labels is None else labels
    column, names = (score_rows(labels), []) if has_scores else label_rows(labels, known)
    if has_scores is None and are_scores(Counter(str(x) for x in column if x is not None)):
        announce("The labels are many different fractions, so this is regression.")
        column, has_scores = score_rows(column), True
    if len(column) != len(texts):
        raise TiercnnError(f"There are {len(texts):,} texts but {len(column):,} labels.")
    usable = np.array([None not in (x, y) for x, y in zip(texts, column, strict=True)], bool)
    skipped = int((~usable).sum())
    if sink is not None:
        sink += [x for x, y in zip(texts, column, strict=True) if x is not None and y is None]
        skipped = texts.count(None)
    if skipped:
        warn(f"Skipped {counted(skipped, 'row')} with a missing text or label.")
    if weights is not None:
        usable &= (weights := checked_weights(weights, len(texts))) > 0
        weights = weights[usable]
    kept = np.flatnonzero(usable).tolist()
    if not kept and sink is None:
        raise TiercnnError(NO_ROWS)
    own, column = [texts[row] or "" for row in kept], [column[row] for row in kept]
    if blank := sum(not text.strip() for text in own):
        warn(f"Kept {counted(blank, 'row')} with a blank text.")
    origins = Origins(positions=kept)
    rows = Rows(own, column, bool(has_scores), layout, origins, None, weights, names)
    if len({isinstance(label, str) for label in rows.labels()}) > 1:
        raise TiercnnError("The labels mix strings and numbers. Convert them to one type.")
    if problem := joined_labels_problem((x for x in column if isinstance(x, str)), in_python=True):
        warn(problem)
    return rows

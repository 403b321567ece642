"""Reading training files of which some or all rows may have no label."""

import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from tiercnn.errors import TiercnnError, announcements_off, listing, warn
from tiercnn.readers import (
    LabelledData,
    Layout,
    ReadOptions,
    label_key,
    open_records,
    raw_texts,
    read_labelled,
)
from tiercnn.readers.labels.class_names import read_class_list
from tiercnn.readers.labels.spellings import respeller
from tiercnn.readers.names import is_label
from tiercnn.readers.table import NoLabelsError
from tiercnn.settings.schema import Settings
from tiercnn.storage.model_file import StoredModel
from tiercnn.tasks.targets import listed
from tiercnn.teachers import choice
from tiercnn.teachers.interface import Classifier
from tiercnn.teachers.texts import sample
from tiercnn.text.corpus import TextSpool
from tiercnn.training.data.examples import Examples
from tiercnn.training.data.from_files import examples_of, expects_scores
from tiercnn.training.data.unlabelled import Unlabelled


class Inputs(NamedTuple):
    examples: Examples
    validation: Examples | None
    unlabelled: Unlabelled
    layout: Layout


@dataclass(frozen=True)
class TrainingFiles:
    data: Sequence[str]
    validation: str | None
    unlabelled: Sequence[str]
    classes: Path | None
    reading: ReadOptions

    def read(
        self,
        settings: Settings,
        base: StoredModel | None,
        new_spool: Callable[[], TextSpool],
        threads: int,
    ) -> Inputs:
        classes = read_class_list(self.classes) if self.classes else {}
        teacher = (
            None if settings.teacher in ("auto", "none") else choice.open_teacher(settings, threads)
        )
        expected = [*classes, *(teacher.labels if isinstance(teacher, Classifier) else ())]
        remembered = Layout.of(base.manifest) if base else None
        rest = new_spool() if choice.may_teach(settings) else None
        scores = expects_scores(settings.task, base)
        if expected and scores is None:  # they are classes, even if they look like numbers
            scores = False
        bare = [name for name in self.data if expected and not self._has_labels(name, expected)]
        if labelled := [name for name in self.data if name not in bare]:
            found = read_labelled(labelled, self.reading, remembered, new_spool(), rest, scores)
        else:
            layout = Layout(tuple(x for x in map(str, self.reading.text) if not x.isdecimal()))
            found = LabelledData([], [], False, layout, [], 0, 0, 0, {}, {}, bool(scores))
        if self.reading.label_separator and not found.labels:
            raise TiercnnError("Several labels a text need labelled rows: names alone will not do.")
        sources = [rest or (), *(raw_texts(name, self.reading) for name in bare)]
        # Only the encoding carries over, since these files may have another format than DATA.
        options = ReadOptions(encoding=self.reading.encoding)
        others = [
            _not_empty(name, raw_texts(name, options, found.layout)) for name in self.unlabelled
        ]
        examples, validation = examples_of(
            found, self.validation, self.reading, settings.task, base, expected
        )
        pool = sample(chain(*sources, *others), examples.texts, settings.teacher_texts)
        if self.unlabelled and not pool:
            warn("Every unlabelled text is among the labelled ones, so none is added.")
        respelled = respeller(examples.label_set(base.manifest.labels if base else ()), {})
        described = {respelled(name): description for name, description in classes.items()}
        return Inputs(
            examples, validation, Unlabelled(pool or None, described, teacher), found.layout
        )

    def _has_labels(self, name: str, expected: list[str]) -> bool:
        """A column that is not named as labels counts only if it holds an `expected` class."""
        if self.reading.labels or name == "-" or Path(name).is_fifo():  # read only once
            return True
        nowhere: deque[str] = deque(maxlen=0)
        with announcements_off(), warnings.catch_warnings(action="ignore"):
            with open_records(name, self.reading) as records:
                if len(records.columns) == 1:
                    return False
            try:
                found = read_labelled([name], self.reading, None, nowhere, nowhere)
            except NoLabelsError:
                return False
        column = found.files[0].label_column
        given = {label_key(label) for row in found.labels for label in listed(row)}
        if (
            is_label(column)
            or found.layout.label_columns
            or not given.isdisjoint(map(label_key, expected))
        ):
            return True
        warn(
            f"{name} is read as unlabelled text, as its column {column!r} has none of the classes "
            f"{listing(expected, 3)}. If it does hold labels, set --label."
        )
        return False


def _not_empty(name: str, texts: Iterator[str]) -> Iterator[str]:
    has_text = False
    for text in texts:
        has_text = has_text or bool(text.strip())
        yield text
    if not has_text:
        raise TiercnnError(
            f"{name} holds no text. Give --unlabeled a file of texts, or leave it out."
        )

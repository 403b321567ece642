"""What in a data set would hurt training."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any, Unpack

import numpy as np

from tiercnn.api.options import Reading, Source, file_names, read_options
from tiercnn.api.rows import Reader, expects_scores
from tiercnn.errors import TiercnnError, counted, listing, spelled, warn
from tiercnn.readers import LabelledData, Origins
from tiercnn.readers.labels.cells import joined_labels_problem
from tiercnn.settings.schema import ENGLISH_VECTORS, check_settings
from tiercnn.tasks.examples import Examples
from tiercnn.tasks.folds import text_keys
from tiercnn.tasks.targets import listed
from tiercnn.text.tokenizer import Tokenizer
from tiercnn.vectors.coverage import Coverage, measure_coverage, spread_sample
from tiercnn.vectors.transformer import hub_tokenizer
from tiercnn.writers.record_files import check_kept

_LOPSIDED = 10  # the largest class over the smallest


@dataclass(frozen=True, kw_only=True)
class DataCheck:
    rows: int  # the usable ones
    labels: dict[Any, int]  # the rows of each
    multi_label: bool
    files: list[dict[str, Any]]  # how each was read
    unlabelled_rows: int
    null_texts: int
    blank_texts: int
    words: dict[str, float]  # in a text: the least, the median and the most
    repeated_rows: int
    conflicting_texts: int
    conflicts: list[dict[str, Any]]  # each such text, with its labels and rows
    merged_spellings: dict[str, list[str]]
    unknown_token_share: float | None  # by the English vectors, if they could be had
    pieces_per_word: float | None
    scores: dict[str, float] | None = None
    problems: list[str]

    def to_dict(self) -> dict[str, Any]:
        """As `tiercnn check --json` prints it."""
        return {name: value for name, value in asdict(self).items() if value or name != "scores"}


def check(
    source: Source, *, task: str = "auto", keep: Sequence[str] = (), **reading: Unpack[Reading]
) -> DataCheck:
    """Return how the labelled files of `source` are read, and what in them would hurt training.

    `task` is the setting of that name, `keep` names columns to show beside conflicting rows, and
    `reading` says how the files are read.
    """
    task = check_settings({"task": task})["task"]
    with Reader(read_options(task, **reading)) as reader:
        rows = reader.rows(file_names(source), None, expects_scores(task), keep=keep)
        assert rows.found and rows.origins  # noqa: PT018
        check_kept(rows.origins.kept, ["row", "line", "file", "label"])
        return _checked(rows.found, rows.examples(rows.task(task)), rows.origins)


def _checked(data: LabelledData, examples: Examples, origins: Origins) -> DataCheck:
    labels = () if data.has_scores else examples.task.all_labels(examples.labels)
    counts = dict(Counter(labels).most_common())
    words = np.fromiter((len(text.split()) for text in data.texts), np.int64)
    repeated, conflicts = duplicates(examples)
    coverage = _coverage(examples)
    scores = None
    if data.has_scores:
        figures = *np.quantile(data.labels, [0, 0.5, 1]), np.mean(data.labels)
        scores = dict(zip(["least", "median", "most", "mean"], figures, strict=True))
    problems = _class_problems(examples, counts)
    if not data.multi_label:
        problems.append(joined_labels_problem(map(str, counts)))
    if conflicts:
        problems.append(f"Copies of {counted(len(conflicts), 'text')} have different labels.")
    if data.blank_texts:
        problems.append(f"The text is blank in {counted(data.blank_texts, 'row')}.")
    return DataCheck(
        rows=len(data.labels),
        labels=counts,
        multi_label=data.multi_label,
        files=[file.to_dict() for file in data.files],
        unlabelled_rows=data.unlabelled_rows,
        null_texts=data.null_texts,
        blank_texts=data.blank_texts,
        words={"least": int(words.min()), "median": np.median(words), "most": int(words.max())},
        repeated_rows=repeated,
        conflicting_texts=len(conflicts),
        conflicts=[
            {
                "text": data.texts[rows[0]][:200],
                "labels": sorted({str(data.labels[i]) for i in rows}),
                "rows": [origins.place(i) | {"label": data.labels[i]} for i in rows],
            }
            for rows in conflicts
        ],
        merged_spellings=data.merged_spellings,
        unknown_token_share=coverage.unknown_share if coverage else None,
        pieces_per_word=coverage.pieces_per_word if coverage else None,
        scores=scores,
        problems=[spelled(problem) for problem in problems if problem],
    )


def _class_problems(examples: Examples, counts: dict[Any, int]) -> list[str | None]:
    classes, known = list(counts), examples.label_set(list(counts))
    try:
        task = examples.task.fitted_to(examples.labels, None)
        problems = [task.check_targets(examples.targets(known), known)]
    except TiercnnError as refusal:
        return [str(refusal)]
    if classes and (ratio := counts[classes[0]] / counts[classes[-1]]) >= _LOPSIDED:
        problems.append(
            f"{listing(classes[:1])} has {ratio:.0f} times the rows of {listing(classes[-1:])}. "
            "If small classes matter as much as large ones, train with --class-weight balanced."
        )
    return problems


def duplicates(examples: Examples) -> tuple[int, list[list[int]]]:
    """How many rows repeat an earlier text, and the rows of each text whose labels disagree."""
    keys = text_keys(examples.texts)
    order = np.argsort(keys, kind="stable")
    bounds = np.flatnonzero(np.r_[True, np.diff(keys[order]) != 0, True])
    groups = (order[start:stop].tolist() for start, stop in pairwise(bounds) if stop - start > 1)
    labels = examples.labels
    conflicts = [rows for rows in groups if len({frozenset(listed(labels[i])) for i in rows}) > 1]
    return len(keys) + 1 - len(bounds), sorted(conflicts)


def _coverage(examples: Examples) -> Coverage | None:
    try:
        tokenizer = Tokenizer(hub_tokenizer(ENGLISH_VECTORS))
    except TiercnnError:
        warn("Unknown tokens were not counted: the English tokenizer could not be downloaded.")
        return None
    return measure_coverage(tokenizer, spread_sample(examples.texts, len(examples.labels)))

"""From the columns that a Python caller passes to `fit`, to examples."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tiercnn.errors import TiercnnError, counted, listing, warn
from tiercnn.readers.labels.cells import joined_labels_problem
from tiercnn.readers.labels.scores import scores_of
from tiercnn.tasks import REGRESSION, choose_task
from tiercnn.tasks.targets import Label
from tiercnn.text.inputs import as_list, as_texts, is_missing
from tiercnn.training.data.examples import Examples

_COLLECTIONS = list, tuple, set, frozenset, np.ndarray


def examples_from(
    texts: Any,
    labels: Any,
    weights: Any = None,
    names: Sequence[Label] = (),
    rest: list[str] | None = None,
    task: str = "auto",
) -> tuple[Examples, list[Label]]:
    """The usable rows and, if `labels` is an indicator matrix, the names of its columns.

    Texts with no label are added to `rest`, or skipped without it.
    """
    texts = as_texts(texts)
    labels = [None] * len(texts) if labels is None else labels
    rows, indicator_names = (
        (score_rows(labels), []) if task == REGRESSION.name else label_rows(labels, names)
    )
    if len(rows) != len(texts):
        raise TiercnnError(f"There are {len(texts):,} texts but {len(rows):,} labels.")
    usable = np.array(
        [x is not None and y is not None for x, y in zip(texts, rows, strict=True)], bool
    )
    skipped = int((~usable).sum())
    if rest is not None:
        rest += [x for x, y in zip(texts, rows, strict=True) if x is not None and y is None]
        skipped = texts.count(None)
    if skipped:
        warn(f"Skipped {counted(skipped, 'row')} with a missing text or label.")
    if weights is not None:
        weights = _checked_weights(weights, len(texts))
        usable = usable & (weights > 0)
    kept = np.flatnonzero(usable).tolist()
    if not kept and not rest:
        raise TiercnnError("No row has a text, a label and a weight above 0.")
    if blank := sum(not texts[row].strip() for row in kept):
        warn(f"Kept {counted(blank, 'row')} with a blank text.")
    column = [rows[row] for row in kept]
    examples = Examples.of([texts[row] for row in kept], column, choose_task(column, asked=task))
    if len({isinstance(label, str) for label in examples.all_labels()}) > 1:
        raise TiercnnError("The labels mix strings and numbers. Convert them to one type.")
    plain = (label for label in column if isinstance(label, str))
    if task != REGRESSION.name and (problem := joined_labels_problem(plain, in_python=True)):
        warn(problem)
    return replace(examples, weights=None if weights is None else weights[kept]), indicator_names


def unlabelled_texts(texts: Any) -> list[str]:
    given = [] if texts is None else [text for text in as_texts(texts) if text and text.strip()]
    if texts is not None and not given:
        raise TiercnnError("unlabeled holds no text. Give some, or leave it out.")
    return given


def described_classes(
    classes: Any, examples: Examples, columns: list[Label]
) -> dict[Label, str | None]:
    """`columns` are the names of an indicator matrix, if the labels came as one."""
    if not isinstance(classes, Mapping):
        classes = dict.fromkeys(() if classes is None else as_list(classes, "classes"))
    if not all(isinstance(description, str | None) for description in classes.values()):
        raise TiercnnError("classes must be a list of labels, or map each to a description.")
    described = {_plain(label): description for label, description in classes.items()}
    is_mixed = (
        described and len({isinstance(x, str) for x in examples.label_set((), described)}) > 1
    )
    if is_mixed or (columns and not described.keys() <= set(columns)):
        raise TiercnnError(
            "classes must name the labels as they are given. To describe numbered ones, use a "
            "dictionary: {0: 'complaints', 1: 'praise'}."
        )
    return described


def weights_of(labels: list[Label], named: Mapping[Any, float]) -> dict[Any, float]:
    """`cross_val_predict` hands `fit` each label as its place among the sorted ones."""
    spelled = {key for label in labels for key in (label, str(label))}
    are_places = all(type(label) is int and label >= 0 for label in labels)
    if not are_places or not labels or named.keys() <= spelled:
        return dict(named)
    if all(label in named or str(label) in named for label in labels):  # a fold may lack a class
        return {key: weight for key, weight in named.items() if key in spelled}
    if labels != list(range(len(named))):
        raise TiercnnError(
            f"class_weight names {listing(named)}, but the labels are the numbers {listing(labels)}"
            ". cross_val_predict numbers them so: for it, give a weight for every label."
        )
    in_order = sorted(named, key=lambda label: (isinstance(label, str), label))
    warn(
        f"class_weight names {listing(in_order)}, and the labels are numbers. They are taken to "
        "stand for those from 0 on, as they do in cross_val_predict."
    )
    return {place: named[name] for place, name in enumerate(in_order)}


def score_rows(scores: Any) -> list[Any]:
    """Each row's number, or None. Strings, such as `tiercnn.read` gives, are read as in a file."""
    cells = [
        None if is_missing(row) else str(int(row) if isinstance(row, bool | np.bool_) else row)
        for row in as_list(scores, "scores")
    ]
    places: dict[str, str] = {}
    for row, cell in enumerate(cells):
        if cell is not None and cell not in places:
            places[cell] = f"scores[{row}]"
    score_of = scores_of(places)
    return [None if cell is None else score_of[cell] for cell in cells]


def label_rows(labels: Any, names: Sequence[Label] = ()) -> tuple[list[Any], list[Label]]:
    """Each row's label, soft label, list of labels, or None; and a matrix's column names.

    `names` are a model's labels. A matrix matches them by position, unless it has their names.
    """
    shape: tuple[int, ...] = getattr(labels, "shape", ())
    if len(shape) == 2 and shape[1] > 1:
        matrix = labels.toarray() if hasattr(labels, "toarray") else np.asarray(labels)
        if not np.isin(matrix, (0, 1)).all():
            raise TiercnnError("A matrix of labels must hold only 0 and 1, a column a label.")
        own = list(getattr(labels, "columns", range(shape[1])))
        shares_a_name = any(isinstance(name, str) for name in {*own} & {*names})
        is_named = hasattr(labels, "columns") and (shares_a_name or {*own} >= {*names})
        names = [_plain(name) for name in (own if is_named or not names else names)]
        if len(names) != shape[1]:
            raise TiercnnError(f"The labels have {shape[1]} columns; training had {len(names)}.")
        return [[names[i] for i in np.flatnonzero(row)] for row in matrix], names
    rows = as_list(labels, "labels")
    if not any(isinstance(row, _COLLECTIONS) for row in rows):
        return [None if is_missing(row) else _label(row) for row in rows], []
    if all(isinstance(row, list | tuple | np.ndarray) and len(row) == len(rows[0]) for row in rows):
        matrix = np.array(rows)
        if matrix.dtype.kind in "bif" and matrix.shape[1] > 1 and np.isin(matrix, (0, 1)).all():
            return label_rows(matrix, names)
    return [None if is_missing(row) else _label_list(row) for row in rows], []


def _label(row: Any) -> Any:
    """One label, or a soft one."""
    return (
        {_plain(x): share for x, share in row.items()} if isinstance(row, Mapping) else _plain(row)
    )


def _label_list(row: Any) -> Any:
    if isinstance(row, Mapping):
        return _label(row)
    return sorted(set(map(_plain, row if isinstance(row, _COLLECTIONS) else [row])), key=str)


def _plain(label: Any) -> Label:
    value = label.item() if isinstance(label, np.generic) else label
    if not isinstance(value, Label) or (isinstance(value, float) and not math.isfinite(value)):
        raise TiercnnError(
            f"The label {listing([label])} cannot be saved in a model. "
            "Use strings, numbers or booleans."
        )
    return value


def _checked_weights(given: Any, rows: int) -> Any:
    try:
        weights = np.array(as_list(given, "sample_weight"), np.float64)
    except (TypeError, ValueError):
        weights = np.empty(0)
    if weights.shape != (rows,) or not np.all(np.isfinite(weights) & (weights >= 0)):
        raise TiercnnError(f"sample_weight must be {rows:,} finite numbers, none below 0.")
    return weights

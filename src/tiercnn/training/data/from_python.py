"""From the columns that a Python caller passes to `fit`, to examples."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tiercnn.errors import TiercnnError, counted, listing, warn
from tiercnn.tasks import choose_task
from tiercnn.tasks.targets import Label
from tiercnn.text.inputs import as_list, as_texts, is_missing
from tiercnn.training.data.examples import Examples

_COLLECTIONS = list, tuple, set, frozenset, np.ndarray


def examples_from(
    texts: Any, labels: Any, weights: Any = None, names: Sequence[Label] = ()
) -> tuple[Examples, list[Label]]:
    """The usable rows and, if `labels` is an indicator matrix, the names of its columns."""
    texts = as_texts(texts)
    rows, indicator_names = label_rows(labels, names)
    if len(rows) != len(texts):
        raise TiercnnError(f"There are {len(texts):,} texts but {len(rows):,} labels.")
    usable = np.array([x is not None and y is not None for x, y in zip(texts, rows, strict=True)])
    if not usable.all():
        warn(f"Skipped {counted(int((~usable).sum()), 'row')} with a missing text or label.")
    if weights is not None:
        weights = _checked_weights(weights, len(texts))
        usable = usable & (weights > 0)
    kept = np.flatnonzero(usable).tolist()
    if not kept:
        raise TiercnnError("No row has a text, a label and a weight above 0.")
    if blank := sum(not texts[row].strip() for row in kept):
        warn(f"Kept {counted(blank, 'row')} with a blank text.")
    column = [rows[row] for row in kept]
    examples = Examples([texts[row] for row in kept], column, choose_task(column))
    if len({isinstance(label, str) for label in examples.all_labels()}) > 1:
        raise TiercnnError("The labels mix strings and numbers. Convert them to one type.")
    return replace(examples, weights=None if weights is None else weights[kept]), indicator_names


def label_rows(labels: Any, names: Sequence[Label] = ()) -> tuple[list[Any], list[Label]]:
    """Each row's label, list of labels, or None; and an indicator matrix's column names.

    `names` are those of an earlier matrix, which this one matches by position.
    """
    shape: tuple[int, ...] = getattr(labels, "shape", ())
    if len(shape) == 2 and shape[1] > 1:
        matrix = labels.toarray() if hasattr(labels, "toarray") else np.asarray(labels)
        if not np.isin(matrix, (0, 1)).all():
            raise TiercnnError("A matrix of labels must hold only 0 and 1, a column a label.")
        names = [_plain(name) for name in names or getattr(labels, "columns", range(shape[1]))]
        if len(names) != shape[1]:
            raise TiercnnError(f"The labels have {shape[1]} columns; training had {len(names)}.")
        return [[names[i] for i in np.flatnonzero(row)] for row in matrix], names
    rows = as_list(labels, "labels")
    if not any(isinstance(row, _COLLECTIONS) for row in rows):
        return [None if is_missing(row) else _plain(row) for row in rows], []
    if all(isinstance(row, list | tuple | np.ndarray) and len(row) == len(rows[0]) for row in rows):
        matrix = np.array(rows)
        if matrix.dtype.kind in "bif" and matrix.shape[1] > 1 and np.isin(matrix, (0, 1)).all():
            return label_rows(matrix, names)
    return [None if is_missing(row) else _label_list(row) for row in rows], []


def _label_list(row: Any) -> list[Label]:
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

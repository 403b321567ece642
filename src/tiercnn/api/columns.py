"""The labels, scores and weights that a Python caller holds, as plain lists."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tiercnn.errors import TiercnnError, listing, warn
from tiercnn.readers.labels.scores import scores_of
from tiercnn.tasks.targets import Label, sorted_labels
from tiercnn.text.inputs import as_list, is_missing

_COLLECTIONS = list, tuple, set, frozenset, np.ndarray


def weights_of(labels: set[Label], named: Mapping[Any, float]) -> dict[Any, float]:
    """`cross_val_predict` hands `fit` each label as its place among the sorted ones."""
    spelled = {key for label in labels for key in (label, str(label))}
    are_places = all(type(label) is int and label >= 0 for label in labels)
    if not are_places or not labels or named.keys() <= spelled:
        return dict(named)
    if all(label in named or str(label) in named for label in labels):  # a fold may lack a class
        return {key: weight for key, weight in named.items() if key in spelled}
    if labels != set(range(len(named))):
        raise TiercnnError(
            f"class_weight names {listing(named)}, but the labels are {listing(sorted(labels))}. "
            "cross_val_predict numbers them so: for it, give a weight for every label."
        )
    in_order = sorted_labels(named)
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
        names = [plain_label(name) for name in (own if is_named or not names else names)]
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
    if isinstance(row, Mapping):
        return {plain_label(label): share for label, share in row.items()}
    return plain_label(row)


def _label_list(row: Any) -> Any:
    if isinstance(row, Mapping):
        return _label(row)
    return sorted(set(map(plain_label, row if isinstance(row, _COLLECTIONS) else [row])), key=str)


def plain_label(label: Any) -> Label:
    value = label.item() if isinstance(label, np.generic) else label
    if not isinstance(value, Label) or (isinstance(value, float) and not math.isfinite(value)):
        raise TiercnnError(
            f"The label {listing([label])} cannot be saved in a model. "
            "Use strings, numbers or booleans."
        )
    return value


def checked_weights(given: Any, rows: int) -> Any:
    try:
        weights = np.array(as_list(given, "sample_weight"), np.float64)
    except (TypeError, ValueError):
        weights = np.empty(0)
    if weights.shape != (rows,) or not np.all(np.isfinite(weights) & (weights >= 0)):
        raise TiercnnError(f"sample_weight must be {rows:,} finite numbers, none below 0.")
    return weights

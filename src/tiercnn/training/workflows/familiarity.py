"""What a model keeps of its training texts, to tell how familiar another is."""

from collections.abc import Callable

import numpy as np

from tiercnn.arrays import Array, Ids, Offsets, take_ragged
from tiercnn.inference.familiarity import WordUse, logit_signal
from tiercnn.storage.model_file import REFERENCE_SIGNALS, TOKEN_COUNTS, StoredModel
from tiercnn.storage.tensor_file import Tensors
from tiercnn.training.data.training_data import TrainingData

_MOST_REFERENCE_ROWS, _FEWEST_VALIDATION_ROWS = 2000, 20
_FEWEST_TAUGHT_ROWS = 1000
_FOLDS = 10
_TOKENS_AT_ONCE = 1 << 22


def familiarity_tensors(
    data: TrainingData,
    own_rows: int,  # this many first rows are the user's texts; a teacher made the rest
    vectors: Array,
    held_logits: Array | None,  # of the validation rows, on the scale of the finished model
    pool: Array,  # the rows of the unlabelled texts that a teacher labelled
    logits_of: Callable[[Array], Array],  # rows, by the finished model
    base: StoredModel | None,
) -> Tensors:
    """Nothing for a model that is trained further from one which has none."""
    if base and TOKEN_COUNTS not in base.tensors:
        return {}
    corpus = data.corpus
    starts = corpus.sentence_offsets[corpus.document_offsets]
    own, counts = corpus.tokens[: starts[own_rows]], np.zeros(len(vectors), np.int64)
    for first in range(0, len(own), _TOKENS_AT_ONCE):
        counts += np.bincount(own[first : first + _TOKENS_AT_ONCE], minlength=len(vectors))
    if base:
        counts[: len(base.tensors[TOKEN_COUNTS])] += base.tensors[TOKEN_COUNTS]

    def tokens_of(rows: Array) -> tuple[Ids, Offsets]:
        places, offsets = take_ragged(starts, rows)
        return corpus.tokens[places], offsets

    def as_if_unseen(rows: Array) -> Array:
        counted = np.bincount(tokens_of(rows[rows < own_rows])[0], minlength=len(vectors))
        others = (counts - counted) * (counts.sum() / max(counts.sum() - counted.sum(), 1))
        return WordUse(others, vectors).signals(*tokens_of(rows))

    held = data.validation.rows if data.validation else np.empty(0, int)
    if base and len(held) < len(base.tensors[REFERENCE_SIGNALS]):
        reference = base.tensors[REFERENCE_SIGNALS]
    elif held_logits is not None and len(held) >= _FEWEST_VALIDATION_ROWS:
        chosen = _spread(len(held))
        reference = as_if_unseen(held[chosen])
        if data.task.has_labels:
            reference = np.c_[reference, logit_signal(data.task, held_logits[chosen])]
    else:
        # The logits of rows that were learnt say nothing of new texts, unless the targets are soft.
        has_logits = data.task.has_labels and len(pool) >= _FEWEST_TAUGHT_ROWS
        rows = pool[_spread(len(pool))] if has_logits else _spread(own_rows)
        folds = [rows[i::_FOLDS] for i in range(_FOLDS)]
        reference = np.concatenate(list(map(as_if_unseen, folds)))
        if has_logits:
            reference = np.c_[reference, logit_signal(data.task, logits_of(np.concatenate(folds)))]
    return {TOKEN_COUNTS: counts, REFERENCE_SIGNALS: reference.astype(np.float32)}


def _spread(rows: int) -> Array:
    return np.arange(0, rows, rows // _MOST_REFERENCE_ROWS + 1)

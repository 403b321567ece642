"""What a model keeps of its training texts, to tell how familiar another is."""

import numpy as np

from tiercnn.arrays import Array
from tiercnn.inference.familiarity import WordUse, logit_signal
from tiercnn.storage.model_file import REFERENCE_SIGNALS, TOKEN_COUNTS
from tiercnn.storage.tensor_file import Tensors
from tiercnn.text.words import WordRules
from tiercnn.training.calibrate import Calibrated
from tiercnn.training.data.rare_tokens import tokens_of

_MOST_REFERENCE_ROWS, _FEWEST_UNSEEN_ROWS = 2000, 20
_FOLDS = 10


def familiarity_tensors(done: Calibrated, vectors: Array, shift: Array) -> Tensors:
    """Nothing for a model that is trained further from one which has none."""
    data, use, base, held_logits = done.data, done.token_use, done.base, done.held_logits
    if base and TOKEN_COUNTS not in base.tensors:
        return {}
    is_word = np.ones(len(vectors), bool)
    is_word[0] = not WordRules.behind(done.start.words.tokenizer_definition)  # 0 is any other word
    counts = use.counts() * is_word

    def as_if_unseen(rows: Array) -> Array:
        others = use.counts(without=rows) * is_word
        others = others * (counts.sum() / max(others.sum(), 1))
        return WordUse(others, vectors).signals(*tokens_of(data.corpus, rows))

    held = data.validation.rows if data.validation else np.empty(0, int)
    if base and len(held) < len(base.tensors[REFERENCE_SIGNALS]):
        reference = base.tensors[REFERENCE_SIGNALS]
    elif max(len(held), len(done.spared)) >= _FEWEST_UNSEEN_ROWS:
        if held_logits is None or len(held) < len(done.spared):
            held = done.spared
            held_logits = done.job.data.weighted_logits(done.network, done.state.parameters, held)
        chosen = _spread(len(held))
        reference = as_if_unseen(held[chosen])
        if data.task.has_labels:
            reference = np.c_[reference, logit_signal(data.task, held_logits[chosen] + shift)]
    else:  # the logits of rows that were learnt say nothing of new texts
        rows = use.rows[_spread(len(use.rows))]
        reference = np.concatenate([as_if_unseen(rows[i::_FOLDS]) for i in range(_FOLDS)])
    return {TOKEN_COUNTS: counts, REFERENCE_SIGNALS: reference.astype(np.float32)}


def _spread(rows: int) -> Array:
    return np.arange(0, rows, rows // _MOST_REFERENCE_ROWS + 1)

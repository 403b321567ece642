"""Made-up texts on which a model shows what it knows, since its training texts are gone.

Each is a run of its training tokens in no order, drawn for one of its outputs.
"""

import numpy as np

from tiercnn.inference.model import Model, logits_of
from tiercnn.storage.model_file import TOKEN_COUNTS, StoredModel
from tiercnn.storage.upgrades import guessed_token_counts
from tiercnn.text.documents import Documents
from tiercnn.text.tokenizer import library_tokenizer

_MOST_TOKENS, _MOST_CELLS = 20_000, 20_000_000  # the second of tokens times labels
_LENGTHS = 3, 60  # in tokens


def rehearsal_texts(
    stored: StoredModel, model: Model, new: Documents, count: int, rng: np.random.Generator
) -> list[str]:
    """They are about as long as the `new` texts."""
    lengths = rng.choice(np.diff(new.sentence_offsets).clip(*_LENGTHS), count)
    counts = stored.tensors.get(TOKEN_COUNTS, np.zeros(0)).astype(np.float64)
    counts = counts if counts.any() else guessed_token_counts(stored, new.tokens)
    decode = library_tokenizer(stored.tokenizer_definition).decode
    most = min(_MOST_TOKENS, _MOST_CELLS // len(stored.manifest.labels), np.count_nonzero(counts))
    tokens = np.argsort(-counts, kind="stable")[:most]
    logits = logits_of(model, [decode([token]) for token in tokens.tolist()]).astype(np.float64)
    if logits.shape[1] == 1:  # for a high output, and for a low one
        logits = np.c_[logits, -logits]
    # By Bayes' rule, a token's chance in a class is its own times the class's given the token.
    logits /= stored.manifest.temperature
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances = np.cumsum(counts[tokens] * (odds / odds.sum(axis=1, keepdims=True)).T, axis=1)
    texts = []
    for length, own in zip(
        lengths, np.resize(rng.permutation(len(chances)), len(lengths)), strict=True
    ):
        drawn = np.searchsorted(chances[own], rng.random(length) * chances[own, -1])
        texts.append(decode(tokens[drawn].tolist()))
    return texts

"""The part of the multilingual vocabulary that some texts, and others like them, need."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import msgspec
import numpy as np

from tiercnn.arrays import Array
from tiercnn.tasks.folds import text_keys
from tiercnn.text.documents import chunks
from tiercnn.text.sentences import well_formed
from tiercnn.text.tokenizer import Tokenizer
from tiercnn.vectors.word_tier import WordTier

_LEAST_SCRIPT_SHARE = 0.002  # of the tokens
_LIKENESS = 30.0  # a cosine with the texts' tokens, in nats; it tells languages of one script apart
_OWN_SCRIPT = _LETTER = 100.0  # in nats, and more than any two tokens differ by


def pruned(words: WordTier, texts: Iterable[str], others: int) -> WordTier:
    """Keeps the tokens that two texts hold, and the `others` that new texts are likeliest to.

    A token of one text alone is judged as if no text held it, so the vocabulary does not show it.
    Any other word is cut into shorter pieces.
    """
    counts = _shared_counts(Tokenizer(words.tokenizer_definition), texts)
    definition = msgspec.json.decode(words.tokenizer_definition)
    entries = definition["model"]["vocab"]  # each a token and its log probability
    ranks = _ranks(entries, words.vectors[: len(entries)], counts)
    is_kept = counts > 0
    is_kept[[token["id"] for token in definition["added_tokens"]]] = True
    left = np.flatnonzero(~is_kept)
    is_kept[left[np.argsort(-ranks[left], kind="stable")[:others]]] = True

    kept = np.flatnonzero(is_kept)
    definition["model"]["vocab"] = [entries[number] for number in kept.tolist()]
    for token in definition["added_tokens"]:  # only <mask> moves, as the others come first
        token["id"] = int(np.searchsorted(kept, token["id"]))
    text = json.dumps(definition, ensure_ascii=False, separators=(",", ":"))
    return replace(words, tokenizer_definition=text, vectors=words.vectors[kept])


def _shared_counts(tokenizer: Tokenizer, texts: Iterable[str]) -> Array:
    """How often each token occurs; zero unless two different texts hold it."""
    counts, is_shared = np.zeros(tokenizer.size, np.int64), np.zeros(tokenizer.size, bool)
    holder = np.zeros(tokenizer.size, text_keys([]).dtype)  # the key of one text that holds it
    for chunk in chunks(texts, 1000, 2_000_000):
        tokens, offsets = tokenizer.encode(list(map(well_formed, chunk)))
        keys, is_new = text_keys(chunk).repeat(np.diff(offsets)), counts[tokens] == 0
        holder[tokens[is_new]] = keys[is_new]
        is_shared[tokens[holder[tokens] != keys]] = True
        np.add.at(counts, tokens, 1)
    return counts * is_shared


def _ranks(entries: list[tuple[str, float]], vectors: Array, counts: Array) -> Array:
    """First the single letters of the texts' scripts, then their other tokens, then the rest."""
    tokens, used = [token.lstrip("▁") for token, _ in entries], np.flatnonzero(counts)
    scripts = [next(filter(None, map(_script, token)), "") for token in tokens]
    shares = Counter[str]()
    for number in used.tolist():
        shares[scripts[number]] += counts[number] / counts.sum()
    own = {""} | {script for script, share in shares.items() if share >= _LEAST_SCRIPT_SHARE}
    is_own = np.array([script in own for script in scripts])
    is_letter = np.array([len(token) <= 1 for token in tokens])

    centre = vectors[used].sum(axis=0, dtype=np.float32)
    cosines = np.einsum("ij,j->i", vectors, centre, dtype=np.float32)
    cosines /= np.linalg.norm(centre) * np.linalg.norm(vectors[0].astype(np.float32)) + 1e-9
    ranks = np.array([score for _, score in entries]) + _LIKENESS * cosines
    return np.asarray(ranks + is_own * (_OWN_SCRIPT + _LETTER * is_letter))


@cache
def _script(character: str) -> str:
    """Such as LATIN or CJK. Empty for all but letters."""
    return unicodedata.name(character, "").partition(" ")[0] if character.isalpha() else ""

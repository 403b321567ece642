"""The texts that a teacher labels: a bounded sample of the user's, and others made from theirs."""

import heapq
import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence, Set
from itertools import accumulate

import numpy as np

from tiercnn.arrays import unit_length
from tiercnn.text.inputs import text_key
from tiercnn.text.sentences import well_formed
from tiercnn.vectors.word_tier import WordTier

LONGEST_TEXT = 1500  # characters: about what the default encoder reads
CHARACTERS_A_TEXT = 75  # of the budget, so that long texts come fewer

_DROPPED, _SWAPPED = 0.2, 0.25  # shares of the words
_SPLICED, _WITH_OWN_KIND = 0.5, 0.5  # of the texts, and of those
_NEIGHBOURS = 20
_LONGEST_SPAN = 10  # words
# Thai, Japanese and Chinese have no spaces, and two characters are about a word.
UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")


def sample(texts: Iterable[str], left_out: Iterable[str], budget: int) -> list[str]:
    """Distinct texts that are not blank, in one pass. Their order does not affect the choice."""
    heap: list[tuple[int, str]] = []  # those with the highest hashes
    seen: set[bytes] | None = None
    for text in texts:
        seen = set(map(text_key, left_out)) if seen is None else seen  # only if there is a text
        key = text_key(text)
        rank = int.from_bytes(key)
        if key not in seen and text.strip() and (len(heap) < budget or rank > heap[0][0]):
            seen.add(key)
            heapq.heappush(heap, (rank, well_formed(text[:LONGEST_TEXT])))
            if len(heap) > budget:
                seen.remove(heapq.heappop(heap)[0].to_bytes(len(key)))
    return within([text for _, text in sorted(heap, reverse=True)], budget * CHARACTERS_A_TEXT)


def within(texts: list[str], characters: int) -> list[str]:
    """The first texts, as many as fit."""
    return texts[: bisect_right(list(accumulate(map(len, texts))), characters)]


def spans(texts: Sequence[str], count: int, rng: np.random.Generator) -> list[str]:
    """Short runs of words. From a whole text, the network cannot tell which of its words matter."""
    places, found = [[word.span() for word in _WORD.finditer(text)] for text in texts], {}
    for number in np.resize(rng.permutation(len(texts)), count).tolist():
        words, length = places[number], int(rng.integers(1, _LONGEST_SPAN + 1))
        if length < len(words):
            first = int(rng.integers(len(words) - length + 1))
            found[texts[number][words[first][0] : words[first + length - 1][1]]] = True
    return list(found)


def variants(
    texts: Sequence[str], kinds: Sequence[int], count: int, tier: WordTier, rng: np.random.Generator
) -> list[str]:
    """Some are spliced with another text, and all have words dropped or swapped."""
    split = [text.split() for text in texts]
    neighbours = _neighbours({word.lower() for words in split for word in words}, tier)
    alike = {kind: np.flatnonzero(np.equal(kinds, kind)) for kind in set(kinds)}
    made = []
    for number in np.resize(rng.permutation(len(texts)), count).tolist():
        words = split[number]
        if rng.random() < _SPLICED:
            partners = alike[kinds[number]] if rng.random() < _WITH_OWN_KIND else len(texts)
            other, cut = split[rng.choice(partners)], rng.random()
            words = words[: round(cut * len(words))] + other[round(cut * len(other)) :]
        kept = []
        for word, draw in zip(words, rng.random(len(words)).tolist(), strict=True):
            if draw < _SWAPPED and (near := neighbours.get(word.lower())):
                kept.append(near[rng.integers(len(near))])
            elif draw < 1 - _DROPPED:
                kept.append(word)
        made.append(" ".join(kept or words)[:LONGEST_TEXT])
    return made


def _neighbours(words: Set[str], tier: WordTier) -> dict[str, list[str]]:
    """The nearest whole words to each of `words` that has a vector of its own."""
    vocabulary = json.loads(tier.tokenizer_definition)["model"]["vocab"]
    if not isinstance(vocabulary, dict):  # SentencePiece marks the start of a word
        vocabulary = {x[1:]: i for i, (x, _) in enumerate(vocabulary) if x.startswith("▁")}
    entries = [word for word in vocabulary if word.isalpha()]
    vectors = unit_length(tier.vectors[[vocabulary[word] for word in entries]].astype(np.float32))
    asked = [row for row, word in enumerate(entries) if word in words]
    found = {}
    for first in range(0, len(asked) if len(entries) > _NEIGHBOURS + 1 else 0, 200):
        rows = asked[first : first + 200]
        nearest = np.argpartition(-vectors[rows] @ vectors.T, _NEIGHBOURS + 1)[:, : _NEIGHBOURS + 1]
        for row, near in zip(rows, np.sort(nearest).tolist(), strict=True):
            found[entries[row]] = [entries[other] for other in near if other != row]
    return found

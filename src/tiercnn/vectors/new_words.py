"""First vectors for what a vocabulary lacks: the training data's words, or symbols like emoji."""

import json
import math
from collections import Counter
from collections.abc import Iterable

import numpy as np
import regex

from tiercnn.arrays import Floats
from tiercnn.errors import announce, counted, listing
from tiercnn.settings.schema import WordSettings
from tiercnn.text.inputs import text_key
from tiercnn.text.tokenizer import Tokenizer
from tiercnn.text.words import WordRules, WordSplitter
from tiercnn.vectors.word_tier import WordTier

MOST_NEW_WORDS = 200_000

_SHORTEST_PART, _LONGEST_PART = 4, 30
_RANGE_WITHOUT_VECTORS = 0.25
_SYMBOL = regex.compile(r"[\p{S}--\p{ASCII}]", regex.V1)
_FEWEST_TEXTS, _MOST_SYMBOLS = 3, 2000


def with_new_words(
    words: WordTier, texts: Iterable[str], settings: WordSettings, rng: np.random.Generator
) -> WordTier:
    made_by = WordRules.behind(words.tokenizer_definition)
    if made_by is None:  # subwords cover new words already, but not new symbols
        definition, ids = with_new_symbols(words.tokenizer_definition, texts)
        if not ids:
            return words
        drawn = random_vectors(len(ids), words.vectors.shape[1], words, settings, rng)
        rows = [words.vectors[: ids.start], drawn.astype(np.float16)]
        return WordTier(definition, np.vstack(rows), len(ids), words.revision)
    rules, known = made_by
    counts = WordSplitter(rules).count(texts, settings.hides_rare_tokens)
    counts.update(".!?" * rules.stops)  # even if no training text has them
    row_of_word = {word: row for row, word in enumerate(known, 1)}
    new = [word for word, _ in counts.most_common() if word not in row_of_word][:MOST_NEW_WORDS]
    if known and new:
        announce(
            f"{len(new):,} of the {len(counts):,} words in the training data have no vector yet."
        )
    vectors = random_vectors(len(new), words.vectors.shape[1], words, settings, rng)
    if settings.unknown_words == "parts":
        for row, word in enumerate(new):
            if parts := known_parts(word, row_of_word):
                vectors[row] = words.vectors[parts].mean(axis=0, dtype=np.float32)
    joined = np.vstack([words.vectors, vectors.astype(np.float16)])
    return WordTier(rules.definition([*known, *new]), joined, len(new))


def with_new_symbols(definition: str, texts: Iterable[str]) -> tuple[str, range]:
    """The definition with tokens for frequent unknown symbols after its own, and their ids."""
    found = ((text, _SYMBOL.findall(text)) for text in texts if not text.isascii())
    by_text = {text_key(text): dict.fromkeys(symbols) for text, symbols in found if symbols}
    counts = Counter(symbol for symbols in by_text.values() for symbol in symbols)
    if not (frequent := [x for x, count in counts.most_common() if count >= _FEWEST_TEXTS]):
        return definition, range(0)
    tokenizer, parsed = Tokenizer(definition), json.loads(definition)
    ids, offsets = tokenizer.encode(frequent)
    spelled = zip(frequent, np.split(ids, offsets[1:-1]), strict=True)
    new = [symbol for symbol, tokens in spelled if tokenizer.unknown_id in tokens.tolist()]
    if not (new := new[:_MOST_SYMBOLS]):
        return definition, range(0)
    announce(f"The vectors lack {counted(len(new), 'symbol')}, learnt anew: {listing(new, 5)}.")
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    new_ids = range(tokenizer.size, tokenizer.size + len(new))
    added = [{"id": id, "content": x, **flags} for id, x in zip(new_ids, new, strict=True)]
    parsed["added_tokens"] = [*(parsed.get("added_tokens") or []), *added]
    return json.dumps(parsed, ensure_ascii=False, separators=(",", ":")), new_ids


def random_vectors(
    rows: int, depth: int, like: WordTier, settings: WordSettings, rng: np.random.Generator
) -> Floats:
    """Draw from U[-a, a], with a variance that matches the pretrained vectors'."""
    limit, sample = settings.unknown_range, like.vectors[1 : min(like.pretrained, 50_000)]
    if limit is None:
        limit = math.sqrt(3 * sample.var(dtype="f4")) if len(sample) else _RANGE_WITHOUT_VECTORS
    return (2 * rng.random((rows, depth), np.float32) - 1) * np.float32(limit)


def known_parts(word: str, row_of_word: dict[str, int]) -> list[int]:
    """The rows of the known words within a word, taking the longest from left to right."""
    rows, start = [], 0
    while start + _SHORTEST_PART <= len(word):
        ends = range(min(len(word), start + _LONGEST_PART), start + _SHORTEST_PART - 1, -1)
        end = next((end for end in ends if word[start:end] in row_of_word), None)
        if end:
            rows.append(row_of_word[word[start:end]])
        start = end or start + 1
    return rows

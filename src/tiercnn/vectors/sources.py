"""From the `vectors` and `variant` settings to a word tier."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from tiercnn.errors import TiercnnError, announce, counted
from tiercnn.settings.schema import MULTILINGUAL_VECTORS, WordSettings
from tiercnn.storage.model_file import read_model
from tiercnn.storage.tensor_file import looks_like_tensor_file
from tiercnn.text.words import WordRules, WordSplitter, is_character_word
from tiercnn.vectors import transformer
from tiercnn.vectors.files import open_vectors
from tiercnn.vectors.new_words import random_vectors, with_new_words
from tiercnn.vectors.pruning import pruned
from tiercnn.vectors.word_tier import WordTier, standardised

_HUB_ID = re.compile(r"(?:\w[\w.-]*/)?\w[\w.-]*", re.ASCII)  # older models have no owner
_FILE_SUFFIXES = ".bin", ".vec", ".txt", ".gz", ".bz2", ".xz", ".zip", ".tiercnn"
_EXTRA_WORDS, _EXTRA_TOKENS = 100_000, 45_000  # of a file; of the multilingual vocabulary


def load_word_tier(
    settings: WordSettings, texts: Iterable[str], rng: np.random.Generator
) -> WordTier:
    """Load the settings' vectors. A word-level vocabulary gains the words of `texts`."""
    words = with_new_words(_pretrained(settings, texts), texts, settings, rng)
    if settings.variant == "multichannel":
        # Filters are linear: a fixed copy plus a trained one is one trained copy, doubled.
        return replace(words, vectors=words.vectors * 2)
    if settings.variant == "extended":
        extra = random_vectors(len(words.vectors), settings.extra_dimensions, words, settings, rng)
        # Small, because words that training never sees keep them.
        return replace(words, vectors=np.hstack([words.vectors, (extra / 10).astype(np.float16)]))
    return words


def transformer_tier(source: str, mean_norm: float) -> WordTier:
    """Load token vectors from a hub model or a folder."""
    path = Path(source).expanduser()
    if path.is_dir():
        return transformer.from_folder(path, mean_norm)
    if _HUB_ID.fullmatch(source) and path.suffix not in _FILE_SUFFIXES:
        return transformer.from_hub(source, mean_norm)
    raise TiercnnError(
        f"The vectors {source} do not exist. Name a file, a folder, or a hub model id "
        "such as owner/name."
    )


def _pretrained(settings: WordSettings, texts: Iterable[str]) -> WordTier:
    path = Path(settings.vectors).expanduser()
    if settings.vectors == "random" or settings.variant == "rand":
        only_unknown = np.zeros((1, settings.dimensions), np.float16)
        return WordTier(_word_rules(settings).definition([]), only_unknown)
    if not path.is_file():
        words = transformer_tier(settings.vectors, settings.vector_norm)
        if settings.vectors == MULTILINGUAL_VECTORS and settings.hides_rare_tokens:
            return pruned(words, texts, _extra_words(settings, _EXTRA_TOKENS))
        return words
    if looks_like_tensor_file(path):
        return WordTier.of(read_model(path))
    return _from_file(path, settings, texts)


def _word_rules(settings: WordSettings, split_characters: bool = True) -> WordRules:
    return WordRules(settings.lowercase, split_characters, stops=settings.boundaries == "rule")


def _extra_words(settings: WordSettings, usual: int) -> int:
    return usual if settings.extra_words is None else settings.extra_words


def _from_file(path: Path, settings: WordSettings, texts: Iterable[str]) -> WordTier:
    """Keeps the training words and the first others, which in these files are the commonest."""
    split = WordSplitter(_word_rules(settings, split_characters=False))
    counts = wanted = split.count(texts)
    if settings.hides_rare_tokens:  # its characters may each become a word, so those count too
        either = split, WordSplitter(_word_rules(settings))
        wanted = sum((each.count(texts, shared_only=True) for each in either), Counter())
    parts = {part for word in wanted for part in (word, *filter(is_character_word, word))}
    kept, exact = {}, set()
    others, total, most_others = 0, 0, _extra_words(settings, _EXTRA_WORDS)
    with open_vectors(path) as file:
        for word, raw in file:
            total += 1
            token = split.folded(word)
            if token in kept:  # "paris" takes the vector of "Paris" only until it meets its own
                if token != word or token in exact:
                    continue
            elif token not in parts:
                if others >= most_others or split(token) != [token]:
                    continue
                others += 1
            kept[token] = file.parse(word, raw)
            if token == word:
                exact.add(token)
    announce(f"{path}: kept {len(kept):,} of {counted(total, 'vector')}.")
    try:
        if not kept:
            raise ValueError("none of its words can be a token")
        vectors = standardised(np.array(list(kept.values())), settings.vector_norm)
    except ValueError as error:
        raise TiercnnError(f"Cannot use {path} as --vectors: {error}.") from error
    # Vectors of whole Chinese or Japanese words serve only texts that were cut into words before.
    runs = [word for word in counts if len(word) > 1 and is_character_word(word[0])]
    in_words = 2 * sum(counts[x] for x in runs if x in kept) > sum(counts[x] for x in runs)
    rules = _word_rules(settings, split_characters=not in_words)
    return WordTier(rules.definition(kept), np.vstack([np.zeros_like(vectors[:1]), vectors]))

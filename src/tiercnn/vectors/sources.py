"""From the `vectors` setting to a word tier."""

import math
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tiercnn.errors import TiercnnError
from tiercnn.model_file import read_model
from tiercnn.settings import Settings
from tiercnn.text.words import WordRules, WordSplitter
from tiercnn.vectors import transformer
from tiercnn.vectors.word_tier import WordTier

MOST_NEW_WORDS = 200_000

_HUB_ID = re.compile(r"[\w-][\w.-]*/[\w.-]+")


def load_word_tier(settings: Settings, texts: Iterable[str]) -> WordTier:
    """`texts` give the vocabulary where the source has no tokenizer."""
    source, path = settings.vectors, Path(settings.vectors).expanduser()
    if source == "random":
        only_unknown = np.zeros((1, settings.dimensions), np.float16)
        empty = WordTier(WordRules(settings.lowercase).definition([]), only_unknown)
        return with_new_words(empty, texts, settings)
    if path.is_dir():
        return transformer.from_folder(path)
    if path.exists():
        model = read_model(path)
        words = WordTier(model.tokenizer_definition, model.tensors["words.vectors"])
        return with_new_words(words, texts, settings)
    if _HUB_ID.fullmatch(source) and not path.parent.is_dir():
        return transformer.from_hub(source)
    raise TiercnnError(
        f"--vectors {source} does not exist. Give a file, a folder, a hub model id such as "
        "owner/name, or `random`."
    )


def with_new_words(words: WordTier, texts: Iterable[str], settings: Settings) -> WordTier:
    """Give the words of `texts` that a word-level vocabulary lacks a random vector each."""
    made_by = WordRules.behind(words.tokenizer_definition)
    if made_by is None:  # subwords cover new words already
        return words
    rules, known = made_by
    counts = WordSplitter(rules).count(texts)
    for word in known:
        counts.pop(word, None)
    new = [word for word, _ in counts.most_common(MOST_NEW_WORDS)]
    # U[-a, a] has the variance a * a / 3.
    spread = words.vectors[1:20_000].var(dtype=np.float32) if known else None
    limit = 0.25 if spread is None else math.sqrt(3 * spread)
    rng = np.random.default_rng([settings.seed, 0, 0])
    vectors = (2 * rng.random((len(new), words.vectors.shape[1]), np.float32) - 1) * limit
    return WordTier(
        rules.definition([*known, *new]), np.vstack([words.vectors, vectors.astype(np.float16)])
    )

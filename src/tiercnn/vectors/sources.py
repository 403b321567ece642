"""From the `vectors` setting to a word tier."""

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

MOST_TRAINING_WORDS = 200_000

_HUB_ID = re.compile(r"[\w-][\w.-]*/[\w.-]+")


def load_word_tier(settings: Settings, texts: Iterable[str], rng: np.random.Generator) -> WordTier:
    """`texts` give the vocabulary where the source has no tokenizer."""
    source, path = settings.vectors, Path(settings.vectors).expanduser()
    if source == "random":
        return _random(settings, texts, rng)
    if path.is_dir():
        return transformer.from_folder(path)
    if path.exists():
        model = read_model(path)
        return WordTier(model.tokenizer_definition, model.tensors["words.vectors"])
    if _HUB_ID.fullmatch(source) and not path.parent.is_dir():
        return transformer.from_hub(source)
    raise TiercnnError(
        f"--vectors {source} does not exist. Give a file, a folder, a hub model id such as "
        "owner/name, or `random`."
    )


def _random(settings: Settings, texts: Iterable[str], rng: np.random.Generator) -> WordTier:
    rules = WordRules(settings.lowercase)
    words = [word for word, _ in WordSplitter(rules).count(texts).most_common(MOST_TRAINING_WORDS)]
    vectors = (rng.random((len(words) + 1, settings.dimensions), np.float32) - 0.5) / 2
    vectors[0] = 0  # the unknown word
    return WordTier(rules.definition(words), vectors.astype(np.float16))

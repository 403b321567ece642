"""What a run starts from: a word tier, the shapes of the tiers, and any weights already learnt."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tiercnn.errors import TiercnnError, warn
from tiercnn.model_file import Label, StoredModel, TierShape, read_model
from tiercnn.network.layers import Parameters
from tiercnn.settings import MULTILINGUAL_VECTORS, Settings
from tiercnn.text.documents import Encoder
from tiercnn.text.tokenizer import Tokenizer
from tiercnn.training.randomness import Stream, generator
from tiercnn.training.sizing import default_filters
from tiercnn.training.targets import Examples
from tiercnn.vectors.coverage import measure_coverage, spread_sample
from tiercnn.vectors.new_words import with_new_words
from tiercnn.vectors.sources import load_word_tier
from tiercnn.vectors.word_tier import WordTier

_SENTENCES_FOR_TWO_TIERS = 1.8  # a text, on average


@dataclass(frozen=True)
class StartingPoint:
    words: WordTier
    encoder: Encoder
    shapes: list[TierShape]
    # Rows past these arrays' ends, and arrays that are absent, start at random.
    parameters: Parameters = field(default_factory=dict)
    labels: Sequence[Label] = ()  # those that `parameters` already knows
    # These stand if there are too few validation rows to fit them anew.
    temperature: float = 1.0
    thresholds: Sequence[float] = ()


def starting_point(examples: Examples, settings: Settings) -> StartingPoint:
    second = TierShape(settings.paragraph_widths, settings.paragraph_filters, settings.activation)
    if settings.sentence_tier:
        return _on_sentence_tier(Path(settings.sentence_tier), second, examples, settings)
    words = load_word_tier(settings, examples.texts, generator(settings.seed, Stream.WORDS))
    encoder = Encoder(Tokenizer(words.tokenizer_definition), settings.language)
    if encoder.tokenizer.size > len(words.vectors):
        raise TiercnnError(f"--vectors {settings.vectors} has more tokens than vectors.")
    sample = spread_sample(examples.texts, len(examples.labels))
    advice = measure_coverage(encoder.tokenizer, sample).advice()
    if advice and settings.vectors != MULTILINGUAL_VECTORS:
        warn(advice)
    tiers = settings.tiers
    if tiers == "auto":
        # Capped, so that one huge text does not decide for a thousand short ones.
        sentences = np.diff(encoder.in_sentences(sample)[0].document_offsets).clip(max=10)
        tiers = 2 if sentences.mean() >= _SENTENCES_FOR_TWO_TIERS else 1
    filters = settings.filters or default_filters(len(set(examples.all_labels())))
    first = TierShape(settings.widths, filters, settings.activation)
    return StartingPoint(words, encoder, [first, second][: int(tiers)])


def inherited_words(model: StoredModel, examples: Examples, settings: Settings) -> WordTier:
    """A model's word tier, with the data's new words unless its first tier is frozen."""
    words = WordTier.of(model)
    if settings.sentence_training != "joint":
        return words
    return with_new_words(words, examples.texts, settings, generator(settings.seed, Stream.WORDS))


def _on_sentence_tier(
    path: Path, second: TierShape, examples: Examples, settings: Settings
) -> StartingPoint:
    model = read_model(path)
    words = inherited_words(model, examples, settings)
    encoder = Encoder(Tokenizer(words.tokenizer_definition), settings.language)
    learnt = {name: model.tensors[name] for name in ("tier1.weight", "tier1.bias")}
    return StartingPoint(words, encoder, [model.manifest.tiers[0], second], learnt)

"""What a run starts from: a word tier, the shapes of the tiers, and any weights already learnt."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tiercnn.errors import warn
from tiercnn.model_file import Label, TierShape
from tiercnn.network.layers import Parameters
from tiercnn.settings import MULTILINGUAL_VECTORS, Settings
from tiercnn.text.documents import Encoder
from tiercnn.text.tokenizer import Tokenizer
from tiercnn.training.targets import Examples
from tiercnn.vectors.coverage import measure_coverage, spread_sample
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


def from_vectors(examples: Examples, settings: Settings) -> StartingPoint:
    words = load_word_tier(settings, examples.texts)
    encoder = Encoder(Tokenizer(words.tokenizer_definition), settings.language)
    sample = spread_sample(examples.texts, len(examples.labels))
    advice = measure_coverage(encoder.tokenizer, sample).advice()
    if advice and settings.vectors != MULTILINGUAL_VECTORS:
        warn(advice)
    tiers = settings.tiers
    if tiers == "auto":
        # Capped, so that one huge text does not decide for a thousand short ones.
        sentences = np.diff(encoder.in_sentences(sample)[0].document_offsets).clip(max=10)
        tiers = 2 if sentences.mean() >= _SENTENCES_FOR_TWO_TIERS else 1
    shapes = [
        TierShape(settings.widths, settings.filters, settings.activation),
        TierShape(settings.paragraph_widths, settings.paragraph_filters, settings.activation),
    ]
    return StartingPoint(words, encoder, shapes[: int(tiers)])

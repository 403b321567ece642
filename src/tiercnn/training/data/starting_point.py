"""What a run starts from: word vectors, and whatever an earlier model has learnt."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tiercnn.errors import TiercnnError, warn
from tiercnn.network.architecture import Architecture, TierShape
from tiercnn.network.layers import Parameters
from tiercnn.randomness import Stream, generator
from tiercnn.settings.resolve import ResolvedSettings
from tiercnn.settings.schema import MULTILINGUAL_VECTORS, Settings
from tiercnn.storage.model_file import StoredModel, read_model
from tiercnn.tasks.task import Calibration, Task
from tiercnn.text.boundaries import token_kinds
from tiercnn.text.documents import Encoder
from tiercnn.text.tokenizer import Tokenizer
from tiercnn.text.words import WordRules
from tiercnn.vectors.coverage import measure_coverage, spread_sample
from tiercnn.vectors.new_words import with_new_words
from tiercnn.vectors.sources import load_word_tier
from tiercnn.vectors.word_tier import WordTier


@dataclass(frozen=True)
class StartingPoint:
    words: WordTier
    encoder: Encoder
    shapes: Sequence[TierShape] = ()  # of the tiers that are inherited
    # Rows past these arrays' ends, and arrays that are absent, start at random.
    parameters: Parameters = field(default_factory=dict)
    calibration: Calibration = field(default_factory=Calibration)  # stands unless fitted anew
    task: Task | None = None  # whose units of scores are to be kept
    sentences: float = 1.0  # of a text, on average; measured only where it decides the tiers

    def architecture(self, settings: ResolvedSettings) -> Architecture:
        """The inherited tiers, and above them those of the settings."""
        shapes = [
            TierShape(settings.widths, settings.filters, settings.activation),
            TierShape(settings.paragraph_widths, settings.paragraph_filters, settings.activation),
        ]
        return Architecture.of([*self.shapes, *shapes[len(self.shapes) : settings.tiers]])


def starting_point(texts: Iterable[str], count: int, settings: Settings) -> StartingPoint:
    """For a new model: from the `vectors` or the `sentence_tier` of the settings."""
    if settings.sentence_tier:
        model = read_model(Path(settings.sentence_tier))
        words, tier = _inherited_words(model, texts, settings), model.architecture.bottom
        learnt = {name: model.tensors[name] for name in (tier.weight, tier.bias)}
        return StartingPoint(words, _encoder(words, settings), [tier.shape], learnt)
    words = load_word_tier(settings, texts, generator(settings.seed, Stream.WORDS))
    encoder = _encoder(words, settings)
    if encoder.tokenizer.size > len(words.vectors):
        raise TiercnnError(f"--vectors {settings.vectors} has more tokens than vectors.")
    sample = spread_sample(texts, count)
    coverage = measure_coverage(encoder.tokenizer, sample)
    if WordRules.behind(words.tokenizer_definition):  # it has every word but the rare ones
        if coverage.unknown_share > 0.5:
            warn(
                f"{coverage.unknown_share:.0%} of the words are in one text alone, so the model "
                "leaves them out. The default --vectors would know most of them."
            )
    elif (advice := coverage.advice()) and settings.vectors != MULTILINGUAL_VECTORS:
        warn(advice)
    if settings.tiers != "auto":
        return StartingPoint(words, encoder)
    # Capped, so that one huge text does not decide for a thousand short ones.
    sentences = np.diff(encoder.in_sentences(sample).document_offsets).clip(max=10)
    return StartingPoint(words, encoder, sentences=sentences.mean())


def from_model(model: StoredModel, texts: Iterable[str], settings: Settings) -> StartingPoint:
    """For training a model further."""
    manifest, words = model.manifest, _inherited_words(model, texts, settings)
    learnt = {k: v for k, v in model.tensors.items() if k.endswith((".weight", ".bias"))}
    # The stored bias includes the class weights, and this run will add its own.
    log_weights = np.log(np.float32(manifest.training.get("class_weights") or 1))
    learnt["output.bias"] = learnt["output.bias"] - log_weights
    calibration = model.calibration
    if not model.task.has_labels:  # the loss must see the scores as they are predicted
        for name in ("output.weight", "output.bias"):
            learnt[name] = learnt[name] / np.float32(calibration.temperature)
        calibration = Calibration()
    return StartingPoint(words, _encoder(words, settings), manifest.tiers, learnt, calibration)


def _encoder(words: WordTier, settings: Settings) -> Encoder:
    tokenizer = Tokenizer(words.tokenizer_definition)
    # The word-level tokenizer of an earlier model may drop full stops, which the rule needs.
    if settings.boundaries == "sentencex" or not len(tokenizer.encode(["."])[0]):
        return Encoder(tokenizer, settings.language)
    kinds = token_kinds(words.tokenizer_definition, len(words.vectors))
    return Encoder(tokenizer, settings.language, kinds)


def _inherited_words(model: StoredModel, texts: Iterable[str], settings: Settings) -> WordTier:
    """A model's word tier, with the data's new words unless its first tier is frozen."""
    words = WordTier.of(model)
    if settings.sentence_training != "joint":
        return words
    return with_new_words(words, texts, settings, generator(settings.seed, Stream.WORDS))

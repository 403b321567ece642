"""With `vectors = "auto"`: the English vectors, or the multilingual ones."""

from collections.abc import Iterable
from dataclasses import replace

import regex

from tiercnn.errors import TiercnnError, announce
from tiercnn.settings.schema import ENGLISH_VECTORS, MULTILINGUAL_VECTORS, Settings
from tiercnn.text.tokenizer import Tokenizer
from tiercnn.vectors.coverage import measure_coverage, spread_sample
from tiercnn.vectors.transformer import hub_tokenizer

_SYMBOLS = regex.compile(r"[\p{S}\p{C}\p{Z}\p{Variation_Selector}]+")  # emoji are of no language
_MOST_UNKNOWN = 0.05  # of the tokens
# English has 1.0 to 1.2 pieces a word, and French 1.6. English jargon can have 2, but the
# multilingual tokenizer then needs a tenth more still, where for French it needs a fifth fewer.
_MOST_PIECES, _LEAST_SAVING = 1.3, 0.05


def with_vectors(settings: Settings, texts: Iterable[str], count: int) -> Settings:
    """The settings, with the vectors that suit these `count` texts in place of "auto"."""
    if settings.vectors != "auto" or settings.variant == "rand":
        return settings
    sample = [_SYMBOLS.sub(" ", text) for text in spread_sample(texts, count)]
    if not _is_foreign(sample):
        return replace(settings, vectors=ENGLISH_VECTORS)
    announce(
        "The English vectors cover these texts badly, so the multilingual ones are used. "
        f"For the English ones, give --vectors {ENGLISH_VECTORS}"
    )
    return replace(settings, vectors=MULTILINGUAL_VECTORS)


def _is_foreign(sample: list[str]) -> bool:
    english = measure_coverage(Tokenizer(hub_tokenizer(ENGLISH_VECTORS), is_checked=True), sample)
    if english.unknown_share <= _MOST_UNKNOWN and english.pieces_per_word <= _MOST_PIECES:
        return False
    try:
        other = measure_coverage(Tokenizer(hub_tokenizer(MULTILINGUAL_VECTORS)), sample)
    except TiercnnError as error:
        raise TiercnnError(
            f"These texts may not be English. {error} "
            f"If they are English, give --vectors {ENGLISH_VECTORS}"
        ) from error
    return (
        other.unknown_share < english.unknown_share - _MOST_UNKNOWN
        or other.pieces_per_word < (1 - _LEAST_SAVING) * english.pieces_per_word
    )

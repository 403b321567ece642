"""How well a tokenizer knows some texts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import regex

from tiercnn.settings.schema import MULTILINGUAL_VECTORS
from tiercnn.text.sentences import well_formed
from tiercnn.text.tokenizer import Tokenizer

# Scripts written without spaces have no words to count pieces of.
_WORD = regex.compile(r"[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+", regex.V1)


@dataclass(frozen=True)
class Coverage:
    unknown_share: float  # of tokens
    pieces_per_word: float

    def advice(self) -> str | None:
        """A warning if the text fits badly. English has under 1% unknown, 1.1 to 1.4 pieces."""
        if self.unknown_share > 0.1:
            symptom = f"{self.unknown_share:.0%} of the tokens are unknown to them"
        elif self.pieces_per_word > 1.7:
            symptom = f"they cut a word into {self.pieces_per_word:.1f} pieces on average"
        else:
            return None
        return (
            f"The vectors suit these texts badly: {symptom}. For text that is not English, "
            f"use --vectors {MULTILINGUAL_VECTORS}"
        )


def measure_coverage(tokenizer: Tokenizer, sample: Sequence[str]) -> Coverage:
    texts = [well_formed(text) for text in sample]
    tokens, _ = tokenizer.encode(texts)
    words = [word for text in texts for word in _WORD.findall(text)]
    pieces, _ = tokenizer.encode(words)
    unknown = int((tokens == tokenizer.unknown_id).sum())
    return Coverage(unknown / max(len(tokens), 1), len(pieces) / max(len(words), 1))


def spread_sample(texts: Iterable[str], count: int) -> list[str]:
    """The openings of up to 1,000 of the `count` texts, taken evenly from first to last."""
    return [text[:2000] for text in islice(texts, 0, None, count // 1000 + 1)]

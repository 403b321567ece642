"""Noise that real messages have and training texts lack: unrelated words, and typing slips.

The maximum over windows lets any word win a filter, so the network must meet words that mean
nothing. docs/training.md has the method.
"""

import math
import string
from dataclasses import dataclass

import numpy as np

from tiercnn.arrays import Array, Ids, Offsets, offsets_of, spans, take_ragged
from tiercnn.network.batch import Batch
from tiercnn.text.documents import Documents
from tiercnn.text.tokenizer import Tokenizer, spellings

_FILLERS, _FLATNESS = 6000, 30  # the tokens that are drawn from, and what is added to each rank
_COMMON = 0.001  # of the tokens. A rarer word of the training texts may tell a class.
_RUN = 200  # the fillers of one batch. Its rows share them, so few more tokens are projected.
_WRAPPED, _MOST_A_SIDE = 0.1, 70  # a share of the rows, and their fillers
_SLIPPING, _SLIP_RATE = 0.6, 0.3  # shares of the rows, and of their words
_LABELS_FOR_ALL = 64  # with fewer, both shares of the rows are smaller
_SHORTEST_WORD, _MOST_WORDS, _SLIPS_A_WORD = 4, 3000, 16


@dataclass(frozen=True)
class Noise:
    strength: float  # from 0 to 1
    fillers: Ids
    cumulative: Array  # their probabilities
    first_slip: Ids  # for each token, the number of the first of its slips, or -1
    slips: Ids  # the tokens of all slips
    slip_offsets: Offsets

    @classmethod
    def of(
        cls,
        definition: str,
        tokenizer: Tokenizer,
        counts: Array,
        labels: int,
        rng: np.random.Generator,
    ) -> "Noise":
        """`counts` are those of the tokens in the training texts, and so many `labels` compete."""
        spelled, common = spellings(definition), _COMMON * counts.sum()
        if counts[counts > common].sum() > 0.9 * counts.sum():
            common = math.inf  # with so few other words, the common ones tell the classes
        # A vocabulary lists its commonest tokens first, but for special ones and lone letters.
        fillers = [
            number
            for number, (text, _) in sorted(spelled.items())
            if counts[number] > common or (not counts[number] and _is_ordinary(text))
        ][:_FILLERS] or [0]
        weights = 1 / (_FLATNESS + np.arange(len(fillers)))
        words = [
            number
            for number, (text, is_first) in spelled.items()
            if counts[number] and is_first and len(text) >= _SHORTEST_WORD and text.isalpha()
        ]
        words = sorted(words, key=lambda number: -counts[number])[:_MOST_WORDS]
        first_slip = np.full(len(counts), -1, np.int32)
        first_slip[words] = _SLIPS_A_WORD * np.arange(len(words))
        draws = rng.random((len(words), _SLIPS_A_WORD, 3)).tolist()
        slips = [_slip(spelled[x][0], *d) for x, own in zip(words, draws, strict=True) for d in own]
        cumulative = weights.cumsum() / weights.sum()
        # A stray word does the more harm, the more wrong labels it can speak for.
        strength = min(math.log(labels, _LABELS_FOR_ALL), 1)
        return cls(
            strength, np.array(fillers, np.int32), cumulative, first_slip, *tokenizer.encode(slips)
        )

    def added_to(self, batch: Batch, rng: np.random.Generator) -> Batch:
        """With fillers round some rows, and slips in some.

        The batch's own distinct tokens keep their numbers, and its sentences their count.
        """
        distinct, (sentences, documents) = batch.distinct_tokens, batch.documents.levels
        index, bounds = batch.documents.tokens, sentences[documents]
        rows, lengths = len(bounds) - 1, np.diff(bounds)
        first_slip = self.first_slip[distinct][index]
        rates = np.repeat(_SLIP_RATE * (rng.random(rows) < _SLIPPING * self.strength), lengths)
        slipping = np.flatnonzero((rng.random(len(index)) < rates) & (first_slip >= 0))
        chosen = first_slip[slipping] + rng.integers(_SLIPS_A_WORD, size=len(slipping))
        places, slip_offsets = take_ragged(self.slip_offsets, chosen)
        run = self.fillers[self.cumulative[:-1].searchsorted(rng.random(_RUN))]
        distinct, more = _numbered(distinct, np.concatenate([run, self.slips[places]]))

        # Three spans of `source` for each token: fillers, itself or its slip, and fillers.
        source = np.concatenate([index, more])
        starts, sizes = np.zeros((2, len(index), 3), np.int64)
        starts[:, 1], sizes[:, 1] = np.arange(len(index)), 1
        starts[slipping, 1] = len(index) + _RUN + slip_offsets[:-1]
        sizes[slipping, 1] = np.diff(slip_offsets)
        wrapped = np.flatnonzero((rng.random(rows) < _WRAPPED * self.strength) & (lengths > 0))
        for side, ends in (0, bounds[wrapped]), (2, bounds[wrapped + 1] - 1):
            sizes[ends, side] = rng.integers(_MOST_A_SIDE + 1, size=len(ends))
            starts[ends, side] = len(index) + rng.integers(_RUN - _MOST_A_SIDE, size=len(ends))
        offsets = offsets_of(sizes.ravel())[3 * sentences]
        tokens = source[spans(starts.ravel(), sizes.ravel())]
        return Batch(distinct, Documents(tokens, offsets, documents))


def _is_ordinary(token: str) -> bool:
    return token.isascii() if len(token) == 1 else token.isalnum()


def _numbered(known: Ids, tokens: Ids) -> tuple[Ids, Ids]:
    """`known` and then the other distinct `tokens`, and the place of each token among those."""
    distinct = np.concatenate([known, np.setdiff1d(tokens, known)])
    order = np.argsort(distinct)
    return distinct, order[distinct[order].searchsorted(tokens)].astype(np.int32)


def _slip(word: str, kind: float, place: float, letter: float) -> str:
    """With a letter dropped, swapped with the next, doubled or replaced."""
    at = int(place * (len(word) - 1))
    alphabet = string.ascii_lowercase if word.isascii() else word
    one, two, other = word[at], word[at + 1], alphabet[int(letter * len(alphabet))]
    changes = (
        two,
        one,
        two + one,
        two + one,
        one + one + two,
        one + two + two,
        other + two,
        one + other,
    )
    return word[:at] + changes[int(kind * len(changes))] + word[at + 2 :]

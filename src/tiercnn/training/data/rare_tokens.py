"""Keeping out of a model the tokens that one training text alone holds, such as a surname."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tiercnn.arrays import Array, Ids, Offsets, offsets_of, spans
from tiercnn.text.documents import Documents

_TOKENS_AT_ONCE = 1 << 22


def tokens_of(corpus: Documents, rows: Array) -> tuple[Ids, Offsets]:
    sentences, documents = corpus.sentence_offsets, corpus.document_offsets
    first = sentences[documents[rows]]
    lengths = sentences[documents[rows + 1]] - first
    return corpus.tokens[spans(first, lengths)], offsets_of(lengths)


@dataclass(frozen=True)
class TokenUse:
    """How the user's own texts use each token. Texts that a teacher made from them do not count."""

    corpus: Documents
    owners: Array  # for its first rows: the key of the user's text that each is of, or else 0
    earlier: Array  # (tokens,): the counts that the --from model shows
    fewest_texts: int  # that must hold a token for it to be shown

    @property
    def rows(self) -> Array:
        return np.flatnonzero(self.owners)

    @cached_property
    def _whole(self) -> Array:
        return self._tally(self.rows)

    def counts(self, without: Array | None = None) -> Array:
        """(tokens,): zero for a rare one. The rows `without` count as absent."""
        tally = self._whole
        if without is not None:
            tally = tally - self._tally(np.intersect1d(without, self.rows))
        counts, texts = tally
        return np.where((texts >= self.fewest_texts) | (self.earlier > 0), counts + self.earlier, 0)

    def _tally(self, rows: Array) -> Array:
        """(2, tokens): how often each occurs in these rows, and in how many different texts."""
        size, starts = len(self.earlier), self.corpus.sentence_offsets
        _, first, owner = np.unique(self.owners[rows], return_index=True, return_inverse=True)
        # All rows of one text are in one part.
        part_of_row = starts[self.corpus.document_offsets[rows[first[owner]]]] // _TOKENS_AT_ONCE
        tally = np.zeros((2, size), np.int64)
        for part in np.unique(part_of_row):
            tokens, offsets = tokens_of(self.corpus, rows[chosen := part_of_row == part])
            pairs = np.sort(np.repeat(owner[chosen], np.diff(offsets)) * size + tokens)
            tally[0] += np.bincount(tokens, minlength=size)
            tally[1] += np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] % size, minlength=size)
        return tally

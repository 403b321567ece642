"""The record of an explanation: tokens' shares, summed by word and by sentence."""

from bisect import bisect_right
from itertools import compress, islice, pairwise
from typing import Any

from tiercnn.inference.shares import token_shares
from tiercnn.storage.model_file import StoredModel
from tiercnn.text.alignment import words_of
from tiercnn.text.documents import Encoder, Pieces
from tiercnn.text.sentences import placed_sentences, span_of, well_formed


def explanation(stored: StoredModel, encoder: Encoder, text: str, column: int) -> dict[str, Any]:
    """`score`, `bias`, `sentences` and `words`. Offsets count the characters of `text`."""
    sentences = list(placed_sentences(text, encoder.language))
    if len(stored.manifest.tiers) > 1:
        document, kept = encoder.in_pieces(Pieces([x for _, x in sentences], [0, len(sentences)]))
        read = list(compress(sentences, kept))
    else:
        document = encoder.whole([text])
        read = [(len(text) - len(text.lstrip()), well_formed(text).strip())]
    score, bias, shares = token_shares(stored, document, column)

    def part(start: int, end: int, share: float) -> dict[str, Any]:
        return {"start": start, "end": end, "share": share, "text": text[start:end]}

    words, remaining = [], iter(shares.tolist())
    for (position, piece), bounds in zip(read, pairwise(document.sentence_offsets), strict=True):
        tokens = document.tokens[slice(*bounds)]
        for start, end, count in words_of(encoder.tokenizer, piece, tokens):
            words.append(part(position + start, position + end, sum(islice(remaining, count))))

    spans = [span_of(start, piece) for start, piece in sentences if piece.strip()]
    starts, sums = [start for start, _ in spans], [0.0] * len(spans)
    for word in words:
        sums[max(bisect_right(starts, word["start"]) - 1, 0)] += word["share"]
    parts = [part(*span, share) for span, share in zip(spans, sums, strict=True)]
    return {"score": score, "bias": bias, "sentences": parts, "words": words}
